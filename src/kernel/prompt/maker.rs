//! The maker's prompt.

use std::path::Path;

use super::critique::critique;
use super::loop_text::LoopText;
use super::progress::rules_on_paths;
use super::{
    APPROVAL_FIELDS, FINDING_FIELDS, MAX_FINDINGS, MAX_OUTPUT_BYTES, Prompt, describe_criterion,
    describe_finding, quoted, quoted_end, with_title,
};
use crate::kernel::approach::{self, Approach, MAX_QUICK_TRIES};
use crate::kernel::memory::RememberedFinding;
use crate::model::{Attempt, ItemSource, PassSignal, ReworkCause, RunLog, Stage};
use crate::rules::{contract, findings, proof, red_base};
use crate::sources::loop_file::LoopSection;

const INTERRUPTED: &str = include_str!("templates/maker-interrupted.md");
const CRITERIA_FIELD: &str = r#", "criteria": [{"id": <AC-1 onward>, "text": <what a user could observe>, "command": <one shell line that exits with 0 once it holds, or "manual">}]"#;
const WORK_FIELDS: &str =
    r#", "loop": <a loop's name or null>, "task": <text or null>, "rank": <1 onward, or null>"#;
const ITEMS_FIELD: &str = r#", "items": [{"id": <a short name>, "task": <text>, "needs": [<id>], "paths": [<a pattern such as "src/cart/**">], "loop": <a loop's name or null>}]"#;
const DONE_FIELD: &str = r#", "done": <true or false>"#;
const VARIANT_FIELD: &str =
    r#", "variant_of": <the id of an earlier finding of which this is another case, or null>"#;
const PROBE_FIELD: &str = r#", "probe": <what you ran, and what it printed>"#;
const DEVIATION_FIELDS: &str = r#", "criterion": <its id, or null>, "replacement": <{"text": <text>, "command": <text>}, or null to drop it>"#;

/// Writes the prompt for an attempt's maker. `remembered` is what earlier runs of the loop found.
pub fn maker(
    log: &RunLog,
    attempt: &Attempt,
    outputs: &Path,
    remembered: &[RememberedFinding],
) -> String {
    let findings = findings::track(log);
    let loop_text = LoopText::of(log);
    let mut prompt = Prompt::with_task(log);
    add_part(&mut prompt, log, attempt, &loop_text);
    prompt.add_item(attempt);
    prompt.add_pass(log, attempt);
    prompt.add_benchmark(log, attempt.stage);
    prompt.section(
        "The attempts before this one",
        &critique(log, attempt.stage),
    );
    if attempt.inspection().is_some_and(|seen| seen.has_changed) {
        prompt.section("This attempt was interrupted", INTERRUPTED);
    }
    prompt.list(
        "The criteria as they were last proposed, of which you change only what you must",
        contract::draft(log, attempt)
            .iter()
            .flatten()
            .map(describe_criterion),
    );
    let changes = approach::changes(log, attempt, &findings);
    let changes: Vec<_> = changes.iter().map(describe_approach).collect();
    prompt.section("A change of approach", &changes.join("\n"));

    if attempt.merged.is_some() {
        prompt.add_notes(log);
        prompt.add_reports(log);
    } else {
        prompt.add_standing(log, &findings);
        add_background(&mut prompt, log, attempt, remembered);
        let mut sections = vec![LoopSection::FailureRouting];
        if attempt.stage.node().is_some() {
            sections.extend([
                LoopSection::Inputs,
                LoopSection::Preconditions,
                LoopSection::ExecutionDag,
            ]);
        }
        prompt.section("The loop", &loop_text.sections_with(&sections));
    }
    prompt.section("The rules", &rules(log, attempt, outputs));
    prompt.section("Your answer", &answer_form(log, attempt));
    prompt.0
}

fn add_part(prompt: &mut Prompt, log: &RunLog, attempt: &Attempt, loop_text: &LoopText) {
    let amendment = include_str!("templates/maker-amendment.md");
    match log.rework_at(attempt.stage).map(|rework| &rework.cause) {
        None | Some(ReworkCause::Halt) => {
            let title = format!("Your part: {}", with_title(log, attempt.stage));
            let spec = loop_text.spec(attempt.stage.number());
            prompt.section(
                &title,
                format!("{spec}\n\nDo this node and no other.").trim_start(),
            );
        }
        Some(ReworkCause::Objection(why)) => {
            prompt.section("Your part: answer the review", amendment);
            prompt.section("The objection", &quoted(why));
        }
        Some(ReworkCause::SentBack { note, doubts }) => {
            prompt.section(
                "Your part: amend the work, which the operator has sent back",
                amendment,
            );
            prompt.section(
                "What the operator asks",
                note.as_deref().unwrap_or_default(),
            );
            prompt.section(
                "What stands against the work",
                &quoted(doubts.as_deref().unwrap_or_default()),
            );
            prompt.add_unfinished_nodes(log, loop_text);
        }
        Some(ReworkCause::Update { base, commit }) => {
            let conflicts: String = attempt
                .conflicts()
                .iter()
                .map(|path| format!("- {path}\n"))
                .collect();
            let text = format!(
                include_str!("templates/maker-update.md"),
                base = base,
                conflicts = conflicts,
                commit = commit.short(),
            );
            prompt.section("Your part: resolve the conflicts", &text);
        }
    }
}

