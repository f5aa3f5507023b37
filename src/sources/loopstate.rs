//! Turns a folder `_loopstate/<loop>/<run>/` into an `RunClaims`, reading only the files that changed.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::TimeDelta;

use super::files::{self, Entry, Kind, Stamp, Store};
use super::names::{self, FileName, Format, Role};
use super::report::{Report, Unreadable};
use super::rlcr;
use super::values::{self, node_numbers};
use super::verdict::{self, Weight};
use crate::config::RLCR_DIR;
use crate::model::{
    AttemptClaims, AttemptFacts, Confidence, Finding, Fingerprint, NodeAttempt, NodeState, Outcome,
    Problem, RunClaims, RunFile, RunId, Severity, Source, Time, TraceCell, TraceRow, Verdict,
};
use crate::record::files::{OUTPUTS, START};

const MAX_FILES: usize = 5_000;
const MAX_DEPTH: usize = 4;

/// Whether a folder is read for one command, or kept current in a console.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Once,
    Watching,
}

impl Purpose {
    /// How long a file may look half written before that is reported. A command cannot wait long.
    fn grace(self) -> TimeDelta {
        TimeDelta::milliseconds(if self == Self::Once { 150 } else { 2_000 })
    }
}

/// The id of the run that would lie in this folder, given its last two parts.
pub fn run_id(folder: &Path) -> Option<RunId> {
    let name = folder.file_name()?.to_string_lossy();
    let loop_id = folder.parent()?.file_name()?.to_string_lossy();
    (!names::is_storage(&loop_id) && !names::is_storage(&name)).then(|| RunId::new(&loop_id, &name))
}

#[derive(Debug, Clone)]
struct File {
    path: Arc<Path>,
    kind: Kind,
    /// The last good reading.
    reading: Option<Arc<Reading>>,
    problem: Option<String>,
    /// Since when it has looked half written, while that is not yet reported.
    doubted_since: Option<Time>,
}

#[derive(Debug)]
struct Reading {
    name: FileName,
    report: Report,
    /// What a checkpoint says of its node.
    claims: Option<Arc<AttemptClaims>>,
}

/// One copy of a run's folder, as last read.
#[derive(Debug, Clone, Default)]
pub struct RunFolder {
    files: Vec<File>,
    /// The readings have been dropped, so a change means reading every file again.
    is_spent: bool,
    /// `None` where the folder is not a run.
    pub claims: Option<Arc<RunClaims>>,
}

impl RunFolder {
    /// Returns whether the account changed.
    pub fn refresh(
        &mut self,
        store: &impl Store,
        id: &RunId,
        folder: &Path,
        purpose: Purpose,
        now: Time,
    ) -> bool {
        let (entries, trouble) = list_files(store, folder);
        let same = |old: &File, new: &Entry| {
            old.path.as_os_str() == new.path.as_os_str()
                && old.kind == new.kind
                && old.doubted_since.is_none()
        };
        if self.claims.is_some()
            && entries.len() == self.files.len()
            && self
                .files
                .iter()
                .zip(&entries)
                .all(|(old, new)| same(old, new))
        {
            return false;
        }
        if folder.starts_with(RLCR_DIR) {
            let mut claims = rlcr::claims(store, id, folder, &entries);
            claims
                .iter_mut()
                .for_each(|own| own.problems.extend(trouble.clone()));
            let unread = |entry: Entry| File {
                path: entry.path.into(),
                kind: entry.kind,
                reading: None,
                problem: None,
                doubted_since: None,
            };
            self.files = entries.into_iter().map(unread).collect();
            return std::mem::replace(&mut self.claims, claims.map(Arc::new)).is_some()
                || self.claims.is_some();
        }
        if std::mem::take(&mut self.is_spent) {
            self.files.clear();
        }
        let mut before: HashMap<_, _> = self
            .files
            .drain(..)
            .map(|file| (file.path.clone(), file))
            .collect();
        self.files = Vec::with_capacity(entries.len());
        // What the agents of a driven run leave beside its records is listed, and speaks for nothing.
        let is_start = |entry: &Entry| {
            entry
                .path
                .as_os_str()
                .as_encoded_bytes()
                .ends_with(START.as_bytes())
        };
        let outputs = entries.iter().any(is_start).then(|| folder.join(OUTPUTS));
        let mut has_news = self.claims.is_none();
        for entry in entries {
            self.files.push(match before.remove(entry.path.as_path()) {
                Some(old) if same(&old, &entry) => old,
                old => {
                    let is_output = outputs
                        .as_ref()
                        .is_some_and(|outputs| entry.path.starts_with(outputs));
                    let file = read_file(store, entry, is_output, old, purpose, now);
                    has_news |= file.doubted_since.is_none();
                    file
                }
            });
        }
        // Most writes start by emptying the file, and that alone says nothing new.
        if !has_news && before.is_empty() {
            return false;
        }
        let claims = self
            .is_run(id, trouble.is_some())
            .then(|| Arc::new(self.claims(id, folder, trouble)));
        let changed = claims.is_some() || self.claims.is_some();
        self.claims = claims;
        // Each file's reading is kept only to spare reading it again.
        if purpose == Purpose::Once && !self.is_in_doubt() {
            self.files.iter_mut().for_each(|file| file.reading = None);
            self.is_spent = true;
        }
        changed
    }

