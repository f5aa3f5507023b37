//! Spend, caps and estimates, from files as the agents and compass write them.

use serde_json::json;

use crate::support::{RUN, Sandbox, assert_contains, each};

#[test]
fn each_response_counts_once_across_transcripts_and_compass() {
    let sandbox = Sandbox::new();
    assert!(sandbox.json(&["spend"])["note"].is_string());
    let lines = [
        sandbox.response("a", "main", 100),
        sandbox.response("a", "main", 10_000),
        sandbox.response("b", "main", 10_000),
    ]
    .concat();
    sandbox.write(sandbox.transcript("one"), &lines);
    sandbox.write(
        sandbox.transcript("fork"),
        lines.clone()
            + &sandbox
                .response("c", "main", 10_000)
                .replace("claude-opus-4-5", "unheard-of")
            + "{\"torn",
    );
    let now = chrono::Utc::now().format("%FT%TZ");
    let rows = format!(
        "\u{feff}# title\r\n\r\n\
         {now}\tthe shop\ttask\topus\t0.50\r\n\
         {now}\tother\ttask\tSonnet\t2\r\n\
         2020-01-01T00:00:00Z\tother\told\thaiku\t4\r\n"
    );
    sandbox.write(sandbox.home.join(".compass/spend.tsv"), rows);
    for _ in ["first", "from the cache"] {
        let report = sandbox.json(&["spend", "--today"]);
        assert_eq!(
            report["by_model"],
            json!({"haiku": 0.0, "opus": 0.5, "other": 0.0, "sonnet": 2.0})
        );
        assert_eq!(report["total"], json!(2.5));
        assert_eq!(report["by_repo"], json!({"other": 2.0, "the shop": 0.5}));
        assert!(report["unpriced"]["unheard-of"].as_f64().unwrap() > 0.25);
    }
    sandbox.configure("billing = \"subscription\"\nprices.unheard-of = { input = 0, output = 1 }");
    assert_eq!(sandbox.json(&["spend", "--all"])["total"], 6.51);
    sandbox
        .loopdeck(&["spend", "--all", "--max-usd", "6.51"])
        .exited(0, "list-price equivalents");
    sandbox
        .loopdeck(&["spend", "--all", "--max-usd", "6.5"])
        .exited(2, "OVER_BUDGET");
}

#[test]
fn a_row_of_compass_is_read_or_named() {
    let sandbox = Sandbox::new();
    let rows = [
        "\"shop\"\ta\topus\t\"1.5\"",
        "shop\ta\topus\t5.0E-01",
        "shop\ta\topus\t1.234,50",
        "shop;a;opus;9",
    ];
    sandbox.write(
        sandbox.home.join(".compass/spend.tsv"),
        rows.map(|row| format!("2027-01-01T10:00:00Z\t{row}\n"))
            .concat(),
    );
    let report = sandbox.json(&["spend", "--all"]);
    assert_eq!(report["by_repo"], json!({"shop": 1236.5}));
    assert_eq!(each(&report["problems"], "cause").len(), 1);
}

#[test]
fn a_malformed_cap_is_an_error_wherever_it_stands() {
    for (path, text) in [
        ("../home/.compass/config", "max_usd_day=$5\n"),
        ("../home/.compass/config", "max_usd=5 # five\n"),
        (".compass/policy.conf", "max_usd_day=abc\n"),
        ("loopdeck.toml", "max_usd = -1"),
        ("loopdeck.toml", "max_usd_dya = 1"),
        ("../home/.config/loopdeck/config.toml", "max_usd_day = nan"),
    ] {
        let sandbox = Sandbox::driven(&["One"], "");
        sandbox.write(path, text);
        sandbox.drive(&[]).refused(path.rsplit('/').next().unwrap());
    }
    let mut sandbox = Sandbox::driven(&["One"], "");
    sandbox
        .drive(&["--max-usd", "lots"])
        .refused("not a plain number");
    sandbox.set_env("COMPASS_MAX_USD", "1,5");
    sandbox.drive(&[]).refused("COMPASS_MAX_USD");
    sandbox.loopdeck(&["spend"]).exited(2, "COMPASS_MAX_USD");
    assert!(sandbox.calls("maker").is_empty());
}

#[test]
fn the_days_cap_counts_compass_and_other_runs_and_is_raised_by_key() {
    let sandbox = Sandbox::driven(
        &["One", "Two"],
        r#"maker*) echo >"$LOOPDECK_NODE"; answer PASS Did. 0.9 ', "cost_usd": 3' ;;"#,
    );
    sandbox.write(
        sandbox.home.join(".compass/spend.tsv"),
        format!(
            "{}\tother\ttask\topus\t32\n",
            chrono::Utc::now().format("%FT%TZ")
        ),
    );
    sandbox.drive(&[]).exited(0, "PASS");
    assert_contains(
        &sandbox
            .drive(&[])
            .exited(3, "the day's cap of $40 is reached, at $41.00"),
        "it cost $6.00 last time",
    );
    let mut console = sandbox.console(80, 24);
    console.see("today $41.00/$40");
    console.press("3", "the cap is reached");
    console.press("2", "raise cap");
    console.press("a", "The new cap");
    console.see("enter confirm");
    console.press("50\r", "is now $50");
    console.see("today $44.00/$50");
    sandbox.wait_for_gate("merge merge");
}

#[test]
fn a_watched_run_gets_an_estimate_and_its_agents_pulse() {
    let sandbox = Sandbox::new();
    sandbox.git("switch -qc loop/fix");
    sandbox.write(
        "_loopstate/LOOP-01/2026-03-01/node-1.json",
        "{\"node\": 1, \"summary\": \"Done.\", \"branch\": \"loop/fix\"}",
    );
    let elsewhere = sandbox
        .response("c", "loop/fix", 10_000)
        .replace("the shop", "another");
    sandbox.write(
        sandbox.transcript("one"),
        sandbox.response("a", "loop/fix", 10_000) + &sandbox.response("b", "loop/fix", 10_000),
    );
    sandbox.write(sandbox.transcript("two"), elsewhere);
    let run = sandbox.json(&["show", RUN]);
    assert_eq!(run["cost_usd"], json!(0.5));
    assert_eq!(run["cost_is_estimate"], json!(true));
    assert_eq!(run["last_tool"], json!("Bash cargo test"));
    sandbox.console(100, 30).see("~$0.50");
}
