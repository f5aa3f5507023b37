//! Claims and facts in, the runs and gates on show out. Looking changes nothing: no code under
//! this module starts a program, or writes anything but the cache of transcripts and where the digest began.

mod books;
mod checkout;
mod context;
mod copies;
pub mod digest;
mod driven;
pub mod history;
mod reader;
pub mod schedules;
mod survey;
pub mod watch;
mod watches;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::Result;
use crate::config::{Config, RepoSettings, StateDirs};
use crate::git::{self, Location};
use crate::kernel::RepoContext;
use crate::model::{
    Act, Board, Changes, Decision, Merge, ObjectId, Place, RepoIndex, Run, RunState,
};
use crate::record::RepoStore;
use crate::sources::files::{Committed, Disk, SPECIAL, Store};
use crate::sources::loopstate::Purpose;
use reader::RepoReader;
use survey::Surveyor;

const LOG_BYTES: u64 = 128 << 10;

/// One repository, or one folder outside git, and the user's settings.
#[derive(Debug, Clone)]
pub struct Project {
    pub index: RepoIndex,
    pub location: Location,
    pub config: Arc<Config>,
}

impl Project {
    pub fn open(index: RepoIndex, dir: &Path, config: Arc<Config>) -> Result<Self> {
        let holds_runs = |folder: &Path| {
            StateDirs::default()
                .iter()
                .any(|state| folder.join(state).is_dir())
        };
        Ok(Self {
            index,
            location: Location::find(dir, holds_runs)?,
            config,
        })
    }

    /// One of the user's list. If it cannot be opened, that is a problem on the board, and it may yet come.
    pub fn listed(index: RepoIndex, dir: &Path, config: Arc<Config>) -> Self {
        let absent = Self {
            index,
            location: Location {
                root: dir.into(),
                common_dir: None,
            },
            config: config.clone(),
        };
        Self::open(index, dir, config).unwrap_or(absent)
    }

    /// It is a repository, or holds runs.
    pub fn is_of_interest(&self) -> bool {
        self.location.common_dir.is_some()
            || StateDirs::default()
                .records()
                .any(|dir| self.location.root.join(dir).is_dir())
    }

    pub fn name(&self) -> String {
        let root = &self.location.root;
        root.file_name()
            .unwrap_or(root.as_os_str())
            .to_string_lossy()
            .into_owned()
    }

    /// `git init` may come after the console has opened.
    pub fn as_it_is_now(&self) -> Self {
        let root = &self.location.root;
        let is_new = self.location.common_dir.is_none() && root.join(".git").exists();
        let found = is_new
            .then(|| Location::find(root, |_| false).ok())
            .flatten();
        Self {
            location: found.unwrap_or_else(|| self.location.clone()),
            ..self.clone()
        }
    }

    /// The repository's settings, with the user's where it has none.
    pub fn settings(&self) -> Result<RepoSettings> {
        RepoSettings::read_with_users(&self.config, &self.location.root)
    }

    /// Opens the repository for the kernel to work in.
    pub fn context(&self) -> Result<RepoContext> {
        RepoContext::open(&self.config, &self.location)
    }

    /// What loopdeck has stored about the repository, if anything.
    pub fn store(&self) -> Option<RepoStore> {
        RepoStore::find(&self.config.state_dir, &self.location)
    }

    /// One of a run's files, from wherever that copy of the run lies.
    pub fn text(&self, place: &Place, path: &Path) -> Result<String> {
        let text = match place {
            // A call's log, which lies beside the journal and may be of any length.
            _ if path.is_absolute() => crate::record::run_dir::tail(path, LOG_BYTES),
            Place::Checkout(root) if Disk(root).is_linked(path) => {
                Err(std::io::Error::other(SPECIAL))
            }
            Place::Checkout(root) => Disk(root).text(path),
            Place::Branch { commit, .. } => {
                Committed::new(&self.location.open()?, commit)?.text(path)
            }
        };
        crate::error::AtPath::at(text, path)
    }

    pub fn changes(&self, merge: &Merge) -> Result<Changes> {
        git::diff::changes(&*self.location.open()?, &self.settings()?.state_dirs, merge)
    }
}

/// Reads everything once.
pub fn read(projects: &[Project]) -> Board {
    let read = |project: &Project| {
        let (mut reader, mut surveyor) = (
            RepoReader::new(project.clone(), Purpose::Once),
            Surveyor::default(),
        );
        loop {
            while let Some(ask) = reader.next_ask() {
                reader.take_survey(surveyor.survey(&project.location, &ask));
            }
            reader.advance(None);
            if reader.is_in_doubt() {
                std::thread::sleep(Duration::from_millis(50));
                reader.expire();
            } else if reader.is_settled() {
                return reader;
            }
        }
    };
    let readers: Vec<_> = projects.iter().map(read).collect();
    let board = assemble(&readers);
    // Freeing ten thousand runs' readings takes a while, and nobody needs to wait for it.
    std::thread::spawn(move || drop(readers));
    board
}

/// As `read`, with what the transcripts add.
pub fn read_with_spend(projects: &[Project]) -> Board {
    let mut board = read(projects);
    books::SpendSummary::of(projects, &board.runs).add_to(&mut board, projects);
    board
}

fn assemble(readers: &[RepoReader]) -> Board {
    let mut board = Board {
        complete: true,
        ..Board::default()
    };
    readers.iter().for_each(|reader| reader.add_to(&mut board));
    sort_runs(&mut board);
    board
        .gates
        .sort_by(|a, b| b.raised_at.cmp(&a.raised_at).then_with(|| a.id.cmp(&b.id)));
    board.problems.sort();
    board.problems.dedup();
    board.schedules.sort_by_key(|own| own.next);
    let names: Vec<_> = board.repos.iter().map(|own| own.name.clone()).collect();
    for repo in board
        .repos
        .iter_mut()
        .filter(|repo| names.iter().filter(|name| **name == repo.name).count() > 1)
    {
        let parent = repo
            .root
            .parent()
            .and_then(Path::file_name)
            .unwrap_or_default();
        repo.name = format!("{}/{}", parent.display(), repo.name);
    }
    board
}

/// By start, not by last change, so that rows stay put while agents write.
fn sort_runs(board: &mut Board) {
    let group = |run: &Run| run.state.min(RunState::Quiet);
    let mut keyed: Vec<_> = board
        .runs
        .drain(..)
        .map(|run| {
            (
                group(&run),
                std::cmp::Reverse(run.claims.started.unwrap_or(run.changed_at)),
                run,
            )
        })
        .collect();
    keyed.sort_by_key(|(group, started, _)| (*group, *started));
    board.runs.extend(keyed.into_iter().map(|(_, _, run)| run));
}

/// The tips that the operator has rolled branches back from. A remote may still hold them.
pub fn rolled_back_tips(decisions: &[Arc<Decision>]) -> Vec<ObjectId> {
    let rollbacks = decisions
        .iter()
        .filter(|decision| !decision.undone && matches!(decision.act, Act::Rollback { .. }));
    rollbacks
        .filter_map(|decision| decision.commit.clone())
        .collect()
}
