//! Tests of reading both vendors' transcripts, whole and as they grow.

use proptest::{prop_assert_eq, proptest};

use super::{CHUNK_BYTES, MAX_LINE_BYTES, Transcript, Usage};
use crate::testing::seeded_cases;

fn claude_line(id: u32, output: u32, content: &str) -> String {
    format!(
        r#"{{"cwd":"/a","sessionId":"s","message":{{"model":"m","id":"msg_{id}","content":[{content}],"stop_reason":null,"usage":{{"input_tokens":7,"output_tokens":{output},"iterations":[]}}}},"requestId":"r{id}","timestamp":"2027-01-02T09:00:00Z"}}"#
    ) + "\n"
}

/// Returns an awkward transcript, whose three responses have 10, 20 and 30 tokens of output.
fn claude_sample() -> String {
    let usage_in_input =
        r#"{"type":"tool_use","input":{"list":[1],"usage":{"output_tokens":999}}}"#;
    let usage_in_result = r#"{"message":{"content":[{"content":"\"usage\":{\"output_tokens\":999}"}]},"toolUseResult":{"usage":{"output_tokens":999}}}"#;
    let spaced_out = claude_line(3, 30, "")
        .replace("\":", "\": ")
        .replace('\n', "\r\n");
    [
        claude_line(1, 1, "\"é\""),
        claude_line(1, 10, ""),
        format!("{usage_in_result}\n\njunk\n"),
        claude_line(2, 20, usage_in_input),
        spaced_out,
        claude_line(1, 2, ""),
    ]
    .concat()
}

fn codex_usage(output: u32) -> String {
    format!(r#"{{"input_tokens":10,"cached_input_tokens":8,"output_tokens":{output}}}"#)
}

fn codex_total_line(total_output: u32, last_output: u32) -> String {
    format!(
        r#"{{"timestamp":"2027-01-02T09:00:00Z","payload":{{"info":{{"total_token_usage":{},"last_token_usage":{}}}}}}}"#,
        codex_usage(total_output),
        codex_usage(last_output)
    ) + "\n"
}

fn codex_record_line(output: u32) -> String {
    format!(
        r#"{{"timestamp":"2027-01-02T09:00:00Z","payload":{{"response_id":"a","model":"m","usage":{}}}}}"#,
        codex_usage(output)
    ) + "\n"
}

/// Writes a file piece by piece, reads it after each, and returns each response's output tokens.
fn output_tokens(file_name: &str, pieces: &[&[u8]]) -> Vec<u32> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(file_name);
    let mut transcript = Transcript::default();
    for count in 1..=pieces.len() {
        std::fs::write(&path, pieces[..count].concat()).unwrap();
        transcript.catch_up(&path).unwrap();
    }
    let responses = transcript.responses.iter();
    responses.map(|response| response.tokens.output).collect()
}

#[test]
fn each_response_counts_once_and_a_torn_line_spoils_nothing() {
    let too_long = format!(
        "{{\"a\":\"{}\"}}\n",
        "x".repeat(MAX_LINE_BYTES + CHUNK_BYTES)
    );
    let whole = claude_line(4, 40, "");
    let torn = &claude_line(4, 50, "")[..130];
    let text = format!("\u{feff}{}{too_long}{whole}{torn}", claude_sample());

    assert_eq!(
        output_tokens("s.jsonl", &[text.as_bytes()]),
        [10, 20, 30, 40]
    );
}

#[test]
fn a_rollout_is_read_by_its_records_or_else_by_its_totals() {
    let read = |lines: &[String]| output_tokens("rollout-a.jsonl", &[lines.concat().as_bytes()]);
    let only_totals = [
        codex_total_line(5, 5),
        codex_total_line(5, 5),
        codex_total_line(12, 7),
    ];

    assert_eq!(read(&only_totals), [5, 7]);
    assert_eq!(read(&[codex_record_line(5), codex_total_line(5, 5)]), [5]);
}

#[test]
fn codex_counts_cached_tokens_inside_its_input() {
    let usage: Usage = serde_json::from_str(&codex_usage(5)).unwrap();

    assert_eq!(usage.tokens().input, 2);
    assert_eq!(usage.tokens().cache_read, 8);
}

proptest! {
    #![proptest_config(seeded_cases(256))]

    #[test]
    fn reading_as_it_grows_gives_the_same_as_reading_it_whole(
        a in 0..1_000_usize,
        b in 0..1_000_usize,
    ) {
        let text = claude_sample().into_bytes();
        let first_cut = a.min(b).min(text.len());
        let second_cut = a.max(b).min(text.len());
        let pieces = [&text[..first_cut], &text[first_cut..second_cut], &text[second_cut..]];

        prop_assert_eq!(output_tokens("s.jsonl", &pieces), [10, 20, 30]);
    }
}
