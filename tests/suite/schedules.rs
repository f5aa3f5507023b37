//! Schedules: the crontab's block, what is skipped, and the real cron.

use std::process::Stdio;

use serde_json::Value;

use crate::support::{
    Background, Ended, PATIENCE, Sandbox, assert_contains, assert_lacks, binary, each, eventually,
    eventually_within, finish,
};

const USER_CRONTAB: &[u8] = b"MAILTO=\"\"\n# caf\xe9\n5 4 * * * backup 100\\%\n";

/// With a stand-in for `crontab`, so that the machine's own is never touched.
fn scheduled(arms: &str, times: &[&str]) -> Sandbox {
    let mut sandbox = Sandbox::driven(&["One"], arms);
    let home = sandbox.aside("50% o'clock");
    sandbox.write(
        home.join("config.toml"),
        sandbox.read(sandbox.home.join(".config/loopdeck/config.toml")),
    );
    sandbox.set_env("LOOPDECK_HOME", home);
    sandbox.script(
        sandbox.aside("bin/crontab"),
        r#"if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat >"$HOME/crontab"; fi"#,
    );
    sandbox.write(sandbox.home.join("crontab"), USER_CRONTAB);
    sandbox
        .loopdeck(&[&["schedule", "add", "70", "Look around"], times].concat())
        .succeeded();
    sandbox
}

fn crontab(sandbox: &Sandbox) -> Vec<u8> {
    std::fs::read(sandbox.home.join("crontab")).unwrap()
}

/// The block's line, as cron would start it.
fn as_cron(sandbox: &Sandbox) -> std::process::Command {
    let text = String::from_utf8_lossy(&crontab(sandbox)).into_owned();
    let line = text
        .lines()
        .find(|line| line.contains("# loopdeck:"))
        .unwrap()
        .splitn(6, ' ')
        .last()
        .unwrap();
    assert!(!line.replace("\\%", "").contains('%'));
    let mut command = std::process::Command::new("/bin/sh");
    command
        .args(["-c", &line.replace("\\%", "%")])
        .env_clear()
        .env("PATH", "/nowhere")
        .current_dir("/");
    command
}

fn tick(sandbox: &Sandbox) -> Value {
    assert_eq!(finish(&mut as_cron(sandbox)).succeeded(), "");
    sandbox.json(&["schedule", "list"])["schedules"][0].clone()
}

#[test]
fn the_block_comes_and_goes_and_the_rest_stays() {
    let sandbox = scheduled("", &["--daily"]);
    sandbox
        .loopdeck(&["schedule", "add", "70", "Look around", "--weekly"])
        .succeeded();
    sandbox
        .loopdeck(&["schedule", "add", "tidy-up", "--cron", "30 2 * * Mon-Fri"])
        .succeeded();
    let listed = sandbox.json(&["schedule", "list"]);
    assert_eq!(
        each(&listed["schedules"], "cron"),
        ["30 2 * * mon-fri", "0 3 * * 1"]
    );
    assert!(crontab(&sandbox).starts_with(USER_CRONTAB));
    assert_eq!(listed["problems"], serde_json::json!([]));
    assert_eq!(
        sandbox
            .loopdeck(&["schedule", "add", "70", "--cron", "0 0 30 2 *"])
            .code,
        2
    );
    sandbox
        .loopdeck(&["schedule", "add", "nothing", "--daily"])
        .refused("there is no loop");
    sandbox
        .loopdeck(&["schedule", "remove", "tidy-up"])
        .succeeded();
    sandbox.loopdeck(&["schedule", "remove", "70"]).succeeded();
    assert_eq!(crontab(&sandbox), USER_CRONTAB);
    sandbox
        .loopdeck(&["schedule", "remove", "70"])
        .refused("no schedule matches");
}

