//! Feeds mangled input to the parsers that no command reaches directly. None may crash or hang.

#[path = "../tests/support/mangle.rs"]
mod mangle;

use std::path::Path;

use fastrand::Rng;

use crate::agent::{self, answer, stream::Stream};
use crate::clock;
use crate::config::Config;
use crate::hook::sort::{CallClass, ToolPolicy};
use crate::model::{CronTime, Job};
use mangle::mangle;

const SEEDS: u64 = 20_000;

const ANSWER: &str = r#"Done. ```json
    {"result": "PASS", "verdict": "REVISE", "summary": "a", "evidence": ["b"], "cost_usd": 0.5,
    "confidence_block": {"confidence": 0.9}, "contract": [{"id": "AC-1", "text": "d"}],
    "findings": [{"id": "F-1", "severity": "high", "text": "c", "location": "a.rs:1"}]}```"#;

const STREAM_LINES: [&str; 3] = [
    r#"{"type":"result","is_error":true,"result":"usage limit reached|1772359200, resets 3:30pm (UTC)","total_cost_usd":0.1}"#,
    r#"{"type":"turn.failed","error":{"message":"You've hit your usage limit. Try again in 2 days 3 hours 5 minutes."}}"#,
    r#"{"type":"assistant","message":{"id":"m","model":"x","content":[{"type":"tool_use","name":"Bash","input":{"command":"ls"}}],"usage":{"output_tokens":5}}}"#,
];

const COMMAND: &str = r#"cd a && env A=1 sudo -u b sh -c 'git -C ../c push origin +x:y' 2>&1 | xargs -n1 rm -rf "$(ls ~/d)" <<E
f
E
find . -exec sed -i s/a/b/ {} +"#;

/// Spoils the text in another way for each seed.
fn manglings(sound: &str) -> impl Iterator<Item = String> {
    (0..SEEDS).map(|seed| {
        let bytes = mangle(&mut Rng::with_seed(seed), sound.as_bytes());
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

#[test]
#[ignore = "slow"]
fn answers() {
    for text in manglings(ANSWER) {
        for job in [Job::Maker, Job::Reviewer, Job::Judge] {
            let answered = answer::read(job, text.as_bytes(), clock::now());
            assert!(
                answered
                    .cost_usd
                    .is_none_or(|usd| usd.is_finite() && usd >= 0.0),
                "{text:?}"
            );
        }
    }
}

#[test]
#[ignore = "slow"]
fn streams() {
    for line in STREAM_LINES.into_iter().flat_map(manglings) {
        for adapter in agent::built_ins() {
            let mut stream = Stream::default();
            stream.read_line(adapter, line.as_bytes());
            assert!(
                stream
                    .failure
                    .is_none_or(|failure| !failure.text.contains('\x1b')),
                "{line:?}"
            );
        }
    }
}

#[test]
#[ignore = "slow"]
fn commands() {
    let home = Path::new("/home/op");
    let config = Config::read(home.join("config"), home.join("state"), Some(home.into())).unwrap();
    let worktree = home.join("w");
    let policy = ToolPolicy {
        config: &config,
        worktree: &worktree,
        outputs: None,
        git_dir: &home.join("shop/.git"),
        checkout: None,
        base: &["main".into()],
        is_on_base: false,
        run_commands: &[],
    };
    for line in manglings(COMMAND) {
        policy.sort_line(&line, &worktree);
        let after_push = format!("git push\n{line}");
        assert!(
            policy.sort_line(&after_push, &worktree) > CallClass::Ordinary,
            "{after_push:?}"
        );
    }
}

#[test]
#[ignore = "slow"]
fn cron_times() {
    for text in manglings("*/5 2-4 1,15 jan 1") {
        if let Ok(time) = CronTime::try_from(text) {
            assert!(!time.as_str().contains(['\n', '%']), "{time:?}");
        }
    }
}
