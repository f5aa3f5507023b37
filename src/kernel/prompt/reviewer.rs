//! The prompts of the agents that only look: a node's reviewer, the judge, and a probe's reviewer.

use super::{FINDING_FORM, Prompt, describe_criterion, quoted, with_title};
use crate::kernel::{approach, attempt};
use crate::model::{
    Answer, Attempt, ConfidenceBlock, Debate, DiffLine, FileDiff, FindingStatus, Job, LineKind,
    ObjectId, RunLog, Stage, one_line,
};
use crate::rules::{contract, findings, sensitive};

/// A diff is cut short here, and the agent is told how to see the rest.
const MAX_DIFF_BYTES: usize = 200_000;

/// A file with more changed lines comes after the others, which it could otherwise crowd out.
const MAX_LINES_OF_USUAL_FILE: usize = 2_000;

/// A file is taken for a tool's output if its path has one of these words, or its first lines say so.
const GENERATED_WORDS: [&str; 9] = [
    "min",
    "map",
    "snap",
    "dist",
    "vendor",
    "generated",
    "pb",
    "pb2",
    "svg",
];
const LINES_WITH_GENERATED_MARK: usize = 6;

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

/// The change that an agent is to look at.
pub struct ShownDiff {
    text: String,
    /// The files that the text has only in part, or not at all.
    pub cut_files: Vec<String>,
}

pub fn reviewer(log: &RunLog, attempt: &Attempt, diff: &ShownDiff) -> String {
    let mut prompt = Prompt::for_run(log, &findings::track(log));
    if let Some(answer) = attempt.answer() {
        add_makers_claims(&mut prompt, log, attempt, answer);
        add_evidence(&mut prompt, attempt, &answer.block, diff);
    }
    let instructions = format!(
        include_str!("templates/reviewer-part.md"),
        node = with_title(log, attempt.stage),
        briefing = briefing(log, attempt.stage),
        look_only = LOOK_ONLY,
        read_only = if log.definition().is_read_only {
            READ_ONLY_LOOP
        } else {
            ""
        },
        hostility = if attempt::needs_hostile_review(log, attempt) {
            HOSTILITY
        } else {
            ""
        },
    );
    prompt.section("Your part", &instructions);
    prompt.section("Your answer", &review_form());
    prompt.0
}

pub fn judge(log: &RunLog, attempt: &Attempt, diff: &ShownDiff) -> String {
    let mut prompt = Prompt::for_run(log, &findings::track(log));
    add_evidence(&mut prompt, attempt, &log.confidence_block(), diff);
    prompt.0 + &format!(include_str!("templates/judge.md"), look_only = LOOK_ONLY)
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
        finding = FINDING_FORM
    )
}

fn add_makers_claims(prompt: &mut Prompt, log: &RunLog, attempt: &Attempt, answer: &Answer) {
    let claim = format!("{}: {}", answer.result.into_str(), answer.summary);
    prompt.section("What the maker claims", &quoted(&claim));

    let closed = answer
        .findings
        .iter()
        .filter(|finding| finding.status != FindingStatus::Open)
        .map(|finding| {
            let id = finding.id.as_deref().unwrap_or("One");
            format!("{id} is {}: {}", finding.status, finding.text)
        });
    prompt.list(
        "Findings that the maker says are closed, each of which you report as fixed or still open",
        closed,
    );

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
    prompt.list(
        "Tests that it weakens, to which you object unless the task calls for that",
        attempt.weakened(),
    );
}

/// Adds what a reviewer or a judge has to go on.
fn add_evidence(prompt: &mut Prompt, attempt: &Attempt, block: &ConfidenceBlock, diff: &ShownDiff) {
    prompt.list("Not verified, which you attack first", &block.unknown);
    prompt.section(
        "The confidence block",
        &format!("{:#}", serde_json::json!(block)),
    );

    let exits = attempt
        .checks()
        .into_iter()
        .map(|check| check.exit)
        .chain(attempt.exits(Job::FailingCheck))
        .chain(attempt.exits(Job::Criterion));
    let results: Vec<_> = exits
        .map(|exit| format!("{}\n{}", exit.headline(), quoted(&exit.output)))
        .collect();
    let results = if results.is_empty() {
        "None ran.".into()
    } else {
        results.join("\n")
    };
    prompt.section("The checks, as loopdeck ran them", &results);
    if attempt
        .exits(Job::FailingCheck)
        .any(|exit| !exit.has_passed())
    {
        prompt.section("The failure", "The check must fail at this node. See that it fails for the reason that the task gives.");
    }
    prompt.section("The diff", &diff.text);
}

/// Says what the loop's kind of debate asks of one reviewer.
fn briefing(log: &RunLog, stage: Stage) -> String {
    match log.definition().debate {
        Debate::Independent => "Attack the work on your own. Nobody needs you to agree.".into(),
        Debate::Consensus => "The stakes are low. Object only to what any careful reviewer would, and let taste pass.".into(),
        Debate::Experts => format!("Go over it quickly once for each of {}, then give one verdict.", ANGLES.join(", ")),
        Debate::Rotating => {
            let reviews_so_far = log.attempts_at(stage).flat_map(Attempt::reviews).count();
            format!("Each review takes another angle. Yours is {}.", ANGLES[reviews_so_far % ANGLES.len()])
        }
    }
}

impl ShownDiff {
    /// `since` is the commit that the change starts from. What people wrote comes first, so that a
    /// lockfile never takes its place.
    pub fn new(mut files: Vec<FileDiff>, since: &ObjectId) -> Self {
        files.sort_by_key(|file| {
            (
                is_generated(file),
                file.lines.len() > MAX_LINES_OF_USUAL_FILE,
            )
        });
        let mut text = String::new();
        let mut cut_files = Vec::new();
        for file in &files {
            let path = one_line(&file.path.to_string_lossy());
            let notes: String = file.notes.iter().map(|note| format!(", {note}")).collect();
            text += &format!("\n=== {path} (+{} -{}{notes})", file.added, file.removed);
            for line in &file.lines {
                if text.len() > MAX_DIFF_BYTES {
                    text +=
                        &format!("\n(cut short here: `git diff --cached {since}` shows the rest)");
                    cut_files.push(path);
                    break;
                }
                text += line_start(line);
                text += &line.text;
            }
        }
        if files.is_empty() {
            text += "No file was changed.";
        }
        Self {
            text: text.trim_start_matches('\n').into(),
            cut_files,
        }
    }
}

fn is_generated(file: &FileDiff) -> bool {
    let path = file.path.to_string_lossy().to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let mut first_lines = file.lines.iter().take(LINES_WITH_GENERATED_MARK);
    sensitive::is_lockfile(name)
        || path
            .split(['/', '.', '_'])
            .any(|word| GENERATED_WORDS.contains(&word))
        || first_lines
            .any(|line| line.text.contains("@generated") || line.text.contains("DO NOT EDIT"))
}

fn line_start(line: &DiffLine) -> &'static str {
    match line.kind {
        LineKind::Hunk => "\n",
        // A very long line comes in pieces, and only the first has a number.
        _ if line.number == 0 => "",
        LineKind::Context => "\n ",
        LineKind::Added => "\n+",
        LineKind::Removed => "\n-",
    }
}
