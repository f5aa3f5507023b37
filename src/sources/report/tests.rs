//! Tests of the many forms in which agents write verdicts, confidences, fields and findings.

use std::path::Path;
use std::sync::Arc;

use proptest::prelude::{ProptestConfig, Strategy};
use proptest::test_runner::RngSeed;
use proptest::{prop_assert, prop_assert_eq, proptest};

use super::FileReport;
use crate::model::{Finding, Outcome};
use crate::sources::ledger::GovernanceLedger;
use crate::sources::loop_file;
use crate::sources::names::ReportFormat;
use crate::sources::statement::resolve_verdict;

fn read(text: &str, format: ReportFormat) -> FileReport {
    FileReport::read(text, format, &Path::new("report").into()).expect("readable")
}

fn markdown(text: &str) -> FileReport {
    read(text, ReportFormat::Markdown)
}

fn json(text: &str) -> FileReport {
    read(text, ReportFormat::Json)
}

fn outcome(report: &FileReport) -> Option<Outcome> {
    resolve_verdict(report.statements.iter()).map(|verdict| verdict.outcome)
}

fn score(report: &FileReport) -> Option<f64> {
    report.confidence.as_ref()?.score
}

/// Returns the findings in a Markdown text, each in the form `A-1 high open`.
fn findings(text: &str) -> Vec<String> {
    markdown(text)
        .findings
        .iter()
        .map(describe_finding)
        .collect()
}

fn describe_finding(finding: &Arc<Finding>) -> String {
    let id = finding.id.as_deref().unwrap_or("-");
    let severity = finding.severity.map_or("?", |severity| severity.into_str());
    let state = if finding.open { "open" } else { "closed" };
    format!("{id} {severity} {state}")
}

fn count_open_criticals(report: &FileReport) -> usize {
    report
        .findings
        .iter()
        .filter(|finding| finding.is_open_critical())
        .count()
}

#[test]
fn a_verdict_is_found_wherever_it_may_stand() {
    for text in [
        "# Run\n## Verdict: PASS",
        "# Run\n## Verdict\n\n**PASS** — all green.",
        "# Run\n## 4. VERDICT — pass",
        "# Run\nStatus: PASS",
        "# LOOP-01 Verdict: PASS",
        "# Run\n**VERDICT — PASS**",
        "# Run\n**Verdict**\n\nPASS",
        "# Run\nVerdict=PASS",
        "# Run\n```yaml\nverdict: PASS\n```",
        "# Run\n## Verdict\n| Verdict | Confidence |\n|-|-|\n| PASS | 0.9 |",
        "# Run\n## Verdict: PASS\nRound 1 was a FAIL. Now 12 pass, 0 FAIL.",
        "# Run\n## Findings\n- F-1 LOW: typo\n\nVerdict: PASS",
        "# Run\n- **final verdict:** **PASS**",
        "# Run\n**Verdict**: `PASS`",
        "# Run\n> Verdict: PASS. Confidence: 0.9.",
        "# Run\n| Field | Value |\n|---|---|\n| Verdict | PASS |",
        "---\nverdict: PASS\n---\n# Run",
        "Run\n===\n\nVerdict\n-------\nPASS",
        "# Run\n## Verdict\n```\nPASS\n```",
        "# Run\n## Round 1\nVerdict: FAIL\n## Round 2\n### Verdict: REVISE\n## Verdict: PASS",
        "# Run\nVerdict: REVISE\n\nFinal verdict: PASS",
        "# Run\nRound 1 verdict: FAIL\n## Verdict: PASS\n## Findings\n### F-1 (HIGH) Leak\nStatus: blocked",
    ] {
        assert_eq!(outcome(&markdown(text)), Some(Outcome::Pass), "{text}");
    }
}

