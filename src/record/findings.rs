//! A driven run's findings, followed from the answer that raised each to the one that closed it.
//!
//! A maker cannot close one: its word stays in escrow until a check or a reviewer bears it out.

use std::collections::HashMap;

use crate::model::{
    Advice, Attempt, AttemptState, CallReply, CheckResult, CommandExit, CommandStatus,
    FindingStatus, FindingTag, Fingerprint, ReportedFinding, Review, ReviewVerdict, Ruling, RunLog,
    Severity, Stage, Time, one_line, truncate,
};

/// After this many fixes that did not hold, a finding is set aside.
const MAX_REFUTATIONS: u32 = 2;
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

/// Why an open finding is not being worked on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hold {
    /// The maker says that it is fixed, or that it is no fault.
    Escrow(FindingStatus),
    Clarify,
    WontFix,
    Deferred,
    /// As a limit of the environment.
    Accepted,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TrackedFinding {
    pub id: String,
    pub severity: Option<Severity>,
    pub status: FindingStatus,
    pub hold: Option<Hold>,
    pub tag: FindingTag,
    pub text: String,
    pub location: Option<String>,
    pub domain: Option<String>,
    pub advice: Advice,
    pub stage: Stage,
    pub raised_at: Time,
    /// When it was closed, and by the attempt at which position.
    pub closed: Option<(Time, usize)>,
    /// How many of its fixes did not hold, and the position of the last such attempt.
    pub refutations: u32,
    pub refuted_in: usize,
    /// The positions of the attempts that found it to be a limit of the environment.
    pub limited_in: Vec<usize>,
    /// The position of the attempt whose maker first said that it was closed.
    pub first_claimed_in: Option<usize>,
    /// How many of its refutations came before the operator last sent it back.
    forgiven: u32,
    /// The landing of its node answers it, as it does a reviewer's objection.
    is_objection: bool,
}

impl TrackedFinding {
    pub fn is_open(&self) -> bool {
        self.status == FindingStatus::Open
    }

    /// It is open, and the maker's to work on.
    pub fn is_active(&self) -> bool {
        self.is_open() && matches!(self.hold, None | Some(Hold::Escrow(_)))
    }

    pub fn is_set_aside(&self) -> bool {
        matches!(self.hold, Some(Hold::Clarify | Hold::WontFix))
    }

    /// The operator has let the run go on without it.
    pub fn is_waived(&self) -> bool {
        matches!(self.hold, Some(Hold::Deferred | Hold::Accepted))
    }

    pub fn standing(&self) -> &'static str {
        match self.hold {
            None => self.status.into_str(),
            Some(Hold::Escrow(_)) => "open, fix in escrow",
            Some(Hold::Clarify) => "open, set aside to clarify",
            Some(Hold::WontFix) => "open, set aside as won't-fix",
            Some(Hold::Deferred) => "open, deferred",
            Some(Hold::Accepted) => "open, a limit of the environment",
        }
    }

    fn close(&mut self, status: FindingStatus, seen: &Sighting) {
        // A fix that was thrown away fixes nothing.
        if seen.own.is_discarded && status == FindingStatus::Fixed {
            self.hold.take_if(|hold| matches!(hold, Hold::Escrow(_)));
        } else if self.status != status {
            (self.status, self.hold, self.closed) = (status, None, Some((seen.at, seen.position)));
        }
    }

    fn refute(&mut self, claim: FindingStatus, seen: &Sighting) {
        (self.refutations, self.refuted_in) = (self.refutations + 1, seen.position);
        let is_minor = self.severity >= Some(Severity::Low);
        let aside = if claim == FindingStatus::Refuted || is_minor {
            Hold::WontFix
        } else {
            Hold::Clarify
        };
        self.hold = (self.refutations - self.forgiven >= MAX_REFUTATIONS).then_some(aside);
    }

    fn claim(&self) -> Option<FindingStatus> {
        if let Some(Hold::Escrow(claim)) = self.hold {
            Some(claim)
        } else {
            None
        }
    }
}

#[derive(Default)]
struct Tracker {
    all: Vec<TrackedFinding>,
    by_id: HashMap<String, usize>,
    by_text: HashMap<String, usize>,
}

/// One call's place in the run.
#[derive(Clone, Copy)]
struct Sighting<'a> {
    own: &'a Attempt,
    position: usize,
    at: Time,
    is_by_maker: bool,
    is_objection: bool,
}

/// In the order in which they were raised.
pub fn track(drive: &RunLog) -> Vec<TrackedFinding> {
    let mut tracker = Tracker::default();
    for (position, own) in drive.attempts.iter().enumerate() {
        tracker.heed_operator(drive, position);
        if !own.is_rolled_back {
            tracker.follow(Sighting {
                own,
                position,
                at: drive.started,
                is_by_maker: false,
                is_objection: false,
            });
        }
    }
    tracker.heed_operator(drive, drive.attempts.len());
    tracker.all
}

