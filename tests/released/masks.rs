//! Hides the little that differs from one machine or one run of the tests to the next.

use crate::support::Sandbox;

const SYSTEM_MASK: &str = "[this system]";

/// A filter for the random id that ends a live question's gate. Its mask is as long as it is.
pub const QUESTION_ID: (&str, &str) = ("(tool/loop/live|step/main)@[0-9a-f]{10}", "$1@[question]");

/// As a brief names it.
pub fn this_system() -> String {
    let names = rustix::system::uname();
    [names.sysname(), names.release(), names.machine()]
        .map(|part| part.to_string_lossy())
        .join(" ")
}

/// Hides the sandbox's random name and the kernel's version, and leaves every column where it was.
pub fn mask(sandbox: &Sandbox, text: &str) -> String {
    let top = sandbox
        .home
        .parent()
        .unwrap()
        .file_name()
        .unwrap()
        .to_str()
        .unwrap();
    let mut text = text.to_owned();
    // A path that is cut short keeps only the start of the name.
    for length in (".tmp".len() + 1..=top.len()).rev() {
        text = text.replace(&top[..length], &".tmpXXXXXX"[..length]);
    }
    let system = this_system();
    let lines = text.split('\n').map(|line| {
        let Some((before, after)) = line.split_once(&system) else {
            return line.to_owned();
        };
        let rest = after.trim_start();
        let is_before_border = after.starts_with(' ') && !rest.is_empty();
        if !is_before_border {
            return line.replace(&system, SYSTEM_MASK);
        }
        let width = system.len() + after.len() - rest.len();
        format!("{before}{SYSTEM_MASK:width$}{rest}")
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// `filters` are pairs of a regular expression and what takes its place.
#[track_caller]
pub fn assert_filtered(name: &str, text: &str, filters: &[(&str, &str)]) {
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let (group, name) = name.split_once('/').unwrap();
    settings.set_snapshot_path(format!("snapshots/{group}"));
    for (pattern, replacement) in filters {
        settings.add_filter(pattern, *replacement);
    }
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// `name` is `GROUP/NAME`, and the group is the snapshot's folder.
#[track_caller]
pub fn assert_snapshot(sandbox: &Sandbox, name: &str, text: &str) {
    assert_filtered(name, &mask(sandbox, text), &[]);
}
