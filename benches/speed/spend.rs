//! `spend` beside ccusage, and the hook beside starting `true`.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::support::{Sandbox, binary};
use super::{Table, percentile};

/// As in real sessions, a response is written twice and most bytes are tools' results. About 14 kB
/// each.
fn write_session(path: &Path, session: usize, responses: usize) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = BufWriter::new(
        File::options()
            .append(true)
            .create(true)
            .open(path)
            .unwrap(),
    );
    let text = "    let total = cart.items().map(|item| \"price\").sum(); // é\n".repeat(400);
    let at = chrono::Utc::now().format("%FT%T%.3fZ").to_string();
    for number in 0..responses {
        let part =
            |most: usize| &text[..text.floor_char_boundary((session * 31 + number * 7_919) % most)];
        let mut line = |kind: &str, rest: Value| {
            let mut entry = json!({
                "cwd": "/home/dev/shop",
                "sessionId": format!("s{session}"),
                "version": "2.1.50",
                "type": kind,
            });
            entry
                .as_object_mut()
                .unwrap()
                .extend(rest.as_object().unwrap().clone());
            entry["uuid"] = json!(uuid::Uuid::new_v4().to_string());
            entry["timestamp"] = json!(at);
            writeln!(file, "{entry}").unwrap();
        };
        for output in [1, 100 + number % 900] {
            let usage = json!({
                "input_tokens": 5,
                "cache_creation_input_tokens": 900,
                "cache_read_input_tokens": 40_000 + number,
                "output_tokens": output,
            });
            let content = json!([{"type": "text", "text": part(1_600)}]);
            let message = json!({
                "model": "claude-sonnet-4-5-20250929",
                "id": format!("msg_{session}_{number}"),
                "role": "assistant",
                "content": content,
                "usage": usage,
            });
            line(
                "assistant",
                json!({"message": message, "requestId": format!("req_{session}_{number}")}),
            );
        }
        let content = json!([{"type": "tool_result", "content": part(10_000)}]);
        line(
            "user",
            json!({
                "message": {"role": "user", "content": content},
                "toolUseResult": {"stdout": part(10_000)},
            }),
        );
    }
}

/// What it printed, its CPU time in milliseconds and its peak memory in MiB, from GNU time and
/// bash.
fn measure(sandbox: &Sandbox, program: &Path, args: &[&str]) -> (Value, f64, f64) {
    let script = "TIMEFORMAT='%3U %3S'; time /usr/bin/time -f %M \"$@\"";
    let output = sandbox
        .command("/bin/bash")
        .args(["-c", script, "bash"])
        .arg(program)
        .args(args)
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let [system, user, memory] = stderr
        .split_whitespace()
        .rev()
        .take(3)
        .map(|figure| figure.parse::<f64>().unwrap())
        .collect::<Vec<_>>()[..]
    else {
        panic!("{stderr}")
    };
    (
        serde_json::from_slice(&output.stdout).unwrap(),
        (user + system) * 1e3,
        memory / 1024.0,
    )
}

pub fn spend(table: &mut Table) {
    let ccusage = which::which("ccusage").expect("ccusage must be on PATH");
    for (form, files) in [("900 files", 900), ("one file", 1)] {
        let sandbox = Sandbox::new();
        for session in 0..900 {
            write_session(
                &sandbox.transcript(&format!("s{}", session % files)),
                session,
                78,
            );
        }
        let measure_loopdeck =
            || measure(&sandbox, binary().as_ref(), &["spend", "--all", "--json"]);
        let sample = |_| {
            // There is no cache before the first sample.
            fs::remove_dir_all(sandbox.home.join(".cache")).ok();
            [
                measure_loopdeck(),
                measure_loopdeck(),
                measure(&sandbox, &ccusage, &["daily", "--json", "--offline"]),
            ]
        };
        let samples: Vec<_> = (0..5).map(sample).collect();
        let cpu = |at: usize| {
            percentile(
                samples
                    .iter()
                    .map(|sample| Duration::from_secs_f64(sample[at].1 / 1e3)),
                0.5,
            )
        };
        let [(first, _, memory), _, (peer, ..)] = &samples[0];
        assert!(
            (first["total"].as_f64().unwrap() - peer["totals"]["totalCost"].as_f64().unwrap())
                .abs()
                < 0.005,
            "the totals differ"
        );
        table.row(
            &format!("`spend`, CPU, 1 GB in {form}, first time"),
            cpu(0),
            "ccusage",
            cpu(2),
            "ms",
            0.25,
        );
        table.row("Again", cpu(1), "ccusage", cpu(2), "ms", 0.02);
        table.row("Its peak memory", *memory, "the limit", 50.0, "MiB", 1.0);
    }
}

pub fn hook(table: &mut Table) {
    let sandbox = Sandbox::new();
    sandbox.git("switch -qc loop/x");
    sandbox.configure("max_usd_session = 1000\nmax_usd_day = 1000");
    write_session(&sandbox.transcript("s"), 0, 1_400);
    let input = sandbox.hook_input("s", "cargo test --workspace 2>&1 | tail -n 20");
    let time = |program: &str, args: &[&str]| {
        let started = Instant::now();
        let output = sandbox
            .command(program)
            .args(args)
            .stdin(File::open(&input).unwrap())
            .stderr(Stdio::null())
            .output()
            .unwrap();
        assert!(output.status.success() && output.stdout.is_empty());
        started.elapsed()
    };
    for (what, grows) in [("20 MB already seen", 0), ("and one new response", 1)] {
        let sample = |at| {
            write_session(&sandbox.transcript("s"), at, grows);
            [time(binary(), &["hook"]), time("/usr/bin/true", &[])]
        };
        let samples: Vec<_> = (1..500).map(sample).collect();
        let median = |at: usize| percentile(samples.iter().map(|sample| sample[at]), 0.5);
        table.row(
            &format!("`hook`, an allowed call, {what}"),
            median(0),
            "starting `true`",
            median(1),
            "ms",
            5.0,
        );
    }
}
