//! `clean` removes what decided runs have left, and nothing that is needed or exists nowhere else.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::support::{BRANCH, Background, RUN, Sandbox, assert_contains, each};

const DAY_SECONDS: u64 = 86_400;

/// The maker of a task called "Halt" leaves a draft and an ignored file, and asks for a person.
const ARMS: &str = r#"maker*) [ "$LOOPDECK_TASK" = Halt ] && [ ! -e "$HOME/mended" ] &&
    { echo draft >draft.txt; echo mine >notes.local; exit 1; }
    echo "$LOOPDECK_TASK" >"$LOOPDECK_TASK.txt"; answer PASS Done. 0.9 ', "cost_usd": 0.25' ;;"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::driven(&["One"], ARMS);
    sandbox.commit("Ignore notes", &[(".gitignore", "*.local\n")]);
    sandbox
}

fn go_to_day(sandbox: &mut Sandbox, day: u64) {
    let seconds = day * DAY_SECONDS + 60;
    sandbox.set_env("LOOPDECK_TEST_CLOCK_SECONDS", seconds.to_string());
}

/// Drives a run, decides its gate with `decision` unless that is empty, and returns its id.
fn run_and(sandbox: &Sandbox, task: &str, decision: &[&str]) -> String {
    sandbox.drive(&[task]);
    let id = sandbox.run(task)["id"].as_str().unwrap().to_owned();
    if !decision.is_empty() {
        sandbox.decide(&[decision, &[&id]].concat()).succeeded();
    }
    id
}

fn stored(sandbox: &Sandbox, folder: &str, run: &str) -> PathBuf {
    let name = format!("{folder}/{}", run.replace('/', "-"));
    sandbox.journal_path().with_file_name(name)
}

fn has_logs(sandbox: &Sandbox, run: &str) -> bool {
    let files = fs::read_dir(stored(sandbox, "runs", run)).unwrap();
    let mut names = files.map(|file| file.unwrap().file_name());
    names.any(|name| name.to_string_lossy().starts_with("call-"))
}

/// Returns each item as `remove KIND` or `keep KIND`, without repeats.
fn fates(cleaning: &Value) -> Vec<String> {
    let mut fates = Vec::new();
    for item in cleaning["items"].as_array().unwrap() {
        let fate = if item["remove"] == true {
            "remove"
        } else {
            "keep"
        };
        fates.push(format!("{fate} {}", item["kind"].as_str().unwrap()));
    }
    fates.dedup();
    fates
}

fn prune(sandbox: &Sandbox) {
    sandbox.git("reflog expire --expire=now --all && git gc -q --prune=now");
}

#[test]
fn only_runs_decided_long_ago_lose_their_logs_and_all_reads_as_before() {
    let mut sandbox = project();
    let merged = run_and(&sandbox, "Merge", &["approve"]);
    let squashed = run_and(&sandbox, "Squash", &["approve", "--squash"]);
    let rejected = run_and(&sandbox, "Reject", &["reject", "-m", "Wrong"]);
    let dismissed = run_and(&sandbox, "Halt", &["dismiss"]);
    let reopened = run_and(&sandbox, "Reopen", &["dismiss"]);
    sandbox.decide(&["undo"]).succeeded();
    let waiting = run_and(&sandbox, "Wait", &[]);
    let recent = run_and(&sandbox, "Recent", &[]);
    go_to_day(&mut sandbox, 29);
    sandbox.decide(&["dismiss", &recent]).succeeded();
    assert_eq!(fates(&sandbox.json(&["clean"])), [""; 0]);

    go_to_day(&mut sandbox, 31);
    let old = [&merged, &squashed, &rejected, &dismissed];
    let readings = || {
        let mut readings = vec![sandbox.status(), sandbox.json(&["history"])];
        readings.extend(old.map(|id| sandbox.run(id)));
        readings.push(sandbox.json(&["digest"]));
        readings.push(sandbox.json(&["spend", "--all"]));
        let pages = old.map(|id| sandbox.loopdeck(&["show", id]).succeeded());
        (readings, pages, sandbox.everything())
    };
    let before = readings();
    let preview = sandbox.json(&["clean"]);
    assert_eq!(
        each(&preview["runs"], "decided"),
        ["merged", "merged", "rejected", "dismissed"]
    );
    assert!(preview["bytes"].as_u64().unwrap() > 0);
    sandbox.loopdeck(&["clean", "--dry-run"]).succeeded();
    sandbox.loopdeck(&["clean"]).refused("give --yes");
    assert!(old.iter().all(|id| has_logs(&sandbox, id)));

    assert_contains(&sandbox.decide(&["clean"]).succeeded(), "Removed ");

    assert!(!old.iter().any(|id| has_logs(&sandbox, id)));
    assert!(
        [reopened, waiting, recent]
            .iter()
            .all(|id| has_logs(&sandbox, id))
    );
    assert_eq!(readings(), before);
    sandbox
        .loopdeck(&["clean", "--yes", "--include-unique"])
        .succeeded();
    prune(&sandbox);
    assert_eq!(readings(), before);
}

