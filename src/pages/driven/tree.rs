//! Shows what stands under a node: its items and its child runs as a tree, or why it is skipped.

use super::{StageProgress, activity_at, output_rows, progress, stage_title};
use crate::model::{
    Attempt, ItemProgress, ItemProgressState, NODE_THRESHOLD, NodeKind, NodeState, Run, RunLog,
    Stage, Time, duration, first_line, list_some, total_cost_usd, truncate,
};
use crate::pages::lists::{COST_WIDTH, SCORE_WIDTH, dollars, score_cell, short_id, status_word};
use crate::pages::run::{Detail, MAX_ROW_WIDTH, TIME_WIDTH, figures_width, state_mark};
use crate::pages::text::{align_right, spaces, spread};
use crate::pages::{MAX_ROW_BYTES, Page, Role, Row, span};
use crate::rules::child_runs;

/// The tree starts in the column of the nodes' titles.
const TRUNK: &str = "      ";

/// An overview shows no more items of one node than this.
const MAX_BRIEF_ITEMS: usize = 10;

/// A reason takes no more rows than this in an overview.
const MAX_BRIEF_REASON_ROWS: usize = 2;

const MAX_ID_BYTES: usize = 24;

/// Sums up a node's items for its own row, as in `3/5 items · 1 set aside`.
pub(in crate::pages) fn items_progress(run: &Run, node: u32, now: Time) -> Option<StageProgress> {
    let driven = run.driven.as_ref()?;
    let log = &driven.run_log;
    let listing = log.latest_attempt(Stage::Node(node))?;
    listing.items.as_ref()?;
    let items = log.items_listed_in(listing);
    let done = items
        .iter()
        .filter(|item| item.state == ItemProgressState::Done);
    let mut status = format!("{}/{} items", done.count(), items.len());
    let set_aside = items
        .iter()
        .filter(|item| item.state.is_set_aside())
        .count();
    if set_aside > 0 {
        status += &format!(" · {set_aside} set aside");
    }
    let millis = log
        .standing_attempts()
        .filter(|attempt| attempt.id >= listing.id && attempt.stage.node() == Some(node))
        .flat_map(|attempt| &attempt.calls)
        .filter_map(|call| Some(call.end.as_ref()?.millis));
    let under_way = driven
        .activity
        .iter()
        .filter(|activity| activity.stage.node() == Some(node))
        .filter_map(|activity| u64::try_from((now - activity.since).num_milliseconds()).ok());
    Some(StageProgress {
        status,
        time: duration(millis.chain(under_way).sum()),
    })
}

/// Adds all that stands under a node's row.
pub(in crate::pages) fn below_node(
    page: &mut Page,
    run: &Run,
    node: u32,
    detail: Detail,
    now: Time,
) {
    let Some(log) = run.run_log() else {
        return;
    };
    let tree = Tree {
        run,
        log,
        detail,
        now,
    };
    let stage = Stage::Node(node);
    if let Some(NodeKind::Skipped(why)) = log.node_at(stage).map(|node| &node.kind) {
        tree.reason(page, TRUNK, &format!("no call is made: {why}"), Role::Dim);
    }
    if let Some(attempt) = log.latest_attempt(stage) {
        tree.child(page, TRUNK, attempt);
    }
    tree.items(page, &log.items_of(node));
}

struct Tree<'a> {
    run: &'a Run,
    log: &'a RunLog,
    detail: Detail,
    now: Time,
}

