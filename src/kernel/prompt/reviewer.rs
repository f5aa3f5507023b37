//! The prompts of the agents that only look: a reviewer, the judge, and a probe's reviewer.

use std::sync::Arc;

use super::loop_text::LoopText;
use super::{
    APPROVAL_FIELDS, FINDING_FIELDS, MAX_OUTPUT_BYTES, Prompt, ShownDiff, describe_criterion,
    describe_items, quoted, quoted_end, with_title,
};
use crate::kernel::approach;
use crate::kernel::review::{self, ReviewScope};
use crate::model::{
    Answer, Attempt, CommandExit, Debate, Job, ReworkCause, RunLog, Stage, TrackedFinding,
    list_some, truncate,
};
use crate::rules::{contract, findings, proof, red_base};
use crate::sources::loop_file::LoopSection;

const LOOK_ONLY: &str = "Change no file and make no commit, or your verdict is void.";
const READ_ONLY_LOOP: &str = " The loop is read-only, so object to any change.";
const HOSTILITY: &str = "Be hostile. Assume that the work is wrong and that its claims are invented, and try to prove it.";

/// The sides from which a reviewer may be told to look at the work.
const ANGLES: [&str; 4] = [
    "correctness",
    "security",
    "the tests",
    "the design and its upkeep",
];

/// Writes a reviewer's prompt. For an amendment, `latest` is the part of the diff that is new.
pub fn reviewer(
    log: &RunLog,
    attempt: &Attempt,
    diff: &ShownDiff,
    latest: Option<&ShownDiff>,
) -> String {
    let findings = findings_before_panel(log, attempt);
    let loop_text = LoopText::of(log);
    let scope = ReviewScope::at(attempt.stage);
    let mut prompt = Prompt::with_task(log);
    add_part(&mut prompt, log, attempt, &loop_text);
    prompt.add_item(attempt);
    prompt.add_benchmark(log, Stage::ExitCriteria);

    if scope == ReviewScope::Resolution {
        prompt.add_notes(log);
    } else {
        prompt.add_unfinished_nodes(log, &loop_text);
        prompt.add_standing(log, &findings);
        add_claimed_findings(&mut prompt, &findings);
    }
    if let Some(answer) = attempt.answer() {
        add_makers_claims(&mut prompt, log, attempt, answer);
    }
    let mut weakened = Vec::from_iter(attempt.weakened());
    if scope == ReviewScope::WholeChange {
        weakened.extend(log.weakened());
    }
    prompt.list(
        "Tests that it weakens, to which you object unless the task calls for that",
        weakened,
    );
    add_evidence(&mut prompt, log, attempt);
    if let Some(latest) = latest {
        prompt.section("What the amendment changed", &latest.text);
    }
    prompt.section("The diff", &diff.text);

    if scope != ReviewScope::Resolution {
        let mut text = loop_text.sections_with(&[LoopSection::AdversarialCheck]);
        if attempt.stage == Stage::ExitCriteria {
            text += &format!("\n\n{}", loop_text.all_specs());
        }
        prompt.section("The loop", &text);
    }
    prompt.section("Your answer", &review_form());
    prompt.0
}

/// No member of a panel sees what another has found.
fn findings_before_panel(log: &RunLog, attempt: &Attempt) -> Vec<TrackedFinding> {
    if review::panel_size(log, attempt.stage) > 1
        && let Some(index) = log.attempt_index(attempt.id)
    {
        let mut before = log.clone();
        let calls = &mut Arc::make_mut(&mut before.attempts[index]).calls;
        calls.retain(|call| call.job != Job::Reviewer);
        return findings::track(&before);
    }
    findings::track(log)
}

