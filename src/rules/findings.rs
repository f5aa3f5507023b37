//! Follows a driven run's findings from the answer that raised each to the one that closed it.
//!
//! A maker cannot close a finding. When it says that it has fixed one, the finding stays open until
//! a check or the reviewer agrees.

use std::collections::{HashMap, HashSet};

use super::red_base;
use crate::model::{
    Advice, Attempt, CallReply, CheckResult, CommandExit, CommandStatus, Comment, FindingClosure,
    FindingStatus, FindingTag, Fingerprint, Hold, ReportedFinding, Review, ReviewPolicy,
    ReviewVerdict, RulingKind, RunLog, Severity, Stage, Time, TrackedFinding, one_line, truncate,
};

/// After this many fixes that did not work, a finding is set aside.
const MAX_FAILED_FIXES: u32 = 2;

/// A finding that is made from a check's output is cut to this length.
const MAX_TEXT_BYTES: usize = 600;

/// Shorter words, such as "the" and "with", say nothing of what a finding is about.
const MIN_TELLING_WORD_BYTES: usize = 5;

/// A shell exits with this code when it cannot find the program.
const COMMAND_NOT_FOUND: CommandStatus = CommandStatus::Code(127);

/// What a command prints when the machine lacks something, in lower case.
const SIGNS_OF_LIMITS: [&str; 12] = [
    "econnrefused",
    "connection refused",
    "could not resolve host",
    "failure in name resolution",
    "name or service not known",
    "enotfound",
    "network is unreachable",
    "no space left on device",
    "cannot connect to the docker daemon",
    "unable to locate credentials",
    "cannot open display",
    "no cuda gpus",
];

/// Returns all of the run's findings as they stand, in the order in which they were raised.
pub fn track(log: &RunLog) -> Vec<TrackedFinding> {
    let mut tracker = Tracker {
        review_policy: log.definition().review,
        ..Tracker::default()
    };
    let mut rulings = log.rulings.iter().peekable();
    for attempt in &log.attempts {
        while let Some(ruling) = rulings.next_if(|ruling| ruling.from_attempt <= attempt.id) {
            tracker.apply_ruling(&ruling.kind);
        }
        if !attempt.is_rolled_back {
            tracker.follow_attempt(attempt, log.started);
            tracker.note_red_base(log, attempt);
        }
    }
    for ruling in rulings {
        tracker.apply_ruling(&ruling.kind);
    }
    tracker.findings
}

/// Looks up each finding that a review leaves open. `None` stands for one that is not tracked.
pub fn left_open_by<'a>(
    review: &Review,
    findings: &'a [TrackedFinding],
    stage: Stage,
) -> Vec<Option<&'a TrackedFinding>> {
    let with_id = |id: &str| findings.iter().find(|finding| finding.id == id);
    review
        .findings
        .iter()
        .filter(|reported| reported.status == FindingStatus::Open)
        .map(|reported| match &reported.id {
            Some(id) => with_id(&id_at_stage(id, stage)).or_else(|| with_id(id)),
            None => findings
                .iter()
                .find(|finding| finding.text == reported.text),
        })
        .collect()
}

/// Makes the finding for a check that is flaky, or that cannot pass on this machine. A check that
/// simply fails is the attempt's failure, and needs no finding.
pub fn of_check(check: &CheckResult) -> Option<ReportedFinding> {
    let command = &check.exit.command;
    let (tag, text) = if check.is_flaky {
        (
            FindingTag::Flaky,
            format!("`{command}` failed, and then passed on the same files"),
        )
    } else if check.exit.has_passed() {
        return None;
    } else {
        let line = one_line(line_showing_limit(check.exit)?);
        (
            FindingTag::EnvLimit,
            format!("`{command}` cannot pass here: {line}"),
        )
    };
    // The same check always gets the same id, such as `ENV-LIMIT-3fa2`.
    let command_hash = Fingerprint::of(command).to_string();
    Some(ReportedFinding {
        id: Some(format!(
            "{}-{}",
            tag.into_str().replace('_', "-"),
            &command_hash[..4]
        )),
        severity: Some(Severity::Medium),
        tag: Some(tag),
        ..ReportedFinding::open(truncate(&text, MAX_TEXT_BYTES).into_owned())
    })
}

