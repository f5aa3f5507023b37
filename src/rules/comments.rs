//! Works out what has become of the operator's comments on a gate's branch.

use std::sync::Arc;

use super::findings;
use crate::model::{
    Act, BranchReview, Comment, CommentState, Decision, EarlierLook, FindingStatus, Flag, FlagKind,
    Gate, GateKind, ObjectId, ReviewMark, ReviewMarkKind, ShownComment, TrackedFinding, count,
    list_some,
};

/// Fills in the gate's review, and flags the comments that were sent and are still open.
pub fn add(gate: &mut Gate, marks: &[ReviewMark], decisions: &[Arc<Decision>]) {
    let Some(work) = gate.work() else {
        return;
    };
    let on_branch = decisions
        .iter()
        .filter(|decision| !decision.undone && decision.branch.as_deref() == Some(&work.branch));
    // A branch's name may be used again after it was merged.
    let mut merged_at = None;
    let mut sent = Vec::new();
    let mut sent_back_at = None;
    for decision in on_branch {
        match &decision.act {
            Act::Approve { .. } => {
                merged_at = Some(decision.at);
                sent.clear();
                sent_back_at = None;
            }
            Act::Resume(resumption) => {
                sent.extend(&resumption.comments);
                if is_send_back(decision) && decision.commit.as_ref() != Some(&work.tip) {
                    sent_back_at = decision.commit.clone();
                }
            }
            _ => {}
        }
    }
    let marks = marks
        .iter()
        .filter(|mark| *mark.branch == *work.branch && Some(mark.at) > merged_at);

    let mut comments = Vec::new();
    if !sent.is_empty() {
        let tracked: Vec<_> = gate.run_logs().flat_map(findings::track).collect();
        comments.extend(sent.iter().map(|comment| with_outcome(comment, &tracked)));
    }
    for comment in written(marks.clone()) {
        if !sent.iter().any(|sent| sent.id == comment.id) {
            comments.push(ShownComment {
                comment: comment.clone(),
                state: CommentState::Unsent,
                answer: None,
            });
        }
    }
    let mut review = BranchReview {
        comments,
        earlier_look: sent_back_at.map(EarlierLook::SentBack),
        ..BranchReview::default()
    };
    add_reading(&mut review, marks, &work.tip);
    gate.review = review;

    let open = gate.review.in_state(CommentState::Open);
    let places: Vec<_> = open.map(Comment::place).collect();
    if !places.is_empty() {
        gate.flags.push(Flag {
            kind: FlagKind::OpenComment,
            text: format!(
                "{} of yours not shown to be met: {}",
                count(places.len(), "comment"),
                list_some(&places)
            ),
        });
    }
}

/// A run that is resumed from a halt has not been reviewed, so its whole diff is still news.
fn is_send_back(decision: &Decision) -> bool {
    let gate_kind = decision.gate.as_deref().and_then(|id| id.split('/').next());
    gate_kind == Some(GateKind::Merge.into_str())
}

/// Adds the files that were seen, and the commits that were looked at.
fn add_reading<'a>(
    review: &mut BranchReview,
    marks: impl Iterator<Item = &'a ReviewMark>,
    tip: &ObjectId,
) {
    for mark in marks {
        match &mark.kind {
            ReviewMarkKind::Seen(file) => {
                review.seen.insert(file.path.clone(), file.change);
            }
            ReviewMarkKind::Unseen(path) => {
                review.seen.remove(path);
            }
            ReviewMarkKind::Looked(commit) => {
                review.last_look = Some(commit.clone());
                if commit != tip {
                    review.earlier_look = Some(EarlierLook::Opened(commit.clone()));
                }
            }
            ReviewMarkKind::Comment(_) | ReviewMarkKind::Withdrawn(_) => {}
        }
    }
}

/// The comments that were written and not taken back, each in its latest wording.
pub fn written<'a>(marks: impl Iterator<Item = &'a ReviewMark>) -> Vec<&'a Comment> {
    let mut comments: Vec<&Comment> = Vec::new();
    for mark in marks {
        match &mark.kind {
            ReviewMarkKind::Comment(comment) => {
                match comments.iter_mut().find(|earlier| earlier.id == comment.id) {
                    Some(earlier) => *earlier = comment,
                    None => comments.push(comment),
                }
            }
            ReviewMarkKind::Withdrawn(id) => comments.retain(|comment| comment.id != *id),
            ReviewMarkKind::Seen(_) | ReviewMarkKind::Unseen(_) | ReviewMarkKind::Looked(_) => {}
        }
    }
    comments
}

fn with_outcome(comment: &Comment, tracked: &[TrackedFinding]) -> ShownComment {
    let finding = tracked
        .iter()
        .find(|finding| finding.is_comment && finding.id == comment.id);
    ShownComment {
        comment: comment.clone(),
        state: match finding.map(|finding| finding.status) {
            None => CommentState::Sent,
            Some(FindingStatus::Open) => CommentState::Open,
            Some(FindingStatus::Fixed) => CommentState::Met,
            Some(FindingStatus::Refuted) => CommentState::Declined,
        },
        answer: finding.and_then(|finding| finding.answer.clone()),
    }
}
