//! The bundled extensions of the public loops. Each is tried on a stand-in for its loop, which has
//! the same id, the same node numbers and the same `[P]` marks, and no text.

use crate::support::{Ended, LOOP, Sandbox, assert_contains, assert_lacks, eventually, loop_text};

struct PublicLoop {
    id: &'static str,
    nodes: u32,
    parallel: &'static [u32],
}

const fn public(id: &'static str, nodes: u32, parallel: &'static [u32]) -> PublicLoop {
    PublicLoop {
        id,
        nodes,
        parallel,
    }
}

const REVIEW: PublicLoop = public("LOOP-11", 8, &[3]);
const SELF_OPTIMIZATION: PublicLoop = public("LOOP-15", 8, &[]);
const FAN_OUT: PublicLoop = public("LOOP-16", 8, &[4]);
const SPARRING: PublicLoop = public("LOOP-17", 9, &[]);
const RATCHET: PublicLoop = public("LOOP-18", 6, &[]);
const ARENA: PublicLoop = public("LOOP-19", 9, &[2, 3, 4]);
const PIPELINE: PublicLoop = public("LOOP-20", 8, &[4, 5]);
const MERGE: PublicLoop = public("LOOP-21", 14, &[]);

/// Most of these loops' nodes may write nothing, and the usual scripted maker writes a file.
const IDLE_MAKER: &str = r#"maker*) answer PASS "Did node $LOOPDECK_NODE." ;;"#;

struct Trial {
    sandbox: Sandbox,
    id: &'static str,
}

impl PublicLoop {
    fn with_agent(&self, arms: &str) -> Trial {
        let titles: Vec<_> = (1..=self.nodes)
            .map(|node| {
                if self.parallel.contains(&node) {
                    "Step [P]"
                } else {
                    "Step"
                }
            })
            .collect();
        let text = loop_text(&titles, "").replace(LOOP, self.id);
        let sandbox = Sandbox::driven(&["One"], &format!("{arms}\n{IDLE_MAKER}"));
        sandbox.commit(
            "Add a public loop",
            &[
                (&format!("loops/{}-trial.md", self.id), &text),
                ("loopdeck.toml", "check = \"[ ! -e broken ]\"\n"),
                ("cost", "100\n"),
                ("bench.sh", "cat cost\n"),
            ],
        );
        Trial {
            sandbox,
            id: self.id,
        }
    }
}

impl Trial {
    fn run(&self, inputs: &[&str]) -> Ended {
        let mut args = vec!["run", self.id, "Do it"];
        args.extend(inputs.iter().flat_map(|input| ["--set", input]));
        self.sandbox.loopdeck(&args)
    }

    fn field(&self, name: &str) -> String {
        let run = self.sandbox.run(self.id);
        run[name].as_str().unwrap_or_default().to_owned()
    }

    fn calls(&self, of: &str) -> usize {
        self.sandbox.calls(&format!("{of} ")).len()
    }

    fn changed_files(&self) -> String {
        let branch = self.field("branch");
        let names = self.sandbox.git(&format!("diff --name-only main {branch}"));
        names.replace('\n', " ")
    }

    fn approve_step(&self, more: &[&str]) {
        let args = [&["approve", "step/"], more].concat();
        self.sandbox.decide(&args).succeeded();
    }

    fn wait_for_verdict(&self, verdict: &str) {
        eventually(verdict, || self.field("verdict") == verdict);
    }
}

const LEVER: [&str; 4] = [
    "metric=cost",
    "lever=the size of a batch",
    "direction=lower-is-better",
    "harness=sh bench.sh",
];

#[test]
fn the_ratchet_ends_at_its_first_weld() {
    let trial = RATCHET.with_agent(
        r#""maker 2 "*) echo $((130 - 15 * LOOPDECK_PASS)) >cost; answer PASS "Try $LOOPDECK_PASS." ;;"#,
    );
    trial.run(&LEVER).exited(0, "PASS: ");

    let branch = trial.field("branch");
    assert_eq!(trial.sandbox.git(&format!("show {branch}:cost")), "85");
    let commits = trial.sandbox.git(&format!("rev-list main..{branch}"));
    assert_eq!(commits.lines().count(), 1);
    assert_eq!(trial.calls("maker"), 3);
    assert_eq!(trial.calls("reviewer"), 1, "only the weld is reviewed");
}

