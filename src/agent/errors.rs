//! Tells from an agent's error whether its server failed, its account was refused or its limit is
//! reached. A number counts as an HTTP status only where the words around it say so.

use crate::model::{Failure, FailureCause, FailureClass, Time, one_line, truncate};

pub(super) const BAD_REQUEST: u64 = 400;
pub(super) const UNAUTHORIZED: u64 = 401;
const FORBIDDEN: u64 = 403;
const REQUEST_TIMEOUT: u64 = 408;
const TOO_MANY_REQUESTS: u64 = 429;
pub(super) const SERVER_ERROR: u64 = 500;
const OVERLOADED: u64 = 529;
const HTTP_ERRORS: std::ops::Range<u64> = 400..600;

/// `EX_TEMPFAIL` of `sysexits.h`, by which a program asks to be tried again later.
const TEMPORARY_FAILURE: i32 = 75;

/// A program says why it gave up in this many last lines. Earlier ones are about its work.
const LAST_LINES: usize = 3;

/// A failure quotes this much of the agent's message.
const MAX_MESSAGE_BYTES: usize = 600;

const FULL_CONTEXT_PHRASES: [&str; 3] = ["is too long", "too_long", "context window"];

const LOGIN_PHRASES: [&str; 5] = [
    "/login",
    "not logged in",
    "api key",
    "missing environment variable",
    "sign in again",
];

const NO_CREDIT_PHRASES: [&str; 4] = [
    "credit balance",
    "out of credits",
    "quota exceeded",
    "insufficient_quota",
];

/// What the agents, and the common HTTP libraries, say of a server that fails or cannot be reached.
const OUTAGE_PHRASES: [&str; 38] = [
    "at capacity",
    "capacity is unavailable",
    "experiencing high demand",
    "overloaded",
    "too many requests",
    "500 internal",
    "server error",
    "internalservererror",
    "bad gateway",
    "service unavailable",
    "serviceunavailable",
    "gateway timeout",
    "empty or malformed response",
    "stream disconnected",
    "error sending request",
    "request timed out",
    "socket hang up",
    "fetch failed",
    "unable to connect",
    "failed to connect",
    "connection error",
    "connectionerror",
    "connection failed",
    "connection refused",
    "connection reset",
    "connection closed",
    "connection timed out",
    "connection lost",
    "lost connection",
    "network error",
    "network is unreachable",
    "could not resolve host",
    "failure in name resolution",
    "econnrefused",
    "econnreset",
    "etimedout",
    "getaddrinfo",
    "eai_again",
];

/// Codex words a response that the model itself has cut short as a lost stream.
const CUT_BY_MODEL: &str = "incomplete response returned";

/// An HTTP status follows one of these runs of words.
const WORDS_BEFORE_STATUS: [&[&str]; 9] = [
    &["status"],
    &["status", "code"],
    &["statuscode"],
    &["http"],
    &["http", "1", "1"],
    &["http", "error"],
    &["api", "error"],
    &["error", "code"],
    &["returned", "error"],
];

/// A line with one of these words is a test's complaint, whatever status it names.
const WORDS_OF_TESTS: [&str; 3] = ["expected", "assert", "assertionerror"];

/// Works out the protocol's class for an error of the model's API. `resets_at` is when the agent
/// last said that a usage limit lifts, which matters only if that limit is what ended the call.
pub(super) fn classify(status: Option<u64>, message: &str, resets_at: Option<Time>) -> Failure {
    let lower_case = message.to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower_case.contains(phrase));
    let failure = |class, summary: &str| Failure::new(class, quote(summary, message));
    let is_throttled = status == Some(TOO_MANY_REQUESTS);
    let is_lost = status.is_none() && says(&OUTAGE_PHRASES) && !says(&[CUT_BY_MODEL]);
    let may_be_at_limit = is_throttled || (status.is_none() && !is_lost);

    if status.is_some_and(is_servers_fault) {
        outage(status, message)
    } else if says(&FULL_CONTEXT_PHRASES) {
        failure(FailureClass::ContextOverflow, "its context is full")
    } else if says(&["usage limit"]) || (resets_at.is_some() && may_be_at_limit) {
        Failure {
            resets_at,
            ..failure(FailureClass::RateLimit, "its usage limit is reached")
        }
    } else if says(&NO_CREDIT_PHRASES)
        || (says(&LOGIN_PHRASES) && !is_throttled)
        || matches!(status, Some(UNAUTHORIZED..=FORBIDDEN))
    {
        failure(FailureClass::Permission, "its login or account was refused")
    } else if is_throttled || is_lost {
        outage(status, message)
    } else {
        failure(FailureClass::Tool, "the agent failed")
    }
}