#[test]
fn what_exists_nowhere_else_is_named_and_kept_unless_the_operator_says_so() {
    let mut sandbox = project();
    let id = run_and(&sandbox, "Halt", &["dismiss"]);
    let notes = stored(&sandbox, "runs", &id).join("ignored/notes.local");
    go_to_day(&mut sandbox, 31);

    let output = sandbox
        .loopdeck(&["clean", "--yes"])
        .unwrapped()
        .succeeded();
    assert_contains(&output, "it has work that no branch holds");
    assert_contains(&output, "agents wrote these, and git ignores them");
    assert_eq!(
        fates(&sandbox.json(&["clean"])),
        ["keep ignored_files", "keep saved_ref"]
    );
    assert_eq!(sandbox.read(&notes), "mine\n");
    assert_contains(&sandbox.saved("draft.txt"), "draft");

    let question = sandbox.decide(&["clean", "--include-unique"]).succeeded();
    assert_contains(&question, "including the only copy of");
    assert!(!notes.exists());
    assert_eq!(sandbox.saved("draft.txt"), "");

    // The run can still be reopened and go on, although git has forgotten its unfinished work.
    prune(&sandbox);
    sandbox.decide(&["undo"]).succeeded();
    sandbox.loopdeck(&["show", "halt/"]).succeeded();
    sandbox.release("mended");
    sandbox.decide(&["resume", &id]).succeeded();
    assert_eq!(sandbox.gate_kinds(), "merge");
}

#[test]
fn a_saved_ref_goes_once_a_branch_has_its_very_files() {
    let arms = "maker*) echo same >work.txt; first && hold maker; answer PASS Done. ;;";
    let mut sandbox = Sandbox::driven(&["One"], arms);
    let mut driver = sandbox.drive_behind();
    sandbox.holding("maker");
    go_to_day(&mut sandbox, 31);
    assert_eq!(fates(&sandbox.json(&["clean"])), [""; 0]);
    sandbox.loopdeck(&["stop", "LOOP-70"]).succeeded();
    driver.code();
    assert_eq!(sandbox.saved("work.txt"), "same");
    sandbox.release("maker");
    sandbox.loopdeck(&["resume", "LOOP-70"]).succeeded();
    sandbox.decide(&["approve", "LOOP-70"]).succeeded();

    go_to_day(&mut sandbox, 62);
    let cleaning = sandbox.json(&["clean", "--yes"]);

    assert_eq!(fates(&cleaning), ["remove logs", "remove saved_ref"]);
    assert_eq!(sandbox.saved("work.txt"), "");
}

/// Leaves a decided run whose worktree is still there, since a process was at work in it.
fn with_worktree() -> (Sandbox, String, Background) {
    let mut sandbox = Sandbox::driven(&["One"], "maker*) echo mine >notes.local; exit 1 ;;");
    sandbox.commit("Ignore notes", &[(".gitignore", "*.local\n")]);
    let id = run_and(&sandbox, "Halt", &[]);
    let mut shell = sandbox.command("sleep");
    let shell = Background(
        shell
            .arg("600")
            .current_dir(sandbox.worktree())
            .spawn()
            .unwrap(),
    );
    sandbox.decide(&["dismiss", &id]).succeeded();
    go_to_day(&mut sandbox, 31);
    (sandbox, id, shell)
}

#[test]
fn a_worktree_stays_while_it_is_in_use_or_has_work_and_its_ignored_files_outlast_it() {
    let (sandbox, id, shell) = with_worktree();
    let worktree = sandbox.worktree();
    let reason = |args: &[&str]| {
        let cleaning = sandbox.json(&[&["clean", "--yes"], args].concat());
        each(&cleaning["items"], "reason").remove(0)
    };
    assert_eq!(reason(&["--include-unique"]), "it is in use");
    drop(shell);
    sandbox.write(worktree.join("idea.txt"), "later");
    assert_eq!(reason(&[]), "it alone holds idea.txt");
    fs::remove_file(worktree.join("idea.txt")).unwrap();

    assert_contains(
        &reason(&[]),
        "the ignored files that agents wrote there are kept",
    );

    assert_eq!(sandbox.worktrees(), 1);
    assert!(!worktree.exists());
    let notes = stored(&sandbox, "runs", &id).join("ignored/notes.local");
    assert_eq!(sandbox.read(notes), "mine\n");
}

