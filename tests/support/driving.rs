//! A loop, and a scripted agent to drive it with.

use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::Value;

use super::{Ended, Sandbox, binary, each, eventually};

pub const LOOP: &str = "LOOP-70";

/// This script is the agent. It logs each call and keeps its prompt. A test's `case` arms, which
/// match `ROLE NODE ATTEMPT`, take the place of `ARMS` and run before the usual answer. `hold NAME`
/// waits until the test calls `release(NAME)`, and `first` succeeds once for each call.
const AGENT: &str = r#"
call="$LOOPDECK_ROLE $LOOPDECK_NODE $LOOPDECK_ATTEMPT"
prompt=$(cat)
printf '%s\n' "$prompt" >"$HOME/prompt $call"
echo "$call $LOOPDECK_TIER" >>"$HOME/calls"
answer() {
    echo "{\"result\": \"$1\", \"summary\": \"$2\"," \
        "\"confidence_block\": {\"confidence\": ${3:-0.9}, \"unknown\": [\"load\"]}$4}"
    exit
}
verdict() { echo "{\"verdict\": \"$1\", \"evidence\": [${2:+\"$2\"}]$3}"; exit; }
work() { echo "$call" >>work.txt; }
claim() {
    work
    answer PASS "Fixed $1." 0.9 ", \"findings\": [{\"id\": \"$1\", \"status\": \"${2:-fixed}\"}]"
}
object() { verdict REVISE "look $LOOPDECK_ATTEMPT" ", \"findings\": [$1]"; }
first() { [ ! -e "$HOME/once $call" ] && : >"$HOME/once $call"; }
hold() { echo $$ >"$HOME/holds $1"; until [ -e "$HOME/$1" ]; do sleep 0.02; done; }
case $call in
ARMS
esac
case $LOOPDECK_ROLE in
maker)
    echo "round $LOOPDECK_ROUND" >"node-$LOOPDECK_NODE.txt"
    echo "private thoughts"
    answer PASS "Did node $LOOPDECK_NODE." ;;
reviewer) verdict PASS "read the diff" ;;
judge) verdict MET "it is so" ;;
esac"#;

/// Returns the text of a valid loop. Each node is its title, and then any bullets on further lines.
pub fn loop_text(nodes: &[&str], criteria: &str) -> String {
    let listed = nodes
        .iter()
        .zip(1..)
        .map(|(node, number)| format!("{number}. {}\n", node.lines().next().unwrap()));
    let specs = nodes
        .iter()
        .zip(1..)
        .map(|(node, number)| format!("### Node {number} — {node}\n"));
    format!(
        "---\n\
         name: loop-trial\n\
         loop-id: {LOOP}\n\
         description: For tests\n\
         domain: Tests\n\
         risk-class: branch-mutating\n\
         default-debate: FREE-MAD\n\
         model-tiers: {{scan: cheap, audit: mid, verdict: reasoning}}\n\
         ---\n\
         # Mission\n\
         Be good.\n\
         # Trigger\n\
         # Inputs\n\
         # Preconditions\n\
         # Execution DAG\n\
         {}# Node Specs\n\
         {}# Adversarial Check\n\
         # Exit Criteria\n\
         {criteria}\n\
         # Failure Routing\n\
         # Approval Gates\n\
         # RUN PROMPT\n\
         The last line.\n",
        listed.collect::<String>(),
        specs.collect::<String>(),
    )
}

/// This process runs beside the test, and is killed if the test ends first.
pub struct Background(pub Child);

