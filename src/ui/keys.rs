//! The one table of actions. Keys, the footer, help and the palette all come from it.

use std::collections::BTreeMap;
use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::config::OneOrMany;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Approve,
    AllowForRun,
    Propose,
    Defer,
    Reject,
    Dismiss,
    Rollback,
    Resume,
    Undo,
    UndoHere,
    New,
    Stop,
    Note,
    Check,
    Output,
    Open,
    Back,
    Diff,
    Weakened,
    Edit,
    Filter,
    Repository,
    Fetch,
    Meanwhile,
    Schedules,
    Problems,
    Runs,
    Gates,
    Budget,
    Digest,
    History,
    NextScreen,
    Down,
    Up,
    Left,
    Right,
    Top,
    Bottom,
    PageDown,
    PageUp,
    DetailDown,
    DetailUp,
    Palette,
    Help,
    Rescan,
    Suspend,
    Quit,
}

pub struct Binding {
    pub action: Action,
    /// As written under `[keys]` in the settings.
    pub name: &'static str,
    keys: &'static [&'static str],
    pub help: &'static str,
}

const fn bind(
    action: Action,
    name: &'static str,
    keys: &'static [&'static str],
    help: &'static str,
) -> Binding {
    Binding {
        action,
        name,
        keys,
        help,
    }
}

pub const GROUPS: [(&str, &[Binding]); 5] = [
    (
        "Decide",
        &[
            bind(
                Action::Approve,
                "approve",
                &["a"],
                "Merge, let a step through, raise the cap or accept a limit",
            ),
            bind(
                Action::AllowForRun,
                "allow_for_run",
                &["A"],
                "Allow the command for the rest of the run",
            ),
            bind(
                Action::Propose,
                "pr",
                &["p"],
                "Push the branch, and open a pull request",
            ),
            bind(
                Action::Defer,
                "defer",
                &["f"],
                "Let a halted run go on without a finding",
            ),
            bind(
                Action::Reject,
                "reject",
                &["x"],
                "Close the gate with a reason; the branch stays",
            ),
            bind(
                Action::Dismiss,
                "dismiss",
                &["z"],
                "Close the gate without a verdict",
            ),
            bind(
                Action::Rollback,
                "rollback",
                &["b"],
                "Roll back the branch, saving what it drops",
            ),
            bind(
                Action::Resume,
                "resume",
                &["r"],
                "Go on from the last checkpoint, or send the work back",
            ),
            bind(Action::Undo, "undo", &["u"], "Reverse the last decision"),
            bind(
                Action::UndoHere,
                "undo_here",
                &["U"],
                "Reverse the last decision on this run",
            ),
        ],
    ),
    (
        "Drive",
        &[
            bind(Action::New, "new", &["n"], "Start a run"),
            bind(
                Action::Stop,
                "stop",
                &["s"],
                "Stop the run, and keep its work",
            ),
            bind(
                Action::Note,
                "note",
                &["m"],
                "Leave a note for the next attempt",
            ),
            bind(
                Action::Check,
                "check",
                &["c"],
                "Run the project's check on the gate's commit",
            ),
            bind(Action::Output, "output", &["o"], "Follow the run's output"),
        ],
    ),
    (
        "Look",
        &[
            bind(
                Action::Open,
                "open",
                &["enter"],
                "Open the run, gate or file",
            ),
            bind(
                Action::Back,
                "back",
                &["esc"],
                "Go back, or clear the filter",
            ),
            bind(Action::Diff, "diff", &["d"], "Show the branch's diff"),
            bind(
                Action::Weakened,
                "weakened",
                &["w"],
                "Jump to the next weakened test in the diff",
            ),
            bind(Action::Edit, "edit", &["e"], "Open this place in $EDITOR"),
            bind(Action::Filter, "filter", &["/"], "Filter the list"),
            bind(
                Action::Repository,
                "repository",
                &["R"],
                "Show one repository, or all",
            ),
            bind(
                Action::Fetch,
                "fetch",
                &["F"],
                "Fetch, to see the runs of other machines",
            ),
            bind(
                Action::Meanwhile,
                "meanwhile",
                &["W"],
                "Show what happened while you were away",
            ),
            bind(Action::Schedules, "schedules", &["S"], "Show the schedules"),
            bind(
                Action::Problems,
                "problems",
                &["!"],
                "List the files that could not be read",
            ),
            bind(Action::Runs, "runs", &["1"], "Show the runs"),
            bind(Action::Gates, "gates", &["2"], "Show the gates"),
            bind(Action::Budget, "budget", &["3"], "Show the budget"),
            bind(
                Action::Digest,
                "digest",
                &["4"],
                "Show the digest: explain what was merged",
            ),
            bind(
                Action::History,
                "history",
                &["5"],
                "Show the history, its trends and readings",
            ),
            bind(
                Action::NextScreen,
                "next_screen",
                &["tab", "backtab"],
                "Change screen",
            ),
        ],
    ),
    (
        "Move",
        &[
            bind(Action::Down, "down", &["j", "down"], "Down"),
            bind(Action::Up, "up", &["k", "up"], "Up"),
            bind(
                Action::Left,
                "left",
                &["h", "left"],
                "Previous tab, or previous file of a diff",
            ),
            bind(
                Action::Right,
                "right",
                &["l", "right"],
                "Next tab, or next file of a diff",
            ),
            bind(Action::Top, "top", &["g", "home"], "To the top"),
            bind(Action::Bottom, "bottom", &["G", "end"], "To the bottom"),
            bind(
                Action::PageDown,
                "page_down",
                &["pagedown", "space", "ctrl-d"],
                "A page down",
            ),
            bind(
                Action::PageUp,
                "page_up",
                &["pageup", "ctrl-u"],
                "A page up",
            ),
            bind(
                Action::DetailDown,
                "detail_down",
                &["J"],
                "Scroll the details beside a list down",
            ),
            bind(
                Action::DetailUp,
                "detail_up",
                &["K"],
                "Scroll the details beside a list up",
            ),
        ],
    ),
    (
        "The console",
        &[
            bind(
                Action::Palette,
                "palette",
                &[":"],
                "Find any action by name",
            ),
            bind(Action::Help, "help", &["?"], "Show the keys and marks"),
            bind(
                Action::Rescan,
                "rescan",
                &["ctrl-l"],
                "Look at everything again, and redraw",
            ),
            bind(
                Action::Suspend,
                "suspend",
                &["ctrl-z"],
                "Suspend to the shell",
            ),
            bind(Action::Quit, "quit", &["q", "ctrl-c"], "Quit"),
        ],
    ),
];

