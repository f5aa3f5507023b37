//! The part of a brief that loopdeck vouches for itself.

use std::collections::BTreeMap;

use super::text::spaces;
use super::{Page, Role, audit, launch, span};
use crate::Result;
use crate::model::{
    AssessedCriterion, Attempt, Changes, CheckRecord, Criterion, CriterionState, Deviation, Ending,
    EnvironmentLimit, FindingStatus, FlagKind, Gate, Merge, RulingKind, RunLog, Severity,
    Weakening, count, list_some, score, truncate,
};
use crate::model::{Hold, TrackedFinding};
use crate::rules::findings;
use crate::rules::{contract, sensitive};

fn fact(page: &mut Page, text: impl AsRef<str>, role: Role) {
    let mark = match role {
        Role::Good => "✓ ",
        Role::Bad => "✗ ",
        _ => "· ",
    };
    page.hang(
        [span(
            mark,
            if role == Role::Text { Role::Dim } else { role },
        )],
        [span(text, role)],
    );
}

/// One sentence on where the work is most likely to be wrong.
pub fn thought(page: &mut Page, gate: &Gate) {
    let nodes = gate
        .runs
        .iter()
        .flat_map(|run| run.nodes.iter().map(move |node| (run, node)));
    let margins = nodes.filter_map(|(run, node)| {
        Some((
            node.score()? - run.threshold(),
            run,
            Some(node),
            node.score()?,
        ))
    });
    let wholes = gate
        .runs
        .iter()
        .filter_map(|run| Some((run.score()? - run.threshold(), run, None, run.score()?)));
    let sentence = margins.chain(wholes).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(margin, run, node, own)| {
        let title = node.and_then(|node| node.title.as_ref()).map(|title| format!(" ({})", truncate(title, 60)));
        let name = match (node, gate.runs.len()) {
            (Some(node), 1) => format!("node {}{}", node.number, title.unwrap_or_default()),
            (Some(node), _) => format!("node {} of {}", node.number, run.id()),
            (None, _) => run.id().to_string(),
        };
        let side = match margin {
            ..-1e-9 => format!("{:.2} under", -margin),
            ..0.005 => "only just".into(),
            _ => format!("{margin:.2} over"),
        };
        let attempts = node.map(|node| node.attempts.len()).filter(|attempts| *attempts > 1);
        let tried = attempts.map(|attempts| format!(", after {attempts} attempts")).unwrap_or_default();
        let margin = format!("{}, {side} the {} needed{tried}", score(own), score(run.threshold()));
        let is_level = run.nodes.len() > 1 && run.nodes.iter().all(|other| other.score() == Some(own));
        match (node.is_none() || is_level) && gate.runs.len() == 1 {
            true => format!("Look first at what it left unverified: no node is weaker than the whole, at {margin}."),
            false => format!("Look first at {name}: it is the weakest, at {margin}."),
        }
    });
    let blind = || {
        "Read the diff with care: nothing states a confidence, so nothing points to a weak spot."
            .into()
    };
    let cheat = gate
        .evidence
        .audit
        .weakened
        .first()
        .filter(|own| own.is_grave());
    let cheat = cheat.map(|own| {
        format!(
            "Look first at {}: the tests may pass only because {}.",
            own.place(),
            own.text
        )
    });
    page.line([span(cheat.or(sentence).unwrap_or_else(blind), Role::Text)]);
}

