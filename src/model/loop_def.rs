//! A loop as its file defines it.

/// The final confidence that a pass needs where the loop names none.
pub const DEFAULT_THRESHOLD: f64 = 0.85;

/// The confidence under which the protocol rejects one node's output.
pub const NODE_THRESHOLD: f64 = 0.70;

#[derive(Debug, Clone, PartialEq)]
pub struct LoopDef {
    pub id: String,
    pub title: String,
    pub threshold: f64,
    pub nodes: Vec<NodeDef>,
    /// Where the file was found.
    pub path: std::path::PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NodeDef {
    pub number: u32,
    pub title: String,
    pub parallel: bool,
}
