//! What a command does to the paths that it is given.

use std::path::Path;

use super::super::shell::UNKNOWN;
use super::{Sorted, ToolPolicy, resolve};
use crate::model::ApprovalClass;

/// Apart from options, and from the patterns of what to leave out.
fn operands(args: &[String]) -> Vec<&str> {
    let leaves_out = |arg: &str| {
        arg == "-x"
            || ["--exclude", "--ignore", "--extend-exclude"]
                .iter()
                .any(|own| arg.starts_with(own))
    };
    let is_pattern = |at: usize| {
        leaves_out(&args[at])
            || (at > 0 && leaves_out(&args[at - 1]) && !args[at - 1].contains('='))
    };
    let values = (0..args.len()).filter(|at| !is_pattern(*at)).map(|at| {
        args[at]
            .split_once('=')
            .map_or(&*args[at], |(_, value)| value)
    });
    values
        .filter(|arg| !arg.starts_with('-') && arg.len() < 4_096 && !arg.contains('\n'))
        .collect()
}

impl ToolPolicy<'_> {
    pub(super) fn by_operands(
        &self,
        name: &str,
        args: &[String],
        folder: &Path,
        only_reads: bool,
    ) -> Sorted {
        let has = |words: &[&str]| args.iter().any(|arg| words.contains(&arg.as_str()));
        let (all, roots) = (
            operands(args),
            args.iter().take_while(|arg| !arg.starts_with('-')).count(),
        );
        let sorted = all.iter().enumerate().map(|(at, arg)| {
            let (path, is_last) = (
                resolve(folder, arg.split(UNKNOWN).next().unwrap_or_default()),
                at + 1 == all.len(),
            );
            let removes = matches!(name, "rm" | "shred" | "rmdir") || (name == "mv" && !is_last);
            let deletes = (removes && name != "mv")
                || (name == "find" && at < roots && has(&["-delete", "rm"]));
            let is_source = matches!(name, "cp" | "rsync")
                && !is_last
                && !has(&["-t", "--remove-source-files"]);
            let holds = |inner: &Path| !arg.contains(UNKNOWN) && inner.starts_with(&path);
            let own = self.guard(&path, only_reads || is_source || name == "git");
            match () {
                () if (removes || deletes)
                    && self.is_outside(&path)
                    && self.private().iter().any(|own| own.starts_with(&path)) =>
                {
                    Sorted::forbidden("touch loopdeck's journal or settings")
                }
                () if removes
                    && [".claude", ".codex", ".compass"]
                        .iter()
                        .any(|own| path.ends_with(own)) =>
                {
                    Sorted::forbidden("change the settings that govern it")
                }
                () if removes && (holds(self.git_dir) || holds(self.worktree)) => {
                    Sorted::forbidden("remove its repository")
                }
                () if deletes && self.is_outside(&path) => own.or_worse(Sorted::asks(
                    ApprovalClass::Production,
                    "deletes outside the worktree",
                )),
                () => own,
            }
        });
        sorted.fold(Sorted::Reads, Sorted::or_worse)
    }
}
