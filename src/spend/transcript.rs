//! Reads the responses out of a Claude Code transcript or a Codex rollout, going on from where it
//! stopped last time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use memchr::memmem::{self, Finder};
use memchr::{memchr, memrchr};
use serde::{Deserialize, Serialize};

use super::{ByKey, key};
use crate::model::{one_line, truncate};

const CHUNK: usize = 128 << 10;
/// No response is this long. A longer line is a tool's result, and is passed over.
const LONGEST_LINE: usize = 8 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    /// Apart from the cached ones.
    pub input: u32,
    pub cache_read: u32,
    pub write_5m: u32,
    pub write_1h: u32,
    pub output: u32,
    pub searches: u16,
}

impl Tokens {
    /// A response is written several times as it grows, and a copy cut short has too few.
    pub fn or_more(self, other: Self) -> Self {
        let prompt = |own: &Self| {
            [own.input, own.cache_read, own.write_5m, own.write_1h]
                .map(u64::from)
                .iter()
                .sum::<u64>()
        };
        let fuller = if prompt(&other) > prompt(&self) {
            other
        } else {
            self
        };
        Self {
            output: self.output.max(other.output),
            searches: self.searches.max(other.searches),
            ..fuller
        }
    }
}

/// The `usage` object of either vendor.
#[derive(Debug, Default, Deserialize)]
pub struct Usage {
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
    cache_creation: Option<Writes>,
    server_tool_use: Option<Searches>,
    /// Codex counts these two inside `input_tokens`.
    cached_input_tokens: Option<u32>,
    cache_write_input_tokens: Option<u32>,
}

#[derive(Debug, Deserialize)]
struct Writes {
    ephemeral_1h_input_tokens: Option<u32>,
}

#[derive(Debug, Deserialize)]
struct Searches {
    web_search_requests: Option<u16>,
}

impl Usage {
    pub fn tokens(&self) -> Tokens {
        let count = |count: Option<u32>| count.unwrap_or(0);
        let (cached, written) = (
            count(self.cached_input_tokens),
            count(self.cache_write_input_tokens),
        );
        let write_1h = count(
            self.cache_creation
                .as_ref()
                .and_then(|writes| writes.ephemeral_1h_input_tokens),
        );
        Tokens {
            input: count(self.input_tokens)
                .saturating_sub(cached)
                .saturating_sub(written),
            cache_read: count(self.cache_read_input_tokens).max(cached),
            write_5m: count(self.cache_creation_input_tokens)
                .saturating_sub(write_1h)
                .max(written),
            write_1h,
            output: count(self.output_tokens),
            searches: self
                .server_tool_use
                .as_ref()
                .and_then(|own| own.web_search_requests)
                .unwrap_or(0),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Response {
    #[serde(with = "postcard::fixint::le")]
    pub id: u64,
    /// Of its request. Some servers give every response the same id.
    #[serde(with = "postcard::fixint::le")]
    pub request: u32,
    /// In Unix seconds.
    pub at: u32,
    pub tokens: Tokens,
    /// Positions among the transcript's names.
    pub model: u16,
    pub branch: u16,
}

impl Response {
    /// The same in every file that holds a copy of it.
    pub fn key(&self) -> u64 {
        self.id ^ u64::from(self.request)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    read: u64,
    pub session: String,
    pub folder: String,
    names: Vec<String>,
    pub responses: Vec<Response>,
    /// A rollout gives these once, for what follows.
    model: u16,
    branch: u16,
    has_records: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(borrow)]
    timestamp: Option<Cow<'a, str>>,
    #[serde(borrow)]
    message: Option<Message<'a>>,
    #[serde(borrow)]
    request_id: Option<Text<'a>>,
    #[serde(borrow)]
    session_id: Option<Text<'a>>,
    #[serde(borrow)]
    cwd: Option<Text<'a>>,
    #[serde(borrow)]
    git_branch: Option<Text<'a>>,
    payload: Option<Box<Payload>>,
}

/// Inside an `Option`, serde would copy a bare `Cow`.
#[derive(Deserialize, Default)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    id: Option<Text<'a>>,
    #[serde(borrow)]
    model: Option<Text<'a>>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Payload {
    id: Option<String>,
    cwd: Option<String>,
    git: Option<Checkout>,
    model: Option<String>,
    response_id: Option<String>,
    usage: Option<Usage>,
    info: Option<Counts>,
}

#[derive(Deserialize)]
struct Checkout {
    branch: Option<String>,
}

#[derive(Deserialize)]
struct Counts {
    total_token_usage: Usage,
    last_token_usage: Usage,
}

/// Finds the lines that are worth parsing, without looking at the others twice.
struct Scan {
    needles: Vec<Finder<'static>>,
    id: Finder<'static>,
    content: Finder<'static>,
    by_key: ByKey<usize>,
    spliced: Vec<u8>,
}

impl Transcript {
    pub fn name(&self, at: u16) -> &str {
        self.names.get(usize::from(at)).map_or("", String::as_str)
    }

    fn intern(&mut self, name: &str) -> u16 {
        if self.names.is_empty() {
            self.names.push(String::new());
        }
        let known = self.names.iter().rposition(|own| own == name);
        known
            .unwrap_or_else(|| (self.names.len(), self.names.push(name.into())).0)
            .try_into()
            .unwrap_or(0)
    }

    pub fn read_on(&mut self, path: &Path) -> std::io::Result<()> {
        self.read_on_with(path, |_| {})
    }

    /// `see` is shown all the new text too, in whole lines.
    pub fn read_on_with(&mut self, path: &Path, mut see: impl FnMut(&[u8])) -> std::io::Result<()> {
        // Opening a pipe would block.
        let meta = path.metadata()?;
        if !meta.is_file() || meta.len() == self.read {
            return Ok(());
        }
        if meta.len() < self.read {
            *self = Self::default();
        }
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.read))?;
        let needles: &[&str] = if is_rollout(path) {
            &["usage\"", "\"cwd\""]
        } else {
            &["\"usage\""]
        };
        let mut scan = Scan {
            needles: needles.iter().map(|needle| Finder::new(*needle)).collect(),
            id: Finder::new("\"id\":\"msg"),
            content: Finder::new("\"content\":["),
            by_key: self
                .responses
                .iter()
                .enumerate()
                .map(|(at, own)| (own.key(), at))
                .collect(),
            spliced: Vec::new(),
        };
        let (mut buffer, mut filled) =
            (vec![0; CHUNK.min((meta.len() - self.read) as usize + 1)], 0);
        loop {
            let count = file.read(&mut buffer[filled..])?;
            let whole =
                memrchr(b'\n', &buffer[filled..filled + count]).map_or(0, |at| filled + at + 1);
            filled += count;
            // A last line without its end may be whole, or may be read again once it is.
            let text = &buffer[..if count == 0 { filled } else { whole }];
            see(text);
            self.take_lines(text, &mut scan);
            if count == 0 {
                return Ok(());
            }
            let done = if whole == 0 && filled >= LONGEST_LINE {
                filled
            } else {
                whole
            };
            buffer.copy_within(done..filled, 0);
            (self.read, filled) = (self.read + done as u64, filled - done);
            if filled == buffer.len() {
                buffer.resize(filled * 2, 0);
            }
        }
    }

