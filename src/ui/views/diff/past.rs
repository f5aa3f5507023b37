//! Reads what a review needs from the earlier commits of its branch.

use std::collections::HashMap;

use crate::Result;
use crate::board::Project;
use crate::git::since;
use crate::model::{Changes, Comment, Merge, ObjectId, TracedLine};

#[derive(Debug, Clone, PartialEq)]
pub struct PastQuery {
    pub work: Merge,
    /// The commit at which the operator last looked.
    pub earlier: Option<ObjectId>,
    /// The comments that were made at other commits.
    pub comments: Vec<Comment>,
}

#[derive(Debug, Default)]
pub struct Past {
    /// What has changed since the earlier commit, if one was asked for.
    pub changes: Option<Result<Changes>>,
    /// Where the lines of the comments are now, by the comment's id.
    pub traces: HashMap<String, TracedLine>,
}

impl PastQuery {
    /// This reads the repository, so the driver calls it on another thread.
    pub fn read(&self, project: &Project) -> Past {
        let mut past = Past {
            changes: self
                .earlier
                .as_ref()
                .map(|earlier| self.changes_since(project, earlier)),
            ..Past::default()
        };
        if let Ok(repo) = project.location.open() {
            for comment in &self.comments {
                if let Some(trace) = since::trace(&repo, comment, &self.work.tip) {
                    past.traces.insert(comment.id.clone(), trace);
                }
            }
        }
        past
    }

    fn changes_since(&self, project: &Project, earlier: &ObjectId) -> Result<Changes> {
        let repo = project.location.open()?;
        let dirs = project.settings()?.state_dirs;
        Ok(Changes {
            files: since::changes(&repo, &dirs, &self.work, earlier)?,
            ..Changes::default()
        })
    }
}