#[test]
fn a_cleaning_that_is_killed_amid_a_worktree_is_finished_by_the_next() {
    let (sandbox, id, shell) = with_worktree();
    drop(shell);
    let worktree = sandbox.worktree();
    let real_git = fs::read_link(sandbox.aside("bin/git")).unwrap();
    fs::remove_file(sandbox.aside("bin/git")).unwrap();
    let dying_git = format!(
        r#"case "$*" in *"worktree remove"*) [ -e "$HOME/killed" ] || {{
            : >"$HOME/killed"; rm '{}/app.txt'; kill -9 $PPID; exit 1; }} ;; esac
        exec '{}' "$@""#,
        worktree.display(),
        real_git.display()
    );
    sandbox.script(sandbox.aside("bin/git"), &dying_git);
    assert_eq!(sandbox.loopdeck(&["clean", "--yes"]).code, -1);

    let cleaning = sandbox.json(&["clean", "--yes"]);

    assert_eq!(
        fates(&cleaning),
        ["remove worktree", "remove logs", "keep ignored_files"]
    );
    assert_eq!(sandbox.worktrees(), 1);
    let notes = stored(&sandbox, "runs", &id).join("ignored/notes.local");
    assert_eq!(sandbox.read(notes), "mine\n");
}

#[test]
fn a_run_that_is_reopened_or_resumed_while_the_question_waits_is_left_alone() {
    let mut sandbox = project();
    let resumed = run_and(&sandbox, "Halt", &["dismiss"]);
    let reopened = run_and(&sandbox, "Reopen", &["dismiss"]);
    go_to_day(&mut sandbox, 31);
    let mut cleaning = sandbox.start(&["clean", "--include-unique"]);
    assert!(cleaning.asks("[y/N] "));
    sandbox.decide(&["undo"]).succeeded();
    sandbox.agent("maker*) hold maker ;;");
    sandbox
        .decide(&["resume", &resumed, "--detach"])
        .succeeded();
    sandbox.holding("maker");

    cleaning.send("y\r");

    let output = cleaning.end().unwrapped().succeeded();
    assert_contains(&output, "has changed since the preview");
    assert_contains(&output, "Removed 0 items");
    assert!(has_logs(&sandbox, &resumed) && has_logs(&sandbox, &reopened));
    sandbox.loopdeck(&["stop", &resumed]).succeeded();
}

#[test]
fn an_undo_of_what_was_cleaned_away_refuses_and_changes_nothing() {
    let mut sandbox = Sandbox::new();
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "fixed\n")]);
    sandbox.decide(&["approve", BRANCH, "--squash"]).succeeded();
    sandbox.git(&format!("branch -qD {BRANCH}"));
    go_to_day(&mut sandbox, 31);
    assert_eq!(
        fates(&sandbox.json(&["clean", "--yes"])),
        ["keep saved_ref"]
    );

    sandbox.json(&["clean", "--yes", "--include-unique"]);
    prune(&sandbox);

    let before = sandbox.everything();
    sandbox
        .decide(&["undo"])
        .unwrapped()
        .refused("has been cleaned away");
    assert_eq!(sandbox.everything(), before);
}

#[test]
fn a_rollback_can_be_undone_until_its_ref_is_given_up() {
    let mut sandbox = project();
    let id = run_and(&sandbox, "Roll", &[]);
    let start = sandbox.tip("main");
    sandbox
        .decide(&["rollback", &id, "--to", &start])
        .succeeded();
    go_to_day(&mut sandbox, 31);
    let cleaning = sandbox.json(&["clean", "--yes"]);
    assert_eq!(each(&cleaning["runs"], "decided"), ["ended"]);
    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(sandbox.gate_kinds(), "merge");

    sandbox
        .decide(&["rollback", &id, "--to", &start])
        .succeeded();
    go_to_day(&mut sandbox, 62);
    sandbox.json(&["clean", "--yes", "--include-unique"]);

    sandbox
        .decide(&["undo"])
        .unwrapped()
        .refused("has been cleaned away");
}

#[test]
fn only_layers_that_are_long_unused_and_free_are_removed() {
    let sandbox = project();
    run_and(&sandbox, "Wait", &[]);
    let layer = |name: &str, days_unused: u64| {
        let folder = stored(&sandbox, "layers", name);
        sandbox.write(folder.join("tree/file"), "built");
        let used_at = SystemTime::now() - Duration::from_secs(days_unused * DAY_SECONDS);
        let note = File::create(folder.join("layer.json")).unwrap();
        note.set_modified(used_at).unwrap();
        folder
    };
    let layers = [layer("old", 31), layer("held", 31), layer("fresh", 29)];
    let user = File::open(&layers[1]).unwrap();
    user.lock_shared().unwrap();

    sandbox.loopdeck(&["clean", "--yes"]).succeeded();
    assert_eq!(
        layers.each_ref().map(|layer| layer.exists()),
        [false, true, true]
    );

    sandbox
        .loopdeck(&["clean", "--yes", "--older-than", "7"])
        .succeeded();
    assert_eq!(
        layers.each_ref().map(|layer| layer.exists()),
        [false, true, false]
    );
}

#[test]
fn an_agent_may_look_but_not_clean() {
    let mut sandbox = project();
    let id = run_and(&sandbox, "Merge", &["approve"]);
    go_to_day(&mut sandbox, 31);
    sandbox.set_env("LOOPDECK_RUN", &id);

    sandbox.loopdeck(&["clean", "--dry-run"]).succeeded();
    sandbox
        .loopdeck(&["clean", "--yes"])
        .refused("only a person");

    assert!(has_logs(&sandbox, &id));
}
