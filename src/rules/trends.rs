//! Whether a loop is getting better or worse, by the thresholds of the governance loop, LOOP-14.

use strum::VariantArray;

use crate::model::{
    Health, MAX_ATTEMPTS, Metric, Node, NodeAttempt, NodeState, Run, TimelineEntry, TraceCell,
    TraceRow, TrendReading, count, truncate,
};

const WINDOW: usize = 20;
const FEWEST_ROWS: usize = 3;
/// The protocol allows this many rounds of debate.
const DEBATE_BUDGET: f64 = 2.0;

/// A row's position on the timeline, and a value of it.
type Point = (usize, f64);

struct Window<'a> {
    timeline: &'a [TimelineEntry],
    rows: &'a [usize],
}

/// `rows` are one loop's, oldest first. Signs that disagree are all given, worst first.
pub fn readings(timeline: &[TimelineEntry], rows: &[usize]) -> Vec<TrendReading> {
    let window = Window {
        timeline,
        rows: &rows[rows.len().saturating_sub(WINDOW)..],
    };
    let plain = |health, why: String| {
        vec![TrendReading {
            health,
            why,
            rows: window.rows[window.rows.len().saturating_sub(5)..].to_vec(),
        }]
    };
    if rows.len() < FEWEST_ROWS {
        return plain(
            Health::TooLittleData,
            format!(
                "{}, and a reading needs {FEWEST_ROWS}",
                count(rows.len(), "row")
            ),
        );
    }
    use {Health::*, Metric::*};
    let drift = |health, metric: Metric, rises| window.drift(health, metric, rises);
    let together =
        drift(LessReliable, FalsePositiveRate, true).and(drift(LessReliable, Hallucinations, true));
    let signs = [
        drift(Looping, RetryCount, true),
        window.exhausted(),
        window.refought(),
        window.success(false).or_else(|| window.always_failing()),
        drift(Degrading, FalsePositiveRate, true),
        window.thinning_trace(),
        drift(LessReliable, Rollbacks, true),
        drift(LessReliable, HumanOverrides, true),
        drift(LessReliable, Mttr, true),
        together.map(|own| TrendReading {
            why: own.why + ", while false positives rose too",
            ..own
        }),
        window.dearer_findings(),
        window.pegged_debate(),
        drift(Wasting, ReasoningShare, true).filter(|_| drift(Looping, RetryCount, true).is_none()),
        window.success(true),
    ];
    let better = [
        RetryCount,
        FalsePositiveRate,
        Mttr,
        Rollbacks,
        HumanOverrides,
    ]
    .map(|metric| drift(Improving, metric, false));
    let found: Vec<_> = signs.into_iter().chain(better).flatten().collect();
    let is_known = |metric: &Metric| window.points(|own| own.metric(*metric)).len() >= FEWEST_ROWS;
    match found.is_empty() {
        true if Metric::VARIANTS[..Confidence as usize].iter().any(is_known) => plain(
            Stable,
            format!(
                "no threshold is crossed in its last {}",
                count(window.rows.len(), "row")
            ),
        ),
        true => plain(TooLittleData, format!("no metric has {FEWEST_ROWS} values")),
        false => found,
    }
}

fn reading(
    health: Health,
    what: &str,
    points: &[Point],
    show: impl Fn(f64) -> String,
) -> TrendReading {
    let values: Vec<_> = points.iter().map(|(_, value)| show(*value)).collect();
    TrendReading {
        health,
        why: format!("{what}: {}", values.join(" → ")),
        rows: points.iter().map(|(at, _)| *at).collect(),
    }
}

/// The last three, if each is beyond the one before.
fn steady(points: &[Point], rises: bool) -> Option<&[Point]> {
    let last = &points[points.len().checked_sub(3)?..];
    last.windows(2)
        .all(|two| {
            if rises {
                two[1].1 > two[0].1
            } else {
                two[1].1 < two[0].1
            }
        })
        .then_some(last)
}

fn failures(node: &Node) -> impl Iterator<Item = &NodeAttempt> {
    node.attempts
        .iter()
        .filter(|own| own.claims.state == NodeState::Failed)
}

