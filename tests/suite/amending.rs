//! Sending work back, the final review, and what each costs in calls.

use crate::support::{BRANCH, LOOP, RUN, Sandbox, assert_contains, assert_lacks, each, loop_text};

/// Makes a project whose loop has `review: final`.
fn reviewed_once(nodes: &[&str], arms: &str) -> Sandbox {
    let sandbox = Sandbox::driven(nodes, arms);
    let text = loop_text(nodes, "- Final confidence ≥ 0.88, or 88%.");
    let text = text.replace("default-debate", "review: final\ndefault-debate");
    sandbox.commit("Review once", &[("loops/LOOP-70-trial.md", &text)]);
    sandbox
}

/// Returns every agent call so far, and forgets them.
fn take_calls(sandbox: &Sandbox) -> Vec<String> {
    let calls = sandbox.calls("");
    sandbox.write(sandbox.home.join("calls"), "");
    calls
}

#[test]
fn a_final_review_sees_the_whole_change_once_on_the_verdict_tier() {
    let sandbox = reviewed_once(&["One\nLook closely.", "Two\nThen mend it."], "");
    sandbox.drive_to("PASS", &["Mend the till"]);
    assert_eq!(
        take_calls(&sandbox),
        ["maker 1 1 mid", "maker 2 1 mid", "reviewer 0 1 reasoning"]
    );
    let review = sandbox.prompt("reviewer 0 1");
    for part in [
        "=== node-1.txt",
        "=== node-2.txt",
        "this runs the tests: true",
        "games the tests",
        "Then mend it.",
    ] {
        assert_contains(&review, part);
    }
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
    assert_contains(&sandbox.merge_brief(), "passed the whole change");
}

#[test]
fn a_prompt_leads_with_the_task_and_its_node_and_names_no_pass_mark() {
    let sandbox = reviewed_once(
        &["One\n- Tier: cheap\nLook closely.", "Two\nThen mend it."],
        "",
    );
    sandbox.drive_to("PASS", &["Mend the till"]);
    let maker = sandbox.prompt("maker 1 1");
    assert!(
        maker.starts_with(
            "# The task\n\nMend the till\n\n# Your part: node 1 (One)\n\nLook closely."
        ),
        "{maker}"
    );
    assert_lacks(&maker, "Then mend it.");
    for prompt in [maker, sandbox.prompt("reviewer 0 1")] {
        for left_out in ["loop-id", "The last line.", "0.88", "88%", "0.70"] {
            assert_lacks(&prompt, left_out);
        }
        let (explanation, form) = prompt.trim_end().rsplit_once('\n').unwrap();
        let (_, explanation) = explanation.split_once("# Your answer").unwrap();
        for field in explanation.split('`').skip(1).step_by(2) {
            assert_contains(form, &format!("\"{field}\":"));
        }
    }
}

#[test]
fn no_reviewer_is_paid_for_no_change_or_for_work_that_fails_its_check() {
    let sandbox = reviewed_once(&["One"], "maker*) answer PASS 'Nothing to do.' ;;");
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.calls("reviewer"), [""; 0]);

    let sandbox = reviewed_once(&["One"], "");
    sandbox
        .drive(&["--check", "! test -e node-1.txt"])
        .exited(1, "FAIL");
    assert_eq!(sandbox.calls("reviewer"), [""; 0]);
    assert_eq!(sandbox.flag_kinds(), ["check-failed", "no-review"]);
}

#[test]
fn an_objection_of_the_final_review_goes_to_one_maker() {
    let arms = r#"'reviewer 0 1') ! first || object '{"id": "F-1", "severity": "high", "text": "It rounds down"}' ;;
        'maker 0 1') claim F-1 ;;"#;
    let sandbox = reviewed_once(&["One", "Two"], arms);
    sandbox.drive_to("PASS", &[]);
    assert_eq!(
        take_calls(&sandbox)[2..],
        [
            "reviewer 0 1 reasoning",
            "maker 0 1 reasoning",
            "reviewer 0 1 reasoning"
        ]
    );
    assert_contains(&sandbox.prompt("maker 0 1"), "It rounds down");
    assert_contains(&sandbox.prompt("maker 0 1"), "Did node 2.");
    assert_eq!(each(&sandbox.driven_run()["findings"], "status"), ["fixed"]);
    assert_eq!(sandbox.subjects()[2], "amendment 1 — Fixed F-1");
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
}

