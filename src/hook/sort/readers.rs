//! Recognises the commands that only read, and so may run even without a sandbox.

use super::is_option;
use super::patterns::{any_arg_matches, matches_pattern};
use super::shell::UNKNOWN;

/// These programs only read, whatever they are given. [`only_reads`] knows of others that may.
const READING_PROGRAMS: &str = "\
    ls|cat|head|tail|wc|grep|egrep|fgrep|pwd|echo|printf|true|false|:|test|[|which|type|stat|du|\
    df|diff|cmp|cut|tr|nl|basename|dirname|realpath|readlink|cd|sleep|uname|whoami|id|jq|column|\
    comm|tac|od|seq|sha256sum|md5sum";

/// Returns whether the command is known to write nothing and to run nothing else.
pub fn only_reads(program: &str, args: &[String]) -> bool {
    // An argument that only the shell knows could be any option.
    let has_unknown_arg = args.iter().any(|arg| arg.starts_with(UNKNOWN));
    let lacks = |pattern| !has_unknown_arg && !any_arg_matches(pattern, args);

    match (program, args) {
        ("find", _) => lacks("-exec*|-ok*|-delete|-fprint*|-fls"),
        ("rg", _) => lacks("--pre*|--hostname-bin*"),
        ("file", _) => lacks("-C*|--compile"),
        ("printf", _) => lacks("-v"),
        ("sort" | "tree", _) => {
            let may_name_output =
                |arg: &String| arg.is_empty() || (is_option(arg) && arg.contains('o'));
            !has_unknown_arg && !args.iter().any(may_name_output)
        }
        // A second operand is the file to write.
        ("uniq", _) => args.iter().filter(|arg| !is_option(arg)).count() <= 1,
        ("sed", [option, script, files @ ..]) => {
            option == "-n"
                && prints_line_range(script)
                && !files.iter().any(|file| file.starts_with(['-', UNKNOWN]))
        }
        _ => matches_pattern(READING_PROGRAMS, program),
    }
}

/// Recognises a `sed` script such as `10,20p`.
fn prints_line_range(script: &str) -> bool {
    script.strip_suffix('p').is_some_and(|range| {
        range
            .chars()
            .all(|c| c.is_ascii_digit() || matches!(c, ',' | '$'))
    })
}
