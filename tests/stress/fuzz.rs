//! Mangles sound input for each parser. Whatever comes of it, nothing crashes or hangs, and no escape gets through.

use std::fs;
use std::path::Path;

use crate::mangle::mangle;
use crate::seeded;
use crate::support::*;

/// Every file below the folder, with its path from there.
fn files(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(folder)
        .unwrap()
        .flatten()
        .map(|entry| (entry.file_name().into_string().unwrap(), entry.path()));
    let mut all: Vec<_> = entries
        .flat_map(|(name, path)| match path.is_dir() {
            true => files(&path)
                .into_iter()
                .map(|(inner, bytes)| (format!("{name}/{inner}"), bytes))
                .collect(),
            false => vec![(name, fs::read(path).unwrap())],
        })
        .collect();
    all.sort();
    all
}

fn own(folder: &str) -> Vec<(String, Vec<u8>)> {
    files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
}

fn survive(sandbox: &Sandbox, commands: &[&str]) {
    for command in commands {
        let text = sandbox
            .survive(&command.split(' ').collect::<Vec<_>>(), "mangled files")
            .text;
        assert!(!text.contains(['\x1b', '\u{202e}']), "{command}");
    }
}

const REPORT: &str = "# Run\nbranch: `main` · cost: $1.20 · started: 2026-03-01 10:00\n## Verdict: PASS with notes\n\
    ```yaml\nconfidence_block:\n  confidence: 86%\n  unknown: [load, \"scale\"]\n  evidence:\n    - tests\n```\n## Findings\n\
    | id | severity | file | description | status |\n|-|-|-|-|-|\n| F-1 | CRIT | `a.rs:12` | leaks | fixed |\n\
    ### Critical\n- **F-2 HIGH:** slow at b.rs:3\n  Severity: med\n## Round 2\nFinal confidence: 90/100\n";

const RLCR: [(&str, &str); 6] = [
    (
        "state.md",
        "---\ncurrent_round: 2\nmax_iterations: 42\nreview_started: true\nmainline_stall_count: 1\nstarted_at: 2026-03-01T10:00:00Z\n---\n",
    ),
    (".review-phase-started", "build_finish_round=0\n"),
    (
        "plan.md",
        "# Plan\n## Acceptance Criteria\n- AC-1: it retries\n  - AC-1.1: twice\n- AC-2: it logs\n",
    ),
    (
        "goal-tracker.md",
        "### Ultimate Goal\nRetry.\n### Completed and Verified\n| AC | Task | Completed Round | Verified Round |\n|-|-|-|-|\n| AC-1 | Retry | 0 | 1 |\n",
    ),
    (
        "round-0-review-result.md",
        "Mainline Progress Verdict: STALLED\n## Mainline Gaps\n1. No log in `a.rs:4`\nACs: 1/2 addressed\nCOMPLETE\n",
    ),
    (
        "round-1-review-result.md",
        "- [P1] It leaks — /shop/a.rs:10-12\n  Close it.\n",
    ),
];

/// A driven run that has been merged, with a finding and a second attempt.
fn merged_run() -> Sandbox {
    let finding = r#"'reviewer 1 1') object '{"id": "F-1", "severity": "high", "text": "slow"}' ;; 'maker 1 2') claim F-1 ;;"#;
    let sandbox = Sandbox::driven(&["One", "[P] Two", "[P] Three"], finding);
    sandbox.drive(&[]).succeeded();
    sandbox.decide(&["approve", LOOP]).succeeded();
    sandbox
}

#[test]
fn run_folders_and_ledgers() {
    let merged = merged_run();
    let mut records = files(
        &merged
            .repo
            .join("_loopstate")
            .join(merged.driven_field("id")),
    );
    records.push(("report.md".into(), REPORT.into()));
    let ledger = merged.read("_loopstate/governance-ledger.md");
    seeded(100_000, |rng| {
        let sandbox = Sandbox::bare("plain");
        for run in 0..100 {
            for (name, bytes) in records
                .iter()
                .filter(|(name, _)| run % 2 == 0 || name != "AUDIT-ARTIFACT.md")
            {
                sandbox.write(
                    format!("_loopstate/LOOP-70/2026-03-01-{run:02}/{name}"),
                    mangle(rng, bytes),
                );
            }
            for (name, text) in RLCR {
                sandbox.write(
                    format!(".humanize/rlcr/2026-03-01_10-00-{run:02}/{name}"),
                    mangle(rng, text.as_bytes()),
                );
            }
        }
        sandbox.write(
            "_loopstate/governance-ledger.md",
            (0..100)
                .flat_map(|_| mangle(rng, ledger.as_bytes()))
                .collect::<Vec<_>>(),
        );
        survive(
            &sandbox,
            &[
                "status",
                "status --json",
                "history",
                "history --json",
                "show 03-01-07",
                "show 10-00-07",
            ],
        );
        100 * (records.len() + RLCR.len())
    });
}

