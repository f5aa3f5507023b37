//! The items that a `For each` node works through. `Item` and `ItemSource` are stored: see
//! docs/reference/stored-state.md.

use serde::{Deserialize, Serialize};

use super::{Attempt, Stage};

/// No list may have more items than this.
pub const MAX_LISTED_ITEMS: usize = 200;

/// Where a node's items come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemSource {
    /// The answer of this earlier node lists them.
    Node(u32),
    OpenFindings,
    /// Each line that this command prints is one.
    Lines(String),
}

/// One piece of a node's work. In a node's list, its id is its own, and it stands below all that it
/// needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub task: String,
    /// The ids of the items that must land first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// The patterns of the only paths that it may change, if it has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The name of a listed loop, and never a path.
    #[serde(rename = "loop", default, skip_serializing_if = "Option::is_none")]
    pub loop_name: Option<String>,
    /// It was made from the finding that has its id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_finding: bool,
}

/// How far an item has come.
#[derive(Debug, Clone, Copy)]
pub struct ItemProgress<'a> {
    pub item: &'a Item,
    pub stage: Stage,
    pub state: ItemProgressState,
    pub latest: Option<&'a Attempt>,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ItemProgressState {
    /// An item that it needs has yet to land.
    Waiting,
    /// It may be worked on, or is.
    Open,
    Done,
    /// It has failed, and has left nothing on the branch.
    SetAside,
    /// An item that it needs was set aside, so it is too.
    Stranded,
}

impl ItemProgressState {
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Waiting | Self::Open)
    }

    pub fn is_set_aside(self) -> bool {
        matches!(self, Self::SetAside | Self::Stranded)
    }
}
