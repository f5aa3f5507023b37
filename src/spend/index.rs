//! Totals everything that is known to have been spent. The sources are the agents' transcripts, our
//! ledger and compass's ledger. They overlap, and each response is counted once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use chrono::{Days, NaiveDate};

use super::caps::{Caps, TodaysSpend};
use super::compass::{self, CompassRow, CountedSessions};
use super::ledger::{self, Ledger, SpendRow};
use super::prices::Prices;
use super::transcript::Response;
use super::transcript_cache::{self, TranscriptFile};
use super::{PrehashedMap, SECONDS_PER_DAY, by_run, day_of, key, start_of};
use crate::config::Config;
use crate::model::{Budget, Problem, Spent};
use crate::{Result, clock};

/// The Budget screen looks this many days back.
const DAYS_SHOWN: u64 = 30;

/// What one session, or one of compass's steps, spent on one model in one day.
#[derive(Debug, Clone, PartialEq)]
pub struct SpendEntry {
    pub day: NaiveDate,
    pub model: String,
    /// The name of the repository's folder.
    pub repo: String,
    /// The driven run that the session belongs to, if any.
    pub run: Option<String>,
    /// A number that tells this session from the others.
    pub session: u64,
    pub spent: Spent,
}

/// All that the user's agents have spent since some day.
pub struct SpendIndex {
    /// The user's transcripts of any age. A response that several of them hold is only in the first.
    pub(super) files: Vec<TranscriptFile>,
    pub entries: Vec<SpendEntry>,
    /// The rows of compass's ledger that could not be read.
    pub problems: Vec<Problem>,
}

impl SpendIndex {
    /// Reads every source, and makes entries for the day `since` and those after it.
    pub fn read(config: &Config, since: NaiveDate) -> Result<Self> {
        let mut files = transcript_cache::read_all(config);
        remove_copied_responses(&mut files);

        let ledger = Ledger::new(&config.state_dir);
        let mut ledger_texts = Vec::new();
        for day in ledger.days() {
            if day >= since {
                ledger_texts.push(ledger.read_day(day)?);
            }
        }
        let rows: Vec<_> = ledger_texts
            .iter()
            .flat_map(|text| ledger::parse_rows(text))
            .collect();
        let compass = compass::read_ledger(config, since)?;

        let mut collector = EntryCollector::new(&rows);
        let mut prices = Prices::new(&config.settings.prices);
        let since_seconds = start_of(since);
        for file in &files {
            collector.add_transcript(file, since_seconds, &mut prices);
        }
        collector.add_ledger_rows();
        let entries = collector.finish_with(compass.rows);

        Ok(Self {
            files,
            entries,
            problems: compass.problems,
        })
    }

    pub fn total(&self) -> Spent {
        self.entries.iter().map(|entry| entry.spent).sum()
    }

    /// Sums the entries by the group that `group_of` gives each, and returns the costliest group
    /// first. An entry without a group is left out.
    pub fn sum_by<'a, G: Ord + ToString>(
        &'a self,
        group_of: impl Fn(&'a SpendEntry) -> Option<G>,
    ) -> Vec<(String, Spent)> {
        let mut sums = BTreeMap::<G, Spent>::new();
        for entry in &self.entries {
            if let Some(group) = group_of(entry) {
                *sums.entry(group).or_default() += entry.spent;
            }
        }

        let mut sums: Vec<_> = sums
            .into_iter()
            .map(|(group, spent)| (group.to_string(), spent))
            .collect();
        sums.sort_by(|(_, a), (_, b)| b.usd.total_cmp(&a.usd));
        sums
    }

    pub fn by_model(&self) -> Vec<(String, Spent)> {
        self.sum_by(|entry| Some(&entry.model))
    }

    pub fn by_repo(&self) -> Vec<(String, Spent)> {
        self.sum_by(|entry| Some(&entry.repo))
    }

    pub fn has_transcripts(&self) -> bool {
        !self.files.is_empty()
    }

    /// Returns the first day that the Budget screen shows.
    pub fn first_day_shown() -> NaiveDate {
        clock::now().date_naive() - Days::new(DAYS_SHOWN - 1)
    }

    /// Returns the figures for the Budget screen. `root` is the repository whose caps apply.
    pub fn budget(&self, config: &Config, root: &Path) -> Budget {
        let today = TodaysSpend::read(config);
        let cap = match (Caps::read(config, root), &today) {
            (Ok(caps), Ok(_)) => Ok(caps.today(config)),
            (Err(error), _) => Err(error),
            (_, Err(error)) => Err(error.clone()),
        };
        let today = today.unwrap_or_default();

        Budget {
            cap,
            today: today.total,
            last_hour: today.last_hour,
            is_subscription: config.settings.is_subscription(),
            days: self.usd_by_day_shown(),
            by_run: by_run::totals(self, &config.state_dir),
            by_model: self.by_model(),
            by_repo: self.by_repo(),
        }
    }

    fn usd_by_day_shown(&self) -> Vec<f64> {
        let first_day = Self::first_day_shown();
        let mut days = vec![0.0; DAYS_SHOWN as usize];
        for entry in &self.entries {
            if let Ok(index) = usize::try_from((entry.day - first_day).num_days())
                && let Some(usd) = days.get_mut(index)
            {
                *usd += entry.spent.usd;
            }
        }
        days
    }
}