#[test]
fn the_ratchet_fails_after_five_misses_and_leaves_nothing() {
    let trial = RATCHET.with_agent(
        r#""maker 2 "*) echo $((100 + LOOPDECK_PASS)) >cost; answer PASS "Try $LOOPDECK_PASS." ;;"#,
    );
    assert_contains(&trial.run(&LEVER).text, "no change has been kept");

    assert!(trial.field("verdict").starts_with("FAIL"));
    assert_eq!(trial.calls("maker"), 5);
    assert_eq!(trial.calls("reviewer"), 0);
    assert_eq!(trial.sandbox.gate_kinds(), "");
}

/// The breaker finds something new in the rounds that `new` matches, and a variant of the first
/// round's finding in those that `variant` matches.
fn sparring(new: &str, variant: &str) -> Trial {
    SPARRING.with_agent(&format!(
        r#""maker 2 "*)
            found="\"id\": \"F$LOOPDECK_PASS\", \"severity\": \"high\", \"status\": \"open\", \"description\": \"Fault $LOOPDECK_PASS\""
            case $LOOPDECK_PASS in
                {new}) answer PASS "Broke it." 0.9 ", \"findings\": [{{$found}}]" ;;
                {variant}) answer PASS "Again." 0.9 ", \"findings\": [{{$found, \"variant_of\": \"F1\"}}]" ;;
            esac
            answer PASS "It held." ;;
        "maker 5 "*) claim "$LOOPDECK_ITEM" ;;"#
    ))
}

#[test]
fn the_sparring_converges_after_five_quiet_rounds() {
    let trial = sparring("1|2", "never");
    trial.run(&[]).exited(0, "PASS: ");

    assert_eq!(trial.calls("maker 2"), 7);
    assert_eq!(trial.calls("maker 5"), 2);
    assert_eq!(trial.changed_files(), "work.txt");
}

#[test]
fn the_sparring_halts_on_a_trend_that_does_not_fall() {
    let trial = sparring("*", "never");
    assert_contains(&trial.run(&[]).text, "the trend is not falling");

    assert_eq!(trial.calls("maker 2"), 5);
    assert_eq!(trial.sandbox.gate_kinds(), "halt");
}

#[test]
fn the_sparring_halts_when_too_many_findings_are_variants() {
    let trial = sparring("1|2", "3");
    assert_contains(&trial.run(&[]).text, "1 of 3 findings are variants");

    assert_eq!(trial.calls("maker 2"), 3);
    assert_eq!(trial.sandbox.gate_kinds(), "halt");
}

#[test]
fn the_sparring_fails_at_its_budget() {
    let trial = sparring("1", "never");
    assert_contains(&trial.run(&["round-budget=4"]).text, "only 3 of the 5");

    assert!(trial.field("verdict").starts_with("FAIL"));
    assert_eq!(trial.calls("maker 2"), 4);
}

#[test]
fn a_breaker_that_writes_halts_the_sparring_at_once() {
    let trial = SPARRING.with_agent(r#""maker 2 "*) work; answer PASS "Mended it." ;;"#);
    assert_contains(&trial.run(&[]).text, "work.txt, which it may not write");

    assert_eq!(trial.calls("maker 2"), 1);
    assert_eq!(trial.sandbox.gate_kinds(), "halt");
}

#[test]
fn sparring_with_a_live_target_waits_before_its_first_call() {
    let trial = sparring("never", "never");
    trial
        .run(&["approval=production"])
        .exited(3, "production approval");
    assert_eq!(trial.calls("maker"), 0);
}

#[test]
fn the_fan_out_works_side_by_side_and_sets_a_failed_unit_aside() {
    // Each of the good units ends only once the other has begun.
    let trial = FAN_OUT.with_agent(
        r#""maker 2 "*)
            echo apart >"$LOOPDECK_OUTPUTS/node-2-independence-proof.md"
            answer PASS "Three units." 0.9 ', "items": [{"id": "a", "task": "A", "paths": ["a"]},
                {"id": "b", "task": "B", "paths": ["b"]}, {"id": "c", "task": "C", "paths": ["c"]}]' ;;
        "maker 4 "*)
            touch "$LOOPDECK_ITEM" "$HOME/begun $LOOPDECK_ITEM"
            case $LOOPDECK_ITEM in
                a) hold "begun c" ;;
                b) answer "Logic Failure" "It will not work." ;;
                c) hold "begun a" ;;
            esac
            answer PASS "Do $LOOPDECK_ITEM." ;;"#,
    );
    assert_contains(&trial.run(&[]).text, "an item failed, and was set aside");

    assert_eq!(trial.changed_files(), "a c");
    assert_eq!(trial.calls("maker 4"), 4, "the failed unit is tried twice");
    assert_eq!(trial.sandbox.gate_kinds(), "merge");
}

