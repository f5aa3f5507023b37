//! Brings the focus, the pages and the scroll positions in line with everything else.

use super::app::{App, Focus, NOTE_ROWS};
use super::dialog::{self, Dialog};
use super::layout::{self, Panes};
use super::lists::Screen;
use super::view::{Around, Content, Tab, View};
use crate::model::{Merge, Run};
use std::sync::Arc;

impl App {
    pub fn panes(&self) -> Panes {
        match self.screen {
            Screen::Runs => {
                let notices = usize::from(self.absence.news.is_some())
                    + usize::from(self.lists.schedules().next().is_some());
                layout::panes(
                    self.size,
                    notices,
                    self.lists.waiting.len(),
                    self.board().runs.len(),
                )
            }
            Screen::Gates => layout::panes(self.size, 0, 0, self.lists.gates.len()),
        }
    }

    pub(super) fn lay_out(&mut self) {
        let panes = self.panes();
        let lists = &mut self.lists;
        let height = usize::from(layout::inner(panes.list).height);
        match self.screen {
            Screen::Runs => lists.run_cursor.keep_in_view(lists.runs.len(), height),
            Screen::Gates => lists.gate_cursor.keep_in_view(lists.gates.len(), height),
        }
        self.detail = match (self.screen, self.detail.take()) {
            (Screen::Runs, Some(view)) if matches!((&view.content, lists.run()), (Content::Run(own, _), Some(run)) if own.is_version_of(run)) => {
                Some(view)
            }
            (Screen::Gates, Some(view)) if matches!((&view.content, lists.gate()), (Content::Gate(own), Some(gate)) if own.is_version_of(gate)) => {
                Some(view)
            }
            (Screen::Runs, _) => lists
                .run()
                .map(|run| View::new(Content::Run(run.clone(), Tab::Overview))),
            (Screen::Gates, _) => lists
                .gate()
                .map(|gate| View::new(Content::Gate(gate.clone()))),
        };
        let body = layout::body(self.size);
        self.history.cursor.keep_in_view(
            self.history.timeline().len(),
            layout::inner(body).height.into(),
        );
        self.focus = self.find_focus();
        let work = self.work().cloned();
        let changes = self
            .changes
            .as_ref()
            .filter(|(own, _)| Some(own) == work.as_ref())
            .map(|(_, changes)| &**changes);
        let around = Around {
            board: &self.lists.shown.board,
            keymap: &self.keymap,
            changes,
            history: &self.history,
            now: self.clock.wall,
        };
        let (view, pane) = match self.views.last_mut() {
            Some(
                view @ View {
                    content: Content::Quiz(_),
                    ..
                },
            ) => (Some(view), layout::quiz(self.size, false).0),
            Some(view) => (Some(view), body),
            None => (self.detail.as_mut(), panes.detail),
        };
        if let Some(view) = view {
            let area = layout::inner(pane);
            view.lay_out(area.width.min(120).into(), area.height.into(), &around);
        }
        self.lay_out_dialog();
    }

    fn find_focus(&self) -> Focus {
        let mut contents = self
            .views
            .iter()
            .rev()
            .chain(&self.detail)
            .map(|view| &view.content);
        let of_run = |run: &Arc<Run>| Focus {
            run: Some(run.clone()),
            gate: self.board().gate_of(run).cloned(),
        };
        let focus = contents.find_map(|content| match content {
            Content::Run(run, _) => Some(of_run(run)),
            Content::File(file) => Some(of_run(&file.run)),
            // A gate's runs are worst first, and the worst is the one to resume.
            Content::Gate(gate) => Some(Focus {
                run: gate.runs.first().cloned(),
                gate: Some(gate.clone()),
            }),
            Content::Diff(..) => None,
            _ => Some(Focus::default()),
        });
        // Under a diff, the list's selection may have moved on to another branch.
        let diffed = if let Some(View {
            content: Content::Diff(_, work, _),
            ..
        }) = self.views.last()
        {
            Some(&work.branch)
        } else {
            None
        };
        focus
            .filter(|focus| diffed.is_none() || focus.work().map(|work| &work.branch) == diffed)
            .unwrap_or_default()
    }

    pub(super) fn work(&self) -> Option<&Merge> {
        self.focus.work()
    }

    fn lay_out_dialog(&mut self) {
        let (width, room) = (
            usize::from(layout::dialog_width(self.size).saturating_sub(4)),
            layout::dialog_room(self.size),
        );
        match &mut self.dialog {
            Some(Dialog::Confirm(confirm)) => {
                let room = room.saturating_sub(
                    super::draw::question_rows(confirm, width).len()
                        + confirm.input().map_or(0, |_| NOTE_ROWS),
                );
                confirm
                    .pager
                    .lay_out(width, room, |page| *page = confirm.plan.page(width));
            }
            Some(Dialog::Message(message)) => message.pager.lay_out(width, room, |page| {
                dialog::fill_message(page, &message.parts)
            }),
            Some(Dialog::Launch(launcher)) => {
                let (top, below) = super::draw::launcher_split(self.size, launcher);
                launcher
                    .cursor
                    .keep_in_view(launcher.matching().len(), top.saturating_sub(1));
                let mut pager = std::mem::take(&mut launcher.pager);
                pager.lay_out(width, below, |page| launcher.fill(page));
                launcher.pager = pager;
            }
            Some(Dialog::Choose(own)) => own.cursor.keep_in_view(own.options.len(), room),
            Some(Dialog::Pick(pick)) => pick
                .cursor
                .keep_in_view(pick.line.0.len(), room.saturating_sub(2)),
            Some(Dialog::Palette(input, cursor)) => {
                cursor.keep_in_view(dialog::palette(&input.text()).len(), room.saturating_sub(1))
            }
            _ => {}
        }
    }
}