pub fn bindings() -> impl Iterator<Item = &'static Binding> {
    GROUPS.iter().flat_map(|(_, bindings)| *bindings)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

impl From<KeyEvent> for Key {
    fn from(
        KeyEvent {
            code,
            mut modifiers,
            ..
        }: KeyEvent,
    ) -> Self {
        // The character says whether Shift was held, and terminals differ on saying so again.
        if matches!(code, KeyCode::Char(_) | KeyCode::BackTab) {
            modifiers.remove(KeyModifiers::SHIFT);
        }
        Self { code, modifiers }
    }
}

impl Key {
    pub fn parse(text: &str) -> Option<Self> {
        // crokey would read `G` as `g`.
        if let [c] = text.chars().collect::<Vec<_>>()[..] {
            return Some(KeyEvent::from(KeyCode::Char(c)).into());
        }
        let combination = crokey::parse(text)
            .ok()
            .filter(|combination| combination.is_ansi_compatible())?;
        Some(KeyEvent::new(*combination.codes.first(), combination.modifiers).into())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (modifier, name) in [
            (KeyModifiers::CONTROL, "ctrl-"),
            (KeyModifiers::ALT, "alt-"),
            (KeyModifiers::SHIFT, "shift-"),
        ] {
            f.write_str(if self.modifiers.contains(modifier) {
                name
            } else {
                ""
            })?;
        }
        match self.code {
            KeyCode::Char(c) if c != ' ' => write!(f, "{c}"),
            KeyCode::Enter => f.write_str("enter"),
            code => f.write_str(&code.to_string().to_lowercase().replace(' ', "")),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Keymap(Vec<(Key, Action)>);

impl Keymap {
    /// The user's keys replace an action's defaults, and take over any other's that they use.
    pub fn new(own: &BTreeMap<String, OneOrMany>) -> Result<Self> {
        let fault = |cause: String| Error::new(format!("[keys] in config.toml: {cause}"));
        let mut map: Vec<(Key, Action)> = Vec::new();
        for (name, keys) in own {
            let names = || {
                bindings()
                    .map(|binding| binding.name)
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let binding = bindings().find(|binding| binding.name == name);
            let action = binding
                .ok_or_else(|| {
                    fault(format!("there is no action {name}"))
                        .hint(format!("use one of {}", names()))
                })?
                .action;
            for text in keys.as_slice() {
                let key = Key::parse(text).ok_or_else(|| {
                    fault(format!("{text:?} is not a key"))
                        .hint("write keys as a, G, ctrl-r or pagedown")
                })?;
                if map
                    .iter()
                    .any(|(taken, other)| *taken == key && *other != action)
                {
                    return Err(fault(format!("{text} is given to two actions"))
                        .hint(format!("give {name} another key")));
                }
                map.push((key, action));
            }
        }
        for binding in bindings().filter(|binding| !own.contains_key(binding.name)) {
            let free = binding
                .keys
                .iter()
                .filter_map(|text| Key::parse(text))
                .filter(|key| map.iter().all(|(taken, _)| taken != key));
            map.extend(free.map(|key| (key, binding.action)).collect::<Vec<_>>());
        }
        Ok(Self(map))
    }

    pub fn action(&self, key: Key) -> Option<Action> {
        self.0
            .iter()
            .find(|(own, _)| *own == key)
            .map(|(_, action)| *action)
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = Key> {
        self.0
            .iter()
            .filter(move |(_, own)| *own == action)
            .map(|(key, _)| *key)
    }

    /// How to name the action's key in a sentence.
    pub fn label(&self, action: Action) -> String {
        let by_name = || {
            bindings()
                .find(|binding| binding.action == action)
                .map(|binding| format!(":{}", binding.name))
        };
        self.keys(action)
            .next()
            .map(|key| key.to_string())
            .or_else(by_name)
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keymap(settings: &str) -> Result<Keymap> {
        Keymap::new(&toml::from_str(settings).expect("TOML"))
    }

    #[test]
    fn default_keys_do_not_clash_and_are_documented() {
        let (map, manual) = (
            keymap("").expect("defaults"),
            include_str!("../../docs/keys-and-settings.md"),
        );
        for binding in bindings() {
            assert_eq!(
                map.keys(binding.action)
                    .map(|key| key.to_string())
                    .collect::<Vec<_>>(),
                binding.keys
            );
            let row = format!(
                "| `{}` | `{}` | {} |",
                binding.keys.join("` `"),
                binding.name,
                binding.help
            );
            assert!(manual.contains(&row), "the manual lacks {row}");
        }
    }

    #[test]
    fn a_users_key_takes_over() {
        let map = keymap("approve = [\"A\", \"r\"]").expect("valid");
        let action = |text| map.action(Key::parse(text).expect("a key"));
        assert_eq!(
            [action("A"), action("r"), action("a")],
            [Some(Action::Approve), Some(Action::Approve), None]
        );
        assert_eq!(map.label(Action::Resume), ":resume");
    }

    #[test]
    fn faults_are_named() {
        for (settings, cause) in [
            ("aprove = \"a\"", "no action aprove"),
            ("quit = \"hyper\"", "not a key"),
            ("up = \"w\"\ndown = \"w\"", "two actions"),
        ] {
            assert!(
                keymap(settings).expect_err("refused").cause.contains(cause),
                "{settings}"
            );
        }
    }
}
