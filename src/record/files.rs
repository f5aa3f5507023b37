//! Writes the files that a driven run leaves under `_loopstate`, as the protocol lays them out.
//!
//! Each is made afresh from the run's log, so nothing that an agent writes in its place lasts. Every
//! path that this module returns starts at the top of a checkout.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use fs_err as fs;
use memchr::memmem;
use serde_json::{Value, json};

pub use super::artifact::RunWork;
use super::metrics::GovernanceRow;
use super::{artifact, trace};
use crate::Result;
use crate::config::STATE_DIR;
use crate::disk::{self, Readers};
use crate::git::merge::LEDGER_FILE_NAME;
use crate::log::OrLog;
use crate::model::{
    Attempt, Ending, RunId, RunLog, Stage, TrackedFinding, first_line, total_cost_usd,
};

/// The name of the report that closes a run.
pub const ARTIFACT: &str = "AUDIT-ARTIFACT.md";
const TRACE: &str = "trace.md";

/// The name of the file that says what a run began with.
pub const STARTING_STATE_FILE: &str = "starting-state.json";

/// The name of the folder for whatever agents and commands want to keep.
pub const OUTPUTS: &str = "outputs";

/// Returns the path of a run's folder.
pub fn folder(id: &RunId) -> PathBuf {
    Path::new(STATE_DIR).join(id.as_str())
}

/// Returns the path of the governance ledger, which has a row for each run that has ended.
pub fn ledger() -> PathBuf {
    Path::new(STATE_DIR).join(LEDGER_FILE_NAME)
}

/// Returns the path of the file that says how one node of a run stands.
pub fn checkpoint(id: &RunId, node: u32) -> PathBuf {
    folder(id).join(format!("node-{node}.json"))
}

/// Whether it is loopdeck that writes this file for a run, as opposed to an agent.
pub fn is_ours(id: &RunId, path: &Path) -> bool {
    if path == ledger() {
        return true;
    }
    let Some(name) = path.strip_prefix(folder(id)).ok().and_then(Path::to_str) else {
        return false;
    };
    let is_checkpoint = name.starts_with("node-") && name.ends_with(".json");
    is_checkpoint || [ARTIFACT, TRACE, STARTING_STATE_FILE].contains(&name)
}

/// Writes one run's files.
pub struct RunFileWriter<'a> {
    log: &'a RunLog,
    /// The checkout that holds the run's folder.
    records_root: &'a Path,
    /// The checkout that holds the governance ledger.
    ledger_root: &'a Path,
}

impl<'a> RunFileWriter<'a> {
    /// The files go in the run's `worktree`, to be committed with its work. Those that git ignores
    /// would be lost with the worktree, so they go in the operator's `checkout`.
    pub fn new(log: &'a RunLog, worktree: &'a Path, checkout: &'a Path) -> Self {
        let root_for = |is_ignored| if is_ignored { checkout } else { worktree };
        Self {
            log,
            records_root: root_for(log.spec.ignores_records),
            ledger_root: root_for(log.spec.ignores_ledger),
        }
    }

    /// Writes the files of a run that is under way. If it has ended before, its report and its row of
    /// the ledger are taken back.
    pub fn open(&self) -> Result<()> {
        self.write_progress()?;
        self.remove(&folder(&self.log.id).join(ARTIFACT));
        self.set_ledger_row(None)
    }

    /// Brings a node's checkpoint and the trace up to date.
    pub fn after_node(&self, node: u32) -> Result<()> {
        self.write_checkpoint(node)?;
        self.write(TRACE, &trace::document(self.log))
    }

    /// Writes the files of a run that has ended, with its report and its row of the ledger.
    pub fn close(
        &self,
        ending: &Ending,
        work: &RunWork,
        findings: &[TrackedFinding],
    ) -> Result<()> {
        self.write_progress()?;
        let row = GovernanceRow::of(self.log, ending, findings);
        let report = artifact::document(self.log, ending, work, findings, &row);
        self.write(ARTIFACT, &report)?;
        self.set_ledger_row(Some(&row))
    }

    fn write_progress(&self) -> Result<()> {
        self.write(
            STARTING_STATE_FILE,
            &format!("{:#}\n", starting_state_json(self.log)),
        )?;
        self.write(TRACE, &trace::document(self.log))?;
        for node in &self.log.definition().nodes {
            self.write_checkpoint(node.number)?;
        }
        Ok(())
    }

    fn write_checkpoint(&self, node: u32) -> Result<()> {
        let path = checkpoint(&self.log.id, node);
        let Some(json) = checkpoint_json(self.log, node) else {
            self.remove(&path);
            return Ok(());
        };
        replace_file(self.records_root, &path, &format!("{json:#}\n"))
    }

    /// Writes a file in the run's folder.
    fn write(&self, name: &str, text: &str) -> Result<()> {
        replace_file(self.records_root, &folder(&self.log.id).join(name), text)
    }

    fn remove(&self, path: &Path) {
        disk::remove_if_present(&self.records_root.join(path)).or_log("remove a run's old record");
    }

