//! Roll a loop branch back, after saving all that it drops.

use std::sync::Arc;

use git2::Repository;

use super::{Done, Note, Session, Work, version};
use crate::board::Project;
use crate::config::StateDirs;
use crate::git::history::{self, Parents};
use crate::git::shift::{self, Shift};
use crate::git::{self, refs};
use crate::kernel::{self};
use crate::model::{Act, Board, Commit, Decision, Merge, Run, RunId, RunState, RunVersion, count};
use crate::pages::run::{commit_row, more};
use crate::pages::{Page, Role, span, text};
use crate::rules::rollback::{Line, Step};
use crate::sources::loopstate::run_id;
use crate::sources::number_after;
use crate::{Error, Result};

/// The last thing that a rollback keeps.
#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    Node(u32),
    /// A commit's id, or the start of one.
    Commit(String),
}

impl std::str::FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bare = text.parse().ok().filter(|_| text.len() < 4);
        match bare.or_else(|| number_after(text, &["node", "n"])) {
            Some(number) => Ok(Self::Node(number)),
            None if text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Ok(Self::Commit(text.to_ascii_lowercase()))
            }
            None => Err(Error::new(
                "give a node's number, or at least four digits of a commit's id",
            )),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Preview {
    run: Arc<Run>,
    pub(super) work: Merge,
    target: Commit,
    dropped: Vec<Step>,
    edits: Vec<String>,
    runs: Vec<RunVersion>,
}

/// Why a run cannot be rolled back.
pub fn refusal(run: &Run) -> Error {
    match run.branch() {
        _ if run.driven.is_some() && run.state == RunState::Running => {
            super::steer::refusal(run, "roll back")
        }
        _ if run.is_history => {
            Error::new("this run's work has reached the base, which never moves back")
                .hint("use git revert")
        }
        Some(branch) => Error::new(format!(
            "there is no loop branch with unmerged commits to roll back: the run names {branch}"
        )),
        None => Error::new("this run has no branch of its own to roll back"),
    }
}

/// The commits that the operator can pick among.
pub fn line(project: &Project, board: &Board, work: &Merge) -> Result<Line> {
    let (repo, dirs) = (project.location.open()?, project.settings()?.state_dirs);
    let own = history::between(
        &repo,
        &[git::oid(&repo, &work.base_tip)?],
        git::oid(&repo, &work.tip)?,
        Parents::First,
    )?;
    let runs = runs_on(project, board, work);
    let mut steps = own
        .iter()
        .map(|commit| step(&repo, &dirs, commit, &runs))
        .collect::<Result<Vec<_>>>()?;
    let start = own.last().and_then(|oldest| oldest.parent(0).ok());
    steps.extend(start.map(|commit| Step {
        commit: history::describe(&commit),
        runs: vec![],
        named: None,
        recorded: vec![],
    }));
    Ok(Line(steps))
}

fn runs_on<'b>(project: &Project, board: &'b Board, work: &Merge) -> Vec<&'b Arc<Run>> {
    let is_on = |run: &Run| {
        run.owners.contains(&work.branch)
            || run
                .work
                .as_ref()
                .is_some_and(|own| own.branch == work.branch)
    };
    board
        .runs
        .iter()
        .filter(|run| run.repo == project.index && is_on(run))
        .collect()
}

fn step(
    repo: &Repository,
    dirs: &StateDirs,
    commit: &git2::Commit,
    runs: &[&Arc<Run>],
) -> Result<Step> {
    let written: Vec<_> = history::introduced(repo, dirs, commit)?
        .iter()
        .filter_map(|folder| run_id(&folder.path))
        .collect();
    let mut step = Step {
        commit: history::describe(commit),
        runs: written,
        named: None,
        recorded: vec![],
    };
    for run in runs.iter().filter(|run| step.runs.contains(run.id())) {
        // A trace holds every node's row, so a change to it says nothing of any one.
        let checkpoints = run
            .claims
            .attempts
            .iter()
            .filter(|attempt| attempt.claims.source.line == 1);
        let written =
            checkpoints.filter(|attempt| history::touches(commit, &attempt.claims.source.file));
        step.recorded
            .extend(written.map(|attempt| (run.id().clone(), attempt.node)));
    }
    // A driven run commits each checkpoint with the node after it, and its journal knows better.
    for drive in runs.iter().filter_map(|run| run.drive()) {
        step.recorded.retain(|(id, _)| *id != drive.id);
        let landed = drive.standing_attempts().filter(|own| {
            own.landing()
                .is_some_and(|landing| landing.commit == step.commit.id)
        });
        step.recorded
            .extend(landed.filter_map(|own| Some((drive.id.clone(), own.stage.node()?))));
    }
    // The protocol's form is `loop(<LOOP-ID>): <node> — <change>`.
    if let Some((loop_id, rest)) = step
        .commit
        .subject
        .strip_prefix("loop(")
        .and_then(|rest| rest.split_once("):"))
    {
        let of_loop: Vec<_> = runs
            .iter()
            .map(|run| run.id())
            .filter(|id| id.loop_id().eq_ignore_ascii_case(loop_id))
            .collect();
        let node = rest.split(['—', '–', ':']).next().and_then(|node| {
            node.trim()
                .parse()
                .ok()
                .or(number_after(node, &["node", "n"]))
        });
        if let [id] = of_loop[..] {
            step.named = node.map(|node| (id.clone(), node));
            step.runs
                .extend((!step.runs.contains(id)).then(|| id.clone()));
        }
    }
    Ok(step)
}

