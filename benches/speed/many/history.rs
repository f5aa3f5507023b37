//! Makes a repository with a history of driven runs.
//!
//! Driving a thousand runs would take several minutes. So ten are driven and decided, and the rest
//! are copies of those, each with its own id, commits, refs, files and lines in the journal.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::mock::Step;
use crate::support::{LOOP, Sandbox, finish};

pub const DRIVEN_RUNS: usize = 10;

/// A maker notes when it was called. One of an earlier run also asks a person.
const AGENT: &str = r#"case $LOOPDECK_ROLE in
maker) echo "$LOOPDECK_RUN $(date +%s%N)" >>"$HOME/first calls"
    case $LOOPDECK_TASK in Earlier*) loopdeck gate 'May I go on?' >&2 ;; esac
    echo "$LOOPDECK_RUN" >"$LOOPDECK_TASK.txt"
    echo '{"result": "PASS", "summary": "Wrote a file.", "confidence_block": {"confidence": 0.9}}' ;;
*) echo '{"verdict": "PASS", "evidence": ["read it"]}' ;;
esac"#;

pub const INSTANT_AGENTS: [&str; 2] = ["--agent=instant", "--reviewer=instant"];

/// A run that was really driven.
struct Original {
    id: String,
    /// The end of its id and of its branch's name, with the dash.
    suffix: String,
    branch: String,
    tip: String,
    message: String,
    is_merged: bool,
}

impl Original {
    /// No real handle has an `l`.
    fn renamed(&self, text: &str, number: usize) -> String {
        text.replace(&self.suffix, &format!("-l{number:03}"))
    }
}

/// Makes a repository of 100 files after this many runs. Claude Code's maker follows `script`.
pub fn repository(
    runs: usize,
    script: impl Fn(usize, usize) -> Step + Send + Sync + 'static,
) -> Sandbox {
    let (sandbox, _) = Sandbox::with_agents(&["claude"], &["Write"], script);
    for index in 0..100 {
        let text = format!("// {index}\n").repeat(100);
        sandbox.write(format!("src/file-{index}.rs"), text);
    }
    sandbox.commit("Add the sources", &[]);
    std::os::unix::fs::symlink(which::which("date").unwrap(), sandbox.aside("bin/date")).unwrap();
    sandbox.script(sandbox.aside("bin/instant"), AGENT);
    sandbox.tune("max_runs = 1\nagents.instant.command = [\"instant\"]");

    let mut originals: Vec<_> = (0..DRIVEN_RUNS)
        .map(|index| drive(&sandbox, index))
        .collect();
    // The base moves on, so most merges are checked first. The last two runs keep their branches.
    for (index, original) in originals.iter_mut().enumerate() {
        let decision: &[_] = match DRIVEN_RUNS - index {
            1 => &["dismiss"],
            2 => &["reject", "-m", "Wrong"],
            _ => &["approve"],
        };
        original.is_merged = decision == ["approve"];
        sandbox
            .decide(&[decision, &[&original.id]].concat())
            .succeeded();
    }

    let tips = copy_commits(&sandbox, &originals, runs);
    copy_store(&sandbox, &originals, &tips);
    sandbox
}

fn drive(sandbox: &Sandbox, index: usize) -> Original {
    let task = format!("Earlier {index}");
    let mut driver = sandbox.start(&[&["run", LOOP, &task], &INSTANT_AGENTS[..]].concat());
    sandbox.wait_for_gate(&("step".to_owned() + &" merge".repeat(index)));
    sandbox.decide(&["approve", "step/"]).succeeded();
    driver.end().succeeded();

    let run = sandbox.run(&task);
    let id = run["id"].as_str().unwrap();
    let branch = run["branch"].as_str().unwrap();
    Original {
        suffix: id[id.rfind('-').unwrap()..].into(),
        tip: sandbox.tip(branch),
        message: sandbox.git(&format!("log -1 --format=%B {branch}")),
        id: id.into(),
        branch: branch.into(),
        is_merged: false,
    }
}

