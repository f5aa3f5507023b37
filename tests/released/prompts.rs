//! What agents are told, to the byte.

use crate::fixture::{self, RLCR, WATCHED, WATCHED_HALT};
use crate::masks::{assert_filtered, mask};
use crate::support::{LOOP, Sandbox, eventually, loop_text};

/// A new run's id holds the day, and may end in a random part or a number. Its worktree may lie anywhere.
const FRESH_RUN: [(&str, &str); 7] = [
    (r"(loop/[a-z-]+-)[a-z0-9]{4}\b", "$1[handle]"),
    (r"(<{7}|>{7}) [0-9a-f]{40}", "$1 [commit]"),
    (r"(HEAD\.\.|git show )[0-9a-f]{7}", "$1[commit]"),
    (r"/\S+/_loopstate/", "[worktree]/_loopstate/"),
    (
        r"(LOOP-70[/-])\d{4}-\d\d-\d\d(-[a-z0-9]{4})?(-\d)?",
        "$1[run]",
    ),
    (
        r"git diff --cached [0-9a-f]{40}",
        "git diff --cached [commit]",
    ),
    (
        r"(\+\d{4} x{95}\n)+(\+\d{4} x{95}\n)",
        "[more such lines]\n$2",
    ),
];

/// Keeps each prompt under its call's name, with a `+` for every earlier call of that name.
const RECORDER: &str = r#"name="$HOME/told $LOOPDECK_ROLE $LOOPDECK_NODE $LOOPDECK_ATTEMPT"
while [ -e "$name" ]; do name="$name+"; done
cat >"$name"
exec agent <"$name""#;

const CHECKED: &str = "One\n- Check: `sh \"$HOME/check\"`";

fn recorded(nodes: &[&str], arms: &str) -> Sandbox {
    let sandbox = fixture::empty_sandbox().initialised("");
    let files = [
        ("loops/LOOP-70-trial.md", &*loop_text(nodes, "")),
        ("loopdeck.toml", "check = \"true\"\n"),
    ];
    sandbox.commit("Add the loop", &files);
    sandbox.agent(arms);
    sandbox.script(sandbox.aside("bin/recorder"), RECORDER);
    sandbox.configure("[agents.script]\ncommand = [\"recorder\"]\n[limits]\nbackoff_seconds = 0\n");
    sandbox
}

/// A loop of one node, with this script as its check.
fn checked(check: &str, arms: &str) -> Sandbox {
    let sandbox = recorded(&[CHECKED], arms);
    sandbox.write(sandbox.home.join("check"), check);
    sandbox
}

fn edit_loop(sandbox: &Sandbox, old: &str, new: &str) {
    let path = "loops/LOOP-70-trial.md";
    sandbox.commit(
        "Edit the loop",
        &[(path, &sandbox.read(path).replace(old, new))],
    );
}

#[track_caller]
fn told(sandbox: &Sandbox, call: &str) -> String {
    let prompt = sandbox.read(sandbox.home.join(format!("told {call}")));
    assert!(
        !prompt.is_empty(),
        "there was no call {call:?} in:\n{}",
        sandbox.read(sandbox.home.join("calls"))
    );
    prompt
}

/// `call` is `ROLE NODE ATTEMPT`.
#[track_caller]
fn assert_prompt(sandbox: &Sandbox, name: &str, call: &str) {
    assert_exact(name, &told(sandbox, call), &FRESH_RUN);
}

/// insta overlooks carriage returns and white space at either end, so this makes them show.
#[track_caller]
fn assert_exact(name: &str, prompt: &str, filters: &[(&str, &str)]) {
    assert_filtered(
        &format!("prompts/{name}"),
        &format!("[start]{}[end]", prompt.replace('\r', "[CR]")),
        filters,
    );
}