impl Tree<'_> {
    fn items(&self, page: &mut Page, items: &[ItemProgress]) {
        let mut shown: Vec<_> = items.iter().collect();
        if self.detail == Detail::Brief && items.len() > MAX_BRIEF_ITEMS {
            shown.sort_by_key(|item| rank_of_interest(item));
            shown.truncate(MAX_BRIEF_ITEMS - 1);
            shown.sort_by_key(|item| item.stage);
        }
        let hidden = items.len() - shown.len();
        for (index, item) in shown.iter().enumerate() {
            let is_last = hidden == 0 && index + 1 == shown.len();
            let (fork, stem) = if is_last {
                ('└', ' ')
            } else {
                ('├', '│')
            };
            page.rows.push(self.item_row(item, fork, page.width));

            let stem = format!("{TRUNK}{stem}   ");
            if let Some(why) = item.why_set_aside() {
                self.reason(page, &stem, &why, Role::Warn);
            } else if let Some(attempt) = item.latest {
                self.child(page, &stem, attempt);
            }
            if self.detail == Detail::Brief {
                output_rows(page, self.run, item.stage, &format!("{stem}│ "));
            }
        }
        if hidden > 0 {
            page.row([
                span(format!("{TRUNK}└ "), Role::Border),
                span(format!("and {hidden} more, under Nodes"), Role::Dim),
            ]);
        }
    }

    fn item_row(&self, item: &ItemProgress, fork: char, width: usize) -> Row {
        let is_live = activity_at(self.run, item.stage).is_some();
        let (state, remark) = item_standing(item, is_live);
        let (mark, role) = state_mark(state);
        let title_role = if state == NodeState::Pending {
            Role::Dim
        } else {
            Role::Text
        };
        let mut name = vec![
            span(format!("{TRUNK}{fork} "), Role::Border),
            span(format!("{mark} "), role),
        ];
        if item.item.id != item.item.task {
            let id = truncate(&item.item.id, MAX_ID_BYTES);
            name.push(span(format!("{id} "), Role::Strong));
        }
        let title = truncate(first_line(&item.item.task), MAX_ROW_BYTES);
        name.push(span(title, title_role));

        let mut columns = Row::new();
        if let Some(remark) = remark {
            columns.push(span(format!(" {}", truncate(&remark, MAX_ID_BYTES)), role));
        }
        if let Some(StageProgress { status, time }) = progress(self.run, item.stage, self.now) {
            let role = if is_live { Role::Live } else { Role::Dim };
            if !status.is_empty() && !item.state.is_set_aside() {
                columns.push(span(format!(" {status}"), role));
            }
            columns.extend(align_right(span(time, role), TIME_WIDTH));
        } else {
            columns.push(spaces(TIME_WIDTH));
        }
        columns.extend(self.item_figures(item));
        spread(name, columns, width.min(MAX_ROW_WIDTH))
    }

    /// The item's confidence and cost, in the columns of the nodes' own.
    fn item_figures(&self, item: &ItemProgress) -> Row {
        let width = figures_width(self.run);
        let Some(confidence) = item.latest.and_then(Attempt::confidence) else {
            return vec![spaces(width)];
        };
        let mut figures = align_right(score_cell(Some(confidence), NODE_THRESHOLD), SCORE_WIDTH);
        if width > SCORE_WIDTH {
            let attempts = self.log.attempts_at(item.stage);
            let cost_usd = total_cost_usd(attempts.flat_map(|attempt| &attempt.calls));
            figures.extend(align_right(dollars(cost_usd), COST_WIDTH));
        }
        figures
    }

    fn reason(&self, page: &mut Page, stem: &str, why: &str, role: Role) {
        let mut body = Page::new(page.width.saturating_sub(stem.chars().count()));
        match self.detail {
            Detail::Brief => body.clipped(MAX_BRIEF_REASON_ROWS, |body| {
                body.paragraph(truncate(why, MAX_ROW_BYTES), role);
            }),
            Detail::Full => body.paragraph(why, role),
        }
        page.prefixed(&span(stem, Role::Border), body.rows);
    }

    /// Adds the row of the attempt's child run, and what that is doing.
    fn child(&self, page: &mut Page, stem: &str, attempt: &Attempt) {
        let Some(id) = &attempt.child else {
            return;
        };
        let awaited = child_runs::awaited_child(self.run, attempt);
        let (standing, role) = match awaited {
            Some(child) => live_standing(child),
            None => super::child_standing(self.log, attempt),
        };
        let name = [
            span(format!("{stem}└ "), Role::Border),
            span(format!("{} ", id.loop_id()), Role::Text),
            span(format!("{} ", short_id(id)), Role::Dim),
            span(truncate(&standing, MAX_ROW_BYTES), role),
        ];
        let cost = match child_runs::child_cost_usd(self.run, attempt) {
            Some(usd) if usd > 0.0 => align_right(dollars(Some(usd)), COST_WIDTH),
            _ => vec![],
        };
        let width = page.width.min(MAX_ROW_WIDTH);
        page.rows.push(spread(name, cost, width));
        if let Some(child) = awaited {
            self.activity_of(page, &format!("{stem}  "), child);
        }
    }

    /// Shows a child's calls that are under way, and the children for which it waits in turn.
    fn activity_of(&self, page: &mut Page, stem: &str, child: &Run) {
        let Some(driven) = &child.driven else {
            return;
        };
        let log = &driven.run_log;
        let below = Tree {
            run: child,
            log,
            ..*self
        };
        for attempt in log.standing_attempts().filter(|attempt| attempt.is_open()) {
            if attempt.child.is_some() {
                below.child(page, stem, attempt);
            } else if let Some(activity) = activity_at(child, attempt.stage)
                && let Some(StageProgress { status, time }) =
                    progress(child, attempt.stage, self.now)
            {
                let title = stage_title(log, attempt.stage);
                page.row([
                    span(stem, Role::Border),
                    span("◐ ", Role::Live),
                    span(truncate(&title, MAX_ROW_BYTES), Role::Text),
                    span(format!(" {status} · {time}"), Role::Live),
                ]);
                if let Some(line) = activity.output.last() {
                    page.row([
                        span(format!("{stem}│ "), Role::Border),
                        span(truncate(line, MAX_ROW_BYTES), Role::Dim),
                    ]);
                }
            }
        }
    }
}

