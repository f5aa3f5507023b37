//! Tells a key that was pressed by itself from a letter in the middle of a word, which was probably
//! meant for another window.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;

use crate::ui::keys::Keystroke;

/// Even a slow typist's next letter comes within this long.
pub const TYPING_PAUSE: Duration = Duration::from_millis(800);

/// The last run of characters without a pause.
#[derive(Debug, Clone, Copy, Default)]
pub struct Typing {
    last_character_at: Option<Instant>,
    /// It has a letter other than `j` and `k`, which lead up to most decisions.
    has_letter: bool,
    was_last_key_in_word: bool,
}

impl Typing {
    pub(super) fn record(&mut self, key: Keystroke, now: Instant) {
        let Some(character) = key.character() else {
            // Taking back a letter does not end a word.
            if key.code != KeyCode::Backspace {
                *self = Self::default();
            }
            return;
        };
        let is_in_word = self.is_in_word(now);
        *self = Self {
            last_character_at: Some(now),
            has_letter: is_in_word
                || (character.is_alphabetic() && !matches!(character, 'j' | 'k')),
            was_last_key_in_word: is_in_word,
        };
    }

    /// Returns whether a character that came now would go on with a word.
    pub fn is_in_word(self, now: Instant) -> bool {
        self.has_letter
            && self
                .last_character_at
                .is_some_and(|last| now - last < TYPING_PAUSE)
    }

    /// Returns whether the last key went on with a word.
    pub fn was_last_key_in_word(self) -> bool {
        self.was_last_key_in_word
    }
}
