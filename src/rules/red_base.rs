//! What the project's check means in a read-only loop. Such a loop cannot mend a red base, so that
//! is one of its findings and not its failure.

use crate::model::{
    Attempt, CommandExit, ProposedWork, ReportedFinding, RunLog, Severity, Stage, TrackedFinding,
    one_line, quoted_end, truncate,
};

/// The id of the finding for a red base.
pub const FINDING_ID: &str = "RED-BASE";

const REPAIR_LOOP: &str = "repair-ci";

const MAX_COMMAND_BYTES: usize = 400;
const MAX_OUTPUT_BYTES: usize = 1_200;

/// A finding is about the red base if it says that one of these fails.
/// "Check" is not among them, since "the login check fails open" is no such finding.
const SUBJECTS: [&str; 8] = [
    "test", "tests", "suite", "build", "ci", "main", "master", "base",
];
const WORDS_FOR_FAILS: [&str; 4] = ["fail", "fails", "red", "broken"];

/// So many words may lie between the subject and its verb, as in `test_net_total fails`.
const MAX_WORDS_BETWEEN: usize = 4;

/// The project's check, if the loop is read-only. A check that the loop names itself is not that,
/// since it may be about the loop's reports.
pub fn observed_check(log: &RunLog) -> Option<&String> {
    let definition = log.definition();
    log.main_check()
        .filter(|check| definition.is_read_only && !definition.checks.contains(check))
}

/// The check's result on the base, if it stands for the attempt's too because no file has changed.
pub fn standing_result<'a>(log: &'a RunLog, attempt: &Attempt) -> Option<&'a CommandExit> {
    observed_check(log)?;
    let is_unchanged = if attempt.stage == Stage::ExitCriteria {
        attempt.is_empty
    } else {
        let mut inspections = log.standing_attempts().filter_map(Attempt::inspection);
        !log.spec.has_adopted_branch && inspections.all(|seen| !seen.has_changed)
    };
    if is_unchanged { log.base_check() } else { None }
}

fn failed_check(log: &RunLog) -> Option<&CommandExit> {
    observed_check(log)?;
    log.base_check().filter(|exit| exit.has_run_and_failed())
}

/// Makes the finding for a read-only loop's red base, with the run that would mend it.
pub fn finding(log: &RunLog) -> Option<ReportedFinding> {
    let exit = failed_check(log)?;
    let base = &log.spec.start.from;
    let command = one_line(&exit.command);
    let command = truncate(&command, MAX_COMMAND_BYTES);
    let mut task = format!("Make `{command}` pass on {base}");
    if !exit.output.is_empty() {
        let output = quoted_end(&exit.output, MAX_OUTPUT_BYTES);
        task += &format!("\n\nIt last printed:\n\n{}", output.trim_end());
    }
    Some(ReportedFinding {
        id: Some(FINDING_ID.into()),
        severity: Some(Severity::High),
        work: Some(ProposedWork {
            loop_name: Some(REPAIR_LOOP.into()),
            task: Some(task),
            // Every other run's check fails until this is done.
            rank: Some(1),
        }),
        ..ReportedFinding::open(format!("{base} is red: `{command}` {}", exit.status))
    })
}

/// Whether the finding has the red base's id. A second agent's gets a suffix.
pub fn has_its_id(finding: &TrackedFinding) -> bool {
    finding.id.starts_with(FINDING_ID)
}

/// Whether the base of a read-only loop is red, and this finding says so.
pub fn is_reported_by(log: &RunLog, finding: &TrackedFinding) -> bool {
    failed_check(log)
        .is_some_and(|exit| has_its_id(finding) || says_that_it_fails(&finding.text, &exit.command))
}

fn says_that_it_fails(text: &str, command: &str) -> bool {
    let text = text.replace(command, " build ").to_lowercase();
    let text = text
        .replace("is failing", "fails")
        .replace("are failing", "fail");
    let words = text.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    (0..words.len()).any(|index| {
        let mut following = words[index + 1..].iter().take(MAX_WORDS_BETWEEN + 1);
        SUBJECTS.contains(&words[index])
            && (words[..index].ends_with(&["failing"])
                || following.any(|word| WORDS_FOR_FAILS.contains(word)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_reports_the_red_base_only_if_it_says_that_the_check_fails() {
        for (text, is_reported) in [
            ("Two tests fail since the rename", true),
            ("`make verify` fails", true),
            ("test_net_total is failing", true),
            ("Main is red", true),
            ("A failing test in cart.py", true),
            ("No test covers failing payments", false),
            ("The login check fails open", false),
            ("The upload fails for large files", false),
            ("`make verify` is missing from the README", false),
        ] {
            assert_eq!(
                says_that_it_fails(text, "make verify"),
                is_reported,
                "{text}"
            );
        }
    }
}
