//! Has an old binary write the fixtures. `tests/fixtures/README.md` says how to run this.

use std::process::Stdio;

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::Value;

use crate::archive;
use crate::fixture::{self, FORMAT_1_FIXTURE, RELEASE_FIXTURE, RLCR, WATCHED, WATCHED_HALT};
use crate::support::{
    Background, ESC, Ended, LOOP, Pty, Sandbox, checkpoint, each, eventually, finish, loop_text,
};

/// The tests look at a fixture this long after it was made. Every age then reads `2h` for half an hour.
const AGE: TimeDelta = TimeDelta::minutes(150);

const CART_TEST: &str =
    "def test_total():\n    assert total([1, 2]) == 3\n    assert total([]) == 0\n";
const PAID: &str = r#"maker*) echo "$LOOPDECK_TASK" >"$LOOPDECK_TASK $LOOPDECK_NODE.txt"
    answer PASS "Did step $LOOPDECK_NODE." 0.92 ', "cost_usd": 0.5, "tokens": 1200' ;;"#;

/// A sandbox in which every command is the old binary's.
struct Old {
    sandbox: Sandbox,
    program: String,
}

impl Old {
    fn from_variable(name: &str) -> Self {
        let program = std::env::var(name)
            .unwrap_or_else(|_| panic!("set {name} to the old binary's full path"));
        let mut sandbox = fixture::empty_sandbox().initialised("--template=");
        // A brief would name this variable after the system, on a line that a long kernel version then wraps.
        sandbox.env.retain(|(name, _)| name != "TZ");
        Self { sandbox, program }
    }

    fn loopdeck(&self, args: &[&str]) -> Ended {
        finish(self.sandbox.command(&self.program).args(args))
    }

    fn in_background(&self, args: &[&str]) -> Background {
        let mut command = self.sandbox.command(&self.program);
        Background(
            command
                .args(args)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    fn decide(&self, args: &[&str]) -> Ended {
        let mut pty = Pty::start(&self.sandbox, &self.program, args, 100, 60);
        if pty.asks("[y/N] ") {
            pty.send("y\r");
        }
        pty.end()
    }

    fn status(&self) -> Value {
        serde_json::from_str(&self.loopdeck(&["status", "--json"]).succeeded()).unwrap()
    }

    /// Waits until no run goes on, and some gate's id starts so.
    fn wait_for_gate(&self, start: &str) {
        eventually(start, || {
            let status = self.status();
            !each(&status["runs"], "state").contains(&"running".to_owned())
                && each(&status["gates"], "id")
                    .iter()
                    .any(|id| id.starts_with(start))
        });
    }

    /// Adds a loop beside the settings, where no worktree gets a copy of it, and scripts the agent for it.
    fn add_loop(&self, id: &str, slug: &str, nodes: &[&str], arms: &str) {
        let text = loop_text(nodes, "")
            .replace(LOOP, id)
            .replace("loop-trial", &format!("loop-{slug}"));
        self.sandbox.write(
            self.sandbox
                .home
                .join(format!(".config/loopdeck/loops/{id}-{slug}.md")),
            text,
        );
        self.sandbox.agent(&format!("{arms}\n{PAID}"));
    }

    fn save(&self, name: &str) {
        let folder = fixture::folder(name);
        archive::pack(&self.sandbox, &self.program, &folder);
        let now = (Utc::now() + AGE).to_rfc3339_opts(SecondsFormat::Secs, true);
        std::fs::write(folder.join("now.txt"), now + "\n").unwrap();
    }
}

#[test]
#[ignore = "rewrites a fixture, and needs the binary of release 0.1.0 in LOOPDECK_RELEASED"]
fn make_the_fixture_of_the_release() {
    let old = Old::from_variable("LOOPDECK_RELEASED");
    let files = [
        ("loopdeck.toml", "check = \"test -e app.txt\"\n"),
        ("tests/test_cart.py", CART_TEST),
    ];
    old.sandbox.commit("Add a check and a test", &files);
    old.sandbox.limit("");
    old.sandbox.write(old.sandbox.home.join("crontab"), "");
    add_closed_runs(&old);
    add_digest_answers(&old);
    add_merge_gates(&old);
    add_halts(&old);
    add_step_and_budget_gates(&old);
    add_unfinished_runs(&old);
    add_scheduled_run(&old);
    add_watched_runs(&old);
    add_decided_runs(&old);
    add_rlcr_run(&old.sandbox);
    old.save(RELEASE_FIXTURE);
}

fn add_closed_runs(old: &Old) {
    old.add_loop("LOOP-61", "small-fix", &["Fix"], "");
    old.loopdeck(&["run", "LOOP-61", "Round the totals"])
        .succeeded();
    old.decide(&["approve", "merge/", "-m", "Looks right"])
        .succeeded();
    old.loopdeck(&["run", "LOOP-61", "Drop the cents"])
        .succeeded();
    old.decide(&["reject", "merge/", "-m", "We need the cents"])
        .succeeded();
}

/// This is also the last visit, so all that follows happens while the operator is away.
fn add_digest_answers(old: &Old) {
    old.loopdeck(&["digest", "--mark", "main~2"]).succeeded();
    let mut console = Pty::start(&old.sandbox, &old.program, &["digest"], 100, 40);
    console.see("To explain");
    console.press("\r", "enter answer");
    console.press("It rounds each total.", "each total.");
    console.press("\r", "m missed");
    console.press("m", "A missed one comes back");
    console.press("\r", "enter answer");
    console.press("Half an answer", "Half an answer");
    console.press(ESC, "begun");
    console.send("q");
    console.end().succeeded();
}

fn add_merge_gates(old: &Old) {
    old.add_loop(
        "LOOP-62",
        "side-by-side",
        &[
            "Plan",
            "[P] Left",
            "[P] Right",
            "Join\n- Run: `echo >joined.txt`",
        ],
        "",
    );
    old.loopdeck(&["run", "LOOP-62", "Split the cart"])
        .succeeded();
    old.decide(&["rollback", "LOOP-62", "--to", "1", "-m", "Too much at once"])
        .succeeded();
    old.decide(&["undo", "-m", "It was fine"]).succeeded();

    let arms = r#"'maker 1 1') ! first || { work; answer 'Tool Failure' 'The linter crashed.'; } ;;
        'reviewer 1 2') object '{"id": "F-1", "severity": "high", "location": "app.txt:2", "text": "Coupons apply twice"},
            {"id": "F-2", "severity": "low", "text": "A name is unclear"}' ;;
        'maker 1 3') claim F-1 ;;
        'maker 2 '*) echo "round $LOOPDECK_ROUND" >>app.txt
            answer PASS 'Covered it.' 0.88 ', "cost_usd": 1.25, "findings": [{"id": "N2-1", "severity": "medium", "text": "Refunds are untested"}]' ;;
        judge*) [ "$LOOPDECK_ROUND" = 2 ] || verdict UNMET 'Gift cards still double' ;;"#;
    old.add_loop(
        "LOOP-63",
        "hard-fix",
        &["Fix", "Cover\n- Check: `test -e app.txt`"],
        arms,
    );
    old.loopdeck(&[
        "run",
        "LOOP-63",
        "Apply coupons once",
        "--goal",
        "No discount doubles",
    ])
    .succeeded();
}