    /// Takes the run's row out of the ledger, and adds `row` at the end if there is one. Every other
    /// line stays as it is.
    fn set_ledger_row(&self, row: Option<&GovernanceRow>) -> Result<()> {
        let path = self.ledger_root.join(ledger());
        let old = read_ledger(&path)?;

        let id_cells = format!(" | {} | {} | ", self.log.id.loop_id(), self.log.id.name());
        let kept_lines: Vec<_> = old
            .split_inclusive(|byte| *byte == b'\n')
            .filter(|line| !contains(line, &id_cells))
            .collect();
        let mut new = kept_lines.concat();
        if let Some(row) = row {
            new.extend(text_to_append(&kept_lines, row).bytes());
        }
        if new == old {
            return Ok(());
        }

        // The ledger has other runs' rows, which this run's log cannot bring back. So it is the one
        // file that is replaced atomically.
        create_parent_dirs(self.ledger_root, &ledger())?;
        Ok(disk::write_atomically(&path, &new, Readers::Unchanged)?)
    }
}

fn starting_state_json(log: &RunLog) -> Value {
    let spec = &log.spec;
    json!({
        "run_id": log.id,
        "date": log.started,
        "branch": spec.branch,
        "starting_state": spec.start,
        "terms": {
            "task": spec.task,
            "goal": spec.goal,
            "setup": spec.setup,
            "checks": spec.checks,
            "agent": spec.agent,
            "reviewer": spec.reviewer,
        },
    })
}

/// Describes how a node stands. Returns `None` if the node was never begun.
fn checkpoint_json(log: &RunLog, node: u32) -> Option<Value> {
    let stage = Stage::Node(node);
    let attempts = log.attempts.iter().filter(|attempt| attempt.stage == stage);
    let attempts_json: Vec<_> = attempts
        .clone()
        .map(|attempt| attempt_json(attempt))
        .collect();
    if attempts_json.is_empty() {
        return None;
    }

    let latest = log.latest_attempt(stage);
    Some(json!({
        "node": node,
        "title": log.node_at(stage).map(|definition| &definition.title),
        "round": log.round,
        "result": latest.map_or("pending", Attempt::result),
        "summary": latest.and_then(Attempt::summary),
        "confidence_block": latest.and_then(Attempt::answer).map(|answer| &answer.block),
        "git_sha": latest.and_then(Attempt::landing).map(|landing| &landing.commit),
        "cost_usd": total_cost_usd(attempts.flat_map(|attempt| &attempt.calls)),
        "attempts": attempts_json,
    }))
}

fn attempt_json(attempt: &Attempt) -> Value {
    json!({
        "round": attempt.round,
        "attempt": attempt.number,
        "tier": attempt.tier,
        "result": attempt.result(),
        "failure": attempt.failure().map(|failure| first_line(&failure.text)),
    })
}

/// Returns the ledger's bytes, converted to UTF-8 if they are in UTF-16. Anything other than a
/// regular file counts as an empty ledger.
fn read_ledger(path: &Path) -> Result<Vec<u8>> {
    if !path.symlink_metadata().is_ok_and(|meta| meta.is_file()) {
        return Ok(Vec::new());
    }
    let bytes = fs::read(path)?;
    if let Some((encoding, _)) = Encoding::for_bom(&bytes)
        && encoding != UTF_8
    {
        let (text, ..) = encoding.decode(&bytes);
        return Ok(text.into_owned().into_bytes());
    }
    Ok(bytes)
}

/// Returns the text that adds a row to a ledger which has these lines. It starts a new table, unless
/// the ledger ends in one with the same columns.
fn text_to_append(lines: &[&[u8]], row: &GovernanceRow) -> String {
    let mut text = String::new();
    match lines.last() {
        None => text += "# Governance ledger\n",
        Some(last) if !last.ends_with(b"\n") => text += "\n",
        Some(_) => {}
    }

    let names = row.names_row();
    let mut last_table = lines.iter().rev().take_while(|line| line.starts_with(b"|"));
    if !last_table.any(|line| contains(line, names.trim_end())) {
        text += "\n";
        text += &row.table_header();
    }
    text += &row.table_row();

    if lines.first().is_some_and(|line| line.ends_with(b"\r\n")) {
        text = text.replace('\n', "\r\n");
    }
    text
}

fn contains(line: &[u8], part: &str) -> bool {
    memmem::find(line, part.as_bytes()).is_some()
}

/// Writes a file under `root`, in place of whatever is there.
///
/// A link in place of the file, or of a folder on the way to it, is removed and never followed. A run
/// starts only where there is no such link, so an agent must have made it.
fn replace_file(root: &Path, path: &Path, text: &str) -> Result<()> {
    create_parent_dirs(root, path)?;
    let path = root.join(path);
    remove_file_or_folder(&path).or_log("clear the place of a run's record");
    Ok(fs::File::create_new(&path)?.write_all(text.as_bytes())?)
}

fn remove_file_or_folder(path: &Path) -> io::Result<()> {
    disk::remove_if_present(path).or_else(|_| fs::remove_dir_all(path))
}

/// Makes the folders that lead from `root` to `path`, in place of any file or link that is in the way.
fn create_parent_dirs(root: &Path, path: &Path) -> Result<()> {
    let mut folder = root.to_owned();
    for name in path.parent().unwrap_or(Path::new("")) {
        folder.push(name);
        if !folder.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            disk::remove_if_present(&folder).or_log("clear the place of a run's folder");
            fs::create_dir_all(&folder)?;
        }
    }
    Ok(())
}
