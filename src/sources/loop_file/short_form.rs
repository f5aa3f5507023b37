//! Knows the headings and the name of a loop that is written in the short form:
//!
//! ```text
//! # Bump the dependencies
//! ## 1. Update
//! - Run: `cargo update`
//! ## 2. Mend
//! ## Exit Criteria
//! - Check: `cargo test`
//! ```

use std::path::Path;

use super::node_mention::NodeMention;
use super::sections::LoopSection;
use crate::model::Fingerprint;
use crate::sources::text::{is_one_of, parse_heading, split_leading};

/// An id is a part of every run's id, and so of refs, paths and table cells.
const MAX_ID_CHARS: usize = 40;

/// So much of a hash tells apart the names that lose letters on their way into an id.
const ID_HASH_CHARS: usize = 6;

/// A file of one of these names describes its folder, whatever headings it has.
const DOCUMENT_NAMES: [&str; 10] = [
    "readme",
    "index",
    "skill",
    "agents",
    "claude",
    "protocol",
    "contributing",
    "changelog",
    "license",
    "template",
];

/// A heading that ends the step before it.
pub enum ShortHeading<'a> {
    Step(NodeMention<'a>),
    Section(LoopSection),
    /// It is the title, or starts a section of the author's own.
    Other {
        level: usize,
        title: &'a str,
    },
}

impl<'a> ShortHeading<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let heading = parse_heading(line)?;
        if let Some(mention) = NodeMention::in_step_heading(heading) {
            return Some(Self::Step(mention));
        }
        if heading.level > 2 {
            return None;
        }
        Some(match LoopSection::named(heading.title) {
            Some(section) => Self::Section(section),
            None => Self::Other {
                level: heading.level,
                title: heading.title,
            },
        })
    }
}

/// Whether a heading's title starts like a step's, as `2 Mend` does.
pub fn resembles_step(title: &str) -> bool {
    let (digits, rest) = split_leading(title, |c| c.is_ascii_digit());
    (1..=2).contains(&digits.len()) && rest.starts_with(' ')
}

/// Whether a file's name, such as `README.md` or `README.de.md`, shows that it is no short loop.
pub fn is_document(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_one_of(name.split('.').next().unwrap_or_default(), &DOCUMENT_NAMES)
}

/// Makes an id of lower-case ASCII letters, digits and single hyphens: `Bump deps` gives `bump-deps`.
pub fn id_from_name(name: &str) -> String {
    let lowercase = name.to_ascii_lowercase();
    let words = lowercase.split(|c: char| !c.is_ascii_alphanumeric());
    let mut id = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    if id.is_empty() || id.len() > MAX_ID_CHARS || !name.is_ascii() {
        id.truncate(MAX_ID_CHARS - ID_HASH_CHARS - 1);
        let hash = Fingerprint::of(name).to_string();
        let start = id.trim_end_matches('-');
        let start = if start.is_empty() { "loop" } else { start };
        id = format!("{start}-{}", &hash[..ID_HASH_CHARS]);
    }
    id
}

/// Makes the id of the loop in this file. A `SKILL.md` is named after its folder.
pub fn id_from_path(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default();
    let name = match path.parent().and_then(Path::file_name) {
        Some(folder) if stem.eq_ignore_ascii_case("skill") => folder,
        _ => stem,
    };
    id_from_name(&name.to_string_lossy())
}
