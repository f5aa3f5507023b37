//! Which actions apply to what is on screen, and why the others do not.

use super::app::App;
use super::diff::DiffRow;
use super::keys::Action;
use super::lists::Screen;
use super::view::{Content, Tab, View};
use crate::actions::rollback::{self};
use crate::actions::{steer, waive};
use crate::model::{Act, GateKind, GateSubject, LineKind, Place, RepoIndex, Run, RunState, Source};

impl App {
    /// Why the action does not apply here, if it does not.
    pub fn obstacle(&self, action: Action) -> Option<String> {
        let (run, gate) = (self.focus.run.as_deref(), self.focus.gate.as_deref());
        let decides = matches!(
            action,
            Action::Approve
                | Action::AllowForRun
                | Action::Propose
                | Action::Defer
                | Action::Reject
                | Action::Dismiss
                | Action::Rollback
                | Action::Resume
                | Action::Undo
                | Action::UndoHere
                | Action::Note
                | Action::Check
        );
        let undoable = |repo: RepoIndex, run| {
            self.board()
                .repos
                .get(repo.0)
                .is_some_and(|repo| repo.last_undoable(run).is_some())
        };
        let unless = |applies: bool, why: &str| (!applies).then(|| why.to_owned());
        let refused = |run, what| Some(format!("Cannot {what}: {}.", steer::refusal(run, what)));
        match (action, run) {
            _ if decides && self.refusal.is_some() => {
                self.refusal.as_ref().map(ToString::to_string)
            }
            (Action::Open, _)
                if matches!(self.top(), Some(Content::Digest)) && self.refusal.is_some() =>
            {
                self.refusal.as_ref().map(ToString::to_string)
            }
            (Action::Undo, _) => unless(
                undoable(self.board().last_decided(), None),
                "There is no decision to undo.",
            ),
            (Action::Open, _) => unless(self.can_open(), "There is nothing to open here."),
            (Action::Repository, _) => unless(
                self.board().repos.len() > 1,
                "Only one repository is open. Name several, or list them as `repositories` in config.toml.",
            ),
            (Action::Fetch, _) => unless(self.fetching.is_none(), "A fetch is under way."),
            (Action::Filter, _) => {
                unless(self.filter().is_some(), "Only the lists can be filtered.")
            }
            (Action::Edit, _) => {
                unless(self.editable().is_some(), "There is no file to open here.")
            }
            (Action::Diff | Action::Stop | Action::Output, None) => {
                Some("Select a run or a gate first.".into())
            }
            (Action::AllowForRun, _) => unless(
                gate.is_some_and(|gate| gate.kind() == GateKind::Tool && !gate.is_production()),
                "Only a tool gate's command can be allowed for the run, and not a production one.",
            ),
            (Action::Propose, _) => unless(
                gate.is_some_and(|gate| gate.merge().is_some() && !gate.is_in_review()),
                "Only a merge gate that is not yet in review can become a pull request.",
            ),
            (Action::Defer, _) => unless(
                gate.is_some_and(|gate| !waive::deferrable(gate).is_empty()),
                "Only an open finding of a halted, driven run can be deferred.",
            ),
            (Action::Weakened, _) => unless(
                gate.is_some_and(|gate| !gate.evidence.audit.weakened.is_empty()),
                "No weakened test is known here.",
            ),
            (Action::Approve | Action::Reject | Action::Dismiss, None) if gate.is_some() => None,
            (_, None) if decides => Some("Select a run or a gate first.".into()),
            (Action::Approve | Action::Reject | Action::Dismiss | Action::Check, Some(run))
                if gate.is_none() =>
            {
                Some(self.why_no_gate(run))
            }
            (Action::Approve, _) => unless(
                gate.is_some_and(|gate| {
                    gate.subject != GateSubject::Halt || gate.limit().is_some()
                }),
                "A halt has nothing to merge: resume, reject or dismiss it.",
            ),
            (Action::Rollback, Some(run)) if !run.controls.roll_back => {
                Some(format!("Cannot roll back: {}.", rollback::refusal(run)))
            }
            (Action::Resume, Some(run)) if !run.controls.resume => refused(run, "resume"),
            (Action::Resume, _) => unless(
                !gate.is_some_and(
                    |gate| matches!(&gate.subject, GateSubject::Step(asked) if asked.is_before),
                ),
                "This node waits for approval: approve or reject that.",
            ),
            (Action::Stop, Some(run)) if !run.controls.stop => refused(run, "stop"),
            (Action::Note, Some(run)) if !run.controls.note => refused(run, "steer"),
            (Action::Check, _) => {
                unless(self.work().is_some(), "This run has no commits to check.")
            }
            (Action::Output, Some(run)) => unless(
                run.driven
                    .as_ref()
                    .is_some_and(|driven| driven.log.is_some()),
                "There is no output: loopdeck has made no call for this run.",
            ),
            (Action::UndoHere, Some(run)) => unless(
                undoable(run.repo, Some(run.id())),
                "There is no decision on this run to undo.",
            ),
            (Action::Diff, _) if matches!(self.top(), Some(Content::Diff(..))) => {
                Some("This is the diff.".into())
            }
            (Action::Diff, _) => unless(
                self.work().is_some(),
                "This run has no unmerged commits, so there is no diff.",
            ),
            _ => None,
        }
    }