#[test]
fn first_attempts_and_the_judge() {
    let arms = r#"'maker 2 1') echo 2 >>app.txt; rm notes.txt; printf 'no line end' >bare.txt
        printf 'a\r\n' >windows.txt; printf '%05000d\n' 7 >long.txt ;;
        judge*) [ "$LOOPDECK_ROUND" = 2 ] || verdict UNMET 'Gift cards still double' ;;"#;
    let sandbox = recorded(
        &[
            "Look",
            "Change\n- Check: `echo one; echo two`\n- Check: project",
        ],
        arms,
    );
    sandbox
        .drive(&[
            "Apply coupons once.\nKeep the tests.",
            "--goal",
            "No discount doubles",
        ])
        .succeeded();
    assert_prompt(&sandbox, "maker_first", "maker 1 1");
    assert_prompt(&sandbox, "maker_second_node", "maker 2 1");
    assert_prompt(&sandbox, "reviewer_without_checks", "reviewer 1 1");
    assert_prompt(
        &sandbox,
        "reviewer_with_checks_and_odd_files",
        "reviewer 2 1",
    );
    assert_prompt(&sandbox, "judge", "judge 0 1");
    assert_prompt(&sandbox, "maker_second_round", "maker 1 1+");
}

#[test]
fn a_read_only_loop_without_a_task_or_a_check() {
    let sandbox = recorded(
        &["Look"],
        r#"maker*) echo '{"result": "PASS", "summary": "Looked.", "confidence_block": {"confidence": 0.9}}'; exit ;;"#,
    );
    edit_loop(&sandbox, "branch-mutating", "read-only");
    sandbox.drive(&["--check", ""]).succeeded();
    assert_prompt(&sandbox, "maker_read_only", "maker 1 1");
    assert_prompt(&sandbox, "reviewer_read_only", "reviewer 1 1");
}

#[test]
fn each_kind_of_debate() {
    for (debate, name) in [("MAD", "consensus"), ("MoE", "experts")] {
        let sandbox = recorded(&["One"], "");
        edit_loop(&sandbox, "FREE-MAD", debate);
        sandbox.drive(&[]).succeeded();
        assert_prompt(&sandbox, &format!("reviewer_{name}"), "reviewer 1 1");
    }
    let sandbox = recorded(
        &["One"],
        r#"maker*) work ;; 'reviewer 1 '[123]) verdict REVISE "look $LOOPDECK_ATTEMPT" ;;"#,
    );
    edit_loop(&sandbox, "FREE-MAD", "RA-CR");
    sandbox.drive(&[]).succeeded();
    for attempt in 1..=4 {
        assert_prompt(
            &sandbox,
            &format!("reviewer_rotating_{attempt}"),
            &format!("reviewer 1 {attempt}"),
        );
    }
}

#[test]
fn a_hostile_review_follows_a_silent_one() {
    let sandbox = recorded(&["One"], "reviewer*) ! first || verdict PASS ;;");
    sandbox.drive(&[]).succeeded();
    assert_prompt(&sandbox, "reviewer_hostile", "reviewer 1 1+");
}

#[test]
fn the_advice_for_each_class_of_failure() {
    let retried = [
        "Syntax Failure",
        "Logic Failure",
        "Dependency Failure",
        "Context Overflow",
        "Tool Failure",
        "Timeout",
        "Model Hallucination",
        "Workflow Failure",
        "Memory Failure",
    ];
    let halting = [
        "Security Failure",
        "Permission Failure",
        "Architecture Failure",
        "Rate Limit",
    ];
    let mut sections = String::new();
    for class in retried.into_iter().chain(halting) {
        let arms = format!(
            r#"'maker 1 1') [ -e "$HOME/mended" ] || answer '{class}' 'It broke.\\nBadly.' ;;"#
        );
        let sandbox = recorded(&["One"], &arms);
        if sandbox.drive(&[]).code != 0 {
            sandbox.release("mended");
            sandbox.decide(&["resume", LOOP]).succeeded();
        }
        let prompt = sandbox.prompt(if halting.contains(&class) {
            "maker 1 1"
        } else {
            "maker 1 2"
        });
        // The rest of such a prompt is in other snapshots.
        let start = prompt.find("# The attempts before").unwrap();
        sections += &prompt[start..prompt.find("# The loop").unwrap()];
    }
    assert_exact("maker_advice_by_class", &sections, &[]);
}

