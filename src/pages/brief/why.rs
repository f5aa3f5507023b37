//! The opening of a brief, which says why the gate waits and what approving it would do.

use super::{plan, weakest};
use crate::model::{
    ApprovalNeed, Ending, FlagKind, Gate, GateSubject, LiveGate, Question, Stage, StepApproval,
};
use crate::pages::lists::titled;
use crate::pages::{Page, Role, contract, driven, evidence, span, text};
use crate::rules::gates::waits_for;

/// Gives the title, and says why the gate waits.
pub fn opening(page: &mut Page, gate: &Gate) {
    if let Some(log) = gate.maker_log() {
        page.rows.push(titled(&log.title, &log.id, page.width));
        driven::parent(page, log);
    }
    match &gate.subject {
        GateSubject::Merge(_) if gate.title().is_some() => {}
        GateSubject::Merge(merge) => {
            sentence(
                page,
                gate,
                &format!("holds work that {} lacks.", merge.base),
            );
        }
        GateSubject::Halt => halt_gate(page, gate),
        GateSubject::Step(step) if step.is_question => question_gate(page, gate, step),
        GateSubject::Step(step) => step_gate(page, gate, step),
        GateSubject::Budget(reached) => {
            sentence(page, gate, &format!("was stopped, since {reached}."));
            page.paragraph(
                "Its work is kept. Approve to raise the cap and go on, or reject to leave it stopped.",
                Role::Dim,
            );
        }
        GateSubject::Ask(live) => live_gate(page, gate, live),
    }
}

/// Says where a merge gate's work is most likely to be wrong, and whether others review it too.
pub fn where_to_look(page: &mut Page, gate: &Gate) {
    if gate.merge().is_some() {
        page.paragraph(weakest::where_to_look(gate), Role::Text);
        pull_request(page, gate);
    }
}

/// Adds a sentence whose subject is the branch or the run that waits.
fn sentence(page: &mut Page, gate: &Gate, predicate: &str) {
    let subject = match gate.title() {
        Some(_) => span("It", Role::Text),
        None => span(gate.name(), Role::Strong),
    };
    page.line([subject, span(format!(" {predicate}"), Role::Text)]);
}

fn pull_request(page: &mut Page, gate: &Gate) {
    if let Some(proposal) = &gate.proposal {
        let link = proposal.link.as_deref().unwrap_or("a pull request");
        let text = match &proposal.commit {
            Some(commit) if !gate.is_in_review() => {
                format!(
                    "Stale: {link} has only the commits up to {}.",
                    commit.short()
                )
            }
            _ => format!("In review: {link}. The gate closes once a fetch shows it merged."),
        };
        page.paragraph(text, Role::Live);
    }
}

fn halt_gate(page: &mut Page, gate: &Gate) {
    let Some(limit) = gate.limit() else {
        sentence(page, gate, "halted before its end.");
        if let Some(advice) = halt_advice(gate) {
            page.paragraph(advice, Role::Dim);
        }
        return;
    };
    sentence(
        page,
        gate,
        "halted before its end. Approve to accept this limit and go on, or resume once it is lifted.",
    );
    evidence::limit(page, limit);
}

/// Says what can be done at a driven run's halt.
fn halt_advice(gate: &Gate) -> Option<&'static str> {
    let Ending::Halted { stage, .. } = gate.runs[0].ending()? else {
        return None;
    };
    Some(if matches!(stage, Stage::Update(_)) {
        "Resume to go on, or undo to take the update back."
    } else if gate.work().is_none() || gate.has_flag(FlagKind::CheckFailed) {
        "Resume to go on."
    } else {
        "Resume to go on. If its check passes, approve takes the work to a merge gate as unfinished."
    })
}

fn question_gate(page: &mut Page, gate: &Gate, step: &StepApproval) {
    let log = gate.runs[0].run_log();
    let place = log.and_then(|log| Some(log.place_of(log.latest_attempt(step.stage)?)));
    let place = place.unwrap_or_else(|| step.stage.to_string());
    sentence(
        page,
        gate,
        &format!("waits for your answer. The maker of {place} asks:"),
    );
    for line in step.need.why.lines() {
        page.indented(2, line, Role::Warn);
    }
    page.paragraph(
        "Approve to answer. Your answer is a note, with which a maker goes on.",
        Role::Dim,
    );
}

fn step_gate(page: &mut Page, gate: &Gate, step: &StepApproval) {
    let event = if step.is_before {
        "may start"
    } else {
        "is committed"
    };
    let predicate = format!("{} before {} {event}:", waits_for(&step.need), step.stage);
    sentence(page, gate, &predicate);
    page.indented(2, &step.need.why, Role::Warn);

    let Some(log) = gate.runs[0].run_log() else {
        return;
    };
    let stage = step.stage;
    if step.is_before {
        if let Some(node) = log.node_at(stage) {
            plan::what_will_start(page, log, node);
        }
    } else if let Some(attempt) = log.latest_attempt(stage) {
        contract::proposal(page, log, attempt);
    }
}

fn live_gate(page: &mut Page, gate: &Gate, live: &LiveGate) {
    match &live.question {
        Question::Tool {
            need,
            command,
            leaves_sandbox,
        } => {
            tool_question(page, gate, need, command);
            if *leaves_sandbox {
                page.paragraph(
                    "If you allow it, all of it runs outside the sandbox, as you.",
                    Role::Warn,
                );
            }
        }
        Question::Step(need) => {
            sentence(page, gate, &format!("{}:", waits_for(need)));
            for line in need.why.lines() {
                page.indented(2, line, Role::Warn);
            }
        }
        Question::Budget(reached) => {
            let predicate = format!(
                "is held, since {reached}. Approve to raise it, or reject to stop the agent."
            );
            sentence(page, gate, &predicate);
        }
    }
    page.paragraph(who_waits_where(live), Role::Dim);
}

fn tool_question(page: &mut Page, gate: &Gate, need: &ApprovalNeed, command: &str) {
    let predicate = format!("needs {} approval for a command: {}.", need.class, need.why);
    sentence(page, gate, &predicate);
    page.gap();
    // The command is folded, and never wrapped or cut, so that every character of it is shown.
    for line in command.split('\n') {
        page.quoted(span(line, Role::Code), text::fold);
    }
    page.gap();
}

fn who_waits_where(live: &LiveGate) -> String {
    // A driven run gives its folder relative to its worktree.
    let folder = match live.folder.strip_prefix("./") {
        Some("") => "its worktree".into(),
        Some(subfolder) => format!("{subfolder} of its worktree"),
        None => live.folder.clone(),
    };
    let is_already_named = live.run.is_some() || live.asker == live.name();
    let asker = if is_already_named {
        "It".into()
    } else {
        format!("The {}", live.asker)
    };
    format!("{asker} waits in {folder}, and spends nothing meanwhile.")
}
