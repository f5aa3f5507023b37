//! A driven run's files under `_loopstate`. Each is made afresh from the journal, so what an agent
//! writes in its place never stands.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

pub use super::artifact::Work;
use super::{artifact, markdown, metrics, trace};
use crate::Result;
use crate::config::STATE_DIR;
use crate::disk::{self, Readers};
use crate::error::AtPath;
use crate::git::merge::LEDGER;
use crate::model::Stage;
use crate::model::TrackedFinding;
use crate::model::{Attempt, Ending, RunId, RunLog, first_line, total_cost_usd};

pub const ARTIFACT: &str = "AUDIT-ARTIFACT.md";
const TRACE: &str = "trace.md";
pub const START: &str = "starting-state.json";
/// The folder for whatever agents and commands want to keep.
pub const OUTPUTS: &str = "outputs";

/// From the top of a checkout.
pub fn folder(id: &RunId) -> PathBuf {
    Path::new(STATE_DIR).join(id.as_str())
}

pub fn ledger() -> PathBuf {
    Path::new(STATE_DIR).join(LEDGER)
}

pub fn checkpoint(id: &RunId, node: u32) -> PathBuf {
    folder(id).join(format!("node-{node}.json"))
}

/// Whether the kernel writes this file, as opposed to an agent.
pub fn is_ours(id: &RunId, path: &Path) -> bool {
    let is_named = |name: &str| {
        [ARTIFACT, TRACE, START].contains(&name)
            || (name.starts_with("node-") && name.ends_with(".json"))
    };
    path == ledger()
        || path
            .strip_prefix(folder(id))
            .ok()
            .and_then(Path::to_str)
            .is_some_and(is_named)
}

pub struct Files<'a> {
    pub drive: &'a RunLog,
    /// The checkouts that hold the run's folder and the ledger.
    records: &'a Path,
    ledger: &'a Path,
}

impl<'a> Files<'a> {
    pub fn new(drive: &'a RunLog, worktree: &'a Path, checkout: &'a Path) -> Self {
        let pick = |is_ignored| if is_ignored { checkout } else { worktree };
        Self {
            drive,
            records: pick(drive.spec.ignores_records),
            ledger: pick(drive.spec.ignores_ledger),
        }
    }

    /// Everything that a run under way has. An earlier verdict is taken back.
    pub fn open(&self) -> Result<()> {
        self.write_progress()?;
        let artifact = folder(&self.drive.id).join(ARTIFACT);
        let _ = fs::remove_file(self.records.join(artifact));
        self.set_row(None)
    }

    pub fn after_node(&self, node: u32) -> Result<()> {
        self.write_checkpoint(node)?;
        self.write(TRACE, &trace::document(self.drive))
    }

    pub fn close(&self, ending: &Ending, work: &Work, findings: &[TrackedFinding]) -> Result<()> {
        self.write_progress()?;
        let row = metrics::row(self.drive, ending, findings);
        self.write(
            ARTIFACT,
            &artifact::document(self.drive, ending, work, findings, &row),
        )?;
        self.set_row(Some(&row))
    }

    fn write_progress(&self) -> Result<()> {
        let RunLog {
            id, spec, started, ..
        } = self.drive;
        let start = json!({
            "run_id": id, "date": started, "branch": spec.branch, "starting_state": spec.start,
            "terms": {
                "task": spec.task, "goal": spec.goal, "setup": spec.setup, "checks": spec.checks,
                "agent": spec.agent, "reviewer": spec.reviewer,
            },
        });
        self.write(START, &format!("{start:#}\n"))?;
        self.write(TRACE, &trace::document(self.drive))?;
        self.drive
            .definition()
            .nodes
            .iter()
            .try_for_each(|node| self.write_checkpoint(node.number))
    }

