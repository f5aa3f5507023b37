//! Compares the confidence that runs stated with what became of their work.

use crate::model::{Act, Calibration, CalibrationGroup, Decision, Time, WorkOutcome};

/// One run whose work was decided on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CalibrationSample {
    pub at: Time,
    /// The confidence that the run stated.
    pub stated: f64,
    /// What became of its work.
    pub work_outcome: WorkOutcome,
}

/// The bands of confidence, each with its lowest score and its label.
const BANDS: [(f64, &str); 5] = [
    (0.0, "under 0.70"),
    (0.70, "0.70 to 0.84"),
    (0.85, "0.85 to 0.89"),
    (0.90, "0.90 to 0.94"),
    (0.95, "0.95 and over"),
];

/// Returns what a decision made of the work of the runs that it names. A decision that was undone
/// says nothing about the work, unless it was a merge.
pub fn work_outcome(decision: &Decision) -> Option<WorkOutcome> {
    match decision.act {
        Act::Approve { .. } if decision.undone => Some(WorkOutcome::Reverted),
        _ if decision.undone => None,
        Act::Approve { .. } => Some(WorkOutcome::Approved),
        Act::Reject { .. } => Some(WorkOutcome::Rejected),
        Act::Rollback { .. } => Some(WorkOutcome::RolledBack),
        _ => None,
    }
}

/// Sums up the samples as a whole, by band of confidence, and by month.
pub fn calibrate(mut samples: Vec<CalibrationSample>) -> Calibration {
    if samples.is_empty() {
        return Calibration::default();
    }

    samples.sort_by(|a, b| a.stated.total_cmp(&b.stated));
    let bands = groups_by(&samples, band_label);

    samples.sort_by_key(|sample| sample.at);
    let months = groups_by(&samples, |sample| sample.at.format("%Y-%m").to_string());

    Calibration {
        overall: Some(group("all".into(), &samples)),
        bands,
        months,
    }
}

fn band_label(sample: &CalibrationSample) -> &'static str {
    BANDS
        .iter()
        .rfind(|(lowest, _)| sample.stated >= *lowest)
        .map_or("", |(_, label)| label)
}

/// Makes one group of each stretch of samples that have the same label.
fn groups_by<L>(
    samples: &[CalibrationSample],
    label: impl Fn(&CalibrationSample) -> L,
) -> Vec<CalibrationGroup>
where
    L: PartialEq + Into<String>,
{
    samples
        .chunk_by(|a, b| label(a) == label(b))
        .map(|members| group(label(&members[0]).into(), members))
        .collect()
}

fn group(label: String, samples: &[CalibrationSample]) -> CalibrationGroup {
    let count = |outcome| {
        samples
            .iter()
            .filter(|sample| sample.work_outcome == outcome)
            .count()
    };
    let runs = samples.len();
    let approved = count(WorkOutcome::Approved);
    let total_stated: f64 = samples.iter().map(|sample| sample.stated).sum();
    CalibrationGroup {
        label,
        runs,
        stated: total_stated / runs as f64,
        held: approved as f64 / runs as f64,
        approved,
        rejected: count(WorkOutcome::Rejected),
        rolled_back: count(WorkOutcome::RolledBack),
        reverted: count(WorkOutcome::Reverted),
    }
}
