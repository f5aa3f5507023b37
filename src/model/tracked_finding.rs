//! A finding of a driven run, with its history. `rules::findings` works these out from the run's log.

use super::{Advice, AttemptId, FindingStatus, FindingTag, ProposedWork, Severity, Stage, Time};

/// Why a finding is still open although the maker is not simply to fix it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hold {
    /// The maker says that it is fixed, or that it is no fault. It stays open until a check or a
    /// reviewer agrees. Users see this as "fix in escrow".
    Claimed(FindingStatus),
    /// Its fixes kept failing, so it is set aside for the operator to clarify.
    Clarify,
    /// It is minor or disputed and would not close, so it is set aside.
    WontFix,
    /// The operator has let the run go on without it.
    Deferred,
    /// The operator has accepted it as a limit of this machine.
    Accepted,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TrackedFinding {
    pub id: String,
    /// The gravest severity that anyone has given it.
    pub severity: Option<Severity>,
    pub status: FindingStatus,
    pub hold: Option<Hold>,
    pub tag: FindingTag,
    pub text: String,
    /// Where it is, as `file:line`.
    pub location: Option<String>,
    pub domain: Option<String>,
    pub advice: Advice,
    pub work: Option<ProposedWork>,
    /// The stage at which it was raised.
    pub stage: Stage,
    pub raised_at: Time,
    pub closed: Option<FindingClosure>,
    /// How many of its fixes a check or a reviewer has shown not to work.
    pub failed_fixes: u32,
    /// The attempt in which the last such fix failed.
    pub last_failed_fix: Option<AttemptId>,
    /// How many fixes had failed when the operator last sent it back. Those no longer set it aside.
    pub forgiven_fixes: u32,
    /// The attempts that found it to be a limit of this machine.
    pub limit_seen_in: Vec<AttemptId>,
    /// The attempt whose maker first said that it was closed.
    pub first_claimed_in: Option<AttemptId>,
    /// It is a reviewer's objection or a failed check, and so closes when its node's work lands.
    pub closes_with_its_node: bool,
    /// It is one of the operator's comments, which only a review can close.
    pub is_comment: bool,
    /// What a maker last said of it.
    pub answer: Option<String>,
}

/// When a finding was closed, and by which attempt.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FindingClosure {
    pub at: Time,
    pub by: AttemptId,
}

impl TrackedFinding {
    pub fn is_open(&self) -> bool {
        self.status == FindingStatus::Open
    }

    /// Whether it is open and the maker's to work on.
    pub fn is_active(&self) -> bool {
        self.is_open() && matches!(self.hold, None | Some(Hold::Claimed(_)))
    }

    /// Whether loopdeck has stopped asking the maker to fix it.
    pub fn is_set_aside(&self) -> bool {
        matches!(self.hold, Some(Hold::Clarify | Hold::WontFix))
    }

    /// Whether the operator has let the run go on without it.
    pub fn is_waived(&self) -> bool {
        matches!(self.hold, Some(Hold::Deferred | Hold::Accepted))
    }

    pub fn was_closed_by(&self, attempt: AttemptId) -> bool {
        self.closed.is_some_and(|closure| closure.by == attempt)
    }

    /// The status that the maker says it has, while nothing has yet confirmed that.
    pub fn claimed_status(&self) -> Option<FindingStatus> {
        match self.hold {
            Some(Hold::Claimed(status)) => Some(status),
            _ => None,
        }
    }

    /// The file that its location names.
    pub fn file(&self) -> Option<&str> {
        self.location.as_deref()?.split(':').next()
    }

    /// Its status and its hold together, in the words that users read.
    pub fn status_text(&self) -> &'static str {
        match self.hold {
            None => self.status.into_str(),
            Some(Hold::Claimed(_)) => "open, fix in escrow",
            Some(Hold::Clarify) => "open, set aside to clarify",
            Some(Hold::WontFix) => "open, set aside as won't-fix",
            Some(Hold::Deferred) => "open, deferred",
            Some(Hold::Accepted) => "open, a limit of the environment",
        }
    }
}
