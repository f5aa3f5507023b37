//! A run's title, wherever the run is named, and the task on standard input.

use crate::support::{Ended, LOOP, Sandbox, assert_contains, assert_lacks, binary, each, finish};

const TITLES: [&str; 5] = [
    "Coupons are off by 100x",
    "Fix the rounding of refunds",
    "Fix the rounding of the tax",
    "Empty baskets crash the till",
    "Name the currency on receipts",
];

fn handle(sandbox: &Sandbox, title: &str) -> String {
    let run = sandbox.json(&["show", title]);
    let id = run["id"].as_str().unwrap();
    id.rsplit('-').next().unwrap().to_owned()
}

fn drive_with_input(sandbox: &Sandbox, input: &[u8]) -> Ended {
    let path = sandbox.aside("input");
    sandbox.write(&path, input);
    let script = r#"exec "$0" run "$1" - <"$2""#;
    let mut command = sandbox.command("sh");
    finish(command.args(["-c", script, binary(), LOOP]).arg(path))
}

#[test]
fn five_waiting_runs_are_told_apart_and_found_by_their_titles() {
    let sandbox = Sandbox::driven(
        &["Change"],
        "maker*) echo work >$$.txt; answer PASS Done. ;;",
    );
    for title in TITLES {
        sandbox
            .drive(&[&format!("{title}\n\nMore words.")])
            .succeeded();
    }
    let names = TITLES.map(|title| format!("{title} {}", handle(&sandbox, title)));

    let status = sandbox.loopdeck(&["status"]).succeeded();
    let history = sandbox.loopdeck(&["history"]).succeeded();
    for name in &names {
        assert_eq!(status.matches(name).count(), 2, "{status}");
        assert_contains(&history, name);
    }
    let mut console = sandbox.console(80, 24);
    for (key, landmark) in [("1", "Runs ─"), ("2", "Safe to merge"), ("5", "Timeline")] {
        console.press(key, landmark);
        console.wait("all five titles", |screen| {
            names.iter().all(|name| screen.contains(name))
        });
    }
    console.press("1/basket\r", "/basket · 1");
    console.see_no("Coupons");

    let refusal = sandbox
        .loopdeck(&["show", "ROUNDING"])
        .refused("2 runs match");
    assert_contains(&refusal, "Fix the rounding of the tax");
    sandbox.decide(&["approve", "of the tax"]).succeeded();
    let waiting = each(&sandbox.status()["gates"], "title");
    assert_eq!(waiting.len(), 4);
    assert!(!waiting.iter().any(|title| title == TITLES[2]));
}

#[test]
fn a_whole_title_wins_over_a_longer_one_that_holds_it() {
    let sandbox = Sandbox::driven(&["Change"], "");
    sandbox.drive(&["Mend the till"]).succeeded();
    sandbox.drive(&["Mend the till again"]).succeeded();
    let run = sandbox.json(&["show", "mend the till"]);
    assert_eq!(run["title"], "Mend the till");
}

#[test]
fn a_given_title_reaches_the_output_the_records_and_the_exports_as_text() {
    let sandbox = Sandbox::driven(
        &["Change"],
        r#"'maker 1 1') work; answer PASS Done. 0.9 ', "cost_usd": 0.25' ;;"#,
    );
    let output = sandbox
        .drive(&["A long story", "--title", "=SUM(1) | *now*\x1b[2J"])
        .succeeded();
    let title = "=SUM(1) | *now* [2J";
    assert!(output.starts_with(&format!("“{title}”\n")), "{output}");
    let handle = handle(&sandbox, "SUM");
    assert_contains(&output, &format!("“{title}” ({handle}) passed.\nPASS: "));

    assert_eq!(sandbox.driven_field("title"), title);
    assert_eq!(sandbox.json(&["history"])["rows"][0]["title"], title);
    let escaped = r"=SUM(1) \| \*now\* \[2J";
    assert_contains(&sandbox.record("AUDIT-ARTIFACT.md"), escaped);
    let print = |args: &[&str]| sandbox.loopdeck(args).succeeded();
    assert_contains(&print(&["history", "--markdown"]), escaped);
    assert_contains(&print(&["history", "--csv"]), &format!(",'{title}\n"));
    assert_contains(&print(&["history", "*now*"]), &handle);

    let name = format!("{title} {handle}");
    assert_contains(&print(&["spend"]), &name);
    let mut console = sandbox.console(80, 40);
    console.press("3", "By run");
    console.see(&name);
}

#[test]
fn a_watched_run_keeps_its_id() {
    let sandbox = Sandbox::finished_run();
    let status = sandbox.status();
    assert!(status["runs"][0]["title"].is_null());
    assert!(status["gates"][0]["title"].is_null());
    let id = status["runs"][0]["id"].as_str().unwrap();
    assert_contains(&sandbox.loopdeck(&["status"]).succeeded(), id);
}

#[test]
fn the_task_is_read_from_standard_input() {
    let sandbox = Sandbox::driven(&["Change"], "");
    let input = "\u{feff}\r\n# Mend the till\r\n\r\n\tIt drops cents.\r\n";
    drive_with_input(&sandbox, input.as_bytes()).succeeded();
    assert_eq!(sandbox.driven_field("title"), "Mend the till");
    let prompt = sandbox.prompt("maker 1 1");
    assert_contains(&prompt, "Mend the till\n\n\tIt drops cents.");
    assert_lacks(&prompt, "\r");
    assert_lacks(&prompt, "\u{feff}");
}

#[test]
fn input_that_is_no_task_starts_no_run() {
    let sandbox = Sandbox::driven(&["Change"], "");
    drive_with_input(&sandbox, b"\xef\xbb\xbf \r\n").refused("standard input is empty");
    drive_with_input(&sandbox, b"a\0b").refused("not text");
    drive_with_input(&sandbox, b"caf\xe9").refused("not text");
    drive_with_input(&sandbox, &[b'x'; 100_001]).refused("over 100000 bytes");
    drive_with_input(&sandbox, &vec![b'x'; 2 << 20]).refused("too long");
    assert!(each(&sandbox.status()["runs"], "id").is_empty());
}

#[test]
fn a_step_waits_in_plain_words_and_lists_as_rejected_once_it_is() {
    let sandbox = Sandbox::driven(&["Deploy\n- Approval: operator"], "");
    let output = sandbox
        .drive(&["Ship it"])
        .exited(3, "waits for your approval.");
    assert_contains(&output, "\nHALTED-Approval: ");
    for args in [&["show", "Ship it"][..], &["history"]] {
        let text = sandbox.loopdeck(args).succeeded();
        assert_contains(&text.to_lowercase(), "waits for your approval");
        assert_lacks(&text, "HALTED");
    }

    sandbox
        .decide(&["reject", "Ship it", "-m", "Not today"])
        .succeeded();
    for args in [&["status"][..], &["show", "Ship it"], &["history"]] {
        let text = sandbox.loopdeck(args).succeeded().to_lowercase();
        assert_contains(&text, "rejected");
        assert_lacks(&text, "asks you");
        assert_lacks(&text, "waits for you ");
        assert_lacks(&text, "waits for your");
    }
    assert_eq!(sandbox.driven_field("verdict"), "HALTED-Approval");
}
