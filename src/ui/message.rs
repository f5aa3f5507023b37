//! What comes to the console, and what it asks to have done.

use super::diff::Chunk;
use super::shown::Shown;
use crate::actions::check::{CheckReport, Trial};
use crate::actions::resume::Launch;
use crate::actions::start::Offer;
use crate::actions::{Consent, Done, Plan, Request};
use crate::model::{
    Board, Changes, Digest, DigestScope, Gate, History, Merge, ObjectId, Place, QuizStep,
    Rationale, RepoIndex, Run, RunId, Source,
};
use crate::pages::Row;
use crate::rules::filter::HistoryFilter;
use crate::rules::rollback::Line;
use crate::{Error, Result};
use crossterm::event::KeyEvent;
use ratatui::layout::Size;
use std::sync::Arc;

/// Replies name their question, so that one to an outdated question is dropped.
#[derive(Debug)]
pub enum Msg {
    Board(Shown),
    Key(KeyEvent),
    Paste(String),
    Resize(Size),
    Tick,
    Changes(Merge, Result<Changes>),
    Text(Source, Result<String>),
    Highlighted(ObjectId, Chunk, Vec<Row>),
    Line(u64, Arc<Run>, Merge, Result<Line>),
    Planned(u64, RepoIndex, Result<Box<Plan>>),
    Offered(u64, RepoIndex, Result<Box<Offer>>),
    Done(RepoIndex, Result<Done>),
    /// A run has been handed to its driver.
    Driving(RepoIndex, RunId, String),
    Tried(Trial, Result<CheckReport>),
    /// A plan went stale, and this is how things stand now. The operator's note is kept.
    Afresh(RepoIndex, Box<Plan>, Error, String),
    /// `None` where the operator has not begun one.
    Digest(RepoIndex, Option<Result<Digest>>),
    Change(ObjectId, Result<(Changes, Rationale)>),
    Recorded(QuizStep),
    History(Arc<History>),
    /// Whether there was a remote.
    Fetched(Result<bool>),
    Failed(Error),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    LoadChanges(RepoIndex, Merge),
    LoadText(Arc<Run>, Source),
    Highlight(ObjectId, Arc<Result<Changes>>, Chunk),
    LoadLine(u64, Arc<Board>, Arc<Run>, Merge),
    Prepare(u64, Arc<Board>, RepoIndex, Request),
    LoadOffer(u64, Arc<Board>, RepoIndex),
    LoadDigest {
        repo: RepoIndex,
        scope: DigestScope,
        begins: bool,
    },
    LoadChange(RepoIndex, ObjectId),
    LoadHistory(Arc<Board>, HistoryFilter),
    KeepDraft(RepoIndex, ObjectId, String),
    Record(RepoIndex, QuizStep),
    CarryOut(RepoIndex, Arc<Plan>, Consent),
    Try(RepoIndex, Trial),
    Launch(Launch),
    Edit(RepoIndex, Place, Source),
    Copy(String),
    Announce(Vec<Arc<Gate>>),
    Fetch(RepoIndex),
    Rescan,
    Suspend,
    Quit,
}
