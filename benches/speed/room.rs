//! What a warm clean room adds to a check, and what `approve` adds to a merge.

use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use super::kernel::{repository, time};
use super::support::{BRANCH, RUN, Sandbox, binary};
use super::{Table, percentile};

const SETUP: &str = "npm ci --offline --no-audit --no-update-notifier";

fn row(table: &mut Table, what: &str, against: &str, samples: &[[Duration; 2]], target: f64) {
    let [measured, baseline] =
        [0, 1].map(|index| percentile(samples.iter().map(|sample| sample[index]), 0.5));
    table.row(what, measured, against, baseline, "ms", target);
}

fn link_tools(sandbox: &Sandbox, tools: &[&str]) {
    for tool in tools {
        let link = sandbox.aside(&format!("bin/{tool}"));
        if !link.exists() {
            symlink(which::which(tool).unwrap(), link).unwrap();
        }
    }
}

/// A project with one dependency of 20,000 files, which npm installs from an archive.
fn project_with_dependencies() -> Sandbox {
    let sandbox = repository(100);
    link_tools(&sandbox, &["bwrap", "npm", "node", "tar", "gzip", "sync"]);
    for index in 0..20_000 {
        sandbox.write(
            sandbox.aside(&format!("package/part-{}/{index}.js", index / 10)),
            format!("exports.value = {index};\n").repeat(100),
        );
    }
    let manifest = r#"{"name": "parts", "version": "1.0.0"}"#;
    sandbox.write(sandbox.aside("package/package.json"), manifest);
    let aside = sandbox.aside("");
    let pack = ["czf", "parts.tgz", "-C", aside.to_str().unwrap(), "package"];
    time(&sandbox, "tar", &pack);

    let manifest = r#"{"dependencies": {"parts": "file:parts.tgz"}}"#;
    sandbox.write("package.json", manifest);
    let lock = [
        "install",
        "--offline",
        "--package-lock-only",
        "--no-update-notifier",
    ];
    time(&sandbox, "npm", &lock);
    let settings = format!("setup = \"{SETUP}\"\ncheck = \"test -d node_modules/parts\"\n");
    sandbox.commit("Add a dependency", &[("loopdeck.toml", &settings)]);
    sandbox
}

fn warm_room(table: &mut Table) {
    let sandbox = project_with_dependencies();
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("src/part-0/file-0.rs", "fixed\n")]);
    let check = || time(&sandbox, binary(), &["check", "--quick", BRANCH]);
    check();

    let sample = |index| {
        let clone = format!("../fresh-{index}");
        let fresh = format!("git clone -q -b {BRANCH} . {clone} && cd {clone} && {SETUP}");
        let from_nothing = time(&sandbox, "sh", &["-c", &fresh]);
        // Taking down an overlay waits for all that is unwritten, and that is the baseline's.
        time(&sandbox, "sync", &[]);
        [check(), from_nothing]
    };
    let samples: Vec<_> = (0..5).map(sample).collect();
    let what = "A check in a warm clean room, 20,000 files of dependencies";
    row(table, what, "a fresh clone and `npm ci`", &samples, 0.02);
}

fn approve(table: &mut Table) {
    let sandbox = repository(11_000);
    link_tools(&sandbox, &["bwrap"]);
    sandbox.commit("Add a check", &[("loopdeck.toml", "check = \"true\"\n")]);
    let sample = |index: usize| {
        let [ours, theirs] = ["ours", "theirs"].map(|side| format!("{side}-{index}"));
        let branch = format!("loop/{ours}");
        let run = format!("LOOP-01/2027-01-01-{ours}");
        sandbox.run_on_branch(&branch, &run, "PASS", &[(&ours, "fixed\n")]);
        sandbox.git(&format!("switch -qc {theirs}"));
        sandbox.commit("Fix it", &[(&theirs, "fixed\n")]);
        sandbox.git("switch -q main");
        sandbox.commit("Move on", &[("moved.txt", &index.to_string())]);
        time(&sandbox, binary(), &["check", "--quick", &branch]);

        let started = Instant::now();
        sandbox.decide(&["approve", &branch]).succeeded();
        let approved = started.elapsed();
        let merge = ["merge", "--no-ff", "--no-edit", &theirs];
        [approved, time(&sandbox, "git", &merge)]
    };
    let samples: Vec<_> = (0..15).map(sample).collect();
    let what = "`approve` of a checked merge, 11,000 files";
    row(table, what, "`git merge --no-ff`", &samples, 2.0);
}

pub fn rows(table: &mut Table) {
    warm_room(table);
    approve(table);
}
