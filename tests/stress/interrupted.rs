//! Whatever is cut short, no decision, commit or edit is lost, and nothing is merged twice or
//! unapproved.

use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::fault::{Fault, on_a_small_disk};
use crate::seeded;
use crate::support::{BRANCH, LOOP, Pty, RUN, Sandbox, artifact, checkpoint, each, eventually};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Act {
    Approve,
    Reject,
    RollBack,
    UndoMerge,
    UndoRollback,
}

impl Act {
    const ALL: [Self; 5] = [
        Self::Approve,
        Self::Reject,
        Self::RollBack,
        Self::UndoMerge,
        Self::UndoRollback,
    ];

    fn command(self) -> &'static [&'static str] {
        match self {
            Self::Approve => &["approve", "merge/loop/fix"],
            Self::Reject => &["reject", "merge/loop/fix", "-m", "No"],
            Self::RollBack => &["rollback", RUN, "--to", "1"],
            Self::UndoMerge | Self::UndoRollback => &["undo"],
        }
    }

    /// The keys that open its dialog, each with what they show, and the key that confirms.
    fn keys(self) -> (&'static [(&'static str, &'static str)], &'static str) {
        match self {
            Self::Approve => (&[("a", "y confirm")], "y"),
            Self::Reject => (&[("x", "enter confirm"), ("No", "No")], "\r"),
            Self::RollBack => (&[("b", "enter choose"), ("jj\r", "y confirm")], "y"),
            Self::UndoMerge | Self::UndoRollback => (&[("u", "y confirm")], "y"),
        }
    }

    fn report(self) -> &'static str {
        match self {
            Self::Approve => "Merged 4",
            Self::Reject => "Rejected loop",
            Self::RollBack => "Rolled",
            Self::UndoMerge | Self::UndoRollback => "Undid the",
        }
    }

    /// Two branches wait, and the operator has edits of every kind on the one that the act moves.
    fn scene(self) -> Sandbox {
        let sandbox = Sandbox::new().with_own_temporary_folder();
        sandbox.run_on_branch(
            "loop/other",
            "LOOP-02/2026-03-01",
            "PASS",
            &[("other.txt", "never approved\n")],
        );
        sandbox.git("switch -qc loop/fix");
        for node in 1..=3 {
            let record = format!("_loopstate/{RUN}/node-{node}.json");
            let work = format!("{node}\n").repeat(5_000);
            let files = [
                (&*format!("work-{node}.txt"), &*work),
                ("app.txt", &work),
                (&record, &checkpoint(node)),
            ];
            sandbox.commit(&format!("Step {node}"), &files);
        }
        sandbox.commit(
            "Record",
            &[(
                &format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"),
                &artifact(BRANCH, "PASS"),
            )],
        );
        if !matches!(self, Self::RollBack | Self::UndoRollback) {
            sandbox.git("switch -q main");
        }
        sandbox.write("staged.txt", "staged\n");
        sandbox.git("add staged.txt");
        sandbox.write("notes.txt", "edited\n");
        sandbox.write("untracked.txt", "untracked\n");
        sandbox
    }

    fn undoes(self) -> Option<Self> {
        match self {
            Self::UndoMerge => Some(Self::Approve),
            Self::UndoRollback => Some(Self::RollBack),
            _ => None,
        }
    }

    /// Returns at the moment of the yes.
    fn confirm(self, sandbox: &Sandbox, by_key: bool) -> Pty {
        if !by_key {
            let mut command = sandbox.start(self.command());
            if self != Self::Reject && command.asks("[y/N] ") {
                command.send("y\r");
            }
            return command;
        }
        let mut console = sandbox.console(120, 40);
        let (keys, yes) = self.keys();
        console.press("/loop/fix\r", "/loop/fix");
        for (keys, then) in keys {
            console.press(keys, then);
        }
        console.send(yes);
        console
    }
}

/// The branches, the checkout and the gates, without the scratch worktree that a kill may leave
/// until the next merge.
fn state(sandbox: &Sandbox) -> String {
    let all = sandbox.everything();
    let kept = all
        .lines()
        .filter(|line| !line.contains("/scratch/"))
        .flat_map(str::split_whitespace);
    format!(
        "{:?} {}",
        sandbox.gates(),
        kept.collect::<Vec<_>>().join(" ")
    )
}

fn ending(text: &str) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(500))..]
}

fn decisions(sandbox: &Sandbox) -> usize {
    sandbox.run(RUN)["decisions"].as_array().unwrap().len()
}

fn decision(fault: Fault, by_key: bool, lasts: &[Duration], rng: &mut Rng) -> usize {
    let index = rng.usize(..Act::ALL.len());
    let act = Act::ALL[index];
    let sandbox = act.scene();
    let first = state(&sandbox);
    if let Some(undone) = act.undoes() {
        sandbox.decide(undone.command()).succeeded();
    }
    let earlier = usize::from(act.undoes().is_some());
    let before = if earlier == 0 {
        first.clone()
    } else {
        state(&sandbox)
    };
    let (printed, struck) =
        fault.strike(rng, (lasts[index], 200), || act.confirm(&sandbox, by_key));
    sandbox.wait_for_the_lock();
    let context = format!("{act:?}: {}", ending(&printed));
    if decisions(&sandbox) == earlier {
        assert!(
            !printed.contains(act.report()),
            "the decision is lost. {context}"
        );
        assert_eq!(state(&sandbox), before, "nothing was decided. {context}");
        sandbox.decide(act.command()).succeeded();
    }
    assert_eq!(decisions(&sandbox), earlier + 1, "{context}");
    let merges = if act == Act::Approve {
        "Merge branch 'loop/fix'"
    } else {
        ""
    };
    assert_eq!(
        sandbox.git("log --merges --format=%s main"),
        merges,
        "{context}"
    );
    if earlier == 0 {
        sandbox.decide(&["undo"]).succeeded();
    }
    assert_eq!(state(&sandbox), first, "all is as it was. {context}");
    assert_eq!(
        sandbox.status()["problems"],
        serde_json::json!([]),
        "{context}"
    );
    sandbox.git("fsck --no-dangling");
    struck.into()
}

