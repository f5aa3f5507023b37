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

fn write_run(sandbox: &Sandbox, run: usize) -> String {
    let (id, verdict) = (
        run_id(run),
        [
            "PASS",
            "PASS-WITH-NOTES",
            "FAIL-WITH-ARTIFACT",
            "PASS",
            "HALTED-Timeout",
        ][run % 5],
    );
    let write = |name: &str, text: String| sandbox.write(format!("_loopstate/{id}/{name}"), text);
    let say = |part: usize, words| prose(run * 100 + part, words);
    let list = |part: usize| format!("[\"{}\", \"{}\"]", say(part, 6), say(part + 1, 5));
    for node in 1..=7 {
        let (evidence, unknown, missing) = (list(node), list(node + 10), list(node + 20));
        let block = format!(
            "\"confidence\": 0.{},\n    \"risk\": \"medium\",\n    \"evidence\": {evidence},\n    \"unknown\": {unknown},\n    \"missing_evidence\": {missing}",
            80 + (run + node) % 20
        );
        let json = format!(
            "{{\n  \"node\": {node},\n  \"summary\": \"{}\",\n  \"git_sha\": \"{run:040x}\",\n  \"confidence_block\": {{\n    {block}\n  }}\n}}\n",
            say(node + 30, 45)
        );
        write(&format!("node-{node}.json"), json);
    }
    let rows = |row: &dyn Fn(usize) -> String| (1..=6).map(row).collect::<String>();
    let trace = rows(&|node| {
        format!(
            "| {node} | reviewer | {} | tests, grep | 40s | 0.9 | PASS |\n",
            say(node + 40, 14)
        )
    });
    write(
        "trace.md",
        format!(
            "# Trace\n\n| node | role | reasoning summary | tools used | duration | confidence | result |\n|-|-|-|-|-|-|-|\n{trace}"
        ),
    );
    write(
        "notes.md",
        format!(
            "# Notes\n\n{}",
            rows(&|part| format!(
                "## Part {part}\n\n{}\n\n- {}\n\n",
                say(part + 50, 50),
                say(part + 60, 20)
            ))
        ),
    );
    let findings = rows(&|at| {
        format!(
            "| F-{at} | {} | `src/f{at}.rs:12` | {} | {} |\n",
            ["HIGH", "MEDIUM", "LOW"][at % 3],
            say(at + 70, 16),
            ["RESOLVED", "open"][at % 2]
        )
    });
    let block = format!(
        "confidence_block:\n  confidence: 0.9\n  risk: low\n  evidence: {}\n  unknown: {}\n",
        list(80),
        list(82)
    );
    let (opening, closing) = (say(90, 60), rows(&|at| format!("- {}\n", say(at + 90, 20))));
    write(
        "AUDIT-ARTIFACT.md",
        format!(
            "# Run artifact\n\nbranch: `loop/run{run}`\n\n## Verdict: {verdict}\n\n{opening}\n\n## Confidence block\n\n```yaml\n{block}```\n\n\
                 ## Findings\n\n| id | severity | file | description | status |\n|-|-|-|-|-|\n{findings}\n## Diffs applied\n\n{closing}"
        ),
    );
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
