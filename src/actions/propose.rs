//! Pushes a merge gate's exact commit, and opens a pull request through `gh` with the brief as its
//! text.

use std::io::{Seek, Write};
use std::path::Path;
use std::sync::Arc;

use super::shared::action::{AffectedRuns, Confirmation, Done, PlannedAction};
use super::shared::forge::{self, GH_TIME_LIMIT};
use super::shared::gate;
use super::shared::session::{DecisionSession, RECORDED_WIDTH};
use crate::board::Project;
use crate::git::program::Git;
use crate::git::{Repo, refs};
use crate::model::{
    Act, Board, Changes, Evidence, FlagKind, Gate, HIDDEN_CHECK, Merge, one_line, truncate,
};
use crate::pages::{Page, Role, brief, span};
use crate::process::{self, ProgramOutput};
use crate::{Error, Result, clock, secrets};

const MAX_TITLE_CHARS: usize = 120;

/// GitHub takes a text of 65,536 characters, which must hold the operator's note too.
const MAX_BRIEF_CHARS: usize = 60_000;

/// Markdown takes no shorter run of backticks as a fence.
const MIN_FENCE_CHARS: usize = 3;

#[derive(Debug)]
pub(super) struct OpenPullRequest {
    gate: Arc<Gate>,
    merge: Merge,
    remote: String,
    /// If the changes cannot be read, the brief says why.
    changes: Result<Changes>,
}

impl OpenPullRequest {
    pub(super) fn prepare(project: &Project, gate: &Arc<Gate>) -> Result<Self> {
        let Some(merge) = gate.merge() else {
            let cause = format!("{} is not at a merge gate", gate.name());
            return Err(Error::new(cause));
        };
        if gate.is_in_review() {
            let proposal = gate.proposal.as_ref();
            let cause = match proposal.and_then(|proposal| proposal.link.as_ref()) {
                Some(link) => format!("{} is in review at {link}", merge.branch),
                None => format!("{} is in review", merge.branch),
            };
            let hint = "merge it there, and the gate closes after the next fetch";
            return Err(Error::new(cause).hint(hint));
        }
        let Some(remote) = project.location.open()?.push_remote(&merge.base)? else {
            return Err(Error::new("there is no remote to push to")
                .hint("add one with `git remote add origin URL`, or set remote.pushDefault"));
        };
        forge::require_gh()?;

        Ok(Self {
            gate: gate.clone(),
            merge: merge.clone(),
            remote,
            changes: project.changes(merge),
        })
    }

    /// Writes the brief as others are to read it.
    fn write_public_brief(&self, page: &mut Page) {
        let mut gate = Gate::clone(&self.gate);
        // What the brief says of an earlier pull request would be out of date on the new one.
        gate.proposal = None;
        // A check's output may give away the operator's home folder, or the hidden check.
        let home = std::env::home_dir().filter(|home| home.parent().is_some());
        let Evidence {
            checks,
            merged_checks,
            proof,
            ..
        } = &mut gate.evidence;
        let exits = checks
            .iter_mut()
            .chain(merged_checks)
            .map(|check| &mut check.exit);
        for exit in exits.chain(proof.iter_mut().flat_map(|proof| &mut proof.put_back)) {
            if exit.command == HIDDEN_CHECK {
                exit.output.clear();
            } else if let Some(home) = &home {
                exit.output = exit.output.replace(&*home.to_string_lossy(), "~");
            }
        }
        brief::brief(page, &gate, Some(&self.changes), clock::now());
    }

    /// The title is a driven run's, or else the branch's name.
    fn title(&self) -> String {
        let title = self.gate.title().unwrap_or(&self.merge.branch);
        truncate(&one_line(title), MAX_TITLE_CHARS).into_owned()
    }

    /// The brief goes in a code fence, where a run's words mention nobody, close no issue and load
    /// no image.
    fn body(&self, note: &str) -> String {
        let mut page = Page::new(RECORDED_WIDTH);
        self.write_public_brief(&mut page);
        let brief = truncate(&page.to_string(), MAX_BRIEF_CHARS).into_owned();

        let fence = fence_for(&brief);
        let body = format!("{note}\n\n{fence}text\n{}\n{fence}\n", brief.trim_end());
        secrets::mask(body.trim_start()).into_owned()
    }

