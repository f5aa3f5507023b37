//! Makes a command of several lines fail if any of its lines does.

/// `set -e` overlooks a failure before `&&` and one behind `!`, so this follows each line too.
const STOP_AT_FAILURE: &str =
    "loopdeck_status=$?; [ $loopdeck_status = 0 ] || exit $loopdeck_status\n";

/// Returns the text for `sh -c`. A single line stays as it is.
pub(super) fn for_shell(command: &str) -> String {
    let command = command.replace("\r\n", "\n");
    if !command.trim().contains('\n') {
        return command;
    }
    let mut script = "set -e\n".to_owned();
    let mut copied_up_to = 0;
    for line_end in ends_of_lines(&command) {
        script += &command[copied_up_to..line_end];
        script += STOP_AT_FAILURE;
        copied_up_to = line_end;
    }
    script + &command[copied_up_to..]
}

/// The places just after the line breaks that lie between two whole commands. A break inside a
/// loop, a quote or a here-document is none of them.
fn ends_of_lines(command: &str) -> Vec<usize> {
    let mut parser = tree_sitter::Parser::new();
    let language = parser.set_language(&tree_sitter_bash::LANGUAGE.into());
    let parsed = language.ok().and_then(|()| parser.parse(command, None));
    let Some(tree) = parsed.filter(|tree| !tree.root_node().has_error()) else {
        return Vec::new();
    };

    let root = tree.root_node();
    let parts: Vec<_> = root.children(&mut root.walk()).collect();
    let mut ends = Vec::new();
    for pair in parts.windows(2) {
        let gap_start = pair[0].end_byte();
        let gap = command
            .get(gap_start..pair[1].start_byte())
            .unwrap_or_default();
        if let Some(line_break) = gap.find('\n').filter(|_| !gap.contains('\\')) {
            ends.push(gap_start + line_break + 1);
        }
    }
    ends
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn passes(command: &str) -> bool {
        let shell = Command::new("sh")
            .args(["-c", &for_shell(command)])
            .output();
        shell.unwrap().status.success()
    }

    #[test]
    fn any_failing_line_fails_the_command() {
        for command in [
            "false\ntrue",
            "false && true\ntrue",
            "! true\n\n# a remark\ntrue",
            "false # a remark\r\ntrue\r\n",
            "for word in a b; do\n  false\n  true\ndone\ntrue",
            "cat <<EOF >/dev/null && false && true\ntext\nEOF\ntrue",
        ] {
            assert!(!passes(command), "{command}");
        }
    }

    #[test]
    fn a_command_that_goes_over_several_lines_stays_whole() {
        for command in [
            "false; true",
            "false ||\n  true\ntrue",
            "test a \\\n  = a\ntrue",
            "if false; then\n  false\nfi\ntrue",
            "test \"$(cat <<EOF\none\nEOF\n)\" = one\ntest 'a\nb' = 'a\nb'",
            "word=a\ncd /\ntest $word$PWD = a/\r\n",
        ] {
            assert!(passes(command), "{command}");
        }
    }
}
