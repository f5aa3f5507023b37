//! The "Known" part of a brief: what git shows, and what loopdeck saw for itself.

mod exceptions;
mod loops;
mod proof;

use std::collections::BTreeMap;

use super::{Page, Role, audit, contract, launch, span};
use crate::Result;
use crate::model::{
    Changes, CheckRecord, FileDiff, FlagKind, Gate, Merge, count, list_some, truncate,
};
use crate::rules::{child_runs, sensitive};
pub use exceptions::limit;
pub(super) use loops::gains;
pub use proof::proof;

const MAX_FINDING_BYTES: usize = 300;

/// A failed check is shown with this many of the last lines of its output.
const MAX_OUTPUT_LINES: usize = 8;

/// Adds the section. `changes` is `None` while the diff is still being read.
pub(super) fn known(page: &mut Page, gate: &Gate, changes: Option<&Result<Changes>>) {
    let read_changes = changes.and_then(|changes| changes.as_ref().ok());

    page.heading("Known");
    critical_findings(page, gate);
    if let Some(reviews) = &gate.evidence.reviews {
        fact(page, reviews, Role::Good);
    }
    missing_evidence(page, gate, FlagKind::NoReview);
    checks(page, gate, read_changes);
    contract::criteria(page, &gate.evidence.contract);
    for log in gate.run_logs() {
        loops::loop_facts(page, gate, log);
        exceptions::unanswered_calls(page, log);
    }

    let Some(work) = gate.work() else {
        fact(
            page,
            "it has no unmerged commits, so there is no diff",
            Role::Text,
        );
        return;
    };
    weakened_tests(page, gate);
    for log in gate.run_logs() {
        exceptions::exceptions(page, log);
    }
    if let Some(changes) = read_changes {
        sensitive_files(page, changes);
        new_dependencies(page, changes);
    }
    if gate.merge().is_some() {
        cost(page, gate);
    }
    commit_range(page, gate, work);
    if let Some(Err(error)) = changes {
        fact(page, format!("the diff cannot be read: {error}"), Role::Bad);
    }
}

/// Adds one fact, behind a mark that says whether it is good or bad.
fn fact(page: &mut Page, text: impl AsRef<str>, role: Role) {
    let mark = match role {
        Role::Good => span("✓ ", role),
        Role::Bad => span("✗ ", role),
        Role::Text => span("· ", Role::Dim),
        _ => span("· ", role),
    };
    page.hang([mark], [span(text, role)]);
}

fn new_dependencies(page: &mut Page, changes: &Changes) {
    for added in &changes.new_dependencies {
        let manifest = added.manifest.display();
        let names = added.names.join(", ");
        let label = if added.names.len() == 1 {
            "new dependency"
        } else {
            "new dependencies"
        };
        fact(page, format!("{label} in {manifest}: {names}"), Role::Warn);
    }
}

fn critical_findings(page: &mut Page, gate: &Gate) {
    let findings: Vec<_> = gate
        .runs
        .iter()
        .flat_map(|run| run.open_findings())
        .filter(|finding| finding.is_open_critical())
        .collect();
    if findings.is_empty() && gate.merge().is_some() {
        fact(page, "no open critical finding is reported", Role::Text);
    }
    for finding in findings {
        let id = finding.id.as_deref().unwrap_or_default();
        let text = truncate(&finding.text, MAX_FINDING_BYTES);
        fact(page, format!("open critical: {id} {text}"), Role::Bad);
    }
}

/// Says that a review or a check is missing, if the gate has that flag.
fn missing_evidence(page: &mut Page, gate: &Gate, kind: FlagKind) {
    for flag in gate.flags.iter().filter(|flag| flag.kind == kind) {
        fact(page, &flag.text, Role::Warn);
    }
}

fn checks<'a>(page: &mut Page, gate: &'a Gate, changes: Option<&Changes>) {
    // A machine is described once, so that a failure's output stays on the screen.
    let mut described = None;
    let mut show = |job: &str, check: &'a CheckRecord| {
        launch::exit(page, job, &check.exit, MAX_OUTPUT_LINES);
        if described.replace(&check.exit.environment) != Some(&check.exit.environment) {
            check_environment(page, check, changes);
        } else if let Some(tests) = check.exit.tests {
            page.indented(2, tests.to_string(), Role::Dim);
        }
    };
    for check in &gate.evidence.checks {
        show("check", check);
    }
    if let Some(work) = gate.work() {
        for check in &gate.evidence.merged_checks {
            show(&format!("merged into {}, the check", work.base), check);
        }
    }
    let is_unchecked = gate.has_flag(FlagKind::Behind) && gate.evidence.merged_checks.is_empty();
    if let Some(merge) = gate.merge().filter(|_| is_unchecked) {
        let text = format!(
            "{} has moved on, and no check has run on the merged result",
            merge.base
        );
        fact(page, text, Role::Warn);
    }
    missing_evidence(page, gate, FlagKind::NoCheck);
    if let Some(found) = &gate.evidence.proof {
        proof(page, found);
    } else if gate
        .run_logs()
        .any(|log| log.base_check().is_some_and(|exit| !exit.has_passed()))
    {
        fact(page, "the base was red already", Role::Warn);
    }
    for check in &gate.evidence.stale_checks {
        let text = format!(
            "stale: the check {} at {}, an older commit",
            check.exit.headline(),
            check.commit.short()
        );
        fact(page, text, Role::Warn);
    }
}

