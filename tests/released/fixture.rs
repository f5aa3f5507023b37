//! Opens a stored fixture in a sandbox, and names the runs in it.

use std::fs;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::archive;
use crate::support::{Sandbox, each};

pub const MERGED: &str = "LOOP-61/2027-01-04";
pub const REJECTED: &str = "LOOP-61/2027-01-04-2";
pub const PARALLEL: &str = "LOOP-62/2027-01-04";
pub const RETRIED: &str = "LOOP-63/2027-01-04";
pub const HALTED: &str = "LOOP-64/2027-01-04";
pub const LIMITED: &str = "LOOP-65/2027-01-04";
pub const STEP_BEFORE: &str = "LOOP-66/2027-01-04";
pub const STEP_AFTER: &str = "LOOP-67/2027-01-04";
pub const CONTRACT: &str = "LOOP-68/2027-01-04";
pub const OVER_BUDGET: &str = "LOOP-69/2027-01-04";
pub const INTERRUPTED: &str = "LOOP-71/2027-01-04";
pub const STOPPED: &str = "LOOP-72/2027-01-04";
pub const NO_WORK: &str = "LOOP-73/2027-01-04";
pub const DISMISSED: &str = "LOOP-74/2027-01-04";
pub const ROLLED_BACK: &str = "LOOP-75/2027-01-04";
pub const LAST_MERGED: &str = "LOOP-76/2027-01-04";
pub const WATCHED: &str = "LOOP-01/2026-03-01";
pub const WATCHED_HALT: &str = "LOOP-02/2026-03-02";
pub const RLCR: &str = "rlcr/2027-01-02_09-13-08";

/// Every run of the release's fixture, with a name for its snapshots.
pub const RUNS: [(&str, &str); 19] = [
    ("merged", MERGED),
    ("rejected", REJECTED),
    ("parallel", PARALLEL),
    ("retried", RETRIED),
    ("halted", HALTED),
    ("limited", LIMITED),
    ("step_before", STEP_BEFORE),
    ("step_after", STEP_AFTER),
    ("contract", CONTRACT),
    ("over_budget", OVER_BUDGET),
    ("interrupted", INTERRUPTED),
    ("stopped", STOPPED),
    ("no_work", NO_WORK),
    ("dismissed", DISMISSED),
    ("rolled_back", ROLLED_BACK),
    ("last_merged", LAST_MERGED),
    ("watched", WATCHED),
    ("watched_halt", WATCHED_HALT),
    ("rlcr", RLCR),
];

pub const RELEASE_FIXTURE: &str = "release-0.1.0";
pub const FORMAT_1_FIXTURE: &str = "journal-format-1";

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

/// An empty folder `shop`, with stand-ins for the agent and for `crontab`.
pub fn empty_sandbox() -> Sandbox {
    // Screens wrap and cut paths, so the sandbox's path must have the same length whatever `TMPDIR` is.
    // Only the first call has an effect, and the others say so with an error.
    tempfile::env::override_temp_dir(Path::new("/tmp")).ok();
    let sandbox = Sandbox::bare("shop");
    sandbox.agent("");
    let crontab = r#"if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat >"$HOME/crontab"; fi"#;
    sandbox.script(sandbox.aside("bin/crontab"), crontab);
    sandbox
}

/// What release 0.1.0 stored.
pub fn release() -> Sandbox {
    open(RELEASE_FIXTURE)
}

/// Waits until no other test drives the fixture's runs. Every copy of a run has the same mark, so a
/// driver would end the agents of another test.
pub fn take_turn() -> fs::File {
    let file = fs::File::open(folder(RELEASE_FIXTURE).join("now.txt")).unwrap();
    file.lock().unwrap();
    file
}

/// What the last build with journal format 1 stored.
pub fn format_1() -> Sandbox {
    open(FORMAT_1_FIXTURE)
}

fn open(name: &str) -> Sandbox {
    let mut sandbox = empty_sandbox();
    archive::unpack(&sandbox, &folder(name));
    let now: DateTime<Utc> = fs::read_to_string(folder(name).join("now.txt"))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    sandbox.set_env(
        "LOOPDECK_TEST_CLOCK_SECONDS",
        (now - Utc::now()).num_seconds().to_string(),
    );
    // New commits would otherwise lie ever further in the program's future.
    sandbox.set_env("GIT_AUTHOR_DATE", now.to_rfc3339());
    sandbox.set_env("GIT_COMMITTER_DATE", now.to_rfc3339());
    sandbox
}

/// The gate at which the run waits, from the output of `status --json`.
pub fn gate_in<'a>(status: &'a Value, run: &str) -> Option<&'a Value> {
    let gates = status["gates"].as_array().unwrap();
    gates
        .iter()
        .find(|gate| gate["runs"].as_array().unwrap().contains(&run.into()))
}

#[track_caller]
pub fn gate_id(sandbox: &Sandbox, run: &str) -> String {
    let status = sandbox.status();
    let gate = gate_in(&status, run).unwrap_or_else(|| panic!("{run} waits at no gate"));
    gate["id"].as_str().unwrap().to_owned()
}

/// Empty where the run waits at no gate.
pub fn gate_kind(sandbox: &Sandbox, run: &str) -> String {
    let status = sandbox.status();
    gate_in(&status, run)
        .map_or("", |gate| gate["kind"].as_str().unwrap())
        .to_owned()
}

/// The actions that were decided on the run, oldest first.
pub fn decisions(sandbox: &Sandbox, run: &str) -> Vec<String> {
    each(&sandbox.run(run)["decisions"], "action")
}

/// The branch of one of the fixture's driven runs.
pub fn branch(run: &str) -> String {
    format!("loop/{}", run.replace('/', "-"))
}
