//! Ranges that repeat, and what else a node may ask for: questions, panels and limits of attempts.

use crate::support::{LOOP, Sandbox, assert_contains, assert_lacks, loop_text};

/// Each maker logs `PASS.NODE`, and adds that to a file.
const LOGGING: &str = r#"maker*) turn=$LOOPDECK_PASS.$LOOPDECK_NODE
    printf '%s ' "$turn" >>"$HOME/turns"; echo "$turn" >>work.txt
    case $turn in ARMS esac
    answer PASS "Did $turn." ;;"#;

fn repeating(nodes: &[&str], arms: &str) -> Sandbox {
    Sandbox::driven(nodes, &LOGGING.replace("ARMS", arms))
}

fn turns(sandbox: &Sandbox) -> String {
    sandbox.read(sandbox.home.join("turns")).trim().into()
}

fn finding(text: &str, more: &str) -> String {
    format!(
        r#"answer PASS Found. 0.9 ', "findings": [{{"id": "F-'$LOOPDECK_PASS'", "severity": "low", "description": "{text}"{more}}}]'"#
    )
}

#[test]
fn a_range_repeats_until_its_command_passes_on_the_commit() {
    let last = "Three\n- Repeat: 2-3, at most 5\n- Until: `echo not yet; test $(cat work.txt | wc -l) -ge 7`";
    let sandbox = repeating(&["One", "Two", last, "Four"], "");
    sandbox.link_tool("wc");
    sandbox.drive(&[]).exited(0, "\nPASS: ");

    assert_eq!(turns(&sandbox), "1.1 1.2 1.3 2.2 2.3 3.2 3.3 1.4");
    assert_eq!(sandbox.subjects().len(), 8);
    let prompt = sandbox.prompt("maker 2 1");
    assert_contains(&prompt, "This is pass 3 of at most 5.");
    assert_contains(&prompt, "> not yet");
    assert_contains(&prompt, "in pass 1, PASS: Did 1.3.");
}

#[test]
fn an_unmet_condition_at_the_bound_is_no_plain_pass_whatever_a_maker_says() {
    let done = r#"*) answer PASS Done. 0.9 ', "done": true' ;;"#;
    let sandbox = repeating(&["One\n- Repeat: at most 3\n- Until: `false`"], done);
    sandbox.drive(&[]).exited(0, "PASS-UNTIL-UNMET: ");
    assert_eq!(turns(&sandbox), "1.1 2.1 3.1");

    let sandbox = repeating(&["One\n- Repeat: at most 2, or fail\n- Until: `false`"], "");
    sandbox
        .drive(&[])
        .exited(1, "FAIL: its repeat has had its 2 passes");
}

