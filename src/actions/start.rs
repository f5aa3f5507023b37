//! Starts a driven run. All that can be refused is refused before anything is made.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use git2::Repository;

use super::{Done, Handover, Note, Work, check};
use crate::agent::{self, Agent};
use crate::board::Project;
use crate::config::{RepoSettings, STATE_DIR};
use crate::git::{self, refs, shift};
use crate::kernel::{RepoContext, kept_ref};
use crate::model::{
    Board, Cap, Ending, Event, LockedLoop, LoopDef, ObjectId, RunId, RunRequest, RunSpec,
    StartingState,
};
use crate::pages::{Page, launch};
use crate::record::files;
use crate::record::home::RunDir;
use crate::record::journal::{self, Entry, Journal, Writer};
use crate::sources::Key;
use crate::sources::files::Disk;
use crate::sources::loop_file::{self, lint::Level};
use crate::spend::caps::{Caps, Today};
use crate::{Error, Result};

/// The task goes in a variable of the environment, which the system limits.
const LONGEST_TASK: usize = 100_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Preview {
    text: String,
    pub(super) definition: Arc<LoopDef>,
    /// Its branch and its loop's place in the journal are settled under the lock.
    spec: RunSpec,
    agents: Vec<Agent>,
    outlook: launch::Outlook,
}

/// What the launcher has to offer.
#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    pub loops: Vec<Arc<LoopDef>>,
    /// The default one first.
    pub agents: Vec<String>,
    pub known: check::CheckCommands,
    pub cap: Cap,
    /// What each loop cost last time, by its id.
    pub last_costs: HashMap<String, f64>,
    /// The base, and its commit.
    pub from: String,
    pub commit: ObjectId,
}

pub fn offer(project: &Project, board: &Board) -> Result<Offer> {
    let (from, commit) = starting_point(project, None)?;
    let loops = loop_file::catalogue(&project.location.root, &project.config);
    Ok(Offer {
        loops,
        agents: agent::names(&project.config),
        known: check::known(project, board, None)?,
        cap: Caps::read(&project.config, &project.location.root)?.run,
        last_costs: last_costs(project),
        from,
        commit,
    })
}

/// Of the runs that went through all of their nodes.
fn last_costs(project: &Project) -> HashMap<String, f64> {
    let journal =
        Journal::read(journal::folder(&project.config.state_dir, &project.location).as_deref());
    let mut whole: Vec<_> = journal
        .drives
        .values()
        .filter(|drive| drive.ending().is_some_and(Ending::is_final))
        .collect();
    whole.sort_by_key(|drive| drive.started);
    whole
        .into_iter()
        .filter_map(|drive| Some((drive.id.loop_id().into(), drive.cost_usd()?)))
        .collect()
}

pub(super) fn find_loop(project: &Project, name: &str) -> Result<(String, LoopDef)> {
    let as_file = [Path::new(name).to_owned(), project.location.root.join(name)]
        .into_iter()
        .find(|path| path.is_file());
    let (text, path) = match as_file.filter(|_| name.contains(['/', '.'])) {
        Some(path) => (loop_file::text_at(&path)?, path),
        None => {
            let found = named_loop(project, name)?;
            (loop_file::text_of(&found)?, found.path.clone())
        }
    };
    let parsed = loop_file::parse(&text, &path);
    let errors = parsed
        .faults()
        .iter()
        .filter(|lint| lint.level == Level::Error);
    let errors: Vec<_> = errors
        .map(|lint| {
            format!(
                "{}:{}: {}; {}",
                path.display(),
                lint.line,
                lint.cause,
                lint.hint
            )
        })
        .collect();
    match parsed.definition.filter(|_| errors.is_empty()) {
        Some(definition) => Ok((text, definition)),
        None => {
            Err(Error::new(errors.join("\n"))
                .hint("mend the loop file; `loopdeck validate` checks it"))
        }
    }
}

/// By its id, its number, its name, or a unique part of those.
pub fn named_loop(project: &Project, name: &str) -> Result<Arc<LoopDef>> {
    let (all, key) = (
        loop_file::catalogue(&project.location.root, &project.config),
        Key::of(name),
    );
    let key = key.strip_prefix("loop").unwrap_or(&key);
    let names = |own: &LoopDef| {
        let file = own.path.file_stem().unwrap_or_default().to_string_lossy();
        [&*own.id, &own.title, &file]
            .map(|name| Key::of(name).trim_start_matches("loop").to_owned())
    };
    let matching = |test: &dyn Fn(&String) -> bool| {
        all.iter()
            .filter(|own| !key.is_empty() && names(own).iter().any(test))
            .collect::<Vec<_>>()
    };
    let exact = matching(&|own| own == key);
    // `LOOP-5` is an id that is not there, and not a part of `LOOP-51`.
    let may_be_part = exact.is_empty() && key.contains(char::is_alphabetic);
    match &(if may_be_part { matching(&|own| own.contains(key)) } else { exact })[..] {
        [one] => Ok(Arc::clone(one)),
        [] => Err(Error::new(format!("there is no loop {name}"))
            .hint("`loopdeck loops` lists them; for a file that is not listed, `loopdeck validate FILE` says why")),
        several => {
            let listed: String = several.iter().map(|own| format!("\n  {} {}", own.id, own.title)).collect();
            Err(Error::new(format!("{} loops match {name:?}", several.len()))
                .hint(format!("name one of them:{listed}")))
        }
    }
}

