//! `loopdeck probe` asks the reviewer about one change several times, and says how often it agrees
//! with itself.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;
use strum::VariantArray;

use super::output::{self, FormatFlag};
use super::{json, lookup};
use crate::board::{self, Project};
use crate::git::Repo;
use crate::kernel::launch::starting_point;
use crate::kernel::probe::{ProbeRequest, probe};
use crate::model::{
    CallEnd, CallReply, Gate, Merge, ObjectId, ReviewVerdict, Tier, count, first_line, one_line,
    truncate,
};
use crate::process::Cancel;
use crate::{Error, Result, actions, agent};

const MAX_EVIDENCE_CHARS: usize = 160;

#[derive(Args)]
pub struct ProbeArgs {
    /// A commit, or a gate for all of its work
    #[arg(value_name = "COMMIT|GATE", default_value = "HEAD")]
    what: String,
    /// How often to ask
    #[arg(short = 'n', long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(2..=50))]
    times: u32,
    /// [default: the one that a run would get]
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// [default: that of a run's first review]
    #[arg(long, value_parser = ["cheap", "mid", "reasoning"], default_value = "cheap", hide_default_value = true)]
    tier: String,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(project: &Project, args: &ProbeArgs) -> Result<ExitCode> {
    actions::require_operator()?;
    let change = ProbedChange::named(project, &args.what)?;
    let reviewer = agent::choose_reviewer(&project.config, args.reviewer.as_deref(), None)?;
    let mut tiers = Tier::VARIANTS.iter().copied();
    let tier = tiers.find(|tier| tier.into_str() == args.tier);
    let request = ProbeRequest {
        reviewer: &reviewer,
        tier: tier.unwrap_or(Tier::Cheap),
        task: change.purpose,
        since: change.since,
        commit: change.commit,
        times: args.times,
    };

    let tally = ask_repeatedly(project, &request, args.format)?;
    if args.format.json {
        json::print(&ProbeJson {
            commit: &request.commit,
            reviewer: &reviewer,
            verdicts: &tally.verdicts,
            agreement: tally.agreement(),
            cost_usd: tally.cost_usd,
        })?;
    } else {
        output::print_line(&conclusion(&request, &tally)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The change that the reviewer is asked about.
struct ProbedChange {
    /// The reviewer is told this as the task that the change was meant to do.
    purpose: String,
    since: ObjectId,
    commit: ObjectId,
}

impl ProbedChange {
    /// A name that git knows stands for that one commit, unless it is exactly a gate's name.
    fn named(project: &Project, name: &str) -> Result<Self> {
        let repo = project.location.open()?;
        let board = board::read(std::slice::from_ref(project));
        let revision = starting_point(&project.context()?, Some(name));
        if let Ok(gate) = lookup::gate(&board, name)
            && (revision.is_err() || gate.name() == name)
            && let Some(work) = gate.work()
        {
            return Self::of_gate(&repo, gate, work);
        }

        let (_name, commit) = revision?;
        let purpose = repo.commit_message(&commit)?;
        let since = repo.first_parent(&commit).map_err(|_| {
            Error::new(format!("{name} has no parent to compare it with"))
                .hint("name a later commit")
        })?;
        Ok(Self {
            purpose,
            since,
            commit,
        })
    }

    /// The purpose is a driven run's task, or else the commits' subjects.
    fn of_gate(repo: &Repo, gate: &Gate, work: &Merge) -> Result<Self> {
        let purpose = match gate.runs.iter().find_map(|run| run.run_log()) {
            Some(log) if !log.spec.task.is_empty() => log.spec.task.clone(),
            _ => {
                let oldest_first = work.commits.iter().rev();
                oldest_first
                    .map(|commit| format!("{}\n", commit.subject))
                    .collect()
            }
        };
        Ok(Self {
            purpose,
            since: repo.fork_point(&work.base_tip, &work.tip)?,
            commit: work.tip.clone(),
        })
    }
}

/// What the reviewer's calls have come to.
#[derive(Default)]
struct ProbeTally {
    /// There is an entry for each call, which is `None` if the call gave no verdict.
    verdicts: Vec<Option<ReviewVerdict>>,
    /// This stays unknown if no call has reported a cost.
    cost_usd: Option<f64>,
}

impl ProbeTally {
    /// Counts a call, and returns a line that describes it.
    fn add(&mut self, end: CallEnd) -> String {
        let (verdict, evidence) = match end.reply {
            CallReply::Review(review) => (Some(review.verdict), review.evidence.join("; ")),
            CallReply::Fault(fault) => (None, first_line(&fault.text).into()),
            _ => (None, String::new()),
        };
        self.verdicts.push(verdict);
        if let Some(usd) = end.cost_usd {
            self.cost_usd = Some(self.cost_usd.unwrap_or(0.0) + usd);
        }

        let number = self.verdicts.len();
        let word = verdict.map_or("none", |verdict| verdict.into_str());
        let evidence = one_line(&evidence);
        let evidence = truncate(&evidence, MAX_EVIDENCE_CHARS);
        format!("{number:>2} {word:7}{evidence}")
    }

    /// Returns the verdict that was given most often, and how often, if any was given.
    fn commonest(&self) -> Option<(ReviewVerdict, usize)> {
        ReviewVerdict::VARIANTS
            .iter()
            .map(|&verdict| (verdict, self.times_given(verdict)))
            .filter(|(_, times)| *times > 0)
            .max_by_key(|(_, times)| *times)
    }

    fn times_given(&self, verdict: ReviewVerdict) -> usize {
        let verdicts = self.verdicts.iter();
        verdicts.filter(|given| **given == Some(verdict)).count()
    }

    /// The share of the calls that gave the commonest verdict.
    fn agreement(&self) -> Option<f64> {
        let (_, times) = self.commonest()?;
        Some(times as f64 / self.verdicts.len() as f64)
    }
}

/// Makes the calls. Unless JSON is asked for, it prints a line as each one ends.
fn ask_repeatedly(
    project: &Project,
    request: &ProbeRequest,
    format: FormatFlag,
) -> Result<ProbeTally> {
    let mut tally = ProbeTally::default();
    let mut on_end = |end| {
        let line = tally.add(end);
        if !format.json {
            // A reader that has gone away does not stop the probe.
            writeln!(io::stdout(), "{line}").ok();
        }
    };
    let context = project.context()?;
    if let Some(reached) = probe(&context, request, &Cancel::on_signals()?, &mut on_end)? {
        let calls = count(tally.verdicts.len(), "call");
        let cause = format!("the probe was stopped after {calls}, since {reached}");
        return Err(Error::new(cause).hint("raise the cap in config.toml"));
    }
    Ok(tally)
}

fn conclusion(request: &ProbeRequest, tally: &ProbeTally) -> Result<String> {
    let Some((verdict, times)) = tally.commonest() else {
        let cause = format!("{} gave no verdict", request.reviewer);
        return Err(Error::new(cause).hint("`loopdeck doctor` may say why"));
    };
    let reviewer = one_line(request.reviewer);
    let calls = tally.verdicts.len();
    let commit = request.commit.short();

    let mut conclusion = if times == 1 {
        format!("\n{reviewer} never agreed with itself in {calls} reviews of {commit}.")
    } else {
        let percent = times * 100 / calls;
        let verdict = verdict.into_str();
        format!(
            "\n{reviewer} agreed with itself in {times} of {calls} reviews of {commit} \
             ({percent}%), on {verdict}."
        )
    };
    if let Some(usd) = tally.cost_usd {
        conclusion += &format!(" That cost ${usd:.2}.");
    }
    Ok(conclusion)
}

#[derive(Serialize)]
struct ProbeJson<'a> {
    commit: &'a ObjectId,
    reviewer: &'a str,
    verdicts: &'a [Option<ReviewVerdict>],
    agreement: Option<f64>,
    cost_usd: Option<f64>,
}
