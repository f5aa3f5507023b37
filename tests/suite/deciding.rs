//! Who may decide, what the journal keeps, and what kills and races leave.

use rustix::process::Signal;

use crate::support::{BRANCH, RUN, Sandbox, artifact, each, eventually};

fn merges(sandbox: &Sandbox) -> usize {
    sandbox.git("log --merges --oneline main").lines().count()
}

#[test]
fn only_a_person_at_a_terminal_decides() {
    let commands: [&[&str]; 6] = [
        &["approve", RUN],
        &["reject", RUN, "-m", "no"],
        &["dismiss", RUN],
        &["rollback", RUN, "--to", "1"],
        &["undo"],
        &["resume", RUN],
    ];
    let mut sandbox = Sandbox::finished_run();
    for command in commands {
        sandbox.loopdeck(command).refused("this is not a terminal");
    }
    for mark in ["LOOPDECK_RUN", "CLAUDECODE", "CODEX_THREAD_ID"] {
        sandbox.set_env(mark, "1");
        for command in commands {
            sandbox.decide(command).refused(mark);
        }
        sandbox.console(80, 24).press("a", "only a person decides");
        sandbox.env.pop();
    }
    assert!(!sandbox.repo.join(".git/loopdeck-id").exists());
}

#[test]
fn anything_but_yes_changes_nothing() {
    let sandbox = Sandbox::finished_run();
    let mut approval = sandbox.start(&["approve", RUN]);
    assert!(approval.asks("[y/N] "));
    approval.send("\r");
    approval.end().refused("nothing was changed");
    assert_eq!(merges(&sandbox), 0);
}

#[test]
fn a_rejection_keeps_the_branch_until_new_commits_raise_a_new_gate() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(BRANCH, RUN, "HALTED-Timeout", &[("fix.txt", "x\n")]);
    let before = sandbox.everything();
    let first = each(&sandbox.status()["gates"], "id");
    sandbox
        .decide(&["reject", BRANCH, "-m", " "])
        .refused("a reason is needed");
    sandbox
        .decide(&["reject", BRANCH, "-m", "Wrong approach"])
        .succeeded();
    assert_eq!(sandbox.gates(), [""; 0]);
    assert_eq!(sandbox.everything(), before);
    let decision = &sandbox.run(RUN)["decisions"][0];
    assert_eq!(decision["who"], "Operator <operator@example.invalid>");
    assert_eq!(decision["why"], "Wrong approach");
    assert_eq!(decision["commit"], sandbox.tip(BRANCH));
    sandbox.git("switch -q loop/fix");
    sandbox.commit("Another try", &[("fix.txt", "y\n")]);
    assert_eq!(sandbox.gates(), ["merge/loop/fix"]);
    assert_ne!(each(&sandbox.status()["gates"], "id"), first);
}

#[test]
fn a_halt_outside_git_is_dismissed_until_it_halts_anew() {
    let sandbox = Sandbox::bare("plain");
    let halt = |why| {
        sandbox.write(
            format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"),
            artifact("none", why),
        )
    };
    halt("HALTED-Timeout");
    sandbox.decide(&["dismiss", "halt"]).succeeded();
    assert_eq!(sandbox.gates().len(), 0);
    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(sandbox.gates().len(), 1);
    sandbox.decide(&["undo"]).refused("no decision to undo");
    sandbox.decide(&["dismiss", "halt"]).succeeded();
    halt("HALTED-Tool Failure");
    assert_eq!(sandbox.gates().len(), 1);
}

#[test]
fn the_journal_follows_a_move_and_not_a_clone() {
    let mut sandbox = Sandbox::finished_run();
    sandbox.decide(&["dismiss", BRANCH]).succeeded();
    sandbox.git("clone -q . ../clone");
    std::fs::rename(&sandbox.repo, sandbox.aside("moved")).unwrap();
    sandbox.repo = sandbox.aside("moved");
    assert_eq!(sandbox.gates().len(), 0);
    sandbox.repo = sandbox.aside("clone");
    assert_eq!(sandbox.gates(), ["merge/loop/fix"]);
}

#[test]
fn of_two_deciding_at_once_one_wins() {
    let sandbox = Sandbox::finished_run();
    let first_commit = sandbox.tip("loop/fix~");
    let commands: [&[&str]; 2] = [&["rollback", RUN, "--to", &first_commit], &["approve", RUN]];
    for (command, intents) in commands.into_iter().zip([1, 2]) {
        let mut both = [sandbox.start(command), sandbox.start(command)];
        assert!(both.iter().all(|pty| pty.asks("[y/N] ")));
        for pty in &mut both {
            pty.send("y\r");
        }
        assert_eq!(both.iter_mut().map(|pty| pty.end().code).sum::<i32>(), 1);
        assert_eq!(
            sandbox
                .journal()
                .iter()
                .filter(|line| line["type"] == "intent")
                .count(),
            intents
        );
    }
    assert_eq!(merges(&sandbox), 1);
}

