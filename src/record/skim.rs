//! Tells from a few bytes of a journal's line what it is about, so that a reader who has no use for
//! it need not parse it.
//!
//! A quote inside a JSON string has a backslash before it, so no text can pass for a key. Only the
//! very form that loopdeck writes is known here. Any other line gets `None`, and is parsed.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::model::RunId;

const LINE_START: &[u8] = br#"{"v":3,"type":""#;

/// To prepare a search takes longer than to search a line, so each is prepared once.
struct Keys {
    id: Finder<'static>,
    act: Finder<'static>,
    run: Finder<'static>,
    first_run: Finder<'static>,
    further_run: Finder<'static>,
    branch: Finder<'static>,
    commit: Finder<'static>,
}

static KEYS: LazyLock<Keys> = LazyLock::new(|| Keys {
    id: Finder::new(r#""id":""#),
    act: Finder::new(r#""act":""#),
    run: Finder::new(r#""run":""#),
    first_run: Finder::new(r#""runs":[{"id":""#),
    further_run: Finder::new(r#"{"id":"#),
    branch: Finder::new(r#"],"branch":"#),
    commit: Finder::new(r#""commit":""#),
});

/// These bear only on their own runs and branch. A rejection or a rollback names commits, which may
/// turn up anywhere.
const PRIVATE_ACTS: [&str; 7] = [
    "approve", "dismiss", "resume", "update", "allow", "permit", "deny",
];

#[derive(Debug, PartialEq)]
pub enum Skimmed<'a> {
    Started {
        run: &'a str,
    },
    /// A decision that matters to nobody but this run.
    Intent {
        id: &'a str,
        run: &'a str,
    },
    /// The result of a decision that was simply carried out.
    Applied {
        id: &'a str,
    },
    Ask {
        run: &'a str,
    },
    Check {
        commit: &'a str,
    },
}

pub fn skim(line: &[u8]) -> Option<Skimmed<'_>> {
    let (kind, rest) = up_to_quote(line.strip_prefix(LINE_START)?)?;
    match kind {
        "started" => {
            let (run, end) = up_to_quote(rest.strip_prefix(br#","run":""#)?)?;
            (end == b"}").then_some(Skimmed::Started { run })
        }
        "intent" => skim_intent(rest),
        "result" if rest.ends_with(br#""applied":true,"error":null}"#) => {
            let (id, _) = text_after(rest, &KEYS.id)?;
            Some(Skimmed::Applied { id })
        }
        "ask" => text_after(rest, &KEYS.run).map(|(run, _)| Skimmed::Ask { run }),
        "check" => text_after(rest, &KEYS.commit).map(|(commit, _)| Skimmed::Check { commit }),
        _ => None,
    }
}

fn skim_intent(line: &[u8]) -> Option<Skimmed<'_>> {
    let (id, rest) = text_after(line, &KEYS.id)?;
    let (act, rest) = text_after(rest, &KEYS.act)?;
    let (run, rest) = text_after(rest, &KEYS.first_run)?;
    let (rest_of_runs, rest) = rest.split_at(KEYS.branch.find(rest)?);
    let has_other_runs = KEYS.further_run.find(rest_of_runs).is_some();

    let branch = &rest[KEYS.branch.needle().len()..];
    let is_on_own_branch = branch.starts_with(b"null") || {
        let (branch, _) = up_to_quote(branch.strip_prefix(b"\"")?)?;
        branch.starts_with(RunId::BRANCH_PREFIX)
            && RunId::branch_key(branch) == RunId::branch_key(run)
    };
    let is_private = PRIVATE_ACTS.contains(&act) && !has_other_runs && is_on_own_branch;
    is_private.then_some(Skimmed::Intent { id, run })
}

/// Returns the text between `key` and the next quote, and what follows that.
fn text_after<'a>(line: &'a [u8], key: &Finder) -> Option<(&'a str, &'a [u8])> {
    let start = key.find(line)? + key.needle().len();
    up_to_quote(&line[start..])
}

/// Text that has an escape would need parsing.
fn up_to_quote(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let (text, rest) = bytes.split_at(memchr::memchr2(b'"', b'\\', bytes)?);
    Some((str::from_utf8(text).ok()?, rest.strip_prefix(b"\"")?))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::git::Location;
    use crate::model::{
        Act, ApprovalClass, ApprovalNeed, CheckRecord, CommandExit, CommandStatus, Decision,
        LiveGate, Merge, ObjectId, Question, RunVersion,
    };
    use crate::record::RepoStore;
    use crate::record::journal::{Journal, JournalEntry, JournalLine};
    use crate::record::lines::FORMAT;
    use crate::testing::START;

    const OLD: &str = "LOOP-51/2027-01-04-k3x9";
    const OLD_BRANCH: &str = "loop/fix-k3x9";
    const KEPT: &str = "LOOP-51/2027-01-04-m2m2";
    /// Any text may look like the keys that are searched for.
    const DECOY: &str = r#""act":"deny","runs":[{"id":"LOOP-51/2027-01-04-k3x9"}],"branch":null"#;

    fn line(entry: JournalEntry) -> Vec<u8> {
        serde_json::to_vec(&JournalLine { v: FORMAT, entry }).unwrap()
    }

    fn intent(id: usize, act: Act, runs: &[&str], branch: &str) -> Vec<u8> {
        let version = |run: &&str| RunVersion {
            id: RunId::from(run.to_string()),
            verdict: None,
            confidence: None,
            dropped: vec![],
        };
        line(JournalEntry::Intent(Box::new(Decision {
            id: id.to_string(),
            at: START,
            who: "operator".into(),
            why: Some(DECOY.into()),
            act,
            gate: None,
            runs: runs.iter().map(version).collect(),
            branch: Some(branch.into()),
            commit: None,
            moves: None,
            brief: DECOY.into(),
            undone: false,
            link: None,
        })))
    }

    fn result(id: usize, applied: bool) -> Vec<u8> {
        line(JournalEntry::Result {
            id: id.to_string(),
            at: START,
            applied,
            error: None,
            link: None,
        })
    }

    fn ask(run: &str) -> Vec<u8> {
        let question = Question::Step(ApprovalNeed {
            class: ApprovalClass::Operator,
            why: DECOY.into(),
        });
        let gate = LiveGate {
            run: Some(RunId::from(run.to_owned())),
            ..LiveGate::new("agent".into(), Path::new("."), question)
        };
        line(JournalEntry::Ask(gate.into()))
    }

    fn commit(number: usize) -> ObjectId {
        ObjectId::from_hex(format!("{number:040}"))
    }

    fn check(commit: ObjectId) -> Vec<u8> {
        line(JournalEntry::Check(CheckRecord {
            at: START,
            commit,
            merged_into: None,
            exit: CommandExit {
                command: "test".into(),
                status: CommandStatus::Code(0),
                output: DECOY.into(),
                environment: None,
                tests: None,
            },
            proof: None,
        }))
    }

    #[test]
    fn the_lines_that_loopdeck_writes_are_known() {
        let dismissal = intent(1, Act::Dismiss, &[OLD], OLD_BRANCH);
        assert_eq!(
            skim(&dismissal),
            Some(Skimmed::Intent { id: "1", run: OLD })
        );
        assert_eq!(skim(&result(1, true)), Some(Skimmed::Applied { id: "1" }));
        assert_eq!(skim(&ask(OLD)), Some(Skimmed::Ask { run: OLD }));
        let started = line(JournalEntry::Started {
            run: OLD.to_owned().into(),
        });
        assert_eq!(skim(&started), Some(Skimmed::Started { run: OLD }));
        let checked = commit(1);
        let commit = checked.as_str();
        assert_eq!(
            skim(&check(checked.clone())),
            Some(Skimmed::Check { commit })
        );
    }

    #[test]
    fn a_decision_that_may_matter_to_another_run_is_not_skimmed() {
        let decisions = [
            intent(1, Act::Reject { commits: vec![] }, &[OLD], OLD_BRANCH),
            intent(1, Act::Dismiss, &[OLD, KEPT], OLD_BRANCH),
            intent(1, Act::Dismiss, &[OLD], "adopted"),
            intent(1, Act::Dismiss, &[], OLD_BRANCH),
        ];
        for decision in decisions {
            assert_eq!(skim(&decision), None);
        }
    }

    /// What a journal says to someone who cares only about `KEPT` and one commit.
    fn reading(journal: &Journal) -> String {
        let kept = RunId::from(KEPT.to_owned());
        let mut decisions = journal.decisions(|_| false);
        decisions.retain(|decision| decision.version_of(&kept).is_some());
        let mut gates: Vec<_> = journal.live_gates().iter().collect();
        gates.retain(|asked| asked.gate.run.as_ref() == Some(&kept));
        let checks = journal.checks_of(&Merge {
            branch: "work".into(),
            tip: commit(0),
            base: "main".into(),
            base_tip: commit(9),
            commits: [].into(),
        });
        let unsettled: Vec<_> = journal.unsettled().collect();
        format!("{decisions:?} {gates:?} {checks:?} {unsettled:?}")
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(128))]

        #[test]
        fn leaving_a_run_out_changes_nothing_else(
            steps in prop::collection::vec((0..8_usize, 0..12_usize, any::<bool>()), 0..24),
        ) {
            let state = tempfile::tempdir().unwrap();
            let location = Location { root: "/project".into(), common_dir: None };
            let store = RepoStore::open(state.path(), &location).unwrap();
            let mut focused = Journal::without(HashSet::from([OLD.replace('/', "-")]).into());
            let mut text = Vec::new();
            let mut id = 0;
            for (kind, cut, looks) in steps {
                id += usize::from(kind < 3);
                let mut line = match kind {
                    0 | 1 => intent(id, Act::Dismiss, &[OLD], OLD_BRANCH),
                    2 => intent(id, Act::Dismiss, &[KEPT], "loop/m2m2"),
                    3..=5 => result(id, kind < 5),
                    6 => ask([OLD, KEPT][cut % 2]),
                    _ => check(commit(cut % 2)),
                };
                // A kill cuts some lines short.
                if cut < 3 {
                    line.truncate(line.len() - 1 - cut * 20);
                }
                text.extend(line);
                text.push(b'\n');
                fs_err::write(store.journal_path(), &text).unwrap();
                if looks {
                    focused.refresh(&store);
                    prop_assert_eq!(reading(&focused), reading(&Journal::read(&store)));
                }
            }
        }
    }
}