    fn take_lines(&mut self, text: &[u8], scan: &mut Scan) {
        let mut lines = Vec::new();
        for needle in &scan.needles {
            let mut from = 0;
            while let Some(at) = needle.find(&text[from..]).map(|at| from + at) {
                let start = memrchr(b'\n', &text[from..at]).map_or(from, |end| from + end + 1);
                from = memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1);
                lines.push((start, at, from));
            }
        }
        lines.sort_unstable();
        // Claude Code writes a response once for each of its blocks, and the last copy has the final count.
        let id = |scan: &Scan, (start, _, end): (usize, usize, usize)| {
            let line = &text[start..end];
            scan.id
                .find(&line[..line.len().min(1_000)])
                .and_then(|at| line[at + 6..].split(|byte| *byte == b'"').next())
        };
        let ids: Vec<_> = lines.iter().map(|line| id(scan, *line)).collect();
        let mut rest = &lines[..];
        for copies in ids.chunk_by(|a, b| a.is_some() && a == b) {
            let own;
            (own, rest) = rest.split_at(copies.len());
            // Only if that last copy is cut off does the one before it count.
            own.iter()
                .rev()
                .any(|(start, at, end)| self.take_line(&text[*start..*end], at - start, scan));
        }
    }

    /// Returns whether it could be read. The message's content is most of the line, and is cut out first.
    fn take_line(&mut self, line: &[u8], usage_at: usize, scan: &mut Scan) -> bool {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let head = &line[..usage_at.min(line.len())];
        let content = scan
            .content
            .find(head)
            .map(|at| at + scan.content.needle().len());
        let mut spliced = std::mem::take(&mut scan.spliced);
        spliced.clear();
        if let Some((start, end)) = content
            .zip(memrchr(b']', head))
            .filter(|(start, end)| start <= end)
        {
            spliced.extend_from_slice(&line[..start]);
            spliced.extend_from_slice(&line[end..]);
        }
        let has_usage = |own: &Line| {
            own.message
                .as_ref()
                .is_some_and(|message| message.usage.is_some())
        };
        let parsed = str::from_utf8(&spliced)
            .ok()
            .and_then(|text| serde_json::from_str(text).ok())
            .filter(has_usage)
            .or_else(|| serde_json::from_slice(line).ok());
        let is_read = parsed
            .map(|parsed| self.take(parsed, &mut scan.by_key))
            .is_some();
        scan.spliced = spliced;
        is_read
    }

    fn take(&mut self, line: Line, by_key: &mut ByKey<usize>) {
        let written = line
            .timestamp
            .and_then(|at| chrono::DateTime::parse_from_rfc3339(&at).ok());
        // One without a time counts as new, since that is the safe side of a cap.
        let at =
            written.map_or_else(|| crate::clock::now().timestamp(), |at| at.timestamp()) as u32;
        let response = match (line.message, line.payload) {
            (
                Some(Message {
                    id,
                    model,
                    usage: Some(usage),
                }),
                _,
            ) => {
                let (id, request) = (
                    id.unwrap_or(Text(format!("{at} {}", self.responses.len()).into()))
                        .0,
                    line.request_id.unwrap_or_default().0,
                );
                if self.folder.is_empty() {
                    (self.session, self.folder) = (
                        line.session_id.unwrap_or_default().0.into(),
                        line.cwd.unwrap_or_default().0.into(),
                    );
                }
                let (model, branch) = (
                    self.intern(&model.unwrap_or_default().0),
                    self.intern(&line.git_branch.unwrap_or_default().0),
                );
                Some(Response {
                    id: key(&[&id]),
                    request: key(&[&request]) as u32,
                    at,
                    tokens: usage.tokens(),
                    model,
                    branch,
                })
            }
            (_, Some(payload)) => self.in_rollout(*payload, at),
            _ => None,
        };
        // An API error is written as a response of no tokens.
        let Some(response) = response.filter(|response| response.tokens != Tokens::default())
        else {
            return;
        };
        let position = *by_key.entry(response.key()).or_insert(self.responses.len());
        match self.responses.get_mut(position) {
            Some(known) => known.tokens = known.tokens.or_more(response.tokens),
            None => self.responses.push(response),
        }
    }

    fn in_rollout(&mut self, payload: Payload, at: u32) -> Option<Response> {
        if let Some(folder) = payload.cwd.filter(|_| self.folder.is_empty()) {
            (self.session, self.folder) = (payload.id.unwrap_or_default(), folder);
            self.branch = self.intern(&payload.git.and_then(|git| git.branch).unwrap_or_default());
        }
        self.model = payload
            .model
            .map_or(self.model, |model| self.intern(&model));
        self.has_records |= payload.response_id.is_some();
        let (id, tokens) = match (payload.response_id.zip(payload.usage), payload.info) {
            (Some((id, usage)), _) => (id, usage.tokens()),
            // Older versions wrote only a running total, and wrote the same one again at will.
            (None, Some(counts)) if !self.has_records => (
                format!("{} {:?}", self.session, counts.total_token_usage.tokens()),
                counts.last_token_usage.tokens(),
            ),
            _ => return None,
        };
        let request = if self.has_records { at } else { 0 };
        Some(Response {
            id: key(&[&id]),
            request,
            at,
            tokens,
            model: self.model,
            branch: self.branch,
        })
    }
}

