//! Times the real binary beside its peers: see docs/benchmarks.md. Linux only, and it needs
//! `lazygit` and `ccusage` on PATH. A word after `--` picks the rows whose names hold it.
#![allow(clippy::unwrap_used)]

mod inputs;
mod kernel;
mod many;
mod reading;
mod rest;
mod review;
mod room;
mod spend;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::cell::LazyCell;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use support::{Pty, Sandbox, binary, checkpoint, memory};

const SIZE: (u16, u16) = (160, 45);
const IDLE: Duration = Duration::from_secs(90);

#[derive(Default)]
struct Table {
    missed: usize,
}

impl Table {
    fn row(
        &mut self,
        what: &str,
        measured: f64,
        against: &str,
        peer: f64,
        unit: &str,
        target: f64,
    ) {
        let ratio = measured / peer;
        let is_met = measured <= peer * target;
        self.missed += usize::from(!is_met);
        let show = |value: f64| {
            let decimals = if value < 1.0 {
                3
            } else if value < 100.0 {
                1
            } else {
                0
            };
            format!("{value:.decimals$} {unit}")
        };
        println!(
            "| {what} | {} | {against} | {} | {ratio:.3} | ≤ {target} {} |",
            show(measured),
            show(peer),
            if is_met { "met" } else { "MISSED" }
        );
    }
}

/// In milliseconds.
fn percentile(times: impl Iterator<Item = Duration>, part: f64) -> f64 {
    let mut times: Vec<_> = times.collect();
    times.sort();
    times[((times.len() as f64 * part).ceil() as usize).max(1) - 1].as_secs_f64() * 1e3
}

/// Of commands that take turns, in milliseconds. One may find something, and so exit with 1.
fn medians<const N: usize>(times: usize, mut commands: [Command; N]) -> [f64; N] {
    let time = |command: &mut Command| {
        let started = Instant::now();
        assert!(matches!(
            command.stdout(Stdio::null()).status().unwrap().code(),
            Some(0 | 1)
        ));
        started.elapsed()
    };
    let samples: Vec<_> = (0..times).map(|_| commands.each_mut().map(time)).collect();
    std::array::from_fn(|index| percentile(samples.iter().map(|sample| sample[index]), 0.5))
}

fn lazygit() -> PathBuf {
    which::which("lazygit").expect("lazygit must be on PATH")
}

fn open(sandbox: &Sandbox, program: &Path) -> Pty {
    Pty::start(sandbox, program, &[], SIZE.0, SIZE.1)
}

fn settled(sandbox: &Sandbox) -> Pty {
    let console = sandbox.console(SIZE.0, SIZE.1);
    // The watches are set after the first full frame.
    sleep(Duration::from_secs(2));
    console
}

fn first_frame(table: &mut Table, small: &Sandbox, large: &Sandbox) {
    let time = |sandbox, program: &Path, texts: &[&str]| {
        let pty = open(sandbox, program);
        pty.wait("the first frame", |screen| {
            texts.iter().all(|text| screen.contains(text))
        }) - pty.started
    };
    let loopdeck = Path::new(binary());
    let samples: Vec<_> = (0..31)
        .map(|_| {
            [
                time(small, loopdeck, &["Runs 101", "Gates 1", "q quit"]),
                time(small, &lazygit(), &["Commits", "Record the runs"]),
                time(large, loopdeck, &["q quit"]),
                time(small, &lazygit(), &["Commits"]),
            ]
        })
        .collect();
    let median = |index: usize| percentile(samples.iter().map(|sample| sample[index]), 0.5);
    let filled = |texts| percentile((0..9).map(|_| time(large, loopdeck, texts)), 0.5);
    let first_runs = filled(&["LOOP-"]);
    let all = filled(&["Runs 10001", "Gates 1"]);
    table.row(
        "First full frame, 100 runs",
        median(0),
        "lazygit's first frame with commits",
        median(1),
        "ms",
        0.5,
    );
    table.row(
        "First frame, 10,000 runs",
        median(2),
        "lazygit's first, empty frame",
        median(3),
        "ms",
        0.5,
    );
    println!("| Its first runs, and then all of them | {first_runs:.0} ms, {all:.0} ms | | | | |");
}

fn file_to_screen(table: &mut Table, sandbox: &Sandbox, runs: &str) {
    const POLL: Duration = Duration::from_millis(500);
    let path = sandbox
        .repo
        .join("_loopstate/LOOP-01/2027-01-01-live/node-1.json");
    sandbox.write(&path, checkpoint(1));
    let console = settled(sandbox);
    let (polled, polls) = std::sync::mpsc::channel();
    let file = path.clone();
    std::thread::spawn(move || {
        while fs::read(&file).is_ok() && polled.send(Instant::now()).is_ok() {
            sleep(POLL)
        }
    });
    let samples: Vec<_> = (0..500_u64)
        .map(|index| {
            sleep(Duration::from_millis(23 + index % 17));
            let written = Instant::now();
            fs::write(&path, format!("{{\"summary\": \"Write {index}.\"}}")).unwrap();
            (written, console.see(&format!("Write {index}.")) - written)
        })
        .collect();
    sleep(POLL * 2);
    let polls: Vec<_> = polls.try_iter().collect();
    let by_poll = samples
        .iter()
        .map(|(written, _)| polls[polls.partition_point(|poll| poll < written)] - *written);
    let measured = percentile(samples.iter().map(|(_, took)| *took), 0.99);
    table.row(
        &format!("File written to screen, p99, {runs} runs"),
        measured,
        "a 0.5 s poll",
        percentile(by_poll, 0.99),
        "ms",
        0.02,
    );
    fs::remove_dir_all(path.parent().unwrap()).unwrap();
}

