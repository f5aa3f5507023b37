//! Maps keys to actions, from the defaults in [`table`] and the user's settings.

mod table;

use std::collections::BTreeMap;
use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::config::OneOrMany;
use crate::{Error, Result};
pub use table::{Action, Binding, GROUPS, Movement, QueueAction, ReviewAction, bindings};

/// A key with its modifiers, in a form that is the same on every terminal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Keystroke {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

impl From<KeyEvent> for Keystroke {
    fn from(event: KeyEvent) -> Self {
        let mut modifiers = event.modifiers;
        // `G` already says that Shift was held, and only some terminals report Shift as well.
        if matches!(event.code, KeyCode::Char(_) | KeyCode::BackTab) {
            modifiers.remove(KeyModifiers::SHIFT);
        }
        Self {
            code: event.code,
            modifiers,
        }
    }
}

impl Keystroke {
    /// Returns the character that the key types, if it types one.
    pub fn character(self) -> Option<char> {
        self.code.as_char().filter(|_| self.modifiers.is_empty())
    }

    /// Reads a key as the settings write it, such as `G`, `ctrl-r` or `pagedown`.
    fn parse(text: &str) -> Option<Self> {
        // A single character is taken as it is, because crokey would read `G` as `g`.
        if let Ok(character) = text.parse::<char>() {
            return Some(KeyEvent::from(KeyCode::Char(character)).into());
        }
        let combination = crokey::parse(text).ok()?;
        if !combination.is_ansi_compatible() {
            return None;
        }
        Some(KeyEvent::new(*combination.codes.first(), combination.modifiers).into())
    }
}

impl fmt::Display for Keystroke {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (modifier, prefix) in [
            (KeyModifiers::CONTROL, "ctrl-"),
            (KeyModifiers::ALT, "alt-"),
            (KeyModifiers::SHIFT, "shift-"),
        ] {
            if self.modifiers.contains(modifier) {
                f.write_str(prefix)?;
            }
        }
        match self.code {
            KeyCode::Char(character) if character != ' ' => write!(f, "{character}"),
            KeyCode::Enter => f.write_str("enter"),
            code => f.write_str(&code.to_string().to_lowercase().replace(' ', "")),
        }
    }
}

/// The action that each key stands for.
#[derive(Debug, Clone)]
pub struct Keymap(Vec<(Keystroke, Action)>);

impl Keymap {
    /// Builds the map from `[keys]` in the settings. The user's keys for an action replace its
    /// defaults, and are taken away from any other action that has them by default.
    pub fn new(user_keys: &BTreeMap<String, OneOrMany>) -> Result<Self> {
        let mut keymap = Self(Vec::new());
        for (name, keys) in user_keys {
            keymap.bind_user_keys(name, keys.as_slice())?;
        }

        for binding in bindings().filter(|binding| !user_keys.contains_key(binding.name)) {
            for key in binding
                .default_keys
                .iter()
                .copied()
                .filter_map(Keystroke::parse)
            {
                if keymap.action(key).is_none() {
                    keymap.0.push((key, binding.action));
                }
            }
        }
        Ok(keymap)
    }

    fn bind_user_keys(&mut self, name: &str, keys: &[String]) -> Result<()> {
        let Some(binding) = bindings().find(|binding| binding.name == name) else {
            let names: Vec<_> = bindings().map(|binding| binding.name).collect();
            return Err(settings_error(&format!("there is no action {name}"))
                .hint(format!("use one of {}", names.join(", "))));
        };
        for text in keys {
            let Some(key) = Keystroke::parse(text) else {
                return Err(settings_error(&format!("{text:?} is not a key"))
                    .hint("write keys as a, G, ctrl-r or pagedown"));
            };
            if self
                .action(key)
                .is_some_and(|action| action != binding.action)
            {
                return Err(settings_error(&format!("{text} is given to two actions"))
                    .hint(format!("give {name} another key")));
            }
            self.0.push((key, binding.action));
        }
        Ok(())
    }

    pub fn action(&self, key: impl Into<Keystroke>) -> Option<Action> {
        let key = key.into();
        let (_, action) = self.0.iter().find(|(bound_key, _)| *bound_key == key)?;
        Some(*action)
    }

    /// Returns the key's action if that is a movement.
    pub fn movement(&self, key: KeyEvent) -> Option<Movement> {
        match self.action(key)? {
            Action::Move(movement) => Some(movement),
            _ => None,
        }
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = Keystroke> {
        self.0
            .iter()
            .filter(move |(_, bound_action)| *bound_action == action)
            .map(|(key, _)| *key)
    }

    /// Returns what to press for an action: its first key, or else what to type in the palette,
    /// such as `:resume`.
    pub fn label(&self, action: Action) -> String {
        if let Some(key) = self.keys(action).next() {
            return key.to_string();
        }
        bindings()
            .find(|binding| binding.action == action)
            .map(|binding| format!(":{}", binding.name))
            .unwrap_or_default()
    }
}

fn settings_error(cause: &str) -> Error {
    Error::new(format!("[keys] in config.toml: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::{Action, Keymap, Keystroke, bindings};
    use crate::Result;

    fn keymap_from(settings: &str) -> Result<Keymap> {
        Keymap::new(&toml::from_str(settings).expect("TOML"))
    }

    #[test]
    fn default_keys_do_not_clash_and_are_documented() {
        let keymap = keymap_from("").expect("defaults");
        let manual = include_str!("../../../docs/reference/keys-and-settings.md");
        for binding in bindings() {
            let keys: Vec<_> = keymap
                .keys(binding.action)
                .map(|key| key.to_string())
                .collect();
            assert_eq!(keys, binding.default_keys);

            let row = format!(
                "| `{}` | `{}` | {} |",
                binding.default_keys.join("` `"),
                binding.name,
                binding.help
            );
            assert!(manual.contains(&row), "the manual lacks {row}");
        }
    }

    #[test]
    fn a_users_key_takes_over() {
        let keymap = keymap_from("approve = [\"A\", \"r\"]").expect("valid");
        let action = |text| keymap.action(Keystroke::parse(text).expect("a key"));
        assert_eq!(
            [action("A"), action("r"), action("a")],
            [Some(Action::Approve), Some(Action::Approve), None]
        );
        assert_eq!(keymap.label(Action::Resume), ":resume");
    }

    #[test]
    fn faults_are_named() {
        for (settings, cause) in [
            ("aprove = \"a\"", "no action aprove"),
            ("quit = \"hyper\"", "not a key"),
            ("up = \"w\"\ndown = \"w\"", "two actions"),
        ] {
            let error = keymap_from(settings).expect_err("refused");
            assert!(error.cause.contains(cause), "{settings}");
        }
    }
}
