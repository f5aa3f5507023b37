//! Findings, from table rows and from bullets or headings.

use strum::VariantArray;

use crate::model::{Finding, FindingTag, Severity, Source};
use crate::sources::table::{self, cell, column};
use crate::sources::values::{Key, falls_short, has_any, is_any, latest, plain, stated, words};

const CLOSED: &[&str] = &[
    "resolved",
    "fixed",
    "closed",
    "done",
    "remediated",
    "addressed",
    "patched",
    "withdrawn",
    "invalid",
    "refuted",
];
const STILL_OPEN: &[&str] = &[
    "not",
    "partial",
    "partially",
    "partly",
    "pending",
    "but",
    "except",
    "open",
    "reopened",
    "unverified",
    "untested",
    "todo",
    "deferred",
    "remains",
    "remaining",
    "reverted",
    "regressed",
    "wontfix",
    "won",
    "awaiting",
    "needs",
    "later",
    "next",
    "will",
    "planned",
];

/// What is not clearly closed is open.
pub fn is_closed(status: &str) -> bool {
    let closes = words(status)
        .next()
        .is_some_and(|word| is_any(word, CLOSED))
        || Key::of(status).starts_with("falsepositive");
    closes && !has_any(status, STILL_OPEN) && !status.contains('?') && !falls_short(status)
}

pub fn tag_of(word: &str) -> Option<FindingTag> {
    FindingTag::VARIANTS
        .iter()
        .copied()
        .find(|tag| word.len() < 16 && *Key::of(tag.into_str()) == *Key::of(word))
}

pub fn severity_of(word: &str) -> Option<Severity> {
    Some(match &*Key::of(word) {
        "critical" | "crit" | "cri" | "c" | "blocker" | "p0" => Severity::Critical,
        "high" | "hi" | "h" | "major" | "p1" => Severity::High,
        "medium" | "med" | "m" | "moderate" | "mod" | "p2" => Severity::Medium,
        "low" | "lo" | "l" | "minor" | "p3" => Severity::Low,
        "info" | "informational" | "i" | "note" | "nit" => Severity::Info,
        _ => return None,
    })
}

/// The severity that a cell starts with. Of a range such as `HIGH/CRITICAL`, the worst.
fn severity(text: &str) -> Option<Severity> {
    let text = latest(text).unwrap_or(text).trim_start();
    let first = severity_of(words(text).next()?)?;
    let range =
        words(text.split(['(', ' ']).next().unwrap_or_default()).filter(|word| word.len() > 1);
    range.filter_map(severity_of).chain([first]).min()
}

/// A token such as `L07-001`, `F3` or `#4`.
fn as_id(token: &str) -> Option<&str> {
    let id = token.trim_matches(|c: char| "*`_[]():.,".contains(c));
    let shaped = id.starts_with(|c: char| c.is_ascii_uppercase() || c == '#')
        && id.len() <= 24
        && id.contains(|c: char| c.is_ascii_digit())
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"#-_".contains(&byte));
    (shaped && severity_of(id).is_none()).then_some(id)
}

/// Text such as `none proven` or `0`, which reports that there is no finding.
fn says_none(text: &str) -> bool {
    let mut words = words(text);
    let Some(first) = words.next() else {
        return true;
    };
    let nothing = [
        "findings", "finding", "issues", "issue", "critical", "new", "open",
    ];
    is_any(first, &["none", "zero", "0"])
        || is_any(text, &["n/a", "na"])
        || (first.eq_ignore_ascii_case("no")
            && words.next().is_none_or(|word| is_any(word, &nothing)))
}

/// Where a table, or the keys of a JSON object, hold each part of a finding.
pub struct Columns {
    id: Option<usize>,
    severity: Option<usize>,
    text: Option<usize>,
    location: Option<usize>,
    status: Option<usize>,
    tag: Option<usize>,
    /// A yes-or-no column, and whether yes means closed.
    tick: Option<(usize, bool)>,
}

