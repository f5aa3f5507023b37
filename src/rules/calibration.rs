//! Stated confidence against what followed.

use strum::VariantArray;

use crate::model::{Act, Calibration, CalibrationGroup, Decision, Time, WorkOutcome};

/// One run whose work was decided on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub at: Time,
    pub stated: f64,
    pub sequel: WorkOutcome,
}

const BANDS: [(f64, &str); 5] = [
    (0.0, "under 0.70"),
    (0.70, "0.70 to 0.84"),
    (0.85, "0.85 to 0.89"),
    (0.90, "0.90 to 0.94"),
    (0.95, "0.95 and over"),
];

/// What a decision says of the runs that it names. Taking back a merge is the one undo that says anything.
pub fn sequel(decision: &Decision) -> Option<WorkOutcome> {
    match (&decision.act, decision.undone) {
        (Act::Approve { .. }, false) => Some(WorkOutcome::Approved),
        (Act::Approve { .. }, true) => Some(WorkOutcome::Reverted),
        (Act::Reject { .. }, false) => Some(WorkOutcome::Rejected),
        (Act::Rollback { .. }, false) => Some(WorkOutcome::RolledBack),
        _ => None,
    }
}

fn tally(label: String, samples: &[Sample]) -> CalibrationGroup {
    let [approved, rejected, rolled_back, reverted] = [0, 1, 2, 3].map(|at| {
        samples
            .iter()
            .filter(|own| own.sequel == WorkOutcome::VARIANTS[at])
            .count()
    });
    let (runs, stated) = (
        samples.len(),
        samples.iter().map(|own| own.stated).sum::<f64>(),
    );
    CalibrationGroup {
        label,
        runs,
        stated: stated / runs as f64,
        held: approved as f64 / runs as f64,
        approved,
        rejected,
        rolled_back,
        reverted,
    }
}

pub fn calibrate(mut samples: Vec<Sample>) -> Calibration {
    let band = |own: &Sample| {
        BANDS
            .iter()
            .rfind(|(from, _)| own.stated >= *from)
            .map_or("", |(_, label)| label)
    };
    let month = |own: &Sample| own.at.format("%Y-%m").to_string();
    samples.sort_by(|a, b| a.stated.total_cmp(&b.stated));
    let bands = samples
        .chunk_by(|a, b| band(a) == band(b))
        .map(|own| tally(band(&own[0]).into(), own))
        .collect();
    samples.sort_by_key(|own| own.at);
    let months = samples
        .chunk_by(|a, b| month(a) == month(b))
        .map(|own| tally(month(&own[0]), own))
        .collect();
    Calibration {
        overall: (!samples.is_empty()).then(|| tally("all".into(), &samples)),
        bands,
        months,
    }
}
