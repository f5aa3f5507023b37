//! Tests of how loop files are read, and of the faults that are found in them.

use std::path::Path;

use proptest::prelude::ProptestConfig;
use proptest::test_runner::RngSeed;
use proptest::{collection, option, prop_assert_eq, proptest};

use super::lint::LintLevel;
use super::passages::{Topic, passages};
use super::{BUNDLED_TEXTS, LoopSection, bundled, parse};
use crate::model::{ApprovalClass, LoopDef, NodeDef, Tier};

const FIX_A_BUG: &str = BUNDLED_TEXTS[0];

fn loop_with(body: &str) -> LoopDef {
    let text = format!("---\nname: loop-tidy-up\nloop-id: LOOP-70\ndescription: a: b\n---\n{body}");
    parse(&text, Path::new("tidy.md"))
        .definition
        .expect("a loop")
}

/// Returns the nodes of a loop, each in the form `1 Map`, or `2P Scan` for a parallel one.
fn nodes(body: &str) -> Vec<String> {
    let describe = |node: &NodeDef| {
        let mark = if node.parallel { "P" } else { "" };
        format!("{}{mark} {}", node.number, node.title)
    };
    loop_with(body).nodes.iter().map(describe).collect()
}

/// Returns the errors in `FIX_A_BUG` once `old` is replaced by `new`, each as `line: cause`.
fn errors_after_edit(old: &str, new: &str) -> Vec<String> {
    assert!(FIX_A_BUG.contains(old), "{old}");
    let path = Path::new("/nowhere/loops/LOOP-51-fix-a-bug.md");
    let known_ids = ["LOOP-52".to_owned()].into();
    let lints = parse(&FIX_A_BUG.replacen(old, new, 1), path).validate(path, &known_ids);

    assert!(lints.iter().all(|lint| !lint.hint.is_empty()));
    lints
        .iter()
        .filter(|lint| lint.level == LintLevel::Error)
        .map(|lint| format!("{}: {}", lint.line, lint.cause))
        .collect()
}

/// Asserts that replacing `old` by `new` gives exactly one error, on this line and with this cause.
#[track_caller]
fn assert_one_error(old: &str, new: &str, line: usize, cause: &str) {
    let errors = errors_after_edit(old, new);
    let [error] = &errors[..] else {
        panic!("{new}: {errors:?}");
    };
    assert!(error.starts_with(&format!("{line}: ")), "{new}: {error}");
    assert!(error.contains(cause), "{new}: {error}");
}

/// Returns the number of the line of `FIX_A_BUG` that starts with this text.
fn line_of(text: &str) -> usize {
    let offset = FIX_A_BUG.find(text).expect("the text is in the loop");
    FIX_A_BUG[..offset].lines().count() + 1
}

#[test]
fn node_lists_in_every_form() {
    for body in [
        "# Execution DAG (numbered)\n1. Map — find things.\n2. [P] Scan (after 1)\n",
        "# Execution DAG\n1.\u{a0}Map\n# Node Specs\n###\u{a0}Node\u{a0}2 — Scan [P]\n",
        "# Execution DAG\n1. **N1 — Map** (anchor)\n2. **N2 [P] — Scan**\n",
        "# Execution DAG\n```text\n1 Map\n  -> 2 [P] Scan\n```\n",
        "# Execution DAG\n```\n1 → 2 ─┐\n```\n# Node Specs\n**Node 1 — Map.** Text.\n### Node 2 — Scan [P]\n",
        "# EXECUTION DAG\r\n1. Map\r\n# Node Specs\r\n## Node 1 - Map\r\n**N2 [P] — Scan**\r\n",
    ] {
        assert_eq!(nodes(body), ["1 Map", "2P Scan"], "{body}");
    }
}

#[test]
fn one_spec_may_cover_several_nodes() {
    let body = "# Execution DAG\n1. Left\n2. Right\n# Node Specs\n### Node 1/2 — Sides [P]\n";
    assert_eq!(nodes(body), ["1P Left", "2P Right"]);
}

#[test]
fn the_threshold_stands_in_the_exit_criteria() {
    let threshold =
        |prose: &str| loop_with(&format!("# Exit Criteria (numbers)\n{prose}")).threshold;
    assert_eq!(
        threshold("- Coverage ≥ 80%; final confidence ≥ 0.92; row written."),
        0.92
    );
    assert_eq!(
        threshold("- Node confidence ≥ 0.7.\n- Final loop\n  confidence >= 90%"),
        0.9
    );
    assert_eq!(
        threshold("- Each has a confidence block, and 100% match."),
        0.85
    );
}

