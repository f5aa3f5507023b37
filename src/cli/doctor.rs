//! `loopdeck doctor` says which agents, sandboxes and settings are found, and what is missing.

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use strum::VariantArray;

use super::json;
use super::output::{self, FormatFlag};
use crate::agent::{self, Agent};
use crate::board::Project;
use crate::config::Config;
use crate::hook::install;
use crate::model::{Tier, count, one_line};
use crate::pages::{Page, Role, span, text};
use crate::sources::settings::SettingsFile;
use crate::spend::caps::Caps;
use crate::spend::transcript_cache;
use crate::{Error, Result, notice, process};

/// This version brought `git merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];

const GIT_TIME_LIMIT: Duration = Duration::from_secs(10);

const NAME_COLUMN_WIDTH: usize = 20;

/// One line of the report.
#[derive(Serialize)]
struct Diagnosis {
    name: String,
    ok: bool,
    /// No run can start unless this is in order.
    required: bool,
    /// What was found, or else what is wrong.
    detail: String,
}

impl Diagnosis {
    fn optional(name: &str, result: Result<String>) -> Self {
        Self {
            name: name.into(),
            ok: result.is_ok(),
            required: false,
            detail: result.unwrap_or_else(|error| error.to_string()),
        }
    }

    fn required(name: &str, result: Result<String>) -> Self {
        Self {
            required: true,
            ..Self::optional(name, result)
        }
    }

    fn blocks_runs(&self) -> bool {
        self.required && !self.ok
    }
}

pub fn run(project: &Project, format: FormatFlag) -> Result<ExitCode> {
    let diagnoses = diagnose(project);
    if format.json {
        json::print(&json!({ "checks": diagnoses }))?;
    } else {
        output::print_page(&page(&diagnoses))?;
    }
    let can_run = !diagnoses.iter().any(Diagnosis::blocks_runs);
    Ok(output::success_if(can_run))
}

fn diagnose(project: &Project) -> Vec<Diagnosis> {
    let config = &project.config;
    let root = &project.location.root;
    let mut diagnoses = vec![
        Diagnosis::required("git", git_version()),
        Diagnosis::optional("repository", describe_repository(project)),
        Diagnosis::optional("clean room", describe_clean_room(project)),
    ];
    for name in agent_names(config) {
        diagnoses.extend(diagnose_agent(project, &name));
    }

    let transcripts = count(transcript_cache::list(config).len(), "file");
    let settings_file = config.config_dir.join("config.toml");
    let settings = format!("read from {}, if that exists", settings_file.display());
    diagnoses.extend([
        Diagnosis::optional("default agent", describe_default_agents(config)),
        Diagnosis::required("caps", describe_caps(config, root)),
        Diagnosis::optional("hook", describe_hook(root)),
        Diagnosis::optional("notify", describe_notify(config)),
        Diagnosis::optional("transcripts", Ok(transcripts)),
        Diagnosis::optional("settings", Ok(settings)),
    ]);
    diagnoses
}

fn git_version() -> Result<String> {
    let mut git = Command::new("git");
    git.arg("--version").stdin(Stdio::null());
    let version = process::run(&mut git, GIT_TIME_LIMIT)?.last_lines();
    let parts = version.split([' ', '.']);
    let numbers: Vec<u32> = parts.filter_map(|part| part.parse().ok()).collect();
    if numbers[..] < OLDEST_GIT[..] {
        let [major, minor] = OLDEST_GIT;
        return Err(Error::new(format!("{version} is too old to merge with"))
            .hint(format!("install git {major}.{minor} or later")));
    }
    Ok(version)
}

fn describe_repository(project: &Project) -> Result<String> {
    let root = &project.location.root;
    project.location.open()?;
    SettingsFile::read(&project.config, root, Path::new(""))?.require_known_keys()?;
    Ok(root.display().to_string())
}

