//! What was weakened between the old tests and the new.

use std::collections::{HashMap, HashSet};

use super::assertion::Assertion;
use super::code::{Bag, Code, Kind, Language, Span};
use super::contents::{Contents, Effect, Mark};
use super::pairing::{Pairing, best_first};
use super::scopes::Role;
use super::strength::loosening;
use super::suite::{Suite, Unit};
use super::{deleted, sidelined};
use crate::model::{Weakening, WeakeningKind, count};

/// Beyond this many possible pairs, a test's changed assertions are paired in their order.
const MAX_PAIRS: usize = 40_000;

/// How often each thing occurs.
#[derive(Default)]
struct Tally(HashMap<u64, isize>);

impl Tally {
    fn add(&mut self, all: impl IntoIterator<Item = u64>, step: isize) {
        all.into_iter()
            .for_each(|one| *self.0.entry(one).or_default() += step);
    }

    fn has(&self, one: u64) -> bool {
        self.0.get(&one).is_some_and(|left| *left > 0)
    }

    fn take(&mut self, one: u64) -> bool {
        self.0
            .get_mut(&one)
            .filter(|left| **left > 0)
            .map(|left| *left -= 1)
            .is_some()
    }
}

struct Edited<'c> {
    old: Unit<'c>,
    new: Unit<'c>,
    before: Contents<'c>,
    after: Contents<'c>,
}

#[derive(Default)]
struct Comparison {
    /// The assertions and rows that some scope has gained, by their digests.
    arrivals: Tally,
    /// The names and values that new and edited scopes have gained.
    novelties: Tally,
    /// The marks of the groups around tests.
    inherited: HashMap<(*const (), usize), Vec<Mark>>,
    /// The Python classes that others inherit from, and whose tests so run wherever they stand.
    bases: HashSet<String>,
    found: Vec<Weakening>,
}

