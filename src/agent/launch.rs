//! How Claude Code and Codex are started, so that the hook and the sandbox are both in force.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;

use super::Agent;
use crate::config::{Config, Vendor, read_toml};
use crate::hook::LONGEST_WAIT_SECONDS;
use crate::model::{Tier, first_line};
use crate::{Error, Result, process};

const EVENTS: [&str; 3] = ["SessionStart", "PreToolUse", "PermissionRequest"];
const PROBE_LIMIT: Duration = Duration::from_secs(20);

/// One call's surroundings.
pub struct Bay<'a> {
    pub tier: Tier,
    /// A shell command.
    pub hook: &'a str,
    pub has_sandbox: bool,
    pub git_dir: &'a Path,
    pub outputs: &'a Path,
    /// An empty folder beside the journal, for this call alone.
    pub scratch: &'a Path,
}

impl Agent {
    pub fn version(&self) -> Result<String> {
        let output = process::run(
            self.command().arg("--version").stdin(Stdio::null()),
            PROBE_LIMIT,
        )?;
        let said = first_line(String::from_utf8_lossy(&output.stdout).trim()).to_owned();
        output
            .status
            .success()
            .then_some(said)
            .ok_or_else(|| Error::new(output.complaint()))
    }

    /// Why its commands cannot be sandboxed here, if they cannot. A sandbox that works is tried only once.
    pub fn sandbox(&self) -> Result<()> {
        static WORKING: Mutex<Vec<String>> = Mutex::new(vec![]);
        if WORKING
            .lock()
            .is_ok_and(|working| working.contains(&self.name))
        {
            return Ok(());
        }
        self.try_sandbox()?;
        WORKING
            .lock()
            .into_iter()
            .for_each(|mut working| working.push(self.name.clone()));
        Ok(())
    }

    fn try_sandbox(&self) -> Result<()> {
        let mut probe = match self.vendor {
            None => return Err(Error::new("loopdeck cannot see its commands")),
            Some(_) if self.settings.sandbox == Some(false) => {
                return Err(Error::new("`sandbox` is off in config.toml"));
            }
            Some(Vendor::Claude) if cfg!(target_os = "macos") => return Ok(()),
            Some(Vendor::Claude) => {
                let missing: Vec<_> = ["bwrap", "socat"]
                    .into_iter()
                    .filter(|name| which::which(name).is_err())
                    .collect();
                if !missing.is_empty() {
                    return Err(Error::new(format!("it needs {}", missing.join(" and ")))
                        .hint("install bubblewrap and socat"));
                }
                let mut bwrap = Command::new("bwrap");
                bwrap.args([
                    "--ro-bind",
                    "/",
                    "/",
                    "--unshare-net",
                    "--unshare-pid",
                    "--proc",
                    "/proc",
                ]);
                bwrap
            }
            Some(Vendor::Codex) => {
                let mut codex = self.command();
                codex.args(["sandbox", "--"]);
                codex
            }
        };
        process::run_quietly(probe.args(["/bin/sh", "-c", ":"]), PROBE_LIMIT).map_err(|error| {
            Error::new(format!(
                "it does not start: {}",
                error.cause.lines().last().unwrap_or_default()
            ))
            .hint("allow unprivileged user namespaces")
        })
    }

    /// `None` leaves the choice to the agent's own settings.
    pub fn model(&self, config: &Config, tier: Tier) -> Option<String> {
        // Another provider does not have OpenAI's models.
        let has_own_provider = || {
            let own =
                config.others.codex.as_ref().and_then(|folder| {
                    read_toml::<toml::Table>(&folder.join("config.toml")).ok()?
                });
            own.is_some_and(|own| {
                own.get("model_provider")
                    .is_some_and(|name| name.as_str() != Some("openai"))
            })
        };
        let usual = || match self.vendor? {
            Vendor::Claude => Some(["haiku", "sonnet", "opus"]),
            Vendor::Codex => {
                (!has_own_provider()).then_some(["gpt-6.1-terra", "gpt-6.2-sol", "gpt-6.3-astra"])
            }
        };
        self.settings
            .models
            .get(&tier)
            .cloned()
            .or_else(|| Some(usual()?[tier as usize].into()))
    }

    /// The prompt goes on its standard input.
    pub fn headless(&self, config: &Config, vendor: Vendor, bay: &Bay) -> Command {
        let mut command = self.command();
        match vendor {
            Vendor::Claude => self.claude(&mut command, bay),
            Vendor::Codex => codex(&mut command, bay),
        }
        command.args(
            self.model(config, bay.tier)
                .map(|model| format!("--model={model}")),
        );
        command
    }

    fn claude(&self, command: &mut Command, bay: &Bay) {
        let hook = json!([{"hooks": [{"type": "command", "command": bay.hook, "timeout": LONGEST_WAIT_SECONDS, "onFailure": "block"}]}]);
        let settings = json!({
            "disableAllHooks": false,
            "hooks": serde_json::Map::from_iter(EVENTS.map(|event| (event.into(), hook.clone()))),
            "sandbox": {
                "enabled": bay.has_sandbox,
                "failIfUnavailable": true,
                // Only the hook lets a command out, once a person has.
                "allowUnsandboxedCommands": true,
                "autoAllowBashIfSandboxed": false,
                // Its sandbox would otherwise let a worktree move any branch.
                "filesystem": {"denyWrite": [bay.git_dir.to_string_lossy()], "allowWrite": [bay.outputs.to_string_lossy()]},
            },
        });
        command.args([
            "-p",
            "--output-format",
            "stream-json",
            "--verbose",
            "--include-partial-messages",
        ]);
        command
            .args([
                "--permission-mode",
                "manual",
                "--settings",
                &settings.to_string(),
            ])
            .env_remove("CLAUDECODE");
        // A background task would outlive the answer, and loopdeck does the backing off.
        for (name, value) in [
            ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "2"),
        ] {
            if !self.settings.env.contains_key(name) && std::env::var_os(name).is_none() {
                command.env(name, value);
            }
        }
    }
}

fn codex(command: &mut Command, bay: &Bay) {
    command.args([
        "exec",
        "--json",
        "--dangerously-bypass-hook-trust",
        "--enable",
        "hooks",
    ]);
    command.args([
        "-s",
        if bay.has_sandbox {
            "workspace-write"
        } else {
            "danger-full-access"
        },
    ]);
    command
        .args(["-c", "approval_policy=\"on-request\"", "--add-dir"])
        .arg(bay.outputs);
    // Its sandbox leaves the temporary folders open, and the repository or the journal may lie in one.
    let is_temporary =
        |path: &Path| path.starts_with("/tmp") || path.starts_with(std::env::temp_dir());
    if is_temporary(bay.git_dir) || is_temporary(bay.scratch) {
        command
            .args(["-c", "sandbox_workspace_write.exclude_slash_tmp=true"])
            .env("TMPDIR", bay.scratch);
    }
    for event in EVENTS {
        let (hook, blocks) = (
            json!(bay.hook),
            if event == "PreToolUse" {
                ",onFailure=\"block\""
            } else {
                ""
            },
        );
        let entry =
            format!("{{type=\"command\",command={hook},timeout={LONGEST_WAIT_SECONDS}{blocks}}}");
        command.args(["-c", &format!("hooks.{event}=[{{hooks=[{entry}]}}]")]);
    }
}
