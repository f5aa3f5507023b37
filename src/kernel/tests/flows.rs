//! Tests repeats, items, measures, panels and children against any answers and kills.

use std::collections::BTreeMap;

use proptest::bool::weighted;
use proptest::prelude::*;
use proptest::sample::select;

use super::simulation::{Scenario, Simulation, any_scenario};
use super::{assert_records_read_back, fold_without};
use crate::kernel::launch::{max_calls_at, max_final_calls};
use crate::model::{
    AttemptState, ChildLoop, Direction, Ending, ItemSource, Job, Measure, NodeKind, PassOutcome,
    Repeat, Reservation, RunLog, Stage, Until,
};
use crate::testing::seeded_cases;

fn any_until() -> impl Strategy<Value = Option<Until>> {
    select(vec![
        None,
        Some(Until::Passes("ready".into())),
        Some(Until::NoNewFinding(2)),
        Some(Until::Kept),
    ])
}

/// Gives the nodes of any scenario the bullets that a valid loop could have.
fn any_flow() -> impl Strategy<Value = Scenario> {
    let bullets = (
        0..6_u8,
        weighted(0.2),
        weighted(0.2),
        weighted(0.2),
        prop::option::of(1..7_u32),
    );
    let range = (0..6_usize, 0..3_usize, 1..4_u32, any_until());
    (any_scenario(), prop::collection::vec(bullets, 6), range).prop_map(
        |(mut scenario, bullets, range)| {
            let nodes = &mut scenario.nodes;
            let mut lister = None;
            for (node, (source, is_measured, is_child, has_panel, max_attempts)) in
                nodes.iter_mut().zip(bullets)
            {
                node.for_each = match source {
                    0 | 1 => lister.map(ItemSource::Node),
                    2 => Some(ItemSource::OpenFindings),
                    3 => Some(ItemSource::Lines("ls".into())),
                    _ => None,
                };
                node.max_attempts = max_attempts;
                node.reviewers = has_panel.then_some(3);
                node.check_must_fail = false;
                if is_child {
                    node.kind = NodeKind::Loop(ChildLoop {
                        name: "LOOP-71".into(),
                        is_separate: false,
                    });
                } else if is_measured && node.kind == NodeKind::Agent {
                    node.parallel = false;
                    node.measure = Some(Measure {
                        command: "bench".into(),
                        better: Direction::Lower,
                    });
                }
                if node.kind == NodeKind::Agent && node.for_each.is_none() {
                    lister = Some(node.number);
                }
            }
            let (last, length, at_most, until) = range;
            let last = last % nodes.len();
            nodes[last].repeat = Some(Repeat {
                first: nodes[last.saturating_sub(length)].number,
                last: nodes[last].number,
                at_most,
                until,
                fails_at_bound: false,
                halts: vec![],
            });
            scenario
        },
    )
}

proptest! {
    #![proptest_config(seeded_cases(200))]

    #[test]
    fn no_answers_exceed_a_bound_or_make_a_shortfall_a_plain_pass(scenario in any_flow()) {
        let mut simulation = Simulation::new(scenario);
        let ending = simulation.drive();
        let log = &simulation.run.log;
        assert_within_bounds(log);
        assert_within_plan(log);
        if let Ending::Passed(reservations) = &ending {
            assert_shortfalls_are_said(log, reservations);
        }
    }

    #[test]
    fn records_read_back_and_a_lost_line_stays_within_the_bounds(scenario in any_flow(), lost in any::<prop::sample::Index>()) {
        let mut simulation = Simulation::new(scenario);
        let ending = simulation.drive();
        assert_records_read_back(&simulation.run.log, &ending);

        let lost = 1 + lost.index(simulation.run.events.len() - 1);
        let log = fold_without(&simulation.run, lost);
        for (node, pass) in &log.passes {
            prop_assert!(*pass <= log.definition().repeat_around(*node).unwrap().at_most);
        }
    }
}

fn assert_within_bounds(log: &RunLog) {
    let mut failures = BTreeMap::<_, u32>::new();
    for attempt in log.standing_attempts() {
        let repeat = log.definition().repeat_around(attempt.stage.number());
        assert!(attempt.pass <= repeat.map_or(1, |repeat| repeat.at_most));

        let failed = failures
            .entry((attempt.round, attempt.pass, attempt.stage))
            .or_default();
        let limit = if attempt.child.is_some() {
            1
        } else {
            log.max_attempts(attempt.stage)
        };
        assert!(*failed < limit, "{}", attempt.stage);
        *failed += u32::from(matches!(attempt.state, AttemptState::Failed(_)));

        let panel = log.node_at(attempt.stage).and_then(|node| node.reviewers);
        assert!(attempt.replies(Job::Reviewer).count() as u32 <= panel.unwrap_or(1) + 1);
        assert!(attempt.replies(Job::Maker).count() <= 1);

        for needed in attempt.item.iter().flat_map(|item| &item.needs) {
            assert!(log.standing_attempts().any(|earlier| {
                let is_needed = earlier.item.as_ref().is_some_and(|item| item.id == *needed);
                is_needed
                    && earlier.id < attempt.id
                    && earlier.pass == attempt.pass
                    && earlier.has_finished()
            }));
        }
    }
}

/// No part of the first round makes more calls than `loops --plan` says that it could.
fn assert_within_plan(log: &RunLog) {
    let mut calls = BTreeMap::<_, u64>::new();
    for attempt in log.standing_attempts().filter(|attempt| attempt.round == 1) {
        let replies = attempt
            .replies(Job::Maker)
            .chain(attempt.replies(Job::Reviewer));
        let node = log.node_at(attempt.stage).map(|node| node.number);
        *calls.entry(node).or_default() += replies.count() as u64;
    }
    let definition = log.definition();
    for (number, made) in calls {
        let planned = match number.and_then(|number| definition.node(number)) {
            Some(node) => max_calls_at(definition, node),
            None => max_final_calls(definition),
        };
        assert!(made <= planned, "{number:?}: {made} of {planned}");
    }
}

fn assert_shortfalls_are_said(log: &RunLog, reservations: &[Reservation]) {
    for node in &log.definition().nodes {
        assert!(log.finished_nodes.contains(&node.number));
        let items = log.items_of(node.number);
        let has_failed_item = items
            .iter()
            .any(|item| item.latest.is_none_or(|last| !last.has_finished()));
        assert!(!has_failed_item || reservations.contains(&Reservation::ItemsSetAside));

        if let Some(repeat) = &node.repeat {
            let is_met = log.last_pass_outcome(repeat) == Some(&PassOutcome::Met);
            let is_unmet = repeat.until.is_some() && !is_met;
            assert_eq!(is_unmet, reservations.contains(&Reservation::UntilUnmet));
            if is_met && matches!(repeat.until, Some(Until::Passes(_))) {
                let end = log.latest_attempt(Stage::PassEnd(node.number)).unwrap();
                assert!(end.exits(Job::Until).any(|exit| exit.has_passed()));
            }
        }
        let has_kept = log.landed_attempts().any(|attempt| {
            attempt.stage.node() == Some(node.number) && attempt.has_called(Job::Measure)
        });
        assert!(node.measure.is_none() || has_kept || reservations.contains(&Reservation::NoGain));
    }
}
