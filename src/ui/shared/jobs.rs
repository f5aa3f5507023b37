//! Tracks the slow work that the operator has started and need not wait for: a fetch, and the
//! checks of gates. The header shows that it is under way, and a status message says how it ended.

use std::collections::VecDeque;

use crate::Result;
use crate::actions::check::{CheckReport, CheckRequest};
use crate::model::{RepoIndex, one_line};
use crate::pages::Role;
use crate::ui::component::AppCommand;
use crate::ui::footer::StatusMessage;
use crate::ui::message::{BlockingTask, Effect};

#[derive(Default)]
pub struct BackgroundJobs {
    fetch: Option<FetchProgress>,
    gate_checks: Vec<CheckRequest>,
}

/// A fetch of several repositories, one after another.
struct FetchProgress {
    remaining: VecDeque<RepoIndex>,
    fetched_count: usize,
    errors: Vec<String>,
}

impl BackgroundJobs {
    pub fn is_fetching(&self) -> bool {
        self.fetch.is_some()
    }

    pub fn is_checking(&self) -> bool {
        !self.gate_checks.is_empty()
    }

    pub fn start_fetch(&mut self, mut repos: VecDeque<RepoIndex>) -> Option<AppCommand> {
        let first = repos.pop_front()?;
        self.fetch = Some(FetchProgress {
            remaining: repos,
            fetched_count: 0,
            errors: Vec::new(),
        });
        Some(BlockingTask::Fetch.in_repo(first).into())
    }

    /// Goes on to the next repository, or after the last one says how the fetch went.
    pub fn receive_fetch_result(&mut self, had_remote: Result<bool>) -> Option<AppCommand> {
        let fetch = self.fetch.as_mut()?;
        match had_remote {
            Ok(true) => fetch.fetched_count += 1,
            Ok(false) => {}
            Err(error) => fetch.errors.push(one_line(&error.to_string())),
        }
        match fetch.remaining.pop_front() {
            Some(next) => Some(BlockingTask::Fetch.in_repo(next).into()),
            None => Some(self.fetch.take()?.summary().into()),
        }
    }

    pub fn start_gate_check(&mut self, repo: RepoIndex, trial: CheckRequest) -> Effect {
        self.gate_checks.push(trial.clone());
        BlockingTask::RunTrial(trial).in_repo(repo)
    }

    /// Returns whether a trial is the check of a gate. The launcher runs trials too.
    pub fn is_gate_check(&self, trial: &CheckRequest) -> bool {
        self.gate_checks.contains(trial)
    }

    pub fn finish_gate_check(
        &mut self,
        trial: &CheckRequest,
        report: Result<CheckReport>,
    ) -> StatusMessage {
        if let Some(index) = self.gate_checks.iter().position(|check| check == trial) {
            self.gate_checks.remove(index);
        }
        match report {
            Ok(report) => check_summary(&report),
            Err(error) => check_not_run(&error.to_string()),
        }
    }
}

impl FetchProgress {
    fn summary(&self) -> StatusMessage {
        if self.errors.is_empty() {
            return match self.fetched_count {
                0 => StatusMessage::new("There is no remote to fetch from.", Role::Warn),
                _ => StatusMessage::new("Fetched.", Role::Good),
            };
        }

        let errors = self.errors.join(" · ");
        let failed_count = self.errors.len();
        let text = if self.fetched_count == 0 {
            format!("The fetch failed. {errors}")
        } else {
            let total = failed_count + self.fetched_count;
            format!("The fetch failed in {failed_count} of {total}. {errors}")
        };
        StatusMessage::new(text, Role::Bad)
    }
}

/// Says how the last command ended. After a failure it adds the last line of the output.
fn check_summary(report: &CheckReport) -> StatusMessage {
    let Some(command) = report.commands.last() else {
        return check_not_run("nothing ran");
    };
    let merged = if report.merged_into.is_some() {
        ", merged into the base"
    } else {
        ""
    };
    let outcome = format!(
        "The {} {} at {}{merged}",
        command.role.into_str(),
        command.exit.headline(),
        report.commit.short()
    );
    if report.passed {
        return StatusMessage::new(format!("{outcome}."), Role::Good);
    }
    match command.exit.output.lines().last() {
        Some(last_line) => StatusMessage::new(format!("{outcome}: {last_line}"), Role::Bad),
        None => StatusMessage::new(format!("{outcome}."), Role::Bad),
    }
}

fn check_not_run(cause: &str) -> StatusMessage {
    StatusMessage::new(format!("The check could not run: {cause}"), Role::Bad)
}
