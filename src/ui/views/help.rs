//! Writes the help page: every action with its keys, and the marks that the lists use.

use crate::pages::{Page, Role, span, text};
use crate::ui::keys::{Action, GROUPS, Keymap};

const KEYS_COLUMN_WIDTH: usize = 23;
const MARK_COLUMN_WIDTH: usize = 4;

/// Each row holds a mark, the role that it is drawn in, and its meaning.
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
    ("◷", Role::Live, "scheduled, or queued"),
    ("┐┘", Role::Dim, "nodes that run side by side"),
];

pub fn build_page(page: &mut Page, keymap: &Keymap) {
    for group in GROUPS {
        page.heading(group.title);
        for binding in group.bindings {
            let keys = span(all_keys(keymap, binding.action), Role::Key);
            page.hang(
                text::fit([keys], KEYS_COLUMN_WIDTH),
                [span(binding.help, Role::Text)],
            );
        }
    }

    page.heading("Marks");
    for (mark, role, meaning) in MARKS {
        page.hang(
            text::fit([span(mark, role)], MARK_COLUMN_WIDTH),
            [span(meaning, Role::Text)],
        );
    }
}

/// Lists an action's keys. For an action without any, it says what to type in the palette.
fn all_keys(keymap: &Keymap, action: Action) -> String {
    let keys: Vec<_> = keymap.keys(action).map(|key| key.to_string()).collect();
    if keys.is_empty() {
        keymap.label(action)
    } else {
        keys.join(" ")
    }
}
