//! What driving a node costs, beside committing its file by hand.

use std::process::Stdio;
use std::time::{Duration, Instant};

use super::support::{Sandbox, binary, loop_text};
use super::{Table, percentile};

const AGENT: &str = r#"case $LOOPDECK_ROLE in
maker) echo "$LOOPDECK_RUN" >>"node-$LOOPDECK_NODE.txt"
    echo '{"result": "PASS", "summary": "Wrote a file.", "confidence_block": {"confidence": 0.9}}' ;;
*) echo '{"verdict": "PASS", "evidence": ["read it"]}' ;;
esac"#;

pub fn repository(files: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    for index in 0..files {
        sandbox.write(
            format!("src/part-{}/file-{index}.rs", index / 50),
            format!("// {index}\n").repeat(100),
        );
    }
    sandbox.commit("Add the sources", &[]);
    sandbox.script(sandbox.aside("bin/instant"), AGENT);
    sandbox.configure("[agents.instant]\ncommand = [\"instant\"]");
    sandbox
}

pub fn time(sandbox: &Sandbox, program: &str, args: &[&str]) -> Duration {
    let started = Instant::now();
    let status = sandbox
        .command(program)
        .args(args)
        .stdout(Stdio::null())
        .status();
    assert!(status.unwrap().success());
    started.elapsed()
}

fn run(sandbox: &Sandbox, node: &str, nodes: usize) -> Duration {
    let path = sandbox.aside("LOOP-70-trial.md");
    sandbox.write(&path, loop_text(&vec![node; nodes], ""));
    time(sandbox, binary(), &["run", path.to_str().unwrap()])
}

/// The mean of this many.
fn by_hand(sandbox: &Sandbox, commits: u32) -> Duration {
    let once = |index| {
        sandbox.write(format!("hand-{index}.txt"), format!("{:?}", Instant::now()));
        time(sandbox, "git", &["add", "-A"]) + time(sandbox, "git", &["commit", "-qm", "By hand"])
    };
    (0..commits).map(once).sum::<Duration>() / commits
}

pub fn rows(table: &mut Table) {
    let median = |samples: &[[Duration; 3]], index: usize| {
        percentile(samples.iter().map(|sample| sample[index]), 0.5)
    };
    let against = "`git add` + `git commit`";
    for (files, nodes) in [(100, 20), (100, 200), (20_000, 100)] {
        let sandbox = repository(files);
        let sample = |_| {
            [
                run(&sandbox, "Write", 1),
                run(&sandbox, "Write", nodes + 1),
                by_hand(&sandbox, 20),
            ]
        };
        let samples: Vec<_> = (0..5).map(sample).collect();
        let each = (median(&samples, 1) - median(&samples, 0)) / nodes as f64;
        table.row(
            &format!("Kernel, each of {nodes} nodes, {files} files"),
            each,
            against,
            median(&samples, 2),
            "ms",
            3.0,
        );
        println!(
            "| A whole run of one node there | {:.0} ms | | | | |",
            median(&samples, 0)
        );
    }
    let sandbox = repository(100);
    let samples: Vec<_> = (0..5)
        .map(|_| {
            [
                run(&sandbox, "Write", 1),
                run(&sandbox, "[P] Write", 21),
                by_hand(&sandbox, 20),
            ]
        })
        .collect();
    let each = (median(&samples, 1) - median(&samples, 0)) / 20.0;
    println!(
        "| Each of 20 `[P]` nodes, with its worktree, \
         100 files | {each:.1} ms | {against} | {:.1} ms | | |",
        median(&samples, 2)
    );
}
