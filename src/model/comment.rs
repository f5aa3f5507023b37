//! The operator's comments on the lines of a branch's diff.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::SerializeDisplay;
use strum::{Display, IntoStaticStr};

use super::{Fingerprint, ObjectId, Time};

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
    /// The lines are ones that the branch removes, so their numbers are those of the older file.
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
    Seen(SeenFile),
    /// The file with this path no longer counts as seen.
    Unseen(String),
    /// The operator has opened the diff at this commit.
    Looked(ObjectId),
}

/// A file that the operator has marked as seen. The mark holds only for this change to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SeenFile {
    pub path: String,
    pub change: Fingerprint,
}

/// An earlier commit of a branch, with which the operator is acquainted.
#[derive(Debug, Clone, PartialEq)]
pub enum EarlierLook {
    Opened(ObjectId),
    /// No look is on record, but they sent the work back at this commit.
    SentBack(ObjectId),
}

impl EarlierLook {
    pub fn commit(&self) -> &ObjectId {
        let (Self::Opened(commit) | Self::SentBack(commit)) = self;
        commit
    }
}

/// Where the last line of a comment is in a later commit.
#[derive(Debug, Clone, PartialEq)]
pub struct TracedLine {
    pub path: PathBuf,
    /// For a line that is gone, this is the line before it, or 0 at the top of the file.
    pub number: u32,
    /// Some of the comment's lines have been changed or removed.
    pub is_rewritten: bool,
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
    /// The change that was marked as seen, by the file's path.
    pub seen: HashMap<String, Fingerprint>,
    /// The commit at which the diff was last opened.
    pub last_look: Option<ObjectId>,
    /// The last look at a commit other than the branch's tip.
    pub earlier_look: Option<EarlierLook>,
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
