use super::*;
use crate::model::{ApprovalClass, LoopDef, NodeDef, Tier};

fn loop_with(body: &str) -> LoopDef {
    let text = format!("---\nname: loop-tidy-up\nloop-id: LOOP-70\ndescription: a: b\n---\n{body}");
    read(&text, Path::new("tidy.md")).expect("a loop")
}

fn nodes(body: &str) -> Vec<String> {
    let show = |node: &NodeDef| {
        format!(
            "{}{} {}",
            node.number,
            if node.parallel { "P" } else { "" },
            node.title
        )
    };
    loop_with(body).nodes.iter().map(show).collect()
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
        read("---\nname: a-skill\n---\n# Text", Path::new("SKILL.md")),
        None
    );
    assert_eq!(loop_with("").title, "Tidy up");
}

const BUG: &str = BUNDLED[0];

/// The errors in a bundled loop once a part of it is replaced, each as `line: cause`.
fn errors(old: &str, new: &str) -> Vec<String> {
    assert!(BUG.contains(old), "{old}");
    let path = Path::new("/nowhere/loops/LOOP-51-fix-a-bug.md");
    let lints =
        parse(&BUG.replacen(old, new, 1), path).validate(path, &["LOOP-52".to_owned()].into());
    assert!(lints.iter().all(|lint| !lint.hint.is_empty()));
    lints
        .iter()
        .filter(|lint| lint.level == lint::Level::Error)
        .map(|lint| format!("{}: {}", lint.line, lint.cause))
        .collect()
}

#[test]
fn every_bundled_loop_is_faultless() {
    assert_eq!(bundled().len(), BUNDLED.len());
    for (definition, text) in bundled() {
        assert_eq!(parse(text, Path::new("")).faults(), [], "{}", definition.id);
    }
}

