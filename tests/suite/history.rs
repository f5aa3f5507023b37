//! The history: ledgers as they are really kept, readings, calibration, exports and the screen.

use serde_json::{Value, json};

use crate::support::{ESC, Sandbox, assert_contains, assert_lacks, each};

const LEDGER: &str = "_loopstate/governance-ledger.md";

/// The four forms that public ledgers take.
const FORMS: [&str; 4] = [
    "# Ledger\n\n\
     | date | loop | run_id | verdict | retries | confidence | note |\n\
     |---|---|---|---|--:|--:|---|\n\
     | 2026-07-20 | LOOP-07 | a | PASS | 2 | 0.88 | tidy |\n\
     | 2026-07-21 | LOOP-07 | b | FAIL-WITH-ARTIFACT | | 0.4 | |\n",
    "| Date | Run | Loop verdict | Evidence | Confidence |\n\
     | --- | --- | --- | --- | --- |\n\
     | 2026-07-20 | `LOOP-07/a` | `PASS` | retries=2 | 0.88 |\n\
     | 2026-07-21 | `LOOP-07/b` | `FAIL-WITH-ARTIFACT` | a log | 0.4 |\n",
    "| 2026-07-20 | LOOP-07 | a | PASS | confidence 0.88 | success_rate=1; \
     retry_count=2 | merge pending |\n\
     | 2026-07-21 | LOOP-07 | b | FAIL-WITH-ARTIFACT | retry_count=unavailable; \
     confidence=0.4 |\n",
    "<!--\n\
     date | loop-id | run-id | verdict | summary\n\
     -->\n\
     | date | loop-id | run-id | verdict | summary |\n\
     |-|-|-|-|-|\n\
     | 2026-07-20 | LOOP-07 | a | PASS | confidence 0.88 | retries: 2 |\n\
     | 2026-07-21 | LOOP-07 | b | FAIL-WITH-ARTIFACT | confidence 0.4 |\n",
];

fn with_ledger(text: &str) -> Sandbox {
    let sandbox = Sandbox::bare("shop");
    sandbox.write(LEDGER, text);
    sandbox
}

