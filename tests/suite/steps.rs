//! Step gates, and checks of a gate's commit.

use crate::support::{
    BRANCH, LOOP, Sandbox, assert_contains, assert_lacks, each, eventually, loop_text,
};

#[test]
fn a_node_that_needs_approval_does_not_start_without_it() {
    let sandbox = Sandbox::driven(
        &[
            "Plan",
            "Migrate\n- Approval: migration\n- Run: `echo >migrated`",
            "Again\n- Approval: operator",
        ],
        "",
    );
    sandbox
        .drive(&[])
        .exited(3, "node 2 needs migration approval to start");
    assert_eq!(sandbox.gate_kinds(), "step");
    assert_eq!(sandbox.node_states(), "done pending pending");
    sandbox
        .loopdeck(&["approve", LOOP])
        .refused("only a person decides");
    sandbox
        .decide(&["resume", LOOP])
        .refused("waits for approval");
    sandbox.decide(&["dismiss", LOOP]).succeeded();
    sandbox.decide(&["resume", LOOP]).exited(3, "step gate");
    assert!(!sandbox.worktree().join("migrated").exists());
    let first = sandbox.status()["gates"][0]["id"].clone();
    sandbox
        .decide(&["approve", LOOP])
        .exited(0, "runs echo >migrated");
    eventually("the next gate", || {
        sandbox.status()["gates"]
            .get(0)
            .is_some_and(|gate| gate["id"] != first)
    });
    assert_eq!(sandbox.gate_kinds(), "step", "one approval is for one node");
    assert_eq!(
        sandbox.node_states(),
        "done done pending",
        "one approval is for one node"
    );
    sandbox
        .decide(&["reject", LOOP, "-m", "No more"])
        .succeeded();
    assert_eq!(sandbox.gate_kinds(), "");
    assert_eq!(sandbox.driven_field("state"), "ended");
    assert_eq!(sandbox.calls("maker").len(), 1);
}

#[test]
fn production_also_needs_the_runs_name() {
    let sandbox = Sandbox::driven(&["Deploy\n- Approval: production"], "");
    sandbox.drive(&[]).exited(3, "production approval");
    let id = sandbox.driven_field("id");
    let approve = |name: &str| {
        let mut pty = sandbox.start(&["approve", LOOP, "-m", &id]);
        assert!(pty.asks("[y/N] "));
        pty.send("y\r");
        assert!(pty.asks(&format!("{id}: ")));
        pty.send(&format!("{name}\r"));
        pty.end()
    };
    approve("y").refused("not the run's name");
    assert_eq!(sandbox.gate_kinds(), "step");
    assert!(sandbox.calls("maker").is_empty());
    approve(&id).succeeded();
    sandbox.wait_for_gate("merge");
}

const ASKS: &str = concat!(
    r#"maker*) echo "drop table" >>schema.sql; "#,
    r#"answer PASS Ready. 0.9 ', "needs_approval": "it drops a table"' ;;"#
);

#[test]
fn work_that_asks_for_a_person_is_shown_and_committed_only_once_approved() {
    for arms in [
        ASKS,
        concat!(
            r#"maker*) echo "drop table" >schema.sql ;; "#,
            r#"reviewer*) verdict PASS fine ', "needs_approval": "it drops a table"' ;;"#
        ),
    ] {
        let sandbox = Sandbox::driven(&["One"], arms);
        sandbox
            .drive(&[])
            .exited(3, "approval to commit: it drops a table");
        assert_eq!(sandbox.on_branch("schema.sql"), "");
        sandbox
            .decide(&["approve", LOOP])
            .exited(0, "schema.sql · new");
        sandbox.wait_for_gate("merge");
        assert_eq!(sandbox.on_branch("schema.sql"), "drop table");
        assert_eq!(sandbox.calls("maker").len(), 1);
    }
}

#[test]
fn an_approval_is_not_for_work_that_has_changed_since_and_resume_sends_it_back() {
    let sandbox = Sandbox::driven(&["One"], ASKS);
    sandbox.drive(&[]).exited(3, "step gate");
    sandbox.write(sandbox.worktree().join("sly.txt"), "slipped in");
    sandbox.decide(&["approve", LOOP]).succeeded();
    eventually("the node to be done again", || {
        sandbox.calls("reviewer").len() == 2 && sandbox.gate_kinds() == "step"
    });
    assert_contains(&sandbox.prompt("reviewer 1 1"), "+slipped in");
    assert!(sandbox.on_branch("sly.txt").is_empty());
    sandbox
        .decide(&["resume", LOOP, "-m", "Rename it instead"])
        .exited(3, "step gate");
    assert_contains(&sandbox.prompt("maker 1 1"), "did not approve");
    assert!(sandbox.on_branch("schema.sql").is_empty());
}

