//! Reads one file of a run's folder, and copes with an agent that is still writing it.

use std::path::Path;
use std::sync::Arc;

use chrono::TimeDelta;

use crate::model::{AttemptClaims, NodeState, Source, Time};
use crate::sources::files::{self, FileKind, FileSource, FileStamp, ListedFile};
use crate::sources::names::{FileRole, ReportFormat, ReportName};
use crate::sources::numbers::leading_node_numbers;
use crate::sources::report::{FileReport, ReportError};
use crate::sources::statement::resolve_verdict;
use crate::sources::text::plain_value;
use crate::sources::verdict;

/// One file of a run's folder, as it was last seen.
#[derive(Debug, Clone)]
pub struct FolderFile {
    pub path: Arc<Path>,
    pub kind: FileKind,
    /// What the file said when it was last whole.
    pub content: Option<Arc<FileContent>>,
    /// The reason why the file cannot be read.
    pub problem: Option<String>,
    /// The time since which the file has looked half written. It is set only during the grace
    /// period, in which no problem is reported.
    half_written_since: Option<Time>,
}

/// What a file's name and its text say.
#[derive(Debug)]
pub struct FileContent {
    pub name: ReportName,
    pub report: FileReport,
    /// What the file says of the attempt at its node, if it is a checkpoint.
    pub attempt: Option<Arc<AttemptClaims>>,
}

impl FolderFile {
    pub fn unread(entry: ListedFile) -> Self {
        Self {
            path: entry.path.into(),
            kind: entry.kind,
            content: None,
            problem: None,
            half_written_since: None,
        }
    }

    /// Returns whether the entry shows this very version of the file, which needs no other look.
    pub fn is_current(&self, entry: &ListedFile) -> bool {
        self.path.as_os_str() == entry.path.as_os_str()
            && self.kind == entry.kind
            && !self.looks_half_written()
    }

    pub fn looks_half_written(&self) -> bool {
        self.half_written_since.is_some()
    }

    /// Returns when the file was last written, if it is on disk.
    pub fn modified(&self) -> Option<Time> {
        match self.kind {
            FileKind::File {
                stamp: FileStamp::Disk { modified, .. },
                ..
            } => Some(modified),
            _ => None,
        }
    }

    /// Reads the file if it is Markdown or JSON. `previous` is the file as the last refresh saw it.
    ///
    /// A file that looks half written keeps its previous content, and is reported only if it stays
    /// so for the `grace_period`.
    pub fn read(
        &mut self,
        store: &impl FileSource,
        previous: Option<Self>,
        grace_period: TimeDelta,
        now: Time,
    ) {
        let Some(name) = ReportName::parse(&self.path) else {
            return;
        };
        let bytes = self.read_bytes(store);
        let ends_with_newline = bytes.as_ref().is_ok_and(|bytes| bytes.ends_with(b"\n"));
        let report = bytes
            .and_then(|bytes| FileReport::read(&files::decode(&bytes), name.format, &self.path));

        let unchanged_since = self.unchanged_since(previous.as_ref(), now);
        let previous_content = previous.and_then(|previous| previous.content);
        let may_be_half_written = match (&report, &previous_content) {
            (Err(error), _) => error.may_be_half_written,
            // Markdown has no closing mark. Where it is cut off, it ends in mid-line or lacks the
            // verdict that it had.
            (Ok(report), Some(previous)) if name.format == ReportFormat::Markdown => {
                let has_lost_verdict =
                    report.statements.is_empty() && !previous.report.statements.is_empty();
                !ends_with_newline || has_lost_verdict
            }
            (Ok(_), _) => false,
        };
        if may_be_half_written && unchanged_since.is_some_and(|since| now - since < grace_period) {
            self.content = previous_content;
            self.half_written_since = unchanged_since;
            return;
        }

        match report {
            Ok(report) => self.content = Some(Arc::new(FileContent::new(name, report, &self.path))),
            // A run may keep any data beside its reports, and loopdeck need not understand it.
            Err(_) if name.role == FileRole::Other && name.format == ReportFormat::Json => {}
            Err(error) => {
                self.problem = Some(error.cause);
                if may_be_half_written {
                    self.content = previous_content;
                }
            }
        }
    }

    fn read_bytes(&self, store: &impl FileSource) -> Result<Vec<u8>, ReportError> {
        let FileKind::File { size, .. } = self.kind else {
            return Err(ReportError::broken(files::SPECIAL_FILE_REASON));
        };
        store
            .read_listed(&self.path, size)
            .map_err(|error| ReportError::broken(error.to_string()))
    }

    /// Returns the start of this version's grace period. A modification time in the future counts
    /// as the time at which it was first seen, so that the period does end.
    fn unchanged_since(&self, previous: Option<&Self>, now: Time) -> Option<Time> {
        previous
            .filter(|previous| previous.kind == self.kind)
            .and_then(|previous| previous.half_written_since)
            .or(self.modified().map(|modified| modified.min(now)))
    }
}

impl FileContent {
    fn new(name: ReportName, mut report: FileReport, path: &Arc<Path>) -> Self {
        let attempt = if name.role == FileRole::Checkpoint {
            Some(Arc::new(take_attempt_claims(&name, &mut report, path)))
        } else {
            None
        };
        Self {
            name,
            report,
            attempt,
        }
    }
}

/// Returns what a checkpoint says of its node. It moves the status and the summary out of the
/// report, since they are the node's and not the run's.
fn take_attempt_claims(
    name: &ReportName,
    report: &mut FileReport,
    path: &Arc<Path>,
) -> AttemptClaims {
    let status = report.status.take();
    let result = resolve_verdict(report.statements.iter())
        .map(|verdict| verdict.words)
        .or(status);
    let state = result
        .as_deref()
        .map_or(NodeState::Done, verdict::node_state);
    let findings = if state == NodeState::Failed {
        report.findings[..].into()
    } else {
        Box::default()
    };

    AttemptClaims {
        title: node_title(report, name.format).or_else(|| name.slug.clone()),
        result,
        summary: report.summary.take(),
        confidence: report.confidence.clone(),
        cost_usd: report.cost_usd,
        findings,
        ..AttemptClaims::new(state, Source::new(path, 1), report.fingerprint)
    }
}

/// Returns the title that a checkpoint gives its node. The Markdown heading
/// `LOOP-01 node 2 - Queries` gives `Queries`.
fn node_title(report: &FileReport, format: ReportFormat) -> Option<String> {
    let title = report.title.as_deref()?;
    match format {
        ReportFormat::Json => Some(title.to_owned()),
        ReportFormat::Markdown => {
            let node_start = title.to_ascii_lowercase().find("node")?;
            let (_, after_numbers) = leading_node_numbers(&title[node_start..]);
            plain_value(after_numbers.trim_start_matches(|c: char| !c.is_alphanumeric()))
        }
    }
}
