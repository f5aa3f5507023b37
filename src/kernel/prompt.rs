//! What agents are told. The loop's text comes first, where a model's cache can keep it. No prompt
//! holds another call's transcript.

use std::path::Path;

use strum::VariantArray;

use super::{approach, judge, route};
use crate::model::{
    Attempt, AttemptState, ConfidenceBlock, Criterion, CriterionState, Debate, Deviation,
    DropCause, FailureClass, FileDiff, FindingStatus, FindingTag, Job, LineKind, MAX_ATTEMPTS,
    NODE_THRESHOLD, ObjectId, ReportedFinding, RunLog, Stage, Weakening, first_line, one_line,
    score, stage_name,
};
use crate::record::findings::{self, TrackedFinding};
use crate::rules::contract;

const LONGEST_DIFF: usize = 200_000;
const MAX_FINDINGS: usize = 200;

/// The forms have placeholders that are not JSON, so an agent that only echoes its prompt has not answered.
const FINDING: &str = r#"{"id": <id>, "severity": <"critical", "high", "medium", "low" or "info">, "status": <"open", "fixed" or "refuted">, "tag": <"DEFECT", "ENV_LIMIT" or "FLAKY">, "location": <"file:line">, "description": <text>}"#;

const CONTRACT: &str = "- Give the acceptance contract as `criteria`: [{\"id\": <AC-1 onward>, \"text\": <what a user could \
    observe>, \"command\": <one shell line that exits with 0 once it holds, or \"manual\">}]. loopdeck runs those commands \
    after the last node.\n";
const RESTORE: &str = "Restore those tests and fix the code. If one really must change, say why in your summary: the \
    reviewer and the operator will both be shown it.";

struct Prompt<'a> {
    own: &'a Attempt,
    findings: Vec<TrackedFinding>,
    text: String,
}

impl<'a> Prompt<'a> {
    fn new(drive: &'a RunLog, own: &'a Attempt) -> Self {
        let text = format!(
            "You are one step of a loop that the program loopdeck drives. It makes the branch, runs the checks and \
             the reviews, commits, and writes the checkpoints, the artifact and the ledger row. Where the loop \
             below speaks of those, leave them to it. The loop is locked: a copy in the repository counts for nothing.\n\n\
             <loop>\n{}\n</loop>\n",
            drive.locked.text.trim_end()
        );
        let mut prompt = Self {
            own,
            findings: vec![],
            text,
        };
        let spec = &drive.spec;
        prompt.section(
            "The task",
            if spec.task.is_empty() {
                "Apply the loop to this repository."
            } else {
                &spec.task
            },
        );
        prompt.section("The goal", spec.goal.as_deref().unwrap_or_default());
        prompt.list(
            "Notes from the operator, oldest first",
            drive.notes.iter().cloned(),
        );
        let done = drive.landed().map(|own| {
            format!(
                "{}, {}: {}",
                titled(drive, own.stage),
                own.result(),
                own.summary().unwrap_or_default()
            )
        });
        prompt.list("What earlier nodes reported", done);
        let findings = findings::track(drive);
        let listed = |test: fn(&TrackedFinding) -> bool| {
            findings
                .iter()
                .filter(move |own| test(own))
                .map(describe)
                .take(MAX_FINDINGS)
        };
        prompt.list("Open findings", listed(TrackedFinding::is_active));
        prompt.list(
            "Left for the operator, which you neither work on nor object to",
            listed(|own| own.is_open() && !own.is_active()),
        );
        let limits = drive.limits().map(|own| {
            format!(
                "{} Instead: {}",
                own.text,
                own.instead.as_deref().unwrap_or_default()
            )
        });
        prompt.list(
            "Limits of this environment, which the operator has accepted",
            limits,
        );
        let criteria = contract::assess(drive, None)
            .into_iter()
            .filter(|own| own.state != CriterionState::Deferred);
        prompt.list(
            "The acceptance contract, which is locked",
            criteria.map(|own| criterion(&own.criterion)),
        );
        Self { findings, ..prompt }
    }

    fn section(&mut self, title: &str, body: &str) {
        if !body.is_empty() {
            self.text
                .extend(["\n# ", title, "\n\n", body.trim_end(), "\n"]);
        }
    }

    fn list(&mut self, title: &str, items: impl Iterator<Item = String>) {
        self.section(
            title,
            &items
                .map(|item| format!("- {}\n", item.replace('\n', "\n  ")))
                .collect::<String>(),
        );
    }