    /// One file for a node, which says how it stands now. A node that was never begun has none.
    fn write_checkpoint(&self, node: u32) -> Result<()> {
        let drive = self.drive;
        let attempts = || {
            drive
                .attempts
                .iter()
                .filter(|own| own.stage == Stage::Node(node))
        };
        let path = checkpoint(&drive.id, node);
        if attempts().next().is_none() {
            let _ = fs::remove_file(self.records.join(path));
            return Ok(());
        }
        let latest = drive.latest_attempt(Stage::Node(node));
        let attempt = |own: &std::sync::Arc<Attempt>| {
            let failure = own.failure().map(|failure| first_line(&failure.text));
            json!({ "round": own.round, "attempt": own.number, "tier": own.tier, "result": own.result(), "failure": failure })
        };
        let record = json!({
            "node": node,
            "title": drive.definition().node(node).map(|own| &own.title),
            "round": drive.round,
            "result": latest.map_or("pending", Attempt::result),
            "summary": latest.and_then(Attempt::summary),
            "confidence_block": latest.and_then(Attempt::answer).map(|answer| &answer.block),
            "git_sha": latest.and_then(Attempt::landing).map(|landing| &landing.commit),
            "cost_usd": total_cost_usd(attempts().flat_map(|own| &own.calls)),
            "attempts": attempts().map(attempt).collect::<Vec<_>>(),
        });
        write(self.records, &path, format!("{record:#}\n").as_bytes())
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        write(
            self.records,
            &folder(&self.drive.id).join(name),
            text.as_bytes(),
        )
    }

    /// Takes the run's row out, and adds the new one. Every other line stays as it is.
    fn set_row(&self, row: Option<&[(&str, String)]>) -> Result<()> {
        let path = self.ledger.join(ledger());
        let is_plain_file = path.symlink_metadata().is_ok_and(|meta| meta.is_file());
        let old = if is_plain_file {
            fs::read(&path).at(&path)?
        } else {
            vec![]
        };
        let old = match encoding_rs::Encoding::for_bom(&old) {
            Some((encoding, _)) if encoding != encoding_rs::UTF_8 => {
                encoding.decode(&old).0.into_owned().into_bytes()
            }
            _ => old,
        };
        let holds = |line: &[u8], part: &str| memchr::memmem::find(line, part.as_bytes()).is_some();
        let own = format!(
            " | {} | {} | ",
            self.drive.id.loop_id(),
            self.drive.id.name()
        );
        let lines: Vec<_> = old
            .split_inclusive(|byte| *byte == b'\n')
            .filter(|line| !holds(line, &own))
            .collect();
        let mut new = lines.concat();
        if let Some(row) = row {
            let names: Vec<_> = row.iter().map(|(name, _)| *name).collect();
            let mut last_table = lines.iter().rev().take_while(|line| line.starts_with(b"|"));
            let mut added = String::from(if new.is_empty() {
                "# Governance ledger\n"
            } else {
                ""
            });
            added.extend((!new.is_empty() && !new.ends_with(b"\n")).then_some('\n'));
            if !last_table.any(|line| holds(line, markdown::row(&names).trim_end())) {
                added.extend(["\n", &markdown::header(&names)]);
            }
            added += &markdown::row(row.iter().map(|(_, value)| value));
            let is_crlf = lines.first().is_some_and(|line| line.ends_with(b"\r\n"));
            new.extend(
                if is_crlf {
                    added.replace('\n', "\r\n")
                } else {
                    added
                }
                .bytes(),
            );
        }
        if new == old {
            return Ok(());
        }
        // The ledger alone holds what the events do not, so it is replaced at one stroke.
        make_folders(self.ledger, &ledger())?;
        Ok(disk::write_atomically(&path, &new, Readers::Unchanged)?)
    }
}

/// A link in place of the file, or of a folder on the way, is removed and never
/// followed: a run starts only where there is none, so an agent has put it there.
fn make_folders(root: &Path, path: &Path) -> Result<()> {
    let mut folder = root.to_owned();
    for part in path.parent().into_iter().flatten() {
        folder.push(part);
        if !folder.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            let _ = fs::remove_file(&folder);
            fs::create_dir_all(&folder).at(&folder)?;
        }
    }
    Ok(())
}

fn write(root: &Path, path: &Path, content: &[u8]) -> Result<()> {
    make_folders(root, path)?;
    let path = root.join(path);
    let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(content))
        .at(&path)
}
