//! Tells a maker how the attempts before its own ended, and what to do about that.

use super::quoted;
use crate::kernel::attempt::check_failure;
use crate::model::{
    Attempt, AttemptState, DropCause, Failure, FailureCause, FailureClass, RunLog, Stage,
    first_line,
};

/// Gives the first line of each earlier failure, and the last attempt in full with what to do about it.
pub fn critique(log: &RunLog, stage: Stage) -> String {
    let mut ended: Vec<_> = log
        .attempts_at(stage)
        .filter(|attempt| !attempt.is_open())
        .collect();
    let Some(last) = ended.pop() else {
        return String::new();
    };
    let mut text = String::new();
    for failure in ended.into_iter().filter_map(Attempt::failure) {
        text += &format!(
            "Earlier, {}:\n{}\n",
            failure.class,
            quoted(first_line(&failure.text))
        );
    }
    text += &how_it_ended(last);
    if last.is_discarded {
        return text + "\nIts changes are gone: start afresh.";
    }
    let cause = last.failure().and_then(|failure| failure.cause);
    text += if cause == Some(FailureCause::OutOfBounds) {
        "\nIts other changes are still in the worktree, and staged."
    } else {
        "\nIts changes are still in the worktree, and staged."
    };
    if stage.node().is_some() {
        text += " Your summary must cover those too.";
    } else if let Some(answer) = last.answer() {
        text += &format!(" Its maker said:\n{}", quoted(&answer.summary));
    }
    text
}

fn how_it_ended(attempt: &Attempt) -> String {
    if let Some(question) = attempt.question()
        && attempt.failure().is_none()
    {
        return format!(
            "The last one asked this. Any answer is among the operator's notes:\n{}",
            quoted(question)
        );
    }
    match &attempt.state {
        AttemptState::Failed(failure) => format!(
            "Last, {}:\n{}\n{}",
            failure.class,
            quoted(&failure.text),
            advice(failure)
        ),
        AttemptState::Dropped(DropCause::TriesAgain) => {
            let last_check = attempt.checks().pop();
            let failure = last_check.and_then(|check| check_failure(attempt, check.exit));
            let text = failure.map(|failure| failure.text).unwrap_or_default();
            format!("The last try failed:\n{}", quoted(&text))
        }
        AttemptState::Dropped(DropCause::Conflict) => {
            "The last one conflicted with another node's work, which is now here.".into()
        }
        AttemptState::Dropped(DropCause::SentBack) => {
            "The operator did not approve the last one, and sent it back.".into()
        }
        AttemptState::Dropped(DropCause::Unsure) => what_to_settle(attempt),
        _ => "The files have changed since the last one.".into(),
    }
}

fn what_to_settle(attempt: &Attempt) -> String {
    let Some(answer) = attempt.answer() else {
        return String::new();
    };
    let mut text = format!(
        "The last one did the work, and was not sure of it:\n{}",
        quoted(&answer.summary)
    );
    text += "\nSettle its doubts by reading and running, and mend what you find. Then answer for the \
             whole of the work, with the confidence that you really have.\n";
    for doubt in answer
        .block
        .unknown
        .iter()
        .chain(&answer.block.missing_evidence)
    {
        text += &format!("- {doubt}\n");
    }
    text
}

/// What the next attempt is told to do about a failure.
fn advice(failure: &Failure) -> &'static str {
    if failure.cause == Some(FailureCause::WeakenedTests) {
        return "Restore those tests and fix the code. If one really must change, say why in your \
                summary: the reviewer and the operator will both be shown it.";
    }
    if failure.cause == Some(FailureCause::OutOfBounds) {
        return "Those files have been put back. Do the work without changing them.";
    }
    if failure.cause == Some(FailureCause::LowConfidence) {
        return "The work may be right. Settle its doubts by reading and running, mend what you find, \
                and give the confidence that you then really have.";
    }
    match failure.class {
        FailureClass::Syntax => {
            "Correct just that mistake, and end with an answer in the form given below."
        }
        FailureClass::Logic => {
            "Think it through afresh from this critique. Do not repeat the same change."
        }
        FailureClass::Architecture => {
            "A person has looked at the conflict with the architecture. Follow their note."
        }
        FailureClass::Security => {
            "A person has looked at the security matter. Follow their note, and go no further than it allows."
        }
        FailureClass::Dependency => {
            "Pin or resolve the dependency. If that cannot be done, report a finding and answer SKIPPED."
        }
        FailureClass::ContextOverflow => {
            "Read and print less, and take the node in smaller slices."
        }
        FailureClass::Tool => {
            "Try the tool once more. If it fails again, use another, and say so in your summary."
        }
        FailureClass::RateLimit => "The limit may have lifted. Go on from where the work stands.",
        FailureClass::Timeout => {
            "Split the work into small steps, and keep what is already done. Start nothing that never ends."
        }
        FailureClass::Permission => {
            "A person has looked at it. Follow their note, and never widen your own permissions."
        }
        FailureClass::Hallucination => {
            "That work was discarded. Confirm each file, name and result by looking before you rely on it."
        }
        FailureClass::Workflow => {
            "Mend whatever that reports about the files. Then go on from where the work stands."
        }
        FailureClass::Memory => {
            "Rebuild what you know from the files and the summaries here, and not from recall."
        }
    }
}
