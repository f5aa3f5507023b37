//! Everything known to have been spent, with each response once: transcripts, our ledger and compass's.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use chrono::{Days, NaiveDate};

use super::caps::{Caps, Today};
use super::compass::{self, Counted};
use super::ledger::{self, Ledger};
use super::library::{self, Shelved};
use super::prices::Prices;
use super::transcript::Response;
use super::{ByKey, day_of, key};
use crate::Result;
use crate::config::Config;
use crate::model::{Budget, Problem, Spent};

/// The Budget screen looks this far back.
pub const DAYS_SHOWN: u64 = 30;

/// What one session, or one of compass's steps, spent on one model in one day.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub day: NaiveDate,
    pub model: String,
    pub repo: String,
    /// Of a driven run.
    pub run: Option<String>,
    pub session: u64,
    pub spent: Spent,
}

pub struct SpendIndex {
    /// With every response taken out that is counted elsewhere.
    pub(super) shelf: Vec<Shelved>,
    pub entries: Vec<Entry>,
    pub problems: Vec<Problem>,
}

fn folder_name(folder: &str) -> &str {
    Path::new(folder)
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("unknown")
}

/// A resumed or forked session copies earlier responses into its own file.
fn drop_copies(shelf: &mut [Shelved]) {
    let all = shelf.iter().map(|own| own.transcript.responses.len()).sum();
    let mut first = ByKey::with_capacity_and_hasher(all, Default::default());
    for at in 0..shelf.len() {
        let (earlier, [own, ..]) = shelf.split_at_mut(at) else {
            continue;
        };
        let mut kept = 0_u32;
        own.transcript.responses.retain(|copy| {
            let (file, position) = *first.entry(copy.key()).or_insert((at as u32, kept));
            let original = earlier
                .get_mut(file as usize)
                .map(|file| &mut file.transcript.responses[position as usize]);
            let is_first = original
                .map(|original| original.tokens = original.tokens.or_more(copy.tokens))
                .is_none();
            kept += u32::from(is_first);
            is_first
        });
    }
}

impl SpendIndex {
    /// Its entries are those from that day on.
    pub fn read(config: &Config, since: NaiveDate) -> Result<Self> {
        let mut shelf = library::read(config, library::list(config));
        drop_copies(&mut shelf);
        let ledger = Ledger::new(&config.state_dir);
        let texts = ledger
            .days()
            .into_iter()
            .filter(|day| *day >= since)
            .map(|day| ledger.text(day))
            .collect::<Result<Vec<_>>>()?;
        let rows: Vec<_> = texts.iter().flat_map(|text| ledger::rows(text)).collect();
        let (others, problems) = compass::rows(config, since)?;
        let mut book = Self {
            shelf: vec![],
            entries: vec![],
            problems,
        };
        let mut sessions = HashMap::new();
        book.enter_all(config, &shelf, rows, since, &mut sessions);
        book.enter_compass(others, sessions.into_values().collect());
        Ok(Self { shelf, ..book })
    }