#[test]
fn a_final_reviewer_that_keeps_objecting_halts_the_run() {
    let sandbox = reviewed_once(&["One"], "reviewer*) verdict REVISE 'It is wrong' ;;");
    sandbox
        .drive(&[])
        .exited(3, "amendment 1 failed the same way twice");
    assert_eq!(sandbox.gate_kinds(), "halt");
    assert_eq!(take_calls(&sandbox).len(), 6);
}

#[test]
fn no_maker_is_called_for_an_objection_that_was_set_aside() {
    let arms = r#"reviewer*) object '{"id": "R-1", "severity": "medium", "text": "Reword the message"}' ;;
        'maker 0 '*) claim R-1 ;;"#;
    let sandbox = reviewed_once(&["One"], arms);
    sandbox.drive(&[]).exited(3, "Reword the message");
    assert_eq!(sandbox.calls("maker").len(), 3);
    assert_contains(&sandbox.saved("work.txt"), "maker 0 1\nmaker 0 2");
}

#[test]
fn an_amendment_is_described_by_every_attempt_that_changed_it() {
    let arms = r#"'maker 0 1') work; answer PASS 'Add the entry.' ;;
        'maker 0 2') work; answer PASS 'Note the bound.' ;;
        'reviewer 0 1') [ "$LOOPDECK_STAGE" != amendment ] || verdict REVISE 'No bound' ;;"#;
    let sandbox = reviewed_once(&["One"], arms);
    sandbox.drive_to("PASS", &[]);
    sandbox.decide(&["resume", LOOP, "-m", "Both"]).succeeded();
    assert_contains(&sandbox.prompt("maker 0 2"), "> Add the entry.");
    assert_contains(
        &sandbox.merge_brief(),
        "then Add the entry. Note the bound.",
    );

    sandbox.agent("'maker 0 1') answer PASS 'Drop the stop.' ;;");
    sandbox.decide(&["resume", LOOP, "-m", "More"]).succeeded();
    assert_lacks(&sandbox.merge_brief(), "then Drop the stop.");
    assert_lacks(&sandbox.merge_brief(), "bound. Drop the stop.");
    sandbox.agent("'maker 0 1') work; answer PASS 'Name it.' ;;");
    sandbox.decide(&["resume", LOOP, "-m", "Again"]).succeeded();
    assert_contains(&sandbox.merge_brief(), "entry. Note the bound. Name it.");
    sandbox.decide(&["approve", LOOP, "--squash"]).succeeded();
    let message = sandbox.git("log -1 --format=%b");
    assert_contains(&message, "Add the entry. Note the bound.");
    assert_lacks(&message, "Drop the stop");
}

#[test]
fn unfinished_work_is_sent_back_with_the_nodes_that_were_left_out() {
    let arms = "'maker 2 1') work; answer 'Architecture Failure' 'Did half of it.' ;;";
    let sandbox = reviewed_once(&["One", "Two\nMind the cents."], arms);
    sandbox.drive(&[]).exited(3, "HALTED");
    sandbox.decide(&["approve", LOOP]).succeeded();
    sandbox.wait_for_gate("merge");
    assert_contains(&sandbox.merge_brief(), "says Did half of it.");

    sandbox.decide(&["resume", LOOP, "-m", "Go on"]).succeeded();
    for call in ["maker 0 1", "reviewer 0 1"] {
        assert_contains(&sandbox.prompt(call), "## node 2 (Two)\n\nMind the cents.");
        assert_contains(&sandbox.prompt(call), "as it stood. Did half of it.");
    }
}

#[test]
fn a_danger_that_the_final_reviewer_sees_goes_to_a_person_and_then_to_a_maker() {
    let arms = r#"reviewer*) ! first || verdict REJECT 'It logs the key' ', "class": "Security Failure"' ;;"#;
    let sandbox = reviewed_once(&["One"], arms);
    sandbox.drive(&[]).exited(3, "needs a person");
    take_calls(&sandbox);
    sandbox
        .decide(&["resume", LOOP, "-m", "Drop that line"])
        .exited(0, "PASS");
    assert_eq!(
        take_calls(&sandbox),
        ["maker 0 1 reasoning", "reviewer 0 1 reasoning"]
    );
    assert_contains(&sandbox.prompt("maker 0 1"), "Drop that line");
    assert_contains(&sandbox.prompt("maker 0 1"), "It logs the key");
}