#[test]
fn a_new_time_keeps_the_cap_and_another_repositorys_schedule_is_not_removed_by_its_loop() {
    let mut sandbox = scheduled("", &["--daily", "--max-usd", "3"]);
    sandbox
        .loopdeck(&[
            "schedule",
            "add",
            "70",
            "Look around",
            "--weekly",
            "--check",
            "false",
        ])
        .succeeded();
    let schedule = sandbox.json(&["schedule", "list"])["schedules"][0].clone();
    assert_eq!(
        schedule["options"],
        serde_json::json!({"max-usd": "3", "check": "false"})
    );
    sandbox
        .loopdeck(&["schedule", "add", "tidy-up", "--daily"])
        .succeeded();
    sandbox.git("init -q ../other");
    sandbox.repo = sandbox.aside("other");
    sandbox
        .loopdeck(&["schedule", "remove", "tidy-up"])
        .refused("the shop");
    sandbox
        .loopdeck(&["schedule", "remove", schedule["id"].as_str().unwrap()])
        .exited(0, "the shop");
    sandbox.repo = sandbox.home.clone();
    sandbox
        .loopdeck(&["schedule", "remove", "tidy-up"])
        .succeeded();
    assert_eq!(crontab(&sandbox), USER_CRONTAB);
}

#[test]
fn a_crontab_that_cannot_be_read_is_not_replaced_and_an_agent_schedules_nothing() {
    let mut sandbox = scheduled("", &["--daily"]);
    sandbox.write(sandbox.home.join("crontab"), USER_CRONTAB);
    sandbox
        .loopdeck(&["schedule", "list"])
        .exited(0, "next    never");
    sandbox.script(
        sandbox.aside("bin/crontab"),
        r#"[ "$1" = -l ] && echo denied >&2 && exit 1; cat >"$HOME/crontab""#,
    );
    sandbox
        .loopdeck(&["schedule", "add", "tidy-up", "--daily"])
        .refused("denied");
    sandbox.set_env("CLAUDECODE", "1");
    sandbox
        .loopdeck(&["schedule", "add", "tidy-up", "--daily"])
        .refused("an agent started this");
    assert_eq!(crontab(&sandbox), USER_CRONTAB);
}

#[test]
fn a_run_never_overlaps_itself_or_piles_on_an_undecided_one() {
    let sandbox = scheduled("'maker 1 1') ! first || hold go; work ;;", &["--daily"]);
    let mut console = sandbox.console(120, 24);
    console.see("◷ Look around in ");
    let mut first = Background(as_cron(&sandbox).spawn().unwrap());
    sandbox.holding("go");
    assert_eq!(tick(&sandbox)["skipped"], "its last run was still going");
    sandbox.release("go");
    assert_eq!(first.code(), Some(0));
    assert!(
        tick(&sandbox)["skipped"]
            .as_str()
            .unwrap()
            .ends_with("was waiting at a merge gate")
    );
    console.see("Look around skipped <1m ago: its last run, LOOP-70/");
    console.press("S", "loop    Trial");
    let first_id = sandbox.driven_field("id");
    sandbox.decide(&["approve", "merge/"]).succeeded();
    let last = tick(&sandbox);
    assert!(last["skipped"].is_null(), "{last}");
    assert_ne!(last["last_run"].as_str().unwrap(), first_id, "{last}");
}

#[test]
fn the_days_cap_and_a_missing_agent_are_reasons_to_skip() {
    let sandbox = scheduled(
        r#"maker*) answer PASS Dear. 0.9 ', "cost_usd": 5' ;;"#,
        &["--daily"],
    );
    assert!(tick(&sandbox)["skipped"].is_null());
    sandbox.write("loopdeck.toml", "max_usd_day = 5\n");
    assert_contains(tick(&sandbox)["skipped"].as_str().unwrap(), "$5");
    sandbox.write("loopdeck.toml", "");
    std::fs::remove_file(sandbox.aside("bin/agent")).unwrap();
    assert_contains(tick(&sandbox)["skipped"].as_str().unwrap(), "agent");
    assert_eq!(sandbox.calls("maker").len(), 1);
}

