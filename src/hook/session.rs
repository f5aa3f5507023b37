//! What the hook remembers of one agent session, so that each of its calls reads only what is new.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::ToolCall;
use super::sort::writes_loopstate;
use crate::config::{Config, STATE_DIR};
use crate::model::Cap;
use crate::spend::caps::DayTally;
use crate::spend::key;
use crate::spend::ledger::{Ledger, SpendRow};
use crate::spend::prices::Prices;
use crate::spend::transcript::{Transcript, session_files, tool_calls};
use crate::{Error, Result, disk};

/// A session's file usually grows by less than this between two calls of the hook.
const EXPECTED_GROWTH_BYTES: usize = 256;

/// The hook's state for one session. It is stored with postcard, so its fields keep their order and
/// types.
#[derive(Default, Serialize, Deserialize)]
pub struct HookSession {
    /// The session has shown that it runs a loop, and so counts as one on any branch.
    pub is_loop: bool,
    /// The amount to which a person has raised the session's cap.
    pub raised_cap: Option<Cap>,
    /// The dollars that count toward the session's cap.
    pub spent_usd: f64,
    /// The cost of the session's costliest response.
    pub max_response_usd: f64,
    pub day_tally: DayTally,
    /// The transcripts of the session and of its subagents, by path.
    transcripts: BTreeMap<String, FollowedTranscript>,
    /// Some text has been read since `record_spend` last ran.
    #[serde(skip)]
    has_new_text: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct FollowedTranscript {
    transcript: Transcript,
    /// The ledger has this many of the transcript's responses.
    recorded: usize,
}

impl HookSession {
    /// Reads what is new in the session's transcripts, which need not exist yet.
    pub fn follow(&mut self, transcript_path: &Path) {
        for path in session_files(transcript_path) {
            let entry = self.transcripts.entry(path.to_string_lossy().into());
            entry.or_default().transcript.follow(&path, |text| {
                self.has_new_text = true;
                self.is_loop = self.is_loop || has_loopstate_write(text);
            });
        }
    }

    /// Brings the session's total and the ledger up to date with what has been read.
    pub fn record_spend(&mut self, config: &Config, repo: &str) -> Result<()> {
        let has_new_text = std::mem::take(&mut self.has_new_text);
        let is_all_recorded = self
            .transcripts
            .values()
            .all(|followed| followed.transcript.responses.len() == followed.recorded);
        if is_all_recorded && !has_new_text {
            return Ok(());
        }

        let ledger = Ledger::new(&config.state_dir);
        let mut prices = Prices::new(&config.settings.prices);
        self.spent_usd = 0.0;
        for followed in self.transcripts.values_mut() {
            let transcript = &followed.transcript;
            let mut rows = Vec::new();
            let mut count = 0;

            // The responses are taken in batches, so that a model's rates are seldom looked up.
            for batch in transcript.responses.chunk_by(|a, b| a.model == b.model) {
                let model = transcript.name(batch[0].model);
                let rates = prices.of(model);
                for response in batch {
                    let spent = rates.cost(&response.tokens, response.at.into());
                    self.spent_usd += spent.counted();
                    self.max_response_usd = self.max_response_usd.max(spent.counted());
                    count += 1;

                    // The last one that was recorded is written again, since it may have grown.
                    if count >= followed.recorded {
                        rows.push(SpendRow {
                            key: response.key(),
                            id: response.id,
                            at: response.at.into(),
                            spent,
                            model,
                            session: &transcript.session,
                            repo,
                            run: None,
                        });
                    }
                }
            }

            ledger.append(&rows)?;
            followed.recorded = count;
        }
        Ok(())
    }
}

/// Whether some lines of a transcript have a tool call that writes under `_loopstate`.
fn has_loopstate_write(text: &[u8]) -> bool {
    let names_folder = |text: &[u8]| memmem::find(text, STATE_DIR.as_bytes()).is_some();
    // Most text never names the folder, and need not even be split into lines.
    if !names_folder(text) {
        return false;
    }
    text.split(|byte| *byte == b'\n')
        .filter(|line| names_folder(line))
        .flat_map(tool_calls)
        .any(|call| writes_loopstate(&ToolCall::read(&call.name, &call.input)))
}

/// A session's file, which is locked for as long as this exists. An agent may call several tools at
/// once, and their hooks must take turns.
///
/// For speed, the file is its own lock and is overwritten in place, which `disk::FileLock` does not
/// allow. A checksum at its end shows a write that a kill has cut short.
pub struct SessionFile {
    file: File,
    stored_bytes: Vec<u8>,
    pub session: HookSession,
}

impl SessionFile {
    /// Waits for the lock, and reads the session. One that is new or damaged starts empty, and is
    /// filled in from its transcripts.
    pub fn open(config: &Config, session_id: &str) -> Result<Self> {
        let folder = config.state_dir.join("sessions");
        let path = folder.join(format!("{:016x}-1.bin", key(&[session_id])));

        let mut file = open_to_overwrite(&path);
        if file.is_err() {
            disk::create_private_dir(&folder)?;
            file = open_to_overwrite(&path);
        }
        file.and_then(Self::lock_and_read)
            .map_err(|error| Error::in_file(&path, error))
    }

    fn lock_and_read(mut file: File) -> io::Result<Self> {
        file.lock()?;
        let mut stored_bytes = Vec::new();
        file.read_to_end(&mut stored_bytes)?;
        Ok(Self {
            session: decode(&stored_bytes).unwrap_or_default(),
            file,
            stored_bytes,
        })
    }

    /// Writes the session back if it has changed, and frees the lock.
    pub fn store(self) -> Result<()> {
        let buffer = Vec::with_capacity(self.stored_bytes.len() + EXPECTED_GROWTH_BYTES);
        let mut bytes = postcard::to_extend(&self.session, buffer).map_err(io::Error::other)?;
        bytes.extend(checksum(&bytes));

        if bytes != self.stored_bytes {
            self.file.write_all_at(&bytes, 0)?;
            self.file.set_len(bytes.len() as u64)?;
        }
        Ok(())
    }
}

fn open_to_overwrite(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

fn decode(bytes: &[u8]) -> Option<HookSession> {
    let (body, stored_checksum) = bytes.split_last_chunk()?;
    if checksum(body) != *stored_checksum {
        return None;
    }
    postcard::from_bytes(body).ok()
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxhash_rust::xxh3::xxh3_64(bytes).to_le_bytes()
}
