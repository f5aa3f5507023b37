//! Runs a project's checks on one commit, or on the result of merging it, outside any run.

use serde::{Deserialize, Serialize};

use super::RepoContext;
use crate::exec::CallContext;
use crate::git::merge;
use crate::model::{CheckRecord, CommandExit, HIDDEN_CHECK, Job, Merge, ObjectId, Proof};
use crate::process::{Cancel, Mark};
use crate::proof::Work;
use crate::record::journal::{self, JournalEntry};
use crate::room::{Ask, Checked, CleanRoom, Subject};
use crate::{Error, Result, clock};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProjectCommands {
    pub setup: Option<String>,
    pub checks: Vec<String>,
    /// A driven run's hidden check, which no record may name.
    pub hidden_check: Option<String>,
}

impl ProjectCommands {
    pub fn has_check(&self) -> bool {
        !self.checks.is_empty() || self.hidden_check.is_some()
    }
}

/// What is to be checked.
pub enum CheckTarget<'a> {
    Commit(ObjectId),
    /// A gate's work. If the base has moved on and the two merge cleanly, the result is checked.
    Work {
        merge: &'a Merge,
        /// The check also runs on the trees around the work, to show what its tests are worth.
        wants_proof: bool,
    },
}

/// The result of a check, as `check --json` prints it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckReport {
    pub commit: ObjectId,
    /// The checks ran on the result of merging `commit` into this commit of the base.
    pub merged_into: Option<ObjectId>,
    pub passed: bool,
    pub commands: Vec<CheckedCommand>,
    /// What to let into the clean room, if that is why a command failed.
    pub advice: Option<String>,
    pub proof: Option<Proof>,
}

impl CheckReport {
    pub fn exits(&self) -> impl Iterator<Item = (Job, &CommandExit)> {
        self.commands
            .iter()
            .map(|command| (command.role, &command.exit))
    }
}

/// How the setup or one check ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckedCommand {
    pub role: Job,
    #[serde(flatten)]
    pub exit: CommandExit,
}

/// Whoever has asked for a check.
pub struct CheckWatcher<'a> {
    pub cancel: &'a Cancel,
    pub ask: Ask<'a>,
    /// Hears of each step as it begins.
    pub progress: &'a dyn Fn(&str),
}

/// Runs each check in a clean room, up to the first that fails. The results go in the journal, from
/// where the commit's gate shows them.
pub fn run(
    context: &RepoContext,
    target: &CheckTarget,
    commands: &ProjectCommands,
    watcher: &CheckWatcher,
) -> Result<CheckReport> {
    let (commit, base) = match target {
        CheckTarget::Commit(commit) => (
            commit,
            context.shared_with_base(commit).unwrap_or(commit.clone()),
        ),
        CheckTarget::Work { merge, .. } => (
            &merge.tip,
            context.repo.fork_point(&merge.base_tip, &merge.tip)?,
        ),
    };
    let mut report = CheckReport {
        commit: commit.clone(),
        merged_into: None,
        passed: true,
        commands: vec![],
        advice: None,
        proof: None,
    };
    let mut tested = commit.clone();
    if let CheckTarget::Work { merge, .. } = target
        && let Some(merged) = merged_result(context, merge, &base)?
    {
        tested = merged;
        report.merged_into = Some(merge.base_tip.clone());
    }

    let base = report.merged_into.as_ref().unwrap_or(&base);
    let checker = Checker::new(context, base, commands, watcher)?;
    checker.run_all(commands, &tested, &mut report)?;
    if let CheckTarget::Work {
        wants_proof: true, ..
    } = target
        && report.passed
        && let Some(line) = commands.checks.last()
    {
        let on_work = report
            .commands
            .iter()
            .rfind(|command| command.exit.command == *line);
        report.proof = Some(Proof {
            on_work: on_work.map(|command| command.exit.clone()),
            ..checker.prove(line, &tested)?
        });
    }
    record(&checker.room, &report)?;
    Ok(report)
}

/// Returns a commit of the merge, unless the base has not moved on from `fork`, or it conflicts.
fn merged_result(context: &RepoContext, work: &Merge, fork: &ObjectId) -> Result<Option<ObjectId>> {
    let repo = &context.repo;
    if !repo.work_differs(&context.dirs, fork, &work.base_tip)? {
        return Ok(None);
    }
    let merged = merge::try_merge(repo, &context.dirs, &work.base_tip, &work.tip)?;
    if !merged.conflicts.is_empty() {
        return Ok(None);
    }
    Ok(Some(repo.commit_aside(
        &merged.tree,
        &[&work.base_tip, &work.tip],
        "Merge",
    )?))
}