impl Columns {
    /// Without a severity column, only a table under a "Findings" heading is one of findings.
    pub fn of(headers: &[Key], under_findings: bool) -> Option<Self> {
        let containing = |part| headers.iter().position(|header| header.contains(part));
        let named = |names| column(headers, names);
        let columns = Self {
            id: named(&["id", "findingid", "issueid", "ref", "key", "no"]),
            severity: named(&["sev", "priority", "prio"])
                .or_else(|| containing("severity"))
                .or_else(|| named(&["level", "risk", "impact"]).filter(|_| under_findings)),
            text: named(&[
                "description",
                "desc",
                "finding",
                "issue",
                "title",
                "summary",
                "problem",
                "entry",
                "text",
                "what",
            ]),
            location: named(&["fileline", "file", "location", "where", "path", "evidence"]),
            status: containing("status")
                .or_else(|| named(&["resolution", "state", "disposition", "outcome"])),
            tag: named(&["tag", "class", "type", "kind"]),
            tick: named(&["fixed", "resolved", "closed"])
                .map(|at| (at, true))
                .or(named(&["open"]).map(|at| (at, false))),
        };
        // `| ID | Finding |` and `| Finding | Description |` both start with the id.
        let other = named(&["finding", "issue"]).filter(|at| Some(*at) != columns.text);
        let numbered = headers
            .first()
            .is_some_and(|header| header.is_empty())
            .then_some(0);
        let columns = Self {
            id: columns.id.or(other).or(numbered),
            ..columns
        };
        let kind = named(&["type", "kind", "class", "category", "check", "rule", "name"]);
        let columns = Self {
            text: columns.text.or(kind.filter(|_| columns.id.is_some())),
            ..columns
        };
        let counts = named(&["count", "total"]).is_some();
        let identifies =
            columns.id.is_some() || columns.text.is_some() || columns.location.is_some();
        (identifies && !counts && (columns.severity.is_some() || under_findings)).then_some(columns)
    }

    pub fn finding(&self, cells: &[&str], source: Source) -> Option<Finding> {
        let mut text = plain(cell(cells, self.text));
        let mut id = stated(cell(cells, self.id)).filter(|id| !says_none(id) || id == "0");
        if id.is_none()
            && let Some((first, rest)) = text.split_once(' ').or(Some((&text, "")))
            && let Some(own) = as_id(first)
        {
            (id, text) = (
                Some(own.to_owned()),
                rest.trim_start_matches([' ', '-', '—']).to_owned(),
            );
        }
        let severity = severity(cell(cells, self.severity));
        let location = stated(cell(cells, self.location));
        let is_real = match (&id, severity) {
            (Some(_), _) => true,
            (None, Some(_)) => !says_none(&text) || (self.text.is_none() && location.is_some()),
            (None, None) => self.severity.is_none() && !says_none(&text),
        };
        let status = stated(cell(cells, self.status));
        let ticked = self.tick.is_some_and(|(at, yes_closes)| {
            let closing: &[&str] = if yes_closes {
                &["yes", "y", "true", "✓", "✅"]
            } else {
                &["no", "false"]
            };
            is_any(cell(cells, Some(at)), closing)
        });
        let open = !status.as_deref().map_or(ticked, is_closed);
        is_real.then(|| Finding {
            id,
            severity,
            open,
            text,
            location,
            status,
            tag: tag_of(cell(cells, self.tag)),
            source,
        })
    }
}

