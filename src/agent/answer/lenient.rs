//! Parses a JSON object whose strings may hold raw line breaks, tabs and other control characters.
//! Models write those, and they can only mean themselves.

use std::collections::VecDeque;
use std::io::{self, Read};

use serde::Deserialize;
use serde_json::{Deserializer, Map, Value};

/// Parses the object at the start of a text. It also returns where to look for the next object:
/// after this one, or where it broke.
pub fn parse_object(text: &str) -> (serde_json::Result<Map<String, Value>>, usize) {
    let mut reader = EscapingReader {
        text: text.as_bytes(),
        ..EscapingReader::default()
    };
    let object = Map::deserialize(&mut Deserializer::from_reader(&mut reader));
    let end = match reader.first_raw_control {
        // The string may never have been closed, and what seemed to be in it may be the answer.
        Some(offset) if object.is_err() => offset,
        _ => reader.offset,
    };
    (object, text.ceil_char_boundary(end))
}

/// Gives a text to the parser a byte at a time, with the control characters in its strings escaped.
#[derive(Default)]
struct EscapingReader<'a> {
    text: &'a [u8],
    offset: usize,
    place: Place,
    first_raw_control: Option<usize>,
    pending: VecDeque<u8>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Place {
    #[default]
    OutsideString,
    InString,
    AfterBackslash,
}

impl Read for EscapingReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pending.is_empty()
            && let Some(&byte) = self.text.get(self.offset)
        {
            if self.place == Place::InString && byte < b' ' {
                self.first_raw_control.get_or_insert(self.offset);
                self.pending.extend(format!("\\u{byte:04x}").bytes());
            } else {
                self.pending.push_back(byte);
            }
            self.place = match (self.place, byte) {
                (Place::OutsideString, b'"') | (Place::AfterBackslash, _) => Place::InString,
                (Place::InString, b'"') => Place::OutsideString,
                (Place::InString, b'\\') => Place::AfterBackslash,
                (place, _) => place,
            };
            self.offset += 1;
        }
        self.pending.read(buffer)
    }
}