/// `changes` is `None` while the diff is being read.
pub fn known(page: &mut Page, gate: &Gate, changes: Option<&Result<Changes>>) {
    let (evidence, read) = (
        &gate.evidence,
        changes.and_then(|changes| changes.as_ref().ok()),
    );
    let missing = |page: &mut Page, kind| {
        gate.flags
            .iter()
            .filter(|flag| flag.kind == kind)
            .for_each(|flag| fact(page, &flag.text, Role::Warn))
    };
    page.heading("Known");
    let criticals = gate
        .runs
        .iter()
        .flat_map(|run| run.open_findings())
        .filter(|own| own.is_open_critical())
        .collect::<Vec<_>>();
    for own in &criticals {
        fact(
            page,
            format!(
                "open critical: {} {}",
                own.id.as_deref().unwrap_or_default(),
                truncate(&own.text, 300)
            ),
            Role::Bad,
        );
    }
    if gate.merge().is_some() && criticals.is_empty() {
        fact(page, "no open critical finding is reported", Role::Text);
    }
    evidence
        .reviews
        .iter()
        .for_each(|reviews| fact(page, reviews, Role::Good));
    missing(page, FlagKind::NoReview);
    evidence
        .checks
        .iter()
        .for_each(|checked| check(page, checked, read));
    missing(page, FlagKind::NoCheck);
    for own in &evidence.stale_checks {
        fact(
            page,
            format!(
                "stale: the check {} at {}, an older commit",
                own.exit.headline(),
                own.commit.short()
            ),
            Role::Warn,
        );
    }
    criteria(page, &evidence.contract);
    let Some(work) = gate.work() else {
        return fact(
            page,
            "it has no unmerged commits, so there is no diff",
            Role::Text,
        );
    };
    match evidence.audit.weakened.len() {
        0 if gate.merge().is_none() => {}
        0 => fact(page, "no test was seen to be weakened", Role::Text),
        all => {
            let role = if gate.has_flag(FlagKind::WeakenedTest) {
                Role::Bad
            } else {
                Role::Warn
            };
            fact(
                page,
                format!("{} of the tests", count(all, "weakening")),
                role,
            )
        }
    }
    audit::audit(page, &evidence.audit);
    gate.runs
        .iter()
        .filter_map(|run| run.drive())
        .for_each(|drive| deferrals(page, drive));
    read.into_iter()
        .for_each(|changes| sensitive_files(page, changes));
    if gate.merge().is_some() {
        cost(page, gate);
    }
    extent(page, gate, work, changes);
}

fn check(page: &mut Page, checked: &CheckRecord, changes: Option<&Changes>) {
    launch::exit(page, "check", &checked.exit, 8);
    let Some(environment) = &checked.exit.environment else {
        return;
    };
    page.hang(
        [spaces(2)],
        [span(
            format!("at {}, on {environment}", checked.commit.short()),
            Role::Dim,
        )],
    );
    let differences = changes
        .map(|changes| environment.differences(&changes.here))
        .unwrap_or_default();
    if !differences.is_empty() {
        page.hang(
            [spaces(2)],
            [span(
                format!("That differs from here: {}.", differences.join("; ")),
                Role::Warn,
            )],
        );
    }
}

pub fn criteria(page: &mut Page, contract: &[AssessedCriterion]) {
    for AssessedCriterion {
        criterion,
        state,
        deviation,
        replaced,
    } in contract
    {
        let (mark, role) = match state {
            CriterionState::Met => ("✓", Role::Good),
            CriterionState::Unmet => ("✗", Role::Bad),
            CriterionState::Manual | CriterionState::Deferred | CriterionState::Unchecked => {
                ("·", Role::Warn)
            }
        };
        let lead = span(
            format!("{mark} {} {}: ", criterion.id, state.into_str()),
            role,
        );
        let command = criterion
            .command
            .as_ref()
            .filter(|_| *state == CriterionState::Unmet);
        let command = command.map(|command| span(format!(" {command}"), Role::Code));
        page.hang(
            [lead],
            [span(&criterion.text, Role::Text)]
                .into_iter()
                .chain(command)
                .collect::<Vec<_>>(),
        );
        deviation.iter().for_each(|own| self::deviation(page, own));
        for old in replaced.iter() {
            self::criterion(page, "was     ", old);
            self::criterion(page, "now     ", criterion);
        }
    }
}

fn criterion(page: &mut Page, lead: &str, own: &Criterion) {
    page.hang(
        [span(format!("  {lead} "), Role::Strong)],
        [span(&own.text, Role::Text)],
    );
    let how = own
        .command
        .as_ref()
        .map_or(span("manual", Role::Warn), |command| {
            span(command, Role::Code)
        });
    page.hang([spaces(lead.len() + 3)], [how]);
}