    /// A file looks half written, so the folder needs another look even if nothing changes.
    pub fn is_in_doubt(&self) -> bool {
        self.files.iter().any(|file| file.doubted_since.is_some())
    }

    /// When the oldest and the newest file on disk were written.
    pub fn written(&self) -> Option<(Time, Time)> {
        let times = self.times().map(|(_, time)| time);
        Some((times.clone().min()?, times.max()?))
    }

    /// The files on disk, each with when it was written.
    pub fn times(&self) -> impl Iterator<Item = (&Path, Time)> + Clone {
        self.files
            .iter()
            .filter_map(|file| Some((&*file.path, modified(file.kind)?)))
    }

    /// When the verdict's file was written, if that was after the rest, as an agent ends its run.
    pub fn concluded_at(&self) -> Option<Time> {
        let file = &self.claims.as_ref()?.verdict.as_ref()?.source.file;
        let (first, last) = self.written()?;
        self.times()
            .find(|(path, time)| *path == &**file && *time == last && first < last)
            .map(|(_, time)| time)
    }

    fn readings(&self) -> impl DoubleEndedIterator<Item = &Reading> + Clone {
        self.files.iter().filter_map(|file| file.reading.as_deref())
    }

    fn is_run(&self, id: &RunId, unreadable: bool) -> bool {
        let named_like_one =
            names::is_loop_id(id.loop_id()) && id.name().contains(|c: char| c.is_ascii_digit());
        let telling = |file: &File| {
            FileName::of(&file.path)
                .is_some_and(|name| !matches!(name.role, Role::Other | Role::Report))
        };
        named_like_one
            || unreadable
            || self.files.iter().any(telling)
            || self.readings().any(|reading| {
                !reading.report.statements.is_empty() || reading.report.confidence.is_some()
            })
    }

