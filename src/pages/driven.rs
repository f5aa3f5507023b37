//! The parts of a run's pages that only a driven run can fill: what it is doing, and why it stopped.

use super::launch::{self, field};
use super::lists::outcome_mark;
use super::{Page, Role, span};
use crate::model::{
    Activity, Attempt, AttemptState, Call, CallReply, CheckResult, DrivenState, Ending, Event, Job,
    MAX_ATTEMPTS, NodeResult, ReviewVerdict, Run, RunLog, RunState, Spent, Stage, Time, count,
    duration, first_line, one_line, score, truncate,
};

const OUTPUT_LINES: usize = 8;

/// Where the run stands, and why.
pub fn standing(page: &mut Page, run: &Run, now: Time) {
    let Some(drive) = run.drive() else { return };
    let round = if drive.round > 1 {
        format!(" · round {}", drive.round)
    } else {
        String::new()
    };
    let Some(closing) = &drive.closing else {
        return page.line(match run.state {
            RunState::Running => {
                [span("◐ Running", Role::Live), span(format!(" · {}{round}", elapsed(drive.started, now)), Role::Dim)]
            }
            _ if run.driven.as_ref().is_some_and(|driven| driven.is_live) => [
                span("◇ Waits for you", Role::Warn),
                span(format!(" · {}{round}", elapsed(drive.started, now)), Role::Dim),
            ],
            _ => [
                span("⊘ Interrupted", Role::Warn),
                span(
                    format!("{round} · its driver died. Resume it, or stop it to end what it left running"),
                    Role::Text,
                ),
            ],
        });
    };
    let (mark, role) = outcome_mark(run.outcome());
    let reason = closing.ending.reason();
    let (why, output) = reason.split_once('\n').unwrap_or((&reason, ""));
    page.hang(
        [span(format!("{mark} "), role)],
        [
            span(closing.ending.verdict(), role),
            span(format!("{round} · {why}"), Role::Text),
        ],
    );
    launch::output(page, output, OUTPUT_LINES);
    closing
        .remarks
        .iter()
        .for_each(|remark| page.hang([span("! ", Role::Warn)], [span(remark, Role::Warn)]));
}

fn elapsed(since: Time, now: Time) -> String {
    match (now - since).num_seconds() {
        ..1 => "0s".into(),
        seconds => duration(seconds as u64 * 1_000),
    }
}

fn activity_at(run: &Run, stage: Stage) -> Option<&Activity> {
    run.driven
        .as_ref()?
        .activity
        .iter()
        .find(|own| own.stage == stage)
}

/// For a stage's row: its attempt and tier, with what is under way, and then its time.
pub fn progress(run: &Run, stage: Stage, now: Time) -> Option<(String, String)> {
    let drive = run.drive()?;
    let latest = drive.latest_attempt(stage)?;
    let calls = || drive.attempts_at(stage).flat_map(|own| &own.calls);
    let spent: u64 = calls()
        .filter_map(|call| call.end.as_ref())
        .map(|end| end.millis)
        .sum();
    let attempt = (latest.number > 1).then(|| format!("try {}/{MAX_ATTEMPTS}", latest.number));
    let (doing, tier, time) = match activity_at(run, stage) {
        Some(own) if own.since > now => (
            Some("rate limited".into()),
            None,
            format!("-{}", elapsed(now, own.since)),
        ),
        Some(own) => (
            Some(own.job.into_str().into()),
            own.tier,
            elapsed(
                own.since - chrono::TimeDelta::milliseconds(spent as i64),
                now,
            ),
        ),
        None => {
            let is_made = calls().any(|call| call.job == Job::Maker);
            let is_waiting = matches!(drive.ending(), Some(Ending::Asks(asked)) if Stage::Node(asked.node) == stage);
            (
                is_waiting.then(|| "waits for you".into()),
                is_made.then_some(latest.tier),
                duration(spent),
            )
        }
    };
    let parts: Vec<String> = [doing, attempt, tier.map(|tier| tier.into_str().into())]
        .into_iter()
        .flatten()
        .collect();
    Some((parts.join(" · "), time))
}