/// The last bytes of a file.
pub fn end_of(path: &Path) -> Vec<u8> {
    let read = || {
        let (mut file, mut end) = (File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(
            file.metadata()?.len().saturating_sub(2 * CHUNK as u64),
        ))?;
        file.read_to_end(&mut end).map(|_| end)
    };
    read().unwrap_or_default()
}

/// Whether the session's files have the usage of the response that made this tool call.
pub fn has_metered(transcript: &Path, tool_call: &str) -> bool {
    super::meter::files_of(transcript).iter().any(|path| {
        let end = end_of(path);
        // Codex writes the usage on a line of its own, after the calls. It gives a call in a script an id of its own.
        match memmem::rfind(&end, b"_call\"").filter(|_| is_rollout(path)) {
            Some(call) => memmem::find(&end[call..], b"usage\"").is_some(),
            None => memmem::rfind(&end, tool_call.as_bytes()).is_some(),
        }
    })
}

pub fn is_rollout(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"rollout"))
}

/// A tool call in a few words, such as `Bash cargo test`.
pub fn describe_tool(name: &str, input: &serde_json::Value) -> String {
    let telling = [
        "command",
        "cmd",
        "file_path",
        "path",
        "pattern",
        "url",
        "query",
        "description",
    ];
    let what = telling
        .into_iter()
        .find_map(|field| input[field].as_str())
        .or(input.as_str())
        .unwrap_or_default();
    truncate(&one_line(&format!("{name} {}", truncate(what, 1_000))), 200).into_owned()
}