fn add_halts(old: &Old) {
    let arms = r#"'maker 2 1') echo half >half.txt; echo edited >>notes.txt; git add half.txt; echo loose >loose.txt
        answer 'Security Failure' 'A key is in the log.' 0.4 ', "findings": [
            {"id": "S-1", "severity": "high", "text": "The key is logged"}, {"id": "S-2", "severity": "low", "text": "Logs are kept"}]' ;;"#;
    old.add_loop("LOOP-64", "audit-logs", &["Look", "Change"], arms);
    old.loopdeck(&["run", "LOOP-64", "Trim the logs"])
        .exited(3, "HALTED-Security Failure");

    old.add_loop(
        "LOOP-65",
        "train",
        &["Train\n- Check: `echo try $LOOPDECK_ATTEMPT; false`"],
        NO_GPU,
    );
    old.loopdeck(&["run", "LOOP-65", "Rank the products"])
        .exited(3, "ENV_LIMIT");
}

const NO_GPU: &str = r#"'maker 1 '*) echo "$call" >>"$LOOPDECK_TASK.txt"; answer PASS Trained. 0.9 ', "findings": [{"id": "E-1",
    "tag": "ENV_LIMIT", "text": "No GPU here", "verify_instead": "Run on the CPU", "verify_command": "test -e app.txt"}]' ;;"#;

