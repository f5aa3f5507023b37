//! Each kind of bad file, in each place that is read, spoils nothing else and takes little memory.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::Value;

use crate::support::{Ended, Pty, RUN, Sandbox, artifact, binary, each, finish};

/// For `sh`, to run a program with 256 MiB.
const CAPPED: &str = r#"ulimit -d 262144; exec "$0" "$@""#;
/// Just under the limit of a file's size.
const MAX_FILE_BYTES: usize = (8 << 20) - 100;

type Spoiler = fn(&Path);

const SPOILERS: [(&str, Spoiler); 10] = [
    ("4 GiB", |path| {
        File::create(path).unwrap().set_len(4 << 30).unwrap()
    }),
    ("nested JSON", |path| {
        fs::write(path, "{\"a\":[".repeat(MAX_FILE_BYTES / 6)).unwrap()
    }),
    ("nested Markdown", |path| {
        fs::write(path, "> - ".repeat(MAX_FILE_BYTES / 4)).unwrap()
    }),
    ("an endless row", |path| {
        fs::write(
            path,
            "| id | severity |\n|-|-|\n".to_owned() + &"|".repeat(MAX_FILE_BYTES),
        )
        .unwrap()
    }),
    ("only line breaks", |path| {
        fs::write(path, "\n".repeat(MAX_FILE_BYTES)).unwrap()
    }),
    ("a FIFO", |path| mkfifoat(CWD, path, Mode::RWXU).unwrap()),
    ("a link to itself", |path| symlink(path, path).unwrap()),
    ("a link to its folder", |path| symlink(".", path).unwrap()),
    ("a link to a device", |path| {
        symlink("/dev/zero", path).unwrap()
    }),
    ("nested folders, not in UTF-8", |path| {
        let deep = (0..300).fold(path.to_owned(), |path, _| {
            path.join(OsStr::from_bytes(b"\xff"))
        });
        fs::create_dir_all(&deep)
            .and_then(|()| fs::write(deep.join(OsStr::from_bytes(b"\xfe.md")), "x"))
            .unwrap();
    }),
];

/// From the repository.
const PLACES: [&str; 18] = [
    "_loopstate/LOOP-02",
    "_loopstate/LOOP-02/2026-03-02",
    "_loopstate/LOOP-02/2026-03-02/node-1.json",
    "_loopstate/LOOP-02/2026-03-02/AUDIT-ARTIFACT.md",
    "_loopstate/LOOP-02/2026-03-02/trace.md",
    "_loopstate/governance-ledger.md",
    ".humanize/rlcr",
    ".humanize/rlcr/2026-03-01_10-00-00/state.md",
    ".humanize/rlcr/2026-03-02_10-00-00/round-0-review-result.md",
    ".humanize/rlcr/2026-03-02_10-00-00/goal-tracker.md",
    "loops/LOOP-01.md",
    ".claude/skills/one/SKILL.md",
    "loopdeck.toml",
    "../home/.claude/projects/shop/one.jsonl",
    "../home/.codex/sessions/2026/03/01/rollout-one.jsonl",
    "../home/.compass/spend.tsv",
    "../home/.compass/digest.tsv",
    "../home/.compass/config",
];

impl Sandbox {
    /// It may refuse, and may not crash.
    #[track_caller]
    pub fn survive(&self, args: &[&str], context: &str) -> Ended {
        let ended = finish(self.command("sh").args(["-c", CAPPED, binary()]).args(args));
        assert!(
            (0..=3).contains(&ended.code),
            "{args:?} with {context}: {}",
            ended.text
        );
        ended
    }
}

fn spoil(place: &str, (kind, spoiler): (&str, Spoiler)) {
    let sandbox = Sandbox::finished_run();
    let context = format!("{kind} at {place}");
    let good = sandbox.status();
    if place.contains("03-02_10") {
        sandbox.write(
            Path::new(place).with_file_name("state.md"),
            "---\ncurrent_round: 1\n---\n",
        );
    }
    let path = sandbox.repo.join(place);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    spoiler(&path);
    let status: Value =
        serde_json::from_str(&sandbox.survive(&["status", "--json"], &context).text)
            .expect(&context);
    let good_run = status["runs"]
        .as_array()
        .unwrap()
        .iter()
        .find(|run| run["id"] == RUN);
    assert_eq!(good_run, Some(&good["runs"][0]), "{context}");
    assert_eq!(status["gates"], good["gates"], "{context}");
    assert!(
        status["problems"].as_array().unwrap().len() <= 1,
        "{context}: {}",
        status["problems"]
    );
    for command in ["history", "loops", "spend", "digest", "doctor"] {
        sandbox.survive(&[command, "--json"], &context);
    }
    let console = Pty::start(&sandbox, "sh", &["-c", CAPPED, binary()], 100, 30);
    console.wait(&context, |screen| {
        screen.contains("◆ merge") && !screen.contains("reading…")
    });
}

#[test]
fn a_bad_file_spoils_one_row() {
    for place in PLACES {
        for spoiler in SPOILERS {
            spoil(place, spoiler);
        }
    }
}

#[test]
fn a_run_whose_name_is_not_utf8_is_shown() {
    let sandbox = Sandbox::finished_run();
    let folder = sandbox
        .repo
        .join(OsStr::from_bytes(b"_loopstate/LOOP-02/2026-03-02-\xff"));
    sandbox.write(folder.join("AUDIT-ARTIFACT.md"), artifact("main", "HALTED"));
    sandbox.write(folder.join(OsStr::from_bytes(b"node-1-\xfe.json")), "{");
    for is_committed in [false, true] {
        if is_committed {
            sandbox.commit("Add it", &[]);
        }
        assert_eq!(
            sandbox.gates(),
            ["halt/LOOP-02/2026-03-02-\u{fffd}", "merge/loop/fix"]
        );
        assert_eq!(each(&sandbox.run("LOOP-02")["problems"], "path").len(), 1);
        sandbox.json(&["history"]);
        sandbox.json(&["digest"]);
    }
    sandbox.decide(&["dismiss", "halt/"]).succeeded();
    assert_eq!(sandbox.gates(), ["merge/loop/fix"]);
}
