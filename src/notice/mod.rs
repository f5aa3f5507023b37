//! Tells the operator what has happened, through their `notify` command.
//!
//! The process in which something happens is the one that tells of it, so each thing is told once,
//! whether or not a console is open. Only watched runs have no such process. The consoles tell of
//! their gates, and agree through [`claim`] on which of them does.

mod claims;
mod delivery;

use std::path::Path;

use crate::config::Config;
use crate::log::OrLog;
use crate::model::{Gate, GateKind, LiveGate, RunId, RunLog, one_line, truncate};
use crate::pages::lists::short_id;
use crate::pages::text::clean;
use crate::record::{RepoStore, events};
use crate::rules::gates;
use crate::{Result, secrets};
pub use claims::claim;
pub use delivery::{deliver, last_failure};

/// A message holds at most this much of a reason.
const MAX_REASON_BYTES: usize = 200;

/// Something that the operator wants to hear of.
#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    pub event: NoticeEvent,
    pub subject: NoticeSubject,
    pub reason: String,
}

/// What has happened. A variant's name is the word in `LOOPDECK_EVENT`.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum NoticeEvent {
    /// A gate has opened.
    Gate { id: String, kind: GateKind },
    /// A run has failed and left no gate, or could not be started or driven on.
    Failure,
    /// The queue has nothing more that it can start.
    QueueEnd,
    /// The operator is trying their command.
    Test,
}

/// Whom it has happened to.
#[derive(Debug, Clone, PartialEq)]
pub enum NoticeSubject {
    DrivenRun {
        id: RunId,
        title: String,
    },
    /// Anything else, such as a watched run, a branch or a schedule.
    Named(String),
}

impl NoticeSubject {
    pub fn of_log(log: &RunLog) -> Self {
        Self::DrivenRun {
            id: log.id.clone(),
            title: log.title.clone(),
        }
    }

    /// A run whose events cannot be read goes by its id.
    pub fn of_run(store: Option<&RepoStore>, id: &RunId) -> Self {
        match store.and_then(|store| events::title(store, id)) {
            Some(title) => Self::DrivenRun {
                id: id.clone(),
                title,
            },
            None => Self::Named(id.to_string()),
        }
    }
}

impl Notice {
    pub fn of_gate(gate: &Gate) -> Self {
        Self {
            event: NoticeEvent::Gate {
                id: gate.id.clone(),
                kind: gate.kind(),
            },
            subject: match gate.maker_log() {
                Some(log) => NoticeSubject::of_log(log),
                None => NoticeSubject::Named(gate.name().into()),
            },
            reason: gate.reason.clone(),
        }
    }

    pub fn of_live_gate(store: &RepoStore, gate: &LiveGate) -> Self {
        Self {
            event: NoticeEvent::Gate {
                id: gate.gate_id(),
                kind: gate.kind(),
            },
            subject: match &gate.run {
                Some(id) => NoticeSubject::of_run(Some(store), id),
                None => NoticeSubject::Named(gate.name().into()),
            },
            reason: gates::live_reason(gate),
        }
    }

    pub fn of_failure(subject: NoticeSubject, reason: &str) -> Self {
        Self {
            event: NoticeEvent::Failure,
            subject,
            reason: one_line(reason),
        }
    }

    /// Has `notify` run for the repository at `root`, and returns at once. Whatever goes wrong is
    /// kept for the log and for `doctor`.
    pub fn send(&self, config: &Config, root: &Path) {
        if config.settings.notify.is_some() {
            delivery::hand_over(config, &self.message(root), &self.variables(root))
                .or_log("start the notify command");
        }
    }

    /// Runs `notify` to its end, for a caller that can show a failure.
    pub fn send_and_wait(&self, config: &Config, root: &Path) -> Result<()> {
        deliver(config, &self.message(root), &self.variables(root))
    }

    /// The message starts with our own words, so that it is never taken for an option or a file.
    fn message(&self, root: &Path) -> String {
        let what = match &self.event {
            NoticeEvent::Gate { kind, .. } => format!("{kind} gate"),
            NoticeEvent::Failure => "failure".into(),
            NoticeEvent::QueueEnd => "end of the queue".into(),
            NoticeEvent::Test => "test".into(),
        };
        let repo_name = root.file_name().unwrap_or_default().to_string_lossy();
        let name = match &self.subject {
            NoticeSubject::DrivenRun { id, title } => format!("“{title}” ({})", short_id(id)),
            NoticeSubject::Named(name) => name.clone(),
        };
        // A token is masked before the cut, after which it could no longer be recognised.
        let reason = secrets::mask(&self.reason);
        let reason = truncate(&reason, MAX_REASON_BYTES);
        fit_to_leave(&format!(
            "loopdeck: {what} in {repo_name}: {name}, {reason}"
        ))
    }

    /// A variable that does not apply is empty, so that none is ever inherited from another notice.
    fn variables(&self, root: &Path) -> Vec<delivery::Variable> {
        let (gate_id, gate_kind) = match &self.event {
            NoticeEvent::Gate { id, kind } => (id.as_str(), kind.into_str()),
            _ => ("", ""),
        };
        let (run_id, title) = match &self.subject {
            NoticeSubject::DrivenRun { id, title } => (id.as_str(), title),
            NoticeSubject::Named(name) => ("", name),
        };
        vec![
            ("LOOPDECK_EVENT", <&str>::from(&self.event).into()),
            ("LOOPDECK_GATE", (*clean(gate_id)).into()),
            ("LOOPDECK_GATE_KIND", gate_kind.into()),
            ("LOOPDECK_RUN_ID", (*clean(run_id)).into()),
            ("LOOPDECK_TITLE", fit_to_leave(title).into()),
            ("LOOPDECK_REPO", root.into()),
        ]
    }
}

/// Returns the function by which `live_gates::ask` tells of a gate that it has raised.
pub fn on_raise<'a>(config: &'a Config, root: &'a Path) -> impl Fn(&RepoStore, &LiveGate) + 'a {
    move |store, gate| Notice::of_live_gate(store, gate).send(config, root)
}

/// A notice may go to a terminal, or to somebody else's server.
fn fit_to_leave(text: &str) -> String {
    clean(&secrets::mask(text)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_one_line_without_controls_or_any_part_of_a_token() {
        let token = format!("ghp_{}", "R7kQ2mZx9LpW4vTb8NcY3dHs6JfG1aUe5XoK");
        let reason = format!("{}\n{token}", "x".repeat(MAX_REASON_BYTES - 20));
        let notice = Notice::of_failure(NoticeSubject::Named("@a\x1b[2J\nb".into()), &reason);

        let message = notice.message(Path::new("/home/shop"));

        assert!(
            message.starts_with("loopdeck: failure in shop: @a␛[2J b, xxx"),
            "{message}"
        );
        assert!(!message.contains("R7kQ2mZx"), "{message}");
    }
}