/// Adds what earlier runs, earlier rounds and the base have shown.
fn add_background(
    prompt: &mut Prompt,
    log: &RunLog,
    attempt: &Attempt,
    remembered: &[RememberedFinding],
) {
    let remembered = remembered
        .iter()
        .take(MAX_FINDINGS)
        .map(|seen| format!("{} [{}]", describe_finding(&seen.finding), seen.fate));
    prompt.list("Seen by earlier runs of this loop", remembered);
    if let Some(unmet) = log.unmet.as_ref().filter(|_| !attempt.stage.is_rework()) {
        let why = format!(
            "This is round {}. The last fell short:\n{}",
            log.round,
            quoted(unmet)
        );
        prompt.section("Why the loop goes round again", &why);
    }
    if let Some(red) = log.base_check().filter(|exit| !exit.has_passed()) {
        let mut text = format!(
            "Before any of this run's work, {}:\n{}",
            red.headline(),
            quoted_end(&red.output, MAX_OUTPUT_BYTES)
        );
        if red_base::observed_check(log).is_some() {
            text += &format!(
                "That is a finding of this loop, and not its failure. If you report it, give it the id {}.",
                red_base::FINDING_ID
            );
        }
        prompt.section("The base is red", &text);
    }
    if attempt.round > 1 || attempt.stage.is_rework() {
        prompt.list(
            "Tests that this branch has weakened, which you restore if they are your part's",
            log.weakened().filter(|weakening| weakening.is_grave()),
        );
    }
}

fn rules(log: &RunLog, attempt: &Attempt, outputs: &Path) -> String {
    let worktree = if attempt.has_own_worktree {
        "a detached worktree, while other nodes work in theirs".to_owned()
    } else {
        format!("a worktree on the branch {}", log.spec.branch)
    };
    let mut text = format!(
        include_str!("templates/maker-part.md"),
        attempt = attempt.number,
        max_attempts = log.max_attempts(attempt.stage),
        worktree = worktree,
        outputs = outputs.display(),
    );
    if log.definition().is_read_only {
        text += "- This loop is read-only: change no other file.\n";
    }
    text += &rules_on_paths(log, attempt);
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
        (Some(_), Some(_)) if attempt.stage.is_rework() => {
            text += "- Change what a test expects only where your part calls for that. The operator is shown it.\n";
        }
        (Some(failing), Some(_)) => {
            text += &format!(
                "- The check must also pass with the tests and their runner as they were after {}.\n",
                failing.stage
            );
        }
        _ => {}
    }
    let checks_at = |stage| {
        let mut checks = log.required_checks(stage);
        checks.retain(|check| Some(*check) != red_base::observed_check(log));
        checks
    };
    let nodes_checks = checks_at(attempt.stage);
    for check in &nodes_checks {
        text += &format!("- This must then exit with 0: {check}\n");
    }
    for check in checks_at(Stage::ExitCriteria) {
        if !nodes_checks.contains(&check) {
            text += &format!("- After the last node, this must exit with 0: {check}\n");
        }
    }
    text
}

fn answer_form(log: &RunLog, attempt: &Attempt) -> String {
    let mut explained = String::new();
    let mut fields = String::new();
    if contract::is_to_write(log, attempt) {
        explained += include_str!("templates/maker-contract.md");
        fields += CRITERIA_FIELD;
    }
    if approach::needs_probe(log, attempt.stage) {
        fields += PROBE_FIELD;
    }
    if attempt.item.is_some() {
        explained += "- Here an Architecture or Permission Failure only sets this item aside, and the others go on.\n";
    }
    let mut finding_fields = FINDING_FIELDS.to_owned();
    if matches!(attempt.stage, Stage::Node(node) if log.definition().lists_items(node)) {
        explained += include_str!("templates/maker-items.md");
        fields += ITEMS_FIELD;
    }
    if let Some(repeat) = log.definition().repeat_around(attempt.stage.number()) {
        if repeat.until.is_none() && attempt.item.is_none() {
            explained += "- `done` is true if another pass would have nothing more to do.\n";
            fields += DONE_FIELD;
        }
        if repeat
            .halts
            .iter()
            .any(|signal| matches!(signal, PassSignal::Variants(_)))
        {
            finding_fields += VARIANT_FIELD;
        }
    }
    let mut nodes = log.definition().nodes.iter();
    let starts_runs = nodes
        .any(|node| node.child_loop().is_some() && node.for_each == Some(ItemSource::OpenFindings));
    if log.definition().is_read_only || starts_runs {
        explained += include_str!("templates/maker-work.md");
        finding_fields += WORK_FIELDS;
    }
    let has_contract = !contract::assess(log, None).is_empty();
    format!(
        include_str!("templates/maker-answer.md"),
        node = finding_prefix(attempt),
        explained = explained,
        finding = finding_fields,
        deviation_fields = if has_contract { DEVIATION_FIELDS } else { "" },
        fields = fields,
        approval = APPROVAL_FIELDS,
    )
}

/// Makers that never see each other's answers must still give their findings different ids.
fn finding_prefix(attempt: &Attempt) -> String {
    let mut prefix = attempt.stage.number().to_string();
    if let Stage::Item(_, item) = attempt.stage {
        prefix += &format!("i{item}");
    }
    if attempt.pass > 1 {
        prefix += &format!("p{}", attempt.pass);
    }
    prefix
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
