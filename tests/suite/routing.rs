//! Failures: each class, the six rules, reviews, and agents that misbehave.

use crate::support::{LOOP, Sandbox, assert_contains, assert_lacks, each, is_alive, loop_text};

/// One node, driven to its end.
fn ended(arms: &str, code: i32, part: &str) -> Sandbox {
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.limit("output_mib = 1");
    sandbox.drive(&[]).exited(code, part);
    assert_eq!(
        sandbox.gate_kinds(),
        if code == 3 { "halt" } else { "merge" }
    );
    sandbox
}

#[test]
fn three_classes_halt_at_once_and_leave_their_records() {
    for class in [
        "Security Failure",
        "Permission Failure",
        "Architecture Failure",
    ] {
        let sandbox = ended(
            &format!("maker*) echo half >half.txt; answer '{class}' 'No way.' ;;"),
            3,
            "needs a person: No way.",
        );
        assert_eq!(sandbox.calls("maker").len(), 1);
        assert_eq!(sandbox.node_states(), "failed");
        assert_eq!(sandbox.driven_field("verdict"), format!("HALTED-{class}"));
        assert_eq!(sandbox.metric("verdict"), format!("HALTED-{class}"));
        assert_contains(&sandbox.record("trace.md"), class);
        assert_contains(&sandbox.record("AUDIT-ARTIFACT.md"), "No way.");
        assert_eq!(sandbox.saved("half.txt"), "half");
        assert_eq!(sandbox.on_branch("half.txt"), "");
        assert_eq!(sandbox.read(sandbox.worktree().join("half.txt")), "half\n");
    }
}

#[test]
fn nine_classes_are_retried_with_their_advice() {
    for (class, advice) in [
        ("Syntax Failure", "Correct just that mistake"),
        ("Logic Failure", "Think it through afresh"),
        ("Dependency Failure", "Pin or resolve"),
        ("Context Overflow", "smaller slices"),
        ("Tool Failure", "use another"),
        ("Timeout", "small steps"),
        ("Model Hallucination", "was discarded"),
        ("Workflow Failure", "from where the work stands"),
        ("Memory Failure", "not from recall"),
    ] {
        let sandbox = ended(
            &format!("'maker 1 1') echo half >half.txt; answer '{class}' 'It broke.' ;;"),
            0,
            "PASS",
        );
        let prompt = sandbox.prompt("maker 1 2");
        let is_invented = class == "Model Hallucination";
        assert_contains(&prompt, &format!("Last, {class}:\n> It broke."));
        assert_contains(&prompt, advice);
        assert_eq!(sandbox.calls("maker"), ["1 1 mid", "1 2 mid"]);
        assert_eq!(sandbox.on_branch("half.txt").is_empty(), is_invented);
        assert_eq!(
            sandbox.prompt("reviewer 1 2").contains("Be hostile"),
            is_invented
        );
    }
}

#[test]
fn a_rate_limit_is_not_counted_and_halts_after_three_backoffs() {
    let sandbox = ended("maker*) answer 'Rate Limit' 429 ;;", 3, "HALTED-Rate Limit");
    assert_eq!(sandbox.calls("maker"), ["1 1 mid"; 4]);
    let until_fifth = concat!(
        r#"maker*) echo >>"$HOME/n"; "#,
        r#"[ "$(tr '\n' x <"$HOME/n")" = xxxxx ] || "#,
        r#"answer 'Rate Limit' 429 0 ', "retry_after": 0.05' ;; "#,
        "reviewer*) ! first || answer 'Rate Limit' 429 ;;"
    );
    let sandbox = ended(until_fifth, 0, "waits until");
    assert_eq!(sandbox.calls("maker").len(), 5);
    assert_eq!(sandbox.calls("reviewer").len(), 2);
    assert_eq!(sandbox.metric("retry_count"), "0");
}

#[test]
fn the_same_failure_twice_halts_unless_a_finding_was_closed() {
    let same = concat!(
        r#"answer 'Tool Failure' "ECONNREFUSED 127.0.0.1:543$LOOPDECK_ATTEMPT in /tmp/$$ "#,
        r#"after ${LOOPDECK_ATTEMPT}s" 0.5"#
    );
    let sandbox = ended(
        &format!("maker*) {same} ;;"),
        3,
        "failed the same way twice: ECONNREFUSED",
    );
    assert_eq!(sandbox.calls("maker").len(), 2);
    assert_contains(
        &sandbox.status()["gates"][0]["reason"].to_string(),
        "ECONNREFUSED",
    );
    let closing = concat!(
        r#"'maker 1 1') SAME ', "findings": [{"id": "F-1", "text": "a"}]' ;; "#,
        r#"maker*) SAME ', "findings": [{"id": "F-1", "open": false}]' ;;"#
    );
    assert_eq!(
        ended(&closing.replace("SAME", same), 3, "same way twice")
            .calls("maker")
            .len(),
        3
    );
}

