//! `loopdeck audit`

use std::io::Write;
use std::process::ExitCode;

use super::json;
use crate::board::Project;
use crate::git::{self, audit::audit};
use crate::kernel::launch::starting_point;
use crate::model::count;
use crate::pages::{self, Page, Role, span};
use crate::{Error, Result};

/// As in a pull request, the change is what the second has done since it parted from the first.
pub fn run(project: &Project, range: Option<&str>, as_json: bool) -> Result<ExitCode> {
    let (repo, range) = (project.location.open()?, range.unwrap_or_default());
    let (base, head) = range
        .split_once("...")
        .or(range.split_once(".."))
        .unwrap_or((range, ""));
    let commit = |name: &str| {
        let found = repo
            .revparse_single(name)
            .and_then(|object| object.peel_to_commit());
        found.map_err(|_| {
            Error::new(format!("there is no commit {name:?}"))
                .hint("give a range such as main..HEAD")
        })
    };
    let head = commit(if head.is_empty() { "HEAD" } else { head })?;
    let base = if base.is_empty() {
        git::commit(&repo, &starting_point(&project.context()?, None)?.1)?
    } else {
        commit(base)?
    };
    let fork = repo
        .merge_base(base.id(), head.id())
        .and_then(|fork| repo.find_commit(fork))
        .unwrap_or(base);
    let found = audit(
        &repo,
        &project.settings()?.state_dirs,
        &fork.tree()?,
        &head.tree()?,
    )?;
    if as_json {
        json::print(&found)?;
    } else {
        let mut page = Page::new(super::width());
        pages::audit::audit(&mut page, &found);
        page.gap();
        let sum = if found.weakened.is_empty() {
            "No weakened test".into()
        } else {
            count(found.weakened.len(), "weakening")
        };
        let unread = if found.files == 0 {
            " Only commits are read, and not the edits since."
        } else {
            ""
        };
        page.line([span(
            format!("{sum} in {}.{unread}", count(found.files, "changed file")),
            Role::Text,
        )]);
        super::print(|out| write!(out, "{page}"))?;
    }
    Ok(match (found.weakened.is_empty(), found.unread.is_empty()) {
        (false, _) => 1.into(),
        (true, false) => 2.into(),
        (true, true) => ExitCode::SUCCESS,
    })
}