/// Finds the last line of output which shows that the machine lacks something.
fn line_showing_limit(exit: &CommandExit) -> Option<&str> {
    exit.output.lines().rfind(|line| {
        let line = line.to_lowercase();
        SIGNS_OF_LIMITS.iter().any(|sign| mentions(&line, sign))
            || (exit.status == COMMAND_NOT_FOUND && line.contains("not found"))
    })
}

/// The id for a finding whose own id another node has taken: node 2's `F-1` becomes `F-1-n2`.
fn id_at_stage(id: &str, stage: Stage) -> String {
    format!("{id}-n{}", stage.number())
}

/// The ids that findings of one name get in turn: `F-1`, `F-1-n2`, `F-1-n2-2` and so on.
fn ids_for(id: &str, stage: Stage) -> impl Iterator<Item = String> {
    let at_stage = id_at_stage(id, stage);
    let first = [id.to_owned(), at_stage.clone()];
    first
        .into_iter()
        .chain((2..).map(move |number| format!("{at_stage}-{number}")))
}

/// Whether a report that uses a finding's name means that finding.
fn is_about(reported: &ReportedFinding, finding: &TrackedFinding, attempt: &Attempt) -> bool {
    if finding.is_comment
        || is_item_of(attempt, finding)
        || reported.text.is_empty()
        || reported.text == finding.text
    {
        return true;
    }
    let raises_it = reported.status == FindingStatus::Open && finding.claimed_status().is_none();
    // After the nodes, every agent has been shown all the findings under their own ids.
    let is_at_other_node = attempt.stage.node().is_some() && finding.stage != attempt.stage;
    if is_at_other_node && (raises_it || attempt.has_own_worktree) {
        return false;
    }
    if shares_a_word(&reported.text, &finding.text) {
        return true;
    }
    // Other words may only say how it was fixed, so something else must differ too.
    let file = reported
        .location
        .as_deref()
        .and_then(|place| place.split(':').next());
    match (file, finding.file()) {
        (Some(reported_file), Some(file)) => reported_file == file,
        _ => reported
            .severity
            .zip(finding.severity)
            .is_none_or(|(reported, known)| reported == known),
    }
}

/// Whether the attempt works on the item that was made from this finding.
fn is_item_of(attempt: &Attempt, finding: &TrackedFinding) -> bool {
    let item = attempt.item.as_ref();
    item.is_some_and(|item| item.is_finding && item.id == finding.id)
}

/// Whether a child run was started for this finding, and has passed with work to merge.
pub fn is_seen_to_by_child(log: &RunLog, finding: &TrackedFinding) -> bool {
    log.landed_attempts()
        .any(|attempt| is_item_of(attempt, finding) && log.has_work_at_childs_gate(attempt))
}

fn shares_a_word(left: &str, right: &str) -> bool {
    let words = |text: &str| -> HashSet<String> {
        let all = text.split(|c: char| !c.is_alphanumeric());
        all.filter(|word| word.len() >= MIN_TELLING_WORD_BYTES)
            .map(str::to_lowercase)
            .collect()
    };
    !words(left).is_disjoint(&words(right))
}

/// Whether a text has a name by itself, as `F-10` does not have `F-1`.
fn mentions(text: &str, name: &str) -> bool {
    let goes_on = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
    text.match_indices(name).any(|(start, _)| {
        !goes_on(text[..start].chars().next_back())
            && !goes_on(text[start + name.len()..].chars().next())
    })
}

/// Who said something about a finding, in which attempt, and when.
#[derive(Clone, Copy)]
struct Mention<'a> {
    attempt: &'a Attempt,
    at: Time,
    speaker: Speaker,
}