#[test]
fn every_form_reads_the_same_however_it_is_saved() {
    let savings: [fn(&str) -> String; 7] = [
        str::to_owned,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| {
            text.replace('\n', "\n\n")
                .replace("| 2026-07-21", "| | | |\n| 2026-07-21")
        },
        |text| {
            text.replace("2026-07-20", "20/07/2026")
                .replace("2026-07-21", "21/07/2026")
        },
        |text| {
            text.replace("2026-07-20", "Jul 20, 2026")
                .replace("2026-07-21", "21 July 2026")
        },
        |text| {
            text.replace("2026-07-20", "2026/07/20")
                .replace("2026-07-21", "2026-07-21T09:00:00Z")
        },
        |text| {
            text.replace("2026-07-20", "7/20/2026")
                .replace("2026-07-21", "21.07.2026")
        },
    ];
    for (form, save) in FORMS
        .iter()
        .flat_map(|form| savings.map(|save| (form, save)))
    {
        let found = with_ledger(&save(form)).json(&["history"]);
        let brief = |row: &Value| {
            let [retries, confidence] =
                ["retry_count", "confidence"].map(|name| &row["metrics"][name]);
            json!([
                row["date"],
                row["loop"],
                row["run"],
                row["outcome"],
                retries,
                confidence
            ])
        };
        let rows: Value = found["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(brief)
            .collect();
        let wanted = json!([
            ["2026-07-21", "LOOP-07", "b", "fail", null, 0.4],
            ["2026-07-20", "LOOP-07", "a", "pass", 2.0, 0.88]
        ]);
        assert_eq!(rows, wanted, "{}", save(form));
        assert_eq!(found["problems"], json!([]), "{}", save(form));
    }
}

#[test]
fn a_malformed_row_and_an_ambiguous_date_are_named() {
    let found = with_ledger(&format!(
        "{}| 7 | ? |\n| 03/04/2026 | LOOP-07 | c | PASS | 0 | 0.9 | |\n",
        FORMS[0]
    ))
    .json(&["history"]);
    assert_eq!(
        each(&found["rows"], "date"),
        ["2026-07-21", "2026-07-20", "null"]
    );
    let causes = each(&found["problems"], "cause");
    assert!(causes[0].starts_with("line 7 names no loop"), "{causes:?}");
    assert!(causes[1].contains("either month"), "{causes:?}");
}

#[test]
fn each_reading_has_its_threshold_and_its_rows() {
    for (metric, values, reading, shown_by) in [
        ("retry_count", "0 1 2", "looping", "0 1 2"),
        ("retry_count", "0 - 1 - 2", "looping", "0 2 4"),
        ("retry_count", "0 2 2", "stable", "0 1 2"),
        ("retry_count", "5 3 2 0", "improving", "1 2 3"),
        ("retry_count", "0 9", "too little data", "0 1"),
        ("retry_count", "1 - 2", "too little data", "0 1 2"),
        ("success_rate", "1 1 1 0 0", "degrading", "0 1 2 3 4"),
        ("success_rate", "1 1 1 1 0", "stable", "0 1 2 3 4"),
        ("success_rate", "1 0 1 1 1", "stable", "0 1 2 3 4"),
        ("success_rate", "0 0 0 0", "degrading", "1 2 3"),
        ("success_rate", "0 0 1 1 1", "improving", "0 1 2 3 4"),
        ("false_positive_rate", "5% 10% 20%", "degrading", "0 1 2"),
        ("tokens_spent", "10k 10k 15k 15k", "wasting", "2 3"),
        ("tokens_spent", "10k 10k 15k 14k", "stable", "0 1 2 3"),
        ("tokens_spent", "10k 10k 10k 90k", "stable", "0 1 2 3"),
        ("tokens_spent", "1k 15k 15k", "stable", "0 1 2"),
        ("debate_rounds", "2 2 2", "wasting", "0 1 2"),
        ("rollbacks", "0 1 2", "less reliable", "0 1 2"),
        ("human_overrides", "0 1 3", "less reliable", "0 1 2"),
        ("mttr", "5m 20m 1h", "less reliable", "0 1 2"),
    ] {
        let rows = values
            .split(' ')
            .enumerate()
            .map(|(index, value)| format!("| 2026-07-1{index} | LOOP-07 | {index} | {value} |\n"));
        let found = with_ledger(&format!(
            "| date | loop | run | {metric} |\n{}",
            rows.collect::<String>()
        ))
        .json(&["history"]);
        let summary = &found["loops"][0];
        let runs: Vec<_> = shown_by
            .split(' ')
            .map(|index| format!("LOOP-07/{index}"))
            .collect();
        assert_eq!(summary["reading"], json!(reading), "{metric} {values}");
        assert_eq!(
            summary["signs"][0]["runs"],
            json!(runs),
            "{metric} {values}"
        );
    }
}

/// Three runs that say 0.9: one is approved, one rejected, and one approved and then reverted.
fn decided() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["kept", "refused", "reverted"] {
        sandbox.run_on_branch(
            &format!("loop/{name}"),
            &format!("LOOP-01/{name}"),
            "PASS",
            &[(name, "work\n")],
        );
    }
    sandbox.git("switch -q loop/refused");
    let rows = "| 2026-07-20 | LOOP-01 | refused | PASS | =HYPERLINK(x) <b> |\n\
         | 2026-07-19 | LOOP-02 | lost | FAIL | gone |\n";
    sandbox.commit("Add rows", &[(LEDGER, rows)]);
    sandbox.git("switch -q main");
    sandbox.decide(&["approve", "loop/kept"]).succeeded();
    sandbox
        .decide(&["reject", "loop/refused", "-m", "wrong layer"])
        .succeeded();
    sandbox.decide(&["approve", "loop/reverted"]).succeeded();
    sandbox.git("revert --no-edit -m 1 HEAD");
    sandbox
}

#[test]
fn confidence_is_set_against_what_followed_and_exported_as_text() {
    let sandbox = decided();
    let found = sandbox.json(&["history"]);
    let all = &found["calibration"]["overall"];
    assert_eq!(
        ["runs", "approved", "rejected", "reverted"].map(|name| &all[name]),
        [3, 1, 1, 1]
    );
    assert_eq!(found["rows_without_run"], json!(["LOOP-02/lost"]));
    assert!(each(&found["runs_without_row"], "run").contains(&"kept".into()));
    assert_eq!(
        each(&found["decisions"], "action"),
        ["approve", "reject", "approve"]
    );
    for (filter, run) in [
        (["--loop", "2"], "lost"),
        (["--outcome", "pass"], "refused"),
        (["--until", "2026-07-19"], "lost"),
        (["GONE", "fail"], "lost"),
    ] {
        assert_eq!(
            each(
                &sandbox.json(&[&["history"], &filter[..]].concat())["rows"],
                "run"
            ),
            [run]
        );
    }
    let csv = sandbox.loopdeck(&["history", "--csv"]).succeeded();
    assert!(csv.starts_with("date,loop,run,verdict,outcome,"), "{csv}");
    assert_contains(&csv, ",'=HYPERLINK");
    let markdown = sandbox.loopdeck(&["history", "--markdown"]).succeeded();
    assert_contains(&markdown, "wrong layer");
    assert_lacks(&markdown, " <b>");
}