/// Kills an approval while the hook runs, then lets the hook go on.
fn kill_during(sandbox: &Sandbox, hook: &str) {
    let path = format!(".git/hooks/{hook}");
    sandbox.script(
        &path,
        concat!(
            r#"touch "$HOME/reached"; "#,
            r#"until [ -e "$HOME/go" ] || [ ! -d "$HOME" ]; do sleep 0.02; done"#
        ),
    );
    let mut approval = sandbox.start(&["approve", RUN]);
    assert!(approval.asks("[y/N] "));
    approval.send("y\r");
    eventually("the hook", || sandbox.home.join("reached").exists());
    approval.signal(Signal::KILL);
    sandbox.write(sandbox.home.join("go"), "");
    approval.end();
    std::fs::remove_file(sandbox.repo.join(path)).unwrap();
}

#[test]
fn a_kill_while_the_merge_is_built_leaves_the_gate_open() {
    let sandbox = Sandbox::finished_run();
    kill_during(&sandbox, "pre-merge-commit");
    assert_eq!(merges(&sandbox), 0);
    assert_eq!(sandbox.git("status --porcelain"), "");
    assert_eq!(sandbox.gates().len(), 1);
    sandbox.decide(&["approve", RUN]).succeeded();
    assert_eq!(merges(&sandbox), 1);
    assert_eq!(sandbox.git("worktree list").lines().count(), 1);
}

#[test]
fn a_kill_after_the_base_moved_is_settled_from_git() {
    let sandbox = Sandbox::finished_run();
    kill_during(&sandbox, "post-merge");
    assert_eq!(merges(&sandbox), 1);
    assert_eq!(sandbox.journal().len(), 1);
    assert_eq!(each(&sandbox.run(RUN)["decisions"], "action"), ["approve"]);
    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(merges(&sandbox), 0);
    assert_eq!(sandbox.journal()[1]["applied"], true);
}

/// A `git` that kills loopdeck just before its nth call.
fn kill_at_git_call(sandbox: &Sandbox, call: usize) {
    let git = sandbox.aside("bin/git");
    let real = which::which("git").unwrap();
    std::fs::remove_file(&git).unwrap();
    let count = "[ -e \"$HOME/victim\" ] && echo >>\"$HOME/calls\"";
    let kill = format!(
        "[ \"$(tr '\\n' x <\"$HOME/calls\")\" = {} ] && kill -9 \"$(cat \"$HOME/victim\")\"",
        "x".repeat(call)
    );
    sandbox.script(
        &git,
        &format!("{count} && {kill}\nexec '{}' \"$@\"", real.display()),
    );
}

#[test]
fn a_kill_at_any_step_of_a_rollback_loses_nothing() {
    let mut outcomes = std::collections::HashSet::new();
    for call in 1.. {
        let sandbox = Sandbox::finished_run();
        sandbox.git("switch -q loop/fix");
        sandbox.write("app.txt", "staged\n");
        sandbox.git("add app.txt");
        sandbox.write("app.txt", "edited\n");
        let before = sandbox.everything();
        kill_at_git_call(&sandbox, call);
        let mut rollback = sandbox.start(&["rollback", RUN, "--to", &sandbox.tip("main")]);
        assert!(rollback.asks("[y/N] "));
        sandbox.write(sandbox.home.join("victim"), rollback.pid().to_string());
        rollback.send("y\r");
        let was_killed = rollback.end().code != 0;
        std::fs::remove_file(sandbox.home.join("victim")).unwrap();
        // A step that was under way holds the lock until it is whole.
        std::fs::File::open(sandbox.journal_path().with_file_name("lock"))
            .unwrap()
            .lock()
            .unwrap();
        let was_applied = sandbox.everything() != before;
        if was_applied {
            assert_eq!(sandbox.git("status --porcelain"), "", "call {call}");
            sandbox.decide(&["undo"]).succeeded();
        }
        assert_eq!(sandbox.everything(), before, "call {call}");
        if !was_killed {
            break;
        }
        outcomes.insert(was_applied);
    }
    assert_eq!(
        outcomes.len(),
        2,
        "kills fell both before and after the branch moved"
    );
}