/// The findings that a review leaves open, as they are tracked. `None` stands for one that is not.
pub fn opened_by<'t>(
    review: &Review,
    all: &'t [TrackedFinding],
    stage: Stage,
) -> Vec<Option<&'t TrackedFinding>> {
    let find = |own: &ReportedFinding| match &own.id {
        Some(id) => [set_apart(id, stage), id.clone()]
            .iter()
            .find_map(|id| all.iter().find(|known| known.id == *id)),
        None => all.iter().find(|known| known.text == own.text),
    };
    review
        .findings
        .iter()
        .filter(|own| own.status == FindingStatus::Open)
        .map(find)
        .collect()
}

impl Tracker {
    fn heed_operator(&mut self, drive: &RunLog, position: usize) {
        for (_, word) in drive
            .rulings
            .iter()
            .filter(|(before, _)| *before == position)
        {
            let (id, hold) = match word {
                Ruling::SentBack => {
                    let aside = self.all.iter_mut().filter(|known| known.is_set_aside());
                    aside
                        .for_each(|known| (known.hold, known.forgiven) = (None, known.refutations));
                    continue;
                }
                Ruling::Deferred { finding, .. } => (finding, Hold::Deferred),
                Ruling::Accepted(limit) => (&limit.finding, Hold::Accepted),
            };
            let named = self
                .all
                .iter_mut()
                .filter(|known| known.id == *id && known.is_open());
            named.for_each(|known| known.hold = Some(hold));
        }
    }

    fn follow(&mut self, mut seen: Sighting) {
        let own = seen.own;
        for (call, end) in own
            .calls
            .iter()
            .filter_map(|call| Some((call, call.end.as_ref()?)))
        {
            seen.at = call.began + chrono::TimeDelta::milliseconds(end.millis as i64);
            let (reported, is_by_maker, is_objection) = match &end.reply {
                CallReply::Answer(answer) => (&answer.findings, true, false),
                CallReply::Review(review) => (
                    &review.findings,
                    false,
                    review.verdict != ReviewVerdict::Pass,
                ),
                _ => continue,
            };
            reported.iter().for_each(|finding| {
                self.take(
                    finding,
                    &Sighting {
                        is_by_maker,
                        is_objection,
                        ..seen
                    },
                )
            });
        }
        for tested in own.checks() {
            let seen = Sighting {
                is_objection: !tested.is_flaky,
                ..seen
            };
            of_check(&tested)
                .into_iter()
                .for_each(|finding| self.take(&finding, &seen));
        }
        self.settle_escrow(&seen);
        if own.landing().is_some() {
            let answered = |known: &&mut TrackedFinding| {
                known.is_objection && known.stage == own.stage && known.is_active()
            };
            self.all
                .iter_mut()
                .filter(answered)
                .for_each(|known| known.close(FindingStatus::Fixed, &seen));
        }
    }

    fn settle_escrow(&mut self, seen: &Sighting) {
        let own = seen.own;
        let failed = own
            .checks()
            .into_iter()
            .find(|tested| !tested.exit.has_passed())
            .map(|tested| tested.exit);
        // An objection that names its findings has passed over the others.
        let is_reviewed = own.reviews().any(|review| match review.verdict {
            ReviewVerdict::Pass => !review.is_silent(),
            _ => !review.findings.is_empty(),
        });
        let is_checked = own.state != AttemptState::Open
            && failed.is_none()
            && !own.checks().is_empty()
            && own.reviews().next().is_none();
        let claimed: Vec<_> = self
            .all
            .iter_mut()
            .filter_map(|known| Some((known.claim()?, known)))
            .collect();
        let is_alone = claimed.len() == 1;
        for (claim, known) in claimed {
            let file = known
                .location
                .as_deref()
                .and_then(|place| place.split(':').next());
            let is_shown_up = |exit: &CommandExit| {
                is_alone
                    || file
                        .into_iter()
                        .chain([&*known.id])
                        .any(|name| exit.output.contains(name))
            };
            if own.landing().is_some() || is_reviewed || is_checked {
                known.close(claim, seen);
            } else if own.failure().is_some() && failed.is_some_and(is_shown_up) {
                known.refute(claim, seen);
            } else if own.is_discarded {
                known.hold = None;
            }
        }
    }

