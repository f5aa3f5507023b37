//! Judges whether a key in a dialog is deliberate. One that is held down, typed ahead, or part of a
//! word that was meant for another window, confirms nothing.

use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;

use crate::ui::keys::Keystroke;
use crate::ui::shared::{Shared, TYPING_PAUSE};

/// Nobody can have read a dialog sooner than this, so it takes no confirmation until then.
pub const ARMING_DELAY: Duration = Duration::from_millis(300);
/// After what looks like typing it waits this long, so that the word's next letter comes too soon.
const WARY_ARMING_DELAY: Duration = TYPING_PAUSE.saturating_add(Duration::from_millis(100));
/// A key that is held down starts to repeat within this long.
const FIRST_REPEAT_DELAY: Duration = Duration::from_millis(750);
/// It then repeats within this long, which is faster than anyone types one letter twice.
const REPEAT_INTERVAL: Duration = Duration::from_millis(90);

/// How far the keys so far look as if they were meant for the dialog.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trust {
    Full,
    /// Text was typed into its field before anyone could have seen that.
    Doubted,
    /// The operator has been told of that doubt, and must press Enter again.
    AskedAgain,
    /// A stray key has come. The dialog stays, to catch the rest of the word, until Escape.
    Lost,
}

pub struct KeyGuard {
    pub trust: Trust,
    /// A confirming key counts only from this time on.
    armed_at: Instant,
    /// The key that opened the dialog, for as long as no other key has been pressed.
    opening_key: Option<Keystroke>,
    /// That key came in the middle of a word, so a repeat of it is just the next letter.
    was_opened_in_word: bool,
}

impl KeyGuard {
    pub fn new(shared: &Shared) -> Self {
        let was_opened_in_word = shared.typing.was_last_key_in_word();
        let delay = if was_opened_in_word {
            WARY_ARMING_DELAY
        } else {
            ARMING_DELAY
        };
        Self {
            trust: Trust::Full,
            armed_at: shared.clock.instant + delay,
            opening_key: shared.last_press.map(|press| press.key),
            was_opened_in_word,
        }
    }

    pub fn armed_at(&self) -> Instant {
        self.armed_at
    }

    pub fn is_armed(&self, shared: &Shared) -> bool {
        shared.clock.instant >= self.armed_at
    }

    pub fn is_deliberate(&self, event: KeyEvent, shared: &Shared) -> bool {
        self.is_armed(shared) && !shared.is_repeat(event.into(), FIRST_REPEAT_DELAY)
    }

    /// This must be called first for every key.
    pub fn note_key(&mut self, event: KeyEvent) {
        if self.opening_key != Some(event.into()) {
            self.opening_key = None;
        }
    }

    /// Returns whether no key has come since the dialog opened, but the one that opened it.
    pub fn is_opening_key(&self) -> bool {
        self.opening_key.is_some()
    }

    pub fn is_opening_key_held(&self, event: KeyEvent, shared: &Shared) -> bool {
        self.is_opening_key() && shared.is_repeat(event.into(), REPEAT_INTERVAL)
    }

    /// Takes no confirmation until the dialog can have been read again.
    pub fn wait(&mut self, shared: &Shared) {
        self.armed_at = self.armed_at.max(shared.clock.instant + ARMING_DELAY);
    }

    /// Takes no confirmation until a word that is being typed would have gone on.
    pub fn wait_for_pause(&mut self, shared: &Shared) {
        self.armed_at = self.armed_at.max(shared.clock.instant + WARY_ARMING_DELAY);
    }

    /// Judges a character that is typed into a field.
    pub fn note_typing(&mut self, shared: &Shared) {
        if self.is_armed(shared) || (self.is_opening_key() && !self.was_opened_in_word) {
            return;
        }
        self.trust = match self.trust {
            Trust::Full | Trust::Doubted => Trust::Doubted,
            Trust::AskedAgain | Trust::Lost => Trust::Lost,
        };
    }
}
