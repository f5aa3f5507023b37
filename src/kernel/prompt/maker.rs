//! The maker's prompt.

use std::path::Path;

use strum::VariantArray;

use super::{FINDING_FORM, MAX_FINDINGS, Prompt, describe_finding, quoted, with_title};
use crate::kernel::approach::{self, Approach, MAX_QUICK_TRIES};
use crate::kernel::attempt::check_failure;
use crate::model::{
    Attempt, AttemptState, DropCause, Failure, FailureCause, FailureClass, MAX_ATTEMPTS,
    NODE_THRESHOLD, RunLog, Stage, TrackedFinding, first_line, score,
};
use crate::rules::{contract, findings, proof};

/// Writes the prompt for an attempt's maker. `remembered` is what earlier runs of the loop found.
pub fn maker(
    log: &RunLog,
    attempt: &Attempt,
    outputs: &Path,
    remembered: &[TrackedFinding],
) -> String {
    let findings = findings::track(log);
    let mut prompt = Prompt::for_run(log, &findings);
    let remembered = remembered
        .iter()
        .take(MAX_FINDINGS)
        .map(|finding| format!("{} [{}]", describe_finding(finding), finding.status));
    prompt.list("Seen by earlier runs of this loop", remembered);
    if let Some(unmet) = &log.unmet {
        let why = format!(
            "This is round {}. The last fell short:\n{}",
            log.round,
            quoted(unmet)
        );
        prompt.section("Why the loop goes round again", &why);
    }
    if let Some(red) = log.base_check().filter(|exit| !exit.has_passed()) {
        let text = format!(
            "Before any of this run's work, {}:\n{}",
            red.headline(),
            quoted(&red.output)
        );
        prompt.section("The base is red", &text);
    }
    prompt.section(
        "The attempts before this one",
        &critique(log, attempt.stage),
    );
    if attempt.round > 1 {
        prompt.list(
            "Tests that this branch has weakened, which you restore if they are your node's",
            log.weakened().filter(|weakening| weakening.is_grave()),
        );
    }
    let changes: Vec<_> = approach::changes(log, attempt, &findings)
        .iter()
        .map(describe_approach)
        .collect();
    prompt.section("A change of approach", &changes.join("\n"));
    prompt.section("Your part", &instructions(log, attempt, outputs));
    prompt.section("Your answer", &answer_form(log, attempt));
    prompt.0
}

fn instructions(log: &RunLog, attempt: &Attempt, outputs: &Path) -> String {
    let worktree = if attempt.has_own_worktree {
        "a detached worktree, while other nodes work in theirs".to_owned()
    } else {
        format!("a worktree on the branch {}", log.spec.branch)
    };
    let mut text = format!(
        include_str!("templates/maker-part.md"),
        node = with_title(log, attempt.stage),
        attempt = attempt.number,
        max_attempts = MAX_ATTEMPTS,
        worktree = worktree,
        outputs = outputs.display(),
    );
    if log.definition().is_read_only {
        text += "- This loop is read-only: change no other file.\n";
    }
    if let Some(folder) = &log.spec.folder {
        text += &format!(
            "- The operator started the run in the folder {folder}, so the task is most likely about that.\n"
        );
    }
    let must_fail = log
        .node_at(attempt.stage)
        .is_some_and(|node| node.check_must_fail);
    match (proof::failing_attempt(log), log.main_check()) {
        (None, Some(check)) if must_fail => {
            text += &format!("- This must then fail, because of your new test: {check}\n")
        }
        (Some(failing), Some(_)) => {
            text += &format!(
                "- The check must also pass with the tests and their runner as they were after {}.\n",
                failing.stage
            );
        }
        _ => {}
    }
    let nodes_checks = log.required_checks(attempt.stage);
    for check in &nodes_checks {
        text += &format!("- This must then exit with 0: {check}\n");
    }
    for check in log.required_checks(Stage::ExitCriteria) {
        if !nodes_checks.contains(&check) {
            text += &format!("- After the last node, this must exit with 0: {check}\n");
        }
    }
    text
}

fn answer_form(log: &RunLog, attempt: &Attempt) -> String {
    let failure_classes: Vec<_> = FailureClass::VARIANTS
        .iter()
        .map(FailureClass::into_str)
        .collect();
    let contract = if contract::is_to_write(log, attempt) {
        include_str!("templates/maker-contract.md")
    } else {
        ""
    };
    format!(
        include_str!("templates/maker-answer.md"),
        failure_classes = failure_classes.join(", "),
        node_threshold = score(NODE_THRESHOLD),
        loop_threshold = score(log.definition().threshold),
        node = attempt.stage.number(),
        contract = contract,
        finding = FINDING_FORM,
    )
}

