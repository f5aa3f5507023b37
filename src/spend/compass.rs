//! compass's ledger, settings and digest.

use std::collections::HashSet;
use std::path::Path;

use crate::config::Config;
use crate::error::AtPath;
use crate::model::{Cap, Commit, Problem, Time};
use crate::sources::files::decode;
use crate::sources::{dollars, time};
use crate::{Error, Result};

/// compass appends a row when its step ends, so that is soon after the step's last response.
const ROW_LAG: std::ops::RangeInclusive<i64> = -5..=600;

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub at: i64,
    pub repo: String,
    pub model: String,
    pub usd: f64,
}

/// A session that is counted by its own responses.
pub struct Counted<'a> {
    pub repo: &'a str,
    pub ended_at: i64,
    pub usd: f64,
}

fn text(path: &Path) -> Result<String> {
    if path.is_file() {
        Ok(decode(&std::fs::read(path).at(path)?).into_owned())
    } else {
        Ok(String::new())
    }
}

/// The rows from that day on, and those that could not be read.
pub fn rows(config: &Config, since: chrono::NaiveDate) -> Result<(Vec<Row>, Vec<Problem>)> {
    let Some(path) = config
        .others
        .compass
        .as_ref()
        .map(|folder| folder.join("spend.tsv"))
    else {
        return Ok(Default::default());
    };
    let (text, eve) = (text(&path)?, since.pred_opt().unwrap_or(since).to_string());
    let (mut rows, mut problems) = (Vec::new(), Vec::new());
    // Most rows are old, and that shows without reading them.
    let is_old = |line: &str| {
        line.as_bytes().get(4) == Some(&b'-') && line.starts_with("20") && *line < *eve
    };
    for (line, number) in text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.starts_with('#') && !is_old(line))
    {
        let fields: Vec<_> = line
            .split('\t')
            .map(|field| field.trim().trim_matches('"'))
            .collect();
        let [at, repo, _task, model, usd, ..] = fields[..] else {
            // A title has no date. A row that has one was spend, and must not vanish.
            let is_dated = line
                .split(['\t', ',', ';'])
                .next()
                .and_then(|first| time(first.trim_matches('"')))
                .is_some();
            problems.extend(is_dated.then(|| {
                Problem::new(
                    &path,
                    format!("line {number}: it does not have five fields with tabs between them"),
                )
            }));
            continue;
        };
        let amount = usd.parse().map(Cap::usd).ok().or(dollars(usd));
        match (time(at), amount) {
            (Some(at), Some(usd)) => rows.push(Row {
                at: at.timestamp(),
                repo: repo.into(),
                model: model.into(),
                usd,
            }),
            // A header, or a blank row.
            (None, None) => {}
            (None, _) => problems.push(Problem::new(
                &path,
                format!("line {number}: {at:?} is not a clear date; write it as 2027-01-31"),
            )),
            (_, None) => problems.push(Problem::new(
                &path,
                format!("line {number}: {usd:?} is not an amount of dollars"),
            )),
        }
    }
    rows.retain(|row| super::day_of(row.at) >= since);
    Ok((rows, problems))
}

/// A row has no id. It is taken for a session that ended just before it, in a folder of that name, at
/// about that cost.
pub fn drop_counted(rows: &mut Vec<Row>, mut sessions: Vec<Counted>) {
    sessions.sort_by_key(|session| session.ended_at);
    let mut is_taken = vec![false; sessions.len()];
    rows.retain(|row| {
        let first = sessions.partition_point(|session| row.at - session.ended_at > *ROW_LAG.end());
        let near = (first..sessions.len())
            .take_while(|at| ROW_LAG.contains(&(row.at - sessions[*at].ended_at)));
        let gap = |at: &usize| (sessions[*at].usd - row.usd).abs();
        let alike = near.filter(|at| {
            !is_taken[*at] && sessions[*at].repo == row.repo && gap(at) <= (row.usd * 0.1).max(0.01)
        });
        alike
            .min_by(|a, b| gap(a).total_cmp(&gap(b)))
            .map(|at| is_taken[at] = true)
            .is_none()
    });
}

/// A file of `key=value` lines, of which the first for a key stands.
pub struct Settings {
    path: std::path::PathBuf,
    text: String,
}

impl Settings {
    pub fn read(path: Option<std::path::PathBuf>) -> Result<Self> {
        let path = path.unwrap_or_default();
        Ok(Self {
            text: text(&path)?,
            path,
        })
    }

    pub fn cap(&self, key: &str) -> Result<Option<Cap>> {
        let mut values = self
            .text
            .lines()
            .zip(1..)
            .filter_map(|(line, number)| Some((line.split_once('=')?, number)));
        let Some(((_, value), number)) =
            values.find(|((name, _), _)| name.trim().eq_ignore_ascii_case(key))
        else {
            return Ok(None);
        };
        let faulty = |cause| {
            Error::new(format!("{}:{number}: {key}: {cause}", self.path.display()))
                .hint("correct or remove that line")
        };
        (!value.trim().is_empty())
            .then(|| value.parse().map_err(faulty))
            .transpose()
    }
}

/// The changes that compass's digest has shown.
#[derive(Default)]
pub struct Marked {
    commits: HashSet<String>,
    pull_requests: HashSet<u32>,
}

impl Marked {
    pub fn holds(&self, commit: &Commit) -> bool {
        let id = commit.id.as_str();
        (!self.commits.is_empty()
            && (7..=id.len()).any(|length| self.commits.contains(&id[..length])))
            || pull_request_of(&commit.subject)
                .is_some_and(|number| self.pull_requests.contains(&number))
    }
}

/// `PR#12`.
pub fn pull_request(name: &str) -> Option<u32> {
    name.split_once('#')
        .filter(|(lead, _)| lead.is_empty() || lead.trim().eq_ignore_ascii_case("pr"))?
        .1
        .parse()
        .ok()
}

/// As a forge names it in the subject of a merge or a squash.
pub fn pull_request_of(subject: &str) -> Option<u32> {
    let squashed = || {
        subject
            .strip_suffix(')')?
            .rsplit_once("(#")
            .map(|(_, number)| number)
    };
    subject
        .strip_prefix("Merge pull request #")
        .and_then(|rest| rest.split(' ').next())
        .or_else(squashed)?
        .parse()
        .ok()
}

/// compass knows a repository by its folder's name. Marks up to `after` are left out.
pub fn marked(config: &Config, root: &Path, after: Option<Time>) -> Result<Marked> {
    let (mut marked, name) = (
        Marked::default(),
        root.file_name().unwrap_or_default().to_string_lossy(),
    );
    let text = config
        .others
        .compass
        .as_ref()
        .map(|folder| text(&folder.join("digest.tsv")))
        .transpose()?;
    for line in text.unwrap_or_default().lines() {
        let separator = ['\t', ';', ',']
            .into_iter()
            .find(|own| line.contains(*own))
            .unwrap_or('\t');
        let fields: Vec<_> = line
            .split(separator)
            .map(|field| field.trim().trim_matches('"'))
            .collect();
        let [at, repo, change, ..] = fields[..] else {
            continue;
        };
        if repo.eq_ignore_ascii_case(&name) && after.is_none_or(|after| time(at) > Some(after)) {
            marked.pull_requests.extend(pull_request(change));
            marked.commits.insert(change.to_ascii_lowercase());
        }
    }
    Ok(marked)
}