#[test]
fn the_screen_filters_opens_and_keeps_up() {
    let sandbox = decided();
    let mut console = sandbox.console(80, 24);
    console.press("5", "LOOP-02/lost");
    console.press("/wrong\r", "/wrong · 1");
    console.press("\r", "As it was shown");
    console.see("wrong layer");
    console.press(ESC, "[Timeline]");
    console.press(ESC, "LOOP-02/lost");
    console.press("/outcome:pass until:2026-07-31\r", "· 1");
    console.press("\r", "[Overview]");
    console.press(ESC, "[Timeline]");
    console.press(ESC, "LOOP-02/lost");
    sandbox.write(LEDGER, FORMS[0]);
    console.see("LOOP-07/b");
    console.press("l", "retry_count");
    console.press("l", "too little data");
    console.press("l", "Over 3 decided runs");
}

#[test]
fn work_that_was_merged_and_reverted_by_other_means_has_not_held() {
    for (merge, revert, wanted) in [
        ("merge -q --no-ff --no-edit loop/fix", "status", [1, 0]),
        (
            "merge -q --no-ff --no-edit loop/fix",
            "revert --no-edit -m 1 HEAD",
            [0, 1],
        ),
        (
            "merge -q --no-ff --no-edit loop/fix",
            "revert --no-edit HEAD^2~1",
            [0, 1],
        ),
        (
            "merge -q --squash loop/fix && git commit -qm Squash",
            "revert --no-edit HEAD",
            [0, 1],
        ),
        (
            "merge -q --no-ff --no-edit loop/fix",
            "revert --no-edit -m 1 HEAD && git revert --no-edit HEAD",
            [1, 0],
        ),
    ] {
        let sandbox = Sandbox::finished_run();
        sandbox.git(&format!(
            "{merge} && git branch -qD loop/fix && git {revert}"
        ));
        let found = sandbox.json(&["history"]);
        assert_eq!(
            ["approved", "reverted"].map(|name| &found["calibration"]["overall"][name]),
            wanted,
            "{revert}"
        );
        assert!(
            found["runs_without_row"]
                .as_array()
                .unwrap()
                .iter()
                .all(|run| run["metrics"]["confidence"] == 0.9)
        );
    }
}

#[test]
fn a_ledger_may_grow_at_the_top_link_its_runs_and_spell_a_loop_two_ways() {
    let rows = [
        ("03", "LOOP-7", 0),
        ("03", "LOOP-07", 1),
        ("03", "loop-07", 2),
        ("02", "LOOP-07", 3),
    ];
    let rows = rows.map(|(day, name, retries)| {
        format!("| 2026-07-{day} | {name} | [r{retries}](x/y) | {retries} |\n")
    });
    let sandbox = with_ledger(&format!(
        "| date | loop | run | retries |\n{}",
        rows.concat()
    ));
    let found = sandbox.json(&["history", "loop:7"]);
    assert_eq!(each(&found["loops"], "reading"), ["improving"]);
    assert_eq!(each(&found["rows"], "run")[0], "r0");
    assert_eq!(
        sandbox.json(&["history", "outcome:nonsense"])["rows"],
        json!([])
    );
}

#[test]
fn runs_that_the_operator_stopped_are_no_failures() {
    // Earlier versions wrote 0% for a stopped run.
    let mut ledger = "| date | loop | run | verdict | success_rate |\n".to_owned();
    for day in 0..6 {
        let ending = if day < 3 {
            "PASS | 100%"
        } else {
            "HALTED-Stopped | 0%"
        };
        ledger += &format!("| 2026-07-1{day} | LOOP-07 | {day} | {ending} |\n");
    }
    let found = with_ledger(&ledger).json(&["history"]);
    assert_eq!(found["loops"][0]["reading"], "stable");
    assert!(found["rows"][0]["metrics"]["success_rate"].is_null());

    let sandbox = Sandbox::driven(&["One"], "'maker 1 1') hold one ;;");
    let _driver = sandbox.drive_behind();
    sandbox.holding("one");
    sandbox.loopdeck(&["stop", "LOOP-70"]).succeeded();
    assert_eq!(sandbox.metric("success_rate"), "n/a");
    assert_contains(&sandbox.loopdeck(&["history"]).succeeded(), "was stopped");
}
