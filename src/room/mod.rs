//! The clean room, in which setups, checks and hooks run on exactly one tree. See
//! docs/reference/clean-room.md.
//!
//! A room is a checkout that no agent writes to, with a short list of variables. Where bubblewrap
//! works, it is confined too. Where overlays work as well, a room is only the changes on top of a
//! `Layer` that an earlier setup has left, so it is ready at once.

mod agent_room;
mod caches;
mod credentials;
mod folder;
pub mod hooks;
pub mod idle_layers;
mod in_worktree;
mod inputs;
mod jail;
mod layer;
mod overlay;
pub mod relay;
mod sandbox;
mod script;
mod settings_guard;
mod shell;
mod variables;
mod withheld;

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err as fs;

use crate::config::Config;
use crate::exec::CallContext;
use crate::git::checkout::{self, LooseCheckout};
use crate::git::{Repo, submodules};
use crate::model::{CommandExit, CommandStatus, Fingerprint, ObjectId};
use crate::process::{self, ProcessSet, environment};
use crate::record::RepoStore;
use crate::sources::test_counts;
use crate::{Error, Result};
pub use agent_room::AgentFolders;
use folder::HeldFolder;
use inputs::{SetupInputs, Stamps};
use jail::Mount;
use layer::{Layer, LayerNote};
pub use sandbox::Sandbox;
use shell::{Access, Place, Shell};
pub use variables::{is_tool_place, is_tool_setting};

/// Makes the rooms of one repository.
#[derive(Clone)]
pub struct CleanRoom {
    pub config: Arc<Config>,
    /// The operator's checkout.
    pub checkout: PathBuf,
    pub git_dir: PathBuf,
    pub store: RepoStore,
    pub sandbox: Sandbox,
    /// The commit that no agent has had a hand in. Its hooks and `.worktreeinclude` count, and its
    /// install scripts are trusted.
    pub base: ObjectId,
    pub setup: Option<String>,
}

/// The files that a room is to hold.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The commit that `HEAD` names there.
    pub head: ObjectId,
    /// This is `head` too, or else a tree that stands as staged changes on top of it.
    pub tree: ObjectId,
}

impl Subject {
    pub fn commit(commit: &ObjectId) -> Self {
        Self {
            head: commit.clone(),
            tree: commit.clone(),
        }
    }
}

/// Puts a question to the operator, and returns whether they have agreed.
pub type Ask<'a> = &'a dyn Fn(&str) -> Result<bool>;

/// How a check and the setup before it ended.
pub struct Checked {
    /// The setup's run on this tree, or on the layer that was good for it.
    pub setup: Option<CommandExit>,
    pub check: CommandExit,
}

/// A room that is ready for one command.
struct Room {
    place: Place,
    setup: Option<CommandExit>,
    /// The first is the layer that the room stands on, and any other lends its build.
    layers: Vec<Layer>,
    folder: HeldFolder,
}

enum Entry {
    Ready(Box<Room>),
    SetupFailed(CommandExit),
    Cancelled,
}

/// Whose build a room starts with.
#[derive(Clone, Copy, PartialEq)]
enum BuildUse {
    /// Its layer's, or else that of any other layer.
    Any,
    /// Only its layer's. If that has none, what the room builds can become it.
    Own,
}

impl CleanRoom {
    /// Runs a check. Returns `None` if it was cancelled.
    pub fn check(
        &self,
        line: &str,
        subject: &Subject,
        context: &CallContext,
        ask: Ask,
    ) -> Result<Option<Checked>> {
        self.check_building(line, subject, BuildUse::Any, context, ask)
    }

    /// Runs a check on the commit from which some work started, unless it has run on that tree. If
    /// it fails for want of something that the room withholds, the error says what to let in.
    pub fn check_start(
        &self,
        line: &str,
        start: &ObjectId,
        context: &CallContext,
        ask: Ask,
    ) -> Result<Option<CommandExit>> {
        let repo = self.repo()?;
        let included = checkout::included_files(&repo, &self.base, &self.checkout)?;
        let key = (
            repo.tree_id(start)?,
            line,
            self.surroundings(&included, context),
        );
        let name = Fingerprint::of(format!("{key:?}")).to_string();
        let memory = self.store.folder().join("base-checks").join(name);
        if let Ok(known) = fs::read(&memory)
            && let Ok(exit) = serde_json::from_slice(&known)
        {
            return Ok(Some(exit));
        }

        // Later checks rely on this build, so no agent's code may have had a part in it.
        let build_use = if *start == self.base {
            BuildUse::Own
        } else {
            BuildUse::Any
        };
        let subject = Subject::commit(start);
        let Some(Checked { check, .. }) =
            self.check_building(line, &subject, build_use, context, ask)?
        else {
            return Ok(None);
        };
        if check.status != CommandStatus::SetupFailed && self.advice(&check, start).is_none() {
            crate::disk::create_parent(&memory)?;
            let json = serde_json::to_vec(&check)?;
            crate::disk::write_atomically(&memory, &json, crate::disk::Readers::Owner)?;
        }
        Ok(Some(check))
    }

