//! What a response costs at list prices.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;

use super::transcript::Tokens;
use crate::config::Price;
use crate::model::Spent;

const TABLE: &str = include_str!("prices.txt");
pub const DATED: &str = "2027-01-02";
const SEARCH_USD: f64 = 0.01;

#[derive(Debug, Clone, Copy, Default)]
struct Rate {
    /// In Unix seconds.
    from: i64,
    /// Input, cache read, cache write for 5 minutes and for an hour, output.
    per_million: [f64; 5],
    /// From this many prompt tokens, the factors for input and for output.
    long: Option<(f64, f64, f64)>,
}

/// One model's rates, oldest first.
#[derive(Debug, Clone)]
pub struct Rates {
    rates: Vec<Rate>,
    pub is_known: bool,
}

pub struct Prices<'a> {
    own: &'a BTreeMap<String, Price>,
    found: HashMap<String, Rates>,
}

fn rate(fields: &str) -> Option<Rate> {
    let (from, numbers) = fields.split_once(' ')?;
    let numbers: Vec<f64> = numbers
        .split(' ')
        .filter_map(|number| number.parse().ok())
        .collect();
    Some(Rate {
        from: from.parse::<NaiveDate>().map_or(i64::MIN, |day| {
            day.and_time(chrono::NaiveTime::MIN).and_utc().timestamp()
        }),
        per_million: numbers.get(..5)?.try_into().ok()?,
        long: if let [from, input, output] = numbers[5..] {
            Some((from, input, output))
        } else {
            None
        },
    })
}

fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
}

/// `us.anthropic.claude-opus-4-5-20251101-v1:0` and `claude-opus-4-5[1m]` are both `claude-opus-4-5`.
fn plain_name(model: &str) -> String {
    let lower = model.to_ascii_lowercase();
    let name = lower
        .rsplit('/')
        .next()
        .and_then(|name| name.rsplit("anthropic.").next())
        .unwrap_or_default();
    let name = name
        .split(['[', '@'])
        .next()
        .and_then(|name| name.split("-v1").next())
        .unwrap_or_default();
    let is_date = |end: &str| {
        end.len() >= 6
            && end
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'-')
    };
    let name = name
        .split_once("-20")
        .filter(|(_, end)| is_date(end))
        .map_or(name, |(name, _)| name)
        .trim_end_matches("-latest");
    if name.starts_with("claude") {
        name.replace('.', "-")
    } else {
        name.into()
    }
}

impl<'a> Prices<'a> {
    pub fn new(own: &'a BTreeMap<String, Price>) -> Self {
        Self {
            own,
            found: HashMap::new(),
        }
    }

    pub fn of(&mut self, model: &str) -> &Rates {
        if !self.found.contains_key(model) {
            self.found.insert(model.into(), self.look_up(model));
        }
        &self.found[model]
    }

    fn look_up(&self, model: &str) -> Rates {
        let name = plain_name(model);
        let own = |price: &Price| {
            let (input, write) = (price.input, price.cache_write.unwrap_or(price.input));
            let all = [
                input,
                price.cache_read.unwrap_or(input),
                write,
                price.cache_write_1h.unwrap_or(write),
                price.output,
            ];
            Rate {
                per_million: all.map(|rate| rate.usd()),
                ..Rate::default()
            }
        };
        let rates: Vec<_> = match self.own.get(model).or(self.own.get(&name)) {
            Some(price) => vec![own(price)],
            None => rows()
                .filter(|(own, _)| *own == name)
                .filter_map(|(_, fields)| rate(fields))
                .collect(),
        };
        if !rates.is_empty() {
            return Rates {
                rates,
                is_known: true,
            };
        }
        let all = rows()
            .filter_map(|(_, fields)| rate(fields))
            .chain(self.own.values().map(own));
        let highest = all.fold([0.0; 5], |most, rate| {
            std::array::from_fn(|at| rate.per_million[at].max(most[at]))
        });
        Rates {
            rates: vec![Rate {
                per_million: highest,
                ..Rate::default()
            }],
            is_known: false,
        }
    }
}

impl Rates {
    pub fn spent(&self, tokens: &Tokens, at: i64) -> Spent {
        let rate = self
            .rates
            .iter()
            .rfind(|rate| rate.from <= at)
            .unwrap_or(&self.rates[0]);
        let counts = [
            tokens.input,
            tokens.cache_read,
            tokens.write_5m,
            tokens.write_1h,
        ]
        .map(f64::from);
        let prompt: f64 = counts.iter().sum();
        let (_, for_input, for_output) = rate
            .long
            .filter(|(from, ..)| prompt > *from)
            .unwrap_or((0.0, 1.0, 1.0));
        let input: f64 = counts
            .iter()
            .zip(rate.per_million)
            .map(|(count, rate)| count * rate)
            .sum();
        let usd = (input * for_input + f64::from(tokens.output) * rate.per_million[4] * for_output)
            / 1e6
            + f64::from(tokens.searches) * SEARCH_USD;
        let tokens = prompt as u64 + u64::from(tokens.output);
        if self.is_known {
            Spent {
                usd,
                unpriced: 0.0,
                tokens,
            }
        } else {
            Spent {
                usd: 0.0,
                unpriced: usd,
                tokens,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKENS: Tokens = Tokens {
        input: 1_000,
        cache_read: 20_000,
        write_5m: 1_000,
        write_1h: 2_000,
        output: 500,
        searches: 0,
    };
    const NOW: i64 = 1_798_900_000;

    fn micros(settings: &str, model: &str, tokens: Tokens, at: i64) -> (i64, i64) {
        let spent = Prices::new(&toml::from_str(settings).expect("TOML"))
            .of(model)
            .spent(&tokens, at);
        (
            (spent.usd * 1e6).round() as i64,
            (spent.unpriced * 1e6).round() as i64,
        )
    }

    #[test]
    fn a_model_is_known_by_any_of_its_names() {
        assert!(rows().all(|(_, fields)| rate(fields).is_some()));
        // What Claude Code itself reports for these tokens.
        assert_eq!(micros("", "claude-sonnet-5-6", TOKENS, NOW), (19_500, 0));
        for name in [
            "claude-opus-4-5-20251101",
            "us.anthropic.claude-opus-4-5-20251101-v1:0",
            "anthropic/Claude-Opus-4.5[1m]",
        ] {
            assert_eq!(micros("", name, TOKENS, NOW), (53_750, 0), "{name}");
        }
    }

    #[test]
    fn the_price_is_that_of_the_day_and_of_the_prompts_length() {
        let long = Tokens {
            input: 300_000,
            output: 1_000,
            ..Tokens::default()
        };
        assert_eq!(
            [1_770_000_000, NOW].map(|at| micros("", "claude-opus-4-6", long, at).0),
            [3_037_500, 1_525_000]
        );
    }

    #[test]
    fn an_unknown_model_counts_at_the_highest_rate_until_it_is_given_a_price() {
        let (usd, counted) = micros("", "claude-opus-4-55", TOKENS, NOW);
        assert!(usd == 0 && rows().all(|(name, _)| micros("", name, TOKENS, NOW).0 <= counted));
        assert_eq!(
            micros("local = { input = 0, output = 2 }", "local", TOKENS, NOW),
            (1_000, 0)
        );
    }
}
