//! Runs that start other runs: their branches, gates, cap, stops and rollbacks.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{LOOP, Sandbox, assert_contains, each, eventually, is_alive, loop_text};

const IN_TURN: &str = "Do\n- For each: item of 1\n- Loop: LOOP-71";
const SIDE_BY_SIDE: &str = "[P] Do\n- For each: item of 1\n- Loop: LOOP-71";
const ASKS: &str = r#"a) answer PASS "Did a." 0.9 ', "needs_approval": "it is risky"' ;;"#;

fn add_loop(sandbox: &Sandbox, id: &str, nodes: &[&str]) {
    let text = loop_text(nodes, "").replace(LOOP, id);
    sandbox.commit("Add a loop", &[(&format!("loops/{id}-trial.md"), &text)]);
}

/// The children run `LOOP-71`, whose one maker works on the item.
pub fn family(node: &str, items: &[&str], arms: &str) -> Sandbox {
    let sandbox = Sandbox::listing(&["List", node], items, arms);
    add_loop(&sandbox, "LOOP-71", &["Work"]);
    sandbox
}

fn runs(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.status()["runs"].as_array().unwrap().clone()
}

fn id_of(sandbox: &Sandbox, title: &str) -> String {
    let runs = runs(sandbox);
    let run = runs.iter().find(|run| run["title"] == title).expect(title);
    run["id"].as_str().unwrap().into()
}

fn parent(sandbox: &Sandbox) -> Value {
    sandbox.run(&id_of(sandbox, "Trial"))
}

fn changed(sandbox: &Sandbox) -> String {
    sandbox.changed_on(parent(sandbox)["branch"].as_str().unwrap())
}

fn wait_for_verdict(sandbox: &Sandbox, verdict: &str) {
    eventually(verdict, || parent(sandbox)["verdict"] == verdict);
}

