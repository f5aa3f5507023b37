//! The format of Claude Code's transcripts. Each response is a line that describes itself in full:
//!
//! ```text
//! {"cwd":…,"sessionId":…,"message":{"model":…,"id":"msg_…","content":[…],"usage":{…}},…}
//! ```

use memchr::memmem::Finder;
use memchr::memrchr;
use serde::Deserialize;

use super::scan::{BorrowedText, TranscriptLine, text_of};
use super::{Response, Transcript, Usage};
use crate::spend::key;

/// Every line that holds a response has this in it.
pub(super) const LINE_MARKERS: &[&str] = &["\"usage\""];

/// A message's id comes before its content, so it is looked for only this far into a line.
const MAX_ID_OFFSET_BYTES: usize = 1_000;

#[derive(Deserialize)]
pub(super) struct ClaudeMessage<'a> {
    #[serde(borrow)]
    id: Option<BorrowedText<'a>>,
    #[serde(borrow)]
    model: Option<BorrowedText<'a>>,
    usage: Option<Usage>,
}

/// Returns the response on a line that was written at the Unix time `at`, if it holds one. The first
/// response also gives the transcript its session and its folder.
pub(super) fn read_response(
    line: &TranscriptLine,
    at: u32,
    transcript: &mut Transcript,
) -> Option<Response> {
    let message = line.message.as_ref()?;
    let usage = message.usage.as_ref()?;

    if transcript.folder.is_empty() {
        transcript.session = text_of(&line.session_id).into();
        transcript.folder = text_of(&line.cwd).into();
    }
    let id = match &message.id {
        Some(id) => key(&[&id.0]),
        None => key(&[&format!("{at} {}", transcript.responses.len())]),
    };
    Some(Response {
        id,
        request: key(&[text_of(&line.request_id)]) as u32,
        at,
        tokens: usage.tokens(),
        model: transcript.intern(text_of(&message.model)),
        branch: transcript.intern(text_of(&line.git_branch)),
    })
}

/// Ways to learn about a line without parsing all of it. They rely on how Claude Code lays its JSON
/// out, and return `None` for a line that is laid out otherwise.
pub(super) struct ClaudeShortcuts {
    message_id: Finder<'static>,
    content_start: Finder<'static>,
    /// This holds the latest line with its content cut out. It is reused to save allocations.
    shortened_line: Vec<u8>,
}

impl ClaudeShortcuts {
    pub fn new() -> Self {
        Self {
            message_id: Finder::new(r#""id":"msg"#),
            content_start: Finder::new(r#""content":["#),
            shortened_line: Vec::new(),
        }
    }

    /// Returns the id of the line's message, such as `msg_01`.
    pub fn message_id<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        let head = &line[..line.len().min(MAX_ID_OFFSET_BYTES)];
        let id_start = self.message_id.find(head)? + r#""id":""#.len();
        line[id_start..].split(|byte| *byte == b'"').next()
    }

    /// Parses a line as if its message's content were `[]`, since the content is most of the line.
    /// The content is taken to end at the last `]` before `usage_offset`.
    pub fn parse_without_content(
        &mut self,
        line: &[u8],
        usage_offset: usize,
    ) -> Option<TranscriptLine<'_>> {
        let head = &line[..usage_offset.min(line.len())];
        let start = self.content_start.find(head)? + self.content_start.needle().len();
        let end = memrchr(b']', head)?;
        if start > end {
            return None;
        }

        self.shortened_line.clear();
        self.shortened_line.extend_from_slice(&line[..start]);
        self.shortened_line.extend_from_slice(&line[end..]);
        let text = str::from_utf8(&self.shortened_line).ok()?;
        let parsed: TranscriptLine = serde_json::from_str(text).ok()?;

        // The `"usage"` that was found may have been in a tool's input, which makes the cut wrong.
        let has_usage = parsed.message.as_ref()?.usage.is_some();
        has_usage.then_some(parsed)
    }
}
