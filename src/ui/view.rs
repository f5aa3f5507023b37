//! What opens over a list: a run, a brief, a file, a diff, help.

use std::sync::Arc;

use super::diff::DiffView;
use super::digest::Quiz;
use super::history::{HistoryScreen, HistoryTab};
use super::keys::{Action, GROUPS, Keymap};
use super::scroll::Pager;
use crate::Result;
use crate::model::{Board, Changes, Gate, Merge, RepoIndex, Run, Source, Time, TimelineEntry};
use crate::pages::{self, Page, Role, brief, lists, markdown, span, text};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tab {
    Overview,
    Nodes,
    Findings,
    Trace,
    Files,
}

impl Tab {
    pub const ALL: [Self; 5] = [
        Self::Overview,
        Self::Nodes,
        Self::Findings,
        Self::Trace,
        Self::Files,
    ];

    pub fn title(self, run: &Run) -> String {
        let counted = |name, count: usize| {
            if count == 0 {
                name
            } else {
                format!("{name} {count}")
            }
        };
        match self {
            Self::Overview => "Overview".into(),
            Self::Nodes => counted("Nodes".into(), run.nodes.len()),
            Self::Findings => counted("Findings".into(), run.claims.findings.len()),
            Self::Trace => "Trace".into(),
            Self::Files => counted("Files".into(), run.claims.files.len()),
        }
    }
}

#[derive(Debug)]
pub enum Content {
    Run(Arc<Run>, Tab),
    Gate(Arc<Gate>),
    File(FileView),
    Diff(RepoIndex, Merge, DiffView),
    Budget,
    Digest,
    Quiz(Box<Quiz>),
    History,
    Moment(Box<TimelineEntry>),
    Schedules,
    Meanwhile(Time),
    Help,
    Problems,
}

#[derive(Debug)]
pub struct FileView {
    pub run: Arc<Run>,
    pub source: Source,
    pub text: Option<Result<String>>,
    /// The text must be read, or read again.
    pub is_wanted: bool,
    /// The page has been scrolled to the source's line.
    pub is_placed: bool,
    /// It moves on to each new call's log.
    pub follows: bool,
}

#[derive(Debug)]
pub struct View {
    pub content: Content,
    pub pager: Pager,
}

/// What a page may need beside its own content.
pub struct Around<'a> {
    pub board: &'a Board,
    pub keymap: &'a Keymap,
    pub changes: Option<&'a Result<Changes>>,
    pub history: &'a HistoryScreen,
    pub now: Time,
}

impl View {
    pub fn new(content: Content) -> Self {
        let mut pager = Pager::default();
        pager.item = matches!(content, Content::Run(_, tab) if tab != Tab::Overview).then_some(0);
        Self { content, pager }
    }

    pub fn file(run: Arc<Run>, source: Source, follows: bool) -> Self {
        Self::new(Content::File(FileView {
            run,
            source,
            text: None,
            is_wanted: true,
            is_placed: false,
            follows,
        }))
    }

    pub fn diff(&mut self) -> Option<&mut DiffView> {
        match &mut self.content {
            Content::Diff(_, _, diff) => Some(diff),
            Content::Quiz(quiz) => Some(&mut quiz.diff),
            _ => None,
        }
    }

    /// Follows its run or gate onto a new board. Returns whether it is still there.
    pub fn follow(&mut self, board: &Board) -> bool {
        match &mut self.content {
            Content::Run(run, _) => {
                let Some(now) = board.run_now(run) else {
                    return false;
                };
                self.pager.is_stale |= !Arc::ptr_eq(run, now) && run != now;
                *run = now.clone();
            }
            Content::Gate(gate) => {
                let Some(now) = board.gate_now(gate) else {
                    return false;
                };
                self.pager.is_stale |= gate != now;
                *gate = now.clone();
            }
            Content::File(file) => {
                let Some(now) = board.run_now(&file.run) else {
                    return false;
                };
                file.is_wanted |= !Arc::ptr_eq(&file.run.claims, &now.claims);
                file.run = now.clone();
                let log = now
                    .driven
                    .as_ref()
                    .and_then(|driven| driven.log.as_ref())
                    .filter(|_| file.follows && self.pager.is_at_end());
                file.source = log.unwrap_or(&file.source).clone();
            }
            Content::Problems | Content::Budget | Content::Schedules | Content::Meanwhile(_) => {
                self.pager.is_stale = true
            }
            // A diff stays on the commit that it was opened at.
            Content::Diff(..) | Content::Help => {}
            Content::Digest | Content::Quiz(_) | Content::History | Content::Moment(_) => {}
        }
        true
    }