/// The base, unless another revision is asked for.
pub fn starting_point(project: &Project, from: Option<&str>) -> Result<(String, ObjectId)> {
    RepoContext::open(&project.config, &project.location)?;
    let repo = project.location.open()?;
    let base = refs::base(
        &repo,
        &refs::branches(&repo)?,
        project.settings()?.base.as_deref(),
    )?;
    let base = base.ok_or_else(|| {
        Error::new("this repository has no commits")
            .hint("commit first; a run starts from a commit")
    })?;
    let Some(from) = from else {
        return Ok((base.name.to_string(), base.tip.into()));
    };
    let commit = repo
        .revparse_single(from)
        .and_then(|object| object.peel_to_commit());
    let commit = commit.map_err(|_| {
        Error::new(format!("{from} is not a commit here")).hint("name a branch, a tag or a commit")
    })?;
    Ok((from.into(), commit.id().into()))
}

pub(super) fn plan(project: &Project, request: &RunRequest) -> Result<(String, Note, Work)> {
    let (site, settings) = (
        RepoContext::open(&project.config, &project.location)?,
        project.settings()?,
    );
    let (text, definition) = find_loop(project, &request.name)?;
    let (from, commit) = starting_point(project, request.from.as_deref())?;
    if request.task.len() > LONGEST_TASK {
        return Err(Error::new(format!("the task is over {LONGEST_TASK} bytes"))
            .hint("commit it as a file, and name that"));
    }
    let given = |text: Option<&String>| {
        text.map(|text| text.trim().to_owned())
            .filter(|text| !text.is_empty())
    };
    let goal = given(request.goal.as_ref());
    let has_makers = definition.agent_nodes() > 0;
    let maker = || agent::choose(&project.config, request.agent.as_deref());
    let reviewer = || {
        agent::reviewer(
            &project.config,
            request.reviewer.as_deref(),
            request.agent.as_deref(),
        )
    };
    let (agent, reviewer) = (
        has_makers.then(maker).transpose()?,
        (has_makers || goal.is_some()).then(reviewer).transpose()?,
    );
    RepoSettings::require_known_keys(&project.location.root)?;
    let agents = agent
        .iter()
        .chain(&reviewer)
        .map(|name| Agent::find(&project.config, name, &site.checkout));
    let agents = agents.collect::<Result<Vec<_>>>()?;
    let caps = Caps::read(&project.config, &project.location.root)?;
    let faulty = |cause| {
        Error::new(format!("the cap: {cause}")).hint("give the most that this run may spend")
    };
    let max_usd = given(request.max_usd.as_ref()).map_or(Ok(caps.run), |typed| {
        typed.trim_start_matches('$').parse().map_err(faulty)
    })?;
    let outlook = launch::Outlook {
        last_cost: last_costs(project).get(&definition.id).copied(),
        today: (
            Today::read(&project.config)?.total,
            caps.today(&project.config),
        ),
        is_subscription: project.config.settings.is_subscription(),
        unsandboxed: agents
            .iter()
            .filter_map(|own| Some((own.name.clone(), own.vendor.and(Some(own.sandbox().err()?)))))
            .collect(),
    };
    let mut checks = definition.checks.clone();
    checks.extend(
        given(request.check.as_ref().or(settings.check.as_ref()))
            .filter(|check| !definition.checks.contains(check)),
    );
    let checkout = Repository::open(&site.checkout)?;
    let is_ignored = |path: &Path| checkout.is_path_ignored(path).unwrap_or(false);
    let sample = files::folder(&RunId::new(&definition.id, &today())).join(files::ARTIFACT);
    let spec = RunSpec {
        agent: agent.clone(),
        reviewer: reviewer.clone(),
        locked: String::new(),
        branch: String::new(),
        task: request.task.trim().into(),
        setup: given(request.setup.as_ref().or(settings.setup.as_ref())),
        ignores_records: is_ignored(&sample),
        // A tracked file is never ignored, and changing it would dirty the operator's checkout.
        ignores_ledger: is_ignored(&files::ledger())
            && git::tree(&site.repo, &commit)?
                .get_path(&files::ledger())
                .is_err(),
        start: StartingState {
            checkout: checkout
                .head()
                .ok()
                .and_then(|head| head.shorthand().ok().map(str::to_owned)),
            edited_files: shift::edited_files(&site.checkout, &site.dirs)
                .map_or(0, |files| files.len()),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            from,
            commit,
        },
        goal,
        checks,
        max_usd,
    };
    require_room(&site, &definition, &spec)?;
    let question = format!("Start {}, {}?", definition.id, definition.title);
    let preview = Preview {
        text,
        definition: definition.into(),
        spec,
        agents,
        outlook,
    };
    Ok((question, Note::NotAsked, Work::Start(preview.into())))
}

