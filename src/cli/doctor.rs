//! `loopdeck doctor`: what was found, and what is missing.

use std::io::Write;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use serde::Serialize;

use strum::VariantArray;

use crate::agent::{self, Agent};
use crate::board::Project;
use crate::config::RepoSettings;
use crate::hook::install;
use crate::model::{Tier, count};
use crate::pages::{Page, Role, span, text};
use crate::spend::caps::Caps;
use crate::spend::library;
use crate::{Error, Result, process};

#[derive(Serialize)]
struct Check {
    name: String,
    ok: bool,
    /// No run can start without it.
    required: bool,
    detail: String,
}

fn check(name: &str, required: bool, found: Result<String>) -> Check {
    Check {
        name: name.into(),
        ok: found.is_ok(),
        required,
        detail: found.unwrap_or_else(|error| error.to_string()),
    }
}

fn of_agent(project: &Project, name: &str) -> Vec<Check> {
    let agent = match Agent::find(&project.config, name, &project.location.root) {
        Ok(agent) if agent.abilities().is_gated => agent,
        other => {
            return vec![check(
                name,
                false,
                other.map(|own| {
                    format!(
                        "{}: not gated, and metered only by its own word",
                        own.command_line()
                    )
                }),
            )];
        }
    };
    let models = Tier::VARIANTS.iter().map(|tier| {
        format!(
            "{} {}",
            tier.into_str(),
            agent
                .model(&project.config, *tier)
                .unwrap_or("(its own setting)".into())
        )
    });
    let unsandboxed = |error: Error| Error {
        cause: format!(
            "none, so most commands will wait at a gate: {}",
            error.cause
        ),
        ..error
    };
    vec![
        check(
            name,
            false,
            agent
                .version()
                .map(|version| format!("{version}, at {}", agent.command_line())),
        ),
        check(
            &format!("{name} models"),
            false,
            Ok(models.collect::<Vec<_>>().join(", ")),
        ),
        check(
            &format!("{name} sandbox"),
            false,
            agent
                .check_sandbox()
                .map(|()| "works".into())
                .map_err(unsandboxed),
        ),
    ]
}

pub fn run(project: &Project, as_json: bool) -> Result<ExitCode> {
    let (config, root) = (&project.config, &project.location.root);
    let git = process::run(
        Command::new("git").arg("--version").stdin(Stdio::null()),
        Duration::from_secs(10),
    );
    let mut checks = vec![
        check("git", true, git.map(|output| output.last_lines())),
        check(
            "repository",
            false,
            project
                .location
                .open()
                .and_then(|_| RepoSettings::require_known_keys(root))
                .map(|()| root.display().to_string()),
        ),
    ];
    let mut names = agent::names(config);
    names.extend(
        agent::built_ins()
            .map(|agent| agent.footprint().program.to_owned())
            .filter(|name| !agent::names(config).contains(name)),
    );
    checks.extend(names.iter().flat_map(|name| of_agent(project, name)));
    let roles = agent::choose_maker(config, None).and_then(|maker| {
        Ok(format!(
            "{maker}, reviewed by {}",
            agent::choose_reviewer(config, None, None)?
        ))
    });
    let caps = Caps::read(config, root).map(|caps| {
        format!(
            "{} a run, {} a day, {} a hooked session",
            caps.run,
            caps.day,
            caps.session
                .map_or("none for".into(), |cap| cap.to_string())
        )
    });
    let hook = agent::hook_settings_files()
        .into_iter()
        .try_for_each(|file| match install::is_installed(root, file)? {
            true => Ok(()),
            false => Err(
                Error::new("your own agent's loops get no gates or caps here")
                    .hint("`loopdeck hook install` adds them"),
            ),
        });
    checks.extend([
        check("default agent", false, roles),
        check("caps", true, caps),
        check(
            "hook",
            false,
            hook.map(|()| format!("in {}", agent::hook_settings_files().join(" and "))),
        ),
        check(
            "transcripts",
            false,
            Ok(count(library::list(config).len(), "file")),
        ),
        check(
            "settings",
            false,
            Ok(format!(
                "read from {}, if that exists",
                config.config_dir.join("config.toml").display()
            )),
        ),
    ]);
    if as_json {
        super::json::print(&serde_json::json!({ "checks": checks }))?;
    } else {
        let mut page = Page::new(super::width());
        for own in &checks {
            let mark = if own.ok {
                "✓"
            } else if own.required {
                "✗"
            } else {
                "!"
            };
            page.hang(
                text::fit([span(format!("{mark} {}", own.name), Role::Text)], 20),
                [span(crate::model::one_line(&own.detail), Role::Text)],
            );
        }
        super::print(|out| write!(out, "{page}"))?;
    }
    Ok(u8::from(checks.iter().any(|own| own.required && !own.ok)).into())
}