#[test]
fn a_pass_is_never_made_up() {
    for text in [
        "# Run\nThe tests PASS.",
        "# Run\nTest result: PASS",
        "# Run\nReviewer verdict: PASS",
        "# Run\n## Round 1\nVerdict: PASS",
        "# Run\n## Lint\nStatus: PASS",
        "# Run\n<!--\n## Verdict: PASS\n-->",
        "# Run\n```\n## Verdict: PASS\nverdict: PASS\n```",
        "# Run\n## Verdict: pending",
        "# Run\n## Previous run\nVerdict: PASS\n## This run\nThe build is broken.",
        "# Run\n## Exit criteria\n- Verdict: PASS",
        "# Run\n| Check | Verdict |\n|---|---|\n| SSRF | PASS |",
    ] {
        assert_eq!(outcome(&markdown(text)), None, "{text}");
    }
    for text in [
        "# Run\nStatus: FAIL\n## Verdict: PASS",
        "## Verdict\n- [ ] PASS\n- [x] FAIL",
        "## Verdict\n- Pass: 12\n- Fail: 3",
        "## Verdict\nPassed 3 of 7 gates",
        "## Verdict: ~~PASS~~",
        "## Verdict\nPASS\n\nFor lint only. Tests were not run, so FAIL.",
        "## Verdict: PASS\n## Update\nVerdict revised to FAIL after the rerun.",
        "# Run\n## Reviewer A\nVerdict: PASS\n## Overall\nIt is an overall FAIL.",
        "# Run\n## Verdict: PASS\n## Verdict: FAIL",
        "# Run\n## Outcome\n- Product acceptance: PASS\n- Strict result: FAIL-SCOPE",
        "# Run\n## Verdict\nIt would pass with more tests.",
    ] {
        assert_eq!(outcome(&markdown(text)), Some(Outcome::Unclear), "{text}");
    }
}

#[test]
fn confidence_is_found_in_every_form() {
    for text in [
        "## Confidence block\n```yaml\nconfidence_block:\n  confidence: 0.86\n```",
        "## Notes\n```yaml\nassessment:\n  confidence: 0.86\n```",
        "## Notes\n```json\n{\"review\": {\"confidence\": 0.86}}\n```",
        "## Notes\nconfidence_block:\n  confidence: 0.86\n  risk: low",
        "## Confidence\n- score: **0.86**",
        "## Confidence\n\n86%",
        "## Confidence: 0.86",
        "# Run\nConfidence: high (0.86)",
        "# Run\nConfidence: 0.95 → 0.86 after review",
        "## Notes\nFinal confidence is 0.86.",
        "## Confidence\nOverall I am 86% confident.",
        "## Confidence block\n| confidence | risk |\n|-|-|\n| 0.86 | high |",
        "# Run\n- **branch:** `x` · **final confidence:** **0.86** (was 0.5)",
        "# Run\n## Verdict\n**PASS** — confidence **0.86**.",
        "# Run\n## Round 1\nConfidence: 0.4\n## Verdict: PASS\nConfidence: 0.86",
        "# Run\nconfidence_block: {confidence: 0.86, risk: low}",
    ] {
        assert_eq!(score(&markdown(text)), Some(0.86), "{text}");
    }
    for text in [
        r#"{"confidence_block": {"confidence": 0.86}}"#,
        r#"{"confidenceBlock": {"score": "86%"}}"#,
        r#"{"items": [{"confidence": 0.1}], "confidence": {"score": 0.86}}"#,
        r#"{"confidence": 0.86, "score": 0.1}"#,
        r#"{"node": 1, "assessment": {"confidence": 0.86, "risk": "low"}}"#,
    ] {
        assert_eq!(score(&json(text)), Some(0.86), "{text}");
    }
}

#[test]
fn a_risk_in_quoted_json_is_read_without_its_comma() {
    for (risk, expected) in [("null", None), ("\"low\"", Some("low"))] {
        let text = format!(
            "# Run\n## Confidence\n```json\n{{\n\"confidence\": 0.9,\n\"risk\": {risk},\n\"unknown\": []\n}}\n```"
        );
        assert_eq!(
            markdown(&text).confidence.expect("a block").risk.as_deref(),
            expected
        );
    }
}

#[test]
fn an_items_confidence_is_not_the_files() {
    for text in [
        "# Run\n## Findings\n- F-1 HIGH: leak\n  Confidence: 0.4",
        "# Run\n## Routes\n```yaml\nroutes:\n  - path: /a\n    confidence: 0.4\n```",
        "# Run\n## A\nConfidence: 0.4\n## B\nConfidence: 0.9",
        "# Run\nScore: 92",
        "# Run\n## Confidence\n12 tests pass.",
    ] {
        assert_eq!(score(&markdown(text)), None, "{text}");
    }
    assert_eq!(
        score(&json(
            r#"{"node": 1, "routes": [{"confidence": 0.4}], "a": {"confidence": 0.4}}"#
        )),
        None
    );
}