fn add_step_and_budget_gates(old: &Old) {
    old.add_loop(
        "LOOP-66",
        "migrate",
        &[
            "Plan",
            "Migrate\n- Approval: migration\n- Run: `echo >migrated.txt`",
        ],
        "",
    );
    old.loopdeck(&["run", "LOOP-66", "Add a column"])
        .exited(3, "approval to start");

    let arms = r#"maker*) echo 'drop table carts;' >schema.sql; echo dropped >>notes.txt
        answer PASS 'Dropped the table.' 0.9 ', "needs_approval": "it drops a table"' ;;"#;
    old.add_loop("LOOP-67", "clean-schema", &["Drop"], arms);
    old.loopdeck(&["run", "LOOP-67", "Remove old carts"])
        .exited(3, "approval to commit");

    let arms = r#"'maker 1 1') answer PASS Agreed. 0.9 ', "criteria": [{"text": "It is built", "command": "test -e node-2.txt"},
        {"text": "It looks right", "command": "manual"}]' ;;"#;
    old.add_loop(
        "LOOP-68",
        "feature",
        &["Agree\n- Contract: acceptance", "Build"],
        arms,
    );
    old.loopdeck(&["run", "LOOP-68", "Add a wish list"])
        .exited(3, "acceptance contract");

    old.add_loop("LOOP-69", "costly", &["One", "Two", "Three"], "");
    old.loopdeck(&["run", "LOOP-69", "Translate the shop", "--max-usd", "0.4"])
        .exited(3, "cap");
    let first_gate = each(&old.status()["gates"], "id")
        .into_iter()
        .find(|id| id.starts_with("budget/"))
        .unwrap();
    old.decide(&["approve", "budget/", "--max-usd", "0.9"])
        .succeeded();
    eventually("the cap to be raised", || {
        !each(&old.status()["gates"], "id").contains(&first_gate)
    });
    old.wait_for_gate("budget/");
}

fn add_unfinished_runs(old: &Old) {
    let arms = "'maker 2 1') echo half >cut-off.txt; echo thinking; hold kill; exit ;;";
    old.add_loop("LOOP-71", "long-haul", &["Look", "Change"], arms);
    let driver = old.in_background(&["run", "LOOP-71", "Rename the basket"]);
    let agent = old.sandbox.holding("kill");
    drop(driver);
    old.sandbox.release("kill");
    eventually("the agent's end", || !crate::support::is_alive(&agent));

    old.add_loop(
        "LOOP-72",
        "slow-job",
        &["Look", "Change"],
        "'maker 2 1') echo half >paused.txt; hold stop ;;",
    );
    let mut driver = old.in_background(&["run", "LOOP-72", "Sort the orders"]);
    old.sandbox.holding("stop");
    old.decide(&["note", "LOOP-72", "Sort by date"]).succeeded();
    old.loopdeck(&["stop", "LOOP-72"]).succeeded();
    assert_eq!(driver.code(), Some(1));
}

fn add_scheduled_run(old: &Old) {
    old.add_loop(
        "LOOP-73",
        "nightly",
        &["Look"],
        "maker*) answer PASS 'Nothing to do.' ;;",
    );
    old.loopdeck(&[
        "schedule",
        "add",
        "LOOP-73",
        "Look around",
        "--daily",
        "--max-usd",
        "3",
    ])
    .succeeded();
    let crontab = old.sandbox.read(old.sandbox.home.join("crontab"));
    let line = crontab
        .lines()
        .find(|line| line.contains("# loopdeck:"))
        .unwrap();
    finish(
        old.sandbox
            .command("sh")
            .args(["-c", line.splitn(6, ' ').last().unwrap()]),
    )
    .succeeded();
}

fn add_watched_runs(old: &Old) {
    let weakened = CART_TEST.replace("    assert total([]) == 0\n", "");
    add_watched_run(
        &old.sandbox,
        "loop/fix",
        WATCHED,
        "PASS",
        &[("tests/test_cart.py", &weakened)],
    );
    old.loopdeck(&["check", "loop/fix"]).succeeded();
    let failed = format!("_loopstate/{WATCHED_HALT}/node-3.json");
    let records = [(
        failed.as_str(),
        r#"{"node": 3, "result": "Tool Failure", "summary": "No scanner."}"#,
    )];
    old.sandbox
        .run_on_branch("loop/scan", WATCHED_HALT, "HALTED-Tool Failure", &records);

    let mut script = old.in_background(&["gate", "--class", "migration", "Drop a column"]);
    old.wait_for_gate("step/main");
    old.decide(&["approve", "step/main", "-m", "It is unused"])
        .succeeded();
    assert_eq!(script.code(), Some(0));
}

/// A branch with a commit for each of two nodes, and then one with `work` and the verdict.
fn add_watched_run(
    sandbox: &Sandbox,
    branch: &str,
    run: &str,
    verdict: &str,
    work: &[(&str, &str)],
) {
    sandbox.git(&format!("switch -qc {branch}"));
    for node in 1..=2 {
        sandbox.write(
            format!("_loopstate/{run}/node-{node}.json"),
            checkpoint(node),
        );
        sandbox.commit(
            &format!("Do step {node}"),
            &[(&format!("{branch}-{node}.txt"), "done\n")],
        );
    }
    let findings = "\n## Findings\n\n| ID | Severity | Status | Description |\n|---|---|---|---|\n\
        | W-1 | medium | open | An empty cart is untested |\n";
    sandbox.write(
        format!("_loopstate/{run}/AUDIT-ARTIFACT.md"),
        crate::support::artifact(branch, verdict) + findings,
    );
    sandbox.commit("Record the run", work);
    sandbox.git("switch -q main");
}