    fn push(&self, root: &Path) -> Result<()> {
        let refspec = format!("{}:{}", self.merge.tip, refs::local_ref(&self.merge.branch));
        let push = Git::at(root).args(["push", "--no-follow-tags", "--", &self.remote, &refspec]);
        push.run().map_err(|error| {
            Error::new(format!("the push failed\n{}", error.cause))
                .hint("no pull request was opened")
        })?;
        Ok(())
    }

    /// Pushes the records of the gate's runs, from which other clones show them.
    fn push_records(&self, repo: &Repo, root: &Path) -> Result<()> {
        let mut names: Vec<_> = self
            .gate
            .runs
            .iter()
            .map(|run| refs::records_ref(run.id()))
            .collect();
        names.retain(|name| repo.tip(name).is_some());
        if !names.is_empty() {
            let push = Git::at(root).args([
                "push",
                "--no-follow-tags",
                "--no-verify",
                "--",
                &self.remote,
            ]);
            push.args(names).run()?;
        }
        Ok(())
    }

    /// Opens the pull request and returns its address. One that is open already gets the new text.
    fn create_or_update(&self, root: &Path, note: &str) -> Result<Option<String>> {
        let body = self.body(note);
        let head = format!("--head={}", self.merge.branch);
        let base = format!("--base={}", self.merge.base);
        let title = format!("--title={}", self.title());
        let mut output = run_gh_pr(root, &["create", &head, &base, &title], &body)?;

        let existing = last_link(&output.stderr).filter(|link| {
            link.starts_with("http") && output.last_lines().contains("already exists")
        });
        if let Some(link) = &existing {
            output = run_gh_pr(root, &["edit", link], &body)?;
        }
        if !output.status.success() {
            let details = output.last_lines();
            let cause = format!("the branch was pushed, and then gh failed\n{details}");
            return Err(Error::new(cause).hint("put that right, and try again"));
        }
        Ok(existing.or_else(|| last_link(&output.stdout)))
    }
}

impl PlannedAction for OpenPullRequest {
    fn question(&self) -> String {
        let doubt = if self.gate.has_flag(FlagKind::Secret) {
            ", although it holds a secret"
        } else {
            ""
        };
        format!(
            "Push {} at {} to {}, and open a pull request into {}{doubt}?",
            self.merge.branch,
            self.merge.tip.short(),
            self.remote,
            self.merge.base
        )
    }

    fn fill_page(&self, page: &mut Page) {
        let remote = &self.remote;
        let caution = format!(
            "The brief below becomes its text, and a driven run's records are pushed too, for all who can read {remote}."
        );
        page.line([span(caution, Role::Warn)]);
        page.gap();
        self.write_public_brief(page);
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        let affected = AffectedRuns {
            branch: Some(&self.merge.branch),
            ..AffectedRuns::default()
        };
        affected.live_warnings(project, board)
    }

    fn needs_terminal(&self, _project: &Project) -> bool {
        true
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        gate::require_unchanged(&session, &self.gate)?;

        let remote = self.remote.clone();
        let decision = gate::decision(&session, &self.gate, Act::Propose { remote });
        let root = &session.project.location.root;
        let link = session.record_linked_effect(&decision, || {
            self.push(root)?;
            self.create_or_update(root, session.note)
        })?;

        let branch = &self.merge.branch;
        let mut message = match link {
            Some(link) => format!("{branch} is in review: {link}"),
            None => format!("{branch} is in review."),
        };
        if let Err(error) = self.push_records(session.repo()?, root) {
            message += &format!(
                " Its records could not be pushed: {}",
                one_line(&error.cause)
            );
        }
        Ok(message.into())
    }
}

/// Makes a fence that no run of backticks in the text can close.
fn fence_for(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(MIN_FENCE_CHARS.max(longest_run + 1))
}

/// Runs `gh pr` with these arguments, and gives it `body` as the pull request's text.
fn run_gh_pr(root: &Path, args: &[&str], body: &str) -> Result<ProgramOutput> {
    let mut body_file = tempfile::tempfile()?;
    body_file.write_all(body.as_bytes())?;
    body_file.rewind()?;

    let mut gh = forge::gh(root);
    gh.stdin(body_file);
    gh.arg("pr").args(args).arg("--body-file=-");
    process::run(&mut gh, GH_TIME_LIMIT)
}

fn last_link(output: &[u8]) -> Option<String> {
    String::from_utf8_lossy(output)
        .split_whitespace()
        .rfind(|word| word.contains("://"))
        .map(one_line)
}