/// Says where a check ran, and how that differs from where the brief is read.
fn check_environment(page: &mut Page, check: &CheckRecord, changes: Option<&Changes>) {
    let Some(environment) = &check.exit.environment else {
        return;
    };
    let tests = match check.exit.tests {
        Some(tests) => tests.to_string(),
        None => "count of tests unknown".into(),
    };
    page.indented(
        2,
        format!("{tests}, at {}, on {environment}", check.commit.short()),
        if environment.is_confined() {
            Role::Dim
        } else {
            Role::Warn
        },
    );

    let Some(changes) = changes else {
        return;
    };
    let differences = environment.differences(&changes.here);
    if !differences.is_empty() {
        let text = format!("That differs from here: {}.", differences.join("; "));
        page.indented(2, text, Role::Warn);
    }
}

fn weakened_tests(page: &mut Page, gate: &Gate) {
    let weakenings = gate.evidence.audit.weakened.len();
    if weakenings > 0 {
        let role = if gate.has_flag(FlagKind::WeakenedTest) {
            Role::Bad
        } else {
            Role::Warn
        };
        fact(
            page,
            format!("{} of the tests", count(weakenings, "weakening")),
            role,
        );
    } else if !gate.evidence.audit.unread.is_empty() {
        fact(
            page,
            "it is unknown whether tests were weakened, since some could not be read",
            Role::Warn,
        );
    } else if gate.merge().is_some() && !gate.has_flag(FlagKind::ChangedTest) {
        fact(page, "no test was seen to be weakened", Role::Text);
    }
    audit::audit(page, &gate.evidence.audit);
}

fn sensitive_files(page: &mut Page, changes: &Changes) {
    let mut paths_by_kind: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for file in work_files(changes) {
        if let Some(kind) = sensitive::kind(&file.path) {
            let paths = paths_by_kind.entry(kind.into_str()).or_default();
            paths.push(file.path.to_string_lossy());
        }
    }
    for (kind, paths) in paths_by_kind {
        fact(
            page,
            format!("touches {kind}: {}", list_some(&paths)),
            Role::Warn,
        );
    }
}

fn cost(page: &mut Page, gate: &Gate) {
    let costs: Vec<_> = gate.runs.iter().filter_map(|run| run.cost_usd).collect();
    let by_children = gate
        .runs
        .iter()
        .filter_map(|run| child_runs::childrens_cost_usd(run))
        .reduce(|sum, usd| sum + usd);
    if costs.is_empty() {
        let text = match by_children {
            Some(usd) => format!("its own cost is unknown, and its child runs cost ${usd:.2}"),
            None => "its cost is unknown".into(),
        };
        fact(page, text, Role::Text);
        return;
    }

    let is_estimate = gate.runs.iter().any(|run| run.is_cost_estimated);
    let about = if is_estimate { "about " } else { "" };
    let total: f64 = costs.iter().chain(&by_children).sum();
    let mut text = format!("it cost {about}${total:.2}");
    if let Some(usd) = by_children {
        text += &format!(", with ${usd:.2} by its child runs");
    }
    let unknown = gate.runs.len() - costs.len();
    if unknown > 0 {
        text += &format!(", and {} of unknown cost", count(unknown, "run"));
    }
    fact(page, text, Role::Text);
}

/// Says exactly which commits the brief is about.
fn commit_range(page: &mut Page, gate: &Gate, work: &Merge) {
    let committed_tip = gate.runs[0].work.as_ref().map(|committed| &committed.tip);
    let is_all_committed = gate.merge().is_some() || committed_tip == Some(&work.tip);
    let uncommitted = if is_all_committed {
        ""
    } else {
        " and uncommitted work"
    };
    let text = format!(
        "{}{uncommitted} at {}, against {} at {}",
        count(work.commits.len(), "commit"),
        work.tip.short(),
        work.base,
        work.base_tip.short()
    );
    fact(page, text, Role::Text);
}

/// The changed files, apart from the runs' own records.
fn work_files(changes: &Changes) -> impl Iterator<Item = &FileDiff> {
    changes.files.iter().filter(|file| !file.is_state)
}