impl Window<'_> {
    fn points(&self, value: impl Fn(&TimelineEntry) -> Option<f64>) -> Vec<Point> {
        self.rows
            .iter()
            .filter_map(|at| Some((*at, value(&self.timeline[*at])?)))
            .collect()
    }

    fn runs(&self) -> impl DoubleEndedIterator<Item = (usize, &Run)> {
        self.rows
            .iter()
            .filter_map(|at| Some((*at, self.timeline[*at].run.as_deref()?)))
    }

    fn drift(&self, health: Health, metric: Metric, rises: bool) -> Option<TrendReading> {
        let (points, way) = (
            self.points(|own| own.metric(metric)),
            if rises { "rose" } else { "fell" },
        );
        Some(reading(
            health,
            &format!("{} {way} over three runs", metric.into_str()),
            steady(&points, rises)?,
            |own| metric.show(own),
        ))
    }

    /// One run is no trend, so the last two must both be beyond how the five began.
    fn success(&self, rises: bool) -> Option<TrendReading> {
        let points = self.points(|own| own.metric(Metric::SuccessRate));
        let last = &points[points.len().checked_sub(5)?..];
        let began = (last[0].1 + last[1].1) / 2.0;
        let (health, way) = if rises {
            (Health::Improving, "rose")
        } else {
            (Health::Degrading, "fell")
        };
        let is_beyond = |own: f64, mark: f64| if rises { own > mark } else { own < mark };
        let holds = last[3..]
            .iter()
            .all(|(_, own)| is_beyond(*own, began) && is_beyond(*own, last[0].1));
        holds.then(|| {
            reading(
                health,
                &format!("success_rate {way} over five runs"),
                last,
                |own| Metric::SuccessRate.show(own),
            )
        })
    }

    /// With nothing left to fall, that would read as stable.
    fn always_failing(&self) -> Option<TrendReading> {
        let points = self.points(|own| own.metric(Metric::SuccessRate));
        let last = &points[points.len().checked_sub(FEWEST_ROWS)?..];
        let show = |own| Metric::SuccessRate.show(own);
        last.iter().all(|(_, own)| *own == 0.0).then(|| {
            reading(
                Health::Degrading,
                "its last three runs all failed",
                last,
                show,
            )
        })
    }

    fn exhausted(&self) -> Option<TrendReading> {
        self.runs().rev().find_map(|(at, run)| {
            let spent = run
                .nodes
                .iter()
                .filter(|node| {
                    node.attempts.len() >= MAX_ATTEMPTS as usize
                        && failures(node).count() + 1 >= MAX_ATTEMPTS as usize
                })
                .count();
            (spent >= 2).then(|| TrendReading {
                health: Health::Looping,
                why: format!("a run used all its attempts at {spent} nodes"),
                rows: vec![at],
            })
        })
    }

    fn refought(&self) -> Option<TrendReading> {
        let last: Vec<_> = self.runs().rev().take(3).collect();
        let lost = |run: &Run| {
            let all = run
                .nodes
                .iter()
                .flat_map(failures)
                .filter_map(|own| Some((own.node, own.claims.result.clone()?)));
            all.collect::<Vec<_>>()
        };
        let [a, b, c] =
            [0, 1, 2].map(|at| last.get(at).map(|(_, run)| lost(run)).unwrap_or_default());
        let (node, class) = a
            .into_iter()
            .find(|own| b.contains(own) && c.contains(own))?;
        let why = format!(
            "node {node} failed with {} in three runs",
            truncate(&class, 60)
        );
        Some(TrendReading {
            health: Health::Looping,
            why,
            rows: last.iter().rev().map(|(at, _)| *at).collect(),
        })
    }

    fn thinning_trace(&self) -> Option<TrendReading> {
        use TraceCell::*;
        let points = self.points(|own| {
            let trace = &own
                .run
                .as_ref()
                .filter(|run| run.driven.is_none())?
                .claims
                .trace;
            let filled = |row: &TraceRow| {
                [Role, Summary, Tools, Duration, Result]
                    .into_iter()
                    .filter_map(|cell| row.cell(cell))
                    .count()
                    + usize::from(row.confidence.is_some())
            };
            Some(
                100.0 * trace.iter().map(|row| filled(row)).sum::<usize>() as f64
                    / (6 * trace.len()).max(1) as f64,
            )
        });
        Some(reading(
            Health::Degrading,
            "its traces are less complete",
            steady(&points, false)?,
            |own| format!("{own:.0}%"),
        ))
    }

    /// A run that closed no finding, or is not at hand, counts as having closed one.
    fn dearer_findings(&self) -> Option<TrendReading> {
        let closed = |run: &Run| run.claims.findings.iter().filter(|own| !own.open).count();
        let points = self.points(|own| {
            Some(own.metric(Metric::Tokens)? / own.run.as_deref().map_or(1, closed).max(1) as f64)
        });
        let ((at, last), earlier) = points
            .split_last()
            .filter(|_| points.len() >= FEWEST_ROWS)?;
        let mean = earlier.iter().map(|(_, own)| own).sum::<f64>() / earlier.len() as f64;
        let [now, usual] = [*last, mean].map(|own| Metric::Tokens.show(own));
        let each = if self.runs().any(|(_, run)| closed(run) > 1) {
            " for each closed finding"
        } else {
            ""
        };
        let why =
            format!("its last run spent {now} tokens{each}, against a mean of {usual} before");
        (*last >= 1.5 * mean && mean > 0.0).then(|| TrendReading {
            health: Health::Wasting,
            why,
            rows: vec![*at],
        })
    }

    /// A driven run's row counts every review, of which each node has its own budget.
    fn pegged_debate(&self) -> Option<TrendReading> {
        let nodes = |own: &TimelineEntry| {
            own.run
                .as_ref()
                .and_then(|run| run.drive())
                .map_or(1, |drive| drive.definition().agent_nodes().max(1))
        };
        let points = self.points(|own| Some(own.metric(Metric::DebateRounds)? / nodes(own) as f64));
        let is_pegged =
            points.len() >= FEWEST_ROWS && points.iter().all(|(_, own)| *own >= DEBATE_BUDGET);
        let last = &points[points.len().saturating_sub(5)..];
        is_pegged.then(|| {
            reading(
                Health::Wasting,
                "every run used up its rounds of debate",
                last,
                |own| Metric::DebateRounds.show(own),
            )
        })
    }
}
