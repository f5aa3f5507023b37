//! The message of the commit that lands a gate's work. Each list starts with the best one, and the
//! others are for a hook that refuses that.

use crate::actions::shared::branch_run::own_run;
use crate::kernel::message::{subjects_of_run, summary_of_run, title_in_full};
use crate::model::{Decision, Gate, Merge, RunLog, one_line};
use crate::secrets;

/// A squash of a branch that we did not make lists at most this many of its subjects.
const MAX_LISTED_COMMITS: usize = 50;

pub fn of_merge(gate: &Gate, merge: &Merge) -> Vec<String> {
    let branch = one_line(&merge.branch);
    let usual = format!("Merge branch '{branch}'");
    let mut texts = Vec::new();
    if let Some(log) = titled_run(gate) {
        let body = after_title(log, &usual);
        texts.extend(subjects_of_run(log).map(|subject| format!("{subject}\n\n{body}")));
    }
    // Most commit linters let git's usual subject through.
    texts.extend([usual, format!("chore: merge branch '{branch}'")]);
    texts
}

pub fn of_squash(gate: &Gate, merge: &Merge) -> Vec<String> {
    let branch = one_line(&merge.branch);
    let (mut subjects, body) = match titled_run(gate) {
        Some(log) => (
            Vec::from(subjects_of_run(log)),
            after_title(log, &summary_of_run(log)),
        ),
        None => {
            let commits = merge.commits.iter().rev().take(MAX_LISTED_COMMITS);
            let lines: Vec<_> = commits
                .map(|commit| format!("* {}", one_line(&commit.subject)))
                .collect();
            (vec![format!("Squash branch '{branch}'")], lines.join("\n"))
        }
    };
    subjects.push(format!("chore: squash branch '{branch}'"));
    let texts = subjects
        .iter()
        .map(|subject| format!("{subject}\n\n{body}"));
    texts.map(|text| text.trim_end().to_owned()).collect()
}

fn after_title(log: &RunLog, body: &str) -> String {
    match title_in_full(log) {
        Some(title) => format!("{title}\n\n{body}"),
        None => body.into(),
    }
}

/// Adds the operator's reason, and the trailers by which the commit is known for a run's work.
pub fn signed_off(text: &str, decision: &Decision) -> String {
    let mut message = format!("{}\n\n", text.trim().replace("\r\n", "\n"));
    if let Some(reason) = &decision.why {
        message += &format!("{reason}\n\n");
    }
    for run in &decision.runs {
        message += &format!("Loop-Run: {}\n", one_line(run.id.as_str()));
    }
    message += &format!("Approved-by: {}\n", decision.who);
    secrets::mask(&message).into_owned()
}

fn titled_run(gate: &Gate) -> Option<&RunLog> {
    let branchs_run = own_run(gate).and_then(|run| run.run_log());
    let mut logs = branchs_run.into_iter().chain(gate.run_logs());
    logs.find(|log| !log.spec.has_adopted_branch)
}
