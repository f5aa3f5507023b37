//! Fifty runs write at once for ten minutes.

use std::fs;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::support::{PATIENCE, Pty, Sandbox, artifact, checkpoint, eventually_within, memory};

const LASTS: Duration = Duration::from_secs(600);
const DRIVEN: u64 = 5;
const WATCHED: u64 = 45;

/// As agents write: in place, by halves, through a rename, and now and then from scratch.
fn write_for_a_while(sandbox: &Sandbox, run: u64) {
    let mut rng = Rng::with_seed(run);
    let started = Instant::now();
    let folder = sandbox.repo.join(format!(
        "_loopstate/LOOP-{:02}/2026-03-01-{run}",
        run % 9 + 1
    ));
    while started.elapsed() < LASTS {
        std::thread::sleep(Duration::from_millis(rng.u64(..600)));
        let node = rng.u32(1..=8);
        let score = rng.u8(50..100);
        let path = folder.join(format!("node-{node}.json"));
        let text = format!(
            "{{\"summary\": \"Write {}.\", \"confidence\": 0.{score}}}",
            rng.u64(..)
        );
        match rng.u8(..100) {
            // There may be nothing to remove.
            0 => {
                fs::remove_dir_all(&folder).ok();
            }
            1..5 => {
                fs::remove_file(folder.join("AUDIT-ARTIFACT.md")).ok();
            }
            5..8 => sandbox.write(
                folder.join("AUDIT-ARTIFACT.md"),
                artifact("main", ["PASS", "FAIL", "HALTED"][rng.usize(..3)]),
            ),
            8..30 => {
                for part in [&text[..20], &text] {
                    sandbox.write(&path, part);
                }
            }
            30..60 => {
                sandbox.write(folder.join("next.tmp"), text);
                fs::rename(folder.join("next.tmp"), path).unwrap();
            }
            _ => sandbox.write(path, text),
        }
    }
    sandbox.write(folder.join("node-1.json"), checkpoint(1));
}

#[test]
fn the_screen_ends_as_a_fresh_one_and_memory_stays_flat() {
    let chatter = r#"maker*) until [ -e "$HOME/enough" ]; do echo "at work"; sleep 0.3; done ;;"#;
    let sandbox = Sandbox::driven(&["One"], chatter);
    let mut console = sandbox.console(160, 90);
    let mut drivers: Vec<_> = (0..DRIVEN).map(|_| sandbox.drive_behind()).collect();
    let heap = std::thread::scope(|scope| {
        let sandbox = &sandbox;
        for run in 0..WATCHED {
            scope.spawn(move || write_for_a_while(sandbox, run));
        }
        [(); 10].map(|()| {
            std::thread::sleep(LASTS / 10);
            memory(console.pid(), "RssAnon:")
        })
    });
    sandbox.release("enough");
    assert!(drivers.iter_mut().all(|driver| driver.code() == Some(0)));
    let mut fresh = sandbox.console(160, 90);
    let picture = |pty: &Pty| {
        pty.screen()
            .lines()
            .map(|line| line.trim_end().to_owned() + "\n")
            .collect::<String>()
    };
    for (keys, shows) in [("2g", "[2 Gates"), ("1G", "[1 Runs 50]")] {
        for pty in [&mut console, &mut fresh] {
            pty.press(keys, shows);
        }
        // Each brings its ages up to date at its own time.
        eventually_within(PATIENCE * 3, "the same picture", || {
            picture(&console) == picture(&fresh)
        });
    }
    println!("MiB of heap, each minute: {heap:.1?}");
    assert!(
        heap[9] < heap[2] + 1.0,
        "MiB of heap, each minute: {heap:.1?}"
    );
}
