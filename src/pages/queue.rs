//! Shows the queue: what is ready to merge, what needs the operator and why, what is still to come,
//! and what it has cost.

use super::launch::field;
use super::lists::{COST_WIDTH, dollars, gate_summary, short_id};
use super::text::{self, align_right, fit, spaces, spread};
use super::{MAX_ROW_BYTES, Page, Role, Row, Span, span, weekday_and_time};
use crate::model::{
    FlagKind, Gate, ItemStanding, ItemState, ItemStatus, QueueMode, QueueStatus, RunRequest,
    Suggestion, Time, count, truncate,
};
use crate::rules::child_runs;
use crate::{rules, secrets};

/// The column of words such as `needs you` takes this many cells, with its mark and its gap.
const GROUP_WIDTH: usize = 12;

/// What a row asks of the operator. Rows are listed in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Group {
    ReadyToMerge,
    NeedsYou,
    Running,
    Waiting,
    Suggested,
    Done,
}

impl Group {
    pub fn of(status: &ItemStatus) -> Self {
        let is_sound = |gate: &Gate| {
            let mut flags = gate.flags.iter();
            !gate.has_flag(FlagKind::Conflict)
                && flags.all(|flag| !flag.kind.is_alarm() || flag.kind == FlagKind::Stacked)
        };
        match (status.standing.state(), &status.gate) {
            (ItemState::Done, Some(gate)) if is_sound(gate) => Self::ReadyToMerge,
            (ItemState::Done, Some(_)) | (ItemState::Blocked, _) => Self::NeedsYou,
            (ItemState::Done, None) => Self::Done,
            (ItemState::Running, _) => Self::Running,
            (ItemState::Waiting, _) => Self::Waiting,
        }
    }

    fn cell(self) -> Row {
        let (words, role) = match self {
            Self::ReadyToMerge => ("◆ ready", Role::Good),
            Self::NeedsYou => ("■ needs you", Role::Bad),
            Self::Running => ("◐ running", Role::Live),
            Self::Waiting => ("◷ waiting", Role::Text),
            Self::Suggested => ("+ suggested", Role::Warn),
            Self::Done => ("✓ done", Role::Dim),
        };
        fit([span(words, role)], GROUP_WIDTH)
    }

    /// Counts the rows of this group, as in `2 need you`.
    fn tally(self, rows: usize) -> Span {
        let (words, role) = match self {
            Self::ReadyToMerge => ("ready to merge", Role::Good),
            Self::NeedsYou if rows == 1 => ("needs you", Role::Bad),
            Self::NeedsYou => ("need you", Role::Bad),
            Self::Running => ("running", Role::Live),
            Self::Waiting => ("waiting", Role::Text),
            Self::Suggested => ("suggested", Role::Warn),
            Self::Done => ("done", Role::Dim),
        };
        span(format!("{rows} {words}"), role)
    }
}

/// Sums the queues up, as in `$4.20 · 3 ready to merge · 1 needs you`.
pub fn summary<'a>(queues: impl Iterator<Item = &'a QueueStatus> + Clone) -> Row {
    let items = queues.clone().flat_map(|queue| &queue.items);
    let mut parts = Vec::new();
    let costs: Vec<_> = items.clone().filter_map(spent).collect();
    let unknown = costs.iter().filter(|cost| cost.is_none()).count();
    if !costs.is_empty() {
        let known = costs.iter().flatten().copied().reduce(|sum, usd| sum + usd);
        let more = if known.is_some() && unknown > 0 {
            " or more"
        } else {
            ""
        };
        parts.push(span(
            format!("{}{more}", dollars(known).text()),
            Role::Strong,
        ));
    }

    let mut groups: Vec<_> = items.map(Group::of).collect();
    groups.extend(
        queues
            .flat_map(|queue| &queue.suggestions)
            .map(|_| Group::Suggested),
    );
    groups.sort();
    for rows in groups.chunk_by(PartialEq::eq) {
        parts.push(rows[0].tally(rows.len()));
    }

    let mut row = Row::new();
    for part in parts {
        if !row.is_empty() {
            row.push(span(" · ", Role::Dim));
        }
        row.push(part);
    }
    row
}

/// Whether anything in it is still to be run, merged or seen to.
pub fn has_open_rows(queue: &QueueStatus) -> bool {
    let mut groups = queue.items.iter().map(Group::of);
    !queue.suggestions.is_empty() || groups.any(|group| group != Group::Done)
}

/// Makes the one-row notice of the Runs screen.
pub fn notice<'a>(queues: impl Iterator<Item = &'a QueueStatus> + Clone, width: usize) -> Row {
    let mut row = vec![span("◷ ", Role::Live), span("Queue: ", Role::Text)];
    row.extend(summary(queues));
    text::cut(row, width)
}

