//! Finds the lines of a transcript that may hold a response, and parses only those. Most of a
//! transcript is the results of tools, which a byte search skips far faster than a JSON parser.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::path::Path;

use chrono::DateTime;
use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use serde::Deserialize;

use super::claude::{self, ClaudeMessage, ClaudeShortcuts};
use super::codex::{self, RolloutPayload};
use super::{Response, Tokens, Transcript};
use crate::clock;
use crate::spend::PrehashedMap;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A line of either vendor's file. One struct serves both, since serde would copy a whole line
/// before it chose between the variants of an enum.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TranscriptLine<'a> {
    #[serde(borrow)]
    timestamp: Option<BorrowedText<'a>>,

    // Claude Code writes these.
    #[serde(borrow)]
    pub message: Option<ClaudeMessage<'a>>,
    #[serde(borrow)]
    pub request_id: Option<BorrowedText<'a>>,
    #[serde(borrow)]
    pub session_id: Option<BorrowedText<'a>>,
    #[serde(borrow)]
    pub cwd: Option<BorrowedText<'a>>,
    #[serde(borrow)]
    pub git_branch: Option<BorrowedText<'a>>,

    // Codex writes this.
    payload: Option<Box<RolloutPayload>>,
}

impl TranscriptLine<'_> {
    /// Returns the line's Unix time. A line without one counts as new, since that is the safe side
    /// of a cap.
    fn written_at(&self) -> u32 {
        let seconds = match DateTime::parse_from_rfc3339(text_of(&self.timestamp)) {
            Ok(time) => time.timestamp(),
            Err(_) => clock::now().timestamp(),
        };
        seconds as u32
    }
}

/// A JSON string that is borrowed from its line. Inside an `Option`, serde would copy a bare `Cow`.
#[derive(Deserialize)]
pub(super) struct BorrowedText<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Returns a field's text, which is empty if the field is missing.
pub(super) fn text_of<'a>(field: &'a Option<BorrowedText>) -> &'a str {
    field.as_ref().map_or("", |text| &text.0)
}

/// A line that has one of the markers. Each field is an offset into the scanned text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MarkedLine {
    start: usize,
    marker: usize,
    end: usize,
}

/// What one read of a file keeps from each piece of text to the next.
pub(super) struct Scanner {
    /// A line is parsed only if it has one of these.
    markers: Vec<Finder<'static>>,
    shortcuts: ClaudeShortcuts,
    /// The index of each response in its transcript, by the response's key.
    response_indexes: PrehashedMap<usize>,
}

impl Scanner {
    /// Makes a scanner for a file of which these responses have been read already.
    pub fn new(path: &Path, responses: &[Response]) -> Self {
        let markers = if codex::is_rollout(path) {
            codex::LINE_MARKERS
        } else {
            claude::LINE_MARKERS
        };
        Self {
            markers: markers.iter().map(|marker| Finder::new(*marker)).collect(),
            shortcuts: ClaudeShortcuts::new(),
            response_indexes: responses.iter().map(Response::key).zip(0..).collect(),
        }
    }

    /// Adds the responses in some lines to the transcript.
    pub fn scan(&mut self, text: &[u8], transcript: &mut Transcript) {
        let lines: Vec<_> = self
            .marked_lines(text)
            .into_iter()
            .map(|line| (self.shortcuts.message_id(&text[line.start..line.end]), line))
            .collect();

        // Claude Code writes a response once for each of its blocks, and the last copy has the
        // final count. An earlier copy is read only if the later ones are cut off.
        for copies in lines.chunk_by(|(id, _), (next_id, _)| id.is_some() && id == next_id) {
            for (_, line) in copies.iter().rev() {
                let bytes = &text[line.start..line.end];
                if self.read_line(bytes, line.marker - line.start, transcript) {
                    break;
                }
            }
        }
    }

    /// Returns the lines that have a marker, in order, without looking at the other lines twice.
    fn marked_lines(&self, text: &[u8]) -> Vec<MarkedLine> {
        let mut lines = Vec::new();
        for finder in &self.markers {
            let mut from = 0;
            while let Some(offset) = finder.find(&text[from..]) {
                let marker = from + offset;
                let start = memrchr(b'\n', &text[from..marker]).map_or(from, |i| from + i + 1);
                let end = memchr(b'\n', &text[marker..]).map_or(text.len(), |i| marker + i + 1);
                lines.push(MarkedLine { start, marker, end });
                from = end;
            }
        }
        lines.sort_unstable();
        lines
    }

    /// Adds a line's response to the transcript, if it has one. Returns whether the line parsed.
    fn read_line(&mut self, line: &[u8], marker: usize, transcript: &mut Transcript) -> bool {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        let parsed = self
            .shortcuts
            .parse_without_content(line, marker)
            .or_else(|| serde_json::from_slice(line).ok());
        let Some(parsed) = parsed else {
            return false;
        };

        let at = parsed.written_at();
        let response = claude::read_response(&parsed, at, transcript)
            .or_else(|| codex::read_response(*parsed.payload?, at, transcript));
        // An API error is written as a response of no tokens.
        if let Some(response) = response
            && response.tokens != Tokens::default()
        {
            self.add(response, &mut transcript.responses);
        }
        true
    }

    /// Adds a response, or merges it into an earlier copy.
    fn add(&mut self, response: Response, responses: &mut Vec<Response>) {
        match self.response_indexes.entry(response.key()) {
            Entry::Occupied(index) => {
                let earlier = &mut responses[*index.get()];
                earlier.tokens = earlier.tokens.merge(response.tokens);
            }
            Entry::Vacant(index) => {
                index.insert(responses.len());
                responses.push(response);
            }
        }
    }
}