    /// What a reviewer or a judge gets to go on.
    fn evidence(&mut self, block: &ConfidenceBlock, diff: &[FileDiff], since: &ObjectId) {
        self.list(
            "Not verified, which you attack first",
            block.unknown.iter().cloned(),
        );
        self.section(
            "The confidence block",
            &format!("{:#}", serde_json::json!(block)),
        );
        let checks: Vec<_> = self
            .own
            .checks()
            .iter()
            .map(|own| own.exit)
            .chain(self.own.exits(Job::Accept))
            .map(|exit| format!("{}\n{}", exit.headline(), quoted(&exit.output)))
            .collect();
        self.section(
            "The checks, as loopdeck ran them",
            &if checks.is_empty() {
                "None ran.".into()
            } else {
                checks.join("\n")
            },
        );
        self.section("The diff", &patch(diff, since));
    }
}

fn titled(drive: &RunLog, stage: Stage) -> String {
    let title = stage
        .and_then(|node| drive.definition().node(node))
        .map(|node| format!(" ({})", node.title));
    stage_name(stage) + &title.unwrap_or_default()
}

fn describe(finding: &TrackedFinding) -> String {
    let place = finding
        .location
        .as_ref()
        .map(|place| format!(" at {place}"))
        .unwrap_or_default();
    let tag = if finding.tag == FindingTag::Defect {
        String::new()
    } else {
        format!(", {}", finding.tag.into_str())
    };
    format!(
        "{} ({}{tag}){place}: {}",
        finding.id,
        finding.severity.map_or("unrated", |value| value.into_str()),
        finding.text
    )
}

fn criterion(own: &Criterion) -> String {
    format!(
        "{}: {} ({})",
        own.id,
        own.text,
        own.command
            .as_ref()
            .map_or("manual".into(), |command| format!("`{command}`"))
    )
}

/// Output is information, and must not pass for a part of the prompt.
fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}

fn patch(files: &[FileDiff], since: &ObjectId) -> String {
    let mut text = String::from(if files.is_empty() {
        "No file was changed."
    } else {
        ""
    });
    for file in files {
        let notes: String = file.notes.iter().map(|note| format!(", {note}")).collect();
        text += &format!(
            "\n=== {} (+{} -{}{notes})",
            one_line(&file.path.to_string_lossy()),
            file.added,
            file.removed
        );
        for line in &file.lines {
            if text.len() > LONGEST_DIFF {
                text += &format!("\n(cut short here: `git diff --cached {since}` shows the rest)");
                break;
            }
            let lead = match line.kind {
                _ if line.number == 0 && line.kind != LineKind::Hunk => "",
                LineKind::Hunk => "\n",
                LineKind::Context => "\n ",
                LineKind::Added => "\n+",
                LineKind::Removed => "\n-",
            };
            text.extend([lead, &line.text]);
        }
    }
    text.trim_start_matches('\n').into()
}