#[test]
fn children_land_on_the_parents_branch_behind_one_merge_gate() {
    for node in [IN_TURN, SIDE_BY_SIDE] {
        let sandbox = family(
            node,
            &["a", "b", r#"c, "needs": ["a"]"#],
            "c) cp a.txt seen.txt ;;",
        );
        sandbox.drive(&[]).exited(0, "\nPASS: ");

        assert_eq!(runs(&sandbox).len(), 4);
        assert_eq!(changed(&sandbox), "a.txt b.txt c.txt seen.txt");
        assert_eq!(sandbox.gate_kinds(), "merge");
        assert_eq!(sandbox.flag_kinds(), [""; 0]);
        assert_eq!(sandbox.git("branch --list 'loop/*'").lines().count(), 1);
        assert_eq!(sandbox.worktrees(), 1);
        sandbox
            .loopdeck(&["resume", &id_of(&sandbox, "a")])
            .refused("");

        sandbox.decide(&["approve", "merge/"]).succeeded();
        assert_eq!(sandbox.read("seen.txt"), "a\n");
        assert_eq!(sandbox.gate_kinds(), "");
    }
}

#[test]
fn separate_children_keep_their_own_gates_and_an_item_may_name_its_loop() {
    let node = format!("{SIDE_BY_SIDE}, separate");
    let items = [
        "a",
        r#"b, "loop": "LOOP-72""#,
        r#"c, "needs": ["a"]"#,
        r#"d, "loop": "nowhere""#,
    ];
    let sandbox = family(&node, &items, "");
    add_loop(&sandbox, "LOOP-72", &["Work"]);
    let output = sandbox.drive(&[]).exited(0, "PASS-ITEMS-SET-ASIDE: ");

    assert_contains(&output, "there is no loop nowhere");
    assert_eq!(sandbox.gate_kinds(), "merge merge merge");
    assert!(id_of(&sandbox, "b").starts_with("LOOP-72/"));
    let changed_by = |title| {
        sandbox.changed_on(
            sandbox.run(&id_of(&sandbox, title))["branch"]
                .as_str()
                .unwrap(),
        )
    };
    assert_eq!(
        ["a", "b", "c"].map(changed_by),
        ["a.txt", "b.txt", "a.txt c.txt"]
    );
}

#[test]
fn a_child_that_halts_or_fails_is_set_aside_and_the_rest_land() {
    let sandbox = family(IN_TURN, &["halts", "fails", "c"], "halts) exit 1 ;;");
    sandbox
        .drive(&["--check", "test ! -e fails.txt"])
        .exited(0, "PASS-ITEMS-SET-ASIDE: ");
    assert_eq!(changed(&sandbox), "c.txt");
    let mut kinds = each(&sandbox.status()["gates"], "kind");
    kinds.sort();
    assert_eq!(kinds, ["halt", "merge"]);
    assert_contains(&sandbox.saved("fails.txt"), "fails");
}

#[test]
fn a_childs_gate_is_in_the_inbox_and_its_parent_goes_on_once_that_is_decided() {
    for (decision, verdict, files) in [
        (&["approve"][..], "PASS", "a.txt b.txt"),
        (&["reject", "-m", "No"], "PASS-ITEMS-SET-ASIDE", "b.txt"),
    ] {
        let sandbox = family(SIDE_BY_SIDE, &["a", "b"], ASKS);
        sandbox.drive(&[]).exited(3, "it is risky");
        assert_eq!(sandbox.gate_kinds(), "step");
        assert_eq!(changed(&sandbox), "b.txt");

        sandbox.decide(&[decision, &["step/"]].concat()).succeeded();
        wait_for_verdict(&sandbox, verdict);
        assert_eq!(changed(&sandbox), files);
        assert_eq!(sandbox.gate_kinds(), "merge");
    }
}

#[test]
fn one_cap_covers_the_family_and_has_one_gate() {
    let sandbox = family(IN_TURN, &["a", "b", "c", "d"], "");
    sandbox
        .drive(&["--max-usd", "2"])
        .exited(3, "the run's cap of $2 is reached, at $2.00");
    assert_eq!(sandbox.item_calls(), "a b");
    assert_eq!(sandbox.gate_kinds(), "budget");

    sandbox
        .decide(&["approve", "budget/", "--max-usd", "5"])
        .succeeded();
    wait_for_verdict(&sandbox, "PASS");
    assert_eq!(sandbox.item_calls(), "a b c d");
}

#[test]
fn a_stop_and_a_resume_reach_every_descendant() {
    let sandbox = family(
        "[P] Do\n- For each: item of 1\n- Loop: LOOP-72",
        &["a", "b"],
        &format!("{ASKS} b) hold b ;;"),
    );
    add_loop(&sandbox, "LOOP-72", &["Pass it on\n- Loop: LOOP-71"]);
    let mut driver = sandbox.drive_behind();
    let agent = sandbox.holding("b");
    sandbox.wait_for_gate("step");
    let top = id_of(&sandbox, "Trial");

    sandbox.loopdeck(&["stop", &top]).succeeded();
    assert_eq!(driver.code(), Some(1));
    assert!(!is_alive(&agent));
    assert_eq!(
        each(&sandbox.status()["runs"], "verdict"),
        ["HALTED-Stopped"; 5]
    );
    assert_eq!(sandbox.gate_kinds(), "");

    sandbox.release("b");
    sandbox.loopdeck(&["resume", &top]).exited(3, "it is risky");
    sandbox.decide(&["approve", "step/"]).succeeded();
    wait_for_verdict(&sandbox, "PASS");
    assert_eq!(changed(&sandbox), "a.txt b.txt");
    assert_eq!(sandbox.item_calls().matches('a').count(), 1);
    assert_eq!(runs(&sandbox).len(), 5);
}

#[test]
fn a_rollback_stops_the_children_of_what_it_drops() {
    let sandbox = family(IN_TURN, &["b", "c", "a"], ASKS);
    sandbox.drive(&[]).exited(3, "it is risky");
    let top = id_of(&sandbox, "Trial");
    let after_b = sandbox.tip(&format!(
        "{}~",
        parent(&sandbox)["branch"].as_str().unwrap()
    ));
    sandbox
        .decide(&["rollback", &top, "--to", &after_b])
        .succeeded();

    assert_eq!(
        sandbox.run(&id_of(&sandbox, "a"))["verdict"],
        "HALTED-Stopped"
    );
    assert!(!sandbox.gate_kinds().contains("step"));
    sandbox.decide(&["resume", &top]).exited(3, "it is risky");
    assert_eq!(sandbox.item_calls(), "b c a c a");
    assert_eq!(sandbox.gate_kinds(), "step");
}

#[test]
fn after_a_reboot_a_resume_takes_up_the_child_and_starts_no_second_one() {
    let sandbox = family(
        IN_TURN,
        &["a", "b"],
        r#"b) [ -e "$HOME/b" ] || { echo $PPID >"$HOME/child"; hold b; } ;;"#,
    );
    let mut driver = sandbox.drive_behind();
    let agent = sandbox.holding("b");
    for pid in [
        driver.0.id().to_string(),
        sandbox.read(sandbox.home.join("child")),
        agent,
    ] {
        kill_process(
            Pid::from_raw(pid.trim().parse().unwrap()).unwrap(),
            Signal::KILL,
        )
        .unwrap();
    }
    assert_eq!(driver.code(), None);

    sandbox.release("b");
    sandbox
        .loopdeck(&["resume", &id_of(&sandbox, "Trial")])
        .exited(0, "\nPASS: ");
    assert_eq!(runs(&sandbox).len(), 3);
    assert_eq!(changed(&sandbox), "a.txt b.txt");
}

#[test]
fn a_loop_that_starts_itself_or_a_missing_one_is_refused_and_items_cannot_go_deeper() {
    Sandbox::driven(&["Again\n- Loop: LOOP-70"], "")
        .drive(&[])
        .refused("only 3 deep");
    Sandbox::driven(&["Other\n- Loop: LOOP-99"], "")
        .drive(&[])
        .refused("there is no loop LOOP-99");

    let sandbox = family(IN_TURN, &[r#"a, "loop": "LOOP-70""#], "");
    sandbox.drive(&[]).exited(0, "PASS-QUALIFIED-CHILD: ");
    assert_eq!(runs(&sandbox).len(), 4);
}

#[test]
fn whatever_its_agents_answer_a_family_overshoots_its_cap_only_by_the_calls_under_way() {
    const CAP: usize = 4;
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let ids = ["a", "b", "c", "d", "e", "f", "g", "h"];
        let loops = ["LOOP-70", "LOOP-71", "LOOP-72"];
        let items =
            ids.map(|id| format!(r#"{id}, "loop": "{}""#, loops[random.usize(..loops.len())]));
        let mut arms = String::new();
        for id in ids {
            let result = ["PASS", "PASS", "Logic", "Tool"][random.usize(..4)];
            arms += &format!(
                r#"{id}) answer {result} "Try $LOOPDECK_ATTEMPT." 0.9 ', "cost_usd": 1' ;; "#
            );
        }
        let (node, under_way) = [(IN_TURN, 1), (SIDE_BY_SIDE, 4)][seed as usize % 2];
        // Side by side, each child that lists items again would add calls of its own.
        let items: Vec<_> = items
            .iter()
            .map(|item| {
                if under_way > 1 {
                    item.replace(LOOP, "LOOP-71")
                } else {
                    item.clone()
                }
            })
            .collect();
        let sandbox = family(
            node,
            &items.iter().map(String::as_str).collect::<Vec<_>>(),
            &arms,
        );
        add_loop(
            &sandbox,
            "LOOP-72",
            &["Again\n- Repeat: at most 3\n- Loop: LOOP-71"],
        );

        sandbox
            .drive(&["--max-usd", &CAP.to_string()])
            .exited(3, "HALTED-Budget");
        eventually("every run's end", || {
            !each(&sandbox.status()["runs"], "state").contains(&"running".into())
        });
        let paid_calls = sandbox.item_calls().split(' ').count();
        assert!(
            (CAP..CAP + under_way).contains(&paid_calls),
            "seed {seed}: {paid_calls}"
        );
        assert_eq!(
            sandbox.gate_kinds().matches("budget").count(),
            1,
            "seed {seed}"
        );
    }
}
