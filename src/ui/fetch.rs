//! Fetches the repositories on show, one after another.

use super::app::App;
use super::message::Effect;
use crate::Result;
use crate::model::{RepoIndex, one_line};
use crate::pages::Role;

#[derive(Debug, Default)]
pub struct Fetching {
    pub left: Vec<RepoIndex>,
    fetched: usize,
    errors: Vec<String>,
}

impl App {
    pub(super) fn fetch(&mut self) -> Option<Effect> {
        let mut left: Vec<_> = (0..self.board().repos.len())
            .rev()
            .map(RepoIndex)
            .filter(|repo| self.lists.shows(*repo))
            .collect();
        let first = left.pop()?;
        self.fetching = Some(Fetching {
            left,
            ..Fetching::default()
        });
        Some(Effect::Fetch(first))
    }

    pub(super) fn take_fetched(&mut self, done: Result<bool>) -> Option<Effect> {
        let own = self.fetching.as_mut()?;
        own.fetched += usize::from(done == Ok(true));
        own.errors
            .extend(done.err().map(|error| one_line(&error.to_string())));
        if let Some(next) = own.left.pop() {
            return Some(Effect::Fetch(next));
        }
        match self.fetching.take()? {
            Fetching {
                errors, fetched, ..
            } if !errors.is_empty() => {
                let part = if fetched == 0 {
                    String::new()
                } else {
                    format!(" in {} of {}", errors.len(), errors.len() + fetched)
                };
                self.say(
                    format!("The fetch failed{part}. {}", errors.join(" · ")),
                    Role::Bad,
                )
            }
            Fetching { fetched: 0, .. } => {
                self.say("There is no remote to fetch from.".into(), Role::Warn)
            }
            _ => self.say("Fetched.".into(), Role::Good),
        }
        None
    }
}
