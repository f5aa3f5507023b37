//! The marked block of the user's crontab. Every byte outside it stays as it is.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{Error, Result};

const START: &[u8] = b"# >>> loopdeck schedule >>>";
const END: &[u8] = b"# <<< loopdeck schedule <<<";
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// Debian's cron refuses a longer one.
const LONGEST_COMMAND: usize = 998;

#[derive(Debug, PartialEq)]
pub struct Crontab {
    before: Vec<u8>,
    block: Vec<Vec<u8>>,
    after: Vec<u8>,
}

fn tag(id: &str) -> String {
    format!(" # loopdeck:{id}")
}

/// As a shell will read it, once cron has taken out the `\` before each `%`.
pub fn command(words: &[&std::ffi::OsStr]) -> Result<String> {
    let quote = |word: &&std::ffi::OsStr| {
        let text = word
            .to_str()
            .filter(|text| !text.contains(|c: char| c.is_control() || c == '\\'));
        let unfit = || {
            Error::new(format!("a crontab cannot hold the path {word:?}"))
                .hint("use one without a backslash or a line break")
        };
        Ok(shlex::try_quote(text.ok_or_else(unfit)?)
            .map_err(|_| unfit())?
            .replace('%', "\\%"))
    };
    let line = words
        .iter()
        .map(quote)
        .collect::<Result<Vec<_>>>()?
        .join(" ");
    if line.len() < LONGEST_COMMAND - 100 {
        Ok(line)
    } else {
        Err(Error::new("the paths are too long for a crontab"))
    }
}

impl Crontab {
    pub fn read() -> Result<Self> {
        let listed = super::run(
            Command::new("crontab")
                .arg("-l")
                .env("LC_ALL", "C")
                .stdin(Stdio::null()),
            TIME_LIMIT,
        )
        .map_err(|error| error.hint("install cron, as with `apt install cron`"))?;
        match listed.status.success() || listed.last_lines().contains("no crontab") {
            true => Self::parse(&listed.stdout),
            false => Err(
                Error::new(format!("`crontab -l` failed: {}", listed.last_lines()))
                    .hint("nothing was changed"),
            ),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        let places = |mark| {
            (0..lines.len())
                .filter(|at| lines[*at].trim_ascii() == mark)
                .collect::<Vec<_>>()
        };
        match (&places(START)[..], &places(END)[..]) {
            ([], []) => Ok(Self {
                before: bytes.into(),
                block: vec![],
                after: vec![],
            }),
            (&[start], &[end]) if start < end => Ok(Self {
                before: lines[..start].concat(),
                block: lines[start + 1..end]
                    .iter()
                    .map(|line| line.trim_ascii_end().into())
                    .collect(),
                after: lines[end + 1..].concat(),
            }),
            _ => Err(Error::new(
                "the marks around loopdeck's block in your crontab do not pair up",
            )
            .hint("mend them with `crontab -e`")),
        }
    }

    pub fn line(&self, id: &str) -> Option<String> {
        self.block
            .iter()
            .find(|line| line.ends_with(tag(id).as_bytes()))
            .map(|line| String::from_utf8_lossy(line).into())
    }

    /// `None` takes its line out.
    pub fn set(&mut self, id: &str, line: Option<String>) {
        self.block.retain(|own| !own.ends_with(tag(id).as_bytes()));
        self.block
            .extend(line.map(|line| (line + &tag(id)).into_bytes()));
    }

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = self.before.clone();
        if !self.block.is_empty() {
            bytes.extend(bytes.last().filter(|last| **last != b'\n').map(|_| b'\n'));
            let lines = [START]
                .into_iter()
                .chain(self.block.iter().map(Vec::as_slice))
                .chain([END]);
            bytes.extend(lines.flat_map(|line| line.iter().chain(b"\n")));
        }
        [&bytes[..], &self.after].concat()
    }

    pub fn install(&self) -> Result<()> {
        let mut file = tempfile::tempfile()?;
        file.write_all(&self.bytes()).and_then(|()| file.rewind())?;
        let done = super::run(Command::new("crontab").arg("-").stdin(file), TIME_LIMIT)?;
        let refused = || {
            Error::new(format!("crontab refused it: {}", done.last_lines()))
                .hint("nothing was changed")
        };
        done.status.success().then_some(()).ok_or_else(refused)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_block_whose_marks_do_not_pair_up_is_left_alone() {
        for marks in [&[START][..], &[END, START], &[START, END, START, END]] {
            assert!(Crontab::parse(&marks.join(&b'\n')).is_err());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn adding_and_removing_leaves_the_rest(before in any::<Vec<u8>>(), after in any::<Vec<u8>>()) {
            let before = [&before[..], b"\n"].concat();
            let mut own = Crontab::parse(&before).unwrap();
            ["a", "b", "a"].into_iter().for_each(|id| own.set(id, Some("* * * * * x".into())));
            let mut own = Crontab::parse(&[&own.bytes()[..], &after].concat()).unwrap();
            prop_assert_eq!(own.block.len(), 2);
            ["a", "b"].into_iter().for_each(|id| own.set(id, None));
            prop_assert_eq!(own.bytes(), [before, after].concat());
        }
    }
}