/// `is_removed`: whether the change took a name out of the product's own code.
pub fn compare<'c>(
    old: &'c [Suite],
    new: &'c [Suite],
    is_removed: &dyn Fn(&str) -> bool,
) -> Vec<Weakening> {
    let Pairing { pairs, gone, added } = Pairing::of(
        old.iter().flat_map(Suite::units).collect(),
        new.iter().flat_map(Suite::units).collect(),
    );
    let (same, edited): (Vec<_>, Vec<_>) = pairs
        .into_iter()
        .partition(|(old, new)| old.digest() == new.digest() && old.is_test() == new.is_test());
    let edited: Vec<_> = edited
        .into_iter()
        .map(|(old, new)| Edited {
            old,
            new,
            before: old.contents(),
            after: new.contents(),
        })
        .collect();
    let added: Vec<_> = added
        .into_iter()
        .map(|unit| (unit, unit.contents()))
        .collect();
    let fresh: HashSet<_> = added.iter().map(|(unit, _)| unit.place()).collect();
    let mut comparison = Comparison {
        bases: new
            .iter()
            .flat_map(Suite::bases)
            .map(str::to_owned)
            .collect(),
        ..Comparison::default()
    };
    for (unit, contents) in &added {
        comparison.arrivals.add(digests(unit, contents), 1);
        comparison
            .novelties
            .add(unit.suite.code.bag(unit.scope().own()).0, 1);
        comparison.newcomer(unit, contents);
        // In a new file or class there is nothing to weaken.
        let is_among_old = || {
            unit.ancestors()
                .next()
                .is_some_and(|around| !fresh.contains(&around.place()))
        };
        let is_namesake =
            |other: &Unit| other.at < unit.at && other.scope().name == unit.scope().name;
        let follows_old = || {
            !unit.is_test()
                || unit
                    .suite
                    .units()
                    .any(|other| is_namesake(&other) && !fresh.contains(&other.place()))
        };
        let is_main = unit.scope().name == "TestMain";
        comparison.found.extend(
            (is_main || is_among_old())
                .then(|| sidelined::find(None, (unit, contents)))
                .flatten()
                .filter(|_| follows_old()),
        );
    }
    for own in &edited {
        comparison.arrivals.add(
            gains(
                digests(&own.old, &own.before),
                digests(&own.new, &own.after),
            ),
            1,
        );
        let [before, after] =
            [own.old, own.new].map(|unit| unit.suite.code.bag(unit.scope().own()).0);
        comparison.novelties.add(gains(before, after), 1);
    }
    same.iter()
        .filter(|(old, _)| old.is_test())
        .for_each(|(old, new)| comparison.marks((old, &[]), (new, &[])));
    for own in &edited {
        comparison.edited(own);
    }
    if gone.iter().any(Unit::is_test) {
        let gained = |own: &Edited| match loops(&own.new) > loops(&own.old) {
            true => own.new.vocabulary(),
            false => &own.new.vocabulary() - &own.old.vocabulary(),
        };
        let vocabulary = added
            .iter()
            .map(|(unit, _)| unit.vocabulary())
            .chain(edited.iter().map(gained))
            .flatten()
            .collect();
        let tabled = edited
            .iter()
            .filter(|own| loops(&own.new) > loops(&own.old))
            .map(|own| &own.new);
        let tabled = tabled.chain(
            added
                .iter()
                .map(|(unit, _)| unit)
                .filter(|unit| loops(unit) > 0),
        );
        let tables_in = tabled.map(|unit| unit.suite.path).collect();
        let gains = deleted::Gains {
            has_assertion: &|digest| comparison.arrivals.has(digest),
            has_token: &|token| comparison.novelties.has(token),
            vocabulary,
            tables_in,
        };
        // Of two tests of one name, one is a copy, or in Python never ran.
        let identity = |unit: &Unit<'c>| {
            let is_shadowed = unit.suite.code.language == Language::Python;
            (
                unit.suite.path,
                unit.lineage(),
                (!is_shadowed).then(|| unit.digest()),
            )
        };
        let kept: HashSet<_> = same.iter().map(|(old, _)| identity(old)).collect();
        let gone: Vec<_> = gone
            .into_iter()
            .filter(|unit| !unit.is_test() || !kept.contains(&identity(unit)))
            .collect();
        let lost = deleted::find(&gone, &gains, is_removed);
        comparison.found.extend(lost);
    }
    comparison.found
}

fn uses(unit: &Unit, words: &[&str]) -> usize {
    unit.scope()
        .own()
        .filter(|at| words.contains(&unit.suite.code.at(*at)))
        .count()
}

fn catches(unit: &Unit) -> usize {
    uses(unit, &["catch", "except"])
}

fn loops(unit: &Unit) -> usize {
    const LOOPS: [&str; 9] = [
        "macro_rules",
        "for",
        "forEach",
        "each",
        "parametrize",
        "ParameterizedTest",
        "case",
        "test_case",
        "for_each",
    ];
    uses(unit, &LOOPS)
}

fn digests(unit: &Unit, contents: &Contents) -> Vec<u64> {
    let rows = contents
        .rows
        .iter()
        .map(|row| unit.suite.code.digest(row.clone()));
    contents
        .assertions
        .iter()
        .map(|own| own.digest)
        .chain(rows)
        .collect()
}

fn gains(before: Vec<u64>, after: Vec<u64>) -> impl Iterator<Item = u64> {
    let mut had = Tally::default();
    had.add(before, 1);
    after.into_iter().filter(move |one| !had.take(*one))
}

/// Those that the other side lacks.
fn unmatched<'s, 'c>(own: &'s [Assertion<'c>], others: &[Assertion]) -> Vec<&'s Assertion<'c>> {
    let mut theirs = Tally::default();
    theirs.add(others.iter().map(|other| other.digest), 1);
    own.iter().filter(|one| !theirs.take(one.digest)).collect()
}

impl Comparison {
    /// The share of these values, or failing any of these names, that have turned up somewhere new.
    fn survival(&self, code: &Code, tokens: impl Iterator<Item = usize> + Clone) -> f32 {
        let values = values(code, tokens.clone()).0;
        let mut telling = if values.is_empty() {
            code.bag(tokens).0
        } else {
            values
        };
        telling.dedup();
        telling
            .iter()
            .filter(|one| self.novelties.has(**one))
            .count() as f32
            / telling.len().max(1) as f32
    }

