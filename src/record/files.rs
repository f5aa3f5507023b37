//! Writes a driven run's records, as the protocol lays them out. They lie in the store, under a
//! folder that stands for the top of a checkout, and every path here starts at that.
//!
//! Each is made afresh from the run's log, so nothing that an agent writes in its place lasts.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fs_err as fs;
use serde_json::{Value, json};

pub use super::artifact::RunWork;
use super::metrics::GovernanceRow;
use super::{artifact, trace};
use crate::config::STATE_DIR;
use crate::disk::{self, FileLock, Readers};
use crate::git::merge::LEDGER_FILE_NAME;
use crate::log::OrLog;
use crate::model::{
    Attempt, Ending, RunId, RunLog, Stage, TrackedFinding, first_line, total_cost_usd,
};
use crate::{Result, secrets};

/// The name of the report that closes a run.
pub const ARTIFACT: &str = "AUDIT-ARTIFACT.md";
const TRACE: &str = "trace.md";
const LEDGER_TITLE: &str = "# Governance ledger\n";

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
fn is_ours(id: &RunId, path: &Path) -> bool {
    let Some(name) = path.strip_prefix(folder(id)).ok().and_then(Path::to_str) else {
        return false;
    };
    let is_checkpoint = name.starts_with("node-") && name.ends_with(".json");
    is_checkpoint || [ARTIFACT, TRACE, STARTING_STATE_FILE].contains(&name)
}

/// Writes one run's files.
pub struct RunFileWriter<'a> {
    log: &'a RunLog,
    root: PathBuf,
}

impl<'a> RunFileWriter<'a> {
    pub fn new(log: &'a RunLog, root: PathBuf) -> Self {
        Self { log, root }
    }

    /// Takes a file that an agent has written at `path` in its worktree, and that is now at `content`.
    /// One that is in the way of ours, or outside the run's folder, goes among the outputs.
    pub fn adopt(&self, path: &Path, content: &Path) -> Result<()> {
        let folder = folder(&self.log.id);
        let kept = match path.strip_prefix(&folder) {
            Ok(_) if !is_ours(&self.log.id, path) => path.to_owned(),
            Ok(name) => folder.join(OUTPUTS).join(name),
            Err(_) => folder
                .join(OUTPUTS)
                .join(path.strip_prefix(STATE_DIR).unwrap_or(path)),
        };
        // A link could lead to any of the operator's files.
        if content.symlink_metadata()?.is_file() {
            replace_file(&self.root, &kept, &fs::read(content)?)?;
        }
        Ok(())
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

    /// Writes the files of a run that has ended, with its report and its row of the ledger. Returns
    /// the text of a ledger that has only that row.
    pub fn close(
        &self,
        ending: &Ending,
        work: &RunWork,
        findings: &[TrackedFinding],
    ) -> Result<String> {
        self.write_progress()?;
        let row = GovernanceRow::of(self.log, ending, findings);
        let report = artifact::document(self.log, ending, work, findings, &row);
        self.write(ARTIFACT, &report)?;
        let ledger = format!("{LEDGER_TITLE}\n{}{}", row.table_header(), row.table_row());
        self.set_ledger_row(Some(&ledger))?;
        Ok(ledger)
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
        replace_file(
            &self.root,
            &path,
            secrets::mask(&format!("{json:#}\n")).as_bytes(),
        )
    }

    /// Writes a file in the run's folder.
    fn write(&self, name: &str, text: &str) -> Result<()> {
        replace_file(
            &self.root,
            &folder(&self.log.id).join(name),
            secrets::mask(text).as_bytes(),
        )
    }

    fn remove(&self, path: &Path) {
        disk::remove_if_present(&self.root.join(path)).or_log("remove a run's old record");
    }

    /// Puts the run's row in the ledger of all runs, or takes it out.
    fn set_ledger_row(&self, runs_ledger: Option<&str>) -> Result<()> {
        let path = self.root.join(ledger());
        let _lock = FileLock::acquire(&self.root)?;
        let old = fs::read_to_string(&path).unwrap_or_default();
        let new = ledger_with_row(&old, &self.log.id, runs_ledger);
        if new != old {
            disk::write_atomically(&path, new.as_bytes(), Readers::Owner)?;
        }
        Ok(())
    }
}

/// Returns a ledger without a run's old row. It gets the row of `runs_ledger` instead, in a new table
/// unless it ends in one with the same columns. Every other line stays as it is.
pub fn ledger_with_row(ledger: &str, run: &RunId, runs_ledger: Option<&str>) -> String {
    let id_cells = format!(" | {} | {} | ", run.loop_id(), run.name());
    let kept_lines: Vec<_> = ledger
        .split_inclusive('\n')
        .filter(|line| !line.contains(&id_cells))
        .collect();
    let table: Vec<_> = runs_ledger
        .unwrap_or_default()
        .lines()
        .filter(|line| line.starts_with('|'))
        .collect();
    let [names, rule, row] = table[..] else {
        return kept_lines.concat();
    };

    let mut added = String::new();
    match kept_lines.last() {
        None => added += LEDGER_TITLE,
        Some(last) if !last.ends_with('\n') => added += "\n",
        Some(_) => {}
    }
    let mut last_table = kept_lines
        .iter()
        .rev()
        .take_while(|line| line.starts_with('|'));
    if !last_table.any(|line| line.contains(names)) {
        added += &format!("\n{names}\n{rule}\n");
    }
    added += &format!("{row}\n");

    if kept_lines
        .first()
        .is_some_and(|line| line.ends_with("\r\n"))
    {
        added = added.replace('\n', "\r\n");
    }
    kept_lines.concat() + &added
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
    let attempts = log
        .attempts
        .iter()
        .filter(|attempt| attempt.stage.node() == Some(node));
    let attempts_json: Vec<_> = attempts
        .clone()
        .map(|attempt| attempt_json(attempt))
        .collect();
    if attempts_json.is_empty() {
        return None;
    }

    let latest = log.latest_attempt(stage);
    let has_open_items =
        latest.is_some_and(Attempt::has_finished) && !log.finished_nodes.contains(&node);
    Some(json!({
        "node": node,
        "title": log.node_at(stage).map(|definition| &definition.title),
        "round": log.round,
        "result": latest.filter(|_| !has_open_items).map_or("pending", Attempt::result),
        "summary": latest.and_then(Attempt::summary),
        "confidence_block": latest.and_then(Attempt::answer).map(|answer| &answer.block),
        "git_sha": latest.and_then(Attempt::landing).map(|landing| &landing.commit),
        "cost_usd": total_cost_usd(attempts.flat_map(|attempt| &attempt.calls)),
        "attempts": attempts_json,
    }))
}

fn attempt_json(attempt: &Attempt) -> Value {
    let mut json = json!({
        "round": attempt.round,
        "attempt": attempt.number,
        "tier": attempt.tier,
        "result": attempt.result(),
        "failure": attempt.failure().map(|failure| first_line(&failure.text)),
    });
    if attempt.pass > 1 {
        json["pass"] = attempt.pass.into();
    }
    if let Some(item) = &attempt.item {
        json["item"] = item.id.as_str().into();
    }
    json
}

/// Writes a file under `root`, in place of whatever is there.
///
/// A link in place of the file, or of a folder on the way to it, is removed and never followed,
/// since an agent must have made it.
fn replace_file(root: &Path, path: &Path, content: &[u8]) -> Result<()> {
    create_parent_dirs(root, path)?;
    let path = root.join(path);
    remove_file_or_folder(&path).or_log("clear the place of a run's record");
    Ok(fs::File::create_new(&path)?.write_all(content)?)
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