    fn check_building(
        &self,
        line: &str,
        subject: &Subject,
        build_use: BuildUse,
        context: &CallContext,
        ask: Ask,
    ) -> Result<Option<Checked>> {
        let repo = self.repo()?;
        let room = match self.enter(&repo, subject, build_use, context, ask)? {
            Entry::Ready(room) => room,
            Entry::SetupFailed(setup) => return Ok(Some(not_run(line, setup))),
            Entry::Cancelled => return Ok(None),
        };

        let has_file =
            |name: &str| matches!(repo.entry_kind(&subject.tree, name.as_ref()), Ok(Some(_)));
        let tools = environment::tools_used(line, has_file);
        let shell = Shell {
            tools: &tools,
            ..Shell::new(line, Access::Offline)
        };
        let log_start = fs::metadata(&context.log_file).map_or(0, |log| log.len());
        let Some(mut check) = self.run(&room.place, &shell, context)? else {
            return Ok(None);
        };
        if !self.sandbox.is_confined() {
            // A daemon that the check has left would be there for the next one to use.
            ProcessSet::marked(&context.mark).end();
        }
        check.environment = Some(self.describe(&room.place, &shell));
        count_tests(&mut check, &context.log_file, log_start)?;

        if build_use == BuildUse::Own
            && let Some(layer) = room.layers.first()
        {
            layer.adopt_build(room.folder.path(), &repo.tree_id(&subject.tree)?)?;
        }
        Ok(Some(Checked {
            setup: room.setup,
            check,
        }))
    }

    fn repo(&self) -> Result<Repo> {
        Repo::open(&self.git_dir)
    }

    fn enter(
        &self,
        repo: &Repo,
        subject: &Subject,
        build_use: BuildUse,
        context: &CallContext,
        ask: Ask,
    ) -> Result<Entry> {
        let included = checkout::included_files(repo, &self.base, &self.checkout)?;
        let folder = HeldFolder::temporary(&self.store.folder().join("rooms"))?;
        if !self.sandbox.has_overlays() {
            let access = self.setup_access(repo, &subject.tree, ask)?;
            let furnishing = Furnishing {
                repo,
                subject,
                included: &included,
                access,
            };
            return Ok(match self.furnish(folder.path(), &furnishing, context)? {
                Furnished::Done { setup, .. } => Entry::Ready(Box::new(Room {
                    place: self.place_in(folder.path()),
                    setup,
                    layers: vec![],
                    folder,
                })),
                Furnished::Not(entry) => entry,
            });
        }

        let layers = self.store.layers_folder();
        let key = Fingerprint::of(self.surroundings(&included, context));
        let find = || Layer::find(&layers, key, repo, &subject.tree);
        let mut found = find();
        if found.is_none() {
            let access = self.setup_access(repo, &subject.tree, ask)?;
            // Runs that start together wait for one setup, and share what it makes.
            let Some(_lock) = layer::lock_making(&layers, context.cancel)? else {
                return Ok(Entry::Cancelled);
            };
            found = find();
            if found.is_none() {
                let new = Layer::begin(&layers)?;
                let furnishing = Furnishing {
                    repo,
                    subject,
                    included: &included,
                    access,
                };
                let (setup, inputs) = match self.furnish(new.path(), &furnishing, context)? {
                    Furnished::Done { setup, inputs } => (setup, inputs),
                    Furnished::Not(entry) => return Ok(entry),
                };
                let tree = repo.tree_id(&subject.tree)?;
                found = Some(Layer::finish(
                    new,
                    LayerNote {
                        key,
                        tree,
                        setup,
                        inputs,
                    },
                )?);
            }
        }

        let mut layers_used = Vec::from_iter(found);
        if build_use == BuildUse::Any && layers_used[0].built_tree().is_none() {
            layers_used.extend(Layer::with_build(&layers));
        }
        let (tree, home) = overlay::prepare(repo, &layers_used, subject, folder.path())?;
        Ok(Entry::Ready(Box::new(Room {
            place: Place {
                tree,
                home,
                ..self.place_in(folder.path())
            },
            setup: layers_used[0].note.setup.clone(),
            layers: layers_used,
            folder,
        })))
    }

    /// The place whose checkout and home are plain folders in `folder`.
    fn place_in(&self, folder: &Path) -> Place {
        let tree = folder.join("tree");
        let seen_tree = if self.sandbox.is_confined() {
            // What a setup installs remembers its path, so every room has the same.
            let name = self.checkout.file_name().unwrap_or("project".as_ref());
            Path::new(jail::ROOM).join(name)
        } else {
            tree.clone()
        };
        Place {
            seen_tree,
            tree: Mount::Folder(tree),
            home: Mount::Folder(folder.join("home")),
            exchange: folder.join("exchange"),
        }
    }

