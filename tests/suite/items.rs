//! Nodes that work through items, and the paths that a node or an item may write.

use crate::support::{LOOP, Sandbox, assert_contains, assert_lacks, each};

const IN_TURN: [&str; 3] = ["List", "Do\n- For each: item of 1", "Finish"];
const SIDE_BY_SIDE: [&str; 2] = ["List", "[P] Do\n- For each: item of 1"];

fn changed(sandbox: &Sandbox) -> String {
    sandbox.changed_on(&sandbox.driven_field("branch"))
}

#[test]
fn each_item_has_its_own_attempts_check_review_and_commit() {
    let nodes = [
        "List",
        "Do\n- For each: item of 1\n- Check: `test -e $LOOPDECK_ITEM.txt`",
    ];
    let arms = r#"b) [ $LOOPDECK_ATTEMPT = 2 ] || rm b.txt ;;"#;
    let sandbox = Sandbox::listing(&nodes, &[r#"a, "needs": ["c"]"#, "b", "c"], arms);
    sandbox.drive(&[]).exited(0, "\nPASS: ");

    assert_eq!(sandbox.item_calls(), "b b c a");
    assert_eq!(
        sandbox.subjects(),
        ["node 2.1 — Did b", "node 2.2 — Did c", "node 2.3 — Did a"]
    );
    assert_eq!(sandbox.calls("reviewer 2").len(), 3);
    assert_contains(&sandbox.prompt("maker 2 1"), "# The item: a");
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
}

#[test]
fn an_item_that_fails_is_set_aside_with_its_dependants_and_leaves_nothing() {
    let items = [
        "a",
        "bad",
        r#"c, "needs": ["bad"]"#,
        r#"d, "needs": ["c"]"#,
        "e",
    ];
    let arms = "bad) git add -A; git commit -qm Half; echo more >more.txt; answer Logic No. ;;";
    for nodes in [&IN_TURN[..2], &SIDE_BY_SIDE] {
        let sandbox = Sandbox::listing(nodes, &items, arms);
        sandbox.drive(&[]).exited(0, "PASS-ITEMS-SET-ASIDE: ");

        assert_eq!(changed(&sandbox), "a.txt e.txt");
        assert_eq!(sandbox.subjects().len(), 2);
        assert_lacks(&sandbox.item_calls(), "c");
        assert_contains(&sandbox.saved("more.txt"), "more");
        assert_eq!(sandbox.worktrees(), 1);
        assert_eq!(sandbox.gate_kinds(), "merge");
    }
}

#[test]
fn a_security_failure_of_an_item_halts_the_run() {
    let sandbox = Sandbox::listing(&IN_TURN, &["a", "b"], "a) answer Security Unsafe. ;;");
    sandbox.drive(&[]).exited(3, "node 2.1 needs a person");
    assert_eq!(sandbox.item_calls(), "a");
    assert_eq!(sandbox.node_states(), "done failed pending");
}

#[test]
fn items_go_side_by_side_and_one_that_conflicts_is_done_again() {
    let arms = r#"a|b) hold "$1"; echo "$1" >>app.txt ;;"#;
    let sandbox = Sandbox::listing(&SIDE_BY_SIDE, &["a", "b", "c"], arms);
    let mut driver = sandbox.drive_behind();
    sandbox.holding("a");
    sandbox.holding("b");
    sandbox.release("a");
    sandbox.release("b");

    assert_eq!(driver.code(), Some(0));
    assert!(sandbox.on_branch("app.txt").ends_with("a\nb"));
    assert_eq!(changed(&sandbox), "a.txt app.txt b.txt c.txt");
    assert_eq!(sandbox.item_calls().matches('b').count(), 2);
    assert_eq!(sandbox.worktrees(), 1);
}

#[test]
fn a_list_that_is_missing_or_circular_fails_its_node_and_an_empty_one_does_not() {
    Sandbox::driven(&IN_TURN, "")
        .drive(&[])
        .exited(3, "its answer has no `items`");
    let circular = [r#"a, "needs": ["b"]"#, r#"b, "needs": ["a"]"#];
    Sandbox::listing(&IN_TURN, &circular, "")
        .drive(&[])
        .exited(3, "cycle: a → b → a");

    let sandbox = Sandbox::listing(&IN_TURN, &[], "");
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    assert_eq!(sandbox.calls("maker"), ["1 1 mid", "3 1 mid"]);
}

#[test]
fn each_line_of_a_command_is_an_item_that_reaches_no_shell_line() {
    let node = "Do\n- For each: line of `echo noise >&2; cat list.txt`, at most 3\n\
                - Run: `printf '%s\\n' \"$LOOPDECK_ITEM\" >>seen.txt`";
    let sandbox = Sandbox::driven(&[node], "");
    sandbox.commit(
        "List",
        &[("list.txt", "a b\r\n\r\n$(touch x)\r\na b\r\n-c\r\nd\r\n")],
    );
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    assert_eq!(sandbox.on_branch("seen.txt"), "a b\n$(touch x)\n-c");
    assert_eq!(changed(&sandbox), "seen.txt");

    Sandbox::driven(&["Do\n- For each: line of `exit 4`"], "")
        .drive(&[])
        .exited(3, "`exit 4` exited with 4");
    let endless = "Do\n- For each: line of `i=0; while [ $i -le 200 ]; do echo $((i += 1)); done`";
    Sandbox::driven(&[endless], "")
        .drive(&[])
        .exited(3, "over 200 items");
}

#[test]
fn open_findings_are_items_the_gravest_first_and_their_fixes_close_them() {
    let arms = r#"'maker 1 1') answer PASS Found. 0.9 ', "findings": [
            {"id": "F-1", "severity": "low", "description": "A typo"},
            {"id": "F-2", "severity": "high", "description": "A leak"}]' ;;
        'maker 2 1') echo x >"$LOOPDECK_ITEM.txt"; answer PASS "Mended $LOOPDECK_ITEM." 0.9 \
            ', "findings": [{"id": "'$LOOPDECK_ITEM'", "status": "fixed", "description": "Now checked"}]' ;;"#;
    let sandbox = Sandbox::driven(&["Find", "[P] Mend\n- For each: open finding"], arms);
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    assert_eq!(
        sandbox.subjects(),
        ["node 2.1 — Mended F-2", "node 2.2 — Mended F-1"]
    );
    assert_eq!(
        each(&sandbox.driven_run()["findings"], "open"),
        ["false"; 2]
    );
}

#[test]
fn a_rollback_keeps_the_list_and_the_items_before_its_commit() {
    let sandbox = Sandbox::listing(&IN_TURN, &["a", "b", "c"], "");
    sandbox.drive(&[]).succeeded();
    let after_a = sandbox.tip(&format!("{}~3", sandbox.driven_field("branch")));
    sandbox
        .decide(&["rollback", LOOP, "--to", &after_a])
        .succeeded();
    assert_eq!(sandbox.node_states(), "done pending pending");

    sandbox.decide(&["resume", LOOP]).exited(0, "\nPASS: ");
    assert_eq!(sandbox.item_calls(), "a b c b c");
    assert_eq!(sandbox.calls("maker 1").len(), 1);

    sandbox.decide(&["rollback", LOOP, "--to", "2"]).succeeded();
    assert_eq!(changed(&sandbox), "a.txt b.txt c.txt");
}

#[test]
fn a_change_outside_a_nodes_paths_fails_the_attempt_and_is_put_back() {
    let arms = r#"'maker 1 1') mkdir src; echo kept >src/a.rs; rm app.txt; echo x >new.txt
            git add -A; git commit -qm Own; answer PASS Done. ;;
        'maker 1 2') answer PASS Done. ;;"#;
    let sandbox = Sandbox::driven(&["One\n- Writes: src/**, *.md"], arms);
    sandbox.drive(&[]).exited(0, "it changed app.txt");

    assert_eq!(changed(&sandbox), "src/a.rs");
    assert_eq!(sandbox.subjects(), ["node 1 — Done"]);
    assert_contains(
        &sandbox.prompt("maker 1 2"),
        "Those files have been put back.",
    );
    assert_contains(&sandbox.saved("new.txt"), "x");
}

#[test]
fn nothing_may_be_written_where_a_node_or_an_item_says_so() {
    for node in [
        "One\n- Writes: nothing",
        "One\n- Writes: nothing\n- Run: `echo >node-1.txt`",
    ] {
        Sandbox::driven(&[node], "")
            .drive(&[])
            .exited(3, "it changed node-1.txt, which it may not write");
    }
    let sandbox = Sandbox::listing(
        &IN_TURN[..2],
        &[r#"a, "paths": ["a.*"]"#, r#"b, "paths": ["src"]"#],
        "",
    );
    sandbox.drive(&[]).exited(0, "PASS-ITEMS-SET-ASIDE: ");
    assert_eq!(changed(&sandbox), "a.txt");
}

#[test]
fn an_item_keeps_the_id_that_it_was_given() {
    let items = ["12", r#"1.2, "needs": [12]"#, "none"];
    let sandbox = Sandbox::listing(&["List", "Do\n- For each: item of 1"], &items, "");
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    assert_eq!(sandbox.item_calls(), "12 1.2 none");
}