#[test]
fn the_pipeline_asks_and_has_its_plan_approved_before_it_dispatches() {
    let trial = PIPELINE.with_agent(
        r#"maker*) case $LOOPDECK_RUN:$LOOPDECK_NODE in
            LOOP-20*:1) case $prompt in
                *"Only the cart"*) answer PASS "It is clear." ;;
                *) answer PASS "It is vague." 0.9 ', "question": "Which module?"' ;;
            esac ;;
            LOOP-20*:3) answer PASS "Two tasks." 0.9 ', "items": [
                {"id": "review", "task": "Answer the review", "loop": "LOOP-53", "needs": ["ci"]},
                {"id": "ci", "task": "Mend the build", "loop": "LOOP-54"}]' ;;
            LOOP-54*:2) touch built ;;
            LOOP-53*:2) cp built reviewed ;;
        esac
        answer PASS "Did node $LOOPDECK_NODE." ;;"#,
    );
    trial.run(&[]).exited(3, "Which module?");
    trial.approve_step(&["-m", "Only the cart"]);
    eventually("the plan's gate", || {
        trial.sandbox.status()["gates"]
            .to_string()
            .contains("node 6")
    });
    trial.sandbox.wait_for_gate("step");
    assert_eq!(trial.calls("reviewer 3"), 3);
    assert_lacks(&trial.sandbox.status().to_string(), "LOOP-54");

    trial.approve_step(&[]);
    trial.wait_for_verdict("PASS");
    assert_eq!(trial.changed_files(), "built reviewed");
    trial.sandbox.wait_for_gate("merge");
}

/// Its sixth node gives this verdict in the second round, and REVISE in the first.
fn debate(verdict: &str) -> Trial {
    REVIEW.with_agent(&format!(
        r#"maker*)
            echo REVISE >"$LOOPDECK_OUTPUTS/round-1.txt"
            echo {verdict} >"$LOOPDECK_OUTPUTS/round-2.txt"
            echo {verdict} >"$LOOPDECK_OUTPUTS/verdict.md"
            answer PASS "Did node $LOOPDECK_NODE." ;;"#
    ))
}

#[test]
fn the_review_has_a_panel_in_each_round_and_fails_with_its_target() {
    let passed = debate("PASS");
    passed.run(&[]).exited(0, "PASS: ");
    assert_eq!(passed.calls("reviewer 3"), 6);

    let rejected = debate("REJECT");
    assert_contains(&rejected.run(&[]).text, "has had its 2 passes");
    assert!(rejected.field("verdict").starts_with("FAIL"));
}

#[test]
fn an_agent_that_only_says_pass_earns_no_pass() {
    for (public, inputs) in [
        (REVIEW, &[][..]),
        (SELF_OPTIMIZATION, &["dry-run-target=docs"]),
        (FAN_OUT, &[]),
        (RATCHET, &LEVER),
        (ARENA, &[]),
        (PIPELINE, &[]),
        // The repository is its own remote here, and has no such pull request.
        (MERGE, &["repository=.", "pr=7"]),
    ] {
        let trial = public.with_agent("");
        let ended = trial.run(inputs);
        let verdict = trial.field("verdict");
        assert!(
            verdict.starts_with("HALTED") || verdict.starts_with("FAIL"),
            "{}: {}",
            public.id,
            ended.text
        );
    }
}