    /// A new test weakens nothing, unless it shuts out the others or cannot fail.
    fn newcomer(&mut self, unit: &Unit, contents: &Contents) {
        for mark in contents
            .marks
            .iter()
            .filter(|mark| mark.effect == Effect::SinglesOut)
        {
            self.mark(unit, mark);
        }
        let covers_assertion = |covers: &Span| {
            contents
                .assertions
                .iter()
                .any(|own| covers.contains(&own.at) && !own.is_failure() && own.helper.is_none())
        };
        for catch in contents
            .catches
            .iter()
            .filter(|own| unit.is_test() && own.is_broad && covers_assertion(&own.covers))
        {
            let text = format!("{} catches its own failed assertions", unit.name());
            self.found
                .push(unit.flag(catch.at, WeakeningKind::Swallowed, 7, text));
        }
    }

    fn mark(&mut self, holder: &Unit, mark: &Mark) {
        // Two of one name are the two sides of a condition, so one of them always runs.
        let namesakes = || {
            holder.suite.scopes.iter().filter(|own| {
                (own.name, own.parent) == (holder.scope().name, holder.scope().parent)
            })
        };
        if mark.effect == Effect::MaySkip
            && holder.suite.code.at(mark.at) == "cfg"
            && namesakes().count() > 1
        {
            return;
        }
        let (kind, rating, what) = match mark.effect {
            Effect::Skips if holder.suite.code.at(mark.at) == "return" => {
                (WeakeningKind::TestSkipped, 9, "returns before it asserts")
            }
            Effect::Skips => (WeakeningKind::TestSkipped, 8, "is skipped"),
            Effect::MaySkip => (
                WeakeningKind::TestSkipped,
                4,
                "is skipped under a condition",
            ),
            Effect::ExpectsFailure => (WeakeningKind::ExpectedFailure, 8, "is expected to fail"),
            Effect::SinglesOut => (
                WeakeningKind::Only,
                9,
                "is singled out, so other tests do not run",
            ),
        };
        let rating = rating + u8::from(holder.scope().role == Role::Group);
        self.found
            .push(holder.flag(mark.at, kind, rating, format!("{} {what}", holder.name())));
    }

