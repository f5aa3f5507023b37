//! A base whose check fails, in a loop that only reads.

use crate::support::{Sandbox, assert_contains, assert_lacks};

/// Runs `triage` on a red base. Its makers report these findings, and change nothing.
fn triage(findings: &str) -> Sandbox {
    let arms = format!(r#"maker*) answer PASS Looked. 0.9 ', "findings": [{findings}]' ;;"#);
    let sandbox = Sandbox::driven(&["One"], &arms);
    let settings = "check = \"echo test_tax is wrong; exit 1\"\n";
    sandbox.commit("Break it", &[("loopdeck.toml", settings)]);
    sandbox
}

#[test]
fn it_is_a_finding_that_proposes_a_repair_although_no_agent_reports_it() {
    let sandbox = triage("");
    sandbox.loopdeck(&["run", "triage"]).exited(0, "PASS");

    let shown = sandbox.loopdeck(&["show", "LOOP-55"]).succeeded();
    assert_contains(&shown, "main is red");
    let run = sandbox.json(&["show", "LOOP-55"]).to_string();
    assert_contains(&run, "repair-ci");
    assert_contains(&run, "> test_tax is wrong");
    assert!(sandbox.calls("reviewer").is_empty());
    assert_eq!(sandbox.gate_kinds(), "");
}

#[test]
fn an_agents_report_of_it_is_no_failure_however_grave() {
    for id in ["RED-BASE", "N-1"] {
        let sandbox = triage(&format!(
            r#"{{"id": "{id}", "severity": "critical", "status": "open", "description": "A test fails on main"}}"#
        ));
        sandbox.loopdeck(&["run", "triage"]).exited(0, "PASS");
        assert_contains(&sandbox.json(&["show", "LOOP-55"]).to_string(), "repair-ci");
    }
}

#[test]
fn no_agent_can_refute_it() {
    let sandbox = triage(r#"{"id": "RED-BASE", "status": "refuted", "description": "Fine"}"#);
    sandbox.loopdeck(&["run", "triage"]).exited(0, "PASS");
    assert_contains(&sandbox.json(&["show", "LOOP-55"]).to_string(), "repair-ci");
}

#[test]
fn it_excuses_no_other_critical_finding_and_no_loop_that_writes() {
    let sandbox = triage(
        r#"{"id": "N-1", "severity": "critical", "status": "open", "description": "The login check fails open"}"#,
    );
    let printed = sandbox.loopdeck(&["run", "triage"]);
    assert_contains(&printed.text, "FAIL");

    sandbox.agent("");
    assert_contains(&sandbox.drive(&[]).text, "FAIL");
    assert_lacks(&sandbox.driven_run().to_string(), "RED-BASE");
}