#[test]
fn findings_that_are_claimed_refuted_set_aside_and_taken_up_again() {
    let arms = r#"'maker 1 1') ! first || { work; answer PASS Done.; }; claim F-1 ;; maker*) claim F-1 ;;
        reviewer*) object '{"id": "F-1", "severity": "high", "location": "app.txt:2", "text": "It leaks", "diagnosis": "The guard is dropped early"}' ;;"#;
    let sandbox = recorded(&["One"], arms);
    sandbox.drive(&[]).succeeded();
    assert_prompt(&sandbox, "maker_with_findings", "maker 1 2");
    assert_prompt(&sandbox, "reviewer_with_a_claimed_fix", "reviewer 1 2");
    assert_prompt(
        &sandbox,
        "maker_after_a_rewind_with_probe_and_focus",
        "maker 1 3",
    );
    assert_prompt(
        &sandbox,
        "reviewer_without_the_wanted_probe",
        "reviewer 1 3",
    );
    assert_prompt(&sandbox, "maker_with_a_finding_set_aside", "maker 1 4");
    sandbox
        .decide(&[
            "resume",
            LOOP,
            "--all-nodes",
            "-m",
            "It matters.\nLook again.",
        ])
        .succeeded();
    assert_prompt(&sandbox, "maker_sent_back_with_a_note", "maker 1 1+");
    assert_prompt(&sandbox, "maker_with_a_diagnosis", "maker 1 2+");
}

#[test]
fn failed_checks_and_a_reported_probe() {
    let arms = r#"'maker 1 3') answer PASS Done. 0.9 ', "probe": "round(2.5) gave 2", "findings": [{"status": "refuted", "text": "No fault"}]' ;;
        maker*) work ;;"#;
    let sandbox = checked(
        "echo try $LOOPDECK_ATTEMPT; [ $LOOPDECK_ATTEMPT = 3 ]",
        arms,
    );
    sandbox.drive(&[]).succeeded();
    assert_prompt(&sandbox, "maker_after_a_failed_check", "maker 1 2");
    assert_prompt(&sandbox, "maker_after_two_failed_checks", "maker 1 3");
    assert_prompt(&sandbox, "reviewer_with_a_probe", "reviewer 1 3");
}

#[test]
fn quick_tries_against_the_check_alone() {
    let arms = r#"maker*) work; echo >>"$HOME/made" ;;
        'reviewer 1 1') object '{"id": "F-1", "text": "It is wrong", "location": "tests/cart.py:3"}' ;;"#;
    let sandbox = checked(
        r#"made=$(tr '\n' x <"$HOME/made"); echo $made; [ $made != xx ]"#,
        arms,
    );
    sandbox.drive(&[]).succeeded();
    assert_prompt(&sandbox, "maker_first_quick_try", "maker 1 2");
    assert_prompt(&sandbox, "maker_second_quick_try", "maker 1 2+");
}

#[test]
fn a_limit_of_the_environment() {
    let arms = r#"maker*) work; answer PASS Done. 0.9 ', "findings": [{"id": "E-1", "tag": "ENV_LIMIT", "text": "No GPU here",
        "verify_instead": "Run on the CPU", "verify_command": "test -e work.txt"}]' ;;"#;
    let sandbox = checked("echo try $LOOPDECK_ATTEMPT; exit 1", arms);
    sandbox.drive(&[]).exited(3, "ENV_LIMIT");
    assert_prompt(&sandbox, "maker_after_a_limit", "maker 1 2");
    sandbox.decide(&["approve", "halt/"]).succeeded();
    sandbox.wait_for_gate("merge");
    assert_prompt(&sandbox, "maker_with_an_accepted_limit", "maker 1 1+");
}