fn add_decided_runs(old: &Old) {
    let arms = r#"reviewer*) verdict REVISE same ', "findings": [{"id": "D-1", "severity": "medium", "text": "It is slow"}]' ;;"#;
    old.add_loop("LOOP-74", "speed-up", &["Tune"], arms);
    old.loopdeck(&["run", "LOOP-74", "Cache the prices"])
        .exited(3, "same way twice");
    old.decide(&["defer", "halt/LOOP-74", "D-1", "-m", "Next release"])
        .succeeded();
    old.wait_for_gate("merge/loop/LOOP-74");
    old.decide(&["dismiss", "merge/loop/LOOP-74", "-m", "Not this week"])
        .succeeded();

    old.add_loop("LOOP-75", "two-steps", &["One", "Two"], "");
    old.loopdeck(&["run", "LOOP-75", "Move the footer"])
        .succeeded();
    old.decide(&["rollback", "LOOP-75", "--to", "1", "-m", "Step 2 is wrong"])
        .succeeded();

    let nodes = [
        "Train\n- Check: `echo try $LOOPDECK_ATTEMPT; false`",
        "Ship\n- Approval: operator",
    ];
    let arms =
        format!("{NO_GPU} 'maker 2 1') ! first || answer 'Permission Failure' 'No access.' ;;");
    old.add_loop("LOOP-76", "long-road", &nodes, &arms);
    old.loopdeck(&["run", "LOOP-76", "Ship the search"])
        .exited(3, "ENV_LIMIT");
    old.decide(&["approve", "halt/LOOP-76"]).succeeded();
    old.wait_for_gate("step/LOOP-76");
    old.decide(&["approve", "step/LOOP-76"]).succeeded();
    old.wait_for_gate("halt/LOOP-76");
    old.decide(&["resume", "LOOP-76", "-m", "You have access now"])
        .succeeded();
    old.decide(&["approve", "merge/loop/LOOP-76"]).succeeded();
}

fn add_rlcr_run(sandbox: &Sandbox) {
    let state = "---\ncurrent_round: 1\nmax_iterations: 42\nplan_file: plan.md\nstart_branch: main\nsession_id: abc\n---\n";
    let plan = "# Plan\n## Acceptance Criteria\n- AC-1: it retries\n- AC-2: it works on staging\n";
    sandbox.write("plan.md", plan);
    for (name, text) in [
        ("plan.md", plan),
        ("round-0-summary.md", "# Summary\nDid the retries.\n"),
        (
            "round-0-review-result.md",
            "ACs: 1/2 addressed\n## Mainline Gaps\n1. Staging is untried\n",
        ),
        ("stop-state.md", state),
    ] {
        sandbox.write(format!(".humanize/{RLCR}/{name}"), text);
    }
}

#[test]
#[ignore = "rewrites a fixture, and needs a binary of commit 7764774 in LOOPDECK_FORMAT_1"]
fn make_the_fixture_of_journal_format_1() {
    let old = Old::from_variable("LOOPDECK_FORMAT_1");
    let names = [
        "rejected",
        "dismissed",
        "rolled-back",
        "restored",
        "resumed",
        "merged",
    ];
    for (name, number) in names.into_iter().zip(1..) {
        let verdict = if name == "resumed" {
            "HALTED-Tool Failure"
        } else {
            "PASS"
        };
        add_watched_run(
            &old.sandbox,
            &format!("loop/{name}"),
            &format!("LOOP-0{number}/{name}"),
            verdict,
            &[],
        );
    }
    old.decide(&["reject", "loop/rejected", "-m", "Wrong place"])
        .succeeded();
    old.decide(&["dismiss", "loop/dismissed", "-m", "Not now"])
        .succeeded();
    old.decide(&["rollback", "LOOP-03", "--to", "1", "-m", "Step 2 is wrong"])
        .succeeded();
    old.decide(&["rollback", "LOOP-04", "--to", "1"])
        .succeeded();
    old.decide(&["undo", "-m", "It was fine"]).succeeded();
    old.decide(&["resume", "LOOP-05", "-m", "Try again"])
        .succeeded();
    old.decide(&["approve", "loop/merged", "-m", "Looks right"])
        .succeeded();
    old.save(FORMAT_1_FIXTURE);
}