#[test]
fn each_fault_is_named_at_its_line() {
    const CHECK: &str = "- Check: project";
    let line = |part: &str| BUG[..BUG.find(part).expect("there")].lines().count() + 1;
    for (old, new, at, cause) in [
        ("---\nname", "name", 1, "does not start with front matter"),
        ("loop-id: LOOP-51\n", "", 1, "has no loop-id"),
        ("domain: Maintenance\n", "", 1, "has no domain"),
        (
            "loop-fix-a-bug",
            "fix a bug",
            2,
            "not of the form loop-<slug>",
        ),
        (
            "loop-fix-a-bug",
            "loop-other",
            2,
            "do not match the file's name",
        ),
        ("branch-mutating", "dangerous (very)", 6, "not a risk class"),
        ("FREE-MAD", "vote", 7, "not a debate protocol"),
        ("audit: mid", "audit: huge", 8, "gives audit no tier"),
        (
            "domain:",
            "composed-of: [LOOP-52, LOOP-99]\ndomain:",
            5,
            "there is no loop LOOP-99",
        ),
        (
            "# Trigger",
            "## Trigger",
            line("# Inputs"),
            "Trigger is missing",
        ),
        (
            "Leave the bug",
            "See [this](../gone.md#top). Leave the bug",
            line("Leave the bug"),
            "../gone.md leads nowhere",
        ),
        (
            "3. Fix the cause",
            "2. Fix the cause",
            line("3. Fix"),
            "node 2 is listed again",
        ),
        (CHECK, "- Needs: 4", line(CHECK), "in a cycle: 3 → 4 → 3"),
        (CHECK, "- Needs: 3", line(CHECK), "in a cycle: 3 → 3"),
        (CHECK, "- Needs: 1, 9", line(CHECK), "needs node 9"),
        (
            CHECK,
            "- Needs: the database",
            line(CHECK),
            "not a list of nodes",
        ),
        (
            CHECK,
            "- Check: cargo test",
            line(CHECK),
            "does not start with a command",
        ),
        (
            CHECK,
            "- Run: `a` and then `b`",
            line(CHECK),
            "several commands",
        ),
        (CHECK, "- Tier: dear", line(CHECK), "not a tier"),
        (
            CHECK,
            "- Approval: prod",
            line(CHECK),
            "not a class of approval",
        ),
        (
            "# Node Specs\n",
            "# Node Specs\n- Approval: production",
            line("# Node Specs") + 1,
            "belongs to no node",
        ),
    ] {
        let found = errors(old, new);
        assert!(
            matches!(&found[..], [one] if one.starts_with(&format!("{at}: ")) && one.contains(cause)),
            "{new}: {found:?}"
        );
    }
    let swapped = BUG
        .replace("# Trigger", "# X")
        .replace("# Inputs", "# Trigger")
        .replace("# X", "# Inputs");
    assert_eq!(
        errors(BUG, &swapped),
        [format!(
            "{}: the section Inputs is out of order",
            line("# Trigger")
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
        (BUG, &BUG.replace('\n', "\r\n")),
    ] {
        assert_eq!(errors(old, new), [""; 0], "{new}");
    }
}

#[test]
fn bullets_in_any_spelling() {
    let body = "# Execution DAG\n1. A\n2. B\n   - needs: none\n3. C\n# Node Specs\n### Node 1 — A\n* **Run:** ``echo `date` `` at once\n\
                - **Tier**: Cheap\n<!--\n- Check: `no`\n-->\n````\n```\n- Check: `no`\n````\n### Node 3 — C\n- NEEDS: nodes 1 and 2\n\
                - Approval: Production (twice)\n- Check: `a`\n- Check: project\n# Exit Criteria\n- Check: `make test`";
    let definition = loop_with(body);
    let [a, b, c] = &definition.nodes[..] else {
        panic!("{definition:?}")
    };
    assert_eq!(
        (a.command().map(String::as_str), a.tier, a.checks.len()),
        (Some("echo `date`"), Some(Tier::Cheap), 0)
    );
    assert_eq!((&b.needs, &c.needs), (&Some(vec![]), &Some(vec![1, 2])));
    assert_eq!(
        (c.approval, &c.checks[..], c.checks_project),
        (Some(ApprovalClass::Production), &["a".to_owned()][..], true)
    );
    assert_eq!(definition.checks, ["make test"]);
}

#[test]
fn neighbouring_parallel_nodes_do_not_wait_for_each_other() {
    let definition = loop_with("# Execution DAG\n1. A\n2. [P] B\n3. [P] C\n4. D\n5. [P] E\n");
    let waits: Vec<Vec<_>> = (0..5)
        .map(|at| definition.waits_for(at).collect())
        .collect();
    assert_eq!(
        waits,
        [vec![], vec![1], vec![1], vec![3, 2, 1], vec![4, 3, 2, 1]]
    );
}

proptest::proptest! {
    #![proptest_config(proptest::prelude::ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_graph_without_errors_can_be_run_to_its_end(needs in proptest::collection::vec(proptest::option::of((1..7_u32, 1..7_u32)), 1..6)) {
        let spec = |(needs, number): (&Option<(u32, u32)>, u32)| {
            format!("### Node {number} — A\n{}", needs.map(|(a, b)| format!("- Needs: {a}, {b}\n")).unwrap_or_default())
        };
        let text = format!("---\nloop-id: LOOP-70\n---\n# Node Specs\n{}", needs.iter().zip(1..).map(spec).collect::<String>());
        let parsed = parse(&text, Path::new(""));
        let (definition, mut done) = (parsed.definition.as_ref().expect("a loop"), Vec::new());
        while let Some(at) = (0..needs.len()).find(|at| !done.contains(&(*at as u32 + 1)) && definition.waits_for(*at).all(|own| done.contains(&own))) {
            done.push(at as u32 + 1);
        }
        let is_refused = parsed.faults().iter().any(|lint| lint.cause.contains("cycle") || lint.cause.contains("needs node"));
        proptest::prop_assert_eq!(is_refused, done.len() < needs.len());
    }
}