/// The p99 of each console, which take turns so that the machine's noise falls on all alike.
fn key_to_frame<const N: usize>(
    consoles: &mut [Pty; N],
    key: impl Fn(usize, usize) -> &'static str,
) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    for turn in 0..2_000 {
        for (index, console) in consoles.iter_mut().enumerate() {
            sleep(Duration::from_millis(2));
            let before = console.seen().bytes.len();
            let sent = Instant::now();
            console.send(key(index, turn));
            samples[index]
                .push(console.wait_until("a frame", |seen| seen.bytes.len() > before) - sent);
        }
    }
    samples.map(|times| percentile(times.into_iter(), 0.99))
}

fn keys(table: &mut Table, large: &Sandbox) {
    let tiny = inputs::repository(9, 10);
    let mut consoles = [settled(&tiny), settled(large), settled(large)];
    consoles[2].press("d", "step_1(");
    // The short list goes down and up; the others only go down, into rows not yet seen.
    let [few, many, diff] = key_to_frame(&mut consoles, |index, turn| {
        if index == 0 && turn / 9 % 2 == 1 {
            "k"
        } else {
            "j"
        }
    });
    table.row(
        "Key to frame, p99: `j`, 10,000 runs",
        many,
        "10 runs",
        few,
        "ms",
        2.0,
    );
    table.row(
        "Key to frame, p99: `j`, 50,000-line diff",
        diff,
        "10 runs",
        few,
        "ms",
        2.0,
    );
    let [few, many, _] = consoles;
    let mut consoles = [few, many];
    for console in &mut consoles {
        console.press("/", "esc clear");
    }
    let [few, many] = key_to_frame(&mut consoles, |_, turn| {
        ["f", "a", "i", "l", "\x7f", "\x7f", "\x7f", "\x7f"][turn % 8]
    });
    table.row(
        "Key to frame, p99: typing a filter, 10,000 runs",
        many,
        "10 runs",
        few,
        "ms",
        2.0,
    );
}

/// Seconds on a CPU, of all threads and of the children that have ended.
fn cpu(pid: u32) -> f64 {
    let field = |text: &str, index: usize| {
        text.split_whitespace()
            .nth(index)
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let nanoseconds: f64 = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok())
        .map(|stat| field(&stat, 0))
        .sum();
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    nanoseconds / 1e9 + (field(&stat, 15) + field(&stat, 16)) / 100.0
}

fn idle(table: &mut Table, sandbox: &Sandbox) {
    let both = [open(sandbox, &lazygit()), settled(sandbox)];
    let before = both.each_ref().map(|pty| cpu(pty.pid()));
    sleep(IDLE);
    let [peer, measured] =
        [0, 1].map(|index| (cpu(both[index].pid()) - before[index]) / IDLE.as_secs_f64() * 100.0);
    table.row("Idle CPU, 100 runs", measured, "lazygit", peer, "%", 0.25);
    table.row(
        "Idle memory, 100 runs",
        memory(both[1].pid(), "VmRSS:"),
        "lazygit",
        memory(both[0].pid(), "VmRSS:"),
        "MiB",
        0.5,
    );
}

fn status(table: &mut Table, sandbox: &Sandbox) {
    let status = || {
        let mut command = sandbox.command(binary());
        command.args(["status", "--json"]);
        command
    };
    let mut find = sandbox.command("find");
    find.args(["_loopstate", "-type", "f", "-exec", "cat", "{}", "+"]);
    let [took, found] = medians(9, [status(), find]);
    table.row(
        "`status --json`, 10,000 runs",
        took,
        "`find … -exec cat {} +`",
        found,
        "ms",
        0.5,
    );
    // While it waits for us to read its output, its peak is behind it.
    let mut child = status().stdout(Stdio::piped()).spawn().unwrap();
    let mut output = child.stdout.take().unwrap();
    output.read_exact(&mut [0]).unwrap();
    table.row(
        "Its peak memory",
        memory(child.id(), "VmHWM:"),
        "the limit",
        200.0,
        "MiB",
        1.0,
    );
    drop(output);
    child.wait().unwrap();
}

fn main() -> ExitCode {
    let picked: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let wants = |name: &str| picked.is_empty() || picked.iter().any(|word| name.contains(word));
    let small = LazyCell::new(|| inputs::repository(100, 50));
    let large = LazyCell::new(|| inputs::repository(10_000, 50_000));
    let mut table = Table::default();
    println!(
        "| What | loopdeck | Against | Its figure | Ratio | Target |\n|---|---|---|---|---|---|"
    );
    if wants("frame") {
        first_frame(&mut table, &small, &large);
    }
    if wants("file") {
        file_to_screen(&mut table, &small, "100");
        file_to_screen(&mut table, &large, "10,000");
    }
    if wants("keys") {
        keys(&mut table, &large);
    }
    if wants("idle") {
        idle(&mut table, &small);
    }
    if wants("status") {
        status(&mut table, &large);
    }
    if wants("spend") {
        spend::spend(&mut table);
    }
    if wants("hook") {
        spend::hook(&mut table);
    }
    if wants("kernel") {
        kernel::rows(&mut table);
    }
    let others: [(_, fn(&mut Table)); 7] = [
        ("audit", reading::audit),
        ("digest", reading::digest),
        ("history", reading::history),
        ("room", room::rows),
        ("review", review::rows),
        ("many", many::rows),
        ("rest", rest::rows),
    ];
    for (name, rows) in others {
        if wants(name) {
            rows(&mut table);
        }
    }
    ExitCode::from(u8::from(table.missed > 0))
}