impl Background {
    /// Waits for the process to end, and returns its exit code, or `None` if a signal ended it.
    #[track_caller]
    pub fn code(&mut self) -> Option<i32> {
        eventually("the program's end", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // The driver may have ended already.
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Returns whether the process exists and is not a zombie.
pub fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .is_ok_and(|stat| !stat.contains(") Z "))
}

impl Sandbox {
    /// Makes a repository with `LOOP`, whose objective check passes, and an agent with these `case`
    /// arms.
    pub fn driven(nodes: &[&str], arms: &str) -> Self {
        let sandbox = Self::new();
        sandbox.commit(
            "Add the loop",
            &[
                ("loops/LOOP-70-trial.md", &loop_text(nodes, "")),
                ("loopdeck.toml", "check = \"true\"\n"),
            ],
        );
        sandbox.agent(arms);
        sandbox.limit("");
        sandbox
    }

    /// Replaces the agent with one that has these `case` arms.
    pub fn agent(&self, arms: &str) {
        self.script(self.aside("bin/agent"), &AGENT.replace("ARMS", arms));
    }

    /// Writes settings that name the agent, with these further lines under `[limits]`.
    pub fn limit(&self, limits: &str) {
        self.configure(&format!(
            "[agents.script]\ncommand = [\"agent\"]\n[limits]\nbackoff_seconds = 0\n{limits}"
        ));
    }

    /// Runs `LOOP` to its end.
    pub fn drive(&self, args: &[&str]) -> Ended {
        self.loopdeck(&[&["run", LOOP], args].concat())
    }

    /// Starts a run of `LOOP` in the background.
    pub fn drive_behind(&self) -> Background {
        Background(
            self.command(binary())
                .args(["run", LOOP])
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    /// Waits until the agent holds at that name, and returns its process id.
    pub fn holding(&self, name: &str) -> String {
        let pid = || self.read(self.home.join(format!("holds {name}")));
        eventually(name, || pid().ends_with('\n'));
        pid()
    }

    /// Lets an agent that holds at this name go on.
    pub fn release(&self, name: &str) {
        self.write(self.home.join(name), "");
    }

    /// Returns the calls to one role, each as `NODE ATTEMPT TIER`.
    pub fn calls(&self, role: &str) -> Vec<String> {
        self.read(self.home.join("calls"))
            .lines()
            .filter_map(|line| Some(line.strip_prefix(role)?.trim().to_owned()))
            .collect()
    }

    /// Returns the prompt of the last call with this `ROLE NODE ATTEMPT`.
    pub fn prompt(&self, call: &str) -> String {
        self.read(self.home.join(format!("prompt {call}")))
    }

    /// Returns the only run of `LOOP`.
    pub fn driven_run(&self) -> Value {
        self.run(LOOP)
    }

    pub fn node_states(&self) -> String {
        each(&self.driven_run()["nodes"], "state").join(" ")
    }

    pub fn gate_kinds(&self) -> String {
        each(&self.status()["gates"], "kind").join(" ")
    }

    pub fn wait_for_gate(&self, kind: &str) {
        eventually(kind, || self.gate_kinds() == kind);
    }

    /// Returns a text field of the run or of its `driven` object, or an empty string.
    pub fn driven_field(&self, name: &str) -> String {
        let run = self.driven_run();
        run[name]
            .as_str()
            .or(run["driven"][name].as_str())
            .unwrap_or_default()
            .to_owned()
    }

    pub fn worktree(&self) -> PathBuf {
        self.driven_field("worktree").into()
    }

    /// Returns the number of worktrees, including the main one.
    pub fn worktrees(&self) -> usize {
        self.git("worktree list").lines().count()
    }

    /// Returns the text of a file on the run's branch, or an empty string.
    pub fn on_branch(&self, path: &str) -> String {
        self.git(&format!(
            "show '{}:{path}' 2>/dev/null; :",
            self.driven_field("branch")
        ))
    }

    /// Returns the text of a file under `_loopstate` in the ref of the run's records.
    fn in_records(&self, path: &str) -> String {
        let run = self.driven_field("id");
        self.git(&format!(
            "show 'refs/loopdeck/runs/{run}:_loopstate/{path}' 2>/dev/null; :"
        ))
    }

    /// Returns the text of a file in the run's folder of records.
    pub fn record(&self, name: &str) -> String {
        self.in_records(&format!("{}/{name}", self.driven_field("id")))
    }

    /// Returns the ledger of all driven runs, which `$LOOPDECK_RECORDS` holds.
    pub fn ledger(&self) -> String {
        self.read(
            self.journal_path()
                .with_file_name("records/_loopstate/governance-ledger.md"),
        )
    }

    /// Returns the subjects of the branch's commits, oldest first and without the loop's id.
    pub fn subjects(&self) -> Vec<String> {
        let log = self.git(&format!(
            "log --reverse --format=%s main..{}",
            self.driven_field("branch")
        ));
        log.lines()
            .map(|subject| subject.replace("loop(LOOP-70): ", ""))
            .collect()
    }

    /// Returns a cell of the last row of the run's ledger.
    pub fn metric(&self, name: &str) -> String {
        let ledger = self.in_records("governance-ledger.md");
        let cells = |line: &str| {
            line.split('|')
                .map(|cell| cell.trim().to_owned())
                .collect::<Vec<_>>()
        };
        let header = ledger.lines().rfind(|line| line.contains("success_rate"));
        let names = cells(header.unwrap());
        let column = names.iter().position(|cell| cell == name).unwrap();
        cells(ledger.lines().last().unwrap())[column].clone()
    }

    /// Returns every version of a file that the run's saved refs hold, joined together.
    pub fn saved(&self, path: &str) -> String {
        let refs = self.git("for-each-ref --format='%(refname)' refs/loopdeck/saved");
        refs.lines()
            .map(|name| self.git(&format!("show '{name}:{path}' 2>/dev/null; :")))
            .collect()
    }
}
