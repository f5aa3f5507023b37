//! Acceptance contracts, and deviations from them.

use crate::support::{LOOP, Sandbox, assert_contains, each, eventually};

const NODES: [&str; 2] = ["Agree\n- Contract: acceptance", "Build"];
const CONTRACT: &str = concat!(
    r#"'maker 1 '*) answer PASS Agreed. 0.9 ', "criteria": [{"text": "It is built", "#,
    r#""command": "test -e node-2.txt"}, "#,
    r#"{"text": "It is fast", "command": "test -e fast.txt"}, "#,
    r#"{"text": "It looks right", "command": "manual"}]' ;;"#
);

/// Approves the contract, and waits for the next gate.
fn agreed(arms: &str, then: &str) -> Sandbox {
    let sandbox = Sandbox::driven(&NODES, &format!("{CONTRACT} {arms}"));
    sandbox
        .drive(&[])
        .exited(3, "its acceptance contract is locked once you approve it");
    assert_eq!(sandbox.calls("maker").len(), 1);
    let gate = sandbox.status()["gates"][0]["id"].clone();
    let shown = sandbox.decide(&["approve", "step/"]).succeeded();
    assert_contains(&shown, "AC-2 It is fast");
    assert_contains(&shown, "test -e fast.txt");
    eventually(then, || {
        sandbox.gate_kinds() == then && sandbox.status()["gates"][0]["id"] != gate
    });
    sandbox
}

fn states(sandbox: &Sandbox) -> String {
    each(&sandbox.status()["gates"][0]["criteria"], "state").join(" ")
}

#[test]
fn an_unmet_criterion_fails_the_run_and_another_round_cannot_rewrite_the_contract() {
    let sandbox = agreed("", "merge");
    assert_contains(
        &sandbox.prompt("maker 2 1"),
        "- AC-2: It is fast (`test -e fast.txt`)",
    );
    assert_eq!(sandbox.driven_field("verdict"), "FAIL");
    assert_eq!(states(&sandbox), "met unmet manual");
    assert_eq!(
        each(&sandbox.status()["gates"][0]["flags"], "kind"),
        ["unmet-criterion"]
    );
    sandbox.agent(concat!(
        r#"'maker 1 '*) answer PASS Less. 0.9 ', "criteria": [{"text": "Anything", "#,
        r#""command": "true"}]' ;;"#
    ));
    sandbox
        .decide(&["resume", LOOP, "--all-nodes"])
        .exited(1, "the contract is unmet in AC-2");
    sandbox.agent("'maker 0 1') touch fast.txt ;;");
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS: ");
    assert_contains(
        &sandbox.prompt("maker 0 1"),
        "the contract is unmet in AC-2",
    );
    assert_eq!(states(&sandbox), "met met manual");
    let branch = sandbox.driven_field("branch");
    sandbox.git(&format!("switch -q {branch}"));
    sandbox.commit("One more", &[("more.txt", "")]);
    assert_eq!(states(&sandbox), "unchecked unchecked manual");
}

#[test]
fn a_criterion_is_dropped_or_changed_only_by_an_approved_record() {
    for (replacement, wanted, verdict) in [
        ("", "met deferred manual", "PASS-WITH-DEFERRALS"),
        (
            r#", "replacement": {"text": "It is quick enough", "command": "true"}"#,
            "met met manual",
            "PASS-CHANGED-CRITERION",
        ),
    ] {
        let reasons = r#""required": "little", "done": "It takes 2 s", "why": "No index""#;
        let bare = r#""deviations": [{"criterion": "AC-2"}]"#;
        let full = format!(r#""deviations": [{{"criterion": "AC-2", {reasons}{replacement}}}]"#);
        let arms = format!(
            "'maker 2 1') touch node-2.txt; answer PASS Built. 0.9 ', {bare}' ;;
            'maker 2 2') answer PASS Built. 0.9 ', {full}' ;;"
        );
        let sandbox = agreed(&arms, "step");
        assert_contains(
            &sandbox.prompt("maker 2 2"),
            "needs `required`, `done` and `why`",
        );
        let shown = sandbox.decide(&["approve", "step/"]).succeeded();
        assert_contains(&shown, "required It is fast");
        assert_contains(&shown, "done     It takes 2 s");
        assert_contains(&shown, "why      No index");
        sandbox.wait_for_gate("merge");
        for brief in [shown, sandbox.loopdeck(&["show", "merge/"]).succeeded()] {
            assert_eq!(
                brief.contains("was      It is fast"),
                !replacement.is_empty(),
                "{brief}"
            );
        }
        assert_eq!(states(&sandbox), wanted);
        assert_eq!(sandbox.driven_field("verdict"), verdict);
    }
}

#[test]
fn a_feature_has_a_contract_and_a_bug_fix_has_none() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox
        .loopdeck(&["run", "LOOP-51", "A bug", "--check", ""])
        .exited(0, "PASS");
    sandbox.loopdeck(&["run", "LOOP-52", "A feature"]).exited(
        3,
        "node 1 needs operator approval to commit: its acceptance contract",
    );
}