/// Gives each copy a commit, which is merged or left on a branch. Returns those commits. They all
/// rewrite one file, so that the checkout is no larger for them.
fn copy_commits(sandbox: &Sandbox, originals: &[Original], runs: usize) -> Vec<String> {
    let now = chrono::Utc::now().timestamp();
    let commit = |mark: usize, message: &str, parents: &str, number: usize| {
        // Among commits of the same second, git must walk the whole history to order any two.
        let time = now - 2 * (runs - number) as i64 + i64::from(mark > runs);
        format!(
            "commit refs/heads/main\nmark :{mark}\n\
             committer Operator <operator@example.invalid> {time} +0000\n\
             data <<END\n{message}\nEND\n{parents}\n\
             M 644 inline notes.txt\ndata <<END\n{number}\nEND\n"
        )
    };
    let mut stream = String::new();
    let mut base = sandbox.tip("main");
    let copies = runs - DRIVEN_RUNS;
    let records =
        sandbox.git("for-each-ref --format='%(refname) %(objectname)' refs/loopdeck/runs");
    for (number, original) in originals.iter().cycle().take(copies).enumerate() {
        let work = number + 1;
        let message = original.renamed(&original.message, number);
        stream += &commit(work, &message, &format!("from {base}"), number);
        if original.is_merged {
            let parents = format!("from {base}\nmerge :{work}");
            stream += &commit(runs + work, &format!("Merge {message}"), &parents, number);
            base = format!(":{}", runs + work);
        } else {
            let branch = original.renamed(&original.branch, number);
            stream += &format!("reset refs/heads/{branch}\nfrom :{work}\n");
        }
        let record = records.lines().find(|line| line.contains(&original.id));
        let (name, commit) = record.unwrap().split_once(' ').unwrap();
        stream += &format!("reset {}\nfrom {commit}\n", original.renamed(name, number));
    }
    stream += &format!("reset refs/heads/main\nfrom {base}\n");
    sandbox.write(sandbox.aside("stream"), stream);
    sandbox.git("fast-import --quiet --export-marks=../marks <../stream && git reset -q --hard");

    let marks = sandbox.read(sandbox.aside("marks"));
    let commits = marks.lines().map(|line| line.split_once(' ').unwrap().1);
    commits.take(copies).map(str::to_owned).collect()
}

/// Copies what is stored of the originals, once for each of the copies' `tips`.
fn copy_store(sandbox: &Sandbox, originals: &[Original], tips: &[String]) {
    let journal_path = sandbox.journal_path();
    let store = journal_path.parent().unwrap();
    let ledger_path = store.join("records/_loopstate/governance-ledger.md");
    let files = files_in(sandbox, store);
    let originals_journal = sandbox.read(&journal_path);
    let originals_ledger = sandbox.read(&ledger_path);
    let line_ids: Vec<_> = (sandbox.journal().iter())
        .filter(|line| line["type"] == "intent" || line["type"] == "ask")
        .map(|line| line["id"].as_str().unwrap().to_owned())
        .collect();

    let mut journal = originals_journal.clone();
    let mut ledger = originals_ledger.clone();
    for (round, tips) in tips.chunks(DRIVEN_RUNS).enumerate() {
        let mut lines = originals_journal.clone();
        for id in &line_ids {
            lines = lines.replace(id, &format!("{id}{round:02}"));
        }
        for (index, (original, tip)) in originals.iter().zip(tips).enumerate() {
            let number = round * DRIVEN_RUNS + index;
            let copied = |text: &str| {
                let text = original.renamed(text, number).replace(&original.tip, tip);
                // A gate's id has the start of its commit.
                text.replace(
                    &format!("@{}", &original.tip[..10]),
                    &format!("@{}", &tip[..10]),
                )
            };
            lines = copied(&lines);
            let mut rows = originals_ledger.split_inclusive('\n');
            ledger += &copied(rows.find(|row| row.contains(&original.suffix)).unwrap());
            for (path, text) in &files {
                if path.contains(&original.suffix) {
                    sandbox.write(store.join(copied(path)), copied(text));
                }
            }
        }
        journal += &lines;
    }
    sandbox.write(journal_path, journal);
    sandbox.write(ledger_path, ledger);
}

/// Returns the path from `store` and the text of each file that belongs to some run.
fn files_in(sandbox: &Sandbox, store: &Path) -> Vec<(String, String)> {
    let mut find = sandbox.command("find");
    find.current_dir(store);
    let paths = finish(find.args(["events", "runs", "records", "-type", "f"])).succeeded();
    let read = |path: PathBuf| fs::read_to_string(path).unwrap();
    let files = paths.lines();
    files
        .map(|path| (path.into(), read(store.join(path))))
        .collect()
}
