//! Runs a measured node's benchmark in the clean room.

use super::driver::Driver;
use crate::git::workspace::Workspace;
use crate::model::{
    Attempt, CallReply, CommandExit, Failure, FailureClass, Job, Measure, Measurement, ObjectId,
    Stage,
};
use crate::room::Subject;
use crate::rules::measure::{self, BASELINE_RUNS, Comparison, Side};
use crate::{Error, Result};

/// A benchmark, and the files that it is to run on.
pub(super) struct Benchmark {
    node: u32,
    pub measure: Measure,
    /// Messages name the command by this, which has the values of its inputs.
    shown_command: String,
    before: Subject,
    /// The first baseline has nothing to be compared with.
    after: Option<Subject>,
}

/// Why the runs of a benchmark have ended early.
enum Interruption {
    Cancelled,
    Reply(Box<CallReply>),
    Error(Error),
}

impl Driver<'_> {
    pub(super) fn benchmark(
        &self,
        job: Job,
        attempt: &Attempt,
        workspace: &mut Workspace,
    ) -> Result<Benchmark> {
        let log = &self.log;
        let missing = || Error::new("there is nothing to measure");
        let (node, base) = if attempt.stage == Stage::ExitCriteria {
            let node = measure::next_to_confirm(log, attempt).ok_or_else(missing)?;
            (
                node,
                &measure::baseline(log, node.number)
                    .ok_or_else(missing)?
                    .base,
            )
        } else {
            (
                log.node_at(attempt.stage).ok_or_else(missing)?,
                self.node_start(attempt),
            )
        };
        // Both sides get the same commit, so that they differ in nothing but their files.
        let head = workspace.head_commit()?;
        let with_files = |tree: ObjectId| Subject {
            head: head.clone(),
            tree,
        };
        let wanted = node.measure.as_ref().ok_or_else(missing)?;
        Ok(Benchmark {
            node: node.number,
            measure: wanted.clone(),
            shown_command: measure::shown_command(log, wanted),
            before: with_files(self.context.repo.tree_id(base)?),
            after: if job == Job::Measure {
                Some(with_files(workspace.staged()?))
            } else {
                None
            },
        })
    }
}

impl Benchmark {
    /// `run_once` returns `None` if it was cancelled, and then so does this.
    pub fn run(
        &self,
        run_once: impl Fn(&Subject) -> Result<Option<CommandExit>>,
    ) -> Result<Option<CallReply>> {
        let sample = |subject: &Subject| match run_once(subject) {
            Ok(Some(exit)) => self.number_in(exit).map_err(Interruption::Reply),
            Ok(None) => Err(Interruption::Cancelled),
            Err(error) => Err(Interruption::Error(error)),
        };
        let comparison = match &self.after {
            Some(after) => measure::compare(self.measure.better, |side| match side {
                Side::Before => sample(&self.before),
                Side::After => sample(after),
            }),
            None => (0..BASELINE_RUNS).try_fold(Comparison::default(), |mut seen, _| {
                seen.before.0.push(sample(&self.before)?);
                Ok(seen)
            }),
        };
        match comparison {
            Ok(Comparison {
                before,
                after,
                is_gain,
            }) => Ok(Some(CallReply::Measurement(Measurement {
                node: self.node,
                base: self.before.tree.clone(),
                before,
                after,
                is_gain,
            }))),
            Err(Interruption::Reply(reply)) => Ok(Some(*reply)),
            Err(Interruption::Cancelled) => Ok(None),
            Err(Interruption::Error(error)) => Err(error),
        }
    }

    fn number_in(&self, mut exit: CommandExit) -> Result<f64, Box<CallReply>> {
        exit.command.clone_from(&self.shown_command);
        if !exit.has_passed() {
            return Err(CallReply::Exit(exit).into());
        }
        measure::last_number(&exit.output).ok_or_else(|| {
            let class = if self.after.is_some() {
                FailureClass::Logic
            } else {
                FailureClass::Dependency
            };
            let text = format!(
                "the benchmark `{}` printed no number\n{}",
                exit.command, exit.output
            );
            CallReply::Fault(Failure::new(class, text.trim_end())).into()
        })
    }
}
