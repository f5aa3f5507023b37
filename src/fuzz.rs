//! Feeds mangled input to the parsers that no command reaches directly. None may crash or hang.

#[path = "../tests/support/mangle.rs"]
mod mangle;

use std::path::Path;

use fastrand::Rng;

use crate::agent::{self, answer, stream::Stream};
use crate::config::Config;
use crate::hook::sort::{Sorted, ToolPolicy};
use crate::model::{CronTime, Job};
use mangle::mangle;

#[test]
#[ignore = "takes too long for every run of the tests"]
fn answers_streams_commands_and_times() {
    const ANSWER: &str = r#"Done. ```json
        {"result": "PASS", "verdict": "REVISE", "summary": "a", "evidence": ["b"], "cost_usd": 0.5, "confidence_block": {"confidence": 0.9},
        "findings": [{"id": "F-1", "severity": "high", "text": "c", "location": "a.rs:1"}], "contract": [{"id": "AC-1", "text": "d"}]}```"#;
    const LINES: [&str; 3] = [
        r#"{"type":"result","is_error":true,"result":"usage limit reached|1772359200, resets 3:30pm (UTC)","total_cost_usd":0.1}"#,
        r#"{"type":"turn.failed","error":{"message":"You've hit your usage limit. Try again in 2 days 3 hours 5 minutes."}}"#,
        r#"{"type":"assistant","message":{"id":"m","model":"x","content":[{"type":"tool_use","name":"Bash","input":{"command":"ls"}}],"usage":{"output_tokens":5}}}"#,
    ];
    const COMMAND: &str = "cd a && env A=1 sudo -u b sh -c 'git -C ../c push origin +x:y' 2>&1 | xargs -n1 rm -rf \"$(ls ~/d)\" <<E\nf\nE\nfind . -exec sed -i s/a/b/ {} +";
    let config = Config::read(
        "/home/op/config".into(),
        "/home/op/state".into(),
        Some("/home/op".into()),
    )
    .unwrap();
    let (worktree, git_dir) = (Path::new("/home/op/w"), Path::new("/home/op/shop/.git"));
    let base = ["main".into()];
    let ground = ToolPolicy {
        config: &config,
        worktree,
        outputs: None,
        git_dir,
        checkout: None,
        base: &base,
        is_on_base: false,
        own_commands: &[],
    };
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let mut text =
            |sound: &str| String::from_utf8_lossy(&mangle(rng, sound.as_bytes())).into_owned();
        for job in [Job::Maker, Job::Reviewer, Job::Judge] {
            answer::read(job, text(ANSWER).as_bytes(), chrono::Utc::now());
        }
        for adapter in agent::built_ins() {
            for line in LINES {
                Stream::default().read_line(adapter, text(line).as_bytes());
            }
        }
        ground.sort_line(&text(COMMAND), worktree);
        let pushes = format!("git push\n{}", text(COMMAND));
        assert!(
            ground.sort_line(&pushes, worktree) > Sorted::Ordinary,
            "{pushes:?}"
        );
        assert!(
            !CronTime::try_from(text("*/5 2-4 1,15 jan 1"))
                .is_ok_and(|own| own.as_str().contains(['\n', '%']))
        );
    }
}
