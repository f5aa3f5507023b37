//! `loopdeck probe`

use std::io::Write;

use clap::Args;
use serde::Serialize;

use strum::VariantArray;

use super::{Format, json, lookup};
use crate::actions::{self};
use crate::board::{self, Project};
use crate::kernel::probe::{ProbeRequest, probe};
use crate::model::{
    CallEnd, CallReply, ObjectId, ReviewVerdict, Tier, count, first_line, one_line, truncate,
};
use crate::process::Cancel;
use crate::{Error, Result, agent, git};

#[derive(Args)]
pub struct Options {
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
    format: Format,
}

#[derive(Serialize)]
struct Probed {
    commit: ObjectId,
    reviewer: String,
    /// `None` for a call that gave none.
    verdicts: Vec<Option<ReviewVerdict>>,
    /// The share of the calls that gave the commonest verdict.
    agreement: Option<f64>,
    cost_usd: Option<f64>,
}

/// What the change is for, where it starts and where it ends.
fn change(project: &Project, name: &str) -> Result<(String, ObjectId, ObjectId)> {
    let (repo, board) = (
        project.location.open()?,
        board::read(std::slice::from_ref(project)),
    );
    let named = crate::kernel::launch::starting_point(&project.context()?, Some(name))
        .map(|(_, commit)| commit);
    if let Some((gate, work)) = lookup::gate(&board, name)
        .ok()
        .filter(|gate| named.is_err() || gate.name() == name)
        .and_then(|gate| Some((gate, gate.work()?)))
    {
        let fork = repo.merge_base(
            git::oid(&repo, &work.base_tip)?,
            git::oid(&repo, &work.tip)?,
        )?;
        let subjects = || {
            work.commits
                .iter()
                .rev()
                .map(|commit| format!("{}\n", commit.subject))
                .collect()
        };
        let task = gate
            .runs
            .iter()
            .find_map(|run| run.drive())
            .map(|drive| drive.spec.task.clone());
        return Ok((
            task.filter(|task| !task.is_empty())
                .unwrap_or_else(subjects),
            fork.into(),
            work.tip.clone(),
        ));
    }
    let commit = git::commit(&repo, &named?)?;
    let parent = commit.parent_id(0).map_err(|_| {
        Error::new(format!("{name} has no parent to compare it with")).hint("name a later commit")
    })?;
    Ok((
        String::from_utf8_lossy(commit.message_bytes()).into_owned(),
        parent.into(),
        commit.id().into(),
    ))
}

pub fn run(project: &Project, options: Options) -> Result<()> {
    actions::require_operator()?;
    let (task, since, commit) = change(project, &options.what)?;
    let reviewer = agent::choose_reviewer(&project.config, options.reviewer.as_deref(), None)?;
    let tier = Tier::VARIANTS
        .iter()
        .copied()
        .find(|tier| tier.into_str() == options.tier)
        .unwrap_or(Tier::Cheap);
    let question = ProbeRequest {
        reviewer: &reviewer,
        tier,
        task,
        since,
        commit: commit.clone(),
        times: options.times,
    };
    let (mut verdicts, mut cost_usd) = (vec![], None);
    let mut hear = |end: CallEnd| {
        let (verdict, said) = match end.reply {
            CallReply::Review(review) => (Some(review.verdict), review.evidence.join("; ")),
            CallReply::Fault(fault) => (None, first_line(&fault.text).into()),
            _ => (None, String::new()),
        };
        verdicts.push(verdict);
        cost_usd = cost_usd
            .into_iter()
            .chain(end.cost_usd)
            .reduce(|a, b| a + b);
        if !options.format.json {
            let word = verdict.map_or("none", |value| value.into_str());
            let _ = writeln!(
                std::io::stdout(),
                "{:>2} {word:7}{}",
                verdicts.len(),
                truncate(&one_line(&said), 160)
            );
        }
    };
    let site = project.context()?;
    if let Some(reached) = probe(&site, &question, &Cancel::on_signals()?, &mut hear)? {
        return Err(Error::new(format!(
            "the probe was stopped after {}, since {reached}",
            count(verdicts.len(), "call")
        ))
        .hint("raise the cap in config.toml"));
    }
    let tally = ReviewVerdict::VARIANTS.iter().map(|own| {
        (
            verdicts
                .iter()
                .filter(|other| **other == Some(*own))
                .count(),
            *own,
        )
    });
    let commonest = tally
        .max_by_key(|(times, _)| *times)
        .filter(|(times, _)| *times > 0);
    let agreement = commonest.map(|(times, _)| times as f64 / verdicts.len() as f64);
    if options.format.json {
        return json::print(&Probed {
            commit,
            reviewer,
            verdicts,
            agreement,
            cost_usd,
        });
    }
    let (times, verdict) = commonest.ok_or_else(|| {
        Error::new(format!("{reviewer} gave no verdict")).hint("`loopdeck doctor` may say why")
    })?;
    let (share, cost) = (
        times * 100 / verdicts.len(),
        cost_usd
            .map(|usd| format!(" That cost ${usd:.2}."))
            .unwrap_or_default(),
    );
    super::print(|out| {
        let (name, all, at) = (one_line(&reviewer), verdicts.len(), commit.short());
        let found = match times {
            1 => format!("never agreed with itself in {all} reviews of {at}"),
            _ => format!(
                "agreed with itself in {times} of {all} reviews of {at} ({share}%), on {}",
                verdict.into_str()
            ),
        };
        writeln!(out, "\n{name} {found}.{cost}")
    })
}
