//! Checks of what a merge would leave on a base that has moved on.

use crate::support::{Ended, LOOP, Sandbox, assert_contains, assert_lacks, eventually, finish};

/// Each script in `uses` calls a function of `lib.sh`. The check notes which scripts it got.
const CHECK: &str = r#"set -e
echo uses/* >>"$HOME/checked"
. ./lib.sh
for file in uses/*; do . "./$file"; done
"#;

/// These files rename the function. No branch conflicts with that, but one that calls it breaks.
const RENAME: [(&str, &str); 2] = [("lib.sh", "hello() { :; }\n"), ("uses/a", "hello\n")];

const ASKS_WHY: &str = "fails its check? Type your reason: ";

fn project() -> Sandbox {
    let sandbox = Sandbox::driven(&["One"], "maker*) echo greet >uses/b ;;");
    sandbox.commit(
        "Add a library",
        &[
            ("loopdeck.toml", "check = 'sh check.sh'\n"),
            ("check.sh", CHECK),
            ("lib.sh", "greet() { :; }\n"),
            ("uses/a", "greet\n"),
        ],
    );
    sandbox
}

/// Makes a project in which a run that adds a call has passed.
fn passed_run() -> Sandbox {
    let sandbox = project();
    sandbox.drive_to("PASS", &[]);
    sandbox
}

/// Returns the scripts that each run of the check has got, oldest first.
fn checked(sandbox: &Sandbox) -> Vec<String> {
    let log = sandbox.read(sandbox.home.join("checked"));
    log.lines().map(str::to_owned).collect()
}

/// Approves a gate whose merged result fails, and types this where it asks for a reason.
#[track_caller]
fn approve_red(sandbox: &Sandbox, gate: &str, reason: &str) -> Ended {
    let mut pty = sandbox.start(&["approve", gate]);
    assert!(pty.asks(ASKS_WHY), "{}", pty.output());
    pty.send(&format!("{reason}\r"));
    if pty.asks("[y/N] ") {
        pty.send("y\r");
    }
    pty.end()
}

#[test]
fn a_gate_is_behind_once_the_base_has_moved_and_check_runs_on_the_merged_result() {
    let sandbox = passed_run();
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
    sandbox.commit("Rename", &RENAME);
    assert_eq!(sandbox.flag_kinds(), ["behind"]);

    let before = sandbox.everything();
    let output = sandbox.loopdeck(&["check", LOOP]).refused("merged into");
    assert_contains(&output, "greet: not found");
    assert_eq!(sandbox.everything(), before);
    assert_eq!(sandbox.flag_kinds(), ["check-failed", "behind"]);
    assert_contains(&sandbox.merge_brief(), "merged into main, the check exited");

    // That failure was of a merge which approving would no longer make.
    sandbox.commit(
        "Keep both",
        &[("lib.sh", "hello() { :; }\ngreet() { :; }\n")],
    );
    assert_eq!(sandbox.flag_kinds(), ["behind"]);
    assert_contains(
        &sandbox.merge_brief(),
        "no check has run on the merged result",
    );
}

#[test]
fn approve_runs_no_check_if_the_base_has_not_moved() {
    let sandbox = passed_run();
    let before = checked(&sandbox);
    sandbox.decide(&["approve", LOOP]).exited(0, "Merged");
    assert_eq!(checked(&sandbox), before);
}

#[test]
fn approve_checks_the_merged_result_once_and_merges_a_green_one() {
    let sandbox = passed_run();
    sandbox.commit("Add a call", &[("uses/c", "greet\n")]);
    let earlier = checked(&sandbox).len();
    let output = sandbox.decide(&["approve", LOOP]).exited(0, "Merged");
    assert_contains(&output, "Checking: sh check.sh");
    assert_eq!(checked(&sandbox)[earlier..], ["uses/a uses/b uses/c"]);
}

#[test]
fn approve_takes_a_red_merge_only_with_a_reason() {
    let sandbox = passed_run();
    let main = sandbox.commit("Rename", &RENAME);
    for no_reason in ["", "y"] {
        approve_red(&sandbox, LOOP, no_reason).refused("a reason is needed");
        assert_eq!(sandbox.tip("main"), main);
    }
    approve_red(&sandbox, LOOP, "The next commit mends it").exited(0, "Merged");
    assert_contains(&sandbox.git("log -1 main"), "The next commit mends it");
}

#[test]
fn a_maker_is_told_why_a_red_merge_was_sent_back() {
    let sandbox = passed_run();
    sandbox.commit("Rename", &RENAME);
    sandbox.loopdeck(&["check", LOOP]).refused("merged into");
    let output = sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_contains(&output, "Update it first");
    let prompt = sandbox.prompt("maker 0 1");
    assert_contains(&prompt, "git diff HEAD...main");
    assert_contains(&prompt, "greet: not found");
}

#[test]
fn a_red_merge_is_mended_by_merging_the_base_in_and_sending_the_run_back() {
    let sandbox = passed_run();
    sandbox.commit("Rename", &RENAME);
    let branch = sandbox.driven_field("branch");
    sandbox.git(&format!("switch -q {branch}"));
    sandbox.git("merge -q --no-edit main");
    sandbox.git("switch -q main");
    sandbox
        .loopdeck(&["check", LOOP])
        .refused("greet: not found");

    sandbox.agent("maker*) echo hello >uses/b ;;");
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_contains(&sandbox.prompt("maker 0 1"), "greet: not found");
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
    sandbox.decide(&["approve", LOOP]).exited(0, "Merged");
}

#[test]
fn the_console_does_not_merge_a_red_result() {
    let sandbox = passed_run();
    let main = sandbox.commit("Rename", &RENAME);
    let mut console = sandbox.console(120, 50);
    console.confirm("a", "fails its check");
    eventually("the check", || sandbox.flag_kinds().len() == 2);
    assert_eq!(sandbox.flag_kinds(), ["check-failed", "behind"]);
    assert_eq!(sandbox.tip("main"), main);
}

#[test]
fn a_hidden_check_runs_on_the_merged_result_too() {
    let sandbox = project();
    sandbox.drive_to("PASS", &["--hidden-check", "test ! -e uses/c"]);
    sandbox.commit("Add a call", &[("uses/c", "greet\n")]);
    approve_red(&sandbox, LOOP, "").refused("a reason is needed");
}

#[test]
fn each_approval_checks_what_the_last_one_left() {
    let sandbox = project();
    sandbox.run_on_branch("loop/rename", "LOOP-01/2026-03-01", "PASS", &RENAME);
    let call = [("uses/b", "greet\n")];
    sandbox.run_on_branch("loop/call", "LOOP-02/2026-03-01", "PASS", &call);
    sandbox.commit("Move on", &[("other.txt", "")]);
    for branch in ["loop/rename", "loop/call"] {
        sandbox
            .loopdeck(&["check", branch])
            .exited(0, "merged into");
    }
    sandbox.decide(&["approve", "loop/rename"]).succeeded();
    approve_red(&sandbox, "loop/call", "").refused("a reason is needed");
    finish(sandbox.command("sh").arg("check.sh")).succeeded();
}

#[test]
fn the_start_says_when_the_base_is_behind_its_upstream() {
    let sandbox = project();
    sandbox.git("init -q --bare ../origin && git remote add origin ../origin");
    sandbox.commit("Work elsewhere", &[("other.txt", "")]);
    sandbox.git("push -qu origin main && git reset -q --hard HEAD~");
    let output = sandbox.drive_to("PASS", &[]);
    assert_contains(&output, "main is 1 commit behind origin/main");
}

#[test]
fn a_conflict_is_named_and_no_check_runs() {
    let sandbox = passed_run();
    sandbox.commit("Take the name", &[("uses/b", ": other\n")]);
    let before = checked(&sandbox);
    sandbox
        .decide(&["approve", LOOP])
        .refused("conflicts with main in uses/b");
    assert_eq!(checked(&sandbox), before);
}

#[test]
fn a_git_error_is_not_taken_for_a_conflict() {
    let sandbox = passed_run();
    let main = sandbox.commit("Move on", &[("other.txt", "")]);
    let real = which::which("git").unwrap();
    let shim = sandbox.aside("bin/git");
    // The script would otherwise be written through the link, over the machine's own git.
    std::fs::remove_file(&shim).unwrap();
    let body = format!(
        r#"case " $* " in *" merge-tree "*) echo "error: bad luck" >&2; exit 1 ;; esac
exec {real:?} "$@""#
    );
    sandbox.script(shim, &body);
    let output = sandbox
        .decide(&["approve", LOOP])
        .refused("error: bad luck");
    assert_lacks(&output, "conflict");
    assert_eq!(sandbox.tip("main"), main);
}
