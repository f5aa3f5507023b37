//! Helpers for the tests of checks, hooks and the sandbox that confines them.

use std::os::unix::fs::symlink;

use super::{Ended, Sandbox, each};

impl Sandbox {
    /// Puts one more of the machine's programs on the PATH.
    pub fn link_tool(&self, name: &str) {
        let program = which::which(name).expect(name);
        symlink(program, self.aside("bin").join(name)).unwrap();
    }

    /// Writes settings that name the agent, followed by these tables.
    pub fn configure_tables(&self, tables: &str) {
        self.limit(tables);
    }

    /// Commits a `loopdeck.toml` with this text.
    pub fn commit_settings(&self, settings: &str) {
        self.commit("Change the settings", &[("loopdeck.toml", settings)]);
    }

    pub fn install_hook(&self, name: &str, body: &str) {
        self.script(format!(".git/hooks/{name}"), body);
    }

    /// Returns the kinds of the first gate's flags.
    pub fn flag_kinds(&self) -> Vec<String> {
        each(&self.status()["gates"][0]["flags"], "kind")
    }

    /// Returns the brief of the only merge gate as one line, so that wrapping splits no phrase.
    #[track_caller]
    pub fn merge_brief(&self) -> String {
        self.loopdeck(&["show", "merge/"]).unwrapped().succeeded()
    }

    /// Asserts that a run of `LOOP` with these arguments ends with this verdict, and returns its
    /// output as one line.
    #[track_caller]
    pub fn drive_to(&self, verdict: &str, args: &[&str]) -> String {
        let output = self.drive(args).unwrapped().text;
        assert_eq!(self.driven_field("verdict"), verdict, "{output}");
        output
    }
}

impl Ended {
    /// Joins the output's lines, so that wrapping splits no phrase.
    pub fn unwrapped(mut self) -> Self {
        self.text = self.text.split_whitespace().collect::<Vec<_>>().join(" ");
        self
    }
}
