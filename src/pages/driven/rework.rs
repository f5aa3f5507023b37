//! Shows what was done to a run's work after its last node: amendments, updates and leftovers.

use super::{StageProgress, activity_at, live_output, progress};
use crate::model::{
    Attempt, AttemptState, NodeState, Rework, ReworkCause, Run, RunLog, RunState, Stage, Time,
    count, first_line, list_some, one_line, truncate,
};
use crate::pages::run::{MAX_ROW_WIDTH, TIME_WIDTH, attempt_title, figures_width, state_mark};
use crate::pages::text::{align_right, spaces, spread};
use crate::pages::{MAX_ROW_BYTES, Page, Role, span};

const MAX_CAUSE_BYTES: usize = 1_000;

/// Names a stage as the title of its row, as in `Update 1 from main`.
pub(in crate::pages) fn stage_title(log: &RunLog, stage: Stage) -> String {
    let cause = log.rework_at(stage).map(|rework| &rework.cause);
    match (stage, cause) {
        (Stage::Node(number), _) => match log.node_at(stage) {
            Some(node) => node.title.clone(),
            None => format!("Node {number}"),
        },
        (Stage::Item(_, number), _) => {
            let item = log
                .latest_attempt(stage)
                .and_then(|attempt| attempt.item.as_ref());
            item.map_or(format!("Item {number}"), |item| {
                first_line(&item.task).into()
            })
        }
        (Stage::PassEnd(_), _) => "End of the pass".into(),
        (Stage::Amendment(number), _) => format!("Amendment {number}"),
        (Stage::Update(number), Some(ReworkCause::Update { base, .. })) => {
            format!("Update {number} from {base}")
        }
        (Stage::Update(number), _) => format!("Update {number}"),
        (Stage::Leftover(_), _) => "Unfinished work".into(),
        (Stage::ExitCriteria, _) => "Exit criteria".into(),
    }
}

/// Says who asked for an amendment, and in which words.
pub(in crate::pages) fn amendment_cause(rework: &Rework) -> Option<String> {
    let text = match &rework.cause {
        ReworkCause::Objection(words) => first_line(words).into(),
        ReworkCause::SentBack {
            note: Some(note), ..
        } => format!("you sent it back: “{}”", one_line(note)),
        ReworkCause::SentBack { note: None, .. } => "you sent it back".into(),
        ReworkCause::Update { .. } | ReworkCause::Halt => return None,
    };
    Some(truncate(&text, MAX_CAUSE_BYTES).into_owned())
}

/// Says whether an update met conflicts, once git has made its merge.
pub(in crate::pages) fn update_conflicts(attempt: &Attempt) -> Option<String> {
    attempt.merged.as_ref()?;
    Some(match attempt.conflicts() {
        [] => "no conflict".into(),
        [file] => format!("a conflict in {file}"),
        files => format!("{} in {}", count(files.len(), "conflict"), list_some(files)),
    })
}

/// Adds a row for each rework of this round, below those of the nodes.
pub(in crate::pages) fn rework_rows(page: &mut Page, run: &Run, now: Time) {
    let Some(log) = run.run_log() else {
        return;
    };
    for rework in &log.reworks {
        rework_row(page, run, log, rework, now);
        live_output(page, run, rework.stage);
    }
}

/// Adds each rework of this round with all of its attempts, for the Nodes tab.
pub(in crate::pages) fn rework_details(page: &mut Page, run: &Run, now: Time) {
    let Some(log) = run.run_log() else {
        return;
    };
    for rework in &log.reworks {
        page.gap();
        rework_row(page, run, log, rework, now);
        for attempt in log.attempts_at(rework.stage) {
            page.indented(2, attempt_title(attempt), Role::Strong);
            if let Some(summary) = attempt.summary() {
                page.indented(4, summary, Role::Text);
            }
            super::attempt(page, attempt);
        }
    }
}

fn rework_row(page: &mut Page, run: &Run, log: &RunLog, rework: &Rework, now: Time) {
    let latest = log.latest_attempt(rework.stage);
    let (mark, role) = state_mark(match latest.map(|attempt| &attempt.state) {
        Some(AttemptState::Landed(_)) => NodeState::Done,
        _ if run.state == RunState::Running => NodeState::Running,
        Some(AttemptState::Failed(_)) => NodeState::Failed,
        _ => NodeState::Pending,
    });
    let mut name = vec![
        span(format!("{mark}     "), role),
        span(stage_title(log, rework.stage), Role::Text),
    ];
    if let Some(remark) = amendment_cause(rework).or_else(|| update_conflicts(latest?)) {
        let remark = truncate(&remark, MAX_ROW_BYTES);
        name.push(span(format!(" · {remark}"), Role::Dim));
    }

    let mut columns = Vec::new();
    if let Some(StageProgress { status, time }) = progress(run, rework.stage, now) {
        let is_live = activity_at(run, rework.stage).is_some();
        let role = if is_live { Role::Live } else { Role::Dim };
        if !status.is_empty() {
            columns.push(span(format!(" {status}"), role));
        }
        columns.extend(align_right(span(time, role), TIME_WIDTH));
        columns.push(spaces(figures_width(run)));
    }
    page.rows
        .push(spread(name, columns, page.width.min(MAX_ROW_WIDTH)));
}