#[test]
fn a_file_without_a_loop_id_is_no_loop() {
    assert_eq!(
        parse("---\nname: a-skill\n---\n# Text", Path::new("SKILL.md")).definition,
        None
    );
    assert_eq!(loop_with("").title, "Tidy up");
}

#[test]
fn every_bundled_loop_is_faultless() {
    assert_eq!(bundled().len(), BUNDLED_TEXTS.len());
    for (definition, text) in bundled() {
        assert_eq!(parse(text, Path::new("")).faults(), [], "{}", definition.id);
    }
}

#[test]
fn each_fault_in_the_front_matter_is_named_at_its_line() {
    assert_one_error("---\nname", "name", 1, "does not start with front matter");
    assert_one_error("loop-id: LOOP-51\n", "", 1, "has no loop-id");
    assert_one_error("domain: Maintenance\n", "", 1, "has no domain");
    assert_one_error(
        "loop-fix-a-bug",
        "fix a bug",
        2,
        "not of the form loop-<slug>",
    );
    assert_one_error(
        "loop-fix-a-bug",
        "loop-other",
        2,
        "do not match the file's name",
    );
    assert_one_error("branch-mutating", "dangerous (very)", 6, "not a risk class");
    assert_one_error("review: final", "review: last", 7, "not a kind of review");
    assert_one_error("FREE-MAD", "vote", 8, "not a debate protocol");
    assert_one_error("audit: mid", "audit: huge", 9, "gives audit no tier");
    assert_one_error(
        "domain:",
        "composed-of: [LOOP-52, LOOP-99]\ndomain:",
        5,
        "there is no loop LOOP-99",
    );
}

#[test]
fn each_fault_in_the_body_is_named_at_its_line() {
    assert_one_error(
        "# Trigger",
        "## Trigger",
        line_of("# Inputs"),
        "Trigger is missing",
    );
    assert_one_error(
        "Leave the bug",
        "See [this](../gone.md#top). Leave the bug",
        line_of("Leave the bug"),
        "../gone.md leads nowhere",
    );
    assert_one_error(
        "2. Fix the cause",
        "1. Fix the cause",
        line_of("2. Fix"),
        "node 1 is listed again",
    );
    assert_one_error(
        "# Node Specs\n",
        "# Node Specs\n- Approval: production",
        line_of("# Node Specs") + 1,
        "belongs to no node",
    );
}

#[test]
fn each_faulty_bullet_is_named_at_its_line() {
    const CHECK: &str = "- Check: fails";
    for (bullet, cause) in [
        ("- Needs: 2", "in a cycle: 1 → 2 → 1"),
        ("- Needs: 1", "in a cycle: 1 → 1"),
        ("- Needs: 9", "needs node 9"),
        ("- Needs: the database", "not a list of nodes"),
        ("- Check: cargo test", "does not start with a command"),
        ("- Run: `a` and then `b`", "several commands"),
        ("- Tier: dear", "not a tier"),
        ("- Approval: prod", "not a class of approval"),
    ] {
        assert_one_error(CHECK, bullet, line_of(CHECK), cause);
    }
}

#[test]
fn a_section_out_of_order_is_named_at_its_line() {
    let swapped = FIX_A_BUG
        .replace("# Trigger", "# X")
        .replace("# Inputs", "# Trigger")
        .replace("# X", "# Inputs");
    assert_eq!(
        errors_after_edit(FIX_A_BUG, &swapped),
        [format!(
            "{}: the section Inputs is out of order",
            line_of("# Trigger")
        )]
    );
}

#[test]
fn what_the_template_allows_is_no_fault() {
    for (old, new) in [
        ("branch-mutating", "read-only->branch (loops only)"),
        (
            "{scan: cheap, audit: mid, verdict: reasoning}",
            "\n  scan: cheap\n  audit: Mid",
        ),
        ("domain:", "coordinates-with: [LOOP-16]\ndomain:"),
        ("# Trigger", "# TRIGGER (when)"),
        (
            "Leave the bug",
            "[a](https://example.invalid) `[b](c)` [d](#e) Leave the bug",
        ),
        (FIX_A_BUG, &FIX_A_BUG.replace('\n', "\r\n")),
    ] {
        assert_eq!(errors_after_edit(old, new), [""; 0], "{new}");
    }
}

