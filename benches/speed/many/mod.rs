//! What a long history and a long queue add to starting a run, to a tool gate and to `approve`.

mod history;

use std::fs::{self, File};
use std::io::{BufReader, Seek, SeekFrom};
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::support::mock::{Step, run};
use super::support::{LOOP, PATIENCE, Sandbox, eventually, eventually_within};
use super::{Table, percentile};
use history::INSTANT_AGENTS;

const SIZES: [(usize, &str); 2] = [(10, "10"), (1_000, "1,000")];
const SAMPLES: usize = 11;

/// The time of each run's first agent call, oldest first, with the run's id.
fn first_calls(sandbox: &Sandbox) -> Vec<(String, SystemTime)> {
    let mut calls = Vec::new();
    for line in sandbox.read(sandbox.home.join("first calls")).lines() {
        let (id, nanos) = line.split_once(' ').unwrap();
        let since_epoch = Duration::from_nanos(nanos.parse().unwrap());
        calls.push((id.to_owned(), SystemTime::UNIX_EPOCH + since_epoch));
    }
    calls
}

/// Drives a run, and returns the time until its first agent call.
fn start(sandbox: &Sandbox, index: usize) -> Duration {
    let task = format!("Timed {index}");
    let started = SystemTime::now();
    sandbox
        .drive(&[&[&*task], &INSTANT_AGENTS[..]].concat())
        .succeeded();
    let (_, called) = first_calls(sandbox).pop().unwrap();
    called.duration_since(started).unwrap()
}

fn approve(sandbox: &Sandbox, name: &str) -> Duration {
    let started = Instant::now();
    sandbox.decide(&["approve", name]).succeeded();
    started.elapsed()
}

/// Approves one of the runs that `start` has driven, once its merge has been checked.
fn approve_merge(sandbox: &Sandbox, index: usize) -> Duration {
    let (id, _) = first_calls(sandbox).swap_remove(history::DRIVEN_RUNS + index);
    sandbox.loopdeck(&["check", "--quick", &id]).succeeded();
    approve(sandbox, &id)
}

/// A repository in which Claude Code asks for a push whenever it is told to.
struct Pusher {
    sandbox: Sandbox,
    /// The mock says here that the agent waits for a response.
    is_waiting: mpsc::Receiver<()>,
    next_step: mpsc::Sender<Step>,
}

impl Pusher {
    fn after(runs: usize) -> Self {
        let (waits, is_waiting) = mpsc::channel();
        let (next_step, steps) = mpsc::channel();
        let steps = std::sync::Mutex::new(steps);
        let sandbox = history::repository(runs, move |_, _| {
            waits.send(()).unwrap();
            steps.lock().unwrap().recv().unwrap_or(Step::Answer)
        });
        sandbox.git("init -q --bare ../remote && git remote add origin \"$PWD/../remote\"");
        Self {
            sandbox,
            is_waiting,
            next_step,
        }
    }

    fn wait_for_agent(&self) {
        self.is_waiting.recv_timeout(PATIENCE).unwrap();
    }

    /// Returns the time from the model's response to the agent's next request. Then come two parts
    /// of that: until the gate is open, and its approval.
    fn pass_tool_gate(&self, index: usize) -> [Duration; 3] {
        let mut journal = &File::open(self.sandbox.journal_path()).unwrap();
        let length = move || journal.metadata().unwrap().len();
        let length_before = length();
        let push = run(&format!("git push origin HEAD:refs/heads/try-{index}"));
        let started = Instant::now();
        self.next_step.send(push).unwrap();
        while length() == length_before {
            assert!(started.elapsed() < PATIENCE, "no gate was raised");
            std::thread::sleep(Duration::from_micros(200));
        }
        let raising = started.elapsed();

        let mut ask = Value::Null;
        eventually("the gate's line", || {
            journal.seek(SeekFrom::Start(length_before)).unwrap();
            ask = serde_json::from_reader(BufReader::new(journal)).unwrap_or_default();
            ask["type"] == "ask"
        });
        let [run, id] = ["run", "id"].map(|field| ask[field].as_str().unwrap());
        let approving = approve(&self.sandbox, &format!("tool/{run}@{id}"));
        self.wait_for_agent();
        [started.elapsed(), raising, approving]
    }
}

fn medians(samples: impl Iterator<Item = [Duration; 2]>) -> [f64; 2] {
    let samples: Vec<_> = samples.collect();
    [0, 1].map(|size| percentile(samples.iter().map(|both| both[size]), 0.5))
}

/// Adds a row for something that was timed after few runs and after many, in turns.
fn compare(table: &mut Table, what: &str, samples: impl Iterator<Item = [Duration; 2]>) {
    let [few, many] = medians(samples);
    let what = format!("{what}, after 1,000 driven runs");
    table.row(&what, many, "after 10", few, "ms", 1.5);
}

