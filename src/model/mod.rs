//! Plain types. What a run's files say is a claim; what git and the journal show is a fact.

mod ask;
mod change;
mod claims;
mod contract;
mod decision;
mod digest;
mod drive;
mod environment;
mod event;
mod gate;
mod harness;
mod history;
mod ids;
mod loop_def;
mod money;
mod reply;
mod request;
mod run;
mod schedule;
mod text;
mod weakening;

pub use ask::*;
pub use change::*;
pub use claims::*;
pub use contract::*;
pub use decision::*;
pub use digest::*;
pub use drive::*;
pub use environment::*;
pub use event::*;
pub use gate::*;
pub use harness::*;
pub use history::*;
pub use ids::*;
pub use loop_def::*;
pub use money::*;
pub use reply::*;
pub use request::*;
pub use run::*;
pub use schedule::*;
pub use text::*;
pub use weakening::*;

pub type Time = chrono::DateTime<chrono::Utc>;

/// Gives an enum the one word by which screens, JSON and the journal name each variant.
macro_rules! words {
    ($name:ident { $($variant:ident => $word:literal),+ $(,)? }) => {
        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.serialize_str(self.word())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                match &*String::deserialize(input)? {
                    $($word => Ok(Self::$variant),)+
                    other => Err(serde::de::Error::unknown_variant(other, &[$($word),+])),
                }
            }
        }
    };
}
pub(crate) use words;
