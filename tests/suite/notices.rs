//! `notify` runs once for each gate and each failure, with or without a console.

use std::os::unix::net::UnixListener;

use crate::support::{
    Background, Sandbox, artifact, assert_contains, binary, eventually, finish, is_alive,
};

const RECORDER: &str = r#"echo "$LOOPDECK_EVENT|$LOOPDECK_GATE|$1" >>"$HOME/told""#;

fn set_notify(sandbox: &Sandbox, line: &str) {
    let settings = sandbox.read(sandbox.home.join(".config/loopdeck/config.toml"));
    let others = settings.lines().filter(|line| !line.starts_with("notify"));
    let others: Vec<_> = others.collect();
    sandbox.configure(&format!("notify = '{line}'\n{}", others.join("\n")));
}

fn recording(nodes: &[&str], arms: &str) -> Sandbox {
    let sandbox = Sandbox::driven(nodes, arms);
    set_notify(&sandbox, RECORDER);
    sandbox
}

/// Whether a notice of this sandbox is still on its way.
fn is_delivering(sandbox: &Sandbox) -> bool {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter_map(|process| std::fs::read_link(process.path().join("cwd")).ok())
        .any(|folder| folder == sandbox.home)
}

/// Waits for `count` notices and for any more that are on their way, and returns them all.
#[track_caller]
fn told(sandbox: &Sandbox, count: usize) -> Vec<String> {
    let read = || sandbox.read(sandbox.home.join("told"));
    eventually("the notices", || {
        read().lines().count() >= count && !is_delivering(sandbox)
    });
    let lines: Vec<_> = read().lines().map(str::to_owned).collect();
    assert_eq!(lines.len(), count, "{lines:#?}");
    lines
}

fn only_gate(sandbox: &Sandbox) -> String {
    sandbox.status()["gates"][0]["id"].as_str().unwrap().into()
}

#[test]
fn each_gate_of_a_run_is_told_once_without_a_console() {
    let sandbox = recording(&["One\n- Approval: operator"], "");
    assert_eq!(sandbox.drive(&["Fix $(touch it)"]).code, 3);
    let step = only_gate(&sandbox);
    let start = format!("gate|{step}|loopdeck: step gate in the shop: “Fix $(touch it)” (");
    assert_contains(&told(&sandbox, 1)[0], &start);

    sandbox.decide(&["approve", &step]).succeeded();
    sandbox.wait_for_gate("merge");

    let start = format!("gate|{}|loopdeck: merge gate in", only_gate(&sandbox));
    assert_contains(&told(&sandbox, 2)[1], &start);
    assert!(!sandbox.home.join("it").exists());
}