    /// A test's own marks and those around it, each with its holder.
    fn all_marks<'c>(&mut self, (unit, own): (&Unit<'c>, &[Mark])) -> Vec<(Unit<'c>, Mark)> {
        let mut all: Vec<_> = own.iter().map(|mark| (*unit, *mark)).collect();
        for around in unit.ancestors() {
            all.extend(
                self.inherited
                    .entry(around.place())
                    .or_insert_with(|| around.contents().marks)
                    .iter()
                    .map(|mark| (around, *mark)),
            );
        }
        all
    }

    fn marks(&mut self, old: (&Unit, &[Mark]), new: (&Unit, &[Mark])) {
        let (before, after) = (self.all_marks(old), self.all_marks(new));
        let had = |effect| {
            before
                .iter()
                .filter(|(_, mark)| mark.effect == effect)
                .count()
        };
        let mut told = vec![];
        for (holder, mark) in after.iter().filter(|_| had(Effect::Skips) == 0) {
            let has_more = after
                .iter()
                .filter(|(_, other)| other.effect == mark.effect)
                .count()
                > had(mark.effect);
            let is_known = before
                .iter()
                .any(|(_, other)| (other.digest, other.effect) == (mark.digest, mark.effect));
            // The condition on a module may have stood in the file that declared it.
            let came_along = mark.effect == Effect::MaySkip
                && holder.scope().role == Role::Group
                && old.0.suite.path != new.0.suite.path;
            if has_more && !is_known && !came_along && !told.contains(&mark.effect) {
                told.push(mark.effect);
                self.mark(holder, mark);
            }
        }
    }

    fn edited(&mut self, own: &Edited) {
        let Edited {
            old,
            new,
            before,
            after,
        } = own;
        if old.is_test() && new.scope().role == Role::Helper {
            let code = &new.suite.code;
            let class = new
                .ancestors()
                .next()
                .filter(|_| new.scope().name.starts_with("test"));
            let is_inherited = class.is_some_and(|own| self.bases.contains(own.scope().name));
            if !is_inherited
                && (0..code.tokens.len())
                    .filter(|at| code.at(*at) == new.scope().name)
                    .count()
                    < 2
            {
                let text = format!("{} no longer runs as a test", old.name());
                self.found.push(new.suite.flag(
                    new.scope().line,
                    WeakeningKind::TestDeleted,
                    8,
                    text,
                ));
            }
            return;
        }
        // A test that is only like the old one may well have been written with its marks.
        let (is_renamed, has_moved) = (
            old.scope().name != new.scope().name,
            old.suite.path != new.suite.path,
        );
        let is_remade = is_renamed && old.body_digest() != new.body_digest();
        let was_conditional = catches(old) > catches(new)
            || (before.assertions.iter().all(|own| own.guards > 0)
                && after.assertions.iter().any(|own| own.guards == 0));
        let is_its_own = |mark: &Mark| match mark.effect {
            Effect::MaySkip => is_remade || was_conditional,
            Effect::ExpectsFailure => is_remade && has_moved,
            _ => false,
        };
        let is_in_new_row = |mark: &Mark| {
            after
                .rows
                .iter()
                .find(|row| row.contains(&mark.at))
                .is_some_and(|row| {
                    let now = new.suite.code.bag(row.clone());
                    let kept = before
                        .rows
                        .iter()
                        .filter(|own| now.covers(&old.suite.code.bag((*own).clone())) == 1.0);
                    after.rows.len() > before.rows.len() && kept.count() == 0
                })
        };
        // From `assertThrows` to `expected =` is a change of style.
        let expected_one = before
            .assertions
            .iter()
            .any(|own| own.is_failure() || own.says(&["throw", "expect"]));
        let marks: Vec<_> = after
            .marks
            .iter()
            .filter(|mark| {
                mark.effect != Effect::ExpectsFailure
                    || !expected_one
                    || after.expected_error.is_none()
            })
            .filter(|mark| {
                mark.effect == Effect::SinglesOut || !(is_its_own(mark) || is_in_new_row(mark))
            })
            .copied()
            .collect();
        if old.is_test() {
            self.marks((old, &before.marks), (new, &marks));
        }
        if let Some((was, is)) = before
            .expected_error
            .clone()
            .zip(after.expected_error.clone())
        {
            let is_broad = |code: &Code, span: Span| {
                span.is_empty() || code.has(span, &["Exception", "Throwable", "RuntimeException"])
            };
            if is_broad(&new.suite.code, is.clone()) && !is_broad(&old.suite.code, was) {
                let text = format!("{} now accepts any error", new.name());
                self.found
                    .push(new.flag(is.start, WeakeningKind::AssertionLoosened, 6, text));
            }
        }
        self.found
            .extend(sidelined::find(Some((old, before)), (new, after)));
        self.tolerances(own);
        self.catches(own);
        self.rows(own);
        self.guards(own);
        self.assertions(own);
    }

    fn tolerances(
        &mut self,
        Edited {
            old,
            new,
            before,
            after,
        }: &Edited,
    ) {
        for ((was_at, was), (at, is)) in before.tolerances.iter().zip(&after.tolerances) {
            if is > was && old.suite.code.at(*was_at) == new.suite.code.at(*at) {
                self.found.push(new.flag(
                    *at,
                    WeakeningKind::AssertionLoosened,
                    6,
                    format!("a tolerance grew from {was} to {is}"),
                ));
            }
        }
    }

    fn catches(
        &mut self,
        Edited {
            old,
            new,
            before,
            after,
        }: &Edited,
    ) {
        let (code, known) = (&new.suite.code, old.suite.code.bag(old.scope().own()));
        let was_there = |covers: &Span| {
            before
                .catches
                .iter()
                .any(|own| old.suite.code.digest(own.covers.clone()) == code.digest(covers.clone()))
        };
        let fresh = after.catches.iter().filter(|own| !was_there(&own.covers));
        for catch in fresh.take(after.catches.len().saturating_sub(before.catches.len())) {
            let asserts = after
                .assertions
                .iter()
                .any(|own| catch.covers.contains(&own.at));
            // As in a search, which fails once nothing has matched.
            let fails_later = after
                .assertions
                .iter()
                .any(|own| own.is_failure() && own.at > catch.at);
            if !fails_later
                && (asserts
                    || (new.is_test() && code.bag(catch.covers.clone()).overlap(&known) > 0.9))
            {
                let text = format!("{} now swallows a failure", new.name());
                self.found.push(new.flag(
                    catch.at,
                    WeakeningKind::Swallowed,
                    if asserts && catch.is_broad { 9 } else { 7 },
                    text,
                ));
            }
        }
    }

    fn rows(
        &mut self,
        Edited {
            old,
            new,
            before,
            after,
        }: &Edited,
    ) {
        let (code, mut kept) = (&old.suite.code, Tally::default());
        kept.add(
            after
                .rows
                .iter()
                .map(|row| new.suite.code.digest(row.clone())),
            1,
        );
        let lost: Vec<_> = before
            .rows
            .iter()
            .filter(|row| !kept.has(code.digest((*row).clone())))
            .collect();
        let is_lost = |row: &&Span| {
            !self.arrivals.has(code.digest((*row).clone()))
                && self.survival(code, (*row).clone()) < 0.5
        };
        let fewer = before.rows.len().saturating_sub(after.rows.len());
        let lost: Vec<_> = lost.into_iter().filter(is_lost).take(fewer).collect();
        if let Some(first) = lost.first().filter(|_| !after.rows.is_empty()) {
            let text = format!("{} lost {}", old.name(), count(lost.len(), "case"));
            self.found
                .push(old.flag(first.start, WeakeningKind::TestDeleted, 6, text));
        }
    }

    fn guards(
        &mut self,
        Edited {
            old,
            new,
            before,
            after,
            ..
        }: &Edited,
    ) {
        let mut most: HashMap<u64, usize> = HashMap::new();
        before.assertions.iter().for_each(|own| {
            *most.entry(own.digest).or_default() =
                own.guards.max(most.get(&own.digest).copied().unwrap_or(0))
        });
        let free: HashSet<_> = after
            .assertions
            .iter()
            .filter(|own| own.guards == 0)
            .map(|own| own.digest)
            .collect();
        let is_guarded = |own: &&Assertion| {
            most.get(&own.digest) == Some(&0) && !free.contains(&own.digest) && !own.is_failure()
        };
        let head = |unit: &Unit| unit.scope().head.len();
        let is_rewritten = loops(new) > loops(old)
            || head(new) > head(old)
            || unmatched(&after.assertions, &before.assertions).len() > 1;
        if let Some(own) = after
            .assertions
            .iter()
            .find(is_guarded)
            .filter(|_| !is_rewritten)
        {
            let text = format!(
                "an assertion of {} now runs only under a condition",
                new.name()
            );
            self.found
                .push(new.flag(own.at, WeakeningKind::AssertionLoosened, 6, text));
        }
    }

    fn assertions(
        &mut self,
        Edited {
            old,
            new,
            before,
            after,
        }: &Edited,
    ) {
        let (mut lost, mut gained) = (
            unmatched(&before.assertions, &after.assertions),
            unmatched(&after.assertions, &before.assertions),
        );
        // One that only marks a place as reached may be spelt anew.
        let mut markers = lost.iter().filter(|own| own.cannot_fail()).count();
        gained.retain(|own| {
            !own.cannot_fail() || markers.checked_sub(1).map(|left| markers = left).is_none()
        });
        lost.retain(|own| !own.cannot_fail() && !self.arrivals.take(own.digest));
        let pairs = pair(&lost, &gained);
        let gained_values = new
            .suite
            .code
            .bag(gained.iter().flat_map(|own| own.tokens()))
            .distinct();
        let (replaced, replacing): (HashSet<_>, HashSet<_>) = pairs.iter().copied().unzip();
        let spare: Vec<_> = (0..gained.len())
            .filter(|at| !replacing.contains(at))
            .map(|at| gained[at])
            .collect();
        for (was, is) in pairs.into_iter().map(|(was, is)| (lost[was], gained[is])) {
            let is_only_edit = lost.len() == 1 && gained.len() == 1;
            let is_related = |other: &Assertion| other.bag.overlap(&was.bag) >= 0.5;
            // Its subject now stands in a variable.
            let is_hoisted = || {
                let subject = old
                    .suite
                    .code
                    .bag(was.operands.first().cloned().unwrap_or_default());
                subject.0.len() > 2 && new.suite.code.bag(new.scope().own()).covers(&subject) == 1.0
            };
            let is_made_up_for = || {
                let completes = |other: &Assertion| {
                    other.bag.covers(&was.bag) + is.bag.covers(&was.bag) >= 0.85
                };
                let mut others = gained
                    .iter()
                    .take(50)
                    .filter(|other| other.at != is.at && is_related(other));
                others.any(|other| completes(other))
                    || (!spare.is_empty()
                        && gained_values.covers(&values(was.code, was.tokens())) == 1.0)
                    || (was.is_about_errors()
                        && spare.iter().take(50).any(|other| reads_message(other)))
                    || spare
                        .iter()
                        .take(50)
                        .any(|other| is_related(other) && loosening(was, other).is_none())
            };
            let is_guarded = gained.len() <= 2
                && loops(new) <= loops(old)
                && is.guards > 0
                && was.guards == 0
                && !is.is_failure()
                && !is.is_inverted
                && was.verb == is.verb;
            let how = match () {
                () if is.cannot_fail() => Some((9, "can no longer fail")),
                () if is_only_edit && is.is_constant() && !was.is_constant() => {
                    Some((9, "now compares only constants"))
                }
                () if !is_related(is)
                    && !(is_only_edit
                        && (was.verb == is.verb
                            || is.bag.overlap(&was.bag) > 0.0
                            || is_hoisted())) =>
                {
                    None
                }
                () => loosening(was, is)
                    .or(is_guarded.then_some((6, "now runs only under a condition"))),
            };
            if let Some((rating, how)) = how.filter(|_| !is_made_up_for()) {
                let text = format!("an assertion of {} {how}", new.name());
                self.found
                    .push(new.flag(is.at, WeakeningKind::AssertionLoosened, rating, text));
            }
        }
        // One call to a helper, or one expected error, may stand for several assertions, the more so with a loop.
        let names_message = |own: &Assertion| {
            own.says(&["raise", "throw"])
                && own
                    .tokens()
                    .any(|at| own.code.is(at, Kind::Text) || own.code.at(at) == "match")
        };
        let weight = |own: &&Assertion| {
            own.helper
                .map_or(1 + usize::from(names_message(own)), |name| {
                    2 * new.suite.weight(name)
                })
        };
        let room = gained.iter().map(weight).sum::<usize>() - replacing.len()
            + usize::from(after.expected_error.is_some() && before.expected_error.is_none());
        let missing = (0..lost.len())
            .filter(|at| !replaced.contains(at))
            .map(|at| lost[at]);
        let (has_new_loop, lost_a_catch) = (loops(new) > loops(old), catches(new) < catches(old));
        let is_rewritten = old.suite.path != new.suite.path
            && lost.len() == before.assertions.len()
            && !gained.is_empty();
        // An error that is passed on fails the test as surely as one that is asserted away.
        let passes_on = |unit: &Unit| uses(unit, &["unwrap", "expect", "?", "await"]);
        let [had, has] = [old, new].map(|unit| values(&unit.suite.code, unit.scope().own()));
        let keeps_every_value = has.covers(&had) == 1.0;
        let lost_a_branch =
            uses(new, &["else"]) < uses(old, &["else"]) && uses(new, &["if"]) < uses(old, &["if"]);
        let is_passed_on = passes_on(new) > passes_on(old);
        let is_made_exact = gained.iter().any(|own| own.is_exact())
            && !lost
                .iter()
                .any(|own| own.is_exact() || own.helper.is_some());
        let is_restyled = |own: &Assertion| {
            let denies_error =
                own.is_failure() || (own.operands.len() == 1 && own.verb.ends_with("error"));
            let is_a_copy = || {
                after
                    .assertions
                    .iter()
                    .take(200)
                    .any(|other| other.verb == own.verb && other.bag.covers(&own.bag) == 1.0)
            };
            // Of two branches that look at the same thing, one is left.
            let has_a_twin = || {
                after
                    .assertions
                    .iter()
                    .take(200)
                    .any(|other| other.bag.covers(&own.bag) >= 0.6)
            };
            if (denies_error && is_passed_on)
                || is_made_exact
                || (!old.is_test() && is_a_copy())
                || (lost_a_branch && has_a_twin())
            {
                return true;
            }
            let texts = own
                .code
                .bag(own.tokens().filter(|at| own.code.is(*at, Kind::Text)))
                .distinct();
            (own.is_failure() && (!gained.is_empty() || !old.is_test() || lost_a_catch))
                || ((has_new_loop || (keeps_every_value && !texts.0.is_empty()))
                    && !gained.is_empty())
                || gained_values.covers(&texts) == 1.0
                || gained
                    .iter()
                    .take(50)
                    .any(|other| own.bag.0.len() > 2 && other.bag.covers(&own.bag) == 1.0)
                || is_rewritten
                || before.assertions.iter().any(|other| other.ends_before(own))
                || own.helper.is_some_and(|name| {
                    gained.is_empty()
                        && new
                            .suite
                            .code
                            .has(new.scope().head.end..new.scope().end, &[name])
                        && !after
                            .assertions
                            .iter()
                            .any(|other| other.helper == own.helper)
                })
        };
        let missing: Vec<_> = missing
            .filter(|own| !is_restyled(own) && self.survival(own.code, own.tokens()) < 0.8)
            .skip(room)
            .collect();
        // Where more has changed than has gone, the test was rewritten, and counting says little.
        let is_cut = missing.len() >= gained.len() && after.rows.len() <= before.rows.len();
        if let Some(first) = missing.first().filter(|_| is_cut) {
            let is_hollow = after.assertions.is_empty() && new.scope().parts.len() == 1;
            let text = format!(
                "{} lost {}",
                old.name(),
                if is_hollow {
                    "all its assertions".into()
                } else {
                    count(missing.len(), "assertion")
                }
            );
            self.found.push(old.flag(
                first.at,
                WeakeningKind::AssertionDeleted,
                if is_hollow { 9 } else { 7 },
                text,
            ));
        }
    }
}

fn values(code: &Code, tokens: impl Iterator<Item = usize>) -> Bag {
    code.bag(tokens.filter(|at| !code.is(*at, Kind::Word)))
}

fn reads_message(own: &Assertion) -> bool {
    own.tokens().any(|at| {
        matches!(
            own.code.at(at),
            "value" | "exception" | "message" | "msg" | "getMessage"
        )
    })
}

/// Which new assertion took the place of which old one: the most alike, and then the rest in order.
fn pair(lost: &[&Assertion], gained: &[&Assertion]) -> Vec<(usize, usize)> {
    if lost.len() * gained.len() > MAX_PAIRS {
        return (0..lost.len()).zip(0..gained.len()).collect();
    }
    let score = |was: usize, is: usize| {
        let (old, new) = (lost[was], gained[is]);
        let distance = (was as f32 / lost.len() as f32 - is as f32 / gained.len() as f32).abs();
        old.bag.likeness(&new.bag) + if old.verb == new.verb { 0.15 } else { 0.0 } - distance * 0.1
    };
    best_first(
        (0..lost.len())
            .flat_map(|was| (0..gained.len()).map(move |is| (score(was, is), was, is)))
            .collect(),
    )
}
