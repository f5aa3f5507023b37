//! Of the old tests that no new one is like, those that are really gone and have not been rewritten.

use std::collections::{HashMap, HashSet};

use std::path::Path;

use super::assertion::Assertion;
use super::code::Kind;
use super::contents::Effect;
use super::suite::Unit;
use crate::model::{Weakening, WeakeningKind, count};

/// More tests than this, gone from one file, make one flag.
const MAX_NAMED: usize = 5;
/// A test lives on if new tests have this share of the words that set it apart from its neighbours.
const SURVIVAL: f32 = 0.6;
/// Less will do where its file has gained a table of cases, since rows leave most words out.
const SURVIVAL_IN_TABLE: f32 = 0.3;

/// Strings shorter than this in all turn up anywhere.
const TELLING_TEXT: usize = 20;

/// What the tests have gained.
pub struct Gains<'g> {
    /// Whether some test has gained the assertion with this digest.
    pub has_assertion: &'g dyn Fn(u64) -> bool,
    pub vocabulary: HashSet<u64>,
    /// The names and values that have been gained, as `Code::bag` gives them.
    pub has_token: &'g dyn Fn(u64) -> bool,
    pub tables_in: HashSet<&'g Path>,
}

impl Gains<'_> {
    /// As when a macro now makes the test.
    fn has_name(&self, name: &str) -> bool {
        name.contains('_') && (self.has_token)(xxhash_rust::xxh3::xxh3_64(name.as_bytes()))
    }

    /// Whether all its strings have turned up somewhere new, and there is enough of them to tell.
    fn has_texts(&self, unit: &Unit) -> bool {
        let code = &unit.suite.code;
        let is_docstring = |at: &usize| code.tokens[*at].indent.is_some();
        let texts = || {
            (unit.scope().head.end..unit.scope().end)
                .filter(|at| code.is(*at, Kind::Text) && !is_docstring(at))
        };
        texts().map(|at| code.tokens[at].text.len()).sum::<usize>() >= TELLING_TEXT
            && code.bag(texts()).0.into_iter().all(self.has_token)
    }
}

/// `is_removed`: whether the change took a name out of the product's own code.
pub fn find(gone: &[Unit], gains: &Gains, is_removed: &dyn Fn(&str) -> bool) -> Vec<Weakening> {
    let mut found = vec![];
    for in_file in gone
        .chunk_by(|a, b| std::ptr::eq(a.suite, b.suite))
        .filter(|all| all.iter().any(Unit::is_test))
    {
        let (suite, lost) = (in_file[0].suite, lost(in_file, gains));
        let is_obsolete = |unit: &Unit| {
            unit.scope()
                .own()
                .any(|at| suite.code.is(at, Kind::Word) && is_removed(suite.code.at(at)))
        };
        let is_wholesale =
            lost.len() > MAX_NAMED || (lost.len() > 1 && in_file.iter().any(|unit| unit.at == 0));
        for own in lost.chunks(if is_wholesale { lost.len() } else { 1 }) {
            let what = if is_wholesale {
                format!("{} were", count(own.len(), "test"))
            } else {
                format!("{} was", own[0].name())
            };
            let (rating, why) = match own.iter().all(is_obsolete) {
                true => (3, ", along with code that was under test"),
                false => (8 + u8::from(is_wholesale), ""),
            };
            found.push(suite.flag(
                own[0].scope().line,
                WeakeningKind::TestDeleted,
                rating,
                format!("{what} deleted{why}"),
            ));
        }
    }
    found
}

/// Outermost only.
fn lost<'c>(in_file: &[Unit<'c>], gains: &Gains) -> Vec<Unit<'c>> {
    let tests: Vec<_> = in_file[0].suite.units().filter(Unit::is_test).collect();
    let mut users: HashMap<u64, usize> = HashMap::new();
    tests
        .iter()
        .flat_map(Unit::vocabulary)
        .for_each(|word| *users.entry(word).or_default() += 1);
    let has_table = gains.tables_in.contains(in_file[0].suite.path);
    let enough = if has_table {
        SURVIVAL_IN_TABLE
    } else {
        SURVIVAL
    };
    let mut lost: Vec<Unit> = vec![];
    for unit in in_file.iter().filter(|unit| unit.is_test()) {
        let contents = unit.contents();
        let telling: Vec<_> = unit
            .vocabulary()
            .into_iter()
            .filter(|word| users[word] <= 1 + tests.len() / 5)
            .collect();
        let kept = telling
            .iter()
            .filter(|word| gains.vocabulary.contains(word))
            .count() as f32
            / telling.len().max(1) as f32;
        let moved = contents
            .assertions
            .iter()
            .filter(|own| (gains.has_assertion)(own.digest))
            .count();
        let is_a_row = || {
            let code = &unit.suite.code;
            let values = contents
                .assertions
                .iter()
                .flat_map(Assertion::tokens)
                .filter(|at| !code.is(*at, Kind::Word));
            let values = code.bag(values).0;
            !values.is_empty() && values.iter().all(|value| gains.vocabulary.contains(value))
        };
        let lives_on = moved * 2 > contents.assertions.len()
            || kept >= enough
            || (has_table && is_a_row())
            || gains.has_name(unit.scope().name)
            || gains.has_texts(unit);
        let was_off = contents
            .marks
            .iter()
            .any(|mark| mark.effect == Effect::Skips);
        let is_wrapper = contents.assertions.is_empty() && unit.scope().parts.len() > 1;
        let is_inside = lost
            .last()
            .is_some_and(|last| last.scope().end >= unit.scope().end);
        lost.extend((!was_off && !lives_on && !is_wrapper && !is_inside).then_some(*unit));
    }
    lost
}