#[test]
fn loop_files_and_settings() {
    let loops = own("loops");
    seeded(10_000, |rng| {
        let sandbox = Sandbox::new();
        for copy in 0..20 {
            loops.iter().for_each(|(name, bytes)| {
                sandbox.write(format!("loops/{copy}-{name}"), mangle(rng, bytes))
            });
        }
        survive(&sandbox, &["validate loops", "loops", "status"]);
        let caps = "max_usd = 5\nmax_usd_day = 20.5\n";
        sandbox.write(
            "loopdeck.toml",
            mangle(rng, format!("{caps}state_dirs = [\"a/b\"]\n").as_bytes()),
        );
        let settings = format!(
            "{caps}quiet_after_minutes = 3\nrescan_seconds = 9\n[keys]\ndown = \"ctrl-n\"\n"
        );
        sandbox.write(
            sandbox.home.join(".config/loopdeck/config.toml"),
            mangle(rng, settings.as_bytes()),
        );
        survive(&sandbox, &["status", "doctor"]);
        20 * loops.len()
    });
}

#[test]
fn journals() {
    let sandbox = merged_run();
    let journal = sandbox.read(sandbox.journal_path());
    let events_path = sandbox.events_path(&sandbox.driven_field("id"));
    let events = sandbox.read(&events_path);
    seeded(1_000, |rng| {
        sandbox.write(sandbox.journal_path(), mangle(rng, journal.as_bytes()));
        sandbox.write(&events_path, mangle(rng, events.as_bytes()));
        survive(&sandbox, &["show LOOP-70", "history"]);
        1
    });
}

#[test]
fn transcripts_and_compass() {
    let at = r#""timestamp":"2026-03-01T10:00:00.000Z""#;
    let used =
        r#"{"input_tokens":900,"cached_input_tokens":100,"output_tokens":50,"total_tokens":950}"#;
    let rollout = format!(
        "{{{at},\"type\":\"turn_context\",\"payload\":{{\"cwd\":\"/shop\",\"model\":\"gpt-5\"}}}}\n{{{at},\"type\":\"event_msg\",\
         \"payload\":{{\"type\":\"token_count\",\"info\":{{\"total_token_usage\":{used},\"last_token_usage\":{used}}}}}}}\n"
    );
    seeded(100_000, |rng| {
        let sandbox = Sandbox::finished_run();
        let mut many = |line: &dyn Fn(usize) -> String| {
            (0..1_000)
                .flat_map(|at| mangle(rng, line(at).as_bytes()))
                .collect::<Vec<_>>()
        };
        sandbox.write(
            sandbox.transcript("one"),
            many(&|at| sandbox.response(&at.to_string(), BRANCH, 100)),
        );
        sandbox.write(
            sandbox
                .home
                .join(".codex/sessions/2026/03/01/rollout-one.jsonl"),
            many(&|_| rollout.clone()),
        );
        sandbox.write(
            sandbox.home.join(".compass/spend.tsv"),
            many(&|_| "2026-03-01T10:00:00Z\tshop\ta\topus\t0.50\n".into()),
        );
        survive(&sandbox, &["spend --all", "spend --all --json", "status"]);
        3_000
    });
}

#[test]
fn tests_in_a_diff() {
    let samples = [
        ("tests/a.rs", include_str!("../suite/terminal.rs")),
        (
            "test_a.py",
            "@mark.parametrize('n', [1, 2])\ndef test_a(n):\n    '''Doc.'''\n    try:\n        assert f(n) == approx(1.5, rel=1e-3), f'{n}'\n    except KeyError:\n        raise\n    with raises(E): g()\n",
        ),
        (
            "a.test.ts",
            "describe('a', () => {\n  it.each([[1], [2]])(`b ${c}`, async (n) => {\n    await expect(f(/[/]/)).rejects.toThrow('x');\n    expect(n).toBeCloseTo(1.5, 3);\n  });\n});\n",
        ),
        (
            "a_test.go",
            "func TestA(t *testing.T) {\n\tfor _, c := range []C{{1, `x`}, {2, \"y\"}} {\n\t\tif got := f(c); got != 'a' {\n\t\t\tt.Errorf(\"%v\", got)\n\t\t}\n\t}\n}\n",
        ),
        (
            "ATest.java",
            "class ATest {\n  @Test(expected = E.class)\n  void a() throws E {\n    assertEquals(1.5, f(), 0.01);\n    assertThat(g()).isEqualTo(2);\n  }\n}\n",
        ),
        (
            ".github/workflows/ci.yml",
            "jobs:\n  test:\n    steps:\n      - run: pytest --cov-fail-under=90\n      - run: |\n          cargo test\n",
        ),
        (
            "package.json",
            "{\"scripts\": {\"test\": \"jest\"}, \"jest\": {\"coverageThreshold\": {\"global\": {\"lines\": 80}}}}\n",
        ),
    ];
    seeded(20_000, |rng| {
        let sandbox = Sandbox::new();
        for _ in ["before", "after"] {
            for (copy, (path, text)) in
                (0..40).flat_map(|copy| samples.map(|sample| (copy, sample)))
            {
                sandbox.write(format!("{copy}/{path}"), mangle(rng, text.as_bytes()));
            }
            sandbox.commit("Test", &[]);
        }
        survive(&sandbox, &["audit HEAD~1..HEAD"]);
        80 * samples.len()
    });
}
