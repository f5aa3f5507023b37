//! Judges an HTTP request by its method and by where it goes.

use super::patterns::{any_arg_matches, is_listed, matches_pattern, matches_rule};
use super::risk::Risk;
use super::shell::{SimpleCommand, UNKNOWN};
use super::wrappers::is_wrapper;
use super::{is_option, program_name};

const CLIENTS: &str = "curl|wget|http|https|xh";
const LOOPBACK_HOSTS: &str = "localhost|*.localhost|127.0.0.1|0.0.0.0";

const CURL_BODY_OPTIONS: &str = "--data*|--json|--form*|--upload-file";

/// These take no value, so another short option may follow them in a group, as in `-sSX`.
const CURL_FLAGS: [char; 7] = ['s', 'S', 'f', 'L', 'k', 'i', 'v'];
const WGET_BODY_OPTIONS: &str = "--post-*|--body-*";
const FORGE_BODY_OPTIONS: &str = "-f*|-F*|--field*|--raw-field*|--input*";

pub fn is_client(program: &str) -> bool {
    matches_pattern(CLIENTS, program)
}

/// Returns whether the command, or one that it wraps, fetches from another machine.
pub fn downloads(words: &[String]) -> bool {
    let Some(client) = words.iter().position(|word| is_client(program_name(word))) else {
        return false;
    };
    (client == 0 || is_wrapper(program_name(&words[0])))
        && !stays_on_this_machine(&words[client + 1..])
}

/// Returns the names that a download may be saved under: any that it is given, and its address's.
pub fn saved_names(download: &SimpleCommand) -> impl Iterator<Item = &str> {
    let arguments = download.words.iter().skip(1);
    arguments
        .chain(&download.output_files)
        .filter(|word| !is_option(word) && !word.contains(UNKNOWN))
        .map(|word| program_name(word))
        .filter(|name| !is_client(name))
}

pub fn risk_of_request(program: &str, args: &[String]) -> Option<Risk> {
    let is_forge_call = matches_rule("gh|glab api", program, args);
    if !is_forge_call && (!is_client(program) || stays_on_this_machine(args)) {
        return None;
    }

    let has_body = match program {
        "curl" => {
            let has_short_body_option = args
                .iter()
                .filter_map(|arg| after_flags(arg))
                .any(|options| options.starts_with(['d', 'F', 'T']));
            (has_short_body_option || any_arg_matches(CURL_BODY_OPTIONS, args))
                && !any_arg_matches("-G|--get", args)
        }
        "wget" => any_arg_matches(WGET_BODY_OPTIONS, args),
        _ if is_forge_call => any_arg_matches(FORGE_BODY_OPTIONS, args) && !is_graphql_query(args),
        // HTTPie sends each `name=value` in the body.
        _ => args.iter().any(|arg| {
            !is_option(arg) && arg.contains('=') && !arg.contains("==") && !arg.contains('?')
        }),
    };
    let changes = match method(args) {
        Some(method) if method.eq_ignore_ascii_case("DELETE") => return Some(Risk::DeletesLive),
        Some(method) => !matches_pattern("GET|HEAD|OPTIONS", method),
        None => has_body,
    };
    changes.then_some(if is_forge_call {
        Risk::ChangesForge
    } else {
        Risk::SendsData
    })
}

/// Returns the rest of a group of short options, from the first that may take a value.
fn after_flags(arg: &str) -> Option<&str> {
    Some(arg.strip_prefix('-')?.trim_start_matches(CURL_FLAGS))
}

/// Finds the method in `-X PUT`, `-sXPUT`, `--request=PUT` or HTTPie's bare `PUT`.
fn method(args: &[String]) -> Option<&str> {
    for (index, arg) in args.iter().enumerate() {
        let next = args.get(index + 1).map(String::as_str);
        if let Some(("--request" | "--method", method)) = arg.split_once('=') {
            return Some(method);
        }
        if is_listed("--request|--method", arg) {
            return next;
        }
        if let Some(method) = after_flags(arg).and_then(|options| options.strip_prefix('X')) {
            return if method.is_empty() {
                next
            } else {
                Some(method)
            };
        }
    }
    args.iter()
        .find(|arg| !is_option(arg))
        .map(String::as_str)
        .filter(|operand| matches_pattern("POST|PUT|PATCH|DELETE", operand))
}

/// A GraphQL query is sent in a body, and yet only reads.
fn is_graphql_query(args: &[String]) -> bool {
    any_arg_matches("graphql", args)
        && any_arg_matches("query=query*|query={*|query=\n*", args)
        && !any_arg_matches("*mutation*", args)
}

/// Returns whether there is an address, and every address is this machine's.
fn stays_on_this_machine(args: &[String]) -> bool {
    let mut has_local_address = false;
    for arg in args {
        let after_scheme = arg
            .strip_prefix("http://")
            .or_else(|| arg.strip_prefix("https://"));
        if is_loopback(after_scheme.unwrap_or(arg)) {
            has_local_address = true;
        } else if after_scheme.is_some() {
            return false;
        }
    }
    has_local_address
}

fn is_loopback(address: &str) -> bool {
    let authority = address.split(['/', '?', '#']).next().unwrap_or_default();
    let host_and_port = authority.rsplit('@').next().unwrap_or_default();
    let host = host_and_port.split(':').next().unwrap_or_default();
    // HTTPie takes `:3000` for `localhost:3000`.
    host_and_port.starts_with(':')
        || host_and_port.starts_with("[::1]")
        || matches_pattern(LOOPBACK_HOSTS, host)
}