#[test]
#[ignore = "needs Debian's cron and root, for namespaces in which the machine's own crontabs are out of reach"]
fn the_real_cron_starts_a_run_that_ends_at_a_gate_in_the_console() {
    let sandbox = Sandbox::driven(&["One"], "");
    std::os::unix::fs::symlink("/usr/bin/crontab", sandbox.aside("bin/crontab")).unwrap();
    let script = r#"set -e
        for folder in /var/spool/cron/crontabs /etc/cron.d /run; do /bin/mount -t tmpfs none $folder; done
        /bin/mount --bind /dev/null /etc/crontab
        echo '# mine' | crontab -
        "$0" schedule add 70 --cron '* * * * *'
        crontab -l >"$HOME/crontab"
        exec /usr/sbin/cron -f"#;
    let mut cron = sandbox.command("unshare");
    cron.args([
        "--mount",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        script,
        binary(),
    ]);
    let _cron = Background(cron.stdout(Stdio::null()).spawn().unwrap());
    eventually("the crontab", || {
        sandbox
            .read(sandbox.home.join("crontab"))
            .starts_with("# mine\n# >>> loopdeck")
    });
    let console = sandbox.console(100, 24);
    // Cron comes on the minute.
    eventually_within(PATIENCE * 5, "the gate", || {
        console.screen().contains("◆ merge  Trial ")
    });
}

#[test]
fn a_schedule_gives_its_title_to_its_runs() {
    let sandbox = scheduled("", &["--daily", "--title", "Nightly rounds"]);
    let listed = sandbox.loopdeck(&["schedule", "list"]).succeeded();
    assert!(listed.starts_with("Nightly rounds · "), "{listed}");
    assert_eq!(tick(&sandbox)["title"], "Nightly rounds");
    assert_eq!(sandbox.driven_field("title"), "Nightly rounds");
    sandbox
        .loopdeck(&["schedule", "remove", "nightly"])
        .succeeded();
}

fn add_again(sandbox: &Sandbox, options: &[&str]) -> Ended {
    sandbox.loopdeck(
        &[
            &["schedule", "add", "70", "Look around", "--daily"],
            options,
        ]
        .concat(),
    )
}

fn stored(sandbox: &Sandbox) -> String {
    let files = std::fs::read_dir(sandbox.aside("50% o'clock/schedules")).unwrap();
    files
        .map(|file| sandbox.read(file.unwrap().path()))
        .collect()
}

/// It is put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("ghp_{}", "x7Kq2Lm9Zp4Rt6Vw8Yb1Nc3Df5Gh0Js7Ua2E")
}

