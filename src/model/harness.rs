//! Where a run stands according to its harness. A harness is another tool, such as humanize, that
//! drives the run and keeps its own state.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

use super::LoopDef;

/// What a harness's files say about one of its runs.
#[derive(Debug, Clone, PartialEq)]
pub struct HarnessState {
    /// The harness's phases, as the nodes of a loop.
    pub definition: Arc<LoopDef>,
    /// The name of the phase that the run is in.
    pub phase: String,
    pub round: u32,
    pub criteria: Option<CriteriaCount>,
    /// Why the run is stuck: the harness has counted a stall itself, or a question waits for a
    /// person.
    pub stall: Option<String>,
    /// A person ended the run, so its halt asks for no decision.
    pub was_cancelled: bool,
    /// The run has not ended, however long ago it last wrote.
    pub is_open: bool,
    /// The reason why the run cannot be resumed, if it cannot.
    pub dead_end: Option<&'static str>,
    pub state_file: Arc<Path>,
}

/// How many of a run's acceptance criteria are met.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct CriteriaCount {
    /// The number that are claimed to be met, including those that are verified.
    pub done: usize,
    /// The number that a reviewer has confirmed.
    pub verified: usize,
    pub total: usize,
}

/// What a reviewer says of a round that did not finish the work.
#[derive(Debug, Clone, Copy, PartialEq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "UPPERCASE", const_into_str)]
pub enum RoundProgress {
    Advanced,
    Stalled,
    Regressed,
    /// The reviewer said only that the work is not complete.
    #[strum(serialize = "not complete")]
    Unstated,
}
