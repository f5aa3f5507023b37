//! Meters one agent call, and puts each response in the day's ledger as soon as it is seen.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::key;
use super::ledger::{Ledger, SpendRow};
use super::prices::Prices;
use super::transcript::{Tokens, Transcript, session_files};
use crate::config::Config;
use crate::model::Spent;
use crate::{Result, clock};

/// An agent that only reports its cost names no response, so the cost is kept under this id.
const REPORTED_COST_ID: u64 = 0;

struct MeteredResponse {
    model: String,
    tokens: Tokens,
    /// The Unix time at which it was first seen.
    at: i64,
    spent: Spent,
}

/// Counts what one call to an agent spends. It may be given the same response any number of times.
pub struct Meter<'a> {
    prices: Prices<'a>,
    ledger: Ledger,
    repo: String,
    run: String,
    /// This tells the call's rows from those of any other. It stays the same if the call is metered
    /// again after a kill, so nothing is counted twice.
    call_key: u64,
    /// The id of the agent's session. It is empty until the agent has named it.
    pub session: String,
    responses: HashMap<u64, MeteredResponse>,
    transcripts: HashMap<PathBuf, Transcript>,
}

impl<'a> Meter<'a> {
    /// Makes a meter for a call of a run. `call` is a name that no other call has.
    pub fn new(config: &'a Config, repo: &Path, run: &str, call: &str) -> Self {
        let repo_name = repo.file_name().unwrap_or_default().to_string_lossy();
        Self {
            prices: Prices::new(&config.settings.prices),
            ledger: Ledger::new(&config.state_dir),
            repo: repo_name.into(),
            run: run.into(),
            call_key: key(&[call]),
            session: String::new(),
            responses: HashMap::new(),
            transcripts: HashMap::new(),
        }
    }

    /// Returns how many responses have been counted.
    pub fn response_count(&self) -> usize {
        self.responses.len()
    }

    /// Returns all that the call has spent so far.
    pub fn spent(&self) -> Spent {
        self.responses.values().map(|response| response.spent).sum()
    }

    /// Counts a response that was seen at the Unix time `at`. If it has been seen before, it keeps
    /// its first model and time, so `model` may be empty.
    pub fn count_response(&mut self, id: u64, model: &str, tokens: Tokens, at: i64) -> Result<()> {
        let (model, at, earlier_tokens) = match self.responses.get(&id) {
            Some(earlier) => (earlier.model.as_str(), earlier.at, earlier.tokens),
            None => (model, at, Tokens::default()),
        };
        let tokens = earlier_tokens.merge(tokens);
        if tokens == earlier_tokens {
            return Ok(());
        }

        let response = MeteredResponse {
            model: model.into(),
            tokens,
            at,
            spent: self.prices.of(model).cost(&tokens, at),
        };
        self.record(id, response)
    }

    /// Counts what an agent that cannot be metered says that its call cost.
    pub fn count_reported(&mut self, agent: &str, spent: Spent) -> Result<()> {
        let response = MeteredResponse {
            model: agent.into(),
            tokens: Tokens::default(),
            at: clock::now().timestamp(),
            spent,
        };
        self.record(REPORTED_COST_ID, response)
    }

    /// Counts whatever the agent's own total for a model has beyond the responses that were seen.
    /// That total also covers requests that no stream or transcript shows.
    pub fn count_total(&mut self, model: &str, total: Tokens) -> Result<()> {
        let remainder_id = key(&["the rest", model]);
        let mut remainder = total;
        for (id, response) in &self.responses {
            if *id != remainder_id && model.starts_with(&response.model) {
                remainder = remainder.saturating_sub(response.tokens);
            }
        }
        self.count_response(remainder_id, model, remainder, clock::now().timestamp())
    }

    /// Counts whatever is new in a session's transcript and those of its subagents. The files need
    /// not exist yet.
    pub fn follow(&mut self, transcript_path: &Path) -> Result<()> {
        for path in session_files(transcript_path) {
            let mut transcript = self.transcripts.remove(&path).unwrap_or_default();
            transcript.follow(&path, |_| {});
            if self.session.is_empty() {
                self.session = transcript.session.clone();
            }
            for response in &transcript.responses {
                let model = transcript.name(response.model);
                self.count_response(response.id, model, response.tokens, response.at.into())?;
            }
            self.transcripts.insert(path, transcript);
        }
        Ok(())
    }

    fn record(&mut self, id: u64, response: MeteredResponse) -> Result<()> {
        self.ledger.append(&[SpendRow {
            key: self.call_key ^ id,
            id,
            at: response.at,
            spent: response.spent,
            model: &response.model,
            session: &self.session,
            repo: &self.repo,
            run: Some(&self.run),
        }])?;
        self.responses.insert(id, response);
        Ok(())
    }
}
