//! Every other command and screen, at the usual size and at ten times that. None may grow faster
//! than its input.

use std::time::{Duration, Instant};

use crate::support::{ESC, Pty, Sandbox, binary, loop_text};
use crate::{SIZE, Table, inputs, percentile, settled};

const WAITING: &str = "2026-12-31-waiting";

/// For each `size`: 100 runs, 10 RLCR runs of 5 rounds, 10 loop files, 5 schedules, and a diff of
/// 500 lines.
fn repository(size: usize) -> Sandbox {
    let sandbox = inputs::repository(100 * size, 500 * size);
    for index in 0..10 * size {
        let write = |name: &str, text: String| {
            sandbox.write(
                format!(
                    ".humanize/rlcr/2026-03-01_10-{:02}-{:02}/{name}",
                    index / 60,
                    index % 60
                ),
                text,
            )
        };
        write(
            "complete-state.md",
            "---\ncurrent_round: 4\nreview_started: true\n---\n".into(),
        );
        for round in 0..5 {
            write(
                &format!("round-{round}-summary.md"),
                inputs::prose(index + round, 400),
            );
            write(
                &format!("round-{round}-review-result.md"),
                format!("## Mainline Gaps\n1. {}\n", inputs::prose(round, 400)),
            );
        }
        let text = loop_text(&["Look", "Change", "Finish"], "")
            .replace("LOOP-70", &format!("LOOP-{}", 100 + index));
        sandbox.write(format!("loops/LOOP-{}-trial.md", 100 + index), text);
    }
    sandbox.commit("Add the loops", &[("loopdeck.toml", "check = \"true\"\n")]);
    let crontab = r#"if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat >"$HOME/crontab"; fi"#;
    sandbox.script(sandbox.aside("bin/crontab"), crontab);
    sandbox.write(sandbox.home.join("crontab"), "");
    for task in 0..5 * size {
        sandbox
            .loopdeck(&["schedule", "add", "tidy-up", &task.to_string(), "--daily"])
            .succeeded();
    }
    sandbox
}

/// From its start to its end, saying yes where it asks.
fn command(sandbox: &Sandbox, line: &str) -> Duration {
    let started = Instant::now();
    sandbox
        .decide(&line.split(' ').collect::<Vec<_>>())
        .succeeded();
    started.elapsed()
}

fn row(table: &mut Table, what: &str, samples: &[[Duration; 2]]) {
    let [usual, tenfold] =
        [0, 1].map(|index| percentile(samples.iter().map(|sample| sample[index]), 0.5));
    table.row(what, tenfold, "a tenth of the size", usual, "ms", 10.0);
}

pub fn rows(table: &mut Table) {
    let both = [1, 10].map(repository);
    reading_commands(table, &both);
    deciding_commands(table, &both);
    first_openings(table, &both);
    many_repositories(table);
}

fn reading_commands(table: &mut Table, both: &[Sandbox; 2]) {
    let show = format!("show {WAITING}");
    let check = format!("check {WAITING}");
    let alone = [
        "status",
        &show,
        "show merge/",
        "history",
        "loops",
        "validate loops",
        "schedule list",
        "doctor",
    ];
    for line in alone.into_iter().chain([&*check, "completions zsh", "man"]) {
        let samples: Vec<_> = (0..9)
            .map(|_| both.each_ref().map(|sandbox| command(sandbox, line)))
            .collect();
        row(
            table,
            &format!(
                "`{}`",
                line.replace(WAITING, "RUN").replace("merge/", "GATE")
            ),
            &samples,
        );
    }
}

fn deciding_commands(table: &mut Table, both: &[Sandbox; 2]) {
    let roll_back = format!("rollback {WAITING} --to {{}}");
    for (name, line) in [
        ("approve", "approve merge/"),
        ("reject", "reject merge/ -m No"),
        ("rollback", &roll_back),
    ] {
        let pair = |sandbox: &Sandbox| {
            [
                command(sandbox, &line.replace("{}", &sandbox.tip("loop/waiting~2"))),
                command(sandbox, "undo"),
            ]
        };
        let samples: Vec<_> = (0..9).map(|_| both.each_ref().map(pair)).collect();
        for (index, what) in [format!("`{name}`"), "Its `undo`".into()]
            .into_iter()
            .enumerate()
        {
            row(
                table,
                &what,
                &samples
                    .iter()
                    .map(|sample| [sample[0][index], sample[1][index]])
                    .collect::<Vec<_>>(),
            );
        }
    }
}

fn first_openings(table: &mut Table, both: &[Sandbox; 2]) {
    let screens = [
        ("Gates, with its brief", "2", "What changed · 1 file"),
        ("Budget", "3", "Last 30 days"),
        ("Digest", "4", "behind"),
        ("History", "5", "Rejected"),
        ("A diff", "2d", "step_1("),
        ("The launcher", "n", "Fix a bug"),
        ("Meanwhile", "W", "Since "),
        ("Schedules", "S", "next "),
    ];
    let open_all = |sandbox: &Sandbox| {
        let mut console = settled(sandbox);
        screens.map(|(_, keys, shows)| {
            let sent = Instant::now();
            console.send(keys);
            let took = console.see(shows) - sent;
            console.send(ESC);
            std::thread::sleep(Duration::from_millis(100));
            console.press("1", "Waiting for you");
            took
        })
    };
    let samples: Vec<_> = (0..5).map(|_| both.each_ref().map(open_all)).collect();
    for (index, (name, ..)) in screens.into_iter().enumerate() {
        row(
            table,
            &format!("First opening: {name}"),
            &samples
                .iter()
                .map(|sample| [sample[0][index], sample[1][index]])
                .collect::<Vec<_>>(),
        );
    }
}

fn many_repositories(table: &mut Table) {
    let many: Vec<_> = (0..30).map(|_| inputs::repository(100, 50)).collect();
    let open = |count: usize| {
        let folders: Vec<_> = many[..count]
            .iter()
            .map(|sandbox| sandbox.repo.to_str().unwrap())
            .collect();
        let console = Pty::start(&many[0], binary(), &folders, SIZE.0, SIZE.1);
        let all = [format!("Runs {}", 101 * count), format!("Gates {count}")];
        console.wait("every run", |screen| {
            all.iter().all(|text| screen.contains(text))
        }) - console.started
    };
    row(
        table,
        "First full frame, 30 repositories",
        &(0..9).map(|_| [3, 30].map(open)).collect::<Vec<_>>(),
    );
}
