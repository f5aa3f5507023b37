//! A JSON value that borrows its strings from the file's text.
//!
//! Unlike `serde_json::Value` it copies little, and the address of a borrowed string shows on which
//! line the string stands.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// Most objects have no more members than this, so they need one allocation.
const TYPICAL_MEMBER_COUNT: usize = 8;

pub enum BorrowedJson<'a> {
    Null,
    Bool(bool),
    Number(f64),
    /// A string is copied only if it has escapes.
    String(Cow<'a, str>),
    Array(Vec<BorrowedJson<'a>>),
    Object(Vec<JsonMember<'a>>),
}

pub struct JsonMember<'a> {
    pub key: Cow<'a, str>,
    pub value: BorrowedJson<'a>,
}

impl<'a> BorrowedJson<'a> {
    /// Returns an object's members. Any other value has none.
    pub fn members(&self) -> &[JsonMember<'a>] {
        match self {
            Self::Object(members) => members,
            _ => &[],
        }
    }

    /// Returns an array's items. Any other value has none.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) => items,
            _ => &[],
        }
    }

    /// Returns the value as text. An array's items are joined by spaces, and null and an object
    /// are empty.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::String(text) => Cow::Borrowed(text),
            Self::Number(number) => number.to_string().into(),
            Self::Bool(value) => value.to_string().into(),
            Self::Array(items) => {
                let texts: Vec<_> = items.iter().map(Self::to_text).collect();
                texts.join(" ").into()
            }
            Self::Null | Self::Object(_) => "".into(),
        }
    }
}

impl<'de> Deserialize<'de> for BorrowedJson<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BorrowedJsonVisitor)
    }
}

struct BorrowedJsonVisitor;

impl<'de> Visitor<'de> for BorrowedJsonVisitor {
    type Value = BorrowedJson<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Bool(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Number(number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(BorrowedJson::String(Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(BorrowedJson::String(Cow::Owned(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element()? {
            items.push(item);
        }
        Ok(BorrowedJson::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(TYPICAL_MEMBER_COUNT);
        while let Some((BorrowedJson::String(key), value)) = object.next_entry()? {
            members.push(JsonMember { key, value });
        }
        Ok(BorrowedJson::Object(members))
    }
}
