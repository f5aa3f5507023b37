use super::*;
use crate::model::*;

fn loop_with(body: &str) -> LoopDef {
    let text = format!("---\nname: loop-tidy-up\nloop-id: LOOP-70\ndescription: a: b\n---\n{body}");
    read(&text, Path::new("tidy.md")).expect("a loop")
}

fn nodes(body: &str) -> Vec<String> {
    let show = |node: &NodeDef| format!("{}{} {}", node.number, if node.parallel { "P" } else { "" }, node.title);
    loop_with(body).nodes.iter().map(show).collect()
}

#[test]
fn node_lists_in_every_form() {
    for body in [
        "# Execution DAG (numbered)\n1. Map — find things.\n2. [P] Scan (after 1)\n",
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
    let threshold = |prose: &str| loop_with(&format!("# Exit Criteria (numbers)\n{prose}")).threshold;
    assert_eq!(threshold("- Coverage ≥ 80%; final confidence ≥ 0.92; row written."), 0.92);
    assert_eq!(threshold("- Node confidence ≥ 0.7.\n- Final loop\n  confidence >= 90%"), 0.9);
    assert_eq!(threshold("- Each has a confidence block, and 100% match."), 0.85);
}

#[test]
fn a_file_without_a_loop_id_is_no_loop() {
    assert_eq!(read("---\nname: a-skill\n---\n# Text", Path::new("SKILL.md")), None);
    assert_eq!(loop_with("").title, "Tidy up");
}
