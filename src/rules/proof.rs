//! Says what the runs of a check on the trees around some work show about that work.

use crate::model::{
    Attempt, ChangedTestFile, CommandExit, Flag, FlagKind, HollowTest, Job, NodeDef, Proof, RunLog,
    TestFileKind, count, list_some,
};

/// The latest attempt that has landed after its check was seen to fail.
pub fn failing_attempt(log: &RunLog) -> Option<&Attempt> {
    log.standing_attempts().rfind(|attempt| {
        attempt.landing().is_some()
            && attempt
                .exits(Job::FailingCheck)
                .any(CommandExit::has_run_and_failed)
    })
}

/// A bug that a run is to fix.
pub struct Bug<'a> {
    pub task: &'a str,
    /// The output of the check that is meant to show it.
    pub failure: &'a str,
}

/// Returns the bug, if a node after the failing one is there to fix something. The test of a new
/// feature may well fail for a missing name, but the test of a bug may not.
pub fn bug(log: &RunLog) -> Option<Bug<'_>> {
    let failing = failing_attempt(log)?;
    let is_fix = |node: &NodeDef| {
        let title = node.title.to_lowercase();
        node.number > failing.stage.number() && title.split(' ').next() == Some("fix")
    };
    log.definition().nodes.iter().any(is_fix).then_some(Bug {
        task: &log.spec.task,
        failure: &failing.exits(Job::FailingCheck).next_back()?.output,
    })
}

/// Gathers the runs of a driven run's main check. `attempt` is one at the exit criteria.
pub fn of_run(log: &RunLog, attempt: &Attempt) -> Option<Proof> {
    let check = log.main_check()?;
    let last = |attempt: &Attempt, job| attempt.exits(job).next_back().cloned();
    let on_work = attempt
        .checks()
        .into_iter()
        .find(|result| result.exit.command == *check);
    let mut at_failing_node =
        failing_attempt(log).and_then(|failing| last(failing, Job::FailingCheck));
    if let Some(exit) = &mut at_failing_node
        && log.last_base_merge().is_some()
    {
        // The base has had tests added and removed since, so that count says nothing any more.
        exit.tests = None;
    }
    Some(Proof {
        changes: attempt.test_changes.as_deref()?.clone(),
        on_base: log.base_check().cloned(),
        at_failing_node,
        on_work: on_work.map(|result| result.exit.clone()),
        put_back: last(attempt, Job::PutBackCheck),
        without_change: last(attempt, Job::WithoutChangeCheck),
    })
}

/// Flags what takes away from a check that has passed.
pub fn flags(proof: &Proof) -> Vec<Flag> {
    if !proof.on_work.as_ref().is_some_and(CommandExit::has_passed) {
        return vec![];
    }
    let texts = [
        (FlagKind::ChangedTest, changed_test(proof)),
        (FlagKind::FewerTests, fewer_tests(proof)),
        (FlagKind::NoFix, no_fix(proof)),
    ];
    texts
        .into_iter()
        .filter_map(|(kind, text)| Some(Flag { kind, text: text? }))
        .collect()
}

/// The changed files to which the check may owe its pass.
pub fn needed_changes(proof: &Proof) -> Vec<&ChangedTestFile> {
    let has_failing_node = proof.changes.since_node.is_some();
    let fails_when_put_back = proof
        .put_back
        .as_ref()
        .is_some_and(|exit| !exit.has_passed());
    let is_needed = |file: &&ChangedTestFile| match file.kind {
        TestFileKind::Runner => fails_when_put_back,
        TestFileKind::Test => fails_when_put_back && has_failing_node,
        TestFileKind::InlineTests => has_failing_node,
    };
    proof.changes.files.iter().filter(is_needed).collect()
}

fn changed_test(proof: &Proof) -> Option<String> {
    let files = needed_changes(proof);
    let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
    if paths.is_empty() {
        return None;
    }
    let since = match proof.changes.since_node {
        Some(node) => format!("since they failed at node {node}"),
        None => "since the base".into(),
    };
    Some(
        if files
            .iter()
            .all(|file| file.kind == TestFileKind::InlineTests)
        {
            format!("tests in {} have changed {since}", list_some(&paths))
        } else {
            format!("the check fails with {} put back", list_some(&paths))
        },
    )
}

fn fewer_tests(proof: &Proof) -> Option<String> {
    let ran = |exit: &Option<CommandExit>| Some(exit.as_ref()?.tests?.ran());
    let on_base = ran(&proof.on_base).map(|tests| (tests, "on the base".to_owned()));
    let at_node = ran(&proof.at_failing_node).zip(proof.changes.since_node);
    let at_node = at_node.map(|(tests, node)| (tests, format!("at node {node}")));
    let (before, place) = [at_node, on_base]
        .into_iter()
        .flatten()
        .max_by_key(|(tests, _)| *tests)?;

    let now = ran(&proof.on_work);
    if now.unwrap_or(0) + proof.changes.retired_tests >= before {
        return None;
    }
    Some(match now {
        Some(now) => format!("{} ran, and {before} {place}", count(now as usize, "test")),
        None => format!("the check counts no tests, and it counted {before} {place}"),
    })
}

fn no_fix(proof: &Proof) -> Option<String> {
    let node = proof.changes.since_node?;
    if !proof.changes.changes_code {
        return Some(format!(
            "the check failed at node {node}, and passes with no change to the code"
        ));
    }
    if let Some(hollow) = &proof.changes.hollow_test {
        return Some(match hollow {
            HollowTest::MissingName(name) => format!(
                "the test of node {node} failed for want of `{name}`, a new name, so it never met the bug"
            ),
            HollowTest::ReadsText(path) => {
                format!(
                    "the test of node {node} reads the text of {path}, which the fix then changed"
                )
            }
        });
    }
    let passes_without = proof
        .without_change
        .as_ref()
        .is_some_and(CommandExit::has_passed);
    passes_without.then(|| {
        format!(
            "the tests pass on the base's code, so node {node} caused the failure that it showed"
        )
    })
}