/// Says what keeps the queue from going on, if anything does. `how_to_start` names the key or the
/// command.
pub fn standstill(queue: &QueueStatus, how_to_start: &str, now: Time) -> Option<Span> {
    let when = |time: Time| {
        let wait = rules::rough_duration(time - now);
        format!("{}, in {wait}", weekday_and_time(time))
    };
    let text = match (&queue.wake_up_fault, &queue.hold, queue.mode) {
        (Some(fault), ..) => {
            let text = format!("Cron will not wake the queue: {fault}. {how_to_start} does.");
            return Some(span(text, Role::Bad));
        }
        (_, Some(hold), _) => format!("Held until {}: {}.", when(hold.until), hold.why),
        (_, _, QueueMode::At(time)) if time > now => format!("It starts on {}.", when(time)),
        (_, _, QueueMode::At(time)) => format!(
            "It was to start on {}, and cron has not woken it yet. {how_to_start} starts it.",
            weekday_and_time(time)
        ),
        (_, _, QueueMode::Paused) => format!("The queue is paused. {how_to_start} goes on."),
        _ if queue.is_going() || startable(queue).next().is_none() => return None,
        _ => format!("The queue is not running. {how_to_start} starts it."),
    };
    Some(span(text, Role::Warn))
}

/// The items that starting the queue would set going.
pub fn startable(queue: &QueueStatus) -> impl Iterator<Item = &ItemStatus> {
    queue.items.iter().filter(|status| {
        status.standing.state() == ItemState::Waiting
            || matches!(
                status.standing,
                ItemStanding::CutOff | ItemStanding::Refused
            )
    })
}

/// Says how many of the items that are still to start will ask for a contract, if any will.
pub fn contracts_to_come(queue: &QueueStatus) -> Option<String> {
    let unstarted = startable(queue).filter(|status| status.run.is_none());
    let asking = unstarted
        .filter(|status| status.item.asks_for_contract)
        .count();
    (asking > 0).then(|| {
        let items = count(asking, "item");
        format!("{items} will ask you to approve a contract, and go no further until you have.")
    })
}

pub fn what_start_does(queue: &QueueStatus) -> String {
    let items = count(startable(queue).count(), "item");
    let contracts = contracts_to_come(queue).unwrap_or_default();
    format!(
        "It works through {items}, with or without the console. Nothing is merged without you. {contracts}"
    )
}

/// Lists the items that starting the queue would set going.
pub fn next_items(page: &mut Page, queue: &QueueStatus) {
    for status in startable(queue) {
        let loop_id = span(format!("  {}", status.item.loop_id), Role::Dim);
        page.rows
            .push(spread(item_name(status, page.width), [loop_id], page.width));
    }
}

fn item_name(status: &ItemStatus, room: usize) -> Row {
    let id = span(format!(" {}", status.item.id), Role::Dim);
    let title_room = room.saturating_sub(text::width(id.text()));
    let mut name = text::cut(vec![span(&status.item.title, Role::Strong)], title_room);
    name.push(id);
    name
}

/// A gate knows more than the run's ending does, such as its flags.
fn why(status: &ItemStatus) -> Row {
    let reason = status.reason.as_deref().unwrap_or_default();
    match (&status.gate, &status.run) {
        (Some(gate), _) if !status.standing.is_at_gate() => gate_summary(gate),
        (_, Some(run)) if status.standing == ItemStanding::Running && reason.is_empty() => {
            let (finished, total) = run.progress();
            let total = total.map_or("?".into(), |total| total.to_string());
            vec![span(format!("{finished} of {total} nodes done"), Role::Dim)]
        }
        _ if Group::of(status) == Group::NeedsYou => {
            vec![span(truncate(reason, MAX_ROW_BYTES), Role::Text)]
        }
        _ => vec![span(truncate(reason, MAX_ROW_BYTES), Role::Dim)],
    }
}

/// Lays out a row of the console's list. `repo` names its repository, where there are several. The
/// title has most of the room, except where the operator must read why the item needs them.
pub fn item_row(status: &ItemStatus, repo: Span, width: usize) -> Row {
    let group = Group::of(status);
    let mut row = group.cell();
    row.push(repo);
    let room = width.saturating_sub(text::row_width(&row) + COST_WIDTH);
    // The line above the list says why all of those wait that are ready.
    if status.standing == ItemStanding::Ready {
        row.extend(item_name(status, room));
    } else {
        let share = if group == Group::NeedsYou {
            room / 2
        } else {
            room * 2 / 3
        };
        let name = item_name(status, share);
        let reason = [vec![spaces(2)], why(status)].concat();
        // The reasons line up, unless one needs the room that a short title leaves.
        let beside_reason = room.saturating_sub(text::row_width(&reason));
        let name_width = beside_reason.clamp(text::row_width(&name).min(share), share);
        row.extend(fit(name, name_width));
        row.extend(reason);
    }
    spread(row, align_right(cost(status), COST_WIDTH), width)
}

