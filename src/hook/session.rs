//! What the hook remembers of one agent session, so that each call reads only what is new.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::Path;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::sort::writes_loopstate;
use crate::Result;
use crate::config::{Config, STATE_DIR};
use crate::error::AtPath;
use crate::model::Cap;
use crate::spend::caps::Tally;
use crate::spend::key;
use crate::spend::ledger::{Ledger, Row};
use crate::spend::meter::files_of;
use crate::spend::prices::Prices;
use crate::spend::transcript::{Transcript, tool_calls};

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    pub is_loop: bool,
    /// What a person has raised its cap to.
    pub raised: Option<Cap>,
    pub spent: f64,
    /// Its dearest response.
    pub most: f64,
    pub tally: Tally,
    /// By path, each with how many of its responses the ledger has.
    transcripts: BTreeMap<String, (Transcript, usize)>,
    #[serde(skip)]
    has_news: bool,
}

/// One hook at a time has a session, since an agent may call several tools at once.
pub struct Held {
    file: File,
    stored: Vec<u8>,
    pub session: Session,
}

impl Held {
    pub fn open(config: &Config, id: &str) -> Result<Self> {
        let folder = config.state_dir.join("sessions");
        let path = folder.join(format!("{:016x}-1.bin", key(&[id])));
        let open = || {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(&path)
        };
        let made = |_| {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)
                .and_then(|()| open())
        };
        let (mut file, mut stored) = (open().or_else(made).at(&path)?, Vec::new());
        file.lock()
            .and_then(|()| file.read_to_end(&mut stored))
            .at(&path)?;
        // One that a kill has torn is made again from the transcripts.
        let whole = stored
            .split_last_chunk()
            .filter(|(body, sum)| checksum(body) == **sum);
        let session = whole
            .and_then(|(body, _)| postcard::from_bytes(body).ok())
            .unwrap_or_default();
        Ok(Self {
            file,
            stored,
            session,
        })
    }

    pub fn store(self) -> Result<()> {
        let mut bytes =
            postcard::to_extend(&self.session, Vec::with_capacity(self.stored.len() + 256))
                .map_err(std::io::Error::other)?;
        bytes.extend(checksum(&bytes));
        if bytes != self.stored {
            self.file
                .write_all_at(&bytes, 0)
                .and_then(|()| self.file.set_len(bytes.len() as u64))?;
        }
        Ok(())
    }
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxhash_rust::xxh3::xxh3_64(bytes).to_le_bytes()
}

impl Session {
    /// A transcript may not exist yet.
    pub fn read_on(&mut self, transcript: &Path) {
        for path in files_of(transcript) {
            let (own, _) = self
                .transcripts
                .entry(path.to_string_lossy().into())
                .or_default();
            let _ = own.read_on_with(&path, |text| {
                self.has_news = true;
                let has_name = |text: &&[u8]| memmem::find(text, STATE_DIR.as_bytes()).is_some();
                let lines = Some(text)
                    .filter(|text| !self.is_loop && has_name(text))
                    .into_iter()
                    .flat_map(|text| text.split(|byte| *byte == b'\n'));
                self.is_loop |= lines
                    .filter(has_name)
                    .flat_map(tool_calls)
                    .any(|(name, input)| writes_loopstate(&super::ToolCall::read(&name, &input)));
            });
        }
    }

    /// Brings its total, and the ledger, up to what has been read.
    pub fn enter(&mut self, config: &Config, repo: &str) -> Result<()> {
        let is_entered = self
            .transcripts
            .values()
            .all(|(own, entered)| own.responses.len() == *entered);
        if !std::mem::take(&mut self.has_news) && is_entered {
            return Ok(());
        }
        let mut prices = Prices::new(&config.settings.prices);
        self.spent = 0.0;
        for (own, entered) in self.transcripts.values_mut() {
            let (mut rows, mut at) = (Vec::new(), 0);
            for alike in own.responses.chunk_by(|a, b| a.model == b.model) {
                let model = own.name(alike[0].model);
                let rates = prices.of(model);
                for one in alike {
                    let spent = rates.spent(&one.tokens, one.at.into());
                    (self.spent, self.most, at) = (
                        self.spent + spent.counted(),
                        self.most.max(spent.counted()),
                        at + 1,
                    );
                    // The last one entered may have grown since.
                    if at >= *entered {
                        rows.push(Row {
                            key: one.key(),
                            id: one.id,
                            at: one.at.into(),
                            spent,
                            model,
                            session: &own.session,
                            repo,
                            run: "",
                        });
                    }
                }
            }
            Ledger::new(&config.state_dir).append(&rows)?;
            *entered = at;
        }
        Ok(())
    }
}