#[derive(Clone, Copy, PartialEq)]
enum Speaker {
    Maker,
    /// It is a reviewer that objected to the work, or a check that failed.
    Objector,
    /// It is a reviewer that passed the work, or a check that was only flaky.
    Observer,
}

#[derive(Default)]
struct Tracker {
    review_policy: ReviewPolicy,
    findings: Vec<TrackedFinding>,
    index_by_id: HashMap<String, usize>,
    index_by_text: HashMap<String, usize>,
}

impl Tracker {
    fn apply_ruling(&mut self, ruling: &RulingKind) {
        if let RulingKind::Commented { comment, at } = ruling {
            self.add_comment(comment, *at);
        }
        for finding in &mut self.findings {
            match ruling {
                RulingKind::SentBack if finding.is_set_aside() => {
                    finding.hold = None;
                    finding.forgiven_fixes = finding.failed_fixes;
                }
                RulingKind::Deferred { finding: id, .. }
                    if finding.id == *id && finding.is_open() =>
                {
                    finding.hold = Some(Hold::Deferred);
                }
                RulingKind::Accepted(limit) if finding.id == limit.finding && finding.is_open() => {
                    finding.hold = Some(Hold::Accepted);
                }
                _ => {}
            }
        }
    }

    fn add_comment(&mut self, comment: &Comment, at: Time) {
        // The comment keeps its id, by which the operator knows it.
        if let Some(index) = self.index_by_id.get(&comment.id).copied() {
            let id = self.unused_id(&comment.id, self.findings[index].stage);
            self.index_by_id.insert(id.clone(), index);
            self.findings[index].id = id;
        }
        self.push(TrackedFinding {
            severity: Some(Severity::Medium),
            location: Some(comment.place()),
            is_comment: true,
            ..open_finding(comment.id.clone(), &comment.text, Stage::ExitCriteria, at)
        });
    }

    /// A red base is a fact. So it is raised once the agents have had their say, and none of them
    /// can close it.
    fn note_red_base(&mut self, log: &RunLog, attempt: &Attempt) {
        if attempt.stage != Stage::ExitCriteria {
            return;
        }
        let Some(reported) = red_base::finding(log) else {
            return;
        };
        let mut open = self.findings.iter_mut().filter(|finding| finding.is_open());
        if let Some(raised) = open.find(|finding| red_base::has_its_id(finding)) {
            raised.work = raised.work.take().or(reported.work);
            return;
        }
        let mention = Mention {
            attempt,
            at: log.started,
            speaker: Speaker::Observer,
        };
        self.take_report(&reported, mention);
    }

    fn follow_attempt(&mut self, attempt: &Attempt, run_started: Time) {
        let mut at = run_started;
        for call in &attempt.calls {
            at = call.ended_at().unwrap_or(at);
            let (reports, speaker) = match call.reply() {
                Some(CallReply::Answer(answer)) => (&answer.findings, Speaker::Maker),
                // What an outvoted reviewer has found stays open, since no maker has answered it.
                Some(CallReply::Review(review))
                    if review.verdict == ReviewVerdict::Pass || was_passed_by_panel(attempt) =>
                {
                    (&review.findings, Speaker::Observer)
                }
                Some(CallReply::Child(report)) => match report.work() {
                    Some(work) => (&work.open_findings, Speaker::Observer),
                    None => continue,
                },
                Some(CallReply::Review(review)) => (&review.findings, Speaker::Objector),
                _ => continue,
            };
            for reported in reports {
                self.take_report(
                    reported,
                    Mention {
                        attempt,
                        at,
                        speaker,
                    },
                );
            }
        }
        for check in attempt.checks() {
            if let Some(reported) = of_check(&check) {
                let speaker = if check.is_flaky {
                    Speaker::Observer
                } else {
                    Speaker::Objector
                };
                self.take_report(
                    &reported,
                    Mention {
                        attempt,
                        at,
                        speaker,
                    },
                );
            }
        }

        self.settle_claims(attempt, at);
        if attempt.landing().is_some() {
            for finding in &mut self.findings {
                // An objection of the final review is answered by the amendment that follows it.
                let is_answered = finding.stage == attempt.stage
                    || (finding.stage == Stage::ExitCriteria
                        && matches!(attempt.stage, Stage::Amendment(_)));
                let is_mended_by_child = attempt.child.is_some()
                    && attempt.has_landed_changes()
                    && is_item_of(attempt, finding);
                if (finding.closes_with_its_node && is_answered || is_mended_by_child)
                    && finding.is_active()
                {
                    close(finding, FindingStatus::Fixed, attempt, at);
                }
            }
        }
    }

