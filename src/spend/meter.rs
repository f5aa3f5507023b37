//! Meters one agent call, and puts each response in the day's ledger as soon as it is seen.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::key;
use super::ledger::{Ledger, Row};
use super::prices::Prices;
use super::transcript::{Tokens, Transcript};
use crate::Result;
use crate::config::Config;
use crate::model::Spent;

struct Seen {
    model: String,
    tokens: Tokens,
    at: i64,
    spent: Spent,
}

pub struct Meter<'a> {
    prices: Prices<'a>,
    ledger: Ledger,
    repo: String,
    run: String,
    /// Tells this call's rows from any other's, and stays the same if it is metered again after a kill.
    call: String,
    pub session: String,
    seen: HashMap<u64, Seen>,
    transcripts: HashMap<PathBuf, Transcript>,
}

/// A session's transcript, and those of its subagents.
pub fn files_of(transcript: &Path) -> Vec<PathBuf> {
    let subagents = std::fs::read_dir(transcript.with_extension("").join("subagents"))
        .into_iter()
        .flatten()
        .flatten();
    let subagents = subagents
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "jsonl"));
    [transcript.to_owned()]
        .into_iter()
        .chain(subagents)
        .collect()
}

impl<'a> Meter<'a> {
    pub fn new(config: &'a Config, repo: &Path, run: &str, call: &str) -> Self {
        Self {
            prices: Prices::new(&config.settings.prices),
            ledger: Ledger::new(&config.state_dir),
            repo: repo
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            run: run.into(),
            call: call.into(),
            session: String::new(),
            seen: HashMap::new(),
            transcripts: HashMap::new(),
        }
    }

    pub fn responses(&self) -> usize {
        self.seen.len()
    }

    pub fn spent(&self) -> Spent {
        self.seen.values().map(|seen| seen.spent).sum()
    }

    /// `model` may be empty for a response that has been seen before.
    pub fn take(&mut self, id: u64, model: &str, tokens: Tokens, at: i64) -> Result<()> {
        let known = self.seen.get(&id);
        let (model, at) = known.map_or((model.to_owned(), at), |known| {
            (known.model.clone(), known.at)
        });
        let before = known.map(|known| known.tokens).unwrap_or_default();
        let tokens = before.or_more(tokens);
        if tokens == before {
            return Ok(());
        }
        let spent = self.prices.of(&model).spent(&tokens, at);
        self.enter(
            id,
            Seen {
                model,
                tokens,
                at,
                spent,
            },
        )
    }

    fn enter(&mut self, id: u64, seen: Seen) -> Result<()> {
        let (
            key,
            Self {
                session, repo, run, ..
            },
        ) = (key(&[&self.call]) ^ id, &*self);
        self.ledger.append(&[Row {
            key,
            id,
            at: seen.at,
            spent: seen.spent,
            model: &seen.model,
            session,
            repo,
            run,
        }])?;
        self.seen.insert(id, seen);
        Ok(())
    }

    /// What an agent that is not metered says that its call cost.
    pub fn take_reported(&mut self, agent: &str, spent: Spent) -> Result<()> {
        self.enter(
            0,
            Seen {
                model: agent.into(),
                tokens: Tokens::default(),
                at: crate::clock::now().timestamp(),
                spent,
            },
        )
    }

    /// The agent's own count for a model. It also covers requests that no stream or transcript shows.
    pub fn take_total(&mut self, model: &str, total: Tokens) -> Result<()> {
        let id = key(&["the rest", model]);
        let counted = self
            .seen
            .iter()
            .filter(|(own, seen)| **own != id && model.starts_with(&seen.model));
        let tokens = counted.fold(total, |rest, (_, Seen { tokens, .. })| Tokens {
            input: rest.input.saturating_sub(tokens.input),
            cache_read: rest.cache_read.saturating_sub(tokens.cache_read),
            write_5m: rest.write_5m.saturating_sub(tokens.write_5m),
            write_1h: rest.write_1h.saturating_sub(tokens.write_1h),
            output: rest.output.saturating_sub(tokens.output),
            searches: rest.searches.saturating_sub(tokens.searches),
        });
        self.take(id, model, tokens, crate::clock::now().timestamp())
    }

    /// Takes whatever is new in the session's files. They may not exist yet.
    pub fn follow(&mut self, transcript: &Path) -> Result<()> {
        for path in files_of(transcript) {
            let mut own = self.transcripts.remove(&path).unwrap_or_default();
            let _ = own.read_on(&path);
            if self.session.is_empty() {
                self.session = own.session.clone();
            }
            own.responses.iter().try_for_each(|one| {
                self.take(one.id, own.name(one.model), one.tokens, one.at.into())
            })?;
            self.transcripts.insert(path, own);
        }
        Ok(())
    }
}