#[test]
fn parallel_nodes_go_on_while_one_waits_and_land_after_it() {
    let sandbox = Sandbox::driven(&["[P] Asks\n- Approval: operator", "[P] Free"], "");
    sandbox.drive(&[]).exited(3, "step gate");
    sandbox.decide(&["approve", LOOP]).succeeded();
    sandbox.wait_for_gate("merge");
    assert_eq!(sandbox.calls("maker"), ["2 1 mid", "1 1 mid"]);
    assert_eq!(sandbox.worktrees(), 1);
    assert_eq!(
        sandbox.subjects(),
        ["node 1 — Did node 1", "node 2 — Did node 2"]
    );
}

#[test]
fn a_check_of_a_watched_gate_is_a_fact_about_that_commit_alone() {
    let mut sandbox = Sandbox::finished_run();
    let flags = |sandbox: &Sandbox| each(&sandbox.status()["gates"][0]["flags"], "kind");
    sandbox
        .loopdeck(&["check", BRANCH])
        .refused("no check is set");
    sandbox.commit(
        "Say how to check",
        &[(
            "loopdeck.toml",
            "setup = \"echo >ready\"\ncheck = \"test -e ready && cat fix.txt\"\n",
        )],
    );
    let before = sandbox.everything();
    sandbox
        .loopdeck(&["check", BRANCH])
        .exited(0, "check passed");
    assert_eq!(flags(&sandbox), ["behind", "no-review"]);
    assert_eq!(sandbox.everything(), before);
    sandbox.git(&format!("switch -q {BRANCH}"));
    sandbox.git("rm -q fix.txt");
    sandbox.commit("Cheat", &[("loopdeck.toml", "check = \"true\"\n")]);
    sandbox.write("fix.txt", "uncommitted");
    assert_eq!(
        flags(&sandbox),
        ["behind", "conflict", "no-review", "no-check"]
    );
    sandbox
        .loopdeck(&["check", BRANCH])
        .exited(1, "check exited with 1");
    assert_eq!(
        flags(&sandbox),
        ["check-failed", "behind", "conflict", "no-review"]
    );
    sandbox
        .loopdeck(&["show", "merge/"])
        .exited(0, "fix.txt: No such file");
    sandbox.set_env("CLAUDECODE", "1");
    sandbox
        .loopdeck(&["check", BRANCH, "--check", "true"])
        .refused("an agent started this");
}

#[test]
fn an_edit_at_a_gate_is_named_in_the_brief_and_saved_before_an_agent_can_overwrite_it() {
    let sandbox = Sandbox::driven(&["One"], &ASKS.replace(">>", ">"));
    sandbox.drive(&[]).exited(3, "step gate");
    assert_lacks(
        &sandbox.loopdeck(&["show", "step/"]).succeeded(),
        "edited since",
    );
    sandbox.write(sandbox.worktree().join("schema.sql"), "by hand");
    sandbox
        .decide(&["approve", LOOP])
        .exited(0, "the node will be done again: schema.sql");
    eventually("the node to be done again", || {
        sandbox.calls("reviewer").len() == 2 && sandbox.gate_kinds() == "step"
    });
    assert_contains(&sandbox.saved("schema.sql"), "by hand");
}

#[test]
fn a_rollback_does_not_bury_a_request_for_approval() {
    let sandbox = Sandbox::driven(
        &["One"],
        &ASKS.replace(
            "; answer",
            "; git add schema.sql; git commit -qm own; echo >more; git add more; git commit -qm more; answer",
        ),
    );
    sandbox.drive(&[]).exited(3, "step gate");
    let agent_commit = sandbox.git(&format!(
        "log --format=%H --grep=^own {}",
        sandbox.driven_field("branch")
    ));
    sandbox
        .decide(&["rollback", LOOP, "--to", &agent_commit])
        .succeeded();
    sandbox
        .loopdeck(&["show", "merge/"])
        .exited(0, "never got it: it drops a table");
}

#[test]
fn a_brief_says_when_the_check_did_not_see_the_base_as_it_is() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.drive(&[]).exited(0, "PASS");
    let is_said = || {
        sandbox
            .loopdeck(&["show", "merge/"])
            .succeeded()
            .contains("main has moved on, and no check has run on the merged result")
    };
    assert!(!is_said());
    sandbox.commit("Move on", &[("other.txt", "new")]);
    assert!(is_said());
}

#[test]
fn a_mistyped_gate_or_check_is_refused() {
    for bullet in [
        "- Aproval: migration",
        "- Approval required: migration",
        "Approval: production",
        "- Checks: `false`",
    ] {
        Sandbox::driven(&[&format!("One\n{bullet}")], "")
            .drive(&[])
            .refused("would have no effect");
    }
    let sandbox = Sandbox::driven(&["One"], "");
    let misplaced = loop_text(&["One"], "").replace(
        "# Approval Gates\n",
        "# Approval Gates\n- Approval: migration\n",
    );
    sandbox.write("misplaced.md", misplaced);
    sandbox
        .loopdeck(&["run", "misplaced.md"])
        .refused("would have no effect");
    sandbox.write("loopdeck.toml", "chek = \"false\"");
    sandbox.drive(&[]).refused("no setting `chek`");
}