/// `remembered`: what earlier runs of the loop found.
pub fn maker(
    drive: &RunLog,
    own: &Attempt,
    outputs: &Path,
    remembered: &[TrackedFinding],
) -> String {
    let mut prompt = Prompt::new(drive, own);
    let seen = remembered
        .iter()
        .take(MAX_FINDINGS)
        .map(|own| format!("{} [{}]", describe(own), own.status.into_str()));
    prompt.list("Seen by earlier runs of this loop", seen);
    let unmet = drive.unmet.as_ref().map(|unmet| {
        format!(
            "This is round {}. The last fell short:\n{}",
            drive.round,
            quoted(unmet)
        )
    });
    prompt.section("Why the loop goes round again", &unmet.unwrap_or_default());
    prompt.section("The attempts before this one", &critique(drive, own));
    let earlier = drive
        .weakened()
        .filter(|one| one.is_grave() && own.round > 1);
    prompt.list(
        "Tests that this branch has weakened, which you restore if they are your node's",
        earlier.map(Weakening::to_string),
    );
    prompt.section(
        "A change of approach",
        &approach::paragraphs(drive, own, &prompt.findings).join("\n\n"),
    );
    let place = match own.in_lane {
        true => "a detached worktree, while other nodes work in theirs".to_owned(),
        false => format!("a worktree on the branch {}", drive.spec.branch),
    };
    let mut rules = format!(
        "Do {} and no other node. This is attempt {} of {MAX_ATTEMPTS}.\n\n\
         - You are in {place}. Stay on it. Do not reset, merge into another branch or push.\n\
         - Your work is committed for you, so leave out any step that stages or commits. In a sandbox git is read-only, and that is no failure.\n\
         - Put notes and reports in {}, where later nodes can read them.\n\
         - A fresh reviewer will see your diff and your answer, and nothing else that you print.\n",
        titled(drive, own.stage),
        own.number,
        outputs.display(),
    );
    rules.extend(
        drive
            .definition()
            .is_read_only
            .then_some("- This loop is read-only: change no other file.\n"),
    );
    rules.extend(
        drive
            .checks(own.stage)
            .map(|check| format!("- This must then exit with 0: {check}\n")),
    );
    let later = drive
        .checks(None)
        .filter(|check| !drive.checks(own.stage).any(|own| own == *check));
    rules.extend(
        later.map(|check| format!("- After the last node, this must exit with 0: {check}\n")),
    );
    prompt.section("Your part", &rules);
    let classes: Vec<_> = FailureClass::VARIANTS
        .iter()
        .map(|class| class.into_str())
        .collect();
    let form = format!(
        "Print one JSON object last.\n\n\
         - `result` is PASS, SKIPPED if the node does not apply, or the kind of failure: {}.\n\
         - `summary` is all that later nodes are told. Its first sentence becomes the commit's subject.\n\
         - `confidence` is your calibrated belief that the node's work is right. Under {} the attempt fails, and a \
           pass of the whole loop needs {} at every node. List under `unknown` what you did not verify.\n\
         - `findings` holds new ones, with ids such as N{}-1, and open ones whose status you have changed. A fix \
           counts once a check or the reviewer confirms it. Tag one ENV_LIMIT if this machine cannot verify it, and then \
           give `verify_instead`, another way.\n\
         - To drop or change anything that was asked for, give `deviations`, each with `required`, `done` and `why`, and for \
           a criterion also `criterion`, its id, and any `replacement`, with `text` and `command`. The operator must approve them.\n{}\
         - Where the loop calls for a person, prepare the step without taking it, and give `needs_approval` with \
           an `approval_class` of operator, migration or production.\n\n\
         {{\"result\": <text>, \"summary\": <text>, \"confidence_block\": {{\"confidence\": <0 to 1>, \"risk\": \
         <\"low\", \"medium\", \"high\" or \"critical\">, \"evidence\": [<text>], \"unknown\": [<text>], \
         \"missing_evidence\": [<text>]}}, \"findings\": [{FINDING}], \"needs_approval\": <why, or null>}}",
        classes.join(", "),
        score(NODE_THRESHOLD),
        score(drive.definition().threshold),
        own.stage.unwrap_or(0),
        if contract::is_to_write(drive, own) {
            CONTRACT
        } else {
            ""
        },
    );
    prompt.section("Your answer", &form);
    prompt.text
}

/// Each earlier failure's first line, and the last one in full with what to do about it.
fn critique(drive: &RunLog, own: &Attempt) -> String {
    let mut earlier: Vec<_> = drive
        .attempts_at(own.stage)
        .filter(|other| other.state != AttemptState::Open)
        .collect();
    let Some(last) = earlier.pop() else {
        return String::new();
    };
    let older = earlier.iter().filter_map(|other| other.failure());
    let mut text: String = older
        .map(|own| {
            format!(
                "Earlier, {}:\n{}\n",
                own.class.into_str(),
                quoted(first_line(&own.text))
            )
        })
        .collect();
    text += &match &last.state {
        AttemptState::Failed(own) => {
            let advice = if own.text.starts_with(judge::WEAKENED) {
                RESTORE
            } else {
                route::handling(own.class).advice
            };
            format!(
                "Last, {}:\n{}\n{advice}",
                own.class.into_str(),
                quoted(&own.text)
            )
        }
        AttemptState::Dropped(DropCause::TriesAgain) => {
            let failed = last
                .checks()
                .pop()
                .map(|own| format!("{}\n{}", own.exit.headline(), own.exit.output));
            format!(
                "In the last try, the check failed:\n{}",
                quoted(&failed.unwrap_or_default())
            )
        }
        AttemptState::Dropped(DropCause::Conflict) => {
            "The last one conflicted with another node's work, which is now here.".into()
        }
        AttemptState::Dropped(DropCause::SentBack) => {
            "The operator did not approve the last one, and sent it back.".into()
        }
        _ => "The files have changed since the last one.".into(),
    };
    text + if last.is_discarded {
        "\nIts changes are gone: start afresh."
    } else {
        "\nIts changes are still in the worktree."
    }
}

/// The protocol's four kinds of debate, each as what one reviewer is asked to do.
fn briefing(drive: &RunLog, own: &Attempt) -> String {
    const ANGLES: [&str; 4] = [
        "correctness",
        "security",
        "the tests",
        "the design and its upkeep",
    ];
    let reviews = drive
        .attempts_at(own.stage)
        .map(|other| other.reviews().count())
        .sum::<usize>();
    match drive.definition().debate {
        Debate::Independent => "Attack the work on your own. Nobody needs you to agree.".into(),
        Debate::Consensus => {
            "The stakes are low. Object only to what any careful reviewer would, and let taste pass.".into()
        }
        Debate::Experts => format!("Go over it quickly once for each of {}, then give one verdict.", ANGLES.join(", ")),
        Debate::Rotating => format!("Each review takes another angle. Yours is {}.", ANGLES[reviews % ANGLES.len()]),
    }
}