    fn claims(&self, id: &RunId, folder: &Path, trouble: Option<Problem>) -> RunClaims {
        // Those that speak for the whole run come first.
        let mut readings: Vec<_> = self.readings().collect();
        readings.sort_by_key(|reading| std::cmp::Reverse((reading.name.role, reading.name.round)));
        let artifact = readings
            .first()
            .filter(|reading| reading.name.role == Role::Artifact);
        let verdict = final_verdict(&readings);
        let closing = || {
            let gave_verdict = |reading: &&&Reading| {
                verdict
                    .as_ref()
                    .is_some_and(|own| own.fingerprint == reading.report.fingerprint)
            };
            let reports = readings
                .iter()
                .filter(|reading| reading.name.role == Role::Report);
            artifact
                .into_iter()
                .chain(readings.iter().filter(gave_verdict))
                .chain(reports)
                .map(|reading| &reading.report)
        };
        let blocks = || closing().filter_map(|report| report.confidence.clone());
        let traced = [Role::Trace, Role::Artifact].into_iter().find_map(|role| {
            let rows = readings
                .iter()
                .filter(|reading| reading.name.role == role)
                .flat_map(|reading| &reading.report.trace);
            Some(rows.cloned().collect::<Vec<_>>()).filter(|rows| !rows.is_empty())
        });
        let trace = traced.unwrap_or_default();
        let problems = self
            .files
            .iter()
            .filter_map(|file| Some(Problem::new(&file.path, file.problem.as_ref()?)));
        RunClaims {
            id: id.clone(),
            folder: folder.into(),
            has_artifact: artifact.is_some_and(|reading| {
                reading
                    .report
                    .status
                    .as_deref()
                    .is_none_or(|status| !verdict::is_unfinished(status))
            }),
            summary: closing().find_map(|report| report.summary.clone()),
            confidence: blocks()
                .find(|block| block.score.is_some())
                .or_else(|| blocks().next()),
            cost_usd: closing().find_map(|report| report.cost_usd),
            branch: readings
                .iter()
                .find_map(|reading| reading.report.branch.clone()),
            started: values::time(id.name())
                .or_else(|| readings.iter().find_map(|reading| reading.report.date)),
            attempts: attempts(&readings, &trace),
            findings: findings(&readings),
            files: self
                .files
                .iter()
                .map(|file| RunFile {
                    path: file.path.clone(),
                    size: size(file.kind),
                })
                .collect(),
            problems: problems.chain(trouble).collect(),
            harness: None,
            trace,
            verdict,
        }
    }
}

fn modified(kind: Kind) -> Option<Time> {
    match kind {
        Kind::File {
            stamp: Stamp::Disk { modified, .. },
            ..
        } => Some(modified),
        _ => None,
    }
}

fn size(kind: Kind) -> u64 {
    if let Kind::File { size, .. } = kind {
        size
    } else {
        0
    }
}

/// Every file below the folder, sorted, and what kept any from being listed.
fn list_files(store: &impl Store, folder: &Path) -> (Vec<Entry>, Option<Problem>) {
    let (mut files, mut trouble) = (Vec::new(), None);
    let mut folders = std::collections::VecDeque::from([(PathBuf::from(folder), 1)]);
    while let Some((path, depth)) = folders.pop_front() {
        let listed = store
            .list(&path)
            .inspect_err(|error| trouble = Some(Problem::new(&path, error)));
        for entry in listed.unwrap_or_default() {
            match entry.kind {
                Kind::Folder if depth < MAX_DEPTH => folders.push_back((entry.path, depth + 1)),
                Kind::Folder => {}
                _ => files.push(entry),
            }
        }
        if files.len() > MAX_FILES {
            trouble = Some(Problem::new(
                folder,
                format!("only {MAX_FILES} of a run's files are read; move the rest out"),
            ));
            files.sort_by_cached_key(|file| {
                std::cmp::Reverse(FileName::of(&file.path).map(|name| name.role))
            });
            files.truncate(MAX_FILES);
            break;
        }
    }
    files.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    (files, trouble)
}

fn read_file(
    store: &impl Store,
    entry: Entry,
    is_output: bool,
    old: Option<File>,
    purpose: Purpose,
    now: Time,
) -> File {
    let path: Arc<Path> = entry.path.into();
    let mut file = File {
        path,
        kind: entry.kind,
        reading: None,
        problem: None,
        doubted_since: None,
    };
    let Some(name) = FileName::of(&file.path).filter(|_| !is_output) else {
        return file;
    };
    let broken = |cause: String| Unreadable {
        cause,
        cut_off: false,
    };
    let bytes = match entry.kind {
        Kind::File { size, .. } => store
            .read_listed(&file.path, size)
            .map_err(|error| broken(error.to_string())),
        _ => Err(broken(files::SPECIAL.into())),
    };
    let ends_whole = bytes.as_ref().is_ok_and(|bytes| bytes.ends_with(b"\n"));
    let report =
        bytes.and_then(|bytes| Report::read(&files::decode(&bytes), name.format, &file.path));
    let last_good = old.as_ref().and_then(|old| old.reading.clone());
    // Markdown has no closing mark. Cut off, it ends in mid-line or lacks the verdict that it had.
    let cut_off = match (&report, &last_good) {
        (Err(unreadable), _) => unreadable.cut_off,
        (Ok(report), Some(last)) if name.format == Format::Markdown => {
            !ends_whole || (report.statements.is_empty() && !last.report.statements.is_empty())
        }
        (Ok(_), _) => false,
    };
    let first_doubted = old
        .filter(|old| old.kind == entry.kind)
        .and_then(|old| old.doubted_since);
    let since = first_doubted.or(modified(entry.kind).map(|time| time.min(now)));
    if cut_off && since.is_some_and(|since| now - since < purpose.grace()) {
        return File {
            reading: last_good,
            doubted_since: since,
            ..file
        };
    }
    match report {
        Ok(report) => file.reading = Some(Arc::new(Reading::new(name, report, &file.path))),
        // Data that a run keeps beside its reports need not be ours to understand.
        Err(_) if name.role == Role::Other && name.format == Format::Json => {}
        Err(unreadable) => {
            (file.reading, file.problem) = (last_good.filter(|_| cut_off), Some(unreadable.cause))
        }
    }
    file
}

