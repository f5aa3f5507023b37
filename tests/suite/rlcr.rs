//! humanize's RLCR runs, beside the others.

use serde_json::json;

use crate::support::{Sandbox, assert_contains, each};

const ID: &str = "rlcr/2027-01-02_09-13-08";
const FOLDER: &str = ".humanize/rlcr/2027-01-02_09-13-08";
const PLAN: &str =
    "# Plan\n## Acceptance Criteria\n- AC-1: it retries\n- AC-2: it works on staging\n";

fn write(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write(format!("{FOLDER}/{name}"), text);
}

fn state(sandbox: &Sandbox, name: &str, more: &str) {
    let text = format!(
        "---\n\
         {more}\n\
         max_iterations: 42\n\
         plan_file: plan.md\n\
         start_branch: main\n\
         session_id: abc\n\
         ---\n"
    );
    write(sandbox, name, &text);
}

/// A live run, in the round after these reviews.
fn reviewed(reviews: &[&str], more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.commit("Plan it", &[("plan.md", PLAN)]);
    write(&sandbox, "plan.md", PLAN);
    for (round, review) in reviews.iter().enumerate() {
        write(
            &sandbox,
            &format!("round-{round}-summary.md"),
            &format!("# Summary\nDid part {round}.\n"),
        );
        write(&sandbox, &format!("round-{round}-review-result.md"), review);
    }
    state(
        &sandbox,
        "state.md",
        &format!("current_round: {}\n{more}", reviews.len()),
    );
    sandbox
}

fn stall(sandbox: &Sandbox) -> String {
    each(&sandbox.run(ID)["flags"], "text").concat()
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    let all = std::fs::read_dir(sandbox.repo.join(FOLDER))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = all
        .filter(|name| !name.starts_with("round") && name != "plan.md")
        .collect();
    names.sort();
    names
}

#[test]
fn each_state_file_reads_as_its_ending() {
    for (name, review_started, state_word, outcome, gates) in [
        ("finalize-state.md", true, "running", None, 0),
        ("complete-state.md", true, "ended", Some("pass"), 0),
        ("complete-state.md", false, "ended", Some("qualified"), 0),
        ("stop-state.md", false, "waiting", Some("halted"), 1),
        ("maxiter-state.md", false, "waiting", Some("halted"), 1),
        ("cancel-state.md", false, "ended", Some("halted"), 0),
    ] {
        let sandbox = reviewed(
            &["ACs: 1/2 addressed\r\n"],
            &format!("review_started: {review_started}"),
        );
        std::fs::rename(
            sandbox.repo.join(FOLDER).join("state.md"),
            sandbox.repo.join(FOLDER).join(name),
        )
        .unwrap();
        sandbox.write(
            ".humanize/skill/2027-01-02_10-00-00/output.md",
            "## Verdict: PASS\n",
        );
        let status = sandbox.status();
        assert_eq!(each(&status["runs"], "id"), [ID], "{name}");
        assert_eq!(sandbox.gates().len(), gates, "{name}");
        let run = &status["runs"][0];
        let wanted = json!([state_word, outcome, 1, {"done": 1, "verified": 0, "total": 2}]);
        assert_eq!(
            json!([run["state"], run["outcome"], run["round"], run["criteria"]]),
            wanted,
            "{name}"
        );
    }
}

#[test]
fn a_stall_shows_before_the_third_stalled_round() {
    let review = |verdict, gap| {
        format!("Mainline Progress Verdict: {verdict}\n## Mainline Gaps\n1. {gap}\n")
    };
    let [advanced, stalled, other] = [
        ("ADVANCED", "No credential"),
        ("STALLED", "No credential"),
        ("STALLED", "No access"),
    ]
    .map(|(verdict, gap)| review(verdict, gap));
    assert_eq!(
        stall(&reviewed(&[&advanced, &stalled], "")),
        "node 1 failed the same way twice: No credential"
    );
    assert_contains(
        &stall(&reviewed(&[&stalled, &other], "")),
        "changed nothing: No access",
    );
    assert_eq!(
        [
            &[&*advanced, &advanced][..],
            &[&advanced, &other],
            &[&stalled]
        ]
        .map(|all| stall(&reviewed(all, ""))),
        ["", "", ""]
    );

    let waiting = reviewed(&[&stalled, &stalled], "");
    write(&waiting, "bg-pending.marker", "");
    assert_eq!(stall(&waiting), "");

    let asking = reviewed(&["## Open Questions\n- Which region?\n"], "");
    assert_eq!(
        stall(&asking),
        "the review of round 0 has a question for you"
    );
    write(&asking, "round-1-summary.md", "Europe, as you said.\n");
    assert_eq!(stall(&asking), "");
}

