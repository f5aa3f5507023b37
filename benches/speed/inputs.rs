//! Generated repositories. A run has the files and the size of an average public one.

use crate::support::Sandbox;

const WORDS: [&str; 24] = [
    "the",
    "query",
    "handler",
    "returns",
    "without",
    "a",
    "limit",
    "so",
    "large",
    "tenants",
    "time",
    "out",
    "and",
    "retry",
    "`src/list.rs`",
    "was",
    "checked",
    "against",
    "staging",
    "data",
    "**twice**",
    "index",
    "cache",
    "request",
];

/// Seeded, so that every run of the benchmark reads the same bytes.
pub fn prose(seed: usize, words: usize) -> String {
    let next = |state: &usize| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407),
        )
    };
    std::iter::successors(Some(seed), next)
        .skip(1)
        .take(words)
        .map(|state| WORDS[(state >> 33) % WORDS.len()])
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn run_id(run: usize) -> String {
    format!(
        "LOOP-{:02}/2026-{:02}-{:02}-run{run}",
        run % 20 + 1,
        run / 28 % 12 + 1,
        run % 28 + 1
    )
}

/// Returns prose that differs for each `part` of each run.
fn say(run: usize, part: usize, words: usize) -> String {
    prose(run * 100 + part, words)
}

/// Returns a JSON list of two short phrases.
fn list(run: usize, part: usize) -> String {
    format!(r#"["{}", "{}"]"#, say(run, part, 6), say(run, part + 1, 5))
}

fn six_rows(row: impl Fn(usize) -> String) -> String {
    (1..=6).map(row).collect()
}

fn checkpoint(run: usize, node: usize) -> String {
    let evidence = list(run, node);
    let unknown = list(run, node + 10);
    let missing = list(run, node + 20);
    let block = format!(
        r#""confidence": 0.{},
    "risk": "medium",
    "evidence": {evidence},
    "unknown": {unknown},
    "missing_evidence": {missing}"#,
        80 + (run + node) % 20
    );
    format!(
        r#"{{
  "node": {node},
  "summary": "{}",
  "git_sha": "{run:040x}",
  "confidence_block": {{
    {block}
  }}
}}
"#,
        say(run, node + 30, 45)
    )
}

fn artifact(run: usize, verdict: &str) -> String {
    let findings = six_rows(|index| {
        format!(
            "| F-{index} | {} | `src/f{index}.rs:12` | {} | {} |\n",
            ["HIGH", "MEDIUM", "LOW"][index % 3],
            say(run, index + 70, 16),
            ["RESOLVED", "open"][index % 2]
        )
    });
    let block = format!(
        "confidence_block:\n  confidence: 0.9\n  risk: low\n  evidence: {}\n  unknown: {}\n",
        list(run, 80),
        list(run, 82)
    );
    let opening = say(run, 90, 60);
    let closing = six_rows(|index| format!("- {}\n", say(run, index + 90, 20)));
    format!(
        "# Run artifact\n\n\
         branch: `loop/run{run}`\n\n\
         ## Verdict: {verdict}\n\n\
         {opening}\n\n\
         ## Confidence block\n\n\
         ```yaml\n\
         {block}```\n\n\
         ## Findings\n\n\
         | id | severity | file | description | status |\n\
         |-|-|-|-|-|\n\
         {findings}\n\
         ## Diffs applied\n\n\
         {closing}"
    )
}

/// Writes a run's files, and returns its row of the ledger.
fn write_run(sandbox: &Sandbox, run: usize) -> String {
    let id = run_id(run);
    let verdict = [
        "PASS",
        "PASS-WITH-NOTES",
        "FAIL-WITH-ARTIFACT",
        "PASS",
        "HALTED-Timeout",
    ][run % 5];
    let write = |name: &str, text: String| sandbox.write(format!("_loopstate/{id}/{name}"), text);
    for node in 1..=7 {
        write(&format!("node-{node}.json"), checkpoint(run, node));
    }
    let trace = six_rows(|node| {
        format!(
            "| {node} | reviewer | {} | tests, grep | 40s | 0.9 | PASS |\n",
            say(run, node + 40, 14)
        )
    });
    write(
        "trace.md",
        format!(
            "# Trace\n\n\
             | node | role | reasoning summary | tools used | duration | confidence | result |\n\
             |-|-|-|-|-|-|-|\n\
             {trace}"
        ),
    );
    write(
        "notes.md",
        format!(
            "# Notes\n\n{}",
            six_rows(|part| format!(
                "## Part {part}\n\n{}\n\n- {}\n\n",
                say(run, part + 50, 50),
                say(run, part + 60, 20)
            ))
        ),
    );
    write("AUDIT-ARTIFACT.md", artifact(run, verdict));
    format!(
        "| 2026-01-01 | {} | {verdict} | 0.9 |\n",
        id.replace('/', " | ")
    )
}

/// `runs` runs and their ledger, committed on main, and one branch that waits at a gate with a
/// diff of `diff_lines` lines.
pub fn repository(runs: usize, diff_lines: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let code: String = (0..diff_lines)
        .map(|line| {
            format!(
                "pub fn step_{line}(input: &str) -> usize {{ input.len() + {line} }} // {}\n",
                prose(line, 3)
            )
        })
        .collect();
    sandbox.run_on_branch(
        "loop/waiting",
        "LOOP-01/2026-12-31-waiting",
        "PASS",
        &[("steps.rs", &code)],
    );
    let rows: String = (0..runs).map(|run| write_run(&sandbox, run)).collect();
    let ledger = format!("| date | loop | run | verdict | confidence |\n|-|-|-|-|-|\n{rows}");
    sandbox.commit(
        "Record the runs",
        &[("_loopstate/governance-ledger.md", &ledger)],
    );
    sandbox.git("gc -q");
    let quiet = "disableStartupPopups: true\nupdate:\n  method: never\ngit:\n  autoFetch: false\n";
    sandbox.write(sandbox.home.join(".config/lazygit/config.yml"), quiet);
    sandbox
}