impl Reading {
    fn new(name: FileName, mut report: Report, file: &Arc<Path>) -> Self {
        let claims = (name.role == Role::Checkpoint).then(|| {
            let result = verdict::settle(report.statements.iter())
                .map(|verdict| verdict.words)
                .or(report.status.take());
            let state = result
                .as_deref()
                .map_or(NodeState::Done, verdict::node_state);
            Arc::new(AttemptClaims {
                title: report
                    .title
                    .as_deref()
                    .and_then(|title| node_title(title, name.format))
                    .or(name.slug.clone()),
                result,
                summary: report.summary.take(),
                confidence: report.confidence.clone(),
                cost_usd: report.cost_usd,
                findings: if state == NodeState::Failed {
                    report.findings[..].into()
                } else {
                    Box::default()
                },
                ..AttemptClaims::new(state, Source::new(file, 1), report.fingerprint)
            })
        });
        Self {
            name,
            report,
            claims,
        }
    }
}

/// `LOOP-01 node 2 - Queries` is titled `Queries`.
fn node_title(title: &str, format: Format) -> Option<String> {
    match format {
        Format::Json => Some(title.to_owned()),
        Format::Markdown => {
            let at = title.to_ascii_lowercase().find("node")?;
            values::stated(
                node_numbers(&title[at..])
                    .1
                    .trim_start_matches(|c: char| !c.is_alphanumeric()),
            )
        }
    }
}

/// The artifact's verdict, else that of the closing reports, else that of any other file.
fn final_verdict(readings: &[&Reading]) -> Option<Verdict> {
    let has_nodes = readings
        .iter()
        .any(|reading| matches!(reading.name.role, Role::Checkpoint | Role::Step));
    let counts = |role, weight, outcome: Outcome| match role {
        Role::Artifact | Role::Report => true,
        // A plan's `Status: passed` is not the run's, and nor is a review's verdict on one node's work.
        Role::Other if outcome.claims_pass() => {
            weight == Weight::Final || (weight != Weight::Status && !has_nodes)
        }
        Role::Other => true,
        Role::Trace | Role::Step | Role::Checkpoint => weight == Weight::Final,
    };
    [
        Role::Artifact,
        Role::Report,
        Role::Other,
        Role::Trace,
        Role::Step,
        Role::Checkpoint,
    ]
    .into_iter()
    .find_map(|role| {
        let files = readings
            .iter()
            .filter(move |reading| reading.name.role == role);
        // `"status": "failed"` in some tool's JSON output is not the run's either.
        let files = files
            .filter(move |reading| role != Role::Other || reading.name.format == Format::Markdown);
        let statements = files.flat_map(|reading| &reading.report.statements);
        verdict::settle(
            statements.filter(move |said| counts(role, said.weight, said.verdict.outcome)),
        )
    })
}