    /// Decides, by the attempt's checks and reviews, what becomes of the findings that the maker
    /// says are closed.
    fn settle_claims(&mut self, attempt: &Attempt, at: Time) {
        let is_confirmed = confirms_claims(attempt, self.review_policy);
        let was_reviewed = attempt.reviews().any(|review| !review.is_silent());
        let failed_check = attempt.failure().and(attempt.failed_check());
        let claims = self
            .findings
            .iter()
            .filter_map(TrackedFinding::claimed_status)
            .count();
        for finding in &mut self.findings {
            let Some(claimed) = finding.claimed_status() else {
                continue;
            };
            // Where several fixes are claimed, a failed check tells only against those that it names.
            let is_disproved = failed_check
                .as_ref()
                .is_some_and(|check| claims == 1 || is_named_in(finding, &check.exit.output));
            if is_confirmed && (was_reviewed || !finding.is_comment) {
                close(finding, claimed, attempt, at);
            } else if is_disproved {
                count_failed_fix(finding, claimed, attempt);
            } else if attempt.is_discarded {
                finding.hold = None;
            }
        }
    }

    fn take_report(&mut self, reported: &ReportedFinding, mention: Mention) {
        let index = self
            .find(reported, mention.attempt)
            .unwrap_or_else(|| self.add(reported, mention));
        let finding = &mut self.findings[index];
        update_status(finding, reported.status, mention);
        update_details(finding, reported, mention);
    }

    /// Finds the tracked finding that a report is about. Two agents may each call a finding of their
    /// own `F-1`, and one must not close the other's.
    fn find(&self, reported: &ReportedFinding, attempt: &Attempt) -> Option<usize> {
        let Some(id) = &reported.id else {
            return self.index_by_text.get(&reported.text).copied();
        };
        let namesakes = ids_for(id, attempt.stage)
            .skip(1)
            .map_while(|id| self.index_by_id.get(&id));
        let mut candidates = namesakes.chain(self.index_by_id.get(id)).copied();
        candidates.find(|index| is_about(reported, &self.findings[*index], attempt))
    }

    fn add(&mut self, reported: &ReportedFinding, mention: Mention) -> usize {
        let stage = mention.attempt.stage;
        let id = match &reported.id {
            Some(id) => self.unused_id(id, stage),
            None => self.id_for_unnamed(),
        };
        self.push(TrackedFinding {
            domain: reported.domain.clone(),
            closes_with_its_node: mention.speaker == Speaker::Objector,
            ..open_finding(id, &reported.text, stage, mention.at)
        })
    }

    fn push(&mut self, finding: TrackedFinding) -> usize {
        let index = self.findings.len();
        self.index_by_id.insert(finding.id.clone(), index);
        self.index_by_text.insert(finding.text.clone(), index);
        self.findings.push(finding);
        index
    }

    fn unused_id(&self, name: &str, stage: Stage) -> String {
        ids_for(name, stage)
            .find(|id| !self.index_by_id.contains_key(id))
            .unwrap_or_default()
    }