fn describe_clean_room(project: &Project) -> Result<String> {
    let sandbox = project.sandbox()?;
    let state = format!("checks are {sandbox}");
    if !sandbox.unagreed.is_empty() {
        let hint = format!(
            "loopdeck.toml asks for {}, and `loopdeck sandbox` lets you agree",
            sandbox.unagreed
        );
        return Err(Error::new(state).hint(hint));
    }
    if !sandbox.is_confined() {
        return Err(Error::new(state).hint("so an agent's code can read and write your home"));
    }
    Ok(state)
}

/// The agents that can be used, and then the built-in ones that are missing.
fn agent_names(config: &Config) -> Vec<String> {
    let mut names = agent::names(config);
    for built_in in agent::built_ins() {
        let program = built_in.footprint().program;
        if !names.iter().any(|name| name == program) {
            names.push(program.into());
        }
    }
    names
}

fn diagnose_agent(project: &Project, name: &str) -> Vec<Diagnosis> {
    let agent = match Agent::find(&project.config, name, &project.location.root) {
        Ok(agent) => agent,
        Err(error) => return vec![Diagnosis::optional(name, Err(error))],
    };
    let command = agent.command_line();
    if !agent.abilities().is_gated {
        let detail = format!("{command}: not gated, and metered only by its own word");
        return vec![Diagnosis::optional(name, Ok(detail))];
    }

    let version = agent.version();
    let models = describe_models(&agent, &project.config);
    vec![
        Diagnosis::optional(name, version.map(|text| format!("{text}, at {command}"))),
        Diagnosis::optional(&format!("{name} models"), Ok(models)),
        Diagnosis::optional(&format!("{name} sandbox"), describe_sandbox(&agent)),
    ]
}

fn describe_models(agent: &Agent, config: &Config) -> String {
    let mut models = Vec::new();
    for &tier in Tier::VARIANTS {
        let model = agent.model(config, tier);
        let model = model.as_deref().unwrap_or("(its own setting)");
        models.push(format!("{} {model}", tier.into_str()));
    }
    models.join(", ")
}

fn describe_sandbox(agent: &Agent) -> Result<String> {
    let Err(error) = agent.check_sandbox() else {
        return Ok("works".into());
    };
    let reason = &error.cause;
    let cause = format!("none, so most commands will wait at a gate: {reason}");
    Err(Error { cause, ..error })
}

fn describe_default_agents(config: &Config) -> Result<String> {
    let maker = agent::choose_maker(config, None)?;
    let reviewer = agent::choose_reviewer(config, None, None)?;
    Ok(format!("{maker}, reviewed by {reviewer}"))
}

fn describe_caps(config: &Config, root: &Path) -> Result<String> {
    let caps = Caps::read(config, root)?;
    let session = match caps.session {
        Some(cap) => format!("{cap} a hooked session"),
        None => "none for a hooked session".into(),
    };
    Ok(format!("{} a run, {} a day, {session}", caps.run, caps.day))
}

fn describe_hook(root: &Path) -> Result<String> {
    let files = agent::hook_settings_files();
    for file in &files {
        if !install::is_installed(root, file)? {
            let cause = "your own agent's loops get no gates or caps here";
            return Err(Error::new(cause).hint("`loopdeck hook install` adds them"));
        }
    }
    Ok(format!("in {}", files.join(" and ")))
}

fn describe_notify(config: &Config) -> Result<String> {
    let Some(command) = &config.settings.notify else {
        return Ok("not set, so only an open console shows a gate or a failure".into());
    };
    match notice::last_failure(config) {
        Some(failure) => Err(Error::new(failure).hint("`loopdeck notify` tries it again")),
        None => Ok(format!("{}; `loopdeck notify` tries it", command.name)),
    }
}

fn page(diagnoses: &[Diagnosis]) -> Page {
    let mut page = output::new_page();
    for diagnosis in diagnoses {
        let mark = if diagnosis.ok {
            "✓"
        } else if diagnosis.required {
            "✗"
        } else {
            "!"
        };
        let name = span(format!("{mark} {}", diagnosis.name), Role::Text);
        let detail = span(one_line(&diagnosis.detail), Role::Text);
        page.hang(text::fit([name], NAME_COLUMN_WIDTH), [detail]);
    }
    page
}