/// Gives the first line of each earlier failure, and the last attempt in full with what to do about it.
fn critique(log: &RunLog, stage: Stage) -> String {
    let mut ended: Vec<_> = log
        .attempts_at(stage)
        .filter(|attempt| !attempt.is_open())
        .collect();
    let Some(last) = ended.pop() else {
        return String::new();
    };
    let mut text = String::new();
    for failure in ended.into_iter().filter_map(Attempt::failure) {
        text += &format!(
            "Earlier, {}:\n{}\n",
            failure.class,
            quoted(first_line(&failure.text))
        );
    }
    text += &how_it_ended(last);
    text += if last.is_discarded {
        "\nIts changes are gone: start afresh."
    } else {
        "\nIts changes are still in the worktree, and staged."
    };
    text
}

fn how_it_ended(attempt: &Attempt) -> String {
    match &attempt.state {
        AttemptState::Failed(failure) => format!(
            "Last, {}:\n{}\n{}",
            failure.class,
            quoted(&failure.text),
            advice(failure)
        ),
        AttemptState::Dropped(DropCause::TriesAgain) => {
            let last_check = attempt.checks().pop();
            let failure = last_check.and_then(|check| check_failure(attempt, check.exit));
            let text = failure.map(|failure| failure.text).unwrap_or_default();
            format!("The last try failed:\n{}", quoted(&text))
        }
        AttemptState::Dropped(DropCause::Conflict) => {
            "The last one conflicted with another node's work, which is now here.".into()
        }
        AttemptState::Dropped(DropCause::SentBack) => {
            "The operator did not approve the last one, and sent it back.".into()
        }
        _ => "The files have changed since the last one.".into(),
    }
}

/// What the next attempt is told to do about a failure.
fn advice(failure: &Failure) -> &'static str {
    if failure.cause == Some(FailureCause::WeakenedTests) {
        return "Restore those tests and fix the code. If one really must change, say why in your \
                summary: the reviewer and the operator will both be shown it.";
    }
    match failure.class {
        FailureClass::Syntax => {
            "Correct just that mistake, and end with an answer in the form given below."
        }
        FailureClass::Logic => {
            "Think it through afresh from this critique. Do not repeat the same change."
        }
        FailureClass::Architecture => {
            "A person has looked at the conflict with the architecture. Follow their note."
        }
        FailureClass::Security => {
            "A person has looked at the security matter. Follow their note, and go no further than it allows."
        }
        FailureClass::Dependency => {
            "Pin or resolve the dependency. If that cannot be done, report a finding and answer SKIPPED."
        }
        FailureClass::ContextOverflow => {
            "Read and print less, and take the node in smaller slices."
        }
        FailureClass::Tool => {
            "Try the tool once more. If it fails again, use another, and say so in your summary."
        }
        FailureClass::RateLimit => "The limit may have lifted. Go on from where the work stands.",
        FailureClass::Timeout => {
            "Split the work into small steps, and keep what is already done. Start nothing that never ends."
        }
        FailureClass::Permission => {
            "A person has looked at it. Follow their note, and never widen your own permissions."
        }
        FailureClass::Hallucination => {
            "That work was discarded. Confirm each file, name and result by looking before you rely on it."
        }
        FailureClass::Workflow => "Go on from the last checkpoint and do this node only.",
        FailureClass::Memory => {
            "Rebuild what you know from the files and the summaries here, and not from recall."
        }
    }
}

fn describe_approach(approach: &Approach) -> String {
    match approach {
        Approach::ProbeFirst => include_str!("templates/approach-probe.md").into(),
        Approach::Focus(finding) => format!(
            include_str!("templates/approach-focus.md"),
            finding = finding.id
        ),
        Approach::QuickTries { file, try_number } => format!(
            include_str!("templates/approach-quick-tries.md"),
            file = file,
            max_tries = MAX_QUICK_TRIES,
            try_number = try_number,
        ),
        Approach::FollowDiagnosis(finding) => format!(
            include_str!("templates/approach-diagnosis.md"),
            finding = finding.id,
            times = finding.failed_fixes,
            diagnosis = finding.advice.diagnosis.as_ref().unwrap_or(&finding.text),
        ),
        Approach::ReportLimit(finding) => format!(
            include_str!("templates/approach-limit.md"),
            finding = finding.id
        ),
    }
}