/// The tool calls in one line of a transcript or a rollout, each with its input.
pub fn tool_calls(line: &[u8]) -> Vec<(String, serde_json::Value)> {
    let is_call = ["\"tool_use\"", "_call\""]
        .iter()
        .any(|mark| memmem::find(line, mark.as_bytes()).is_some());
    let Some(line) = is_call
        .then(|| serde_json::from_slice::<serde_json::Value>(line).ok())
        .flatten()
    else {
        return vec![];
    };
    let calls = line["message"]["content"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([&line["payload"]]);
    let call = |call: &serde_json::Value| {
        let arguments = call["arguments"]
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok());
        Some((
            call["name"].as_str()?.to_owned(),
            arguments.unwrap_or(call["input"].clone()),
        ))
    };
    calls.filter_map(call).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn line(id: u32, output: u32, content: &str) -> String {
        format!(
            r#"{{"cwd":"/a","sessionId":"s","message":{{"model":"m","id":"msg_{id}","content":[{content}],"stop_reason":null,"usage":{{"input_tokens":7,"output_tokens":{output},"iterations":[]}}}},"requestId":"r{id}","timestamp":"2027-01-02T09:00:00Z"}}"#
        ) + "\n"
    }

    fn outputs(name: &str, pieces: &[&[u8]]) -> Vec<u32> {
        let (folder, mut transcript) = (
            tempfile::tempdir().expect("a folder"),
            Transcript::default(),
        );
        let path = folder.path().join(name);
        for written in 1..=pieces.len() {
            std::fs::write(&path, pieces[..written].concat()).expect("written");
            transcript.read_on(&path).expect("read");
        }
        transcript
            .responses
            .iter()
            .map(|response| response.tokens.output)
            .collect()
    }

    fn sample() -> String {
        let nested = r#"{"type":"tool_use","input":{"list":[1],"usage":{"output_tokens":999}}}"#;
        let result = r#"{"message":{"content":[{"content":"\"usage\":{\"output_tokens\":999}"}]},"toolUseResult":{"usage":{"output_tokens":999}}}"#;
        let spaced = line(3, 30, "").replace("\":", "\": ").replace('\n', "\r\n");
        [
            line(1, 1, "\"é\""),
            line(1, 10, ""),
            format!("{result}\n\njunk\n"),
            line(2, 20, nested),
            spaced,
            line(1, 2, ""),
        ]
        .concat()
    }

    #[test]
    fn each_response_counts_once_and_a_torn_line_spoils_nothing() {
        let long = format!("{{\"a\":\"{}\"}}\n", "x".repeat(LONGEST_LINE + CHUNK));
        let text = format!(
            "\u{feff}{}{long}{}{}",
            sample(),
            line(4, 40, ""),
            &line(4, 50, "")[..130]
        );
        assert_eq!(outputs("s.jsonl", &[text.as_bytes()]), [10, 20, 30, 40]);
    }

    #[test]
    fn a_rollout_is_read_by_its_records_or_else_by_its_totals() {
        let usage = |output| {
            format!(r#"{{"input_tokens":10,"cached_input_tokens":8,"output_tokens":{output}}}"#)
        };
        let total = |total, last| {
            format!(
                r#"{{"timestamp":"2027-01-02T09:00:00Z","payload":{{"info":{{"total_token_usage":{},"last_token_usage":{}}}}}}}"#,
                usage(total),
                usage(last)
            ) + "\n"
        };
        let record = format!(
            r#"{{"timestamp":"2027-01-02T09:00:00Z","payload":{{"response_id":"a","model":"m","usage":{}}}}}"#,
            usage(5)
        ) + "\n";
        assert_eq!(
            outputs(
                "rollout-a.jsonl",
                &[[total(5, 5), total(5, 5), total(12, 7)].concat().as_bytes()]
            ),
            [5, 7]
        );
        assert_eq!(
            outputs("rollout-a.jsonl", &[(record + &total(5, 5)).as_bytes()]),
            [5]
        );
        let tokens = serde_json::from_str::<Usage>(&usage(5))
            .expect("usage")
            .tokens();
        assert_eq!((tokens.input, tokens.cache_read), (2, 8));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn reading_as_it_grows_gives_the_same_as_reading_it_whole(a in 0..1_000_usize, b in 0..1_000_usize) {
            let text = sample().into_bytes();
            let (first, second) = (a.min(b).min(text.len()), a.max(b).min(text.len()));
            prop_assert_eq!(outputs("s.jsonl", &[&text[..first], &text[first..second], &text[second..]]), [10, 20, 30]);
        }
    }
}