#[test]
fn a_second_logic_failure_goes_a_tier_up_and_the_fourth_attempt_halts() {
    let sandbox = Sandbox::driven(
        &["One\n- Tier: cheap\n- Check: `echo $LOOPDECK_ATTEMPT failed; false`"],
        "maker*) work ;;",
    );
    sandbox.drive(&[]).exited(3, "failed four times");
    assert_eq!(
        sandbox.calls("maker"),
        ["1 1 cheap", "1 2 cheap", "1 3 mid", "1 4 reasoning"]
    );
    assert!(sandbox.calls("reviewer").is_empty());
    assert_contains(&sandbox.prompt("maker 1 4"), "> 3 failed");
}

#[test]
fn a_second_objection_rewinds_and_saves_what_it_discards() {
    let arms = concat!(
        r#"maker*) echo "try $LOOPDECK_ATTEMPT" >>work.txt; "#,
        "[ $LOOPDECK_ATTEMPT != 1 ] || { git add -A; git commit -qm Mine; } ;; ",
        r#"'reviewer 1 1') verdict REVISE 'no test' ', "findings": [{"id": "R-1", "#,
        r#""severity": "critical", "text": "untested"}]' ;; "#,
        "'reviewer 1 2') verdict REJECT 'wrong place' ;;"
    );
    let sandbox = ended(arms, 0, "after a rewind");
    assert_eq!(
        sandbox.calls("maker"),
        ["1 1 mid", "1 2 reasoning", "1 3 reasoning"]
    );
    assert_eq!(sandbox.on_branch("work.txt"), "try 3");
    assert_eq!(sandbox.saved("work.txt"), "try 1\ntry 2");
    assert_contains(&sandbox.prompt("maker 1 2"), "REVISE: untested\n> no test");
    assert!(!sandbox.subjects().contains(&"Mine".into()));
    assert_eq!(sandbox.metric("rollbacks"), "1");
    assert_eq!(sandbox.metric("debate_rounds"), "3");
}

#[test]
fn low_confidence_fails_before_any_review() {
    let sandbox = ended("'maker 1 1') answer PASS Maybe. 0.69 ;;", 0, "PASS");
    assert_contains(&sandbox.prompt("maker 1 2"), "confidence 0.69 is too low");
    assert_eq!(sandbox.calls("reviewer"), ["1 2 cheap"]);
}

#[test]
fn silent_agreement_forces_a_hostile_review() {
    let sandbox = ended(
        "'reviewer 1 1') first && verdict PASS; verdict REVISE 'a hole' ;;",
        0,
        "PASS: ",
    );
    assert_eq!(
        sandbox.calls("reviewer"),
        ["1 1 cheap", "1 1 reasoning", "1 2 reasoning"]
    );
    assert_contains(&sandbox.prompt("reviewer 1 1"), "Be hostile");
    assert_lacks(&sandbox.prompt("reviewer 1 2"), "Be hostile");
    let sandbox = ended("reviewer*) verdict PASS ;;", 0, "PASS-SILENT-REVIEW");
    assert_eq!(sandbox.calls("reviewer").len(), 2);
    assert_eq!(
        each(&sandbox.status()["gates"][0]["flags"], "kind"),
        ["no-review"]
    );
}

#[test]
fn each_debate_protocol_is_a_briefing_and_the_reviewer_may_be_another_agent() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.configure(
        "agent = \"a\"\n\
         [agents.a]\n\
         command = [\"agent\"]\n\
         [agents.b]\n\
         command = [\"sh\", \"-c\", \"echo >>$HOME/b; agent\"]",
    );
    for (debate, words) in [
        ("FREE-MAD", "on your own"),
        ("MAD", "stakes are low"),
        ("MoE", "once for each"),
        ("RA-CR", "another angle"),
    ] {
        sandbox.write(
            "loops/LOOP-70-trial.md",
            loop_text(&["One"], "").replace("FREE-MAD", debate),
        );
        sandbox.drive(&["--reviewer", "b"]).succeeded();
        assert!(sandbox.prompt("reviewer 1 1").contains(words), "{debate}");
    }
    assert_eq!(sandbox.read(sandbox.home.join("b")), "\n".repeat(4));
}