pub fn judge(log: &RunLog, attempt: &Attempt, diff: &ShownDiff) -> String {
    let mut prompt = Prompt::with_task(log);
    prompt.section(
        "Your part",
        &format!(include_str!("templates/judge.md"), look_only = LOOK_ONLY),
    );
    prompt.add_standing(log, &findings::track(log));
    add_evidence(&mut prompt, log, attempt);
    prompt.section("The diff", &diff.text);
    prompt.section("The loop", &LoopText::of(log).sections_with(&[]));
    prompt.section("Your answer", include_str!("templates/judge-answer.md"));
    prompt.0
}

/// Writes the prompt for a review outside any run.
pub fn probe(task: &str, diff: &ShownDiff) -> String {
    format!(
        include_str!("templates/probe.md"),
        look_only = LOOK_ONLY,
        task = quoted(task),
        diff = diff.text,
        answer_form = review_form().trim_end(),
    )
}

fn review_form() -> String {
    format!(
        include_str!("templates/reviewer-answer.md"),
        finding = FINDING_FIELDS,
        approval = APPROVAL_FIELDS
    )
}

fn add_part(prompt: &mut Prompt, log: &RunLog, attempt: &Attempt, loop_text: &LoopText) {
    let stage = attempt.stage;
    let cause = log.rework_at(stage).map(|rework| &rework.cause);
    let (subject, mut text) = match (stage, cause) {
        (Stage::Node(_) | Stage::Item(..), _) => (
            with_title(log, stage),
            include_str!("templates/reviewer-part.md").into(),
        ),
        (_, Some(ReworkCause::Update { base, commit })) => {
            let conflicts = list_some(attempt.conflicts());
            let text = format!(
                include_str!("templates/reviewer-update.md"),
                base = base,
                conflicts = conflicts,
                commit = commit.short(),
            );
            ("the resolution of a conflict".into(), text)
        }
        _ => (
            "the whole change".into(),
            include_str!("templates/reviewer-whole.md").to_owned(),
        ),
    };

    text += &format!("\n{} {LOOK_ONLY}", briefing(log, attempt));
    if log.definition().is_read_only {
        text += READ_ONLY_LOOP;
    }
    if review::must_be_hostile(log, attempt) {
        text += &format!("\n\n{HOSTILITY}");
    }
    if let Some(check) = log.main_check() {
        text += &format!("\n\nThe worktree is set up, and this runs the tests: {check}");
    }
    match cause {
        Some(ReworkCause::SentBack { note, doubts }) => {
            if let Some(note) = note {
                text += &format!(
                    "\n\nThe operator sent the work back, and asked for this. Object unless it is done:\n{}",
                    quoted(note)
                );
            }
            if let Some(doubts) = doubts {
                text += &format!(
                    "\n\nThis stood against the work when it was sent back:\n{}",
                    quoted(&truncate(doubts, MAX_OUTPUT_BYTES))
                );
            }
        }
        Some(ReworkCause::Objection(why)) => {
            text += &format!(
                "\n\nThe work was amended for this objection:\n{}",
                quoted(why)
            );
        }
        _ => {}
    }
    if let Some(node) = stage.node() {
        text += &format!("\n\n{}", loop_text.spec(node));
    }
    prompt.section(&format!("Your part: review {subject}"), &text);
}

fn add_claimed_findings(prompt: &mut Prompt, findings: &[TrackedFinding]) {
    let mut claims = Vec::new();
    for finding in findings.iter().filter(|finding| finding.is_active()) {
        if let Some(status) = finding.claimed_status() {
            let answer = finding.answer.as_ref().unwrap_or(&finding.text);
            claims.push(format!("{} is {status}: {answer}", finding.id));
        } else if finding.is_comment {
            claims.push(format!(
                "{} has no answer. Object unless it is met.",
                finding.id
            ));
        }
    }
    prompt.list(
        "What makers say of the findings, each of which you report as fixed, refuted or open",
        claims,
    );
}