    /// Fills an empty folder with a checkout and a home, and runs the setup there.
    fn furnish(
        &self,
        folder: &Path,
        furnishing: &Furnishing,
        context: &CallContext,
    ) -> Result<Furnished> {
        let Furnishing {
            repo,
            subject,
            included,
            access,
        } = *furnishing;
        let files = LooseCheckout {
            repo,
            folder: &folder.join("tree"),
            index: &folder.join("index"),
        };
        files.write_all(&subject.tree)?;
        self.create_git(repo, &files.folder.join(".git"), files.index, &subject.head)?;
        submodules::check_out(files.folder, Some(repo))?;
        submodules::forget_addresses(files.folder);
        checkout::copy_included(included, &self.checkout, files.folder)?;
        create_home(repo, &folder.join("home"))?;
        let Some(line) = &self.setup else {
            return Ok(Furnished::Done {
                setup: None,
                inputs: SetupInputs::default(),
            });
        };

        let stamps = Stamps::take(files.folder, checkout::files_of(repo, &subject.tree)?)?;
        let setup = match self.run(&self.place_in(folder), &Shell::new(line, access), context)? {
            None => return Ok(Furnished::Not(Entry::Cancelled)),
            Some(exit) if !exit.has_passed() => {
                return Ok(Furnished::Not(Entry::SetupFailed(exit)));
            }
            Some(exit) => exit,
        };
        let inputs = stamps.inputs(line);
        // The check is about the tree, and not about what a setup has made of it.
        files.write(&stamps.changed_files())?;
        Ok(Furnished::Done {
            setup: Some(setup),
            inputs,
        })
    }

    /// Gives a checkout a git folder of its own, with a copy of this index.
    fn create_git(&self, repo: &Repo, git_dir: &Path, index: &Path, head: &ObjectId) -> Result<()> {
        let objects = if self.sandbox.is_confined() {
            jail::OBJECTS.into()
        } else {
            checkout::objects_folder(repo)
        };
        checkout::create_private_git(repo, git_dir, &objects)?;
        checkout::copy_refs(repo, git_dir, head)?;
        checkout::copy_index(index, &git_dir.join("index"))
    }

    /// Describes all but the tree on which a setup's result may depend.
    fn surroundings(&self, included: &[PathBuf], context: &CallContext) -> String {
        let mut variables = self.variables(Access::Install);
        let setup = self.setup.as_deref().unwrap_or_default();
        for (name, value) in &context.variables {
            if setup.contains(name) {
                variables.insert(name.into(), value.clone());
            }
        }
        let content = |path: &PathBuf| fs::read(self.checkout.join(path)).ok().map(Fingerprint::of);
        let included: Vec<_> = included.iter().map(|path| (path, content(path))).collect();
        let place = self.place_in(Path::new("")).seen_tree;
        let tools = environment::here().tools;
        format!(
            "{setup:?} {place:?} {variables:?} {included:?} {tools:?} {:?}",
            self.sandbox
        )
    }
}

/// What goes into a new checkout.
#[derive(Clone, Copy)]
struct Furnishing<'a> {
    repo: &'a Repo,
    subject: &'a Subject,
    /// The ignored files that are copied from the operator's checkout.
    included: &'a [PathBuf],
    /// What the setup may reach.
    access: Access,
}

enum Furnished {
    Done {
        setup: Option<CommandExit>,
        inputs: SetupInputs,
    },
    Not(Entry),
}

/// Makes a private home. It has a git identity, since many tests make commits.
fn create_home(repo: &Repo, home: &Path) -> Result<()> {
    fs::create_dir_all(home)?;
    Ok(fs::write(
        home.join(".gitconfig"),
        checkout::identity_settings(repo),
    )?)
}

fn not_run(line: &str, setup: CommandExit) -> Checked {
    let output = format!("the setup {}\n{}", setup.headline(), setup.output);
    Checked {
        check: CommandExit {
            command: line.into(),
            status: CommandStatus::SetupFailed,
            output: output.trim_end().into(),
            environment: None,
            tests: None,
        },
        setup: Some(setup),
    }
}

/// Reads the runner's counts from what the check has added to its log.
fn count_tests(check: &mut CommandExit, log_file: &Path, log_start: u64) -> Result<(), Error> {
    let mut log = fs::File::open(log_file)?;
    log.seek(SeekFrom::Start(log_start))?;
    let mut output = Vec::new();
    log.read_to_end(&mut output)?;

    let report = test_counts::read(&process::readable(&output, false));
    check.tests = report.counts;
    // A line such as `! cargo test` asks for a failure.
    if check.has_passed() && report.has_failure && !check.command.starts_with('!') {
        check.status = CommandStatus::CountedFailure;
    }
    Ok(())
}
