//! How far a driven run has come through its passes and items. All of it follows from the attempts
//! that stand, so a rollback needs to take away nothing else.

use std::collections::{BTreeSet, HashMap};

use super::{
    Attempt, ItemProgress, ItemProgressState, MAX_ATTEMPTS, NodeDef, PassOutcome, Repeat, RunId,
    RunLog, Stage,
};

impl RunLog {
    /// Whether the attempt's node gives each child a branch and a merge gate of its own.
    pub fn has_separate_child(&self, attempt: &Attempt) -> bool {
        let child_loop = self
            .node_at(attempt.stage)
            .and_then(|node| node.child_loop());
        child_loop.is_some_and(|child| child.is_separate)
    }

    /// Whether the attempt's child has passed, with work that stays on a branch of its own.
    pub fn has_work_at_childs_gate(&self, attempt: &Attempt) -> bool {
        let work = attempt.child_report().and_then(|report| report.work());
        self.has_separate_child(attempt) && work.is_some_and(|work| work.tip.is_some())
    }

    /// The pass that a stage is in. It is 1 outside any repeat.
    pub fn pass_at(&self, stage: Stage) -> u32 {
        let repeat = self.definition().repeat_around(stage.number());
        let pass = repeat.and_then(|repeat| self.passes.get(&repeat.last));
        pass.copied().unwrap_or(1)
    }

    /// The standing attempts of this round in a range, of every pass, oldest first.
    pub fn attempts_in<'a>(
        &'a self,
        repeat: &'a Repeat,
    ) -> impl DoubleEndedIterator<Item = &'a Attempt> + Clone {
        self.standing_attempts().filter(move |attempt| {
            attempt.round == self.round && repeat.contains(attempt.stage.number())
        })
    }

    /// What has come of a range's latest pass to have ended.
    pub fn last_pass_outcome<'a>(&'a self, repeat: &'a Repeat) -> Option<&'a PassOutcome> {
        let mut attempts = self.attempts_in(repeat).rev();
        attempts.find_map(|attempt| attempt.pass_outcome.as_ref())
    }

    /// Whether a range will not run again in this round.
    pub fn has_ended(&self, repeat: &Repeat) -> bool {
        self.last_pass_outcome(repeat)
            .is_some_and(|outcome| !matches!(outcome, PassOutcome::Again(_)))
    }

    /// The items of a node in its present pass. There are none until they have been listed.
    pub fn items_of(&self, node: u32) -> Vec<ItemProgress<'_>> {
        let listing = self.latest_attempt(Stage::Node(node));
        listing.map_or(vec![], |listing| self.items_listed_in(listing))
    }

    /// The items that an attempt has listed, each as it stands.
    pub fn items_listed_in<'a>(&'a self, listing: &'a Attempt) -> Vec<ItemProgress<'a>> {
        let (Some(items), Some(_)) = (listing.items.as_deref(), listing.landing()) else {
            return vec![];
        };
        let node = listing.stage.number();
        let latest: HashMap<_, _> = self
            .standing_attempts()
            .filter(|attempt| (attempt.round, attempt.pass) == (listing.round, listing.pass))
            .map(|attempt| (attempt.stage, attempt))
            .collect();

        // An item stands below all that it needs.
        let mut states: HashMap<&str, ItemProgressState> = HashMap::new();
        let mut progress = Vec::new();
        for (item, number) in items.iter().zip(1..) {
            let stage = Stage::Item(node, number);
            let latest = latest.get(&stage).copied();
            let needed = || item.needs.iter().filter_map(|id| states.get(id.as_str()));
            let state = match latest {
                Some(attempt) if attempt.is_set_aside => ItemProgressState::SetAside,
                Some(attempt) if attempt.has_finished() => ItemProgressState::Done,
                _ if needed().any(|state| state.is_set_aside()) => ItemProgressState::Stranded,
                _ if needed().all(|state| state.is_settled()) => ItemProgressState::Open,
                _ => ItemProgressState::Waiting,
            };
            states.insert(&item.id, state);
            progress.push(ItemProgress {
                item,
                stage,
                state,
                latest,
            });
        }
        progress
    }

    /// The items of this round that were set aside, in any pass, unless a later pass has done them.
    pub fn items_set_aside(&self) -> Vec<ItemProgress<'_>> {
        let mut set_aside: Vec<ItemProgress> = Vec::new();
        for listing in self.landed_attempts() {
            for progress in self.items_listed_in(listing) {
                set_aside.retain(|earlier| {
                    earlier.stage.number() != progress.stage.number()
                        || earlier.item != progress.item
                });
                if progress.state.is_set_aside() {
                    set_aside.push(progress);
                }
            }
        }
        set_aside
    }

    /// Whether a node's work is done for its present pass, with that of all its items.
    pub fn is_node_done(&self, node: &NodeDef) -> bool {
        let latest = self.latest_attempt(Stage::Node(node.number));
        latest.is_some_and(|attempt| {
            let items = self.items_listed_in(attempt);
            attempt.has_finished() && items.iter().all(|item| item.state.is_settled())
        })
    }

    /// Whether no further attempt will be made at a node or an item in its present pass.
    pub fn is_stage_over(&self, stage: Stage) -> bool {
        self.latest_attempt(stage)
            .is_some_and(|attempt| attempt.has_finished() || attempt.is_set_aside)
    }

    /// The stages that have had a worktree of their own.
    pub fn stages_with_worktrees(&self) -> BTreeSet<Stage> {
        let attempts = self
            .attempts
            .iter()
            .filter(|attempt| attempt.has_own_worktree);
        attempts.map(|attempt| attempt.stage).collect()
    }

    /// Whether the operator has asked for the run to stop before this node.
    pub fn leaves_out(&self, node: u32) -> bool {
        self.round == 1 && self.spec.last_node.is_some_and(|last| node > last)
    }

    /// How many attempts a stage gets before a person is asked.
    pub fn max_attempts(&self, stage: Stage) -> u32 {
        let by_node = self.node_at(stage).and_then(|node| node.max_attempts);
        by_node
            .or(self.definition().max_attempts)
            .unwrap_or(MAX_ATTEMPTS)
    }

    /// Every run that it has started, oldest first.
    pub fn children(&self) -> impl Iterator<Item = &RunId> {
        self.attempts
            .iter()
            .filter_map(|attempt| attempt.child.as_ref())
    }

    /// Whether it is a child for which its parent still waits.
    pub fn is_awaited(&self) -> bool {
        self.spec.parent.is_some() && self.release.is_none()
    }

    /// Whether it is a child whose work is meant for its parent's branch.
    pub fn lands_on_parent(&self) -> bool {
        let parent = self.spec.parent.as_ref();
        parent.is_some_and(|parent| !parent.is_separate)
    }
}