fn decisions_under(fault: Fault, by_key: bool, times: usize) {
    let lasts = Act::ALL.map(|act| {
        let sandbox = act.scene();
        if let Some(earlier) = act.undoes() {
            sandbox.decide(earlier.command()).succeeded();
        }
        let program = act.confirm(&sandbox, by_key);
        let started = Instant::now();
        program.see(act.report()) - started
    });
    seeded(times, |rng| decision(fault, by_key, &lasts, rng));
}

const NODES: &[&str] = &[
    "First",
    "[P] Left\n- Check: `true`",
    "[P] Right",
    "Ship\n- Approval: operator",
    "Last",
];

/// Each maker adds a line of its own to a file, and only then logs that it has.
const MAKER: &str = concat!(
    r#"maker*) echo "edit $$" >>"edits-$LOOPDECK_NODE.txt" && "#,
    r#"echo "$LOOPDECK_NODE edit $$" >>"$HOME/edits" ;;"#
);

fn run(fault: Fault, lasts: Duration, rng: &mut Rng) -> usize {
    let sandbox = Sandbox::driven(NODES, MAKER).with_own_temporary_folder();
    sandbox.write("notes.txt", "edited\n");
    let base = sandbox.tip("main");
    let mut strikes = 0;
    let mut story = String::new();
    for turn in 0.. {
        let status = sandbox.status();
        let is_allowed = || sandbox.journal().iter().any(|line| line["act"] == "allow");
        assert!(
            sandbox.calls("maker 4").is_empty() || is_allowed(),
            "{story}"
        );
        assert_eq!(
            status["problems"],
            serde_json::json!([]),
            "{status}\n{story}"
        );
        assert!(turn < 12, "{status}\n{story}");
        let is_done = status["runs"][0]["outcome"] == "pass"
            && sandbox.record("AUDIT-ARTIFACT.md").contains("PASS");
        let command = match &*each(&status["gates"], "kind").concat() {
            "merge" if is_done => break,
            "step" => ["approve", "step/"],
            _ if status["runs"][0].is_null() => ["run", LOOP],
            _ => ["resume", LOOP],
        };
        let begin = || {
            let mut program = sandbox.start(&command);
            let may_ask = command[0] == "approve" || !status["gates"][0].is_null();
            if may_ask && program.asks("[y/N] ") {
                program.send("y\r");
            }
            program
        };
        let (printed, struck) = if turn < 5 {
            fault.strike(rng, (lasts, 200), begin)
        } else {
            (begin().end().text, false)
        };
        story += &format!("\n$ {command:?}\n{}", ending(&printed));
        strikes += usize::from(struck);
        // An approval hands the run to a process of its own.
        eventually("the driver's end", || {
            sandbox.status()["runs"][0]["state"] != "running"
        });
    }
    assert_no_work_is_lost(&sandbox, &story);

    assert_eq!(
        sandbox.ledger().matches("| LOOP-70 |").count(),
        1,
        "{story}"
    );
    assert_eq!(sandbox.tip("main"), base, "{story}");
    assert_eq!(sandbox.git("status --porcelain"), " M notes.txt", "{story}");
    sandbox.decide(&["approve", "merge/"]).succeeded();
    assert_eq!(sandbox.worktrees(), 1, "{story}");
    assert_eq!(sandbox.gate_kinds(), "", "{story}");
    strikes
}

/// Asserts that each node has one commit, and that every edit is on the branch or in a saved ref.
fn assert_no_work_is_lost(sandbox: &Sandbox, story: &str) {
    let subjects = sandbox.subjects();
    for node in 1..=NODES.len() {
        let commits = subjects
            .iter()
            .filter(|subject| subject.starts_with(&format!("node {node} ")))
            .count();
        assert_eq!(commits, 1, "node {node} in {subjects:?}\n{story}");
        let file = format!("edits-{node}.txt");
        let kept = sandbox.on_branch(&file) + &sandbox.saved(&file);
        let edits = sandbox.read(sandbox.home.join("edits"));
        let lost = edits
            .lines()
            .filter_map(|line| line.strip_prefix(&format!("{node} ")))
            .find(|edit| !kept.contains(edit));
        assert_eq!(lost, None, "of node {node}\n{story}");
    }
}

fn runs_under(fault: Fault, times: usize) {
    let sandbox = Sandbox::driven(NODES, MAKER);
    let started = Instant::now();
    sandbox.drive(&[]).exited(3, "step gate");
    let lasts = started.elapsed() * 2 / 3;
    seeded(times, |rng| run(fault, lasts, rng));
}

#[test]
fn kills_of_a_command() {
    decisions_under(Fault::Kill, false, 300);
}

#[test]
fn kills_of_the_console() {
    decisions_under(Fault::Kill, true, 200);
}

#[test]
fn kills_of_the_kernel() {
    runs_under(Fault::Kill, 500);
}

#[test]
fn a_full_disk_under_a_decision() {
    on_a_small_disk(|| decisions_under(Fault::FullDisk, false, 150));
}

#[test]
fn a_full_disk_under_a_run() {
    on_a_small_disk(|| runs_under(Fault::FullDisk, 150));
}