#[test]
fn a_makers_claim_waits_for_the_final_review() {
    let arms = r#"'maker 1 1') work; answer PASS Found. 0.9 ', "findings": [{"id": "F-1", "severity": "critical", "text": "It leaks"}]' ;;
        'maker 2 1') claim F-1 refuted ;;
        reviewer*) verdict PASS looked ', "findings": [{"id": "F-1", "status": "open"}]' ;;"#;
    let sandbox = reviewed_once(&["One", "Two\n- Check: project"], arms);
    sandbox
        .drive(&[])
        .exited(1, "1 critical finding still open");
    assert_contains(&sandbox.prompt("reviewer 0 1"), "F-1 is refuted");
}

#[test]
fn an_unknown_that_a_reviewer_settles_is_no_longer_unverified() {
    let arms = r#"'maker 2 1') work; echo '{"result": "PASS", "summary": "Done.", "confidence_block": {"confidence": 0.9, "unknown": ["rounding"]}}'; exit ;;
        reviewer*) verdict PASS 'ran it under load' ', "settled": [1, 7]' ;;"#;
    let sandbox = reviewed_once(&["One", "Two"], arms);
    sandbox.drive_to("PASS", &[]);
    assert_contains(&sandbox.prompt("reviewer 0 1"), "1. load\n2. rounding");
    let brief = sandbox.merge_brief();
    assert_contains(&brief, "? rounding");
    assert_lacks(&brief, "? load");
}

#[test]
fn sending_back_is_one_maker_and_one_review_whatever_the_nodes_and_the_goal() {
    let sandbox = Sandbox::driven(&["One", "Two", "Three"], "'maker 0 1') work ;;");
    sandbox.drive_to("PASS", &["--goal", "It adds up"]);
    take_calls(&sandbox);
    for (note, number) in [("Reword the docstring", 1), ("And the comment", 2)] {
        sandbox
            .decide(&["resume", LOOP, "-m", note])
            .exited(0, "PASS");
        assert_eq!(
            take_calls(&sandbox),
            ["maker 0 1 mid", "reviewer 0 1 reasoning"]
        );
        for call in ["maker 0 1", "reviewer 0 1"] {
            assert_contains(&sandbox.prompt(call), note);
            assert_contains(&sandbox.prompt(call), "Did node 3.");
        }
        assert_contains(
            sandbox.subjects().last().unwrap(),
            &format!("amendment {number}"),
        );
        assert_eq!(sandbox.flag_kinds(), [""; 0]);
    }
    assert_contains(&sandbox.prompt("reviewer 0 1"), "=== node-1.txt");

    sandbox
        .decide(&["resume", LOOP, "--all-nodes"])
        .exited(0, "PASS");
    assert_eq!(take_calls(&sandbox).len(), 7);
}

#[test]
fn a_comment_stays_open_until_it_is_shown_to_be_met() {
    let arms = r#"'maker 0 1') work; answer PASS Amended. 0.9 ', "findings": [
            {"id": "C-1", "status": "fixed", "description": "Now in cents"},
            {"id": "C-2", "status": "refuted", "description": "It is used twice"}]' ;;"#;
    let sandbox = reviewed_once(&["One"], arms);
    sandbox.drive_to("PASS", &[]);
    let comments = |field| each(&sandbox.status()["gates"][0]["comments"], field);
    for text in ["Which unit?", "Inline this", "Add a test"] {
        sandbox
            .loopdeck(&["comment", LOOP, "node-1.txt:1", text])
            .succeeded();
    }
    assert_eq!(comments("state"), ["unsent"; 3]);

    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_eq!(comments("state"), ["met", "declined", "open"]);
    assert_eq!(
        comments("answer")[..2],
        ["Now in cents", "It is used twice"]
    );
    assert_eq!(sandbox.flag_kinds(), ["open-comment"]);

    sandbox.agent("'maker 0 1') claim C-3 ;;");
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_contains(&sandbox.prompt("maker 0 1"), "Add a test");
    assert_lacks(&sandbox.prompt("maker 0 1"), "Which unit?");
    assert_eq!(comments("state"), ["met", "declined", "met"]);
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
}