    /// Our own rows stand for the transcripts' copies, since they know their run and their repository.
    fn enter_all<'a>(
        &mut self,
        config: &Config,
        shelf: &'a [Shelved],
        rows: Vec<ledger::Row<'a>>,
        since: NaiveDate,
        sessions: &mut HashMap<u64, Counted<'a>>,
    ) {
        let mut prices = Prices::new(&config.settings.prices);
        let metered: HashMap<_, _> = rows
            .iter()
            .map(|row| (row.session, (row.repo, row.run)))
            .collect();
        let driven: HashSet<_> = rows
            .iter()
            .filter(|row| !row.run.is_empty())
            .map(|row| (row.session, row.id))
            .collect();
        let mut hooked: HashSet<_> = rows
            .iter()
            .filter(|row| row.run.is_empty())
            .map(|row| row.key)
            .collect();
        let mut enter =
            |at: i64, model: &str, (repo, run): (&'a str, &str), session: u64, spent: Spent| {
                let counted = sessions.entry(session).or_insert(Counted {
                    repo,
                    ended_at: at,
                    usd: 0.0,
                });
                (counted.ended_at, counted.usd) =
                    (counted.ended_at.max(at), counted.usd + spent.usd);
                match self.entries.last_mut().filter(|last| {
                    (last.session, last.day, &*last.model) == (session, day_of(at), model)
                }) {
                    Some(last) => last.spent += spent,
                    None => {
                        let run = Some(run.to_owned()).filter(|run| !run.is_empty());
                        self.entries.push(Entry {
                            day: day_of(at),
                            model: model.into(),
                            repo: repo.into(),
                            run,
                            session,
                            spent,
                        });
                    }
                }
            };
        let start = since.and_time(chrono::NaiveTime::MIN).and_utc().timestamp();
        for Shelved {
            transcript, path, ..
        } in shelf
        {
            let known = metered.get(transcript.session.as_str()).copied();
            let (place, session) = (
                known.unwrap_or((folder_name(&transcript.folder), "")),
                key(&[if transcript.session.is_empty() {
                    path
                } else {
                    &transcript.session
                }]),
            );
            let counts = |own: &&Response| {
                i64::from(own.at) >= start
                    && !(known.is_some() && driven.contains(&(&*transcript.session, own.id)))
            };
            for alike in transcript
                .responses
                .chunk_by(|a, b| (a.model, a.at / 86_400) == (b.model, b.at / 86_400))
            {
                let Some(last) = alike.iter().rfind(counts) else {
                    continue;
                };
                let (model, has_hooked) = (transcript.name(last.model), !hooked.is_empty());
                let rates = prices.of(model);
                // A hook sees a session's last responses late or never, so there the transcript stands.
                let own = alike
                    .iter()
                    .filter(counts)
                    .inspect(|own| _ = has_hooked && hooked.remove(&own.key()));
                enter(
                    last.at.into(),
                    model,
                    place,
                    session,
                    own.map(|own| rates.spent(&own.tokens, own.at.into())).sum(),
                );
            }
        }
        for row in rows
            .iter()
            .filter(|row| !row.run.is_empty() || hooked.contains(&row.key))
        {
            let session = if row.session.is_empty() {
                row.key
            } else {
                key(&[row.session])
            };
            enter(row.at, row.model, (row.repo, row.run), session, row.spent);
        }
    }

    fn enter_compass(&mut self, mut rows: Vec<compass::Row>, sessions: Vec<Counted>) {
        compass::drop_counted(&mut rows, sessions);
        let entry = |(row, session): (compass::Row, u64)| {
            let spent = Spent {
                usd: row.usd,
                ..Spent::default()
            };
            Entry {
                day: day_of(row.at),
                model: row.model,
                repo: row.repo,
                run: None,
                session,
                spent,
            }
        };
        self.entries.extend(rows.into_iter().zip(0..).map(entry));
    }

    pub fn total(&self) -> Spent {
        self.entries.iter().map(|entry| entry.spent).sum()
    }

    /// Dearest first.
    pub fn by<'a, N: Ord + ToString>(
        &'a self,
        name: impl Fn(&'a Entry) -> Option<N>,
    ) -> Vec<(String, Spent)> {
        let mut sums = BTreeMap::<_, Spent>::new();
        self.entries
            .iter()
            .filter_map(|entry| Some((name(entry)?, entry.spent)))
            .for_each(|(name, spent)| *sums.entry(name).or_default() += spent);
        let mut sums: Vec<_> = sums
            .into_iter()
            .map(|(name, spent)| (name.to_string(), spent))
            .collect();
        sums.sort_by(|(_, a), (_, b)| b.usd.total_cmp(&a.usd));
        sums
    }

    pub fn by_run(&self) -> Vec<(String, Spent)> {
        self.by(|entry| {
            entry
                .run
                .as_ref()
                .map(|run| format!("{} {run}", entry.repo))
        })
    }

    pub fn by_model(&self) -> Vec<(String, Spent)> {
        self.by(|entry| Some(&entry.model))
    }

    pub fn by_repo(&self) -> Vec<(String, Spent)> {
        self.by(|entry| Some(&entry.repo))
    }

    pub fn has_transcripts(&self) -> bool {
        !self.shelf.is_empty()
    }

    pub fn first_day_shown() -> NaiveDate {
        crate::clock::now().date_naive() - Days::new(DAYS_SHOWN - 1)
    }

    /// `root` is the repository whose own caps apply.
    pub fn budget(&self, config: &Config, root: &Path) -> Budget {
        let mut days = vec![0.0; DAYS_SHOWN as usize];
        for entry in &self.entries {
            let at = usize::try_from((entry.day - Self::first_day_shown()).num_days());
            at.ok()
                .and_then(|at| days.get_mut(at))
                .into_iter()
                .for_each(|day| *day += entry.spent.usd);
        }
        let today = Today::read(config);
        Budget {
            cap: Caps::read(config, root).and_then(|caps| {
                today
                    .as_ref()
                    .map(|_| caps.today(config))
                    .map_err(Clone::clone)
            }),
            today: today.as_ref().map_or(0.0, |today| today.total),
            last_hour: today.map_or(0.0, |today| today.last_hour),
            is_subscription: config.settings.is_subscription(),
            days,
            by_run: self.by_run(),
            by_model: self.by_model(),
            by_repo: self.by_repo(),
        }
    }
}