fn add_makers_claims(prompt: &mut Prompt, log: &RunLog, attempt: &Attempt, answer: &Answer) {
    let claim =
        format!("{}: {}", answer.result.into_str(), answer.summary) + &describe_items(attempt);
    prompt.section("What the maker claims", &quoted(&claim));

    prompt.list("Its evidence", &answer.block.evidence);

    let probe = match &answer.probe {
        Some(report) => report,
        None if approach::needs_probe(log, attempt.stage) => "It had to run one, and reports none.",
        None => "",
    };
    prompt.section("The maker's probe", &quoted(probe));

    let proposed = contract::proposed(log, attempt).unwrap_or_default();
    prompt.list(
        "The contract that it proposes",
        proposed.iter().map(describe_criterion),
    );
    let deviations = answer.deviations.iter().map(|deviation| {
        format!(
            "Required: {} Done: {} Why: {}",
            deviation.required, deviation.done, deviation.why
        )
    });
    prompt.list("Deviations that it asks for", deviations);
}

/// Adds what a reviewer or a judge has to go on, apart from the diff.
fn add_evidence(prompt: &mut Prompt, log: &RunLog, attempt: &Attempt) {
    let mut unknowns = String::new();
    for (unknown, number) in review::unknowns(log, attempt).iter().zip(1..) {
        unknowns += &format!("{number}. {unknown}\n");
    }
    prompt.section("Not verified, which you attack first", &unknowns);

    let checks = attempt.checks();
    let exits = checks
        .iter()
        .map(|check| check.exit)
        .chain(attempt.exits(Job::Criterion));
    let mut results: Vec<_> = exits.map(describe_exit).collect();
    if let Some(exit) = red_base::standing_result(log, attempt) {
        results.push(format!(
            "On the base, which this loop only reports on and need not mend: {}",
            describe_exit(exit)
        ));
    }
    let failing = match attempt.stage {
        Stage::Node(_) => Some(attempt),
        Stage::ExitCriteria => proof::failing_attempt(log),
        _ => None,
    };
    if let Some(failing) = failing
        && let Some(exit) = failing.exits(Job::FailingCheck).next_back()
    {
        results.push(format!(
            "At {} the check must fail. See that it does so for the reason that the task gives: {}",
            failing.stage,
            describe_exit(exit)
        ));
    }
    if results.is_empty() {
        results.push("None ran.".into());
    }
    prompt.section("The checks, as loopdeck ran them", &results.join("\n"));

    let flags = proof::of_run(log, attempt).as_ref().map(proof::flags);
    prompt.list(
        "What takes away from those checks",
        flags.into_iter().flatten().map(|flag| flag.text),
    );
}

/// Where the counts say all that a pass has to say, its output is left out.
fn describe_exit(exit: &CommandExit) -> String {
    match exit.tests {
        Some(tests) if exit.has_passed() => format!("{} ({tests})\n", exit.headline()),
        _ => format!(
            "{}\n{}",
            exit.headline(),
            quoted_end(&exit.output, MAX_OUTPUT_BYTES)
        ),
    }
}

/// Says what the loop's kind of debate asks of one reviewer.
fn briefing(log: &RunLog, attempt: &Attempt) -> String {
    let stage = attempt.stage;
    match log.definition().debate {
        Debate::Independent => "Attack the work on your own. Nobody needs you to agree.".into(),
        Debate::Consensus => "The stakes are low. Object only to what any careful reviewer would, and let taste pass.".into(),
        Debate::Experts if review::panel_size(log, stage) > 1 => {
            format!("Each reviewer of this panel has a field. Yours is {}.", ANGLES[attempt.reviews().count() % ANGLES.len()])
        }
        Debate::Experts => format!("Go over it quickly once for each of {}, then give one verdict.", ANGLES.join(", ")),
        Debate::Rotating => {
            let reviews_so_far = log.attempts_at(stage).flat_map(Attempt::reviews).count();
            format!("Each review takes another angle. Yours is {}.", ANGLES[reviews_so_far % ANGLES.len()])
        }
    }
}