#[test]
fn the_code_review_stalls_too() {
    let [leak, moved, other] = [
        "Close it — /a.rs:3-9",
        "Close it — /a.rs:5-11",
        "Name it — /a.rs:1-2",
    ]
    .map(|finding| format!("- [P0] {finding}\n"));
    let stuck = reviewed(&["COMPLETE", &leak, &moved], "review_started: true");
    assert_eq!(stall(&stuck), "node 2 failed the same way twice: Close it");
    let run = stuck.run(ID);
    assert_eq!(run["phase"], json!("code review"));
    assert_eq!(each(&run["findings"], "severity"), ["critical"]);
    assert_eq!(
        stall(&reviewed(
            &["COMPLETE", &leak, &other],
            "review_started: true"
        )),
        ""
    );
}

#[test]
fn stop_cancels_as_humanize_does_and_resume_reopens() {
    let sandbox = reviewed(&["Go on"], "mainline_stall_count: 1");
    sandbox.script(
        sandbox.aside("bin/claude"),
        "echo \"$1\" >\"$HOME/resumed\"",
    );
    sandbox.write(
        ".humanize/.pending-session-id",
        format!("{FOLDER}/state.md\n"),
    );
    let mut console = sandbox.console(80, 24);
    console.see("Round 1 · build · 0 of 2 criteria claimed, 0 verified");
    for _ in 0..2 {
        console.confirm("s", "Says cancel");
        assert_eq!(names(&sandbox), [".cancel-requested", "cancel-state.md"]);
        console.see("stopped");
        assert_eq!(sandbox.read(".humanize/.pending-session-id"), "");
        console.press("r", "enter confirm");
        console.press("Use the sandbox\r", "Resumed rlcr/");
        console.see("◐ Running");
        assert_eq!(names(&sandbox), ["state.md"]);
    }
    let prompt = sandbox.read(sandbox.home.join("resumed"));
    let state = sandbox.read(format!("{FOLDER}/state.md"));
    assert_contains(&prompt, "round-1-prompt.md");
    assert_contains(&prompt, "Use the sandbox");
    assert_contains(&state, "\nsession_id:\n");
    assert_contains(&state, "mainline_stall_count: 0\n");
    assert!(state.ends_with("---\n"), "{state}");
}

#[test]
fn what_humanize_would_block_is_not_reopened() {
    let sandbox = reviewed(&[], "");
    sandbox.loopdeck(&["stop", ID]).succeeded();
    sandbox.git("switch -qc other");
    sandbox
        .decide(&["resume", ID])
        .refused("only on its branch, main");
    sandbox.git("switch -q main");
    sandbox.write("plan.md", "Another plan\n");
    sandbox
        .decide(&["resume", ID])
        .refused("plan.md has changed or gone");
    sandbox.write(
        ".humanize/rlcr/2027-02-01_00-00-00/state.md",
        "---\ncurrent_round: 0\n---\n",
    );
    sandbox
        .decide(&["resume", ID])
        .refused("only its latest loop");
    assert_eq!(names(&sandbox), [".cancel-requested", "cancel-state.md"]);
}

#[test]
fn nothing_that_we_write_dirties_the_tree_of_a_live_loop() {
    let sandbox = Sandbox::driven(&["One"], "");
    state(&sandbox, "state.md", "current_round: 0");
    sandbox.loopdeck(&["hook", "install"]).succeeded();
    sandbox.drive(&[]).succeeded();
    sandbox.json(&["digest"]);
    sandbox
        .decide(&["approve", "merge/"])
        .exited(0, &format!("{ID} may still be live"));
    assert_eq!(sandbox.git("status --porcelain"), "?? .humanize/");
    assert_eq!(names(&sandbox), ["state.md"]);
}

#[test]
fn a_finished_branch_waits_at_a_merge_gate() {
    let sandbox = Sandbox::new();
    sandbox.git("switch -qc feature");
    sandbox.commit("Retry", &[("retry.rs", "retry\n")]);
    write(
        &sandbox,
        "complete-state.md",
        "---\ncurrent_round: 1\nstart_branch: feature\nreview_started: true\n---\n",
    );
    assert_eq!(sandbox.gates(), ["merge/feature"]);
}

#[test]
fn a_pass_is_taken_back_only_after_a_question() {
    let sandbox = Sandbox::new();
    write(
        &sandbox,
        "complete-state.md",
        "---\ncurrent_round: 1\nreview_started: true\n---\n",
    );
    let mut resume = sandbox.start(&["resume", ID]);
    assert!(resume.asks("take back its pass? [y/N] "));
    resume.send("n\r");
    resume.end().refused("nothing was changed");
    assert_eq!(names(&sandbox), ["complete-state.md"]);
}
