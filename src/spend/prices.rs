//! Works out what a response costs, at list prices or at those in the user's settings.

use std::collections::{BTreeMap, HashMap};

use super::start_of;
use super::transcript::Tokens;
use crate::config::Price;
use crate::model::Spent;

/// The list prices. The file's header explains its columns.
const PRICE_TABLE: &str = include_str!("prices.txt");

/// The day on which the list prices were taken.
pub const PRICES_DATE: &str = "2027-01-02";

const USD_PER_SEARCH: f64 = 0.01;
const MILLION: f64 = 1e6;

/// A model's prices from some day on, in dollars for a million tokens of each kind.
#[derive(Debug, Clone, Copy, Default)]
struct Rate {
    /// The Unix time from which it applies.
    since: i64,
    input: f64,
    cache_read: f64,
    write_5m: f64,
    write_1h: f64,
    output: f64,
    surcharge: Option<LongPromptSurcharge>,
}

/// Some models cost more when the prompt is long.
#[derive(Debug, Clone, Copy)]
struct LongPromptSurcharge {
    above_tokens: f64,
    input_factor: f64,
    output_factor: f64,
}

impl Rate {
    /// Parses the columns of the table that follow a model's name.
    fn parse(columns: &str) -> Option<Self> {
        let (first_day, numbers) = columns.split_once(' ')?;
        let numbers: Vec<f64> = numbers
            .split(' ')
            .filter_map(|number| number.parse().ok())
            .collect();
        let (&[input, cache_read, write_5m, write_1h, output], rest) =
            numbers.split_first_chunk()?;
        let surcharge = match *rest {
            [above_tokens, input_factor, output_factor] => Some(LongPromptSurcharge {
                above_tokens,
                input_factor,
                output_factor,
            }),
            _ => None,
        };

        Some(Self {
            since: first_day.parse().map_or(i64::MIN, start_of),
            input,
            cache_read,
            write_5m,
            write_1h,
            output,
            surcharge,
        })
    }

    fn from_settings(price: &Price) -> Self {
        let write_5m = price.cache_write.unwrap_or(price.input);
        Self {
            input: price.input.usd(),
            cache_read: price.cache_read.unwrap_or(price.input).usd(),
            write_5m: write_5m.usd(),
            write_1h: price.cache_write_1h.unwrap_or(write_5m).usd(),
            output: price.output.usd(),
            ..Self::default()
        }
    }

    /// Returns the higher of two prices for each kind of token, with no surcharge.
    fn higher_of(a: Self, b: Self) -> Self {
        Self {
            input: a.input.max(b.input),
            cache_read: a.cache_read.max(b.cache_read),
            write_5m: a.write_5m.max(b.write_5m),
            write_1h: a.write_1h.max(b.write_1h),
            output: a.output.max(b.output),
            ..Self::default()
        }
    }

    fn usd(&self, tokens: &Tokens) -> f64 {
        let mut input = f64::from(tokens.input) * self.input
            + f64::from(tokens.cache_read) * self.cache_read
            + f64::from(tokens.write_5m) * self.write_5m
            + f64::from(tokens.write_1h) * self.write_1h;
        let mut output = f64::from(tokens.output) * self.output;
        if let Some(surcharge) = self.surcharge
            && tokens.prompt() as f64 > surcharge.above_tokens
        {
            input *= surcharge.input_factor;
            output *= surcharge.output_factor;
        }
        (input + output) / MILLION + f64::from(tokens.searches) * USD_PER_SEARCH
    }
}

/// The prices that one model has had.
#[derive(Debug, Clone)]
pub struct ModelRates {
    /// There is at least one, and the oldest comes first.
    rates: Vec<Rate>,
    /// A model without a price is given the highest rate of all, so that it cannot slip past a cap.
    has_price: bool,
}

impl ModelRates {
    /// Returns what a response cost at the Unix time `at`.
    pub fn cost(&self, tokens: &Tokens, at: i64) -> Spent {
        let rate = self.rates.iter().rfind(|rate| rate.since <= at);
        let usd = rate.unwrap_or(&self.rates[0]).usd(tokens);

        let mut spent = Spent {
            tokens: tokens.prompt() + u64::from(tokens.output),
            ..Spent::default()
        };
        if self.has_price {
            spent.usd = usd;
        } else {
            spent.unpriced = usd;
        }
        spent
    }
}

/// Looks up the rates of models, and remembers them.
pub struct Prices<'a> {
    /// The prices in the user's settings, which win over the list's.
    user_prices: &'a BTreeMap<String, Price>,
    rates_by_model: HashMap<String, ModelRates>,
}

impl<'a> Prices<'a> {
    pub fn new(user_prices: &'a BTreeMap<String, Price>) -> Self {
        Self {
            user_prices,
            rates_by_model: HashMap::new(),
        }
    }