fn record(room: &CleanRoom, report: &CheckReport) -> Result<()> {
    for CheckedCommand { exit, .. } in report
        .commands
        .iter()
        .filter(|command| command.role == Job::Check)
    {
        let proof = report
            .proof
            .as_ref()
            .filter(|proof| proof.on_work.as_ref() == Some(exit));
        let record = CheckRecord {
            at: clock::now(),
            commit: report.commit.clone(),
            merged_into: report.merged_into.clone(),
            exit: exit.clone(),
            proof: proof.cloned().map(Box::new),
        };
        journal::append(&room.store, JournalEntry::Check(record))?;
    }
    Ok(())
}

struct Checker<'a> {
    context: &'a RepoContext,
    room: CleanRoom,
    watcher: &'a CheckWatcher<'a>,
    call: CallContext<'a>,
    _log: tempfile::TempPath,
}

impl<'a> Checker<'a> {
    fn new(
        context: &'a RepoContext,
        base: &ObjectId,
        commands: &ProjectCommands,
        watcher: &'a CheckWatcher,
    ) -> Result<Self> {
        let room = context.clean_room(base, commands.setup.clone())?;
        let (call, log) = call_outside_run(&room, watcher.cancel)?;
        Ok(Self {
            context,
            room,
            watcher,
            call,
            _log: log,
        })
    }

    fn run_all(
        &self,
        commands: &ProjectCommands,
        commit: &ObjectId,
        report: &mut CheckReport,
    ) -> Result<()> {
        let mut lines: Vec<_> = commands
            .checks
            .iter()
            .map(|line| (line.as_str(), line.as_str()))
            .collect();
        lines.extend(
            commands
                .hidden_check
                .iter()
                .map(|line| (line.as_str(), HIDDEN_CHECK)),
        );
        let is_setup_trial = lines.is_empty();
        if is_setup_trial {
            lines.push((":", "the setup"));
        }

        for (line, name) in lines {
            (self.watcher.progress)(name);
            let Checked { setup, mut check } = self.check(line, commit)?;
            report.passed = check.has_passed();
            report.advice = self.room.advice(&check, commit);
            if let Some(exit) =
                setup.filter(|setup| report.commands.is_empty() || !setup.has_passed())
            {
                report.commands.push(CheckedCommand {
                    role: Job::Setup,
                    exit,
                });
            }
            if !is_setup_trial {
                check.command = name.into();
                report.commands.push(CheckedCommand {
                    role: Job::Check,
                    exit: check,
                });
            }
            if !report.passed {
                break;
            }
        }
        Ok(())
    }

    fn check(&self, line: &str, commit: &ObjectId) -> Result<Checked> {
        let checked =
            self.room
                .check(line, &Subject::commit(commit), &self.call, self.watcher.ask)?;
        checked.ok_or_else(stopped)
    }

    fn prove(&self, line: &str, commit: &ObjectId) -> Result<Proof> {
        let base = &self.room.base;
        let work = Work {
            repo: &self.context.repo,
            dirs: &self.context.dirs,
            check: line,
            base,
            commit,
        };
        let changes = work.since_base(true)?;
        let check_at = |commit: &Option<ObjectId>, step: &str| -> Result<Option<CommandExit>> {
            let Some(commit) = commit else {
                return Ok(None);
            };
            (self.watcher.progress)(step);
            Ok(Some(self.check(line, commit)?.check))
        };

        (self.watcher.progress)("the same on the base");
        let on_base = self
            .room
            .check_start(line, base, &self.call, self.watcher.ask)?;
        Ok(Proof {
            on_base: Some(on_base.ok_or_else(stopped)?),
            put_back: check_at(&changes.put_back, "the same with the runner put back")?,
            without_change: check_at(&changes.without_change, "its tests on the base's code")?,
            changes,
            ..Proof::default()
        })
    }
}

fn stopped() -> Error {
    Error::new("the check was stopped")
}

/// Makes the context for a check or a hook outside any run. Its log lasts as long as the path does.
pub fn call_outside_run<'a>(
    room: &CleanRoom,
    cancel: &'a Cancel,
) -> Result<(CallContext<'a>, tempfile::TempPath)> {
    let log = tempfile::NamedTempFile::new()?.into_temp_path();
    let call = CallContext {
        job: Job::Check,
        // An agent wrote the commit's code, and `LOOPDECK_RUN` keeps that from deciding anything.
        variables: vec![
            ("LOOPDECK_RUN".into(), "check".into()),
            ("LOOPDECK_ROLE".into(), Job::Check.role().into()),
        ],
        checkout: room.checkout.clone(),
        log_file: log.to_path_buf(),
        mark: Mark::new(uuid::Uuid::new_v4().simple()),
        limits: room.config.settings.limits,
        cancel,
    };
    Ok((call, log))
}