    fn id_for_unnamed(&self) -> String {
        (self.findings.len() + 1..)
            .map(|number| format!("U-{number}"))
            .find(|id| !self.index_by_id.contains_key(id))
            .unwrap_or_default()
    }
}

fn open_finding(id: String, text: &str, stage: Stage, raised_at: Time) -> TrackedFinding {
    TrackedFinding {
        id,
        severity: None,
        status: FindingStatus::Open,
        hold: None,
        tag: FindingTag::Defect,
        text: text.into(),
        location: None,
        domain: None,
        advice: Advice::default(),
        work: None,
        stage,
        raised_at,
        closed: None,
        failed_fixes: 0,
        last_failed_fix: None,
        forgiven_fixes: 0,
        limit_seen_in: vec![],
        first_claimed_in: None,
        closes_with_its_node: false,
        is_comment: false,
        answer: None,
    }
}

/// Whether the attempt bears out what makers say they have closed.
fn confirms_claims(attempt: &Attempt, policy: ReviewPolicy) -> bool {
    if matches!(attempt.stage, Stage::Update(_)) || attempt.is_miss() || attempt.is_set_aside {
        return false;
    }
    if attempt.reviews().next().is_none() {
        // Where a final review is to come, the claims wait for that.
        let has_passed_checks =
            !attempt.is_open() && !attempt.checks().is_empty() && attempt.failed_check().is_none();
        return policy == ReviewPolicy::Each && has_passed_checks;
    }
    if attempt.landing().is_some() {
        return true;
    }
    attempt.reviews().any(|review| match review.verdict {
        ReviewVerdict::Pass => !review.is_silent(),
        // A reviewer that lists what it objects to has accepted the rest.
        ReviewVerdict::Revise | ReviewVerdict::Reject => !review.findings.is_empty(),
    })
}

fn was_passed_by_panel(attempt: &Attempt) -> bool {
    attempt.landing().is_some()
        && attempt
            .reviews()
            .filter(|review| !review.is_silent())
            .count()
            > 1
}

fn is_named_in(finding: &TrackedFinding, output: &str) -> bool {
    finding.file().is_some_and(|file| mentions(output, file)) || mentions(output, &finding.id)
}

fn update_status(finding: &mut TrackedFinding, status: FindingStatus, mention: Mention) {
    let is_by_maker = mention.speaker == Speaker::Maker;
    match (status, finding.claimed_status()) {
        (FindingStatus::Open, Some(claimed)) if !is_by_maker => {
            count_failed_fix(finding, claimed, mention.attempt)
        }
        (FindingStatus::Open, _) => {
            withdraw_claim(finding);
            finding.status = FindingStatus::Open;
            finding.closed = None;
            if mention.speaker != Speaker::Objector && finding.stage == mention.attempt.stage {
                finding.closes_with_its_node = false;
            }
        }
        _ if !is_by_maker => close(finding, status, mention.attempt, mention.at),
        _ if finding.is_active() => {
            finding.hold = Some(Hold::Claimed(status));
            finding.first_claimed_in.get_or_insert(mention.attempt.id);
        }
        _ => {}
    }
}

fn update_details(finding: &mut TrackedFinding, reported: &ReportedFinding, mention: Mention) {
    // The gravest severity stays, so that rating a finding lower is no way to be rid of it.
    finding.severity = [finding.severity, reported.severity]
        .into_iter()
        .flatten()
        .min();
    replace_if_given(&mut finding.location, reported.location.as_ref());
    finding.tag = reported.tag.unwrap_or(finding.tag);
    if reported.work.is_some() {
        finding.work.clone_from(&reported.work);
    }
    if reported.tag == Some(FindingTag::EnvLimit) && finding.is_open() {
        finding.limit_seen_in.push(mention.attempt.id);
    }

    let advice = &mut finding.advice;
    replace_if_given(&mut advice.instead, reported.advice.instead.as_ref());
    replace_if_given(&mut advice.command, reported.advice.command.as_ref());
    let description = Some(&reported.text).filter(|text| !text.is_empty());
    if mention.speaker == Speaker::Maker {
        let answer = description.filter(|text| **text != finding.text);
        replace_if_given(&mut finding.answer, answer);
    } else {
        replace_if_given(
            &mut advice.diagnosis,
            reported.advice.diagnosis.as_ref().or(description),
        );
    }
}