/// One for each checkpoint, and one from the last trace row of a node that has none.
fn attempts(readings: &[&Reading], trace: &[Arc<TraceRow>]) -> Vec<NodeAttempt> {
    let mut checkpoints: Vec<_> = readings
        .iter()
        .filter(|reading| reading.claims.is_some())
        .collect();
    checkpoints.sort_by_key(|Reading { name, .. }| {
        (name.round, name.retry, name.format, name.slug.is_none())
    });
    let mut attempts = Vec::with_capacity(checkpoints.len());
    for Reading {
        name,
        report,
        claims,
    } in checkpoints
    {
        for (&node, claims) in name.nodes.iter().zip(claims.iter().cycle()) {
            let (commit, claims) = (report.commit.clone(), claims.clone());
            attempts.push(NodeAttempt {
                round: name.round,
                node,
                commit,
                claims,
                facts: AttemptFacts::default(),
            });
        }
    }
    let mut recorded: BTreeSet<_> = attempts.iter().map(|attempt| attempt.node).collect();
    for row in trace.iter().rev() {
        let nodes: Vec<_> = row
            .nodes
            .iter()
            .copied()
            .filter(|node| recorded.insert(*node))
            .collect();
        if nodes.is_empty() {
            continue;
        }
        let text = |cell| row.cell(cell).map(str::to_owned);
        let state = row
            .cell(TraceCell::Result)
            .map_or(NodeState::Done, verdict::node_state);
        let claims = Arc::new(AttemptClaims {
            title: row
                .cell(TraceCell::Step)
                .and_then(|step| values::stated(node_numbers(step).1))
                .or(text(TraceCell::Role)),
            result: text(TraceCell::Result),
            summary: text(TraceCell::Summary),
            confidence: row
                .confidence
                .map(|score| Arc::new(Confidence::new(Some(score), row.source.clone()))),
            ..AttemptClaims::new(
                state,
                row.source.clone(),
                Fingerprint::of(row.cells.iter().collect::<Vec<_>>().join("\n")),
            )
        });
        let attempt = |node| NodeAttempt {
            round: 1,
            node,
            commit: None,
            claims: claims.clone(),
            facts: AttemptFacts::default(),
        };
        attempts.extend(nodes.into_iter().map(attempt));
    }
    attempts.sort_by_key(|attempt| attempt.node);
    attempts
}

/// Each finding once, as the most final file gives it. Within a file, a later row updates an
/// earlier one.
fn findings(readings: &[&Reading]) -> Vec<Arc<Finding>> {
    let mut all: Vec<Arc<Finding>> = Vec::new();
    let mut seen: HashMap<&str, usize> = HashMap::new();
    let is_critical = |finding: &Arc<Finding>| finding.severity == Some(Severity::Critical);
    let artifact = readings
        .first()
        .filter(|first| first.name.role == Role::Artifact)
        .map(|first| &first.report.findings);
    let (lists_any, lists_critical) = artifact.map_or((false, false), |own| {
        (!own.is_empty(), own.iter().any(is_critical))
    });
    for reading in readings {
        let own_start = all.len();
        for finding in &reading.report.findings {
            let id = finding
                .id
                .as_deref()
                .filter(|id| id.contains(char::is_alphabetic));
            match id.map(|id| *seen.entry(id).or_insert(all.len())) {
                Some(at) if at == all.len() => all.push(finding.clone()),
                Some(at) if at >= own_start && finding.status.is_some() => {
                    let known = Arc::make_mut(&mut all[at]);
                    (known.open, known.status) = (finding.open, finding.status.clone());
                    known.severity = finding.severity.or(known.severity);
                }
                // `F-1: still failing` in the artifact takes its severity from where it was raised.
                Some(at) if all[at].severity.is_none() => {
                    Arc::make_mut(&mut all[at]).severity = finding.severity
                }
                // Two files may each have an F-1, and a closed typo must not hide an open critical.
                Some(at) if finding.is_open_critical() && !is_critical(&all[at]) => {
                    seen.extend(id.map(|id| (id, all.len())));
                    all.push(finding.clone());
                }
                Some(_) => {}
                // Without an id it cannot be matched, so the artifact's list is taken as the whole.
                None if reading.name.role == Role::Artifact || !lists_any => {
                    all.push(finding.clone())
                }
                None if finding.is_open_critical() && !lists_critical => all.push(finding.clone()),
                None => {}
            }
        }
    }
    all.sort_by_key(|finding| finding.order());
    all
}
