//! Where a run stands, by the word of a harness that keeps its own state.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use strum::{Display, IntoStaticStr, VariantArray};

use super::LoopDef;

#[derive(Debug, Clone, PartialEq)]
pub struct HarnessState {
    /// Its phases, as nodes.
    pub definition: Arc<LoopDef>,
    pub phase: String,
    pub round: u32,
    pub criteria: Option<CriteriaCount>,
    /// A stall that the harness has counted itself, or a question that waits for a person.
    pub stall: Option<String>,
    /// A person ended it, so its halt asks for no decision.
    pub was_cancelled: bool,
    /// It has not ended, however long ago it last wrote.
    pub is_open: bool,
    /// Why it cannot be taken up again, if it cannot.
    pub dead_end: Option<&'static str>,
    pub state_file: Arc<Path>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct CriteriaCount {
    /// Claimed or verified.
    pub done: usize,
    /// A reviewer has borne these out.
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
    #[strum(serialize = "not complete")]
    Unstated,
}