    fn why_no_gate(&self, run: &Run) -> String {
        let closed = run.decisions.iter().rfind(|decision| {
            !decision.undone && matches!(decision.act, Act::Reject { .. } | Act::Dismiss)
        });
        let why = match (run.state, closed) {
            _ if !self.board().complete => "the repository is still being read".into(),
            (RunState::Running, _) => "this run is still going".into(),
            (RunState::Interrupted, _) => "this run was cut off, and can be resumed".into(),
            _ if run.is_history => "this run's work has reached the base".into(),
            (_, Some(closed)) => {
                format!(
                    "it was closed by a {}, which {} undoes",
                    closed.act.noun(),
                    self.key_name(Action::UndoHere)
                )
            }
            _ if run.outcome().is_none() => "this run has given no verdict".into(),
            _ if run.owners.is_empty() => "this run has no unmerged work".into(),
            _ => "another run on its branch has not ended".into(),
        };
        format!("No gate: {why}.")
    }

    fn can_open(&self) -> bool {
        match self.top() {
            None => {
                self.detail.is_some() || (self.screen == Screen::Gates && self.lists.is_on_fold())
            }
            Some(Content::Run(..) | Content::Gate(_)) => self.editable().is_some(),
            Some(Content::Digest) => self.digest.asked().is_some(),
            Some(Content::History) => self.history.moment().is_some(),
            Some(_) => false,
        }
    }

    /// The place in a file that the screen is showing.
    pub(super) fn editable(&self) -> Option<(RepoIndex, Place, Source)> {
        let view = self.views.last();
        if let Some(View {
            content: Content::Diff(repo, work, diff),
            ..
        }) = view
        {
            let (file, row) = diff.row(diff.top)?;
            let file = &diff.files()[file];
            let from = if let DiffRow::Line(line) = row {
                line
            } else {
                0
            };
            let line = file.lines[from..]
                .iter()
                .find(|line| line.kind != LineKind::Removed && line.number > 0)
                .map_or(1, |line| line.number);
            let place = Place::Branch {
                name: work.branch.clone(),
                commit: work.tip.clone(),
            };
            return Some((*repo, place, Source::new(&file.path.as_path().into(), line)));
        }
        let run = self.focus.run.as_ref()?;
        let source = match view.map(|view| (&view.content, view.pager.source())) {
            Some((Content::File(file), shown)) => shown.unwrap_or(&file.source).clone(),
            Some((Content::Run(_, tab), selected)) if *tab != Tab::Overview => selected?.clone(),
            _ => {
                let last_checkpoint = || {
                    run.claims
                        .attempts
                        .last()
                        .map(|attempt| attempt.claims.source.clone())
                };
                let any_file = || {
                    run.claims
                        .files
                        .first()
                        .map(|file| Source::new(&file.path, 1))
                };
                run.verdict
                    .as_ref()
                    .map(|verdict| verdict.source.clone())
                    .or_else(last_checkpoint)
                    .or_else(any_file)?
            }
        };
        Some((run.repo, run.place.clone(), source))
    }
}