/// What the stage's call has just printed. Nodes that run side by side share the room.
pub fn live_output(page: &mut Page, run: &Run, stage: Stage) {
    let (Some(own), Some(driven)) = (activity_at(run, stage), &run.driven) else {
        return;
    };
    let most = (if page.width > 78 { OUTPUT_LINES } else { 4 } / driven.activity.len()).max(1);
    for line in &own.output[own.output.len().saturating_sub(most)..] {
        page.row([
            span("     │ ", Role::Border),
            span(truncate(line, 400), Role::Dim),
        ]);
    }
}

/// A row for the exit criteria, while they are being checked.
pub fn exit_row(page: &mut Page, run: &Run, now: Time) {
    if let Some((doing, time)) =
        activity_at(run, Stage::ExitCriteria).and(progress(run, Stage::ExitCriteria, now))
    {
        page.row([
            span("◐    ", Role::Live),
            span("Exit criteria ", Role::Text),
            span(format!("{doing} · {time}"), Role::Live),
        ]);
        live_output(page, run, Stage::ExitCriteria);
    }
}

fn spend(drive: &RunLog) -> String {
    let is_unmetered = |call: &&Call| {
        call.job.is_for_agent()
            && call.spent.is_none()
            && call.end.as_ref().is_some_and(|end| end.cost_usd.is_none())
    };
    let unmetered = Some(drive.all_calls().filter(is_unmetered).count()).filter(|calls| *calls > 0);
    let unpriced = Some(
        drive
            .all_calls()
            .filter_map(|call| call.spent)
            .sum::<Spent>()
            .unpriced,
    )
    .filter(|usd| *usd > 0.0);
    let parts = [
        Some(
            drive
                .cost_usd()
                .map_or(format!("a cap of {}", drive.cap), |usd| {
                    format!("${usd:.2} of {}", drive.cap)
                }),
        ),
        unpriced.map(|usd| format!("unpriced models count as ${usd:.2} toward it")),
        unmetered.map(|calls| format!("{} unmetered", count(calls, "call"))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// What was locked at the start, and where the run's work lies.
pub fn spec(page: &mut Page, driven: &DrivenState) {
    let (drive, spec) = (&driven.drive, &driven.drive.spec);
    let agents = spec
        .agent
        .as_ref()
        .zip(spec.reviewer.as_ref())
        .map(|(agent, reviewer)| format!("{agent}, reviewed by {reviewer}"));
    let fields = [
        ("Goal", spec.goal.clone()),
        ("Agent", agents),
        ("Setup", spec.setup.clone()),
        ("Check", Some(spec.checks.join("\n"))),
        ("Spend", spec.reviewer.as_ref().map(|_| spend(drive))),
        ("Run", Some(drive.id.to_string())),
        (
            "Branch",
            Some(format!(
                "{}, from {} at {}",
                spec.branch,
                spec.start.from,
                spec.start.commit.short()
            )),
        ),
        (
            "Worktree",
            driven
                .worktree
                .as_ref()
                .map(|path| path.display().to_string()),
        ),
        ("Saved", Some(drive.saved_refs.join("\n"))),
    ];
    fields.iter().for_each(|(label, value)| {
        field(page, label, value.as_deref().unwrap_or_default(), Role::Dim)
    });
}

/// What loopdeck saw of one attempt: its checks, its reviews and its fate.
pub fn attempt(page: &mut Page, own: &Attempt) {
    let mut fact = |text: String, role| page.hang([span("    · ", Role::Dim)], [span(text, role)]);
    let good = |is_good| if is_good { Role::Good } else { Role::Bad };
    own.answer()
        .and_then(|answer| answer.probe.as_ref())
        .into_iter()
        .for_each(|probe| fact(format!("its probe: {probe}"), Role::Text));
    for CheckResult { exit, is_flaky } in own.checks() {
        fact(
            format!(
                "check {}{}",
                exit.headline(),
                if is_flaky { ", on its second run" } else { "" }
            ),
            good(exit.has_passed()),
        );
    }
    own.weakened()
        .iter()
        .filter(|_| own.failure().is_none())
        .for_each(|one| fact(format!("weakened: {one}"), Role::Warn));
    for review in own
        .reviews()
        .filter(|review| review.verdict == ReviewVerdict::Pass)
    {
        let evidence = if review.is_silent() {
            "with no evidence".into()
        } else {
            review.evidence.join("; ")
        };
        fact(
            format!("review PASS: {evidence}"),
            if review.is_silent() {
                Role::Warn
            } else {
                Role::Good
            },
        );
    }
    match &own.state {
        AttemptState::Failed(failure) => fact(
            format!(
                "{}: {}",
                failure.class.into_str(),
                truncate(&failure.text, 1_000)
            ),
            Role::Bad,
        ),
        AttemptState::Dropped(cause) => fact(format!("given up: {}", cause.into_str()), Role::Warn),
        AttemptState::Landed(landing) => fact(
            format!("committed as {}", landing.commit.short()),
            Role::Dim,
        ),
        AttemptState::Open(_) => {}
    }
}

/// One line on an event, for a run that is watched at a prompt. `None` for those that say nothing new.
pub fn event(log: &RunLog, event: &Event) -> Option<String> {
    let lead = |stage: Stage| {
        stage
            .node()
            .map_or("  ".into(), |node| format!("{node:>2}"))
    };
    let lead_of = |attempt| Some(lead(log.attempt(attempt)?.stage));
    Some(match event {
        Event::Round { round, unmet } => format!("\nRound {round}, since {}", first_line(unmet)),
        Event::Attempt(new) => {
            let title = log
                .node_at(new.stage)
                .map_or("Exit criteria", |node| &node.title);
            let number = log.attempt(new.attempt)?.number;
            let again = if number > 1 {
                format!(", attempt {number}")
            } else {
                String::new()
            };
            let rewind = if new.rewinds { ", after a rewind" } else { "" };
            format!("{} {title}{again}{rewind}", lead(new.stage))
        }
        Event::Calling {
            attempt,
            not_before: Some(then),
            ..
        } => {
            format!(
                "{}   waits until {}",
                lead_of(*attempt)?,
                then.with_timezone(&chrono::Local).format("%F %T")
            )
        }
        Event::Called { call, .. } => {
            let (attempt, call) = log.call(*call)?;
            let traced = crate::record::trace::Traced::of(attempt, call);
            let tier = call
                .tier
                .map(|tier| format!(" ({tier})"))
                .unwrap_or_default();
            let stated = traced
                .confidence
                .map(|confidence| format!(" {}", score(confidence)))
                .unwrap_or_default();
            format!(
                "{}   {}{tier}: {}{stated}, {}. {}",
                lead(attempt.stage),
                call.job,
                traced.result,
                traced.duration(),
                truncate(&traced.summary, 160)
            )
        }
        Event::Failed { attempt, failure } => {
            // Otherwise the line before has given the reason.
            let last = log.attempt(*attempt)?.calls.last().and_then(Call::reply);
            let is_news = matches!(last, Some(CallReply::Answer(answer)) if !matches!(answer.result, NodeResult::Failed(_)));
            let why = is_news.then(|| format!(": {}", truncate(&one_line(&failure.text), 300)));
            format!(
                "{}   ✗ {}{}",
                lead_of(*attempt)?,
                failure.class,
                why.unwrap_or_default()
            )
        }
        Event::Dropped { attempt, cause } => format!(
            "{}   given up ({cause}), and done again",
            lead_of(*attempt)?
        ),
        Event::Landed { attempt, commit } => {
            format!("{}   ✓ {}", lead_of(*attempt)?, commit.short())
        }
        Event::Saved(name) => format!("     saved as {name}"),
        _ => return None,
    })
}
