//! What cron will start, and what it has skipped.

use super::text::{cut, spaces};
use super::{Page, Role, Row, span};
use crate::model::{Repo, Schedule, ScheduleStatus, Time, one_line, truncate};
use crate::rules;

fn local(at: Time) -> impl std::fmt::Display {
    at.with_timezone(&chrono::Local).format("%a %F %H:%M")
}

/// Why it did not start when it last should have.
pub fn trouble(own: &ScheduleStatus) -> Option<(Time, String)> {
    let missed = own.missed.map(|due| {
        (
            due,
            "cron did not start it; the machine may have been off".into(),
        )
    });
    missed.or_else(|| {
        own.last
            .as_ref()
            .and_then(|last| Some((last.at, last.skipped.clone()?)))
    })
}

/// `all` are soonest first. Each names its repository if there are several `repos`.
pub fn line<'a>(
    all: impl Iterator<Item = &'a ScheduleStatus> + Clone,
    repos: &[Repo],
    width: usize,
    now: Time,
) -> Row {
    let name = |own: &ScheduleStatus| {
        let repo = repos
            .get(own.repo.0)
            .filter(|_| repos.len() > 1)
            .map(|repo| format!("{}: ", repo.name));
        repo.unwrap_or_default() + &truncate(&own.schedule.title, 30)
    };
    let mut row = vec![span("◷ ", Role::Live)];
    for own in all
        .clone()
        .take(if all.clone().any(|own| trouble(own).is_some()) {
            1
        } else {
            4
        })
    {
        let wait = own
            .next
            .map(|next| format!(" in {}", rules::span(next - now)))
            .unwrap_or_default();
        row.extend([
            span(name(own), Role::Text),
            span(format!("{wait} · "), Role::Dim),
        ]);
    }
    match all
        .filter_map(|own| Some((trouble(own)?, own)))
        .max_by_key(|((at, _), _)| *at)
    {
        Some(((at, why), own)) => row.push(span(
            format!("{} skipped {} ago: {why}", name(own), rules::span(now - at)),
            Role::Warn,
        )),
        None => row.push(span("scheduled", Role::Dim)),
    }
    cut(row, width)
}

pub fn entry(page: &mut Page, own: &ScheduleStatus, now: Time) {
    let (
        Schedule {
            id,
            title,
            root,
            when,
            request,
            ..
        },
        last,
    ) = (&own.schedule, own.last.as_ref());
    let field = |page: &mut Page, label: &str, text: String, role| {
        page.hang(
            [spaces(2), span(format!("{label:8}"), Role::Dim)],
            [span(text, role)],
        )
    };
    page.gap();
    page.line([
        span(title, Role::Strong),
        span(
            format!(" · {id} · {} · {}", when.as_str(), root.display()),
            Role::Dim,
        ),
    ]);
    if !request.task.is_empty() {
        field(
            page,
            "task",
            truncate(&one_line(&request.task), 300).into(),
            Role::Text,
        );
    }
    let options: Vec<_> = request
        .options()
        .into_iter()
        .map(|(name, value)| format!("{name} {value:?}"))
        .collect();
    if !options.is_empty() {
        field(page, "with", options.join(" · "), Role::Text);
    }
    match own.next {
        Some(next) => field(
            page,
            "next",
            format!("{}, in {}", local(next), rules::span(next - now)),
            Role::Text,
        ),
        None => field(page, "next", "never".into(), Role::Warn),
    }
    trouble(own).iter().for_each(|(at, why)| {
        field(
            page,
            "skipped",
            format!("{}: {why}", local(*at)),
            Role::Warn,
        )
    });
    last.and_then(|own| own.run.as_ref())
        .iter()
        .for_each(|run| field(page, "last", run.to_string(), Role::Text));
}

pub fn schedules(page: &mut Page, all: &[ScheduleStatus], now: Time) {
    if all.is_empty() {
        page.line([
            span("Nothing is scheduled. ", Role::Text),
            span("loopdeck schedule add triage --daily", Role::Code),
            span(" would run a loop every night.", Role::Text),
        ]);
    }
    all.iter().for_each(|own| entry(page, own, now));
}