fn choose(line: &Line, run: &Run, work: &Merge, to: &Target) -> Result<usize> {
    let found = match to {
        Target::Node(number) => line.after_node(run, *number),
        Target::Commit(start) => {
            let mut matching =
                (0..line.0.len()).filter(|at| line.0[*at].commit.id.as_str().starts_with(start));
            matching.next().filter(|_| matching.next().is_none())
        }
    };
    found.ok_or_else(|| {
        let cause = match to {
            Target::Node(number) if run.nodes.iter().all(|node| node.number != *number) => {
                format!("{} has no node {number}", run.id())
            }
            Target::Node(number) => {
                format!(
                    "git does not show which commit ends node {number}, and loopdeck does not guess"
                )
            }
            Target::Commit(start) => format!(
                "{start} does not name one of the commits of {}",
                work.branch
            ),
        };
        let choices: String = line
            .0
            .iter()
            .map(|step| {
                format!(
                    "\n  {} {}",
                    step.commit.id.short(),
                    text::clean(&step.commit.subject)
                )
            })
            .collect();
        Error::new(cause).hint(format!("give --to the last commit to keep:{choices}"))
    })
}

/// The run that loopdeck drives on the branch.
fn driven_on<'b>(board: &'b Board, work: &Merge) -> Option<&'b Arc<Run>> {
    board.runs.iter().find(|run| {
        run.driven.is_some()
            && run
                .work
                .as_ref()
                .is_some_and(|own| own.branch == work.branch)
    })
}

fn require_idle(board: &Board, work: &Merge) -> Result<()> {
    driven_on(board, work)
        .filter(|run| run.state == RunState::Running)
        .map_or(Ok(()), |run| Err(refusal(run)))
}

pub(super) fn plan(
    project: &Project,
    board: &Board,
    run: &Arc<Run>,
    work: &Merge,
    to: &Target,
) -> Result<(String, Note, Work)> {
    let (repo, dirs) = (project.location.open()?, project.settings()?.state_dirs);
    // `loopdeck.toml` may name another base, and an agent can write that file.
    if refs::default_base(&repo, &refs::branches(&repo)?).as_ref() == Some(&work.branch) {
        return Err(Error::new(format!(
            "{} is the repository's main line, which never moves back",
            work.branch
        )));
    }
    require_idle(board, work)?;
    let line = line(project, board, work)?;
    let at = choose(&line, run, work, to)?;
    let (target, on_branch) = (line.0[at].commit.clone(), runs_on(project, board, work));
    let hidden = [
        git::oid(&repo, &target.id)?,
        git::oid(&repo, &work.base_tip)?,
    ];
    let dropped = history::between(&repo, &hidden, git::oid(&repo, &work.tip)?, Parents::All)?;
    let dropped = dropped
        .iter()
        .map(|commit| step(&repo, &dirs, commit, &on_branch))
        .collect::<Result<Vec<_>>>()?;
    let edits = refs::checkout_to_move(&repo, &work.branch)?
        .map(|checkout| shift::edited_files(&checkout, &dirs));
    let edits = edits.transpose()?.unwrap_or_default();
    let node = if let Target::Node(number) = to {
        Some(*number)
    } else {
        None
    };
    let others = on_branch
        .iter()
        .filter(|other| other.id() != run.id() && line.affects(other, at));
    let runs = [(run, node)]
        .into_iter()
        .chain(others.map(|other| (*other, None)));
    let runs: Vec<_> = runs
        .map(|(run, node)| RunVersion {
            dropped: line.dropped(run, at, node),
            ..version(run)
        })
        .collect();
    if dropped.is_empty()
        && edits.is_empty()
        && (matches!(to, Target::Commit(_)) || runs[0].dropped.is_empty())
    {
        return Err(Error::new(format!(
            "{} is at {} already, with nothing uncommitted",
            work.branch,
            target.id.short()
        ))
        .hint("pick an earlier commit"));
    }
    let question = format!("Roll {} back to {}?", work.branch, target.id.short());
    Ok((
        question,
        Note::NotAsked,
        Work::Rollback(Preview {
            run: run.clone(),
            work: work.clone(),
            target,
            dropped,
            edits,
            runs,
        }),
    ))
}

