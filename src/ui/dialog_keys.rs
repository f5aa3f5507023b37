//! What keys do while a dialog is open.

use super::app::App;
use super::dialog::{self, Dialog, Reply};
use super::launcher;
use super::layout;
use super::message::Effect;
use super::scroll::{Cursor, moved};
use crate::actions::Request;
use crate::actions::rollback::Target;
use crate::model::RepoIndex;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

impl App {
    fn back_to_form(&mut self) -> Option<Effect> {
        self.dialog = self
            .draft
            .take_if(|draft| draft.chosen.is_some())
            .map(Dialog::Launch);
        None
    }

    fn launcher_reply(
        &mut self,
        dialog: Dialog,
        repo: RepoIndex,
        reply: launcher::Reply,
    ) -> Option<Effect> {
        match (dialog, &reply) {
            (Dialog::Launch(launcher), launcher::Reply::Closed | launcher::Reply::Start(_)) => {
                self.draft = Some(launcher)
            }
            (dialog, _) => self.dialog = Some(dialog),
        }
        match reply {
            launcher::Reply::Start(request) => {
                Some(self.prepare(repo, Request::Start(request.into())))
            }
            launcher::Reply::Try(trial) => Some(Effect::Try(repo, trial)),
            launcher::Reply::Undecided | launcher::Reply::Closed => None,
        }
    }

    /// The dialog has been taken out, and is put back unless the key closes it.
    pub(super) fn dialog_key(&mut self, mut dialog: Dialog, mut event: KeyEvent) -> Option<Effect> {
        if (event.code, event.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL) {
            // A hook may hang. Leaving is as safe as being killed.
            if matches!(dialog, Dialog::Working(_)) {
                return Some(Effect::Quit);
            }
            event = KeyCode::Esc.into();
        }
        let action = self.keymap.action(event.into());
        let room = layout::dialog_room(self.size);
        let step = |cursor: &mut Cursor, len: usize| {
            cursor.at = action
                .and_then(|action| moved(action, cursor.at, len.saturating_sub(1), room))
                .unwrap_or(cursor.at);
        };
        match (&mut dialog, event.code) {
            (Dialog::Working(_), _) => {}
            (Dialog::Confirm(confirm), _) => {
                match confirm.key(event, action, self.last_press, self.clock.instant) {
                    Reply::Undecided => {}
                    Reply::Cancelled => return self.back_to_form(),
                    Reply::Confirmed(consent) => {
                        self.dialog = Some(Dialog::Working(confirm.plan.question.clone()));
                        return Some(Effect::CarryOut(
                            confirm.repo,
                            confirm.plan.clone(),
                            consent,
                        ));
                    }
                }
            }
            (Dialog::Launch(launcher), _) => {
                let (repo, reply) = (launcher.repo, launcher.key(event));
                return self.launcher_reply(dialog, repo, reply);
            }
            (Dialog::Preparing(_), KeyCode::Esc) => return self.back_to_form(),
            (Dialog::Filter(_), KeyCode::Esc) => {
                self.set_filter(String::new());
                return None;
            }
            (_, KeyCode::Esc) | (Dialog::Filter(_) | Dialog::Message(_), KeyCode::Enter) => {
                return None;
            }
            (Dialog::Message(_) | Dialog::Pick(_) | Dialog::Choose(_), KeyCode::Char('q')) => {
                return None;
            }
            (Dialog::Filter(_), KeyCode::Up | KeyCode::Down) => {
                action.into_iter().for_each(|action| self.go(action))
            }
            (Dialog::Filter(input), _) => {
                input.key(event);
                self.set_filter(input.text());
            }
            (Dialog::Palette(input, cursor), KeyCode::Enter) => {
                return self.act(dialog::palette(&input.text()).get(cursor.at)?.action);
            }
            (Dialog::Palette(input, cursor), KeyCode::Up | KeyCode::Down) => {
                step(cursor, dialog::palette(&input.text()).len())
            }
            (Dialog::Palette(input, cursor), _) => {
                input.key(event);
                *cursor = Cursor::default();
            }
            (Dialog::Pick(pick), KeyCode::Enter) => {
                let to = Target::Commit(pick.line.0.get(pick.cursor.at)?.commit.id.to_string());
                return Some(self.prepare(
                    pick.run.repo,
                    Request::Rollback {
                        run: pick.run.clone(),
                        work: pick.work.clone(),
                        to,
                    },
                ));
            }
            (Dialog::Choose(own), KeyCode::Enter) => {
                return self.choose(own.options.swap_remove(own.cursor.at).1);
            }
            (Dialog::Choose(own), _) => step(&mut own.cursor, own.options.len()),
            (Dialog::Pick(pick), _) => step(&mut pick.cursor, pick.line.0.len()),
            (Dialog::Message(message), _) => {
                drop(action.map(|action| message.pager.scroll(action)))
            }
            (Dialog::Preparing(_), _) => {}
        }
        self.dialog = Some(dialog);
        None
    }
}
