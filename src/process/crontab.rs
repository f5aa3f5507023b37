//! Reads and changes loopdeck's block of the user's crontab. Every byte outside the block's two
//! marker lines stays as it is.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{Error, Result};

const START_MARKER: &[u8] = b"# >>> loopdeck schedule >>>";
const END_MARKER: &[u8] = b"# <<< loopdeck schedule <<<";

/// The `crontab` program is given this long to finish.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Debian's cron refuses a longer command.
const MAX_COMMAND_BYTES: usize = 998;

/// This much of a command is kept free for what follows its words, such as its schedule's tag.
const RESERVED_BYTES: usize = 100;

/// The user's crontab, split around loopdeck's block.
#[derive(Debug, PartialEq)]
pub struct Crontab {
    before: Vec<u8>,
    /// The lines between the markers, without their line breaks.
    block: Vec<Vec<u8>>,
    after: Vec<u8>,
}

/// Returns the comment that ends a schedule's line, and by which the line is found again.
fn tag(schedule_id: &str) -> String {
    format!(" # loopdeck:{schedule_id}")
}

/// Joins a program and its arguments into a command that can stand in a crontab.
pub fn command(words: &[&OsStr]) -> Result<String> {
    let quoted: Result<Vec<_>> = words.iter().map(|word| quote(word)).collect();
    let command = quoted?.join(" ");
    if command.len() >= MAX_COMMAND_BYTES - RESERVED_BYTES {
        return Err(Error::new("the paths are too long for a crontab"));
    }
    Ok(command)
}

/// Quotes a word for the shell, and then for cron, which takes a bare `%` for a line break.
fn quote(word: &OsStr) -> Result<String> {
    if let Some(text) = word.to_str()
        && !text.contains(|c: char| c.is_control() || c == '\\')
        && let Ok(quoted) = shlex::try_quote(text)
    {
        return Ok(quoted.replace('%', "\\%"));
    }
    Err(
        Error::new(format!("a crontab cannot hold the path {word:?}"))
            .hint("use one without a backslash or a line break"),
    )
}

impl Crontab {
    /// Reads the user's crontab, which is empty if they have none.
    pub fn read() -> Result<Self> {
        let mut command = Command::new("crontab");
        // Only its message tells a missing crontab from a failure, so that must be in English.
        command.arg("-l").env("LC_ALL", "C").stdin(Stdio::null());
        let output = super::run(&mut command, TIME_LIMIT)
            .map_err(|error| error.hint("install cron, as with `apt install cron`"))?;

        if !output.status.success() && !output.last_lines().contains("no crontab") {
            let cause = format!("`crontab -l` failed: {}", output.last_lines());
            return Err(Error::new(cause).hint("nothing was changed"));
        }
        Self::parse(&output.stdout)
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        let indexes_of = |marker| -> Vec<_> {
            (0..lines.len())
                .filter(|&index| lines[index].trim_ascii() == marker)
                .collect()
        };

        match (&indexes_of(START_MARKER)[..], &indexes_of(END_MARKER)[..]) {
            ([], []) => Ok(Self {
                before: bytes.into(),
                block: Vec::new(),
                after: Vec::new(),
            }),
            (&[start], &[end]) if start < end => Ok(Self {
                before: lines[..start].concat(),
                block: lines[start + 1..end]
                    .iter()
                    .map(|line| line.trim_ascii_end().into())
                    .collect(),
                after: lines[end + 1..].concat(),
            }),
            _ => {
                let cause = "the marks around loopdeck's block in your crontab do not pair up";
                Err(Error::new(cause).hint("mend them with `crontab -e`"))
            }
        }
    }

    /// Returns a schedule's line, with its tag.
    pub fn line(&self, schedule_id: &str) -> Option<String> {
        let tag = tag(schedule_id);
        self.block
            .iter()
            .find(|line| line.ends_with(tag.as_bytes()))
            .map(|line| String::from_utf8_lossy(line).into())
    }

    /// Replaces a schedule's line, or removes it if given `None`. `install` makes that take effect.
    pub fn set(&mut self, schedule_id: &str, new_line: Option<String>) {
        let tag = tag(schedule_id);
        self.block.retain(|line| !line.ends_with(tag.as_bytes()));
        if let Some(line) = new_line {
            self.block.push((line + &tag).into_bytes());
        }
    }

    /// Makes this the user's crontab.
    pub fn install(&self) -> Result<()> {
        let mut file = tempfile::tempfile()?;
        file.write_all(&self.to_bytes())?;
        file.rewind()?;

        let output = super::run(Command::new("crontab").arg("-").stdin(file), TIME_LIMIT)?;
        if !output.status.success() {
            let cause = format!("crontab refused it: {}", output.last_lines());
            return Err(Error::new(cause).hint("nothing was changed"));
        }
        Ok(())
    }

    /// Returns the whole text. An empty block is left out, and so are its markers.
    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.before.clone();
        if !self.block.is_empty() {
            if !bytes.is_empty() && !bytes.ends_with(b"\n") {
                bytes.push(b'\n');
            }
            let block = self.block.join(&b'\n');
            for part in [START_MARKER, &block, END_MARKER] {
                bytes.extend_from_slice(part);
                bytes.push(b'\n');
            }
        }
        bytes.extend_from_slice(&self.after);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::any;
    use proptest::{prop_assert_eq, proptest};

    use super::*;
    use crate::testing::seeded_cases;

    #[test]
    fn a_block_whose_markers_do_not_pair_up_is_left_alone() {
        for markers in [
            &[START_MARKER][..],
            &[END_MARKER, START_MARKER],
            &[START_MARKER, END_MARKER, START_MARKER, END_MARKER],
        ] {
            assert!(Crontab::parse(&markers.join(&b'\n')).is_err());
        }
    }

    proptest! {
        #![proptest_config(seeded_cases(256))]

        #[test]
        fn adding_and_removing_leaves_the_rest(
            mut before in any::<Vec<u8>>(),
            after in any::<Vec<u8>>(),
        ) {
            before.push(b'\n');
            let mut crontab = Crontab::parse(&before).unwrap();
            for id in ["a", "b", "a"] {
                crontab.set(id, Some("* * * * * x".into()));
            }

            let edited_by_user = [&crontab.to_bytes()[..], &after].concat();
            let mut crontab = Crontab::parse(&edited_by_user).unwrap();
            prop_assert_eq!(crontab.block.len(), 2);

            crontab.set("a", None);
            crontab.set("b", None);
            prop_assert_eq!(crontab.to_bytes(), [before, after].concat());
        }
    }
}
