//! Counts how many fewer tests a runner will report for honest reasons.

use super::added::AddedScope;
use super::edited::EditedScope;
use super::gains::Gains;
use super::obsolete::Obsolescence;
use crate::rules::weakening::contents::rows_at;
use crate::rules::weakening::source::{Language, TokenKind};
use crate::rules::weakening::test_file::ScopeRef;

/// Each number is of tests as a runner counts them, with one for each row of a parametrized test.
#[derive(Default)]
pub struct RetiredTests {
    obsolete: usize,
    folded: usize,
    /// Tests that were folded into new tests or rows are still counted there.
    gained: usize,
}

impl RetiredTests {
    pub fn add_obsolete(&mut self, test: &ScopeRef) {
        self.obsolete = self.obsolete.saturating_add(case_count(test));
    }

    pub fn add_folded(&mut self, test: &ScopeRef) {
        self.folded = self.folded.saturating_add(case_count(test));
    }

    pub fn note_added(&mut self, AddedScope { scope, contents }: &AddedScope) {
        if !contents.is_skipped() {
            self.gained = self.gained.saturating_add(case_count(scope));
        }
    }

    pub fn note_edited(&mut self, edit: &EditedScope, gains: &Gains, obsolescence: &Obsolescence) {
        let old_count = case_count(&edit.old);
        let new_count = case_count(&edit.new);
        if new_count >= old_count {
            self.gained = self.gained.saturating_add(new_count - old_count);
            return;
        }

        let code = edit.old.code();
        let new_tokens = edit.new.bag();
        let mut is_folded = true;
        let mut is_obsolete = true;
        for row in &edit.before.rows {
            let lives_on = new_tokens.covers(&code.bag(row.clone()).without_repeats())
                || gains.surviving_share(code, row.clone()) >= 1.0;
            if !lives_on {
                is_folded = false;
                is_obsolete &= obsolescence.covers_part(edit, row.clone());
            }
        }
        if is_folded {
            self.folded = self.folded.saturating_add(old_count - new_count);
        } else if is_obsolete {
            self.obsolete = self.obsolete.saturating_add(old_count - new_count);
        }
    }

    pub fn total(&self) -> u32 {
        let total = self
            .obsolete
            .saturating_add(self.folded.saturating_sub(self.gained));
        u32::try_from(total).unwrap_or(u32::MAX)
    }
}

/// Returns how many tests a runner makes of this scope. A loop in a test's body makes only one,
/// unless it starts a subtest.
fn case_count(scope: &ScopeRef) -> usize {
    if !scope.is_test() {
        return 0;
    }
    let code = scope.code();
    if code.language == Language::Go
        && let Some(parent) = scope.enclosing().filter(|parent| parent.is_test())
    {
        const TOKENS_BEFORE: usize = ["t", ".", "Run", "("].len();
        let has_fixed_name = code.is(scope.head.start + TOKENS_BEFORE, TokenKind::String);
        return if has_fixed_name {
            1
        } else {
            parent.read_contents().rows.len().max(1)
        };
    }

    let heads = scope
        .ancestors()
        .map(|group| group.head.clone())
        .chain([scope.head.clone()]);
    let mut single_rows = 0;
    let mut combinations: usize = 1;
    for index in heads.flatten() {
        match rows_at(code, index, &|_| false) {
            // Rust has one attribute for each row, while pytest runs every combination of its tables.
            Some(_) if code.language == Language::Rust => single_rows += 1,
            Some(rows) => combinations = combinations.saturating_mul(rows.len().max(1)),
            None => {}
        }
    }
    combinations.max(single_rows)
}
