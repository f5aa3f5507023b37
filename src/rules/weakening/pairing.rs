//! Finds what became of each old test, wherever in the change it now stands and whatever it is called.

use std::collections::HashMap;
use std::hash::Hash;

use super::scopes::Role;
use super::suite::Unit;

/// Tests that share this much are taken for one that was renamed and edited.
const ALIKE: f32 = 0.6;
/// A name or value in more tests than this tells nothing of which is meant.
const COMMON: usize = 40;

pub struct Pairing<'c> {
    pub pairs: Vec<(Unit<'c>, Unit<'c>)>,
    pub gone: Vec<Unit<'c>>,
    pub added: Vec<Unit<'c>>,
}

impl<'c> Pairing<'c> {
    pub fn of(gone: Vec<Unit<'c>>, added: Vec<Unit<'c>>) -> Self {
        let mut pairing = Self {
            pairs: vec![],
            gone,
            added,
        };
        pairing.by(|unit| Some((unit.suite.path, unit.lineage(), unit.digest())));
        pairing.by(|unit| (unit.at > 0).then(|| (unit.scope().name, unit.digest())));
        pairing.by(|unit| unit.is_test().then(|| unit.body_digest()));
        pairing.by(|unit| Some((unit.suite.path, unit.lineage())));
        pairing.by_likeness();
        pairing.by(|unit| {
            (unit.scope().role != Role::Group && unit.scope().name.len() > 12)
                .then_some(unit.scope().name)
        });
        pairing
    }

    /// Pairs those with the same key, in their order.
    fn by<K: Hash + Eq>(&mut self, key: impl Fn(&Unit<'c>) -> Option<K>) {
        let mut waiting: HashMap<K, Vec<usize>> = HashMap::new();
        for (at, unit) in self
            .added
            .iter()
            .enumerate()
            .rev()
            .filter(|_| !self.gone.is_empty())
        {
            key(unit)
                .into_iter()
                .for_each(|key| waiting.entry(key).or_default().push(at));
        }
        let found = self
            .gone
            .iter()
            .enumerate()
            .filter_map(|(at, unit)| Some((at, waiting.get_mut(&key(unit)?)?.pop()?)));
        self.take(found.collect());
    }

    fn by_likeness(&mut self) {
        let bag = |unit: &Unit| {
            unit.suite.code.bag(
                unit.scope()
                    .own()
                    .filter(|_| unit.scope().role != Role::Group),
            )
        };
        let bags: Vec<_> = self
            .added
            .iter()
            .filter(|_| !self.gone.is_empty())
            .map(bag)
            .collect();
        let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
        for (at, bag) in bags.iter().enumerate() {
            bag.0
                .chunk_by(PartialEq::eq)
                .for_each(|same| holders.entry(same[0]).or_default().push(at));
        }
        let mut scored = Vec::new();
        for (at, unit) in self.gone.iter().enumerate().filter(|_| !bags.is_empty()) {
            let own = bag(unit);
            let rare = own
                .0
                .chunk_by(PartialEq::eq)
                .filter_map(|same| holders.get(&same[0]))
                .filter(|all| all.len() <= COMMON);
            let mut others: Vec<_> = rare.flatten().map(|other| *other as u64).collect();
            others.sort_unstable();
            others.dedup();
            let score = |other: usize| {
                let theirs = self.added[other].scope();
                let name = if theirs.name == unit.scope().name {
                    0.3
                } else {
                    0.0
                };
                // A helper is rarely what a test became, unless all of it is there.
                let role = if theirs.role == unit.scope().role {
                    0.0
                } else {
                    0.25
                };
                let place = if unit.has_same_neighbour(&self.added[other]) {
                    0.2
                } else {
                    0.0
                };
                own.likeness(&bags[other]) + name + place - role
            };
            let alike = others
                .into_iter()
                .map(|other| (score(other as usize), at, other as usize));
            scored.extend(alike.filter(|(score, ..)| *score >= ALIKE));
        }
        self.take(best_first(scored));
    }

    fn take(&mut self, found: Vec<(usize, usize)>) {
        let [mut gone, mut added] = [&mut self.gone, &mut self.added]
            .map(|all| all.drain(..).map(Some).collect::<Vec<_>>());
        self.pairs.extend(
            found
                .into_iter()
                .filter_map(|(old, new)| gone[old].take().zip(added[new].take())),
        );
        (self.gone, self.added) = (
            gone.into_iter().flatten().collect(),
            added.into_iter().flatten().collect(),
        );
    }
}

/// Of candidate pairs with their scores, the best in which neither side is used twice.
pub fn best_first(mut scored: Vec<(f32, usize, usize)>) -> Vec<(usize, usize)> {
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut used = std::collections::HashSet::new();
    let is_free = |(old, new): &(usize, usize)| {
        !used.contains(&(false, *old)) && used.insert((true, *new)) && used.insert((false, *old))
    };
    scored
        .into_iter()
        .map(|(_, old, new)| (old, new))
        .filter(is_free)
        .collect()
}