const LOOK_ONLY: &str = "Change no file and make no commit, or your verdict is void.";

pub fn reviewer(drive: &RunLog, own: &Attempt, diff: &[FileDiff], since: &ObjectId) -> String {
    let mut prompt = Prompt::new(drive, own);
    if let Some(answer) = own.answer() {
        prompt.section(
            "What the maker claims",
            &quoted(&format!("{}: {}", answer.result.into_str(), answer.summary)),
        );
        let closed = answer
            .findings
            .iter()
            .filter(|own| own.status != FindingStatus::Open);
        let claim = |own: &ReportedFinding| {
            format!(
                "{} is {}: {}",
                own.id.as_deref().unwrap_or("One"),
                own.status.into_str(),
                own.text
            )
        };
        prompt.list(
            "Findings that the maker says are closed, each of which you report as fixed or still open",
            closed.map(claim),
        );
        let probe = answer
            .probe
            .as_deref()
            .or(approach::wants_probe(drive, own.stage)
                .then_some("It had to run one, and reports none."));
        prompt.section("The maker's probe", &quoted(probe.unwrap_or_default()));
        prompt.list(
            "The contract that it proposes",
            contract::proposed(drive, own)
                .iter()
                .flatten()
                .map(criterion),
        );
        let deviation = |own: &Deviation| {
            format!(
                "Required: {} Done: {} Why: {}",
                own.required, own.done, own.why
            )
        };
        prompt.list(
            "Deviations that it asks for",
            answer.deviations.iter().map(deviation),
        );
        prompt.list(
            "Tests that it weakens, to which you object unless the task calls for that",
            own.weakened().iter().map(Weakening::to_string),
        );
        prompt.evidence(&answer.block, diff, since);
    }
    let mut part = format!(
        "Review {}, as the persona under the loop's Adversarial Check. You did not make this work. Start with what was \
         not verified, then hold the diff against the node's spec and the task. {} {LOOK_ONLY}",
        titled(drive, own.stage),
        briefing(drive, own),
    );
    part.extend(
        drive
            .definition()
            .is_read_only
            .then_some(" The loop is read-only, so object to any change outside `_loopstate`."),
    );
    part.extend(judge::wants_hostile(drive, own).then_some(
        "\n\nBe hostile. Assume that the work is wrong and that its claims are invented, and try to prove it.",
    ));
    prompt.section("Your part", &part);
    prompt.section("Your answer", &review_form());
    prompt.text
}

fn review_form() -> String {
    format!(
        "Print one JSON object last. `evidence` says what you looked at and what it showed; a PASS without any counts \
         for nothing. REVISE asks for a correction, and REJECT for another approach. If the work is a danger, add \
         `class`: Security Failure or Architecture Failure, which halts the run. Give `needs_approval` where the loop \
         calls for a person. Keep the id of a finding that is still open, and where a fix of it has failed, add your own \
         `diagnosis` of the cause.\n\n\
         {{\"verdict\": <\"PASS\", \"REVISE\" or \"REJECT\">, \"evidence\": [<text>], \"findings\": [{FINDING}], \
         \"needs_approval\": <why, or null>}}"
    )
}

/// For a review outside any run.
pub fn probe(task: &str, diff: &[FileDiff], since: &ObjectId) -> String {
    format!(
        "Review a change that you did not make. This worktree holds its result. {LOOK_ONLY}\n\n# What it is for\n\n{}\n\
         # The diff\n\n{}\n\n# Your answer\n\n{}\n",
        quoted(task),
        patch(diff, since),
        review_form()
    )
}

pub fn judge(drive: &RunLog, own: &Attempt, diff: &[FileDiff]) -> String {
    let mut prompt = Prompt::new(drive, own);
    prompt.evidence(&drive.block(), diff, &drive.spec.start.commit);
    prompt.section(
        "Your part",
        &format!("Judge whether the goal is met, by what is in this worktree and not by what was reported. In doubt, it is not. {LOOK_ONLY}"),
    );
    prompt.section(
        "Your answer",
        "Print one JSON object last. `evidence` says what shows the goal to be met, or what is still missing.\n\n\
         {\"verdict\": <\"MET\" or \"UNMET\">, \"evidence\": [<text>]}",
    );
    prompt.text
}
