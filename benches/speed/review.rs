//! What sending back, updating and squashing cost, beside the same changes made with git.

use std::time::{Duration, Instant};

use super::kernel::{repository, time};
use super::support::{LOOP, Sandbox, loop_text};
use super::{Table, percentile};

const STEPS: [(&str, &str); 3] = [
    ("Sending back", "a worktree and a commit"),
    ("`update`", "a worktree and a merge"),
    ("`approve --squash`", "`git merge --squash` and a commit"),
];

fn decide(sandbox: &Sandbox, args: &[&str]) -> Duration {
    let started = Instant::now();
    sandbox.decide(args).succeeded();
    started.elapsed()
}

/// Runs a command in a worktree that is made for it and then removed, as loopdeck's is.
fn in_worktree(sandbox: &Sandbox, branch: &str, command: &str) -> Duration {
    let script = format!(
        "git worktree add -q ../by-hand {branch} && (cd ../by-hand && {command}) \
         && git worktree remove ../by-hand"
    );
    time(sandbox, "sh", &["-c", &script])
}

/// Takes a run through each of `STEPS`, and a branch through the same by hand.
fn sample(sandbox: &Sandbox, index: usize) -> [[Duration; 2]; 3] {
    let title = format!("Task {index}");
    let branch = format!("by-hand-{index}");
    sandbox.loopdeck(&["run", LOOP, &title]).succeeded();
    sandbox.git(&format!("branch {branch}"));

    let commit = format!("echo >{branch} && git add -A && git commit -qm Amend");
    let send_back = [
        decide(sandbox, &["resume", &title, "-m", "Reword it"]),
        in_worktree(sandbox, &branch, &commit),
    ];
    sandbox.commit("Move on", &[("moved.txt", &title)]);
    let update = [
        decide(sandbox, &["update", &title]),
        in_worktree(
            sandbox,
            &branch,
            "git merge -q --no-edit main >/dev/null 2>&1",
        ),
    ];
    let by_hand =
        format!("git merge -q --squash {branch} >/dev/null 2>&1 && git commit -qm Squash");
    let squash = [
        decide(sandbox, &["approve", &title, "--squash"]),
        time(sandbox, "sh", &["-c", &by_hand]),
    ];
    [send_back, update, squash]
}

pub fn rows(_: &mut Table) {
    for files in [100, 11_000] {
        let sandbox = repository(files);
        let text = loop_text(&["Write"], "");
        sandbox.commit("Add the loop", &[("loops/LOOP-70-trial.md", &text)]);
        let samples: Vec<_> = (0..7).map(|index| sample(&sandbox, index)).collect();
        for (step, (what, against)) in STEPS.iter().enumerate() {
            let [ours, theirs] =
                [0, 1].map(|side| percentile(samples.iter().map(|all| all[step][side]), 0.5));
            println!(
                "| {what}, {files} files | {ours:.0} ms | {against} | {theirs:.0} ms | {:.3} | |",
                ours / theirs
            );
        }
    }
}
