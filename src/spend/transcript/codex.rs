//! The format of Codex's transcripts, which it calls rollouts. A rollout names its folder, branch
//! and model once, on lines of their own, and they hold for the responses that follow.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{NameId, Response, Transcript, Usage};
use crate::spend::key;

/// Every line that holds a count of tokens has this in it, as in `"total_token_usage"`.
pub(super) const USAGE_MARKER: &str = "usage\"";

/// Every line that matters has one of these in it. Those that name the model also have a `cwd`.
pub(super) const LINE_MARKERS: &[&str] = &[USAGE_MARKER, "\"cwd\""];

/// Every line that holds a tool call has this in it, as in `"function_call"`.
pub(super) const TOOL_CALL_MARKER: &str = "_call\"";

/// Whether a file is Codex's, going by its name.
pub fn is_rollout(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"rollout"))
}

/// What the earlier lines of a rollout have said. It is stored as a part of `Transcript`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RolloutState {
    model: NameId,
    branch: NameId,
    /// The rollout has a record with an id for each response, so its running totals are ignored.
    has_response_ids: bool,
}

/// The `payload` of any kind of line.
#[derive(Deserialize)]
pub(super) struct RolloutPayload {
    // These describe the session or a turn.
    id: Option<String>,
    cwd: Option<String>,
    git: Option<RolloutGit>,
    model: Option<String>,

    // These are the record of one response.
    response_id: Option<String>,
    usage: Option<Usage>,

    info: Option<RunningTotal>,
}

#[derive(Deserialize)]
struct RolloutGit {
    branch: Option<String>,
}

#[derive(Deserialize)]
struct RunningTotal {
    total_token_usage: Usage,
    last_token_usage: Usage,
}

/// Returns the response on a line that was written at the Unix time `at`, if it holds one. Whatever
/// the line says of the session is noted in the transcript.
pub(super) fn read_response(
    payload: RolloutPayload,
    at: u32,
    transcript: &mut Transcript,
) -> Option<Response> {
    if let Some(folder) = payload.cwd
        && transcript.folder.is_empty()
    {
        transcript.session = payload.id.unwrap_or_default();
        transcript.folder = folder;
        let branch = payload.git.and_then(|git| git.branch).unwrap_or_default();
        transcript.rollout.branch = transcript.intern(&branch);
    }
    if let Some(model) = payload.model {
        transcript.rollout.model = transcript.intern(&model);
    }
    let state = &mut transcript.rollout;
    state.has_response_ids |= payload.response_id.is_some();

    let (id, usage) = if state.has_response_ids {
        (payload.response_id?, payload.usage?)
    } else {
        // Older versions write only a running total, and may write the same one several times. So
        // the total serves as the id.
        let counts = payload.info?;
        let total = counts.total_token_usage.tokens();
        let id = format!("{} {total:?}", transcript.session);
        (id, counts.last_token_usage)
    };
    Some(Response {
        id: key(&[&id]),
        request: if state.has_response_ids { at } else { 0 },
        at,
        tokens: usage.tokens(),
        model: state.model,
        branch: state.branch,
    })
}