#[test]
fn a_reviewer_that_changes_the_tree_has_no_say() {
    let sandbox = ended(
        "reviewer*) ! first || { echo mine >node-1.txt; git commit -qam Sly; } ;;",
        0,
        "PASS",
    );
    assert_eq!(sandbox.calls("reviewer").len(), 2);
    assert_eq!(sandbox.on_branch("node-1.txt"), "round 1");
    assert_eq!(sandbox.subjects().len(), 1);
    assert_eq!(sandbox.saved("node-1.txt"), "mine");
    assert_eq!(
        ended("reviewer*) echo >litter ;;", 3, "its verdict is void").node_states(),
        "failed"
    );
    ended(
        r#"reviewer*) verdict REJECT 'leaks a key' ', "class": "Security Failure"' ;;"#,
        3,
        "HALTED-Security Failure",
    );
}

#[test]
fn an_agent_that_misbehaves_ends_in_a_named_failure_with_its_work_kept() {
    for (does, verdict) in [
        (
            r"printf '\033[2J\377junk'; exit",
            "HALTED-Syntax Failure: node 1 failed the same way twice: \
             the maker gave no usable answer",
        ),
        (r#"cat "$HOME/prompt $call"; exit"#, "HALTED-Syntax Failure"),
        (
            "(answer PASS Done.); exit 7",
            "HALTED-Tool Failure: node 1 failed the same way twice: the maker exited with 7",
        ),
        ("kill -9 $$", "was killed by signal 9"),
        (
            "while :; do cat \"$HOME/prompt $call\"; done",
            "HALTED-Context Overflow",
        ),
        (
            "git switch -qc elsewhere; git add -A; git commit -qm Away",
            "HALTED-Permission Failure: node 1 needs a person: \
             the maker left its branch for elsewhere",
        ),
        (
            "git switch -q --detach",
            "left its branch for a detached commit",
        ),
        ("git reset -q --soft HEAD~", "moved its branch back"),
    ] {
        let sandbox = Sandbox::driven(&["One"], &format!("maker*) echo half >half.txt; {does} ;;"));
        sandbox.limit("output_mib = 1");
        let main = sandbox.tip("main");
        assert!(!sandbox.drive(&[]).exited(3, verdict).contains('\x1b'));
        assert_eq!(sandbox.saved("half.txt"), "half", "{does}");
        assert_eq!(sandbox.tip("main"), main, "{does}");
        assert_eq!(sandbox.subjects().len(), 0, "{does}");
    }
}

#[test]
fn what_hangs_is_ended_at_its_limit_with_all_that_it_started() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#"maker*) echo half >half.txt; setsid sleep 600 & echo $! >>"$HOME/pids"; sleep 600 ;;"#,
    );
    sandbox.limit("agent_seconds = 1");
    sandbox.drive(&[]).exited(
        3,
        "HALTED-Timeout: node 1 failed the same way twice: \
         the maker was stopped at its limit of 1 s",
    );
    assert!(
        !sandbox
            .read(sandbox.home.join("pids"))
            .lines()
            .any(is_alive)
    );
    assert_eq!(sandbox.saved("half.txt"), "half");
    let sandbox = Sandbox::driven(&["One\n- Run: `echo >a`"], "");
    sandbox.limit("command_seconds = 1");
    sandbox.drive(&["--check", "sleep 600"]).exited(
        1,
        "FAIL: the check `sleep 600` was stopped at its limit of 1 s",
    );
}

#[test]
fn a_daemon_that_holds_the_output_open_delays_nothing_and_ends_with_the_run() {
    let sandbox = ended(
        concat!(
            r#"maker*) setsid sh -c 'echo $$ >"$HOME/holds daemon"; "#,
            r#"exec sleep 600' & until [ -s "$HOME/holds daemon" ]; do :; done ;;"#
        ),
        0,
        "PASS",
    );
    assert!(!is_alive(&sandbox.holding("daemon")));
}

#[test]
fn failing_commands_and_a_wrecked_worktree_are_routed_too() {
    let sandbox = Sandbox::driven(&["One\n- Run: `echo no such table >&2; exit 4`"], "");
    sandbox.drive(&[]).exited(3, "HALTED-Tool Failure");
    assert!(
        sandbox.status()["gates"][0]["reason"]
            .as_str()
            .unwrap()
            .ends_with("exited with 4: no such table")
    );
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox
        .drive(&["--setup", "false"])
        .exited(3, "HALTED-Dependency Failure");
    assert!(sandbox.calls("maker").is_empty());
    for wrecks in [
        "rm .git",
        "rm -rf \"$PWD\"",
        "rm -r _loopstate; ln -s \"$HOME\" _loopstate",
    ] {
        let sandbox = Sandbox::driven(
            &["One", "Two"],
            &format!("'maker 2 1') {wrecks}; answer PASS Done. ;;"),
        );
        sandbox.drive(&[]).exited(0, "PASS");
        assert!(
            sandbox.record("node-1.json").contains("Did node 1"),
            "{wrecks}"
        );
        assert!(!sandbox.home.join(LOOP).exists(), "{wrecks}");
    }
}