/// The run's folder and its branch must be able to have their names.
fn require_room(site: &RepoContext, definition: &LoopDef, spec: &RunSpec) -> Result<()> {
    let (tree, folder) = (
        git::tree(&site.repo, &spec.start.commit)?,
        Path::new(STATE_DIR).join(&definition.id),
    );
    for path in folder.ancestors().take(2) {
        let in_commit = tree
            .get_path(path)
            .is_ok_and(|entry| entry.kind() != Some(git2::ObjectType::Tree));
        let on_disk = Disk(&site.checkout).is_linked(path) || site.checkout.join(path).is_file();
        if in_commit || (on_disk && (spec.ignores_records || spec.ignores_ledger)) {
            return Err(
                Error::new(format!("{} is a link or a file", path.display()))
                    .hint("make it a folder; the run's records go there"),
            );
        }
    }
    match refs::tip(&site.repo, &refs::local_ref("loop")) {
        Some(_) => Err(Error::new(
            "a branch named loop is in the way of the run's, which starts with loop/",
        )
        .hint("rename it")),
        None => Ok(()),
    }
}

fn today() -> String {
    crate::clock::now()
        .with_timezone(&chrono::Local)
        .format("%F")
        .to_string()
}

impl Preview {
    pub(super) fn page(&self, page: &mut Page) {
        let agents: Vec<_> = self
            .agents
            .iter()
            .map(|agent| (agent.name.as_str(), agent.command_line()))
            .collect();
        launch::preview(page, &self.definition, &self.spec, &agents, &self.outlook);
    }
}

/// Today's date, with a number if any run, branch or folder has had that name.
fn free_name(
    site: &RepoContext,
    journal: &Journal,
    loop_id: &str,
    start: &ObjectId,
) -> Result<(RunId, String)> {
    let (repo, branches, worktrees) = (
        &site.repo,
        refs::branches(&site.repo)?,
        refs::worktrees(&site.repo)?,
    );
    let tips = branches
        .values()
        .flat_map(|tips| tips.local.iter().chain(&tips.remote))
        .map(|tip| ObjectId::from(*tip));
    let spellings = [loop_id.to_ascii_uppercase(), loop_id.to_ascii_lowercase()]
        .map(|id| Path::new(STATE_DIR).join(id));
    let trees = tips
        .chain([start.clone()])
        .filter_map(|tip| git::tree(repo, &tip).ok());
    let folders: Vec<_> = trees
        .flat_map(|tree| {
            spellings
                .clone()
                .map(|folder| git::subtree(repo, &tree, &folder))
        })
        .flatten()
        .collect();
    let named = |number| {
        let name = if number == 1 {
            today()
        } else {
            format!("{}-{number}", today())
        };
        (RunId::new(loop_id, &name), format!("loop/{loop_id}-{name}"))
    };
    let is_free = |(id, branch): &(RunId, String)| {
        let is_on_disk = |root: &Path| {
            spellings
                .iter()
                .any(|folder| root.join(folder).join(id.name()).exists())
        };
        !journal.drives.contains_key(id)
            && !branches.keys().any(|other| {
                other.eq_ignore_ascii_case(branch) || other.starts_with(&format!("{branch}/"))
            })
            && refs::tip(repo, &kept_ref(id)).is_none()
            && !folders
                .iter()
                .any(|folder| folder.get_name(id.name()).is_some())
            && !worktrees.iter().any(|worktree| is_on_disk(&worktree.path))
    };
    (1..u32::MAX)
        .map(named)
        .find(is_free)
        .ok_or_else(|| Error::new("no name is free"))
}

pub(super) fn carry_out(project: &Project, preview: &Preview) -> Result<Done> {
    let site = RepoContext::open(&project.config, &project.location)?;
    let writer = Writer::open(&project.config.state_dir, &project.location, |movement| {
        refs::was_made(&site.repo, movement)
    })?;
    let (id, branch) = free_name(
        &site,
        &writer.journal,
        &preview.definition.id,
        &preview.spec.start.commit,
    )?;
    let lock = RunDir::new(writer.folder(), &id).lock(&id, Duration::ZERO)?;
    let lock = lock.ok_or_else(|| Error::new(format!("{id} is already being driven")))?;
    let definition = Arc::new(LoopDef {
        path: Default::default(),
        ..LoopDef::clone(&preview.definition)
    });
    let known = writer
        .journal
        .loops
        .values()
        .find(|own| own.text == preview.text && own.definition == definition);
    let locked = known.map_or_else(super::new_id, |known| known.id.clone());
    if known.is_none() {
        writer.lines.append(Entry::Loop(LockedLoop {
            id: locked.clone(),
            text: preview.text.clone(),
            definition,
        }))?;
    }
    let message = format!("Started {id} on {branch}.");
    let spec = RunSpec {
        locked,
        branch,
        ..preview.spec.clone()
    };
    writer.append(Entry::Run {
        run: id,
        at: crate::clock::now(),
        event: Event::Started(spec.into()),
    })?;
    Ok(Done {
        message,
        then: Some(Handover::Drive(lock)),
    })
}