#[test]
fn nothing_is_sent_back_with_nothing_to_say() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.drive_to("PASS", &[]);
    take_calls(&sandbox);
    let mut pty = sandbox.start(&["resume", LOOP]);
    assert!(pty.asks("What should change? Type it: "));
    pty.send("\r");
    pty.end().refused("a note or a comment is needed");
    assert_eq!(take_calls(&sandbox), [""; 0]);
}

#[test]
fn an_amendment_can_be_rolled_back_and_another_made() {
    let sandbox = Sandbox::driven(&["One"], "'maker 0 1') work ;;");
    sandbox.drive_to("PASS", &[]);
    sandbox.decide(&["resume", LOOP, "-m", "First"]).succeeded();
    sandbox.decide(&["rollback", LOOP, "--to", "1"]).succeeded();
    assert_eq!(sandbox.subjects().len(), 1);
    take_calls(&sandbox);
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_eq!(take_calls(&sandbox), [""; 0]);
    sandbox
        .decide(&["resume", LOOP, "-m", "Second"])
        .exited(0, "PASS");
    assert_eq!(take_calls(&sandbox).len(), 2);
    assert_eq!(sandbox.subjects().len(), 2);
}

/// A watched run's branch waits at a merge gate, and there is an agent and a check.
pub fn watched_with_agent(arms: &str) -> Sandbox {
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "fixed\n")]);
    sandbox
}