    pub fn lay_out(&mut self, width: usize, height: usize, around: &Around) {
        self.pager
            .lay_out(width, height, |page| match &self.content {
                Content::Run(run, Tab::Overview) => pages::run::overview(page, run, around.now),
                Content::Run(run, Tab::Nodes) => pages::run::nodes(page, run),
                Content::Run(run, Tab::Findings) => pages::run::findings(page, run),
                Content::Run(run, Tab::Trace) => pages::run::trace(page, run),
                Content::Run(run, Tab::Files) => pages::run::files(page, run),
                Content::Gate(gate) => brief::brief(page, gate, around.changes, around.now),
                Content::File(FileView {
                    text: Some(Ok(text)),
                    source,
                    ..
                }) => markdown::file(page, &source.file, text),
                Content::File(FileView {
                    text: Some(Err(error)),
                    ..
                }) => page.text(&error.to_string(), Role::Bad),
                Content::Budget => match &around.board.budget {
                    Some(budget) => pages::budget::budget(page, budget, around.now),
                    None => page.line([span("Reading the transcripts…", Role::Dim)]),
                },
                Content::Schedules => {
                    pages::schedules::schedules(page, &around.board.schedules, around.now)
                }
                Content::Meanwhile(since) => {
                    pages::meanwhile::page(page, around.board, *since, around.now)
                }
                Content::Help => help(page, around.keymap),
                Content::Problems if around.board.problems.is_empty() => {
                    page.line([span("Every file was read.", Role::Dim)])
                }
                Content::Problems => lists::problems(page, &around.board.problems),
                Content::Quiz(quiz) => {
                    let Some((answer, rationale)) =
                        quiz.answer.as_ref().zip(quiz.rationale.as_ref())
                    else {
                        return;
                    };
                    let runs =
                        around.board.runs.iter().filter(|run| {
                            run.repo == quiz.repo && rationale.runs.contains(run.id())
                        });
                    pages::digest::comparison(
                        page,
                        answer,
                        rationale,
                        &runs.map(|run| &**run).collect::<Vec<_>>(),
                    );
                }
                Content::History => match (around.history.tab, around.history.found.as_deref()) {
                    (HistoryTab::Timeline, _) | (_, None) => {}
                    (HistoryTab::Trends, Some(found)) => {
                        pages::history::trends(page, found, &around.board.repos)
                    }
                    (HistoryTab::Readings, Some(found)) => {
                        pages::history::readings(page, found, &around.board.repos, true)
                    }
                    (HistoryTab::Calibration, Some(found)) => {
                        pages::history::calibration(page, &found.calibration)
                    }
                },
                Content::Moment(own) => pages::history::moment(page, own),
                Content::File(_) | Content::Diff(..) | Content::Digest => {}
            });
        if let Content::File(
            file @ FileView {
                text: Some(_),
                is_placed: false,
                ..
            },
        ) = &mut self.content
        {
            self.pager.go_to_line(if file.source.file.is_absolute() {
                u32::MAX
            } else {
                file.source.line
            });
            file.is_placed = true;
        }
    }

    /// Returns whether the action is a movement.
    pub fn go(&mut self, action: Action, height: usize) -> bool {
        match (&mut self.content, action) {
            (Content::Diff(_, _, diff), _) => diff.go(action, height),
            (Content::Run(run, tab), Action::Left | Action::Right) => {
                let step = if action == Action::Right {
                    1
                } else {
                    Tab::ALL.len() - 1
                };
                *self = Self::new(Content::Run(
                    run.clone(),
                    Tab::ALL[(*tab as usize + step) % Tab::ALL.len()],
                ));
                true
            }
            _ => self.pager.scroll(action),
        }
    }
}

fn help(page: &mut Page, keymap: &Keymap) {
    const MARKS: [(&str, Role, &str); 16] = [
        ("◐", Role::Live, "running"),
        ("◆", Role::Warn, "waiting for you at a gate"),
        (
            "◇",
            Role::Warn,
            "a step or a command that needs your approval",
        ),
        ("$", Role::Bad, "a cap is reached"),
        ("~$", Role::Dim, "an estimate from your agents' transcripts"),
        (
            "⊘",
            Role::Warn,
            "cut off: its driver died, and it can be resumed",
        ),
        (
            "○",
            Role::Dim,
            "quiet: no verdict, and its files have stopped changing",
        ),
        ("✓", Role::Good, "passed, or says so"),
        ("≈", Role::Warn, "the same, with a qualification"),
        ("✗", Role::Bad, "failed"),
        ("■", Role::Bad, "halted"),
        ("?", Role::Warn, "unclear, or not known"),
        (
            "!",
            Role::Bad,
            "a flag: the evidence speaks against the claim",
        ),
        ("↓", Role::Bad, "confidence below what is needed"),
        ("◷", Role::Live, "scheduled"),
        ("┐┘", Role::Dim, "nodes that run side by side"),
    ];
    const KEYS_WIDTH: usize = 23;
    for (title, bindings) in GROUPS {
        page.heading(title);
        for binding in bindings {
            let keys: Vec<_> = keymap
                .keys(binding.action)
                .map(|key| key.to_string())
                .collect();
            let keys = if keys.is_empty() {
                keymap.label(binding.action)
            } else {
                keys.join(" ")
            };
            page.hang(
                text::fit([span(keys, Role::Key)], KEYS_WIDTH),
                [span(binding.help, Role::Text)],
            );
        }
    }
    page.heading("Marks");
    for (mark, role, meaning) in MARKS {
        page.hang(
            text::fit([span(mark, role)], 4),
            [span(meaning, Role::Text)],
        );
    }
}
