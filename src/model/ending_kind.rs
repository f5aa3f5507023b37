//! The ways in which a driven run can end, in the operator's words. Records and JSON have the
//! protocol's codes, such as `HALTED-Approval`, which [`Ending::verdict`] writes.

use super::Ending;

/// An [`Ending`] without its details.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EndingKind {
    Passed,
    Qualified,
    Failed,
    Halted,
    Asks,
    Capped,
    Waits,
    Stopped,
    RolledBack,
}

impl EndingKind {
    pub fn of(ending: &Ending) -> Self {
        match ending {
            Ending::Passed(reservations) if reservations.is_empty() => Self::Passed,
            Ending::Passed(_) => Self::Qualified,
            Ending::Failed(_) => Self::Failed,
            Ending::Halted { .. } => Self::Halted,
            Ending::Asks(_) => Self::Asks,
            Ending::Capped(_) => Self::Capped,
            Ending::Waits(_) => Self::Waits,
            Ending::Stopped => Self::Stopped,
            Ending::RolledBack => Self::RolledBack,
        }
    }

    /// Reads a code back, since that is all that a ledger row keeps of an ending.
    pub fn from_code(code: &str) -> Option<Self> {
        match code.split_once('-') {
            None if code == "PASS" => Some(Self::Passed),
            None if code == "FAIL" => Some(Self::Failed),
            Some(("PASS", _)) => Some(Self::Qualified),
            Some(("HALTED", "Approval")) => Some(Self::Asks),
            Some(("HALTED", "Budget")) => Some(Self::Capped),
            Some(("HALTED", "Child")) => Some(Self::Waits),
            Some(("HALTED", "Stopped")) => Some(Self::Stopped),
            Some(("HALTED", "Rolled Back")) => Some(Self::RolledBack),
            Some(("HALTED", _)) => Some(Self::Halted),
            _ => None,
        }
    }

    /// Words that can follow the run's name.
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Qualified => "passed with reservations",
            Self::Failed => "failed",
            Self::Halted => "halted",
            Self::Asks => "waits for your approval",
            Self::Capped => "reached its cap",
            Self::Waits => "waits for a child run",
            Self::Stopped => "was stopped",
            Self::RolledBack => "was rolled back",
        }
    }

    /// The words for an ending that the run has since left behind.
    pub fn past_words(self) -> &'static str {
        match self {
            Self::Asks => "asked for your approval",
            Self::Waits => "waited for a child run",
            _ => self.words(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        ApprovalClass, ApprovalNeed, Cap, CapReached, CapScope, Failure, FailureClass, Reservation,
        Stage, StepApproval,
    };

    #[test]
    fn every_code_reads_back_as_its_kind() {
        let stage = Stage::Node(1);
        let endings = [
            Ending::Passed(vec![]),
            Ending::Passed(vec![Reservation::NoCheck, Reservation::FlakyCheck]),
            Ending::Failed("no".into()),
            Ending::Halted {
                stage,
                why: "failed".into(),
                failure: Failure::new(FailureClass::Logic, "no"),
                limit: None,
            },
            Ending::Asks(StepApproval {
                stage,
                need: ApprovalNeed {
                    class: ApprovalClass::Operator,
                    why: "it says so".into(),
                },
                is_before: true,
                is_question: false,
            }),
            Ending::Capped(CapReached {
                scope: CapScope::Run,
                cap: Cap::RUN,
                spent: 10.0,
            }),
            Ending::Waits("it asks".into()),
            Ending::Stopped,
            Ending::RolledBack,
        ];
        for ending in endings {
            let kind = EndingKind::from_code(&ending.verdict());
            assert_eq!(kind, Some(EndingKind::of(&ending)));
        }
    }
}