/// A bullet or heading that opens with an id and a severity, in either order. Under a "Findings"
/// heading, either will do.
pub fn from_line(line: &str, under_findings: bool, source: impl Fn() -> Source) -> Option<Finding> {
    let (line, is_ticked) = after_checkbox(line);
    let line = line.trim_ascii_start();
    let (mut id, mut severity, mut rest, mut is_set_off) = (None, None, line, false);
    loop {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric() && !"#`\"/.".contains(c));
        let (token, after) =
            rest.split_at(rest.find([' ', ':', ',', ']', ')']).unwrap_or(rest.len()));
        // `High latency on /list` starts with an adjective, not with a severity.
        let marked = !after.starts_with(' ')
            || token.ends_with('*')
            || after.starts_with(" —")
            || after.starts_with(" - ");
        let rates = token.len() > 1 && (marked || !token.contains(char::is_lowercase));
        match (as_id(token), severity_of(token)) {
            (Some(own), _) if id.is_none() => id = Some(own),
            (_, Some(own)) if severity.is_none() && rates => severity = Some(own),
            _ => break,
        }
        (rest, is_set_off) = (after, marked);
    }
    if id.is_some() && severity.is_none() && line.contains(" | ") {
        return from_cells(&table::cells(line), source());
    }
    // `CRITICAL: …` is a finding wherever it stands.
    let is_alarm = severity == Some(Severity::Critical)
        && line.trim_start_matches(['*', '[']).starts_with("CRITICAL")
        && is_set_off;
    let enough = (id.is_some() && severity.is_some())
        || is_alarm
        || (under_findings && (id.is_some() || severity.is_some()));
    (enough && (id.is_some() || !is_count(rest))).then(|| {
        let mut finding = described(rest, is_ticked, source());
        (finding.id, finding.severity) = (id.map(str::to_owned), severity.or(finding.severity));
        finding
    })
}

/// Text that its place, and not its first words, shows to be a finding.
pub fn unmarked(line: &str, source: Source) -> Option<Finding> {
    let (text, is_ticked) = after_checkbox(line);
    (!is_count(text)).then(|| described(text, is_ticked, source))
}

/// The line without any checkbox, and whether that was ticked.
fn after_checkbox(line: &str) -> (&str, bool) {
    let ticked = line
        .strip_prefix("[x]")
        .or_else(|| line.strip_prefix("[X]"));
    (
        ticked.or_else(|| line.strip_prefix("[ ]")).unwrap_or(line),
        ticked.is_some(),
    )
}

fn described(text: &str, is_ticked: bool, source: Source) -> Finding {
    let mut finding = Finding {
        id: None,
        severity: rating_in(text),
        open: true,
        text: plain(text),
        location: None,
        status: None,
        tag: None,
        source,
    };
    match is_ticked {
        true => set_status(&mut finding, "done"),
        false => read_trailing_status(&mut finding),
    }
    finding
}

/// A severity set off within a text: `… (CRITICAL, open)`, `… — severity: high`.
fn rating_in(text: &str) -> Option<Severity> {
    let parts = text
        .split(['(', ')', '[', ']', '—', '–', '|', ',', ';'])
        .skip(1);
    let ratings = parts
        .map(Key::of)
        .filter(|key| key.len() > 2 && &**key != "note");
    ratings
        .filter_map(|key| {
            severity_of(
                key.trim_start_matches("severity")
                    .trim_end_matches("severity"),
            )
        })
        .min()
}

/// `none proven`, `2`, `findings: 0`: how many there are, and not what one is.
fn is_count(text: &str) -> bool {
    let is_number = |word: &str| word.parse::<u32>().is_ok() || word.eq_ignore_ascii_case("none");
    let tally = [
        "critical",
        "high",
        "medium",
        "low",
        "info",
        "findings",
        "finding",
        "issues",
        "open",
        "fixed",
        "resolved",
        "remaining",
        "found",
    ];
    let is_tally = words(text).any(is_number)
        && words(text).all(|word| is_number(word) || is_any(word, &tally));
    says_none(text) || is_tally
}

fn label_of(line: &str) -> Key {
    let colon = line.bytes().take(24).position(|byte| byte == b':');
    Key::of(&line[..colon.unwrap_or(0)])
}

/// A line such as `Severity: high`.
pub fn is_rating(line: &str) -> bool {
    matches!(&*label_of(line), "severity" | "sev")
        && line
            .split_once(':')
            .is_some_and(|(_, value)| severity(value).is_some())
}

