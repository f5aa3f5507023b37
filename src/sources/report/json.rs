//! Reads a JSON checkpoint or report. Only the top level speaks for the whole file.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::confidence::{list_entry, list_of};
use super::labels::Label;
use super::{Report, Unreadable, findings};
use crate::model::{Confidence, Finding, Source};
use crate::sources::values::{self, Key};
use crate::sources::verdict::Weight;

/// A JSON value that borrows its text, so that a key's address gives its line.
enum Json<'a> {
    Null,
    Bool(bool),
    Number(f64),
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Vec<Member<'a>>),
}

type Member<'a> = (Cow<'a, str>, Json<'a>);

impl<'a> Json<'a> {
    fn members(&self) -> &[Member<'a>] {
        if let Self::Object(members) = self {
            members
        } else {
            &[]
        }
    }

    fn items(&self) -> &[Self] {
        if let Self::List(items) = self {
            items
        } else {
            &[]
        }
    }

    /// A scalar, or a list of them, as text.
    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Number(number) => number.to_string().into(),
            Self::Bool(yes) => yes.to_string().into(),
            Self::List(items) => items
                .iter()
                .map(Self::text)
                .collect::<Vec<_>>()
                .join(" ")
                .into(),
            Self::Null | Self::Object(_) => "".into(),
        }
    }

    fn score(&self) -> Option<f64> {
        match self {
            Self::Number(number) => values::unit_score(*number),
            Self::Text(text) => values::score(text),
            _ => None,
        }
    }
}

struct Document<'a> {
    text: &'a str,
    start: Source,
    /// The offset and line last asked for. Keys are met in order, so counting goes on from there.
    counted: std::cell::Cell<(usize, u32)>,
}

impl<'a> Document<'a> {
    fn new(text: &'a str, start: Source) -> Self {
        Self {
            text,
            counted: (0, start.line).into(),
            start,
        }
    }

    fn source(&self, key: &str) -> Source {
        let offset = key.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        let (from, line) = Some(self.counted.get())
            .filter(|(from, _)| *from <= offset)
            .unwrap_or((0, self.start.line));
        let Some(between) = self.text.as_bytes().get(from..offset) else {
            return self.start.clone();
        };
        let line = line + memchr::memchr_iter(b'\n', between).count() as u32;
        self.counted.set((offset, line));
        Source::new(&self.start.file, line)
    }

    /// The block that these members are, or hold under a confidence label.
    fn block(&self, members: &[Member], labelled: bool) -> Option<Confidence> {
        let mut block = Confidence::new(None, self.start.clone());
        for (key, value) in members {
            match (Label::of(key), value) {
                (
                    Label::Confidence | Label::FinalConfidence | Label::ConfidenceBlock,
                    Json::Object(inner),
                ) => {
                    if let Some(inner) = self.block(inner, true) {
                        return Some(inner);
                    }
                }
                (label @ (Label::Confidence | Label::FinalConfidence | Label::Score), value) => {
                    let counts = if label == Label::Score {
                        labelled
                    } else {
                        true
                    };
                    if counts && (block.score.is_none() || label == Label::FinalConfidence) {
                        (block.score, block.source) = (value.score(), self.source(key));
                    }
                }
                (Label::Risk, value) => block.risk = values::stated(&value.text()),
                (Label::List(list), Json::List(items)) => {
                    let texts: Vec<_> = items.iter().map(Json::text).collect();
                    list_of(&mut block, list)
                        .extend(texts.iter().filter_map(|text| list_entry(text)));
                }
                (Label::List(list), value) => {
                    list_of(&mut block, list).extend(list_entry(&value.text()))
                }
                _ => {}
            }
        }
        (block.score.is_some() || !block.unknown.is_empty()).then_some(block)
    }

    /// As `block`, or the one block that stands under some other key. Several are per-item ones,
    /// and so is a lone score among other data.
    fn confidence(&self, members: &[Member]) -> Option<Confidence> {
        self.block(members, false).or_else(|| {
            let mut nested = members.iter().filter_map(|(_, value)| match value {
                Json::Object(inner) => self.block(inner, false),
                _ => None,
            });
            let only = nested.next().filter(|_| nested.next().is_none())?;
            (members.len() == 1 || only.risk.is_some() || !only.unknown.is_empty()).then_some(only)
        })
    }
}

pub fn read(text: &str, file: &Arc<Path>, report: &mut Report) -> Result<(), Unreadable> {
    let json = serde_json::from_str(text).map_err(|error| Unreadable {
        cut_off: error.is_eof(),
        cause: match error.is_eof() {
            true => format!("the JSON ends early (line {})", error.line()),
            false => format!("not valid JSON: {error}"),
        },
    })?;
    let document = Document::new(text, Source::new(file, 1));
    report.findings = listed_findings(&json, &document).map(Arc::new).collect();
    let Json::Object(members) = json else {
        return Ok(());
    };
    report.confidence = document.confidence(&members).map(Arc::new);
    for (key, value) in &members {
        match (Label::of(key), value) {
            (Label::Verdict(weight), Json::Text(words)) => {
                report.state(weight, words, document.source(key))
            }
            (Label::PartResult, Json::Text(words)) => {
                report.state(Weight::Partial, words, document.source(key))
            }
            (_, Json::Bool(false)) if matches!(&*Key::of(key), "passed" | "pass" | "success") => {
                report.state(
                    Weight::Partial,
                    &format!("FAIL ({key}: false)"),
                    document.source(key),
                );
            }
            (Label::Other | Label::Header | Label::Findings, _) => {}
            (label, value) => report.note(label, &value.text()),
        }
    }
    Ok(())
}

/// The confidence block in a fenced piece of JSON that starts at `start`.
pub fn fenced_confidence(text: &str, start: Source) -> Option<Confidence> {
    let Json::Object(members) = serde_json::from_str(text).ok()? else {
        return None;
    };
    Document::new(text, start).confidence(&members)
}

/// From a file that is one list, and from lists named as findings in its top two levels.
fn listed_findings<'j>(
    json: &'j Json,
    document: &'j Document,
) -> impl Iterator<Item = Finding> + 'j {
    let inner = json.members().iter().flat_map(|(_, value)| value.members());
    let named = json
        .members()
        .iter()
        .chain(inner)
        .filter(|(key, value)| !value.items().is_empty() && Label::of(key) == Label::Findings);
    let items = named
        .flat_map(|(_, list)| list.items())
        .map(|item| (item, true))
        .chain(json.items().iter().map(|item| (item, false)));
    items.filter_map(|(item, is_named)| finding(item, is_named, document))
}

fn finding(item: &Json, is_named: bool, document: &Document) -> Option<Finding> {
    match item {
        Json::Text(line) => findings::from_line(line, is_named, || document.source(line)),
        Json::Object(members) => {
            let headers: Vec<_> = members.iter().map(|(key, _)| Key::of(key)).collect();
            let texts: Vec<_> = members.iter().map(|(_, value)| value.text()).collect();
            let cells: Vec<_> = texts.iter().map(|text| &**text).collect();
            findings::Columns::of(&headers, is_named)?
                .finding(&cells, document.source(&members.first()?.0))
        }
        _ => None,
    }
}

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyJson)
    }
}

struct AnyJson;

impl<'de> Visitor<'de> for AnyJson {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, yes: bool) -> Result<Self::Value, E> {
        Ok(Json::Bool(yes))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Json::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Json::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Json::Number(number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Json::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some((Json::Text(key), value)) = entries.next_entry()? {
            members.push((key, value));
        }
        Ok(Json::Object(members))
    }
}