/// The items that are being worked on matter most, then those that failed, then those to come.
fn rank_of_interest(item: &ItemProgress) -> u8 {
    match item.state {
        ItemProgressState::Open if item.latest.is_some() => 0,
        ItemProgressState::SetAside => 1,
        ItemProgressState::Open | ItemProgressState::Waiting => 2,
        ItemProgressState::Stranded => 3,
        ItemProgressState::Done => 4,
    }
}

/// The state whose mark an item gets, and any words that the mark needs beside it.
fn item_standing(item: &ItemProgress, is_live: bool) -> (NodeState, Option<String>) {
    let latest_is = |test: fn(&Attempt) -> bool| item.latest.is_some_and(test);
    match item.state {
        ItemProgressState::Done if latest_is(Attempt::is_miss) => {
            (NodeState::Skipped, Some("no gain".into()))
        }
        ItemProgressState::Done if latest_is(Attempt::was_skipped) => {
            (NodeState::Skipped, Some("skipped".into()))
        }
        ItemProgressState::Done => (NodeState::Done, None),
        ItemProgressState::SetAside => (NodeState::Failed, Some("set aside".into())),
        ItemProgressState::Stranded => (NodeState::Skipped, Some("set aside".into())),
        ItemProgressState::Waiting => {
            let needs = format!("needs {}", list_some(&item.item.needs));
            (NodeState::Pending, Some(needs))
        }
        ItemProgressState::Open if is_live => (NodeState::Running, None),
        ItemProgressState::Open if latest_is(|attempt| attempt.failure().is_some()) => {
            (NodeState::Failed, Some("failed".into()))
        }
        ItemProgressState::Open => (NodeState::Pending, None),
    }
}

/// Says how a child stands for which its parent waits, as in `running · 1/3 nodes`.
fn live_standing(child: &Run) -> (String, Role) {
    let (word, role) = status_word(child);
    let text = match child.ending() {
        Some(ending) => format!("{word} · {}", first_line(&ending.reason())),
        None => format!(
            "{word} · {}/{} nodes",
            child.progress().0,
            child.nodes.len()
        ),
    };
    (text, role)
}
