//! Pushes a gate's exact commit, and opens a pull request through `gh` with the brief as its text.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use super::{Done, Note, RECORDED_WIDTH, Session, Work, gate, was_made};
use crate::board::Project;
use crate::git::program::{Git, REDIRECTS};
use crate::git::refs;
use crate::model::{Act, Changes, Gate, Merge, first_line, one_line, truncate};
use crate::pages::{Page, Role, brief, span};
use crate::{Error, Result, process};

const GH_LIMIT: Duration = Duration::from_secs(120);
/// GitHub takes 65,536 characters.
const LONGEST_BODY: usize = 60_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Preview {
    pub gate: Arc<Gate>,
    merge: Merge,
    remote: String,
    changes: Result<Changes>,
}

pub(super) fn plan(project: &Project, gate: &Arc<Gate>) -> Result<(String, Note, Work)> {
    let merge = gate
        .merge()
        .ok_or_else(|| Error::new(format!("{} is not at a merge gate", gate.name())))?;
    if gate.is_in_review() {
        let link = gate
            .proposal
            .as_ref()
            .and_then(|made| made.link.as_ref())
            .map(|link| format!(" at {link}"));
        return Err(Error::new(format!(
            "{} is in review{}",
            merge.branch,
            link.unwrap_or_default()
        ))
        .hint("merge it there, and the gate closes after the next fetch"));
    }
    let remote = remote(&*project.location.open()?, &merge.base)?;
    which::which_global("gh").map_err(|_| {
        Error::new("gh is not on PATH").hint("install GitHub's CLI, and run `gh auth login`")
    })?;
    let question = format!(
        "Push {} at {} to {remote}, and open a pull request into {}?",
        merge.branch,
        merge.tip.short(),
        merge.base
    );
    let preview = Preview {
        gate: gate.clone(),
        merge: merge.clone(),
        remote,
        changes: project.changes(merge),
    };
    Ok((question, Note::NotAsked, Work::Propose(preview.into())))
}

/// Where git itself would push, else where the base comes from, else `origin`, else the only one.
fn remote(repo: &git2::Repository, base: &str) -> Result<String> {
    let (config, names) = (repo.config()?, repo.remotes()?);
    let all: Vec<_> = names
        .iter_bytes()
        .map(|name| String::from_utf8_lossy(name).into_owned())
        .collect();
    let set = ["remote.pushDefault", &format!("branch.{base}.remote")]
        .map(|key| config.get_string(key).ok());
    let mut wanted = set
        .into_iter()
        .flatten()
        .chain(["origin".into()])
        .chain(all.first().filter(|_| all.len() == 1).cloned());
    wanted.find(|name| all.contains(name)).ok_or_else(|| {
        Error::new("there is no remote to push to")
            .hint("add one with `git remote add origin URL`, or set remote.pushDefault")
    })
}

impl Preview {
    pub(super) fn page(&self, page: &mut Page) {
        page.line([span(
            format!(
                "The brief below becomes its text, for all who can read {}.",
                self.remote
            ),
            Role::Warn,
        )]);
        page.gap();
        self.brief(page);
    }

    fn brief(&self, page: &mut Page) {
        // What it said of the pull request would be out of date on the pull request.
        let mut gate = Gate {
            proposal: None,
            ..Gate::clone(&self.gate)
        };
        if let Some(home) = std::env::home_dir().filter(|home| home.parent().is_some()) {
            let outputs = gate
                .evidence
                .checks
                .iter_mut()
                .map(|own| &mut own.exit.output);
            outputs.for_each(|output| *output = output.replace(&*home.to_string_lossy(), "~"));
        }
        brief::brief(page, &gate, Some(&self.changes), crate::clock::now());
    }

    fn title(&self) -> String {
        let task = self
            .gate
            .runs
            .iter()
            .filter_map(|run| run.drive())
            .map(|drive| first_line(&drive.spec.task));
        truncate(
            &one_line(
                task.into_iter()
                    .find(|task| !task.is_empty())
                    .unwrap_or(&self.merge.branch),
            ),
            120,
        )
        .into_owned()
    }

    /// In a fence, a run's words mention nobody, close no issue and load no image.
    fn body(&self, note: &str) -> String {
        let mut page = Page::new(RECORDED_WIDTH);
        self.brief(&mut page);
        let text = truncate(&page.to_string(), LONGEST_BODY).into_owned();
        let fence = "`".repeat(
            text.split(|c| c != '`')
                .map(str::len)
                .max()
                .unwrap_or(0)
                .max(2)
                + 1,
        );
        format!("{note}\n\n{fence}text\n{}\n{fence}\n", text.trim_end())
            .trim_start()
            .into()
    }

    /// Returns the pull request's address. One that is open already gets the new brief.
    fn open(&self, session: &Session) -> Result<Option<String>> {
        let (
            root,
            Merge {
                branch, tip, base, ..
            },
        ) = (&session.project.location.root, &self.merge);
        let refspec = format!("{tip}:{}", refs::local_ref(branch));
        let pushed = Git::at(root)
            .args(["push", "--no-follow-tags", "--", &self.remote, &refspec])
            .run();
        pushed.map_err(|error| {
            Error::new(format!("the push failed\n{}", error.cause))
                .hint("no pull request was opened")
        })?;
        let gh = |args: &[&str]| {
            let mut body = tempfile::tempfile()?;
            body.write_all(self.body(session.note).as_bytes())
                .and_then(|()| body.rewind())?;
            let mut command = Command::new("gh");
            REDIRECTS
                .iter()
                .fold(&mut command, |command, name| command.env_remove(name));
            process::run(
                command
                    .current_dir(root)
                    .arg("pr")
                    .args(args)
                    .arg("--body-file=-")
                    .stdin(body),
                GH_LIMIT,
            )
        };
        let link = |said: &[u8]| {
            String::from_utf8_lossy(said)
                .split_whitespace()
                .rfind(|word| word.contains("://"))
                .map(one_line)
        };
        let made = gh(&[
            "create",
            &format!("--head={branch}"),
            &format!("--base={base}"),
            &format!("--title={}", self.title()),
        ])?;
        let existing = link(&made.stderr).filter(|link| {
            link.starts_with("http") && made.last_lines().contains("already exists")
        });
        let last = existing
            .as_ref()
            .map_or(Ok(made), |link| gh(&["edit", link]))?;
        match last.status.success() {
            true => Ok(existing.or(link(&last.stdout))),
            false => Err(Error::new(format!(
                "the branch was pushed, and then gh failed\n{}",
                last.last_lines()
            ))
            .hint("put that right, and try again")),
        }
    }
}

pub(super) fn carry_out(session: &Session, preview: &Preview) -> Result<Done> {
    gate::recheck(session, &preview.gate)?;
    let decision = gate::decision(
        session,
        &preview.gate,
        Act::Propose {
            remote: preview.remote.clone(),
        },
    );
    let mut link = None;
    let open = || preview.open(session).inspect(|made| link = made.clone());
    session
        .writer
        .record(&decision, open, was_made(&session.repo))?;
    Ok(format!(
        "{} is in review{}",
        preview.merge.branch,
        link.map_or(".".into(), |link| format!(": {link}"))
    )
    .into())
}