#[test]
fn bullets_in_any_spelling() {
    let body = "\
# Execution DAG
1. A
2. B
   - needs: none
3. C
# Node Specs
### Node 1 — A
* **Run:** ``echo `date` `` at once
- **Tier**: Cheap
<!--
- Check: `no`
-->
````
```
- Check: `no`
````
### Node 3 — C
- NEEDS: nodes 1 and 2
- Approval: Production (twice)
- Check: `a`
- Check: project
# Exit Criteria
- Check: `make test`";
    let definition = loop_with(body);
    let [first, second, third] = &definition.nodes[..] else {
        panic!("{definition:?}")
    };
    assert_eq!(first.command().map(String::as_str), Some("echo `date`"));
    assert_eq!(first.tier, Some(Tier::Cheap));
    assert!(first.checks.is_empty());
    assert_eq!(second.needs, Some(vec![]));
    assert_eq!(third.needs, Some(vec![1, 2]));
    assert_eq!(third.approval, Some(ApprovalClass::Production));
    assert_eq!(third.checks, ["a"]);
    assert!(third.checks_project);
    assert_eq!(definition.checks, ["make test"]);
}

#[test]
fn neighbouring_parallel_nodes_do_not_wait_for_each_other() {
    let definition = loop_with("# Execution DAG\n1. A\n2. [P] B\n3. [P] C\n4. D\n5. [P] E\n");
    let waits: Vec<Vec<_>> = (0..5)
        .map(|index| definition.waits_for(index).collect())
        .collect();
    assert_eq!(
        waits,
        [vec![], vec![1], vec![1], vec![3, 2, 1], vec![4, 3, 2, 1]]
    );
}

/// Returns a loop file with a node for each item, which gives the two nodes that it needs, if any.
fn loop_text_with_needs(needs: &[Option<(u32, u32)>]) -> String {
    let mut text = String::from("---\nloop-id: LOOP-70\n---\n# Node Specs\n");
    for (node_needs, number) in needs.iter().zip(1..) {
        text += &format!("### Node {number} — A\n");
        if let Some((first, second)) = node_needs {
            text += &format!("- Needs: {first}, {second}\n");
        }
    }
    text
}

/// Runs nodes for as long as any is ready, and returns how many have run.
fn count_runnable_nodes(definition: &LoopDef) -> usize {
    let mut done = Vec::new();
    loop {
        let ready = definition.nodes.iter().enumerate().find(|(index, node)| {
            !done.contains(&node.number)
                && definition
                    .waits_for(*index)
                    .all(|needed| done.contains(&needed))
        });
        match ready {
            Some((_, node)) => done.push(node.number),
            None => return done.len(),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_graph_without_errors_can_be_run_to_its_end(
        needs in collection::vec(option::of((1..7_u32, 1..7_u32)), 1..6),
    ) {
        let parsed = parse(&loop_text_with_needs(&needs), Path::new(""));
        let definition = parsed.definition.as_ref().expect("a loop");
        let is_refused = parsed
            .faults()
            .iter()
            .any(|lint| lint.cause.contains("cycle") || lint.cause.contains("needs node"));
        prop_assert_eq!(is_refused, count_runnable_nodes(definition) < needs.len());
    }
}

#[test]
fn a_loop_is_cut_into_its_sections_and_each_nodes_spec() {
    let text = "\r\n---\r\nloop-id: LOOP-70\r\n---\r\n# Mission\r\nBe good.\r\n<!-- for\r\npeople -->\r\n\
        # Node Specs\nFor all.\n### Node 1 — Map\n- Tier: cheap\nLook.\n#### How\n```\n# Trigger\n```\n\
        ## Shared\nAlso for all.\n**N2 — Scan.** Read.\n# Notes\nOurs.\n";
    let cut: Vec<_> = passages(text)
        .into_iter()
        .map(|passage| (passage.topic, passage.text))
        .collect();
    let for_all = Topic::Section(LoopSection::NodeSpecs);
    let expected = [
        (Topic::Other, ""),
        (Topic::Section(LoopSection::Mission), "Be good.\n"),
        (for_all.clone(), "For all.\n"),
        (
            Topic::Nodes(vec![1]),
            "Look.\n#### How\n```\n# Trigger\n```\n",
        ),
        (for_all, "Also for all.\n"),
        (Topic::Nodes(vec![2]), "**N2 — Scan.** Read.\n"),
        (Topic::Other, "Ours.\n"),
    ];
    assert_eq!(cut, expected.map(|(topic, text)| (topic, text.to_owned())));
}