impl Preview {
    pub(super) fn page(&self, page: &mut Page) {
        const NAMED: usize = 20;
        page.heading("Goes back to");
        page.rows.push(commit_row(&self.target, None, page.width));
        page.heading(&format!("Drops {}", count(self.dropped.len(), "commit")));
        for step in &self.dropped {
            page.rows.push(commit_row(&step.commit, None, page.width));
            let whose: Vec<_> = step.runs.iter().map(RunId::as_str).collect();
            page.hang(
                [text::spaces(8)],
                match whose.is_empty() {
                    true => [span(
                        "not tied to any run, so it may be a person's work",
                        Role::Warn,
                    )],
                    false => [span(format!("from {}", whose.join(", ")), Role::Dim)],
                },
            );
        }
        if !self.edits.is_empty() {
            page.heading(&format!(
                "Drops uncommitted edits to {}",
                count(self.edits.len(), "file")
            ));
            self.edits
                .iter()
                .take(NAMED)
                .for_each(|file| page.row([span(file, Role::Warn)]));
            more(page, self.edits.len(), NAMED);
        }
        for (at, run) in self
            .runs
            .iter()
            .filter(|run| !run.dropped.is_empty())
            .enumerate()
        {
            if at == 0 {
                page.heading("No longer done");
            }
            let mut nodes: Vec<_> = run
                .dropped
                .iter()
                .map(|attempt| attempt.node.to_string())
                .collect();
            nodes.dedup();
            let noun = if nodes.len() == 1 { "node" } else { "nodes" };
            page.line([span(
                format!("{}: {noun} {}", run.id, nodes.join(", ")),
                Role::Text,
            )]);
        }
        page.gap();
        page.line([span(
            "All of it is saved first, and undo brings it back. Untracked files and the runs' own files stay.",
            Role::Dim,
        )]);
    }
}

pub(super) fn carry_out(session: &Session, preview: &Preview) -> Result<Done> {
    let Preview { work, target, .. } = preview;
    session.undecided(&preview.run)?;
    require_idle(&session.board, work)?;
    let gates = session.board.gates.iter().filter_map(|gate| gate.merge());
    let mut now = session
        .board
        .runs
        .iter()
        .filter_map(|run| run.work.as_ref())
        .chain(gates);
    if !now.any(|now| now.branch == work.branch && now.tip == work.tip) {
        return Err(Error::stale(format!(
            "{} has moved since it was shown",
            work.branch
        )));
    }
    let (repo, dirs, lock) = (
        session.repo()?,
        session.project.settings()?.state_dirs,
        session.writer.lock.file().file(),
    );
    if let Some(drive) = driven_on(&session.board, work).and_then(|run| run.drive()) {
        let site = session.project.context()?;
        kernel::settle_after_kill(&site, drive)?;
    }
    let shift = Shift::new(repo, &work.branch, &work.tip)?;
    let head = shift.keeping_runs(&target.id, &work.tip, &dirs)?;
    let to = shift.reset_to(&head, &shift.present, &dirs)?;
    shift.check(&to)?;
    let id = super::new_id();
    let saved_ref = format!("refs/loopdeck/rollback/{id}");
    shift.save(&saved_ref, &work.tip, lock)?;
    let act = Act::Rollback {
        target: target.id.clone(),
        saved_ref,
        saved: shift.present.clone(),
    };
    let decision = Decision {
        id,
        moves: Some(shift.movement(&to)),
        ..session.decision(act, preview.runs.clone(), Some(work))
    };
    session.record(&decision, || shift.apply(&to, lock))?;
    Ok(format!(
        "Rolled {} back to {}. Undo brings it back.",
        work.branch,
        target.id.short()
    )
    .into())
}