#[test]
fn a_halt_and_a_reached_cap_are_told() {
    let sandbox = recording(&["One"], "maker*) exit 1 ;;");
    assert_eq!(sandbox.drive(&[]).code, 3);
    assert_contains(&told(&sandbox, 1)[0], "loopdeck: halt gate in the shop");

    sandbox.agent(r#"maker*) work; answer PASS Done. 0.9 ', "cost_usd": 2' ;;"#);
    assert_eq!(sandbox.drive(&["--max-usd", "1"]).code, 3);
    assert_contains(&told(&sandbox, 2)[1], "loopdeck: budget gate in the shop");
}

#[test]
fn a_failure_without_work_is_told_and_a_pass_without_work_is_not() {
    let sandbox = recording(&["One"], "maker*) answer PASS Looked. ;;");
    sandbox.commit(
        "Only read",
        &[(
            "loops/LOOP-70-trial.md",
            &sandbox
                .read("loops/LOOP-70-trial.md")
                .replace("branch-mutating", "read-only"),
        )],
    );
    sandbox.drive(&[]).succeeded();
    told(&sandbox, 0);

    sandbox.agent(r#"maker*) answer PASS Looked. ;; judge*) verdict UNMET "it is not so" ;;"#);
    assert_eq!(sandbox.drive(&["--goal", "All is well"]).code, 1);

    assert_eq!(sandbox.gate_kinds(), "");
    assert_contains(
        &told(&sandbox, 1)[0],
        "failure||loopdeck: failure in the shop: “",
    );
}

#[test]
fn a_driver_that_ends_in_an_error_tells_of_it() {
    let sandbox = recording(&["One"], "maker*) hold maker ;;");
    let mut driver = sandbox.drive_behind();
    sandbox.holding("maker");
    let events = sandbox.events_path(&sandbox.driven_field("id"));
    std::fs::remove_file(&events).unwrap();
    std::fs::create_dir(&events).unwrap();

    sandbox.release("maker");

    assert_eq!(driver.code(), Some(1));
    let notice = &told(&sandbox, 1)[0];
    assert_contains(notice, "failure||loopdeck: failure in the shop: LOOP-70/");
    assert_contains(notice, "could not go on: ");
}

#[test]
fn open_consoles_add_no_notice_and_a_stop_is_no_news() {
    let sandbox = recording(&["One", "Two"], "'maker 2 1') first && hold maker ;;");
    let consoles = [sandbox.console(100, 30), sandbox.console(100, 30)];
    let mut driver = sandbox.drive_behind();
    sandbox.holding("maker");
    sandbox.loopdeck(&["stop", "LOOP-70"]).succeeded();
    driver.code();
    sandbox.drive(&["Second"]).succeeded();
    // The consoles come to this gate last, and so have dealt with the others by then.
    sandbox.write(
        "_loopstate/LOOP-02/2026-04-01/AUDIT-ARTIFACT.md",
        artifact("main", "HALTED"),
    );
    let gates = sandbox.gates().len();
    for console in &consoles {
        console.see(&format!("Gates {gates}"));
        let rung = || {
            let output = console.output();
            output.matches('\x07').count() > output.matches("\x1b]0;").count()
        };
        eventually("the bell", rung);
    }

    let mut notices = told(&sandbox, 2);
    notices.sort();
    assert_contains(&notices[0], "halt gate in the shop: LOOP-02/2026-04-01");
    assert_contains(&notices[1], "merge gate in the shop: “Second”");
}

#[test]
fn a_slow_notifier_holds_no_run_and_outlives_the_runs_processes() {
    let asks = format!("maker*) '{}' gate 'May I?' ;;", binary());
    let sandbox = Sandbox::driven(&["One"], &asks);
    let waits =
        r#"echo $$ >"$HOME/holds notify"; until [ -e "$HOME/notify" ]; do sleep 0.02; done"#;
    set_notify(&sandbox, &format!("{waits}; {RECORDER}"));
    let mut driver = sandbox.drive_behind();
    let notifier = sandbox.holding("notify");
    let gate = only_gate(&sandbox);

    sandbox.loopdeck(&["stop", "LOOP-70"]).succeeded();
    driver.code();
    sandbox.agent("");
    sandbox.drive(&[]).succeeded();

    assert!(is_alive(&notifier));
    sandbox.release("notify");
    let notices = told(&sandbox, 2).join("\n");
    assert_contains(
        &notices,
        &format!("gate|{gate}|loopdeck: step gate in the shop: “"),
    );
}

#[test]
fn a_scripts_gate_is_told_once_beside_a_console() {
    let sandbox = recording(&["One"], "");
    let console = sandbox.console(100, 30);
    let asker = sandbox.command(binary()).args(["gate", "Deploy?"]).spawn();
    let _asker = Background(asker.unwrap());
    console.see("Gates 1");

    assert_contains(
        &told(&sandbox, 1)[0],
        "step gate in the shop: main, needs operator approval: Deploy?",
    );
}

#[test]
fn a_failing_notifier_fails_no_run_and_is_found_in_the_log_and_by_doctor() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.loopdeck(&["notify"]).refused("no notify command");
    set_notify(&sandbox, "echo no route >&2; false");
    sandbox.drive(&[]).succeeded();

    let diagnosis = || {
        let report = sandbox.json(&["doctor"]);
        let mut checks = report["checks"].as_array().unwrap().iter();
        checks
            .find(|check| check["name"] == "notify")
            .unwrap()
            .clone()
    };
    eventually("the failure", || diagnosis()["ok"] == false);
    assert_contains(diagnosis()["detail"].as_str().unwrap(), "no route");
    let log = sandbox.read(sandbox.home.join(".local/state/loopdeck/loopdeck.log"));
    assert_contains(&log, "no route; it was to say: loopdeck: merge gate");
    sandbox.loopdeck(&["notify"]).refused("no route");

    set_notify(&sandbox, RECORDER);
    sandbox.loopdeck(&["notify"]).succeeded();
    assert_eq!(diagnosis()["ok"], true);
}

#[test]
fn a_schedules_fault_is_told_once_with_the_desktops_bus_and_a_wait_is_not() {
    let sandbox = recording(&["One"], "");
    set_notify(
        &sandbox,
        r#"echo "$DBUS_SESSION_BUS_ADDRESS $1" >>"$HOME/told""#,
    );
    sandbox.script(
        sandbox.aside("bin/crontab"),
        r#"if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat >"$HOME/crontab"; fi"#,
    );
    sandbox.write(sandbox.home.join("crontab"), "");
    let add = ["schedule", "add", "70", "Look around", "--daily"];
    sandbox.loopdeck(&add).succeeded();
    let _bus = UnixListener::bind(sandbox.aside("bus")).unwrap();
    let crontab = sandbox.read(sandbox.home.join("crontab"));
    let line = crontab.lines().find(|line| line.starts_with("0 3"));
    let command = line.unwrap().splitn(6, ' ').last().unwrap();
    let tick = || {
        let mut cron = std::process::Command::new("/bin/sh");
        cron.args(["-c", command]).env_clear().current_dir("/");
        finish(cron.env("XDG_RUNTIME_DIR", sandbox.aside(""))).succeeded();
    };

    tick();
    tick();
    let bus = sandbox.aside("bus");
    let start = format!("unix:path={} loopdeck: merge gate", bus.display());
    assert_contains(&told(&sandbox, 1)[0], &start);

    let settings = sandbox.read(sandbox.home.join(".config/loopdeck/config.toml"));
    sandbox.configure(&format!("no_such_key = 1\n{settings}"));
    tick();
    tick();
    assert_contains(
        &told(&sandbox, 2)[1],
        "failure in the shop: the schedule “Look around”, could not start: ",
    );
}
