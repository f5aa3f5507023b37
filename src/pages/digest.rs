//! The digest: how far behind the operator is, the changes to explain, and an answer beside the record.

use strum::VariantArray;

use super::run::{self, Detail};
use super::text::{bar, fit, spaces, spread};
use super::{Page, Role, Row, lists, span};
use crate::model::{Digest, Grade, QuizQuestion, Rationale, Run, Time, count, list_some, truncate};
use crate::rules::{self, quiz};

pub const QUESTION: &str = "What did this change do, and why this way?";

pub fn standing(page: &mut Page, digest: &Digest, now: Time) {
    digest
        .remarks
        .iter()
        .for_each(|remark| page.line([span(remark, Role::Warn)]));
    let (done, all) = (digest.considered - digest.unreviewed, digest.considered);
    let oldest = digest
        .oldest_unreviewed
        .map(|at| format!(", the oldest {} old", rules::span(now - at)))
        .unwrap_or_default();
    match digest.unreviewed {
        0 if all == 0 && digest.remarks.is_empty() => page.line([span(
            format!("{} has no changes in this time.", digest.base),
            Role::Text,
        )]),
        0 if all == 0 => {}
        0 => page.line([span(
            format!("You are up to date with {}.", digest.base),
            Role::Good,
        )]),
        behind => page.line([
            span(format!("{} behind", count(behind, "change")), Role::Strong),
            span(format!(" on {}{oldest}.", digest.base), Role::Text),
        ]),
    }
    if all > 0 {
        let graded = Grade::VARIANTS
            .iter()
            .zip(digest.grades)
            .filter(|(_, times)| *times > 0);
        let grades: String = graded
            .map(|(grade, times)| format!(" · {times} {}", grade.into_str()))
            .collect();
        let mut row = Row::from(bar(done as f64 / all as f64, 20, Role::Good));
        row.push(span(
            format!(" {done} of {all} reviewed{grades}"),
            Role::Dim,
        ));
        page.row(row);
    }
    match (digest.due, digest.next_due) {
        (0, None) => {}
        (0, Some(at)) => page.line([span(
            format!(
                "A missed one comes back in {}.",
                rules::span(at - now + chrono::TimeDelta::minutes(1))
            ),
            Role::Dim,
        )]),
        (due, _) => page.line([span(
            format!("{} came back.", count(due, "missed change")),
            Role::Warn,
        )]),
    }
}

/// Says nothing of its message.
pub fn asked_row(asked: &QuizQuestion, width: usize, now: Time) -> Row {
    let change = &asked.change;
    let mut folders: Vec<_> = change
        .files
        .iter()
        .map(|path| quiz::area(path).to_string_lossy())
        .collect();
    folders.dedup();
    let place = match &change.files[..] {
        [] => "no files".into(),
        [only] => only.to_string_lossy().into_owned(),
        all if folders == [""] => format!("{} at the top", count(all.len(), "file")),
        all => format!(
            "{} in {}",
            count(all.len(), "file"),
            list_some(
                &folders
                    .iter()
                    .map(|own| if own.is_empty() { "the top level" } else { own })
                    .collect::<Vec<_>>()
            )
        ),
    };
    let (who, role) = match () {
        () if change.is_routine => ("routine", Role::Dim),
        () if change.is_by_agent => ("agent", Role::Warn),
        () => ("person", Role::Dim),
    };
    let state = match () {
        () if asked.answer.is_some() => " to grade",
        () if !asked.draft.is_empty() => " begun",
        () if asked.is_return => " missed before",
        () if asked.is_reviewed => " reviewed",
        () => "",
    };
    let left = [
        span(format!("{} ", change.commit.id.short()), Role::Code),
        span(format!("{who:8}"), role),
        span(place, Role::Text),
    ];
    spread(
        left,
        [
            vec![span(state, Role::Live)],
            lists::right(span(rules::span(now - change.merged_at), Role::Dim), 6),
        ]
        .concat(),
        width.min(96),
    )
}