#[test]
fn a_contract_and_a_deviation() {
    let arms = r#"'maker 1 1') answer PASS Agreed. 0.9 ', "criteria": [{"text": "It is built", "command": "echo built"},
            {"text": "It is fast", "command": "test -e fast.txt"}, {"text": "It looks right", "command": "manual"}]' ;;
        'maker 2 1') work; answer PASS Built. 0.9 ', "deviations": [{"criterion": "AC-2", "required": "It is fast.",
            "done": "It takes 2 s.", "why": "No index."}]' ;;"#;
    let sandbox = recorded(&["Agree\n- Contract: acceptance", "Build"], arms);
    sandbox
        .drive(&["--goal", "It can be used"])
        .exited(3, "acceptance contract");
    assert_prompt(&sandbox, "maker_writes_a_contract", "maker 1 1");
    assert_prompt(&sandbox, "reviewer_of_a_contract", "reviewer 1 1");
    sandbox.decide(&["approve", "step/"]).succeeded();
    eventually("the deviation's gate", || {
        sandbox.calls("reviewer").len() == 2 && sandbox.gate_kinds() == "step"
    });
    assert_prompt(&sandbox, "maker_with_a_contract", "maker 2 1");
    assert_prompt(&sandbox, "reviewer_of_a_deviation", "reviewer 2 1");
    sandbox.decide(&["approve", "step/"]).succeeded();
    sandbox.wait_for_gate("merge");
    assert_prompt(&sandbox, "judge_with_a_contract", "judge 0 1");
}

#[test]
fn work_that_is_sent_back_or_edited_at_its_gate() {
    let sandbox = recorded(
        &["One"],
        r#"maker*) work; answer PASS Ready. 0.9 ', "needs_approval": "it drops a table"' ;;"#,
    );
    sandbox.drive(&[]).exited(3, "step gate");
    sandbox
        .decide(&["resume", LOOP, "-m", "Rename it instead"])
        .exited(3, "step gate");
    assert_prompt(&sandbox, "maker_not_approved", "maker 1 1+");
    sandbox.write(sandbox.worktree().join("by-hand.txt"), "edited\n");
    sandbox.decide(&["approve", LOOP]).succeeded();
    eventually("the node to be done again", || {
        sandbox.calls("reviewer").len() == 3 && sandbox.gate_kinds() == "step"
    });
    assert_prompt(&sandbox, "maker_after_an_edit", "maker 1 1++");
}

#[test]
fn parallel_nodes_that_conflict() {
    let sandbox = recorded(&["[P] Left", "[P] Right"], "maker*) work ;;");
    sandbox.drive(&[]).succeeded();
    assert_prompt(&sandbox, "maker_in_parallel", "maker 1 1");
    assert_prompt(&sandbox, "maker_after_a_conflict", "maker 2 1+");
}

#[test]
fn a_weakened_test() {
    let arms = r#"maker*) printf 'def test_total():\n    assert total([1]) == 1\n' >tests/test_cart.py ;;"#;
    let sandbox = recorded(&["One"], arms);
    let test = "def test_total():\n    assert total([1]) == 1\n    assert total([]) == 0\n";
    sandbox.commit("Add a test", &[("tests/test_cart.py", test)]);
    sandbox.drive(&[]).exited(0, "WEAKENED");
    assert_prompt(&sandbox, "maker_after_weakening_a_test", "maker 1 2");
    assert_prompt(&sandbox, "reviewer_of_a_weakened_test", "reviewer 1 2");
    sandbox.decide(&["resume", LOOP, "--all-nodes"]).succeeded();
    assert_prompt(&sandbox, "maker_with_a_test_weakened_earlier", "maker 1 1+");
}

#[test]
fn a_final_review_an_amendment_and_an_update() {
    let arms = r#"'maker 1 1') ! first || { work; answer PASS Maybe. 0.8; } ;;
        'reviewer 0 1') ! first || verdict REVISE 'It rounds down' ;;
        'maker 0 1') echo "$LOOPDECK_STAGE" >work.txt ;;"#;
    let sandbox = recorded(&["One\nMend it."], arms);
    edit_loop(&sandbox, "default-debate", "review: final\ndefault-debate");
    sandbox.drive(&["Mend the till"]).succeeded();
    assert_prompt(&sandbox, "maker_settles_its_unknowns", "maker 1 1+");
    assert_prompt(&sandbox, "reviewer_of_the_whole_change", "reviewer 0 1");
    assert_prompt(&sandbox, "maker_answers_the_review", "maker 0 1");

    sandbox
        .decide(&["comment", LOOP, "work.txt:1", "Say more"])
        .succeeded();
    sandbox
        .decide(&["resume", LOOP, "-m", "Reword it"])
        .succeeded();
    assert_prompt(&sandbox, "maker_amends", "maker 0 1+");
    assert_prompt(&sandbox, "reviewer_of_an_amendment", "reviewer 0 1++");

    sandbox.commit("Clash", &[("work.txt", "the base's\n")]);
    sandbox.decide(&["update", LOOP]).succeeded();
    assert_prompt(&sandbox, "maker_resolves_a_conflict", "maker 0 1++");
    assert_prompt(&sandbox, "reviewer_of_a_resolution", "reviewer 0 1+++");
}

