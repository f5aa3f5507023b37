//! `loopdeck audit` looks for weakened tests in a range of commits.

use std::process::ExitCode;

use clap::Args;

use super::output::{self, FormatFlag};
use super::{EXIT_CANNOT_TELL, json};
use crate::board::Project;
use crate::git::Repo;
use crate::kernel::launch::starting_point;
use crate::model::{Audit, ObjectId, count};
use crate::pages::{self, Page, Role, span};
use crate::{Error, Result};

#[derive(Args)]
pub struct AuditArgs {
    /// [default: from the base branch to HEAD]
    #[arg(value_name = "BASE..HEAD")]
    range: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(project: &Project, args: &AuditArgs) -> Result<ExitCode> {
    let audit = audit_range(project, args.range.as_deref().unwrap_or_default())?;
    if args.format.json {
        json::print(&audit)?;
    } else {
        output::print_page(&page(&audit))?;
    }

    Ok(if !audit.weakened.is_empty() {
        ExitCode::FAILURE
    } else if !audit.unread.is_empty() {
        EXIT_CANNOT_TELL.into()
    } else {
        ExitCode::SUCCESS
    })
}

/// As in a pull request, the change is what the head has done since it parted from the base. Either
/// end of the range may be left out.
fn audit_range(project: &Project, range: &str) -> Result<Audit> {
    let repo = project.location.open()?;
    let (base_name, head_name) = range
        .split_once("...")
        .or(range.split_once(".."))
        .unwrap_or((range, ""));
    let head = match head_name {
        "" => resolve(&repo, "HEAD")?,
        name => resolve(&repo, name)?,
    };
    let base = match base_name {
        "" => starting_point(&project.context()?, None).map(|(_name, commit)| commit)?,
        name => resolve(&repo, name)?,
    };

    let fork = repo.fork_point(&base, &head).unwrap_or(base);
    crate::audit::between(&repo, &project.settings()?.state_dirs, &fork, &head)
}

fn resolve(repo: &Repo, name: &str) -> Result<ObjectId> {
    repo.resolve_commit(name).ok_or_else(|| {
        Error::new(format!("there is no commit {name:?}")).hint("give a range such as main..HEAD")
    })
}

fn page(audit: &Audit) -> Page {
    let weakenings = match audit.weakened.len() {
        0 => "No weakened test".into(),
        number => count(number, "weakening"),
    };
    let mut summary = format!("{weakenings} in {}.", count(audit.files, "changed file"));
    if audit.files == 0 {
        summary += " Only commits are read, and not the edits since.";
    }

    let mut page = output::new_page();
    pages::audit::audit(&mut page, audit);
    page.gap();
    page.line([span(summary, Role::Text)]);
    page
}
