//! Merges the findings of a run's files, which often repeat and update each other, into one list.

use std::collections::HashMap;
use std::sync::Arc;

use super::file::FileContent;
use crate::model::{Finding, Severity};
use crate::sources::names::FileRole;
use crate::sources::report::FileReport;

/// Returns each finding once, with the open and the gravest ones first.
///
/// `contents` must have the files with the most authority first, since a finding is kept as the
/// first file to name it gives it. Within that file, a later row updates an earlier one.
pub fn merge_findings(
    contents: &[&FileContent],
    artifact: Option<&FileReport>,
) -> Vec<Arc<Finding>> {
    let artifact_findings = artifact.map_or(&[][..], |artifact| &artifact.findings);
    let artifact_has_critical = artifact_findings.iter().any(|finding| is_critical(finding));

    let mut merged = MergedFindings::default();
    for content in contents {
        merged.file_start = merged.findings.len();
        for finding in &content.report.findings {
            if let Some(id) = matchable_id(finding) {
                merged.add_by_id(id, finding);
                continue;
            }
            // A finding without an id may be a repeat, so the artifact's list is taken to be the
            // whole. Only an open critical one is too grave to leave out.
            if content.name.role == FileRole::Artifact
                || artifact_findings.is_empty()
                || (finding.is_open_critical() && !artifact_has_critical)
            {
                merged.findings.push(finding.clone());
            }
        }
    }

    let mut findings = merged.findings;
    findings.sort_by_key(|finding| finding.order());
    findings
}

/// Returns the id by which other files may name the finding. An id such as `3` only numbers a row.
fn matchable_id(finding: &Finding) -> Option<&str> {
    finding
        .id
        .as_deref()
        .filter(|id| id.contains(char::is_alphabetic))
}

fn is_critical(finding: &Finding) -> bool {
    finding.severity == Some(Severity::Critical)
}

#[derive(Default)]
struct MergedFindings<'a> {
    findings: Vec<Arc<Finding>>,
    index_by_id: HashMap<&'a str, usize>,
    /// The index in `findings` at which those of the current file start.
    file_start: usize,
}

impl<'a> MergedFindings<'a> {
    fn add_by_id(&mut self, id: &'a str, finding: &Arc<Finding>) {
        let next_index = self.findings.len();
        let index = self.index_by_id.entry(id).or_insert(next_index);
        let Some(earlier) = self.findings.get_mut(*index) else {
            self.findings.push(finding.clone());
            return;
        };

        let is_from_same_file = *index >= self.file_start;
        if is_from_same_file && finding.status.is_some() {
            let earlier = Arc::make_mut(earlier);
            earlier.open = finding.open;
            earlier.status = finding.status.clone();
            earlier.severity = finding.severity.or(earlier.severity);
        } else if earlier.severity.is_none() {
            // The artifact's `F-1: still failing` takes its severity from where it was raised.
            Arc::make_mut(earlier).severity = finding.severity;
        } else if finding.is_open_critical() && !is_critical(earlier) {
            // Two files may each have an F-1, and a closed typo must not hide an open critical.
            *index = next_index;
            self.findings.push(finding.clone());
        }
    }
}
