//! What is stored about a repository when it is cloned, moved, copied or shared, and when its files
//! are edited by hand.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::support::{LOOP, Pty, Sandbox, assert_contains, binary, each, finish};

/// Makes the maker of node 1 wait, the first time, until the test releases `go`.
const HOLDS_ONCE: &str = "'maker 1 1') ! first || hold go ;;";

fn run_ids(sandbox: &Sandbox) -> Vec<String> {
    each(&sandbox.status()["runs"], "id")
}

fn copy_folder(from: &Path, to: &Path) {
    finish(std::process::Command::new("cp").arg("-r").args([from, to])).succeeded();
}

/// Saves a file as many editors do: under another name, which then replaces the file.
fn replace_file(path: &Path, text: &str) {
    let draft = path.with_extension("draft");
    fs::write(&draft, text).unwrap();
    fs::rename(draft, path).unwrap();
}

fn events_of_only_run(sandbox: &Sandbox) -> PathBuf {
    sandbox.events_path(&sandbox.driven_field("id"))
}

#[test]
fn two_clones_that_run_one_loop_on_one_day_both_keep_their_runs() {
    let mut sandbox = Sandbox::driven(&["One"], "");
    let original = sandbox.repo.clone();
    let clone = sandbox.aside("clone");
    sandbox.git(&format!("clone -q . '{}'", clone.display()));

    let first = sandbox.json(&["run", LOOP]);
    sandbox.repo = clone;
    let second = sandbox.json(&["run", LOOP]);
    assert_ne!(first["id"], second["id"]);
    assert_ne!(first["branch"], second["branch"]);

    sandbox.git(&format!(
        "fetch -q '{}' 'refs/heads/*:refs/remotes/origin/*' 'refs/loopdeck/runs/*:refs/loopdeck/runs/*'",
        original.display()
    ));
    assert_eq!(run_ids(&sandbox).len(), 2);
    assert_eq!(sandbox.gate_kinds(), "merge merge");
}

#[test]
fn a_runs_handle_names_it_and_its_gate() {
    let sandbox = Sandbox::driven(&["One"], "");
    let id = sandbox.json(&["run", LOOP])["id"]
        .as_str()
        .unwrap()
        .to_owned();
    sandbox.drive(&[]).succeeded();
    let handle = id.rsplit('-').next().unwrap();

    assert_eq!(sandbox.run(handle)["id"], id);
    let gate = sandbox.json(&["show", &format!("merge/{handle}")]);
    let gate_id = format!("merge/loop/trial-{handle}@");
    assert_contains(gate["id"].as_str().unwrap(), &gate_id);
    sandbox
        .loopdeck(&["show", &format!("halt/{handle}")])
        .refused("matches");
    sandbox.decide(&["approve", handle]).succeeded();
    assert!(sandbox.git("log -1 --format=%B").contains(&id));
}

#[test]
fn a_run_goes_on_when_its_repository_is_renamed() {
    for nodes in [["One", "Two"], ["One [P]", "Two [P]"]] {
        let mut sandbox = Sandbox::driven(
            &nodes,
            &format!("{HOLDS_ONCE} reviewer*) git status >/dev/null || exit 1 ;;"),
        );
        let mut driver = sandbox.drive_behind();
        sandbox.holding("go");
        if nodes[1].ends_with("[P]") {
            // Git fails in a worktree for a moment after the rename, and the reviewer tries only once.
            crate::support::eventually("the other node's review", || {
                sandbox.run(LOOP)["trace"]
                    .to_string()
                    .contains("read the diff")
            });
        }

        let moved = sandbox.aside("moved");
        fs::rename(&sandbox.repo, &moved).unwrap();
        let old_place = std::mem::replace(&mut sandbox.repo, moved);
        sandbox.release("go");

        assert_eq!(driver.code(), Some(0), "{}", sandbox.driven_run());
        assert_eq!(sandbox.driven_field("verdict"), "PASS");
        assert_eq!(
            sandbox.calls("maker").len(),
            2,
            "no paid call is made twice"
        );
        assert!(!old_place.exists());
        sandbox.decide(&["approve", LOOP]).succeeded();
        assert_eq!(sandbox.read("node-1.txt"), "round 1\n");
    }
}