#[test]
fn a_schedule_keeps_proxies_and_certificates_and_names_what_it_cannot_keep() {
    let arms = r#"maker*) echo "$https_proxy $SSL_CERT_FILE [$HTTP_PROXY]" >"$HOME/seen" ;;"#;
    let mut sandbox = scheduled(arms, &["--daily"]);
    let settings = sandbox.aside("50% o'clock/config.toml");
    let added = "[sandbox]\nenv = [\"DATABASE_URL\"]\n";
    sandbox.write(&settings, sandbox.read(&settings) + added);
    sandbox.set_env("https_proxy", "http://proxy.example:3128");
    sandbox.set_env("SSL_CERT_FILE", "/etc/ours.pem");
    let unkept = [
        "HTTP_PROXY",
        "ANTHROPIC_API_KEY",
        "GEMINI_API_KEY",
        "DATABASE_URL",
        "PIP_INDEX_URL",
        "GH_TOKEN",
        "CI_LOGIN",
    ];
    for name in unkept {
        sandbox.set_env(name, "ann:hunter2@host.example");
    }

    let printed = add_again(&sandbox, &["--if", r#": "$CI_LOGIN""#]).succeeded();

    let (_, warnings) = printed.split_once("Cron will not have").unwrap();
    for name in unkept {
        assert_contains(warnings, name);
    }
    assert_lacks(warnings, "https_proxy");
    assert_lacks(&printed, "hunter2");
    assert_lacks(&stored(&sandbox), "hunter2");
    tick(&sandbox);
    assert_eq!(
        sandbox.read(sandbox.home.join("seen")),
        "http://proxy.example:3128 /etc/ours.pem []\n"
    );
}

#[test]
fn a_condition_decides_and_its_output_is_quoted_cut_and_masked() {
    let line = "cat ../log || exit 1; echo on stderr >&2";
    let sandbox = scheduled("", &["--daily", "--if", line]);
    add_again(&sandbox, &["--max-usd", "3"]).succeeded();

    let unmet = tick(&sandbox);
    assert_eq!(unmet["if"], line);
    assert_eq!(unmet["skipped"], "its condition said no");
    assert_eq!(unmet["if_result"]["exit_code"], 1);
    assert!(unmet["last_run"].is_null());
    let listed = sandbox.loopdeck(&["schedule", "list"]).succeeded();
    assert_contains(&listed, "its condition said no (exit code 1): cat");
    assert_lacks(&listed, "skipped");

    let noise = "noise\n".repeat(400_000);
    let log = format!(
        "first\n{noise}# Rules\n\x1b[31m$(touch ran)\0\n{}\n",
        token()
    );
    sandbox.write(sandbox.aside("log"), log);
    assert!(tick(&sandbox)["skipped"].is_null());
    let prompt = sandbox.prompt("maker 1 1");
    assert_contains(&prompt, "Look around\n");
    assert_contains(
        &prompt,
        "> # Rules\n> $(touch ran)\n> [masked]\n> on stderr",
    );
    assert_lacks(&prompt, "> first");
    assert!(prompt.len() < 30_000, "{}", prompt.len());
    assert_eq!(sandbox.driven_field("title"), "Look around");
    sandbox
        .loopdeck(&["schedule", "list"])
        .exited(0, "said yes");

    let waiting = tick(&sandbox);
    assert!(waiting["if_result"].is_null(), "{waiting}");
    add_again(&sandbox, &["--if", ""]).succeeded();
    assert!(tick(&sandbox)["if"].is_null());
}

#[test]
fn a_condition_that_fails_is_not_taken_for_a_no() {
    let sandbox = scheduled("", &["--daily", "--if", "no-such-program"]);
    let failed = tick(&sandbox);
    assert_eq!(failed["skipped"], "its condition failed with exit code 127");
    assert_contains(&failed["if_result"].to_string(), "no-such-program");

    let settings = sandbox.aside("50% o'clock/config.toml");
    sandbox.write(&settings, sandbox.read(&settings) + "command_seconds = 1\n");
    add_again(&sandbox, &["--if", "sleep 600"]).succeeded();
    assert_contains(&tick(&sandbox)["skipped"].to_string(), "stopped after 1 s");
    assert!(sandbox.calls("maker").is_empty());

    add_again(&sandbox, &["--if", "echo 'open"]).refused("is broken");
    let refusal = add_again(&sandbox, &["--if", &format!("echo {}", token())]).refused("secret");
    assert_lacks(&(refusal + &stored(&sandbox)), &token());
}

#[test]
fn the_manuals_script_starts_a_repair_once_for_each_red_build() {
    let manual = include_str!("../../docs/reference/schedules.md");
    let script = manual.split("#!/bin/sh\n").nth(1).unwrap();
    let sandbox = scheduled("", &["--daily"]);
    sandbox.loopdeck(&["schedule", "remove", "70"]).succeeded();
    sandbox.script(
        sandbox.aside("bin/red-build"),
        script.split("```").next().unwrap(),
    );
    sandbox.script(
        sandbox.aside("bin/gh"),
        r#"case $2 in list) cat "$HOME/red" ;; view) echo "build $3: test_tax failed" ;; esac"#,
    );
    let add = [
        "schedule",
        "add",
        "repair-ci",
        "--daily",
        "--if",
        "red-build",
    ];
    sandbox.loopdeck(&add).succeeded();

    assert_eq!(tick(&sandbox)["if_result"]["exit_code"], 255);
    sandbox.write(sandbox.home.join("red"), "");
    assert_eq!(tick(&sandbox)["skipped"], "its condition said no");
    sandbox.write(sandbox.home.join("red"), "41\n");
    assert!(tick(&sandbox)["skipped"].is_null());
    assert_contains(&sandbox.prompt("maker 1 1"), "> build 41: test_tax failed");
    assert_eq!(sandbox.run("LOOP-54")["title"], "Repair CI");
    sandbox.decide(&["approve", "merge/"]).succeeded();
    assert_eq!(tick(&sandbox)["skipped"], "its condition said no");
}
