//! The ways in which an assertion can come to demand less, each with its words and its rating.

use strum::Display;

use crate::rules::weakening::rating;

/// How an assertion was loosened. Its text completes the sentence "an assertion of `name` ...".
#[derive(Debug, Clone, Copy, Display)]
pub enum Loosening {
    #[strum(to_string = "can no longer fail")]
    CannotFail,
    #[strum(to_string = "now compares only constants")]
    ComparesConstants,
    #[strum(to_string = "now compares a value with itself")]
    ComparesWithItself,
    #[strum(to_string = "no longer names the value")]
    ValueUnnamed,
    /// The value that it used to name was a trivial one, such as `0` or `None`.
    #[strum(to_string = "no longer names the value")]
    TrivialValueUnnamed,
    #[strum(to_string = "now accepts another outcome too")]
    AlternativeAdded,
    #[strum(to_string = "now holds for a part, a pattern or a range")]
    PartialMatch,
    #[strum(to_string = "now accepts any error")]
    AnyError,
    #[strum(to_string = "lost one of its conditions")]
    ConditionDropped,
    #[strum(to_string = "now compares only a part or a summary of the value")]
    ComparesSummary,
    #[strum(to_string = "now compares only a part of the value")]
    ComparesField,
    #[strum(to_string = "now accepts any value in one place")]
    WildcardAdded,
    #[strum(to_string = "now has a wider pattern")]
    WiderPattern,
    #[strum(to_string = "no longer says which error")]
    ErrorUnnamed,
    #[strum(to_string = "has a wider tolerance")]
    WiderTolerance,
    #[strum(to_string = "has an easier bound")]
    BoundMoved,
    /// The bound is the same, but a value that equals it passes.
    #[strum(to_string = "has an easier bound")]
    BoundMadeInclusive,
    #[strum(to_string = "now runs only under a condition")]
    MadeConditional,
    #[strum(to_string = "is no longer exact")]
    MadeApproximate,
    #[strum(to_string = "now accepts another error too")]
    ErrorAdded,
    #[strum(to_string = "now looks for less of the text")]
    ShorterText,
    #[strum(to_string = "is no longer strict")]
    NotStrict,
}

impl Loosening {
    pub fn rating(self) -> u8 {
        match self {
            Self::CannotFail | Self::ComparesConstants | Self::ComparesWithItself => {
                rating::CANNOT_FAIL
            }
            Self::ValueUnnamed => rating::VALUE_UNCHECKED,
            Self::AlternativeAdded | Self::PartialMatch | Self::AnyError => rating::MORE_OUTCOMES,
            Self::TrivialValueUnnamed
            | Self::ConditionDropped
            | Self::ComparesSummary
            | Self::ComparesField
            | Self::WildcardAdded
            | Self::WiderPattern
            | Self::ErrorUnnamed => rating::PARTLY_CHECKED,
            Self::WiderTolerance | Self::BoundMoved => rating::WIDER_MARGIN,
            Self::MadeConditional => rating::CONDITIONAL_ASSERTION,
            Self::MadeApproximate | Self::ErrorAdded | Self::ShorterText => {
                rating::NEAR_MISSES_ACCEPTED
            }
            Self::BoundMadeInclusive | Self::NotStrict => rating::EDGE_CASES_ACCEPTED,
        }
    }
}