fn cost(status: &ItemStatus) -> Span {
    spent(status).map_or(spaces(0), dollars)
}

/// Returns what the item's run and its children have cost, which may be unknown. One that has only
/// just begun has no cost yet.
fn spent(status: &ItemStatus) -> Option<Option<f64>> {
    let usd = child_runs::family_cost_usd(status.run.as_ref()?);
    (usd.is_some() || status.standing != ItemStanding::Running).then_some(usd)
}

pub fn suggestion_row(suggestion: &Suggestion, repo: Span, width: usize) -> Row {
    let mut row = Group::Suggested.cell();
    row.push(repo);
    row.push(span(suggestion.title(), Role::Strong));
    spread(
        row,
        [span(format!("  {}", about(suggestion)), Role::Dim)],
        width,
    )
}

/// Says in a few words how grave a suggestion is, and which loop it calls for.
fn about(suggestion: &Suggestion) -> String {
    match suggestion.severity {
        Some(severity) => format!("{} · {}", severity.into_str(), suggestion.loop_name),
        None => suggestion.loop_name.clone(),
    }
}

/// Shows what an item will run.
pub fn item_details(page: &mut Page, status: &ItemStatus) {
    let item = &status.item;
    let role = match status.standing.state() {
        ItemState::Blocked => Role::Bad,
        _ => Role::Text,
    };
    field(
        page,
        "Stands",
        status.reason.as_deref().unwrap_or_default(),
        role,
    );
    field(page, "Loop", &item.loop_id, Role::Text);
    if item.asks_for_contract {
        field(
            page,
            "Asks",
            "it will ask you to approve a contract",
            Role::Warn,
        );
    }
    let untitled = RunRequest {
        title: None,
        ..item.request.clone()
    };
    for (name, value) in untitled.options() {
        if !value.is_empty() {
            field(
                page,
                "With",
                &secrets::mask(&format!("{name} {value}")),
                Role::Text,
            );
        }
    }
    field(page, "Task", &secrets::mask(&item.request.task), Role::Text);
}

/// Shows the whole task, since an agent wrote it and one key starts it.
pub fn suggestion_details(page: &mut Page, suggestion: &Suggestion) {
    field(page, "Task", &suggestion.task, Role::Strong);
    field(page, "Loop", &suggestion.loop_name, Role::Text);
    if !suggestion.task.starts_with(&suggestion.finding) {
        field(page, "Finding", &suggestion.finding, Role::Text);
        field(
            page,
            "At",
            suggestion.location.as_deref().unwrap_or_default(),
            Role::Code,
        );
    }
    field(page, "Found by", suggestion.found_by.as_str(), Role::Dim);
}

/// Lists items for a command, with the whole reason below each.
pub fn items<'a>(page: &mut Page, statuses: impl Iterator<Item = &'a ItemStatus>) {
    for status in statuses {
        let mut row = Group::of(status).cell();
        row.extend(item_name(
            status,
            page.width.saturating_sub(GROUP_WIDTH + COST_WIDTH),
        ));
        page.rows.push(spread(
            row,
            align_right(cost(status), COST_WIDTH),
            page.width,
        ));
        // The line above the list says why all of these wait.
        if !matches!(status.standing, ItemStanding::Ready) {
            page.hang([spaces(GROUP_WIDTH)], why(status));
        }
    }
}

/// Builds the page that `loopdeck queue list` prints.
pub fn list(page: &mut Page, queue: &QueueStatus, now: Time) {
    if queue.items.is_empty() {
        page.line([
            span("The queue is empty. ", Role::Text),
            span("loopdeck queue add fix-a-bug --tasks TODO.md", Role::Code),
            span(" would fill it.", Role::Text),
        ]);
    } else {
        overview(page, queue, now);
        page.gap();
    }
    let mut statuses: Vec<_> = queue.items.iter().collect();
    statuses.sort_by_key(|status| Group::of(status));
    items(page, statuses.into_iter());

    if !queue.suggestions.is_empty() {
        page.heading("Suggested work, which + queues on the console's Queue screen");
    }
    for suggestion in &queue.suggestions {
        page.rows
            .push(suggestion_row(suggestion, spaces(0), page.width));
        let found_by = format!("found by {}", short_id(&suggestion.found_by));
        page.hang([spaces(GROUP_WIDTH)], [span(found_by, Role::Dim)]);
    }
}

/// Gives the summary, and says what the queue waits for.
pub fn overview(page: &mut Page, queue: &QueueStatus, now: Time) {
    page.line(summary(std::iter::once(queue)));
    if let Some(why) = standstill(queue, "`loopdeck queue start`", now) {
        page.line([why]);
    }
}
