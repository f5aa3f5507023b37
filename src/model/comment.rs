//! The operator's comments on the lines of a branch's diff.

use serde::{Deserialize, Serialize};
use serde_with::SerializeDisplay;
use strum::{Display, IntoStaticStr};

use super::{ObjectId, Time};

/// A comment as it is stored: see docs/reference/stored-state.md.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// It counts the branch's comments, as in `C-1`, and is also the id of the comment's finding.
    pub id: String,
    /// The commit whose diff was on screen.
    pub commit: ObjectId,
    pub path: String,
    pub line: u32,
    /// This equals `line`, unless the comment is on a range.
    pub last_line: u32,
    /// The lines are ones that the branch removes, so their numbers are those of the base's file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_on_removed: bool,
    /// The text of the lines, by which they can be found again after they have moved.
    pub quote: String,
    pub text: String,
}

impl Comment {
    /// Returns `cart.py:12` or `cart.py:12-14`.
    pub fn place(&self) -> String {
        if self.last_line > self.line {
            format!("{}:{}-{}", self.path, self.line, self.last_line)
        } else {
            format!("{}:{}", self.path, self.line)
        }
    }
}

/// Something that the operator has noted while reviewing a branch. The journal keeps these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReviewMark {
    pub at: Time,
    pub branch: String,
    #[serde(flatten)]
    pub kind: ReviewMarkKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewMarkKind {
    /// It takes the place of any unsent comment with the same id.
    Comment(Comment),
    /// The unsent comment with this id is taken back.
    Withdrawn(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, IntoStaticStr, SerializeDisplay)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum CommentState {
    /// It goes to the maker when the work is next sent back.
    Unsent,
    /// It went to the operator's own agent, so loopdeck cannot tell what became of it.
    Sent,
    /// A maker has had it, and no review has shown it to be met.
    Open,
    Met,
    /// The maker has said why nothing should change, and the reviewer has agreed.
    Declined,
}

/// A comment, and what has become of it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ShownComment {
    #[serde(flatten)]
    pub comment: Comment,
    pub state: CommentState,
    /// What a maker last said of it.
    pub answer: Option<String>,
}

/// How far the operator's review of a branch has come.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct BranchReview {
    /// The comments, oldest first.
    pub comments: Vec<ShownComment>,
}

impl BranchReview {
    pub fn in_state(&self, state: CommentState) -> impl Iterator<Item = &Comment> {
        let in_state = self
            .comments
            .iter()
            .filter(move |shown| shown.state == state);
        in_state.map(|shown| &shown.comment)
    }
}
