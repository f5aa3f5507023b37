//! Mangles sound input for each parser. Whatever comes of it, nothing crashes or hangs, and no
//! escape gets through.

use std::fs;
use std::path::Path;

use crate::mangle::mangle;
use crate::seeded;
use crate::support::{BRANCH, LOOP, Sandbox};

/// Every file below the folder, with its path from there.
fn files(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut all = vec![];
    for entry in fs::read_dir(folder).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        let path = entry.path();
        if path.is_dir() {
            for (inner, bytes) in files(&path) {
                all.push((format!("{name}/{inner}"), bytes));
            }
        } else {
            all.push((name, fs::read(path).unwrap()));
        }
    }
    all.sort();
    all
}

fn project_files(folder: &str) -> Vec<(String, Vec<u8>)> {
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

const REPORT: &str = r#"# Run
branch: `main` · cost: $1.20 · started: 2026-03-01 10:00
## Verdict: PASS with notes
```yaml
confidence_block:
  confidence: 86%
  unknown: [load, "scale"]
  evidence:
    - tests
```
## Findings
| id | severity | file | description | status |
|-|-|-|-|-|
| F-1 | CRIT | `a.rs:12` | leaks | fixed |
### Critical
- **F-2 HIGH:** slow at b.rs:3
  Severity: med
## Round 2
Final confidence: 90/100
"#;

const RLCR: [(&str, &str); 6] = [
    (
        "state.md",
        "---\n\
         current_round: 2\n\
         max_iterations: 42\n\
         review_started: true\n\
         mainline_stall_count: 1\n\
         started_at: 2026-03-01T10:00:00Z\n\
         ---\n",
    ),
    (".review-phase-started", "build_finish_round=0\n"),
    (
        "plan.md",
        "# Plan\n## Acceptance Criteria\n- AC-1: it retries\n  - AC-1.1: twice\n- AC-2: it logs\n",
    ),
    (
        "goal-tracker.md",
        "### Ultimate Goal\n\
         Retry.\n\
         ### Completed and Verified\n\
         | AC | Task | Completed Round | Verified Round |\n\
         |-|-|-|-|\n\
         | AC-1 | Retry | 0 | 1 |\n",
    ),
    (
        "round-0-review-result.md",
        "Mainline Progress Verdict: STALLED\n\
         ## Mainline Gaps\n\
         1. No log in `a.rs:4`\n\
         ACs: 1/2 addressed\n\
         COMPLETE\n",
    ),
    (
        "round-1-review-result.md",
        "- [P1] It leaks — /shop/a.rs:10-12\n  Close it.\n",
    ),
];

/// A driven run that has been merged, with a finding and a second attempt.
fn merged_run() -> Sandbox {
    let finding = concat!(
        r#"'reviewer 1 1') object '{"id": "F-1", "severity": "high", "text": "slow"}' ;; "#,
        "'maker 1 2') claim F-1 ;;"
    );
    let sandbox = Sandbox::driven(&["One", "[P] Two", "[P] Three"], finding);
    sandbox.commit(
        "Keep the records",
        &[("loopdeck.toml", "check = \"true\"\nrecords = \"merge\"\n")],
    );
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
    let loops = project_files("loops");
    seeded(10_000, |rng| {
        let sandbox = Sandbox::new();
        for copy in 0..20 {
            for (name, bytes) in &loops {
                sandbox.write(format!("loops/{copy}-{name}"), mangle(rng, bytes));
            }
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
        "{{{at},\"type\":\"turn_context\",\"payload\":{{\"cwd\":\"/shop\",\
         \"model\":\"gpt-5\"}}}}\n\
         {{{at},\"type\":\"event_msg\",\"payload\":{{\"type\":\"token_count\",\
         \"info\":{{\"total_token_usage\":{used},\"last_token_usage\":{used}}}}}}}\n"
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

/// Each sample is the path and the text of a test file, or of settings that govern tests.
const SAMPLES: [(&str, &str); 7] = [
    ("tests/a.rs", include_str!("../suite/terminal.rs")),
    (
        "test_a.py",
        "\
@mark.parametrize('n', [1, 2])
def test_a(n):
    '''Doc.'''
    try:
        assert f(n) == approx(1.5, rel=1e-3), f'{n}'
    except KeyError:
        raise
    with raises(E): g()
",
    ),
    (
        "a.test.ts",
        "\
describe('a', () => {
  it.each([[1], [2]])(`b ${c}`, async (n) => {
    await expect(f(/[/]/)).rejects.toThrow('x');
    expect(n).toBeCloseTo(1.5, 3);
  });
});
",
    ),
    (
        "a_test.go",
        concat!(
            "func TestA(t *testing.T) {\n",
            "\tfor _, c := range []C{{1, `x`}, {2, \"y\"}} {\n",
            "\t\tif got := f(c); got != 'a' {\n",
            "\t\t\tt.Errorf(\"%v\", got)\n",
            "\t\t}\n",
            "\t}\n",
            "}\n"
        ),
    ),
    (
        "ATest.java",
        "\
class ATest {
  @Test(expected = E.class)
  void a() throws E {
    assertEquals(1.5, f(), 0.01);
    assertThat(g()).isEqualTo(2);
  }
}
",
    ),
    (
        ".github/workflows/ci.yml",
        "\
jobs:
  test:
    steps:
      - run: pytest --cov-fail-under=90
      - run: |
          cargo test
",
    ),
    (
        "package.json",
        "{\"scripts\": {\"test\": \"jest\"}, \
         \"jest\": {\"coverageThreshold\": {\"global\": {\"lines\": 80}}}}\n",
    ),
];

#[test]
fn tests_in_a_diff() {
    seeded(20_000, |rng| {
        let sandbox = Sandbox::new();
        for _ in ["before", "after"] {
            for (copy, (path, text)) in
                (0..40).flat_map(|copy| SAMPLES.map(|sample| (copy, sample)))
            {
                sandbox.write(format!("{copy}/{path}"), mangle(rng, text.as_bytes()));
            }
            sandbox.commit("Test", &[]);
        }
        survive(&sandbox, &["audit HEAD~1..HEAD"]);
        80 * SAMPLES.len()
    });
}