#[test]
fn a_watched_runs_branch_is_sent_back_on_that_very_branch() {
    let sandbox =
        watched_with_agent("maker*) echo better >fix.txt; answer PASS 'Made it better.' ;;");
    let records = sandbox.tip(&format!("{BRANCH}:_loopstate"));
    for note in ["Say better", "Once more"] {
        sandbox
            .decide(&["resume", RUN, "-m", note])
            .exited(0, "PASS");
        assert_eq!(
            take_calls(&sandbox),
            ["maker 0 1 mid", "reviewer 0 1 reasoning"]
        );
        assert_contains(&sandbox.prompt("maker 0 1"), note);
    }
    assert_contains(&sandbox.prompt("reviewer 0 1"), "+better");
    assert_eq!(sandbox.gates(), ["merge/loop/fix"]);
    assert_eq!(sandbox.status()["runs"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
    assert_eq!(sandbox.tip(&format!("{BRANCH}:_loopstate")), records);

    sandbox.decide(&["approve", BRANCH]).succeeded();
    assert_eq!(sandbox.read("fix.txt"), "better\n");
    assert_eq!(sandbox.git("branch --list 'loop/*'").trim(), BRANCH);
    assert_eq!(sandbox.gates(), [""; 0]);
}

#[test]
fn a_watched_branch_that_the_operator_has_checked_out_goes_to_their_own_agent() {
    let sandbox = watched_with_agent("");
    sandbox.git(&format!("switch -q {BRANCH}"));
    let output = sandbox
        .decide(&["resume", RUN, "-m", "Say better"])
        .succeeded();
    assert_contains(&output, "cannot amend it itself: loop/fix is checked out");
    assert_contains(&output, "The operator's note:");
    assert_eq!(sandbox.calls(""), [""; 0]);
}

#[test]
fn an_unsure_node_gets_one_attempt_to_settle_its_unknowns() {
    let arms = "'maker 1 1') ! first || { work; answer PASS 'Maybe.' 0.8; } ;;";
    let sandbox = reviewed_once(&["One", "Two"], arms);
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.calls("maker"), ["1 1 mid", "1 1 mid", "2 1 mid"]);
    let prompt = sandbox.prompt("maker 1 1");
    assert_contains(&prompt, "was not sure of it:\n> Maybe.");
    assert_contains(&prompt, "- load");
    assert_lacks(&prompt, "0.8");
    assert_eq!(sandbox.on_branch("work.txt"), "maker 1 1");
}

#[test]
fn a_node_that_stays_unsure_asks_at_once_and_approval_settles_it() {
    let sandbox = reviewed_once(
        &["One", "Two"],
        "'maker 1 1') work; answer PASS 'Maybe.' 0.8 ;;",
    );
    sandbox.drive(&[]).exited(
        3,
        "its maker's confidence is 0.80, and the loop asks for 0.88",
    );
    assert_eq!(sandbox.calls("").len(), 2);
    sandbox.decide(&["approve", "step/"]).succeeded();
    sandbox.wait_for_gate("merge");
    assert_eq!(sandbox.driven_field("verdict"), "PASS");
    assert_eq!(sandbox.driven_run()["confidence"], 0.8);
}

#[test]
fn a_skipped_node_does_not_raise_the_runs_confidence() {
    let sandbox = Sandbox::driven(&["One"], "maker*) work; answer PASS 'Did it.' 0.86 ;;");
    sandbox.drive_to("PASS", &[]);
    sandbox.agent("maker*) answer SKIPPED 'It is done already.' 0.99 ;;");
    sandbox
        .decide(&["resume", LOOP, "--all-nodes"])
        .exited(0, "PASS");
    assert_eq!(sandbox.driven_run()["confidence"], 0.86);
}

const PROPOSES: &str = r#"'maker 1 1') answer PASS Agreed. 0.8 ', "criteria": [{"text": "An empty basket costs nothing", "command": "true"}]' ;;"#;

fn contract_gate() -> Sandbox {
    let sandbox = reviewed_once(&["One\n- Contract: acceptance", "Two"], PROPOSES);
    sandbox.drive(&[]).exited(3, "acceptance contract");
    assert_eq!(take_calls(&sandbox), ["maker 1 1 mid"]);
    sandbox
}

#[test]
fn a_maker_that_is_sent_back_gets_the_criteria_that_it_proposed() {
    let sandbox = contract_gate();
    sandbox
        .decide(&["resume", LOOP, "-m", "Add one for refunds"])
        .exited(3, "acceptance contract");
    assert_contains(
        &sandbox.prompt("maker 1 1"),
        "AC-1: An empty basket costs nothing (`true`)",
    );
}

#[test]
fn the_operators_edit_is_the_contract_that_is_locked_and_checked() {
    let mut sandbox = contract_gate();
    sandbox.set_env("EDITOR", "edit");
    sandbox.script(sandbox.aside("bin/edit"), r#"echo '$ true' >"$2""#);
    let output = sandbox
        .decide(&["approve", "step/", "--edit"])
        .refused("belongs to no criterion");
    assert_contains(&output, "What you wrote is kept in");

    sandbox.script(
        sandbox.aside("bin/edit"),
        r#"printf 'Refunds work\n$ test -e refunds.txt\n' >>"$2""#,
    );
    sandbox
        .decide(&["approve", "step/", "--edit"])
        .exited(0, "Approved node 1");
    sandbox.wait_for_gate("merge");
    assert_eq!(take_calls(&sandbox), ["maker 2 1 mid"]);
    assert_contains(&sandbox.prompt("maker 2 1"), "AC-2: Refunds work");
    assert_eq!(
        each(&sandbox.status()["gates"][0]["criteria"], "state"),
        ["met", "unmet"]
    );
}

#[test]
fn green_work_at_a_halt_goes_to_a_merge_gate_as_unfinished() {
    let sandbox = Sandbox::driven(
        &["One", "Two", "Three"],
        "'reviewer 2 '*) verdict REVISE 'I dislike it' ;;",
    );
    sandbox.drive(&[]).exited(3, "failed the same way twice");
    take_calls(&sandbox);
    sandbox
        .decide(&["approve", "halt/"])
        .exited(0, "as it stands");
    sandbox.wait_for_gate("merge");
    assert_eq!(take_calls(&sandbox), [""; 0]);
    assert_eq!(sandbox.driven_field("verdict"), "PASS-UNFINISHED");
    assert_eq!(sandbox.flag_kinds(), ["unfinished", "no-review"]);
    assert_eq!(sandbox.on_branch("node-2.txt"), "round 1");
    assert_eq!(sandbox.git("ls-tree --name-only main node-1.txt"), "");

    sandbox
        .decide(&["resume", LOOP, "-m", "Tidy it"])
        .exited(0, "PASS-UNFINISHED");
    assert_eq!(take_calls(&sandbox).len(), 2);
    sandbox
        .decide(&["approve", LOOP])
        .exited(0, "although it is unfinished");
}

#[test]
fn red_work_at_a_halt_stays_there() {
    let sandbox = Sandbox::driven(
        &["One"],
        "maker*) work; answer 'Tool Failure' 'It broke.' ;;",
    );
    sandbox
        .drive(&["--check", "! test -e work.txt"])
        .exited(3, "halt");
    sandbox
        .decide(&["approve", "halt/"])
        .refused("the work is not green");
    assert_eq!(sandbox.gate_kinds(), "halt");
}