/// Leaves each response only in the first file that has it, with the tokens of its fullest copy. A
/// resumed or forked session copies earlier responses into its own file.
fn remove_copied_responses(files: &mut [TranscriptFile]) {
    /// The indexes are 32 bits wide to save memory, since there is one of these for every response.
    struct FirstCopy {
        file: u32,
        response: u32,
    }

    let count = files.iter().map(|file| file.transcript.responses.len());
    let mut first_copies = PrehashedMap::with_capacity_and_hasher(count.sum(), Default::default());

    for file_index in 0..files.len() {
        let (earlier_files, rest) = files.split_at_mut(file_index);
        let mut kept = 0;
        rest[0].transcript.responses.retain(|response| {
            let first = first_copies.entry(response.key()).or_insert(FirstCopy {
                file: file_index as u32,
                response: kept,
            });
            let Some(earlier_file) = earlier_files.get_mut(first.file as usize) else {
                kept += 1;
                return true;
            };
            let original = &mut earlier_file.transcript.responses[first.response as usize];
            original.tokens = original.tokens.merge(response.tokens);
            false
        });
    }
}

/// The session that spent something, and where it worked.
#[derive(Clone, Copy)]
struct Spender<'a> {
    session: u64,
    repo: &'a str,
    run: Option<&'a str>,
}

/// Makes the entries from sources that overlap. Where two of them have the same response:
///
/// - a driven run's ledger row wins over the transcript, since it knows its run and repository;
/// - the transcript wins over a hooked loop's ledger row, since a hook sees a session's last
///   responses late or never;
/// - either of those wins over compass.
struct EntryCollector<'a> {
    rows: &'a [SpendRow<'a>],
    last_row_by_session: HashMap<&'a str, &'a SpendRow<'a>>,
    /// The session and the id of each response that the ledger has from a driven run.
    driven_responses: HashSet<(&'a str, u64)>,
    /// The keys of the hooked loops' rows that no transcript has been found to hold.
    unmatched_hooked_rows: HashSet<u64>,
    sessions: CountedSessions<'a, u64>,
    entries: Vec<SpendEntry>,
}

impl<'a> EntryCollector<'a> {
    fn new(rows: &'a [SpendRow<'a>]) -> Self {
        let driven = rows.iter().filter(|row| row.run.is_some());
        let hooked = rows.iter().filter(|row| row.run.is_none());
        Self {
            rows,
            last_row_by_session: rows.iter().map(|row| (row.session, row)).collect(),
            driven_responses: driven.map(|row| (row.session, row.id)).collect(),
            unmatched_hooked_rows: hooked.map(|row| row.key).collect(),
            sessions: CountedSessions::default(),
            entries: Vec::new(),
        }
    }

    /// Adds the responses that a transcript has from the Unix time `since` on.
    fn add_transcript(&mut self, file: &'a TranscriptFile, since: i64, prices: &mut Prices) {
        let transcript = &file.transcript;
        let session = transcript.session.as_str();
        let row = self.last_row_by_session.get(session).copied();
        let spender = Spender {
            session: key(&[if session.is_empty() {
                &file.path
            } else {
                session
            }]),
            repo: row.map_or_else(|| folder_name(&transcript.folder), |row| row.repo),
            run: row.and_then(|row| row.run),
        };

        // The responses are taken in batches, so that a model's rates are seldom looked up.
        let model_and_day = |response: &Response| (response.model, response.at / SECONDS_PER_DAY);
        let batches = transcript
            .responses
            .chunk_by(|a, b| model_and_day(a) == model_and_day(b));
        for batch in batches {
            let is_driven = |id| row.is_some() && self.driven_responses.contains(&(session, id));
            let counted = batch
                .iter()
                .filter(|response| i64::from(response.at) >= since && !is_driven(response.id));
            let Some(last) = counted.clone().next_back() else {
                continue;
            };

            let model = transcript.name(last.model);
            let rates = prices.of(model);
            let mut spent = Spent::default();
            for response in counted {
                spent += rates.cost(&response.tokens, response.at.into());
                // There are usually none, and then no key need be hashed.
                if !self.unmatched_hooked_rows.is_empty() {
                    self.unmatched_hooked_rows.remove(&response.key());
                }
            }
            self.add(spender, model, last.at.into(), spent);
        }
    }

    /// Adds the rows of our ledger that no transcript has stood in for.
    fn add_ledger_rows(&mut self) {
        for row in self.rows {
            if row.run.is_none() && !self.unmatched_hooked_rows.contains(&row.key) {
                continue;
            }
            let session = if row.session.is_empty() {
                row.key
            } else {
                key(&[row.session])
            };
            let spender = Spender {
                session,
                repo: row.repo,
                run: row.run,
            };
            self.add(spender, row.model, row.at, row.spent);
        }
    }

    fn add(&mut self, spender: Spender<'a>, model: &str, at: i64, spent: Spent) {
        let Spender { session, repo, run } = spender;
        self.sessions.add(session, repo, at, spent.usd);

        let day = day_of(at);
        if let Some(last) = self.entries.last_mut()
            && last.session == session
            && last.day == day
            && last.model == model
        {
            last.spent += spent;
            return;
        }
        self.entries.push(SpendEntry {
            day,
            model: model.into(),
            repo: repo.into(),
            run: run.map(str::to_owned),
            session,
            spent,
        });
    }

    /// Adds those of compass's rows that match no session so far, and returns all of the entries.
    fn finish_with(mut self, mut compass_rows: Vec<CompassRow>) -> Vec<SpendEntry> {
        self.sessions.remove_matching(&mut compass_rows);
        for (row, session) in compass_rows.into_iter().zip(0..) {
            self.entries.push(SpendEntry {
                day: day_of(row.at),
                model: row.model,
                repo: row.repo,
                run: None,
                session,
                spent: Spent {
                    usd: row.usd,
                    ..Spent::default()
                },
            });
        }
        self.entries
    }
}

fn folder_name(folder: &str) -> &str {
    Path::new(folder)
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("unknown")
}