#[test]
fn findings_that_earlier_runs_saw() {
    let arms = r#"maker*) answer PASS Looked. 0.9 ', "findings": [{"id": "T-1", "severity": "low", "text": "A typo", "location": "app.txt:1"},
        {"id": "T-2", "tag": "FLAKY", "text": "A slow test"}, {"id": "T-3", "text": "A dead link", "status": "fixed"}]' ;;"#;
    let sandbox = recorded(&["Look"], arms);
    edit_loop(
        &sandbox,
        "domain: Tests\n",
        "domain: Tests\nremembers: findings\n",
    );
    sandbox.drive(&[]).succeeded();
    sandbox.drive(&[]).succeeded();
    assert_prompt(&sandbox, "maker_with_remembered_findings", "maker 1 1+");
}

#[test]
fn a_long_diff_and_a_long_list_of_findings_are_cut_short() {
    let findings: Vec<_> = (1..=201)
        .map(|number| format!(r#"{{"id": "N-{number}", "text": "t"}}"#))
        .collect();
    let arms = format!(
        r#"maker*) cat "$HOME/big" >big.txt; echo last >last.txt; answer PASS Done. 0.9 ', "findings": [{}]' ;;"#,
        findings.join(", ")
    );
    let sandbox = recorded(&["One"], &arms);
    let lines: String = (1..=2_100)
        .map(|number| format!("{number:04} {}\n", "x".repeat(95)))
        .collect();
    sandbox.write(sandbox.home.join("big"), lines);
    sandbox.drive(&[]).succeeded();
    assert_prompt(&sandbox, "reviewer_cut_short", "reviewer 1 1");
}

#[test]
fn a_probe_of_the_reviewer() {
    let sandbox = recorded(&["One"], "");
    sandbox.commit(
        "Count to two\n\nThe rest was unused.",
        &[("app.txt", "one\ntwo\n")],
    );
    sandbox.loopdeck(&["probe", "HEAD", "-n", "2"]).succeeded();
    assert_prompt(&sandbox, "probe", "reviewer 0 1");
}

/// Resumes a watched run with an agent that only keeps its prompt.
#[track_caller]
fn assert_resume_prompt(sandbox: &Sandbox, name: &str, args: &[&str]) {
    sandbox.script(
        sandbox.aside("bin/keeper"),
        r#"printf %s "$1" >"$HOME/told resume""#,
    );
    sandbox.configure("resume_command = [\"keeper\"]");
    sandbox.decide(&[&["resume"], args].concat()).succeeded();
    assert_exact(name, &mask(sandbox, &told(sandbox, "resume")), &[]);
}

#[test]
fn resuming_watched_runs() {
    let sandbox = fixture::release();
    assert_resume_prompt(
        &sandbox,
        "resume_passed",
        &[WATCHED, "-m", "Put the test back"],
    );
    assert_resume_prompt(&sandbox, "resume_halted", &[WATCHED_HALT]);
    assert_resume_prompt(&sandbox, "resume_rlcr", &[RLCR]);
    assert_resume_prompt(
        &fixture::format_1(),
        "resume_rolled_back",
        &["LOOP-03/rolled-back"],
    );
}

#[test]
fn resuming_a_watched_run_whose_loop_is_known() {
    let sandbox = recorded(&["One"], "");
    for (name, run) in [
        ("resume_bundled_loop", "LOOP-51/first"),
        ("resume_loop_in_a_file", "LOOP-70/first"),
    ] {
        sandbox.run_on_branch(
            &format!("loop/{name}"),
            run,
            "HALTED-Timeout",
            &[("fix.txt", "fixed\n")],
        );
        assert_resume_prompt(&sandbox, name, &[run]);
    }
}
