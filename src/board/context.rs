//! What all the runs of a repository are judged against.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Project;
use super::checkout::{Checkout, Ledgers};
use super::driven::DrivenRuns;
use super::survey::Survey;
use crate::config::StateDirs;
use crate::model::{Decision, LedgerRow, LoopDef, ObjectId, Place, RunId, Time};
use crate::sources::files::{Committed, Disk};
use crate::sources::loop_file::{self, LoopReader, Loops};
use crate::sources::loopstate::Purpose;

/// Opened by a thread only if it needs to read from git.
pub type LazyRepo<'a> =
    LazyCell<Option<crate::git::Repo>, Box<dyn FnOnce() -> Option<crate::git::Repo> + 'a>>;

pub struct Context<'a> {
    pub project: &'a Project,
    pub dirs: &'a StateDirs,
    pub survey: &'a Survey,
    pub checkouts: &'a HashMap<Arc<Path>, Checkout>,
    pub loops: &'a Loops,
    pub around: &'a Mutex<Around>,
    pub decisions: &'a HashMap<RunId, Vec<Arc<Decision>>>,
    pub drives: &'a DrivenRuns,
    pub purpose: Purpose,
    pub now: Time,
}

/// The ledgers and loop files of branches and other worktrees, read when a run there needs them.
#[derive(Default)]
pub struct Around {
    pub ledgers: HashMap<ObjectId, Ledgers>,
    pub loops: HashMap<Place, Loops>,
    pub reader: LoopReader,
}

impl Context<'_> {
    /// From the ledger beside that copy of the run.
    pub fn ledger_row(&self, id: &RunId, place: &Place, repo: &LazyRepo) -> Option<LedgerRow> {
        let commit = match place {
            Place::Checkout(root) => {
                return self
                    .checkouts
                    .get(root)?
                    .ledgers
                    .ledger
                    .rows
                    .get(id)
                    .cloned();
            }
            Place::Branch { commit, .. } => commit,
        };
        let mut around = self.around.lock().ok()?;
        let ledgers = around.ledgers.entry(commit.clone()).or_insert_with(|| {
            let mut ledgers = Ledgers::default();
            let store = repo
                .as_ref()
                .and_then(|repo| Committed::new(repo, commit).ok());
            store.and_then(|store| ledgers.refresh(&store, self.dirs));
            ledgers
        });
        ledgers.ledger.rows.get(id).cloned()
    }

    /// The operator's own copy of a loop comes first, so a branch cannot lower its own threshold.
    pub fn definition(&self, id: &RunId, place: &Place, repo: &LazyRepo) -> Option<Arc<LoopDef>> {
        let key = id.loop_id().to_ascii_uppercase();
        if let Some(definition) = self.loops.get(&key) {
            return Some(definition.clone());
        }
        let Around { loops, reader, .. } = &mut *self.around.lock().ok()?;
        let found = loops.entry(place.clone()).or_insert_with(|| {
            let mut found = Loops::new();
            match place {
                Place::Checkout(root) => {
                    reader.find(&Disk(root), root, &loop_file::FOLDERS, &mut found)
                }
                Place::Branch { commit, .. } => {
                    if let Some(store) = repo
                        .as_ref()
                        .and_then(|repo| Committed::new(repo, commit).ok())
                    {
                        reader.find(&store, Path::new(""), &loop_file::FOLDERS, &mut found);
                    }
                }
            }
            found
        });
        // The bundled loops are read only if one of them may be meant.
        let bundled = || {
            loop_file::bundled()
                .iter()
                .map(|(own, _)| own)
                .find(|own| own.id == key)
        };
        found
            .get(&key)
            .or_else(|| key.starts_with("LOOP-5").then(bundled).flatten())
            .cloned()
    }
}