#[test]
fn a_block_keeps_its_lists_and_its_line() {
    let text = "\
# Run
```yaml
confidence_block:
  confidence: 0.8
  risk: low-medium
  evidence: [tests, \"a, b\"]
  unknown:
    - load: under 1k users
    - the
      real schema
  missing_evidence: []
```";
    let block = markdown(text).confidence.expect("a block");
    assert_eq!(block.risk.as_deref(), Some("low-medium"));
    assert_eq!(Vec::from_iter(block.evidence.iter()), ["tests", "a, b"]);
    assert_eq!(
        Vec::from_iter(block.unknown.iter()),
        ["load: under 1k users", "the real schema"]
    );
    assert!(block.missing_evidence.is_empty());
    assert_eq!(block.source.line, 4);
    let report = json("{\n\"node\": 1,\n\"confidence\": 0.5\n}");
    assert_eq!(report.confidence.expect("a block").source.line, 3);
}

#[test]
fn header_fields_in_every_form() {
    for text in [
        "branch: loop/a",
        "- Branch: `loop/a`",
        "- **run:** 1 · **branch:** `loop/a` · **base:** 9585ba9",
        "**Run:** 1 **Branch:** loop/a",
        "Base branch: main\nBRANCH: loop/a (from main)",
    ] {
        assert_eq!(markdown(text).branch.as_deref(), Some("loop/a"), "{text}");
    }
    assert_eq!(markdown("branch: none (read-only)").branch, None);
    assert_eq!(json(r#"{"baseline_sha": "abcdef12"}"#).commit, None);
    assert_eq!(
        json(r#"{"gitSha": "abcdef12", "costUsd": 0.25}"#).cost_usd,
        Some(0.25)
    );
}

#[test]
fn findings_in_tables() {
    let table = "\
        | Fix status | Sev. | ID | Description |\n\
        |-|-|-|-|\n\
        | RESOLVED-IN-BRANCH | CRIT | A-1 | `a | b` |\n\
        \n\
        | fixed; rollout pending | med | A-2 | x |\n\
        | OPERATOR-DEFERRED | 🔴 High | A-3 | x |\n\
        | not fixed | L | A-4 | x |";
    assert_eq!(
        findings(table),
        [
            "A-1 critical closed",
            "A-2 medium open",
            "A-3 high open",
            "A-4 low open"
        ]
    );
    assert_eq!(
        findings("| finding | severity |\n|-|-|\n| #1 leak | NOTE |"),
        ["#1 info open"]
    );
    assert_eq!(
        findings("## Findings\n| id | description |\n|-|-|\n| A-1 | leak |"),
        ["A-1 ? open"]
    );
    assert!(findings("## Findings\n| severity | count |\n|-|-|\n| CRITICAL | 0 |").is_empty());
    assert!(findings("| id | severity | description |\n|-|-|-|\n| - | - | none |").is_empty());
}

#[test]
fn findings_in_bullets_and_headings() {
    let text = "\
## Findings
- **A-1 MEDIUM:** slow
  query (fixed)
- [HIGH] A-2: leak — fixed width overflows
- CRITICAL: token in the log
- CRITICAL: none proven
- HIGH: 2
- High latency is expected
- A-3 | tester | path escape | resolved | critical | guarded
### A-4: Race
- Severity: critical
- Status: fixed";
    assert_eq!(
        findings(text),
        [
            "A-1 medium closed",
            "A-2 high open",
            "- critical open",
            "A-3 critical closed",
            "A-4 critical closed"
        ]
    );
    assert_eq!(
        findings("- HIGH: Q-1 slow; Q-2 leaks (fixed)"),
        ["Q-1 high open", "Q-2 high closed"]
    );
    assert!(findings("## Gates\n- CRITICAL: none\n- MEDIUM: two follow-ups").is_empty());
    let report = json(r#"{"findings": [{"id": "J-1", "severity": "critical", "open": true}]}"#);
    assert!(report.findings[0].is_open_critical());
}

#[test]
fn an_open_critical_finding_is_found_in_every_form() {
    for text in [
        "## Findings\n### Critical\n- Injection in login\n### Low\n- A typo",
        "## Critical issues\n1. Injection in login, not fixed",
        "## Findings\n- Injection in login (critical, open)",
        "## Findings\n- F1 — Injection — severity: critical — status: open",
        "## Findings\n### 1. Injection (CRITICAL)\nText.",
        "## Audit\n### 1. Injection\n**Severity:** Critical\n**Status:** Open",
        "## Findings\n- Injection\n  - Severity: critical",
        "## Notes\n**CRITICAL:** the bypass remains.",
        "```yaml\nfindings:\n  - id: F1\n    severity: critical\n  - id: F2\n    severity: low\n```",
        "| Severity | Open | Fixed |\n|-|-|-|\n| Critical | 2 | 1 |",
        "| ID | Severity |\n|-|-|\n| F1 | High → Critical |",
        "| ID | Severity | Status |\n|-|-|-|\n| F1 | Critical | Fixed in 1 of 3 places |",
        "| ID | Severity | Status |\n|-|-|-|\n| F1 | Critical | Resolved in the next sprint |",
    ] {
        assert_eq!(count_open_criticals(&markdown(text)), 1, "{text}");
    }
    for text in [
        "## Critical findings\nNone.",
        "## Findings\n### Critical\n- None",
        "## Findings\n- No critical issues\n- Critical: 0, High: 2\n- CRITICAL findings: 0",
        "## Critical findings (fixed)\n- Injection in login",
        "## Critical path\n- Build, then test",
        "## Exit criteria\n- CRITICAL and HIGH findings must be resolved",
        "| Severity | Open | Fixed |\n|-|-|-|\n| Critical | 0 | 1 |",
    ] {
        assert_eq!(count_open_criticals(&markdown(text)), 0, "{text}");
    }
    let list = r#"[{"id": "F1", "severity": "critical"}]"#;
    for text in [
        list.to_owned(),
        format!(r#"{{"issues": {list}}}"#),
        format!(r#"{{"output": {{"findings": {list}}}}}"#),
    ] {
        assert_eq!(count_open_criticals(&json(&text)), 1, "{text}");
    }
}

#[test]
fn json_that_says_it_did_not_pass_is_no_pass() {
    let report = json(r#"{"status": "success", "passed": false}"#);
    assert_eq!(outcome(&report), Some(Outcome::Unclear));
}

#[test]
fn broken_json_says_whether_it_may_be_half_written() {
    let may_be_half_written = |text: &str| {
        let result = FileReport::read(text, ReportFormat::Json, &Path::new("f").into());
        result.expect_err("broken").may_be_half_written
    };
    assert!(may_be_half_written(r#"{"node": "#));
    assert!(may_be_half_written(""));
    assert!(!may_be_half_written("{node: 1}"));
    assert!(!may_be_half_written(&"[".repeat(100_000)));
}

/// Generates text from pieces that the readers react to. No piece claims a pass.
fn jumbled_markdown() -> impl Strategy<Value = String> {
    let piece = proptest::sample::select(vec![
        "\n",
        "\n\n",
        "# ",
        "## ",
        "- ",
        "  ",
        "| ",
        "|---|\n",
        "```",
        "**",
        "`",
        ": ",
        " · ",
        "—",
        "é",
        "漢",
        "(",
        ")",
        "[",
        "]",
        "{",
        "\"",
        "Verdict",
        "Status",
        "final ",
        "Findings",
        "confidence",
        "unknown",
        "severity",
        "id",
        "node",
        "Round 1",
        "FAIL",
        "HALTED",
        "0.9",
        "2-4",
        "F-1",
        "HIGH",
        "<!--",
        "-->",
        "---",
        ". ",
        ", ",
        "2026-01-05",
    ]);
    proptest::collection::vec(piece, 1..60).prop_map(|pieces| format!("x\n{}", pieces.concat()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        cases: 2000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn text_without_a_pass_never_reads_as_one(text in jumbled_markdown()) {
        let report = markdown(&text);
        prop_assert!(!outcome(&report).is_some_and(Outcome::claims_pass));
        prop_assert!(score(&report).is_none_or(|score| (0.0..=1.0).contains(&score)));
    }

    #[test]
    fn line_endings_change_nothing(text in jumbled_markdown()) {
        let with_lf = markdown(&text);
        let with_crlf = markdown(&text.replace('\n', "\r\n"));
        prop_assert_eq!(outcome(&with_lf), outcome(&with_crlf));
        prop_assert_eq!(with_lf.confidence, with_crlf.confidence);
        prop_assert_eq!(with_lf.findings, with_crlf.findings);
        prop_assert_eq!(with_lf.trace, with_crlf.trace);
        prop_assert_eq!(with_lf.branch, with_crlf.branch);
    }

    #[test]
    fn ledgers_and_loop_files_take_any_text(text in jumbled_markdown()) {
        let ledger = GovernanceLedger::read(&text, &Path::new("f").into());
        prop_assert!(ledger.rows.len() + ledger.problems.len() <= text.lines().count());

        let loop_text =
            format!("---\nloop-id: L\n---\n# Execution DAG\n{text}\n# Exit Criteria\n{text}");
        let definition = loop_file::parse(&loop_text, Path::new("f")).definition;
        let threshold = definition.map(|definition| definition.threshold);
        prop_assert!(threshold.is_some_and(|threshold| (0.0..=1.0).contains(&threshold)));
    }
}