#[test]
fn without_a_condition_a_makers_done_or_the_bound_ends_it() {
    let nodes = ["One", "Two\n- Repeat: 1-2, at most 4"];
    let sandbox = repeating(&nodes, r#"2.1) answer PASS Done. 0.9 ', "done": true' ;;"#);
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    assert_eq!(turns(&sandbox), "1.1 1.2 2.1 2.2");

    let sandbox = repeating(&["One\n- Repeat: at most 2"], "");
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    assert_eq!(turns(&sandbox), "1.1 2.1");
}

#[test]
fn only_a_finding_in_new_words_keeps_a_repeat_going() {
    let arms = format!(
        "1.1|2.1) {} ;; 3.1) {} ;;",
        finding("A leak", ""),
        finding("A race", "")
    );
    let sandbox = repeating(
        &["One\n- Repeat: at most 9\n- Until: no new finding for 2"],
        &arms,
    );
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    assert_eq!(turns(&sandbox), "1.1 2.1 3.1 4.1 5.1");
}

#[test]
fn a_repeat_that_does_not_converge_halts_and_can_be_resumed() {
    let node = "One\n- Repeat: at most 9\n- Until: no new finding for 1\n- Halt: no decline for 3";
    let arms = format!("[123].1) {} ;;", finding("Fault '$LOOPDECK_PASS'", ""));
    let sandbox = repeating(&[node], &arms);
    sandbox
        .drive(&[])
        .exited(3, "3 of the last 3 passes found something");
    assert_eq!(sandbox.gate_kinds(), "halt");
    sandbox.decide(&["resume", LOOP]).exited(0, "\nPASS: ");
    assert_eq!(turns(&sandbox), "1.1 2.1 3.1 4.1");

    let node = "One\n- Repeat: at most 9\n- Until: no new finding for 1\n- Halt: variants at 30%";
    let arms = format!(
        "1.1) {} ;; 2.1) {} ;;",
        finding("A leak", ""),
        finding("Another", r#", "variant_of": "F-1""#)
    );
    repeating(&[node], &arms)
        .drive(&[])
        .exited(3, "1 of 2 findings are variants");
}

#[test]
fn a_rollback_goes_back_into_the_pass_of_its_commit() {
    let sandbox = repeating(&["One", "Two\n- Repeat: 1-2, at most 3"], "");
    sandbox.drive(&[]).succeeded();
    let commit = sandbox.tip(&format!("{}~3", sandbox.driven_field("branch")));
    sandbox
        .decide(&["rollback", LOOP, "--to", &commit])
        .succeeded();
    assert_eq!(sandbox.node_states(), "done pending");

    sandbox.decide(&["resume", LOOP]).exited(0, "\nPASS: ");
    assert_eq!(turns(&sandbox), "1.1 1.2 2.1 2.2 3.1 3.2 2.2 3.1 3.2");
    assert_eq!(
        sandbox.on_branch("work.txt"),
        "1.1\n1.2\n2.1\n2.2\n3.1\n3.2"
    );
}

#[test]
fn a_text_that_repeats_with_no_bullet_for_it_qualifies_the_verdict() {
    let sandbox = Sandbox::driven(&["One"], "");
    let text =
        loop_text(&["One"], "").replace("# Node Specs", "Repeat until it is good.\n# Node Specs");
    sandbox.commit("Repeat", &[("loops/LOOP-70-trial.md", &text)]);
    sandbox.drive(&[]).exited(0, "PASS-NOT-REPEATED: ");
}

#[test]
fn a_question_is_a_gate_whose_reply_reaches_every_later_agent() {
    let arms = r#"'maker 1 1') first && { echo '{"question": "Cents or dollars?"}'; exit; } ;;"#;
    let sandbox = Sandbox::driven(&["One", "Two"], arms);
    sandbox
        .drive(&[])
        .exited(3, "node 1 asks: Cents or dollars?");
    assert_eq!(sandbox.gate_kinds(), "step");
    assert_eq!(sandbox.calls("reviewer"), [""; 0]);

    sandbox
        .decide(&["approve", LOOP, "-m", "Cents"])
        .succeeded();
    sandbox.wait_for_gate("merge");
    assert_eq!(sandbox.calls("maker"), ["1 1 mid", "1 1 mid", "2 1 mid"]);
    assert_contains(
        &sandbox.prompt("maker 2 1"),
        "To the question “Cents or dollars?”: Cents",
    );
}

#[test]
fn a_command_nodes_output_reaches_later_nodes() {
    let nodes = [
        "Print\n- Run: `echo $((6 * 7)) apples`",
        "Copy\n- Run: `cp \"$LOOPDECK_OUTPUTS/node-1.log\" copy.txt`",
        "Use",
    ];
    let sandbox = Sandbox::driven(&nodes, "");
    sandbox.drive(&[]).succeeded();
    assert_eq!(sandbox.on_branch("copy.txt"), "42 apples");
    assert_contains(&sandbox.prompt("maker 3 1"), "> 42 apples");
}

#[test]
fn a_node_sets_its_own_limit_of_attempts() {
    // Each failure is of another kind, so no stop signal fires.
    let arms = r#"maker*) work; set -- Logic Syntax Tool Dependency Timeout Memory; shift $((LOOPDECK_ATTEMPT - 1))
        [ $LOOPDECK_ATTEMPT = 6 ] || answer $1 "$1 trouble." ;;"#;
    Sandbox::driven(&["One\n- Attempts: 6"], arms)
        .drive(&[])
        .exited(0, "\nPASS: ");
    let sandbox = Sandbox::driven(&["One\n- Attempts: 1"], arms);
    sandbox
        .drive(&[])
        .exited(3, "node 1 failed: Logic trouble.");
    assert_eq!(sandbox.calls("maker").len(), 1);
}

/// Drives a panel of three, of which these object to the first attempt. Returns the sandbox.
fn with_panel(debate: &str, objectors: &str) -> Sandbox {
    let arms = format!(
        r#"'reviewer 1 1') printf x >>"$HOME/seat"; case $(cat "$HOME/seat") in {objectors})
            object '{{"id": "R-1", "severity": "low", "description": "A misleading name"}}' ;; esac ;;"#
    );
    let sandbox = Sandbox::driven(&["One"], &arms);
    let text = loop_text(&["One\n- Review: 3"], "").replace("FREE-MAD", debate);
    sandbox.commit("Add a panel", &[("loops/LOOP-70-trial.md", &text)]);
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    sandbox
}

#[test]
fn a_panel_is_combined_as_the_debate_says_and_its_members_see_nothing_of_each_other() {
    let outvoted = with_panel("FREE-MAD", "x");
    assert_eq!(
        (
            outvoted.calls("maker").len(),
            outvoted.calls("reviewer").len()
        ),
        (1, 3)
    );
    assert_lacks(&outvoted.prompt("reviewer 1 1"), "misleading");
    assert_eq!(outvoted.driven_run()["findings"][0]["open"], true);
    assert_eq!(outvoted.flag_kinds(), [""; 0]);

    for (debate, objectors) in [
        ("FREE-MAD", "x|xx"),
        ("MAD", "x"),
        ("MoE", "xx"),
        ("RA-CR", "xxx"),
    ] {
        let sandbox = with_panel(debate, objectors);
        assert_eq!(
            (
                sandbox.calls("maker").len(),
                sandbox.calls("reviewer").len()
            ),
            (2, 6),
            "{debate}"
        );
    }
}

#[test]
fn a_skipped_node_calls_nobody_and_unreviewed_work_is_flagged() {
    let sandbox = Sandbox::driven(
        &["One\n- Skip: loopdeck does it", "Two\n- Review: none"],
        "",
    );
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    assert_eq!(sandbox.calls(""), ["maker 2 1 mid"]);
    assert_eq!(sandbox.node_states(), "skipped done");
    assert_eq!(sandbox.flag_kinds(), ["no-review"]);
}
