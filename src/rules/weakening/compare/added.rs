//! Checks the scopes that a change adds. A new test weakens nothing, unless it shuts out other
//! tests or cannot fail.

use std::collections::HashSet;

use super::marks::flag_mark;
use super::sidelined;
use crate::model::{Weakening, WeakeningKind};
use crate::rules::weakening::contents::{Catch, Contents, MarkEffect};
use crate::rules::weakening::rating;
use crate::rules::weakening::test_file::{ScopeId, ScopeRef};

/// A new scope that has no counterpart among the old ones.
pub struct AddedScope<'c> {
    pub scope: ScopeRef<'c>,
    pub contents: Contents<'c>,
}

pub fn find(added: &[AddedScope]) -> Vec<Weakening> {
    let added_ids: HashSet<_> = added.iter().map(|added| added.scope.id()).collect();

    let mut flags = Vec::new();
    for addition in added {
        flags.extend(addition.singling_out());
        flags.extend(addition.swallowed_assertions());
        flags.extend(addition.sidelined_tests(&added_ids));
    }
    flags
}

impl<'c> AddedScope<'c> {
    pub fn read(scope: ScopeRef<'c>) -> Self {
        Self {
            scope,
            contents: scope.read_contents(),
        }
    }

    fn singling_out(&self) -> impl Iterator<Item = Weakening> {
        self.contents
            .marks
            .iter()
            .filter(|mark| mark.effect == MarkEffect::SinglesOut)
            .filter_map(|mark| flag_mark(&self.scope, mark))
    }

    fn swallowed_assertions(&self) -> impl Iterator<Item = Weakening> {
        self.contents
            .catches
            .iter()
            .filter(|catch| self.scope.is_test() && self.swallows_assertion(catch))
            .map(|catch| {
                let message = format!("{} catches its own failed assertions", self.scope.label());
                self.scope.flag_token(
                    catch.token,
                    WeakeningKind::Swallowed,
                    rating::ERROR_SWALLOWED,
                    &message,
                )
            })
    }

    fn swallows_assertion(&self, catch: &Catch) -> bool {
        catch.is_broad
            && self.contents.assertions.iter().any(|assertion| {
                catch.protected.contains(&assertion.start)
                    && !assertion.always_fails()
                    && assertion.helper.is_none()
            })
    }

    /// Flags the scope if it keeps tests that were there before from running or failing.
    fn sidelined_tests(&self, added_ids: &HashSet<ScopeId>) -> Option<Weakening> {
        let scope = self.scope;
        let is_old = |other: ScopeRef| !added_ids.contains(&other.id());

        // A new file or class has nothing to weaken, but Go's `TestMain` governs its whole package.
        if scope.name != "TestMain" && !scope.enclosing().is_some_and(is_old) {
            return None;
        }
        let flag = sidelined::check_added(self)?;

        // A test sidelines another by shadowing it, which matters only if that other one is old.
        let mut earlier = scope
            .file
            .test_scopes()
            .filter(|other| other.index < scope.index);
        let harms_old_test =
            !scope.is_test() || earlier.any(|other| other.name == scope.name && is_old(other));
        harms_old_test.then_some(flag)
    }
}
