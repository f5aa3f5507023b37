//! What a git command would do.

use super::shell::UNKNOWN;

pub enum Effect {
    Reads,
    /// In the repository that it runs in.
    Writes,
    Asks(&'static str),
    TouchesBase,
    Unclear,
}

const READING: &str = "status log diff show blame grep ls-files ls-tree cat-file rev-parse rev-list merge-base describe shortlog show-ref \
                       for-each-ref name-rev check-ignore diff-tree diff-index count-objects range-diff cherry whatchanged version help";
const WRITING: &str = "add am apply archive bisect branch bundle checkout cherry-pick clean clone commit commit-tree config fetch format-patch fsck gc \
                       hash-object init lfs ls-remote merge merge-file merge-tree mv notes read-tree rebase reflog remote reset restore revert rm \
                       sparse-checkout stash submodule subtree switch symbolic-ref tag update-index update-ref worktree write-tree";

/// The folders that its options name, its verb, and what follows that.
pub fn split(args: &[String]) -> (Vec<&str>, &[String]) {
    let (mut folders, mut rest) = (Vec::new(), args);
    while let [option, after @ ..] = rest
        && option.starts_with('-')
    {
        let (name, value) = option
            .split_once('=')
            .map_or((&**option, None), |(name, value)| (name, Some(value)));
        let takes_next = value.is_none()
            && matches!(
                name,
                "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace" | "--config-env"
            );
        if matches!(name, "-C" | "--git-dir" | "--work-tree") {
            folders.extend(value.or(after.first().map(String::as_str)));
        }
        rest = after.get(usize::from(takes_next)..).unwrap_or_default();
    }
    (folders, rest)
}

/// `is_on_base`: the base is what is checked out there.
pub fn effect(args: &[String], base: &[String], is_on_base: bool) -> Effect {
    let [verb, rest @ ..] = split(args).1 else {
        return Effect::Reads;
    };
    let has = |options: &[&str]| {
        rest.iter().any(|arg| {
            options
                .iter()
                .any(|option| arg == option || arg.starts_with(&format!("{option}=")))
        })
    };
    let operands: Vec<_> = rest
        .iter()
        .take_while(|arg| *arg != "--")
        .filter(|arg| !arg.starts_with('-'))
        .map(String::as_str)
        .collect();
    let is_base = |name: &&str| {
        base.iter()
            .any(|base| name.trim_start_matches("refs/heads/") == base)
            || name.starts_with("refs/loopdeck")
    };
    let lands_on_base = || {
        operands
            .iter()
            .any(|spec| spec.split_once(':').is_some_and(|(_, to)| is_base(&to)))
    };
    let is_configured = args[..args.len() - rest.len()].iter().any(|arg| {
        arg == "-c" || arg.starts_with("--config-env") || arg.starts_with("--exec-path")
    });
    let moves_head = "commit merge pull reset rebase cherry-pick revert am"
        .split(' ')
        .any(|own| own == verb);
    match (&**verb, &operands[..]) {
        ("push" | "send-pack", [".", ..]) | ("fetch" | "pull", _) if lands_on_base() => {
            Effect::TouchesBase
        }
        ("push" | "send-pack" | "send-email", _)
        | ("lfs" | "subtree", ["push", ..])
        | ("svn" | "p4", _) => Effect::Asks("pushes"),
        _ if moves_head && is_on_base => Effect::TouchesBase,
        ("merge", _) if has(&["--abort", "--quit"]) => Effect::Writes,
        ("merge" | "pull", _) => Effect::Asks("merges"),
        ("checkout" | "switch", [first, more @ ..])
            if is_base(first)
                && !has(&["--detach", "--"])
                && (more.is_empty() || has(&["-B", "-C"])) =>
        {
            Effect::TouchesBase
        }
        ("checkout" | "switch", []) if has(&["-"]) => Effect::Unclear,
        ("branch", [first, ..]) if is_base(first) && has(&["-f", "--force"]) => Effect::TouchesBase,
        ("branch", _)
            if operands.iter().any(is_base)
                && has(&["-d", "-D", "--delete", "-m", "-M", "--move", "-C"]) =>
        {
            Effect::TouchesBase
        }
        ("update-ref", [first, ..])
        | ("symbolic-ref", [_, first])
        | ("symbolic-ref", [first, _])
            if is_base(first) =>
        {
            Effect::TouchesBase
        }
        ("rebase", [.., _, last]) if is_base(last) && (!has(&["--onto"]) || operands.len() > 2) => {
            Effect::TouchesBase
        }
        ("worktree", ["add", _, name]) if is_base(name) && !has(&["--detach"]) => {
            Effect::TouchesBase
        }
        ("update-ref", _) if has(&["--stdin"]) => Effect::Unclear,
        ("checkout" | "switch" | "update-ref" | "symbolic-ref", [first, ..])
            if first.starts_with(UNKNOWN) =>
        {
            Effect::Unclear
        }
        // Settings can name any program for git to run.
        _ if args.iter().any(|arg| arg.starts_with("alias.")) => Effect::Unclear,
        _ if is_configured || has(&["--output", "--ext-diff", "-O", "--open-files-in-pager"]) => {
            written_or_unclear(verb)
        }
        ("branch" | "tag" | "remote" | "reflog", [])
            if !has(&[
                "-d",
                "-D",
                "-m",
                "-M",
                "-u",
                "--unset-upstream",
                "--edit-description",
            ]) =>
        {
            Effect::Reads
        }
        ("stash" | "worktree", ["list"]) => Effect::Reads,
        _ if READING.split(' ').any(|own| own == verb) => Effect::Reads,
        _ => written_or_unclear(verb),
    }
}

/// Any other verb may be an alias for a push.
fn written_or_unclear(verb: &str) -> Effect {
    if WRITING
        .split(' ')
        .chain(READING.split(' '))
        .any(|own| own == verb)
    {
        Effect::Writes
    } else {
        Effect::Unclear
    }
}

/// What it runs in turn, as in `git rebase --exec`.
pub fn runs_others(args: &[String]) -> bool {
    matches!(split(args).1, [verb, rest @ ..] if rest.iter().any(|arg| {
        matches!((&**verb, &**arg), ("rebase", "-x") | ("submodule", "foreach") | ("bisect", "run")) || arg.starts_with("--exec")
    }))
}

pub fn removes_ignored(args: &[String]) -> bool {
    let Some((verb, rest)) = split(args).1.split_first() else {
        return false;
    };
    let has = |letters: &[char]| {
        rest.iter()
            .any(|arg| arg.starts_with('-') && !arg.starts_with("--") && arg.contains(letters))
    };
    match &**verb {
        "clean" => has(&['x', 'X']) && !has(&['n']),
        "stash" => has(&['a']) || rest.iter().any(|arg| arg == "--all"),
        _ => false,
    }
}
