//! Does the work of each [`BlockingTask`]. These are plain blocking functions, which the driver
//! calls on other threads.

use std::io::{self, Write};

use super::programs;
use crate::Result;
use crate::actions::{self, Consent, Done, Handover, Plan, comment, rollback, start, steer};
use crate::board::{self, Project, digest};
use crate::log::OrLog;
use crate::model::{Board, Changes, RepoIndex};
use crate::ui::message::{BlockingTask, DialogContent, DialogQuery, Msg, ReplacementPlan};
use crate::ui::views::diff::highlight::{self, DiffChunk, HighlightedLine};

/// Runs a task, and returns its reply. `repo` is the console's index for `project`.
pub fn run(task: BlockingTask, repo: RepoIndex, project: &Project) -> Msg {
    match task {
        BlockingTask::LoadChanges(work) => {
            let changes = project.changes(&work);
            Msg::ChangesLoaded(work, changes)
        }
        BlockingTask::LoadText(run, source) => {
            let text = project.text(&run.place, &source.file);
            Msg::TextLoaded(source, text)
        }
        BlockingTask::LoadPast(query) => {
            let past = query.read(project);
            Msg::PastLoaded(query.work, past.into())
        }
        BlockingTask::RecordLook(work) => {
            comment::record_look(project, &work).or_log("record a look at a diff");
            Msg::Tick
        }
        BlockingTask::Highlight(changes, chunk) => {
            let lines = highlight(&changes, chunk);
            Msg::Highlighted(changes, chunk, lines)
        }
        BlockingTask::LoadDialog(ticket, board, query) => {
            Msg::DialogLoaded(ticket, load_dialog(query, repo, project, &board))
        }
        BlockingTask::LoadDigest { scope, may_begin } => {
            let is_wanted = may_begin || digest::has_begun(project);
            Msg::DigestLoaded(repo, is_wanted.then(|| digest::read(project, scope)))
        }
        BlockingTask::LoadMergedChange(commit) => {
            let change = digest::change(project, &commit);
            Msg::MergedChangeLoaded(commit, change)
        }
        BlockingTask::CarryOut(plan, consent) => carry_out(project, &plan, &consent),
        BlockingTask::EditQueue(edit) => match actions::queue::apply(project, &edit) {
            Ok(message) => Msg::QueueEdited(message),
            Err(error) => Msg::Failed(error),
        },
        BlockingTask::RunTrial(trial) => {
            let report = trial.run_in_own_process(project);
            Msg::TrialEnded(trial, report.into())
        }
        BlockingTask::SaveCommands(commands) => {
            let result = actions::save_commands::save(project, &commands);
            Msg::CommandsSaved(commands, result)
        }
        BlockingTask::Fetch => Msg::Fetched(actions::fetch::fetch(project)),
        BlockingTask::RunAgent(launch) => report_failure(programs::run_agent(&launch)),
        BlockingTask::RunEditor(place, source) => {
            report_failure(programs::run_editor(project, &place, &source))
        }
    }
}

/// Returns the reply for work of which only a failure needs to be shown.
pub fn report_failure(result: Result<()>) -> Msg {
    match result {
        Ok(()) => Msg::Tick,
        Err(error) => Msg::Failed(error),
    }
}

fn highlight(changes: &Result<Changes>, chunk: DiffChunk) -> Vec<HighlightedLine> {
    if let Ok(changes) = changes
        && let Some(file) = changes.files.get(chunk.file_index)
    {
        highlight::highlight_chunk(file, chunk)
    } else {
        Vec::new()
    }
}

fn load_dialog(
    query: DialogQuery,
    repo: RepoIndex,
    project: &Project,
    board: &Board,
) -> DialogContent {
    match query {
        DialogQuery::Plan(request) => {
            let plan = actions::prepare_or_offer(project, board, request);
            DialogContent::Plan(repo, plan.map(Box::new))
        }
        DialogQuery::FreshPlan(request) => {
            let board = board::read_for_runs(project, &[]);
            load_dialog(DialogQuery::Plan(request), repo, project, &board)
        }
        DialogQuery::RollbackTargets(run, work) => {
            let line = rollback::branch_commits(project, board, &work);
            DialogContent::RollbackTargets(run, work, line)
        }
        DialogQuery::LauncherOffer(purpose) => {
            let offer = start::offer(project, board);
            DialogContent::LauncherOffer(repo, purpose, offer.map(Box::new))
        }
    }
}

fn carry_out(project: &Project, plan: &Plan, consent: &Consent) -> Msg {
    if plan.needs_terminal {
        writeln!(
            io::stdout(),
            "loopdeck: git may ask for your passphrase or password."
        )
        .or_log("say that git may ask for a passphrase");
    }

    let repo = project.index;
    match actions::carry_out(project, plan, consent) {
        Err(error) if error.stale => match plan.afresh(project) {
            Some(new_plan) => Msg::PlanOutdated(ReplacementPlan {
                repo,
                plan: new_plan.into(),
                refusal: error,
            }),
            None => Msg::CarriedOut(repo, Err(error)),
        },
        Ok(Done {
            message,
            then: Some(Handover::Drive(lock)),
        }) => {
            let run_id = lock.id.clone();
            match steer::detach(project, lock) {
                Ok(()) => Msg::RunDetached(repo, run_id, Done::from(message)),
                Err(error) => Msg::CarriedOut(repo, Err(error)),
            }
        }
        result => Msg::CarriedOut(repo, result),
    }
}