/// Returns the outage that made a command agent exit with this code and no answer, if one did.
pub fn outage_of_command(exit_code: i32, output: &str) -> Option<Failure> {
    let lines = output.lines().rev().filter(|line| !line.trim().is_empty());
    let mut last_lines = lines.take(LAST_LINES);
    if exit_code == TEMPORARY_FAILURE {
        let message = last_lines.next().unwrap_or("it asked to be tried later");
        return Some(outage(None, message));
    }
    last_lines
        .filter(|line| !words(line).any(|word| WORDS_OF_TESTS.contains(&word.as_str())))
        .map(|line| classify(status_in(line), line, None))
        .find(Failure::is_outage)
}

/// Finds the first HTTP status of an error in a message, as in `unexpected status 503`.
pub(super) fn status_in(message: &str) -> Option<u64> {
    let words: Vec<_> = words(message).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    words.iter().enumerate().find_map(|(index, word)| {
        let status = word.parse().ok().filter(|n| HTTP_ERRORS.contains(n))?;
        let mut leads = WORDS_BEFORE_STATUS.iter();
        // In `error: 503 files differ`, the number counts something.
        let is_whole_error = words[..index].ends_with(&["error"]) && index + 1 == words.len();
        (is_whole_error || leads.any(|lead| words[..index].ends_with(lead))).then_some(status)
    })
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_ascii_lowercase)
}

fn is_servers_fault(status: u64) -> bool {
    status >= SERVER_ERROR || status == REQUEST_TIMEOUT
}

pub(super) fn outage(status: Option<u64>, message: &str) -> Failure {
    let (class, summary) = match status {
        Some(TOO_MANY_REQUESTS | OVERLOADED) => (FailureClass::RateLimit, "its server is too busy"),
        _ => (FailureClass::Tool, "its server is unavailable"),
    };
    Failure {
        cause: Some(FailureCause::Outage),
        ..Failure::new(class, quote(summary, message))
    }
}

fn quote(summary: &str, message: &str) -> String {
    let message = one_line(message);
    format!("{summary}: {}", truncate(&message, MAX_MESSAGE_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_a_status_only_where_the_words_say_so() {
        for (message, status) in [
            ("unexpected status 502 Bad Gateway: line 429", Some(502)),
            ("exceeded retry limit, last status: 429 Too Many", Some(429)),
            ("request 401 failed with HTTP/1.1 503", Some(503)),
            ("Error code: 529 - {'type': 'error'}", Some(529)),
            ("Error: 503", Some(503)),
            ("error: 503 files differ", None),
            ("syntax error at line 429", None),
            ("expected 401 items", None),
            ("request id: req_500_403", None),
            ("url: http://127.0.0.1:429/v1", None),
            ("exit status 1 after 500 ms", None),
        ] {
            assert_eq!(status_in(message), status, "{message}");
        }
    }

    #[test]
    fn only_a_usage_limit_has_a_reset_time() {
        let reset = Some(Time::UNIX_EPOCH);
        for (status, message, resets_at) in [
            (Some(429), "You've hit your limit", reset),
            (None, "You've hit your limit", reset),
            (Some(500), "the usage limit service is down", None),
            (Some(400), "Prompt is too long", None),
            (Some(401), "no", None),
            (None, "Connection error.", None),
        ] {
            let failure = classify(status, message, reset);
            assert_eq!(failure.resets_at, resets_at, "{message}");
        }
    }

    #[test]
    fn a_status_outweighs_the_words() {
        for (status, message, is_outage) in [
            (504, "the api key service took too long", true),
            (429, "too many requests for this API key", true),
            (429, "Quota exceeded", false),
            (400, "the tool said: connection refused", false),
        ] {
            let failure = classify(Some(status), message, None);
            assert_eq!(failure.is_outage(), is_outage, "{message}");
        }
    }

    #[test]
    fn a_command_agent_shows_an_outage_by_its_last_words_or_its_exit_code() {
        for (code, output, is_outage) in [
            (1, "working\nAPI Error: 500 {\"type\":\"error\"}\n\n", true),
            (1, "openai.APIConnectionError: Connection error.", true),
            (22, "curl: (22) The requested URL returned error: 503", true),
            (1, "Selected model is at capacity.\nGiving up.", true),
            (1, "Error: 500 Internal", true),
            (1, "429 Too Many Requests", true),
            (75, "", true),
            (1, "SyntaxError at line 503", false),
            (1, "AssertionError: expected status 500, got 200", false),
            (1, "HTTP 401 Unauthorized", false),
            (
                1,
                "connection refused\nstarted it\nran the tests\npanic",
                false,
            ),
        ] {
            let outage = outage_of_command(code, output);
            assert_eq!(outage.is_some(), is_outage, "{output}");
        }
    }
}
