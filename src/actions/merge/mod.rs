//! Approves a merge gate: merges the commit that was shown into the base.

mod message;

use std::path::Path;
use std::sync::Arc;

use super::shared::action::{
    AffectedRuns, Confirmation, Done, Draft, NotePrompt, PlannedAction, Variant, signs_commits,
};
use super::shared::branch_run::own_run;
use super::shared::checks::{CheckCommands, CheckRequest, CheckSubject};
use super::shared::session::DecisionSession;
use super::shared::{gate, names};
use crate::board::Project;
use crate::config::{ApproveBy, MergeStyle, RecordsPlace};
use crate::git::{self, Repo, edits, refs};
use crate::kernel::RepoContext;
use crate::kernel::check::{ProjectCommands, call_outside_run};
use crate::log::OrLog;
use crate::model::{
    Act, Board, Changes, FlagKind, Gate, HIDDEN_CHECK, Merge, ObjectId, RefMove, count,
};
use crate::pages::{Page, brief};
use crate::process::Cancel;
use crate::record::files;
use crate::room::Subject;
use crate::room::hooks::{HookVerdict, PlannedCommit};
use crate::{Error, Result, clock};

/// The question mentions the first of these flags that the gate has.
const DOUBTS: [(FlagKind, &str); 10] = [
    (FlagKind::Secret, ", although it holds a secret"),
    (FlagKind::CheckFailed, ", although its check failed"),
    (FlagKind::UnmetCriterion, ", although its contract is unmet"),
    (FlagKind::WeakenedTest, ", although it weakens the tests"),
    (
        FlagKind::ChangedTest,
        ", although it changed its tests to pass",
    ),
    (
        FlagKind::Stacked,
        ", and with it another run's unmerged work",
    ),
    (FlagKind::NoFix, ", although it fixes nothing"),
    (FlagKind::FewerTests, ", although it runs fewer tests"),
    (FlagKind::Unfinished, ", although it is unfinished"),
    (FlagKind::OpenComment, ", although a comment is still open"),
];

const AFTER_HOOK: &str = "nothing was merged; mend the cause, then approve again";

