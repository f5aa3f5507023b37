//! The base's first-parent line, read from its tip and no further than is asked. A revwalk would first
//! look at the whole history.

use std::collections::HashSet;
use std::path::PathBuf;

use git2::{Commit, Oid, Repository};

use super::history::{self, Parents};
use super::work;
use crate::Result;
use crate::config::StateDirs;
use crate::model::{MergedChange, Rationale, RunId};
use crate::rules::authorship;
use crate::sources::loopstate::run_id;

/// Of the commits that a merge brings in, this many are looked at for an agent's marks.
const MAX_MERGED: usize = 20;
const MAX_MESSAGES: usize = 200;

pub fn walk(repo: &Repository, tip: Oid) -> impl Iterator<Item = Commit<'_>> {
    std::iter::successors(repo.find_commit(tip).ok(), |commit| commit.parent(0).ok())
}

fn message(commit: &Commit) -> String {
    String::from_utf8_lossy(commit.message_bytes()).into_owned()
}

fn author(commit: &Commit) -> String {
    let own = commit.author();
    format!(
        "{} <{}>",
        String::from_utf8_lossy(own.name_bytes()),
        String::from_utf8_lossy(own.email_bytes())
    )
}

/// The files that it changes, apart from the runs' own, and the runs whose files it changes.
fn touched(
    repo: &Repository,
    dirs: &StateDirs,
    commit: &Commit,
) -> Result<(Vec<PathBuf>, Vec<RunId>)> {
    let edits = work::edits_between(
        repo,
        commit.parent(0).ok().map(|parent| parent.tree_id()),
        commit.tree_id(),
        &|_| false,
    )?;
    let (records, files): (Vec<_>, Vec<_>) = edits
        .into_iter()
        .map(|edit| edit.path)
        .partition(|path| dirs.hold(path));
    let run_of = |path: &PathBuf| {
        let inner = dirs.iter().find_map(|dir| path.strip_prefix(dir).ok())?;
        run_id(
            inner.ancestors().nth(
                inner
                    .iter()
                    .count()
                    .checked_sub(2)
                    .filter(|below| *below > 0)?,
            )?,
        )
    };
    let mut runs: Vec<_> = records.iter().filter_map(run_of).collect();
    runs.dedup();
    Ok((files, runs))
}

/// `line` holds the commits of the first-parent line that are known, of which `oldest` is the last.
pub fn change(
    repo: &Repository,
    dirs: &StateDirs,
    commit: &Commit,
    line: &HashSet<Oid>,
    oldest: git2::Time,
) -> Result<MergedChange> {
    let (files, runs) = touched(repo, dirs, commit)?;
    let is_marked = |own: &Commit| authorship::is_by_agent(&author(own), &message(own));
    let merged = commit.parent_ids().skip(1).flat_map(|tip| {
        let side = walk(repo, tip).enumerate();
        side.take_while(move |(at, own)| {
            !line.contains(&own.id()) && (*at == 0 || own.time() > oldest)
        })
        .take(MAX_MERGED)
    });
    let described = history::describe(commit);
    Ok(MergedChange {
        is_by_agent: !runs.is_empty()
            || is_marked(commit)
            || merged.into_iter().any(|(_, own)| is_marked(&own)),
        is_routine: authorship::is_routine(&described.author, &described.subject, &files),
        merged_at: super::time_of(commit.time()),
        commit: described,
        files,
    })
}

pub fn rationale(repo: &Repository, dirs: &StateDirs, commit: &Commit) -> Result<Rationale> {
    let mut messages = vec![message(commit)];
    for tip in commit.parent_ids().skip(1) {
        let merged = history::between(repo, &[commit.parent_id(0)?], tip, Parents::All)?;
        messages.extend(merged.iter().take(MAX_MESSAGES).rev().map(message));
    }
    let mut runs = touched(repo, dirs, commit)?.1;
    runs.extend(messages.iter().flat_map(|own| authorship::runs(own)));
    runs.sort();
    runs.dedup();
    Ok(Rationale { messages, runs })
}

/// The change of the line that is this commit, or that merged it.
pub fn bringing<'r>(repo: &'r Repository, tip: Oid, commit: &Commit) -> Option<Commit<'r>> {
    const MAX_SEARCHED: usize = 5_000;
    let line: Vec<_> = walk(repo, tip)
        .take(MAX_SEARCHED)
        .take_while(|own| own.time() >= commit.time())
        .collect();
    let holding = line.partition_point(|own| super::contains(repo, own.id(), commit.id()));
    line.into_iter().nth(holding.checked_sub(1)?)
}

/// The commits that this one says it reverts, in git's words or a forge's.
pub fn reverted<'r>(repo: &'r Repository, commit: &Commit) -> Vec<Commit<'r>> {
    let own = [commit.clone()].into_iter().chain(commit.parents().skip(1));
    let texts: Vec<_> = own.map(|own| message(&own)).collect();
    let named = texts
        .iter()
        .flat_map(|text| text.split("This reverts commit ").skip(1));
    let ids = named.filter_map(|rest| {
        rest.split(|c: char| !c.is_ascii_hexdigit())
            .next()
            .filter(|id| id.len() >= 7)
    });
    ids.filter_map(|id| repo.find_commit_by_prefix(id).ok())
        .collect()
}