fn deviation(page: &mut Page, own: &Deviation) {
    for (label, text) in [
        ("required", &own.required),
        ("done", &own.done),
        ("why", &own.why),
    ] {
        page.hang(
            [span(format!("  {label:9}"), Role::Dim)],
            [span(text, Role::Text)],
        );
    }
}

/// The contract or the deviations that approving this attempt would put in force.
pub fn proposal(page: &mut Page, drive: &RunLog, own: &Attempt) {
    let (proposed, locked) = (
        contract::proposed(drive, own).unwrap_or_default(),
        contract::assess(drive, None),
    );
    let deviations = own.answer().map_or(&[][..], |answer| &answer.deviations);
    proposed
        .iter()
        .for_each(|own| criterion(page, &own.id, own));
    for own in deviations {
        let named = locked
            .iter()
            .map(|known| &known.criterion)
            .find(|known| own.is_about(known));
        let state = if own.replacement.is_some() {
            "changes"
        } else {
            "is dropped"
        };
        let title = named.map_or("A deviation from the plan".into(), |known| {
            format!("{} {state}", known.id)
        });
        page.hang([spaces(2)], [span(title, Role::Strong)]);
        // What was required is known, and need not be taken from the maker.
        deviation(
            page,
            &Deviation {
                required: named.map_or(&own.required, |known| &known.text).clone(),
                ..own.clone()
            },
        );
        if let Some((old, new)) = named.zip(own.replacement.as_ref()) {
            criterion(page, "was     ", old);
            criterion(page, "now     ", new);
        }
    }
    let mut all = proposed
        .iter()
        .chain(deviations.iter().filter_map(|own| own.replacement.as_ref()));
    if all.any(|own| own.command.is_some()) {
        page.line([span(
            "These commands will run as you, outside any sandbox, after the last node.",
            Role::Dim,
        )]);
    }
}

pub fn limit(page: &mut Page, limit: &EnvironmentLimit) {
    let field = |page: &mut Page, label: &str, text: &str, role| {
        page.hang(
            [span(format!("  {label:9}"), Role::Dim)],
            [span(text, role)],
        )
    };
    field(page, "limit", &limit.text, Role::Text);
    if !limit.is_seen {
        field(
            page,
            "",
            "only an agent says so: no check's output shows it",
            Role::Warn,
        );
    }
    match (&limit.instead, &limit.command) {
        (None, None) => field(
            page,
            "instead",
            "no other way to verify was proposed",
            Role::Warn,
        ),
        (instead, _) => instead
            .iter()
            .for_each(|instead| field(page, "instead", instead, Role::Text)),
    }
    limit
        .command
        .iter()
        .for_each(|command| field(page, "run", command, Role::Code));
    limit
        .replaces
        .iter()
        .for_each(|check| field(page, "not run", check, Role::Code));
}