    fn take(&mut self, finding: &ReportedFinding, seen: &Sighting) {
        let at = self
            .find(finding, seen)
            .unwrap_or_else(|| self.add(finding, seen));
        let known = &mut self.all[at];
        match (finding.status, known.claim()) {
            (FindingStatus::Open, Some(claim)) if !seen.is_by_maker => known.refute(claim, seen),
            (FindingStatus::Open, _) => {
                known.hold.take_if(|hold| matches!(hold, Hold::Escrow(_)));
                (known.status, known.closed) = (FindingStatus::Open, None);
                known.is_objection &= seen.is_objection || known.stage != seen.own.stage;
            }
            (claim, _) if seen.is_by_maker && known.is_active() => {
                known.hold = Some(Hold::Escrow(claim));
                known.first_claimed_in.get_or_insert(seen.position);
            }
            _ if seen.is_by_maker => {}
            (status, _) => known.close(status, seen),
        }
        // Rating a finding lower is no way to be rid of it.
        known.severity = known.severity.into_iter().chain(finding.severity).min();
        known.location = finding.location.clone().or(known.location.take());
        known.tag = finding.tag.unwrap_or(known.tag);
        known.limited_in.extend(
            (finding.tag == Some(FindingTag::EnvLimit) && known.is_open()).then_some(seen.position),
        );
        let (old, new) = (std::mem::take(&mut known.advice), finding.advice.clone());
        let said = Some(finding.text.clone()).filter(|text| !text.is_empty());
        let diagnosis = new
            .diagnosis
            .or(said)
            .filter(|_| !seen.is_by_maker)
            .or(old.diagnosis);
        known.advice = Advice {
            diagnosis,
            instead: new.instead.or(old.instead),
            command: new.command.or(old.command),
        };
    }

    /// Two nodes may each call a finding of their own `F-1`, and one must not close the other's.
    fn find(&self, finding: &ReportedFinding, seen: &Sighting) -> Option<usize> {
        let Some(id) = &finding.id else {
            return self.by_text.get(&finding.text).copied();
        };
        let is_same = |at: &usize| {
            let known = &self.all[*at];
            let is_news = (finding.status == FindingStatus::Open && known.claim().is_none())
                || seen.own.in_lane;
            known.stage == seen.own.stage
                || finding.text.is_empty()
                || finding.text == known.text
                || !is_news
        };
        self.by_id
            .get(&set_apart(id, seen.own.stage))
            .or(self.by_id.get(id).filter(|at| is_same(at)))
            .copied()
    }

    fn add(&mut self, finding: &ReportedFinding, seen: &Sighting) -> usize {
        let unnamed = || {
            (self.all.len() + 1..)
                .map(|number| format!("U-{number}"))
                .find(|id| !self.by_id.contains_key(id))
        };
        let id = match &finding.id {
            Some(id) if self.by_id.contains_key(id) => set_apart(id, seen.own.stage),
            id => id.clone().or_else(unnamed).unwrap_or_default(),
        };
        self.by_id.insert(id.clone(), self.all.len());
        self.by_text.insert(finding.text.clone(), self.all.len());
        self.all.push(TrackedFinding {
            id,
            severity: None,
            status: FindingStatus::Open,
            hold: None,
            tag: FindingTag::Defect,
            text: finding.text.clone(),
            location: None,
            domain: finding.domain.clone(),
            advice: Advice::default(),
            stage: seen.own.stage,
            raised_at: seen.at,
            closed: None,
            refutations: 0,
            refuted_in: 0,
            limited_in: vec![],
            first_claimed_in: None,
            forgiven: 0,
            is_objection: seen.is_objection,
        });
        self.all.len() - 1
    }
}

/// A check that simply fails is the attempt's failure, and needs no finding.
pub fn of_check(tested: &CheckResult) -> Option<ReportedFinding> {
    let exit = tested.exit;
    let is_sign = |line: &&str| {
        let line = line.to_lowercase();
        SIGNS_OF_LIMITS.iter().any(|sign| line.contains(sign))
            || (exit.status == CommandStatus::Code(127) && line.contains("not found"))
    };
    let (tag, text) = match () {
        () if tested.is_flaky => (
            FindingTag::Flaky,
            format!(
                "`{}` failed, and then passed on the same files",
                exit.command
            ),
        ),
        () if exit.has_passed() => return None,
        () => (
            FindingTag::EnvLimit,
            format!(
                "`{}` cannot pass here: {}",
                exit.command,
                one_line(exit.output.lines().rfind(is_sign)?)
            ),
        ),
    };
    let id = format!(
        "{}-{}",
        tag.into_str().replace('_', "-"),
        &Fingerprint::of(&exit.command).to_string()[..4]
    );
    let text = truncate(&text, 600).into_owned();
    Some(ReportedFinding {
        id: Some(id),
        severity: Some(Severity::Medium),
        tag: Some(tag),
        ..ReportedFinding::open(text)
    })
}

fn set_apart(id: &str, stage: Stage) -> String {
    format!("{id}-n{}", stage.unwrap_or(0))
}