#[derive(Debug)]
pub(super) struct MergeBranch {
    gate: Arc<Gate>,
    merge: Merge,
    style: MergeStyle,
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
        style: Option<MergeStyle>,
    ) -> Result<Self> {
        let Some(merge) = gate.merge() else {
            return Err(
                Error::new("only a merge gate's work can be squashed or merged")
                    .hint("approve it without that option"),
            );
        };
        let settings = project.settings()?;
        if settings.approve == Some(ApproveBy::Pr) {
            return Err(Error::new("approving opens a pull request here")
                .hint("choose how to merge that on the forge"));
        }
        let style = style.or(settings.merge).unwrap_or(MergeStyle::Commit);
        let (_, found) = CheckCommands::for_gate(project, board, gate)?;
        // Nobody has chosen a proposal, so it is not run.
        let commands = if found.is_proposal {
            ProjectCommands::default()
        } else {
            found.commands
        };
        let changes = project.changes(merge);
        // The preview only expects a conflict, and git has the last word.
        if changes
            .as_ref()
            .is_ok_and(|changes| !changes.conflicts.is_empty())
        {
            git::merge::merged_tree(&project.location.open()?, &settings.state_dirs, merge)?;
        }
        let setup = commands.setup.clone();
        let check_first = lacks_merged_check(gate, &commands).then(|| CheckRequest {
            subject: CheckSubject::Merge(gate.id.clone()),
            commands,
        });
        Ok(Self {
            gate: gate.clone(),
            merge: merge.clone(),
            style,
            changes,
            setup,
            check_first,
        })
    }

    fn squashes(&self) -> bool {
        self.style == MergeStyle::Squash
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
        if !context.has_hooks(&merge.base_tip, !self.squashes()) {
            return Ok(messages[0].clone());
        }
        let room = context.clean_room(&merge.base_tip, self.setup.clone())?;
        let commit = PlannedCommit {
            subject: Subject {
                head: merge.base_tip.clone(),
                tree: tree.clone(),
            },
            // As in git, a squash meets the hooks of an ordinary commit.
            merged: (!self.squashes()).then_some(&merge.tip),
            messages,
        };
        let never = Cancel::new()?;
        let (call, _log) = call_outside_run(&room, &never)?;
        // The operator has just approved this code, install scripts and all.
        let output = match room.run_hooks(&commit, &call, &|_| Ok(true))? {
            HookVerdict::Accepted { mends, .. } if self.squashes() && !mends.is_empty() => {
                "it would change files that were checked as they are; a merge commit does not meet this hook".into()
            }
            HookVerdict::Accepted { message, .. } => return Ok(message),
            HookVerdict::RefusedFiles(output) => output,
            HookVerdict::Stuck(why) => return Err(Error::new(why).hint(AFTER_HOOK)),
            HookVerdict::Cancelled => "it was stopped".into(),
        };
        Err(Error::new(format!("a hook refused the merge:\n{output}")).hint(AFTER_HOOK))
    }

    /// Removes the merged branch if a run of ours made it, and nobody has it checked out. Returns
    /// whether it did.
    fn remove_branch(&self, repo: &Repo) -> Result<bool> {
        let Merge { branch, tip, .. } = &self.merge;
        let log = own_run(&self.gate).and_then(|run| run.run_log());
        let is_ours = log.is_some_and(|log| !log.spec.has_adopted_branch);
        if !is_ours || refs::checkout_to_move(repo, branch)?.is_some() {
            return Ok(false);
        }
        repo.delete_ref(&refs::local_ref(branch), tip)?;
        Ok(true)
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
        let Merge { tip, base, .. } = &self.merge;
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
        let verb = if self.squashes() { "Squash" } else { "Merge" };
        let name = names::of_gate(&self.gate);
        format!(
            "{verb} {name} at {} into {base}{condition}{doubt}?",
            tip.short()
        )
    }

    fn draft(&self) -> Option<Draft> {
        self.squashes().then(|| Draft {
            name: "the commit's message",
            text: message::of_squash(&self.gate, &self.merge).swap_remove(0),
            is_the_point: false,
        })
    }

    fn variant(&self) -> Option<Variant> {
        Some(if self.gate.would_break_base() {
            Variant::Update
        } else if self.squashes() {
            Variant::MergeCommit
        } else {
            Variant::Squash
        })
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
        let texts = match confirmation.text {
            Some(edited) if edited.trim().is_empty() => {
                return Err(Error::new("the commit's message is empty"));
            }
            Some(edited) => vec![edited.to_owned()],
            None if self.squashes() => message::of_squash(&self.gate, &self.merge),
            None => message::of_merge(&self.gate, &self.merge),
        };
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
                squashes: self.squashes(),
            },
        );
        let context = session.project.context()?;
        let mut tree = git::merge::merged_tree(repo, &context.dirs, merge)?;
        if session.project.settings()?.records == Some(RecordsPlace::Merge) {
            tree = self.with_records(repo, &tree)?;
        }
        let messages: Vec<_> = texts
            .iter()
            .map(|text| message::signed_off(text, &decision))
            .collect();
        let message = self.run_hooks(&context, &tree, &messages)?;
        let mut parents = vec![&merge.base_tip];
        if self.squashes() {
            // No branch will hold the commits that the squash stands for.
            repo.set_ref(
                &format!("refs/loopdeck/squashed/{}", decision.id),
                &merge.tip,
            )?;
        } else {
            parents.push(&merge.tip);
        }
        let commit = git::merge::commit(repo, &parents, &tree, &message)?;

        decision.moves = Some(RefMove {
            name: refs::local_ref(&merge.base),
            old: merge.base_tip.clone(),
            new: commit.clone(),
        });
        session.record_effect(&decision, || {
            git::merge::land(repo, merge, &commit, session.lock_file())
        })?;
        gate::remove_worktrees(&session, &self.gate);
        let is_removed = self.remove_branch(repo).or_log("remove a merged branch");

        let verb = if self.squashes() {
            "Squashed"
        } else {
            "Merged"
        };
        let commits = count(merge.commits.len(), "commit");
        let work = match self.gate.title() {
            Some(_) => names::of_gate(&self.gate),
            None => commits,
        };
        let removal = if is_removed == Some(true) {
            ", and removed its branch"
        } else {
            ""
        };
        Ok(Done::from(format!(
            "{verb} {work} into {} as {}{removal}. Nothing was pushed.",
            merge.base,
            commit.short()
        )))
    }
}