fn deferrals(page: &mut Page, drive: &RunLog) {
    const MAX_CLOSED: usize = 10;
    let tracked = findings::track(drive);
    for own in tracked
        .iter()
        .filter(|own| own.is_open() && !own.is_active() && own.hold != Some(Hold::Accepted))
    {
        let why = drive.rulings.iter().find_map(|ruling| match &ruling.kind {
            RulingKind::Deferred { finding, why } if *finding == own.id => {
                Some(format!(" · “{why}”"))
            }
            _ => None,
        });
        fact(
            page,
            format!(
                "{} is {}: {}{}",
                own.id,
                own.status_text(),
                own.text,
                why.unwrap_or_default()
            ),
            Role::Warn,
        );
    }
    let is_grave = |own: &&TrackedFinding| {
        own.severity
            .is_some_and(|severity| severity <= Severity::High)
    };
    for own in tracked
        .iter()
        .filter(|own| !own.is_open())
        .filter(is_grave)
        .take(MAX_CLOSED)
    {
        let how = match (own.first_claimed_in, own.status) {
            (Some(_), FindingStatus::Refuted) => {
                "its maker called it no fault, and no check or review said otherwise"
            }
            (Some(_), _) => {
                "its maker said that it was fixed, and no check or review said otherwise"
            }
            (None, _) => "no maker claimed a fix, and a later review did not hold it open",
        };
        let severity = own.severity.map_or("", |value| value.into_str());
        fact(
            page,
            format!(
                "{severity} {} was closed ({how}): {}",
                own.id,
                truncate(&own.text, 200)
            ),
            Role::Text,
        );
    }
    for own in drive.accepted_limits() {
        fact(
            page,
            format!("you accepted {} as a limit of the environment", own.finding),
            Role::Warn,
        );
        limit(page, own);
    }
    let locked = contract::assess(drive, None);
    for own in contract::deviations(drive)
        .filter(|own| !locked.iter().any(|known| own.is_about(&known.criterion)))
    {
        fact(page, "you approved a deviation from the plan", Role::Warn);
        deviation(page, own);
    }
    let sent_back = drive
        .standing_attempts()
        .filter(|own| own.failure().is_some())
        .flat_map(Attempt::weakened);
    let mut undone: Vec<_> = sent_back
        .filter(|own| !drive.weakened().any(|kept| kept.is_same(own)))
        .map(Weakening::place)
        .collect();
    undone.dedup();
    if !undone.is_empty() && drive.ending().is_some_and(Ending::is_final) {
        fact(
            page,
            format!(
                "an attempt weakened the tests at {}; that was sent back, and undone",
                list_some(&undone)
            ),
            Role::Warn,
        );
    }
}

fn sensitive_files(page: &mut Page, changes: &Changes) {
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in changes.files.iter().filter(|file| !file.is_state) {
        sensitive::kind(&file.path).into_iter().for_each(|kind| {
            kinds
                .entry(kind)
                .or_default()
                .push(file.path.to_string_lossy())
        });
    }
    kinds.iter().for_each(|(kind, paths)| {
        fact(
            page,
            format!("touches {kind}: {}", list_some(paths)),
            Role::Warn,
        )
    });
}

fn cost(page: &mut Page, gate: &Gate) {
    let costs: Vec<_> = gate.runs.iter().filter_map(|run| run.cost_usd).collect();
    let about = if gate.runs.iter().any(|run| run.is_cost_estimated) {
        "about "
    } else {
        ""
    };
    let text = match gate.runs.len() - costs.len() {
        _ if costs.is_empty() => "its cost is unknown".into(),
        0 => format!("it cost {about}${:.2}", costs.iter().sum::<f64>()),
        unknown => {
            format!(
                "it cost {about}${:.2}, and {} of unknown cost",
                costs.iter().sum::<f64>(),
                count(unknown, "run")
            )
        }
    };
    fact(page, text, Role::Text);
}

fn extent(page: &mut Page, gate: &Gate, work: &Merge, changes: Option<&Result<Changes>>) {
    let is_pending = gate.runs[0]
        .work
        .as_ref()
        .is_none_or(|own| own.tip != work.tip)
        && gate.merge().is_none();
    let (commits, pending) = (
        count(work.commits.len(), "commit"),
        if is_pending {
            " and uncommitted work"
        } else {
            ""
        },
    );
    fact(
        page,
        format!(
            "{commits}{pending} at {}, against {} at {}",
            work.tip.short(),
            work.base,
            work.base_tip.short()
        ),
        Role::Text,
    );
    match changes {
        None => fact(page, "reading the diff…", Role::Dim),
        Some(Err(error)) => fact(page, format!("the diff cannot be read: {error}"), Role::Bad),
        Some(Ok(changes)) => {
            let files = || changes.files.iter().filter(|file| !file.is_state);
            let (added, removed): (usize, usize) = (
                files().map(|file| file.added).sum(),
                files().map(|file| file.removed).sum(),
            );
            fact(
                page,
                format!(
                    "{} changed, +{added} −{removed}, apart from the runs' own",
                    count(files().count(), "file")
                ),
                Role::Text,
            );
            if changes.has_base_moved && !gate.evidence.checks.is_empty() {
                fact(
                    page,
                    format!(
                        "{} has moved on since, and the check ran without those changes",
                        work.base
                    ),
                    Role::Warn,
                );
            }
        }
    }
}