#[test]
fn git_works_again_for_an_agent_whose_repository_is_renamed_during_its_call() {
    let mut sandbox = Sandbox::driven(&["One"], HOLDS_ONCE);
    let mut driver = sandbox.drive_behind();
    sandbox.holding("go");
    let worktree = sandbox.worktree();

    let moved = sandbox.aside("moved");
    fs::rename(&sandbox.repo, &moved).unwrap();
    sandbox.repo = moved;
    crate::support::eventually("git in the worktree", || {
        let mut git = sandbox.command("git");
        let status = git.current_dir(&worktree).arg("status").output().unwrap();
        status.status.success()
    });

    sandbox.release("go");
    assert_eq!(driver.code(), Some(0), "{}", sandbox.driven_run());
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_about_one_run_opens_no_other_runs_events() {
    use notify::{RecursiveMode, Watcher};

    let sandbox = Sandbox::driven(&["One"], "");
    let [other, wanted] = [(); 2].map(|()| sandbox.json(&["run", LOOP]));
    let id = wanted["id"].as_str().unwrap();
    let others_events = sandbox.events_path(other["id"].as_str().unwrap());
    let last_file = others_events.with_file_name("last");

    let (sender, file_events) = std::sync::mpsc::channel();
    let mut watcher = notify::recommended_watcher(sender).unwrap();
    let folder = others_events.parent().unwrap();
    watcher.watch(folder, RecursiveMode::NonRecursive).unwrap();

    let handle = id.rsplit('-').next().unwrap();
    for name in [id, handle, wanted["branch"].as_str().unwrap()] {
        sandbox.loopdeck(&["show", name]).succeeded();
    }
    sandbox.decide(&["approve", handle]).succeeded();
    fs::write(&last_file, "").unwrap();

    let opened: Vec<_> = file_events
        .iter()
        .flat_map(|event| event.unwrap().paths)
        .take_while(|path| *path != last_file)
        .collect();
    assert!(opened.contains(&sandbox.events_path(id)));
    assert!(!opened.contains(&others_events));
}

#[test]
fn a_gate_that_is_named_by_one_run_has_all_the_runs_on_its_branch() {
    let sandbox = Sandbox::driven(&["One"], "");
    let [first, second] = [(); 2].map(|()| sandbox.json(&["run", LOOP]));
    let [first_branch, second_branch] =
        [&first, &second].map(|run| run["branch"].as_str().unwrap());
    sandbox.git(&format!("checkout -q {second_branch}"));
    sandbox.git(&format!("merge -q --no-edit -X ours {first_branch}"));
    sandbox.git("checkout -q main");

    let gate_id = format!("merge/{second_branch}@");
    let status = sandbox.status();
    let mut gates = status["gates"].as_array().unwrap().iter();
    let gate = gates
        .find(|gate| gate["id"].as_str().unwrap().starts_with(&gate_id))
        .unwrap();
    assert_eq!(gate["runs"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.json(&["show", second_branch])["runs"], gate["runs"]);
}

#[test]
fn a_copy_decides_nothing_for_its_original() {
    let mut sandbox = Sandbox::driven(&["One"], "");
    sandbox.drive(&[]).succeeded();
    let original = sandbox.repo.clone();
    let copy = sandbox.aside("copy");
    copy_folder(&original, &copy);

    sandbox.repo = copy;
    sandbox
        .decide(&["reject", "merge/", "-m", "Not here"])
        .succeeded();
    assert_eq!(sandbox.gate_kinds(), "");

    sandbox.repo = original;
    assert_eq!(sandbox.gate_kinds(), "merge");
    assert_eq!(sandbox.driven_run()["decisions"], serde_json::json!([]));
    sandbox.decide(&["approve", LOOP]).succeeded();
}

#[test]
fn a_copy_leaves_the_originals_worktree_alone() {
    let arms = "'maker 2 1') git commit -q --allow-empty -m Own; echo unfinished >draft.txt; answer 'Security Failure' Stopped. ;;";
    let mut sandbox = Sandbox::driven(&["One", "Two"], arms);
    sandbox.drive(&[]).exited(3, "halt gate");
    let worktree = sandbox.worktree();
    let branch = sandbox.driven_field("branch");
    let tip = sandbox.tip(&branch);
    let original = sandbox.repo.clone();
    let copy = sandbox.aside("copy");
    copy_folder(&original, &copy);

    sandbox.repo = copy;
    sandbox.decide(&["rollback", LOOP, "--to", "1"]).succeeded();
    assert_ne!(sandbox.tip(&branch), tip);

    sandbox.repo = original;
    assert_eq!(sandbox.tip(&branch), tip);
    assert_eq!(sandbox.read(worktree.join("draft.txt")), "unfinished\n");
    assert_eq!(sandbox.gate_kinds(), "halt");
}

#[test]
fn an_original_that_was_renamed_wins_its_runs_back_from_a_copy() {
    let mut sandbox = Sandbox::driven(&["One"], "");
    sandbox.drive(&[]).succeeded();
    let renamed = sandbox.aside("renamed");
    let copy = sandbox.aside("copy");
    fs::rename(&sandbox.repo, &renamed).unwrap();
    copy_folder(&renamed, &copy);

    // Until the original is seen again, nothing tells this from a move to another disk.
    sandbox.repo = copy.clone();
    sandbox.status();

    sandbox.repo = renamed;
    assert!(sandbox.driven_run()["driven"].is_object());
    sandbox.repo = copy;
    assert!(sandbox.driven_run()["driven"].is_null());
}

/// Root plays the second user as `nobody`. Anyone else plays both, with two home folders.
#[test]
#[ignore = "needs setpriv"]
fn a_second_user_works_in_a_shared_repository() {
    let mut sandbox = Sandbox::driven(
        &["One"],
        "maker*) echo >\"$LOOPDECK_TASK\"; answer PASS Done. ;;",
    );
    sandbox.git("config core.sharedRepository 0666");
    let first_users_run = sandbox.json(&["run", LOOP, "first"])["id"].clone();
    let first_users_home = sandbox.home.clone();

    let second_home = sandbox.aside("second");
    fs::create_dir(&second_home).unwrap();
    copy_folder(
        &first_users_home.join(".config"),
        &second_home.join(".config"),
    );
    let git_settings =
        "[user]\nname = Second\nemail = second@example.invalid\n[safe]\ndirectory = *\n";
    sandbox.write(second_home.join(".gitconfig"), git_settings);
    let program = sandbox.aside("bin/loopdeck");
    copy_folder(binary().as_ref(), &program);
    finish(
        std::process::Command::new("chmod")
            .args(["-R", "a+rwX"])
            .args([&second_home, &sandbox.repo]),
    )
    .succeeded();
    set_mode(&sandbox.aside(""), 0o755);
    // Earlier versions made this file for its owner alone.
    let id_file = sandbox.repo.join(".git/loopdeck-id");
    set_mode(&id_file, 0);

    sandbox.set_env("HOME", &second_home);
    let as_second_user = |args: &[&str]| {
        let switch: &[&str] = if rustix::process::getuid().is_root() {
            &["--reuid=65534", "--regid=65534", "--clear-groups"]
        } else {
            &[]
        };
        let args = [switch, &[program.to_str().unwrap()], args].concat();
        let mut terminal = Pty::start(&sandbox, which::which("setpriv").unwrap(), &args, 100, 60);
        if terminal.asks("[y/N] ") {
            terminal.send("y\r");
        }
        terminal.end().succeeded()
    };
    as_second_user(&["run", LOOP, "second"]);
    as_second_user(&["approve", "second"]);

    set_mode(&id_file, 0o600);
    sandbox.set_env("HOME", &first_users_home);
    sandbox.git("config --global safe.directory '*'");
    sandbox
        .decide(&["approve", first_users_run.as_str().unwrap()])
        .succeeded();
    assert!(sandbox.repo.join("first").exists());
    assert!(sandbox.repo.join("second").exists());
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_live_gate_survives_an_editor_that_replaces_the_journal() {
    let node = format!(
        "One\n- Run: `'{}' gate 'Drop a column' && echo done >work.txt`",
        binary()
    );
    for keeps_the_gate in [true, false] {
        let sandbox = Sandbox::driven(&[&node], "");
        let mut driver = sandbox.drive_behind();
        sandbox.wait_for_gate("step");

        let journal = sandbox.read(sandbox.journal_path());
        let kept = journal
            .lines()
            .filter(|line| keeps_the_gate || !line.contains("Drop a column"));
        replace_file(
            &sandbox.journal_path(),
            &kept.collect::<Vec<_>>().join("\r\n"),
        );

        sandbox.wait_for_gate("step");
        sandbox.decide(&["approve", "step/"]).succeeded();
        assert_eq!(driver.code(), Some(0));
        assert_eq!(sandbox.on_branch("work.txt"), "done");
    }
}

#[test]
fn a_run_goes_on_whatever_an_editor_has_left_of_its_events() {
    // While the first maker works, the file has seven lines.
    for lines_kept in 1..=7 {
        let sandbox = Sandbox::driven(&["One", "Two"], HOLDS_ONCE);
        let mut driver = sandbox.drive_behind();
        sandbox.holding("go");

        let path = events_of_only_run(&sandbox);
        let events = sandbox.read(&path);
        assert_eq!(events.lines().count(), 7);
        let kept: Vec<_> = events.lines().take(lines_kept).collect();
        replace_file(&path, &format!("\u{feff}{}", kept.join("\r\n")));
        sandbox.release("go");

        assert_eq!(driver.code(), Some(0), "with {lines_kept} lines");
        assert_eq!(sandbox.node_states(), "done done");
        assert_eq!(sandbox.status()["problems"], serde_json::json!([]));
        if lines_kept == 7 {
            assert_eq!(sandbox.calls("maker").len(), 2);
        }
    }
}

#[test]
fn a_runs_file_stands_alone() {
    let arms = "'maker 1 1') ! first || answer 'Security Failure' Stopped. ;; 'maker 2 1') ! first || answer 'Security Failure' Stopped. ;;";
    let sandbox = Sandbox::driven(&["One", "Two"], arms);
    sandbox.drive(&[]).exited(3, "halt gate");
    sandbox
        .decide(&["resume", LOOP, "-m", "Mind the till"])
        .exited(3, "halt gate");
    let nodes = sandbox.driven_run()["nodes"].clone();

    fs::remove_file(sandbox.journal_path()).unwrap();
    fs::remove_file(sandbox.repo.join("loops/LOOP-70-trial.md")).unwrap();

    assert_eq!(sandbox.driven_run()["nodes"], nodes);
    sandbox.decide(&["resume", LOOP]).succeeded();
    assert!(sandbox.prompt("reviewer 2 1").contains("Mind the till"));
}

#[test]
fn a_damaged_or_deleted_runs_file_disturbs_no_other_run() {
    let sandbox = Sandbox::driven(
        &["One"],
        "maker*) echo >\"$LOOPDECK_TASK\"; answer PASS Done. ;;",
    );
    let [damaged, deleted, sound] = ["a", "b", "c"].map(|task| {
        sandbox.json(&["run", LOOP, task])["id"]
            .as_str()
            .unwrap()
            .to_owned()
    });

    fs::write(sandbox.events_path(&damaged), "junk\nmore junk\n").unwrap();
    fs::remove_file(sandbox.events_path(&deleted)).unwrap();

    let problems = each(&sandbox.status()["problems"], "path");
    assert_eq!(
        problems,
        [sandbox.events_path(&damaged).display().to_string()]
    );
    assert_eq!(
        run_ids(&sandbox).len(),
        3,
        "their refs still hold their records"
    );
    sandbox.decide(&["approve", &sound]).succeeded();
    sandbox.drive(&["d"]).succeeded();
}

#[test]
fn the_order_of_events_comes_from_the_file_and_not_from_the_clock() {
    let mut sandbox = Sandbox::driven(
        &["One"],
        "'maker 1 1') ! first || answer 'Security Failure' Stopped. ;;",
    );
    sandbox.drive(&[]).exited(3, "halt gate");

    sandbox.set_env("LOOPDECK_TEST_CLOCK_SECONDS", "-7200");
    sandbox.decide(&["resume", LOOP]).succeeded();

    assert_eq!(sandbox.driven_field("verdict"), "PASS");
    assert_eq!(sandbox.gate_kinds(), "merge");
}

#[test]
fn a_failure_that_is_survived_goes_to_the_log() {
    let sandbox = Sandbox::driven(&["One"], "");
    let log_path = sandbox.home.join(".local/state/loopdeck/loopdeck.log");
    sandbox.drive(&[]).succeeded();
    sandbox.decide(&["approve", LOOP]).succeeded();
    assert_eq!(sandbox.read(&log_path), "");

    // A folder cannot be removed as a file is.
    sandbox.write(
        sandbox
            .journal_path()
            .with_file_name("rooms/left/layer.json/in the way"),
        "",
    );
    sandbox.loopdeck(&["check"]).succeeded();

    assert_contains(
        &sandbox.read(&log_path),
        "could not remove a clean room's folder",
    );
}