/// A line that describes the finding before it.
pub fn is_field(line: &str) -> bool {
    const FIELDS: &[&str] = &[
        "severity",
        "sev",
        "status",
        "fixstatus",
        "resolution",
        "file",
        "location",
        "evidence",
        "impact",
        "fix",
    ];
    FIELDS.contains(&&*label_of(line))
}

/// `MEDIUM: Q-1 slow; Q-2 leaks (fixed)` is two findings, and only the second is closed.
pub fn split_list(finding: Finding) -> Vec<Finding> {
    let listed = |part: &str| {
        from_line(part, true, || finding.source.clone()).filter(|own| own.id.is_some())
    };
    let mut parts = finding.text.split("; ");
    let text = parts.next().unwrap_or_default().to_owned();
    let Some(others) = parts
        .map(listed)
        .collect::<Option<Vec<_>>>()
        .filter(|others| !others.is_empty())
    else {
        return vec![finding];
    };
    let mut first = Finding {
        text,
        open: true,
        status: None,
        ..finding.clone()
    };
    read_trailing_status(&mut first);
    let rated = others.into_iter().map(|other| Finding {
        severity: other.severity.or(finding.severity),
        ..other
    });
    [first].into_iter().chain(rated).collect()
}

/// A row without a header, whose cells are known by what they hold.
fn from_cells(cells: &[&str], source: Source) -> Option<Finding> {
    let one_word = || cells.iter().skip(1).filter(|cell| !cell.contains(' '));
    let status = one_word().find(|cell| has_any(cell, CLOSED) || has_any(cell, STILL_OPEN));
    Some(Finding {
        id: Some(as_id(cells.first()?)?.to_owned()),
        severity: Some(one_word().find_map(|cell| severity_of(cell))?),
        open: !status.is_some_and(|status| is_closed(status)),
        text: plain(cells.iter().find(|cell| cell.contains(' ')).unwrap_or(&"")),
        location: None,
        status: status.map(|status| plain(status)),
        tag: one_word().find_map(|cell| tag_of(cell)),
        source,
    })
}

pub fn set_status(finding: &mut Finding, status: &str) {
    (finding.open, finding.status) = (!is_closed(status), stated(status));
}

/// Takes a line that belongs to a finding's bullet or section: a field, or wrapped text.
pub fn extend(finding: &mut Finding, line: &str, wrapped: bool) {
    match line
        .split_once(':')
        .map(|(label, value)| (Key::of(label), value))
    {
        Some((key, value)) if matches!(&*key, "status" | "fixstatus" | "resolution") => {
            set_status(finding, value)
        }
        Some((key, value)) if matches!(&*key, "severity" | "sev") => {
            finding.severity = severity(value)
        }
        Some((key, value)) if matches!(&*key, "file" | "location") => {
            finding.location = stated(value)
        }
        _ if wrapped => {
            finding.text.push(' ');
            finding.text.push_str(&plain(line));
            read_trailing_status(finding);
        }
        _ => {}
    }
}

/// A status set off at the end of the text: `(fixed)`, `— RESOLVED`, `Status: fixed`.
fn read_trailing_status(finding: &mut Finding) {
    const REACH: usize = 80;
    let text = &finding.text;
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(REACH))..];
    let marks = ["(", "[", "—", " - ", "→", "tatus:", "| "];
    let start = marks
        .iter()
        .filter_map(|mark| Some(tail.rfind(mark)? + mark.len()))
        .max();
    let status = start.map(|start| tail[start..].trim_matches([' ', ')', ']', '.']).to_owned());
    // `— fixed width overflows` is prose: a status is one word, or goes on to say where.
    let is_status = |status: &String| {
        words(status)
            .nth(1)
            .is_none_or(|next| is_any(next, &["in", "at", "by", "on"]))
    };
    if let Some(status) = status.filter(|status| is_closed(status) && is_status(status)) {
        set_status(finding, &status);
    }
}
