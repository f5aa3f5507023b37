//! Approves a merge gate: merges the commit that was shown into the base.

use std::path::Path;
use std::sync::Arc;

use super::shared::action::{
    AffectedRuns, Confirmation, Done, NotePrompt, PlannedAction, signs_commits,
};
use super::shared::checks::{CheckCommands, CheckRequest, CheckSubject};
use super::shared::gate;
use super::shared::session::DecisionSession;
use crate::board::Project;
use crate::config::RecordsPlace;
use crate::git::{self, Repo, edits, refs};
use crate::kernel::RepoContext;
use crate::kernel::check::{ProjectCommands, call_outside_run};
use crate::model::{
    Act, Board, Changes, Decision, FlagKind, Gate, HIDDEN_CHECK, Merge, ObjectId, RefMove, count,
};
use crate::pages::text::clean;
use crate::pages::{Page, brief};
use crate::process::Cancel;
use crate::record::files;
use crate::room::Subject;
use crate::room::hooks::{HookVerdict, PlannedCommit};
use crate::{Error, Result, clock, secrets};

/// The question mentions the first of these flags that the gate has.
const DOUBTS: [(FlagKind, &str); 7] = [
    (FlagKind::Secret, ", although it holds a secret"),
    (FlagKind::CheckFailed, ", although its check failed"),
    (FlagKind::UnmetCriterion, ", although its contract is unmet"),
    (FlagKind::WeakenedTest, ", although it weakens the tests"),
    (
        FlagKind::ChangedTest,
        ", although it changed its tests to pass",
    ),
    (FlagKind::NoFix, ", although it fixes nothing"),
    (FlagKind::FewerTests, ", although it runs fewer tests"),
];

#[derive(Debug)]
pub(super) struct MergeBranch {
    gate: Arc<Gate>,
    merge: Merge,
    /// If the changes cannot be read, the brief says why.
    changes: Result<Changes>,
    /// The hooks need it too.
    setup: Option<String>,
    check_first: Option<CheckRequest>,
}

impl MergeBranch {
    pub(super) fn prepare(
        project: &Project,
        board: &Board,
        gate: &Arc<Gate>,
        merge: &Merge,
    ) -> Result<Self> {
        let (_, found) = CheckCommands::for_gate(project, board, gate)?;
        // Nobody has chosen a proposal, so it is not run.
        let commands = if found.is_proposal {
            ProjectCommands::default()
        } else {
            found.commands
        };
        let changes = project.changes(merge);
        let has_conflicts = changes
            .as_ref()
            .is_ok_and(|changes| !changes.conflicts.is_empty());
        let setup = commands.setup.clone();
        let check_first = lacks_merged_check(gate, &commands).then(|| CheckRequest {
            subject: CheckSubject::Merge(gate.id.clone()),
            commands,
        });
        // Git may merge what the preview expects to conflict, and that must be checked like the rest.
        let cannot_merge = has_conflicts
            && git::merge::try_merge(
                &project.location.open()?,
                &project.settings()?.state_dirs,
                merge,
            )?
            .is_err();
        Ok(Self {
            gate: gate.clone(),
            merge: merge.clone(),
            changes,
            setup,
            check_first: check_first.filter(|_| !cannot_merge),
        })
    }

    fn require_green_merge(&self, project: &Project) -> Result<()> {
        let Some(request) = &self.check_first else {
            return Ok(());
        };
        if !request.run_in_own_process(project)?.passed {
            return Err(Error::stale("the merged result fails its check"));
        }
        Ok(())
    }

    /// Has the base's hooks look at the merge, and returns the message that they accept.
    fn run_hooks(
        &self,
        context: &RepoContext,
        tree: &ObjectId,
        messages: &[String],
    ) -> Result<String> {
        let merge = &self.merge;
        if !context.has_hooks(&merge.base_tip, true) {
            return Ok(messages[0].clone());
        }
        let room = context.clean_room(&merge.base_tip, self.setup.clone())?;
        let commit = PlannedCommit {
            subject: Subject {
                head: merge.base_tip.clone(),
                tree: tree.clone(),
            },
            merged: Some(&merge.tip),
            messages,
        };
        let never = Cancel::new()?;
        let (call, _log) = call_outside_run(&room, &never)?;
        // The operator has just approved this code, install scripts and all.
        let output = match room.run_hooks(&commit, &call, &|_| Ok(true))? {
            HookVerdict::Accepted { message, .. } => return Ok(message),
            HookVerdict::RefusedFiles(output) | HookVerdict::Stuck(output) => output,
            HookVerdict::Cancelled => "it was stopped".into(),
        };
        Err(Error::new(format!("a hook refused the merge:\n{output}"))
            .hint("nothing was changed; mend the cause, then approve again"))
    }