    /// Returns the rates of a model, by any of the names that it goes by.
    pub fn of(&mut self, model: &str) -> &ModelRates {
        if !self.rates_by_model.contains_key(model) {
            let rates = self.look_up(model);
            self.rates_by_model.insert(model.into(), rates);
        }
        &self.rates_by_model[model]
    }

    fn look_up(&self, model: &str) -> ModelRates {
        let name = canonical_name(model);
        let user_price = self.user_prices.get(model).or(self.user_prices.get(&name));
        let mut rates = match user_price {
            Some(price) => vec![Rate::from_settings(price)],
            None => table_rows()
                .filter(|(listed_name, _)| *listed_name == name)
                .filter_map(|(_, columns)| Rate::parse(columns))
                .collect(),
        };

        let has_price = !rates.is_empty();
        if !has_price {
            rates.push(self.highest_rate());
        }
        ModelRates { rates, has_price }
    }

    fn highest_rate(&self) -> Rate {
        table_rows()
            .filter_map(|(_, columns)| Rate::parse(columns))
            .chain(self.user_prices.values().map(Rate::from_settings))
            .fold(Rate::default(), Rate::higher_of)
    }
}

/// Returns each row of the table as a model's name and the columns that follow it.
fn table_rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    PRICE_TABLE
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
}

/// Returns the name under which the table lists a model. For example, both
/// `us.anthropic.claude-opus-4-5-20251101-v1:0` and `claude-opus-4-5[1m]` are `claude-opus-4-5`.
fn canonical_name(model: &str) -> String {
    let lowercase = model.to_ascii_lowercase();
    let mut name = lowercase.as_str();

    for provider_end in ["/", "anthropic."] {
        if let Some((_provider, rest)) = name.rsplit_once(provider_end) {
            name = rest;
        }
    }
    for variant_start in ["[", "@", "-v1"] {
        if let Some((rest, _variant)) = name.split_once(variant_start) {
            name = rest;
        }
    }
    if let Some((rest, date)) = name.split_once("-20")
        && is_date_after_century(date)
    {
        name = rest;
    }
    name = name.trim_end_matches("-latest");

    if name.starts_with("claude") {
        name.replace('.', "-")
    } else {
        name.into()
    }
}

/// Whether a text is a date that lacks its leading `20`, such as `251101` or `25-11-01`.
fn is_date_after_century(text: &str) -> bool {
    text.len() >= "YYMMDD".len() && text.chars().all(|c| c.is_ascii_digit() || c == '-')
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

    /// Returns the priced and the unpriced cost of a response, in millionths of a dollar.
    fn microdollars(settings: &str, model: &str, tokens: Tokens, at: i64) -> (i64, i64) {
        let user_prices = toml::from_str(settings).unwrap();
        let spent = Prices::new(&user_prices).of(model).cost(&tokens, at);
        let round = |usd: f64| (usd * MILLION).round() as i64;
        (round(spent.usd), round(spent.unpriced))
    }

    #[test]
    fn every_row_of_the_table_parses() {
        assert!(table_rows().all(|(_, columns)| Rate::parse(columns).is_some()));
    }

    #[test]
    fn a_model_is_known_by_any_of_its_names() {
        // Claude Code itself reports this cost for these tokens.
        assert_eq!(
            microdollars("", "claude-sonnet-5-6", TOKENS, NOW),
            (19_500, 0)
        );
        for name in [
            "claude-opus-4-5-20251101",
            "us.anthropic.claude-opus-4-5-20251101-v1:0",
            "anthropic/Claude-Opus-4.5[1m]",
        ] {
            assert_eq!(microdollars("", name, TOKENS, NOW), (53_750, 0), "{name}");
        }
    }

    #[test]
    fn the_price_is_that_of_the_day_and_of_the_prompts_length() {
        let long_prompt = Tokens {
            input: 300_000,
            output: 1_000,
            ..Tokens::default()
        };
        let cost_at = |time| microdollars("", "claude-opus-4-6", long_prompt, time);

        assert_eq!(cost_at(1_770_000_000), (3_037_500, 0));
        assert_eq!(cost_at(NOW), (1_525_000, 0));
    }

    #[test]
    fn an_unknown_model_counts_at_the_highest_rate_until_it_is_given_a_price() {
        let (priced, unpriced) = microdollars("", "claude-opus-4-55", TOKENS, NOW);
        assert_eq!(priced, 0);
        for (name, _) in table_rows() {
            let (listed, _) = microdollars("", name, TOKENS, NOW);
            assert!(listed <= unpriced, "{name}");
        }

        let settings = "local = { input = 0, output = 2 }";
        assert_eq!(microdollars(settings, "local", TOKENS, NOW), (1_000, 0));
    }
}