/// Checks that the copies read as decided runs, and returns the milliseconds that reading took.
fn status(sandbox: &Sandbox, runs: usize) -> f64 {
    let started = Instant::now();
    let status = sandbox.status();
    let took = started.elapsed();
    let count = |field: &str| status[field].as_array().unwrap().len();
    assert_eq!(["runs", "gates", "problems"].map(count), [runs, 0, 0]);
    took.as_secs_f64() * 1e3
}

fn history_rows(table: &mut Table) {
    let pushers = SIZES.map(|(runs, _)| Pusher::after(runs));
    let sandboxes = pushers.each_ref().map(|pusher| &pusher.sandbox);
    let [few, many] = [0, 1].map(|size| status(sandboxes[size], SIZES[size].0));
    let ratio = many / few;
    println!(
        "| `status`, after 1,000 driven runs | {many:.0} ms | after 10 | {few:.1} ms | {ratio:.0} | |"
    );
    let starts = (0..SAMPLES).map(|index| sandboxes.map(|sandbox| start(sandbox, index)));
    compare(table, "Starting a run", starts);
    let merges = (0..SAMPLES).map(|index| sandboxes.map(|sandbox| approve_merge(sandbox, index)));
    compare(table, "`approve` of a merge", merges);

    let args = ["run", LOOP, "Push", "--agent=claude", "--reviewer=instant"];
    let mut drivers = sandboxes.map(|sandbox| sandbox.start(&args));
    for pusher in &pushers {
        pusher.wait_for_agent();
    }
    let gates: Vec<_> = (0..SAMPLES)
        .map(|index| {
            pushers
                .each_ref()
                .map(|pusher| pusher.pass_tool_gate(index))
        })
        .collect();
    let times = |part: usize| gates.iter().map(move |both| both.map(|gate| gate[part]));
    compare(table, "A tool gate", times(0));
    for (part, what) in [(1, "raising it"), (2, "its `approve`")] {
        let [few, many] = medians(times(part));
        let ratio = many / few;
        println!("| Of that, {what} | {many:.1} ms | after 10 | {few:.1} ms | {ratio:.3} | |");
    }
    for (pusher, driver) in pushers.iter().zip(&mut drivers) {
        pusher.next_step.send(Step::Answer).unwrap();
        driver.end();
    }
}

/// The time at which a run's driver recorded its end.
fn end_of(sandbox: &Sandbox, run: &str) -> SystemTime {
    let events = fs::read_to_string(sandbox.events_path(run)).unwrap();
    let last: Value = serde_json::from_str(events.lines().last().unwrap()).unwrap();
    let closed_at = last["event"]["closed"]["at"].as_str().unwrap();
    chrono::DateTime::parse_from_rfc3339(closed_at)
        .unwrap()
        .into()
}

/// Works through a queue, and returns the median time from one of its last items to the next.
fn handover(sandbox: &Sandbox, items: usize) -> f64 {
    let tasks: String = (0..items).map(|index| format!("Item {index}\n")).collect();
    sandbox.write(sandbox.aside("tasks.txt"), tasks);
    let add = ["queue", "add", LOOP, "--tasks", "../tasks.txt"];
    sandbox
        .loopdeck(&[&add[..], &INSTANT_AGENTS].concat())
        .succeeded();
    let all_calls = first_calls(sandbox).len() + items;
    sandbox.loopdeck(&["queue", "start"]).succeeded();

    let queue_path = sandbox.journal_path().with_file_name("queue.json");
    eventually_within(PATIENCE * 20, "the queue's end", || {
        // Looking more often would take time from what is being timed.
        std::thread::sleep(Duration::from_millis(200));
        first_calls(sandbox).len() == all_calls
            && sandbox.read(&queue_path).contains(r#""mode":"idle""#)
    });
    let calls = first_calls(sandbox);
    let last_pairs = calls.windows(2).rev().take(SAMPLES);
    let times = last_pairs.map(|pair| pair[1].1.duration_since(end_of(sandbox, &pair[0].0)));
    percentile(times.map(Result::unwrap), 0.5)
}

fn queue_rows(table: &mut Table) {
    for (runs, runs_text) in SIZES {
        for items in [30, 300] {
            let sandbox = history::repository(runs, |_, _| Step::Answer);
            let starting = percentile((0..SAMPLES).map(|index| start(&sandbox, index)), 0.5);
            let what = format!("Starting the next of {items} items, after {runs_text} runs");
            let next = handover(&sandbox, items);
            table.row(&what, next, "starting a run there", starting, "ms", 2.0);
        }
    }
}

pub fn rows(table: &mut Table) {
    history_rows(table);
    queue_rows(table);
}