    /// Adds each run's folder and its row of the ledger to the merged tree.
    fn with_records(&self, repo: &Repo, tree: &ObjectId) -> Result<ObjectId> {
        let mut changes = Vec::new();
        let mut ledger = repo.file_text(tree, &files::ledger()).unwrap_or_default();
        for run in &self.gate.runs {
            let Some(records) = repo.tip(&refs::records_ref(run.id())) else {
                continue;
            };
            let folder = files::folder(run.id());
            let is_elsewhere =
                |path: &Path| !path.starts_with(&folder) && !folder.starts_with(path);
            let written = edits::between(repo, tree, &records, &is_elsewhere)?;
            changes.extend(
                written
                    .iter()
                    .filter(|edit| !edit.removes_file())
                    .map(edits::Edit::applied),
            );
            ledger = files::ledger_with_row(
                &ledger,
                run.id(),
                repo.file_text(&records, &files::ledger()).as_deref(),
            );
        }
        if changes.is_empty() {
            return Ok(tree.clone());
        }
        changes.push(repo.written_file(&files::ledger(), ledger.as_bytes())?);
        repo.tree_with(Some(tree), &changes)
    }
}

/// Whether the base has moved on, and some check has yet to run on the merged result.
fn lacks_merged_check(gate: &Gate, commands: &ProjectCommands) -> bool {
    let hidden = commands.hidden_check.as_ref().map(|_| HIDDEN_CHECK);
    let mut names = commands.checks.iter().map(String::as_str).chain(hidden);
    let has_run = |name: &str| {
        gate.evidence
            .merged_checks
            .iter()
            .any(|check| check.exit.command == name)
    };
    gate.has_flag(FlagKind::Behind) && !gate.would_break_base() && !names.all(has_run)
}

impl PlannedAction for MergeBranch {
    fn question(&self) -> String {
        let Merge {
            branch, tip, base, ..
        } = &self.merge;
        let doubt = DOUBTS
            .into_iter()
            // The prompt for a reason already says that the merged result fails.
            .filter(|(flag, _)| *flag != FlagKind::CheckFailed || !self.gate.would_break_base())
            .find(|(flag, _)| self.gate.has_flag(*flag))
            .map_or("", |(_, words)| words);
        let condition = if self.check_first.is_some() {
            ", if the merged result passes its check"
        } else {
            ""
        };
        format!(
            "Merge {branch} at {} into {base}{condition}{doubt}?",
            tip.short()
        )
    }

    fn note(&self) -> NotePrompt {
        if self.gate.would_break_base() {
            NotePrompt::Required("Why merge although the merged result fails its check?")
        } else if self.gate.has_flag(FlagKind::OpenCritical) {
            NotePrompt::Required("Why merge with an open critical finding?")
        } else if self.gate.has_flag(FlagKind::Unapproved) {
            NotePrompt::Required("Why merge work that never got its approval?")
        } else {
            NotePrompt::NotAsked
        }
    }

    fn fill_page(&self, page: &mut Page) {
        brief::brief(page, &self.gate, Some(&self.changes), clock::now());
    }

    fn check_first(&self) -> Option<&CheckRequest> {
        self.check_first.as_ref()
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        let affected = AffectedRuns {
            run: Some(self.gate.runs[0].id()),
            branch: Some(&self.merge.branch),
            merged_into: Some(&self.merge.base),
        };
        affected.live_warnings(project, board)
    }

    fn needs_terminal(&self, project: &Project) -> bool {
        signs_commits(project)
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        // This may take minutes, in which other decisions must not wait for the lock.
        self.require_green_merge(confirmation.project)?;
        let session = DecisionSession::open(self, confirmation)?;
        gate::require_unchanged(&session, &self.gate)?;
        let repo = session.repo()?;
        let merge = &self.merge;
        // This fails if the base cannot be moved, before any hook spends time on the merge.
        refs::checkout_to_move(repo, &merge.base)?;

        let base = merge.base.to_string();
        let mut decision = gate::decision(
            &session,
            &self.gate,
            Act::Approve {
                base,
                squashes: false,
            },
        );
        let context = session.project.context()?;
        let mut tree = git::merge::merged_tree(repo, &context.dirs, merge)?;
        if session.project.settings()?.records == Some(RecordsPlace::Merge) {
            tree = self.with_records(repo, &tree)?;
        }
        let message = self.run_hooks(&context, &tree, &commit_messages(merge, &decision))?;
        let commit = git::merge::commit(repo, merge, &tree, &message)?;

        decision.moves = Some(RefMove {
            name: refs::local_ref(&merge.base),
            old: merge.base_tip.clone(),
            new: commit.clone(),
        });
        session.record_effect(&decision, || {
            git::merge::land(repo, merge, &commit, session.lock_file())
        })?;
        gate::remove_worktrees(&session, &self.gate);

        Ok(Done::from(format!(
            "Merged {} into {} as {}. Nothing was pushed.",
            count(merge.commits.len(), "commit"),
            merge.base,
            commit.short()
        )))
    }
}

/// Most commit linters let git's usual subject through. The second message is for the others.
fn commit_messages(merge: &Merge, decision: &Decision) -> [String; 2] {
    let mut body = String::new();
    if let Some(reason) = &decision.why {
        body += &format!("{reason}\n\n");
    }
    for run in &decision.runs {
        body += &format!("Loop-Run: {}\n", clean(run.id.as_str()));
    }
    body += &format!("Approved-by: {}\n", decision.who);
    ["Merge", "chore: merge"].map(|start| {
        secrets::mask(&format!(
            "{start} branch '{}'\n\n{body}",
            clean(&merge.branch)
        ))
        .into_owned()
    })
}