fn replace_if_given(field: &mut Option<String>, given: Option<&String>) {
    if let Some(text) = given {
        *field = Some(text.clone());
    }
}

fn close(finding: &mut TrackedFinding, status: FindingStatus, attempt: &Attempt, at: Time) {
    if attempt.is_discarded && status == FindingStatus::Fixed {
        // A fix that was thrown away fixes nothing.
        withdraw_claim(finding);
    } else if finding.status != status {
        finding.status = status;
        finding.hold = None;
        finding.closed = Some(FindingClosure { at, by: attempt.id });
    }
}

fn withdraw_claim(finding: &mut TrackedFinding) {
    if finding.claimed_status().is_some() {
        finding.hold = None;
    }
}

/// Notes that the maker's claim was wrong, and sets the finding aside if that keeps happening.
fn count_failed_fix(finding: &mut TrackedFinding, claimed: FindingStatus, attempt: &Attempt) {
    finding.failed_fixes += 1;
    finding.last_failed_fix = Some(attempt.id);

    let is_minor = matches!(finding.severity, Some(Severity::Low | Severity::Info));
    let is_disputed = claimed == FindingStatus::Refuted;
    finding.hold = if finding.failed_fixes - finding.forgiven_fixes < MAX_FAILED_FIXES {
        None
    } else if is_minor || is_disputed {
        Some(Hold::WontFix)
    } else {
        Some(Hold::Clarify)
    };
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Act, Ending, Failure, FailureClass, Resumption};
    use crate::testing::{DrivenRun, agent_node};

    fn objection() -> String {
        let finding =
            json!({ "id": "F-1", "severity": "high", "description": "The total is wrong" });
        json!({ "verdict": "REVISE", "evidence": ["read it"], "findings": [finding] }).to_string()
    }

    fn claimed_fix() -> String {
        let finding = json!({ "id": "F-1", "status": "fixed" });
        json!({ "result": "PASS", "summary": "Fixed it.", "confidence_block": { "confidence": 0.9 }, "findings": [finding] }).to_string()
    }

    /// Makes a run whose first attempt a reviewer has objected to with `F-1`.
    fn run_with_finding() -> DrivenRun {
        let mut run = DrivenRun::new(vec![agent_node(1)]);
        run.attempt(1)
            .reviewer(&objection())
            .fail(FailureClass::Logic);
        run
    }

    fn status(run: &DrivenRun) -> &'static str {
        track(&run.log)[0].status_text()
    }

    #[test]
    fn a_makers_fix_counts_only_once_something_confirms_it() {
        let mut run = run_with_finding();
        run.attempt(1).maker(&claimed_fix());
        assert_eq!(status(&run), "open, fix in escrow");

        run.check(true, "").land();
        assert_eq!(status(&run), "fixed");
    }

    #[test]
    fn two_failed_fixes_set_a_finding_aside_until_the_operator_sends_it_back() {
        let mut run = run_with_finding();
        run.attempt(1)
            .maker(&claimed_fix())
            .check(false, "boom")
            .fail(FailureClass::Logic);
        assert_eq!(status(&run), "open");

        run.attempt(1)
            .maker(&claimed_fix())
            .reviewer(&objection())
            .fail(FailureClass::Logic);
        assert_eq!(status(&run), "open, set aside to clarify");

        let failure = Failure::new(FailureClass::Logic, "it failed");
        run.close(Ending::Halted {
            stage: Stage::Node(1),
            why: String::new(),
            failure,
            limit: None,
        });
        run.decide(Act::Resume(Resumption::default()));
        assert_eq!(status(&run), "open");
    }
}