pub fn map(page: &mut Page, digest: &Digest, most: usize) {
    let areas = &digest.areas[..digest.areas.len().min(most)];
    let Some(busiest) = areas.iter().map(|own| own.changes).max() else {
        return;
    };
    let names = areas
        .iter()
        .map(|own| super::text::width(&own.folder) + 2)
        .max()
        .unwrap_or(0)
        .clamp(18, (page.width / 3).max(18));
    let cells = page.width.saturating_sub(names + 32).clamp(4, 30);
    page.gap();
    let columns = span(
        format!("{:cells$}  changes  by agents  explained", ""),
        Role::Dim,
    );
    page.row(
        [
            fit([span("Where you lag", Role::Title)], names),
            vec![columns],
        ]
        .concat(),
    );
    for own in areas {
        let length = |part: usize| (part * cells).div_ceil(busiest);
        let (known, agents) = (
            length(own.explained),
            length(own.by_agents.max(own.explained)),
        );
        let mut row = fit(
            [span(
                if own.folder == "." {
                    "(top level)"
                } else {
                    &own.folder
                },
                Role::Text,
            )],
            names,
        );
        let bars = [
            span("█".repeat(known), Role::Good),
            span("▒".repeat(agents - known), Role::Warn),
            span("░".repeat(length(own.changes) - agents), Role::Dim),
        ];
        row.extend(fit(bars, cells));
        row.push(span(
            format!("{:9}{:11}{:11}", own.changes, own.by_agents, own.explained),
            Role::Text,
        ));
        page.row(row);
    }
    run::more(page, digest.areas.len(), most);
    let key = [
        span("█", Role::Good),
        span(" explained  ", Role::Dim),
        span("▒", Role::Warn),
        span(" agents'  ", Role::Dim),
        span("░ people's", Role::Dim),
    ];
    page.row([vec![spaces(names)], key.into()].concat());
}

/// The answer beside the record, or above it where there is no room.
pub fn comparison(page: &mut Page, answer: &str, rationale: &Rationale, runs: &[&Run]) {
    let is_wide = page.width >= 100;
    let widths = if is_wide {
        [page.width * 2 / 5, page.width - page.width * 2 / 5 - 3]
    } else {
        [page.width; 2]
    };
    let [mut own, mut recorded] = widths.map(Page::new);
    own.heading("You said");
    own.text(answer, Role::Text);
    recorded.heading("The record says");
    for (at, message) in rationale.messages.iter().enumerate() {
        let is_trailer = |line: &&str| {
            line.split_once(": ").is_some_and(|(key, _)| {
                key == "Confidence" || (key.contains('-') && !key.contains(' '))
            })
        };
        let mut lines = message
            .lines()
            .filter(|line| !line.trim().is_empty())
            .enumerate()
            .filter(|(at, line)| *at == 0 || !is_trailer(line))
            .map(|(_, line)| line);
        let lead = span(if at == 0 { "" } else { "· " }, Role::Dim);
        recorded.hang(
            [lead],
            [lines
                .next()
                .map_or(span("The commit has no message.", Role::Warn), |subject| {
                    span(truncate(subject, 400), Role::Strong)
                })],
        );
        lines.take(200).for_each(|line| {
            recorded.hang(
                [spaces(if at == 0 { 0 } else { 2 })],
                [span(truncate(line, 2_000), Role::Text)],
            )
        });
    }
    runs.iter().for_each(|own| claims(&mut recorded, own));
    if !is_wide {
        page.rows = [own.rows, vec![vec![]], recorded.rows].concat();
        return;
    }
    for at in 0..own.rows.len().max(recorded.rows.len()) {
        let row = |side: &Page| side.rows.get(at).cloned().unwrap_or_default();
        page.rows.push(
            [
                fit(row(&own), widths[0]),
                vec![span(" │ ", Role::Border)],
                row(&recorded),
            ]
            .concat(),
        );
    }
}

fn claims(page: &mut Page, own: &Run) {
    page.heading(own.id().as_str());
    run::task(page, own);
    own.claims
        .summary
        .iter()
        .for_each(|summary| page.line([span(truncate(summary, 2_000), Role::Text)]));
    // A driven run's commits say what its nodes did.
    for node in own
        .nodes
        .iter()
        .filter(|_| own.driven.is_none() && own.claims.summary.is_none())
    {
        let summary = node.latest(|claims| claims.summary.as_deref());
        summary.into_iter().for_each(|text| {
            page.hang(
                [span(format!("{:>2} ", node.number), Role::Dim)],
                [span(truncate(text, 400), Role::Text)],
            )
        });
    }
    own.claims
        .findings
        .iter()
        .take(20)
        .for_each(|finding| run::finding(page, finding, Detail::Brief));
    run::more(page, own.claims.findings.len(), 20);
    for unknown in own.confidence.iter().flat_map(|block| block.unknown.iter()) {
        page.hang(
            [span("? Not verified: ", Role::Warn)],
            [span(unknown, Role::Text)],
        );
    }
}
