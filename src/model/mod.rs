//! Plain types. What a run's files say is a claim; what git and the journal show is a fact.

mod change;
mod claims;
mod decision;
mod gate;
mod ids;
mod loop_def;
mod run;

pub use change::*;
pub use claims::*;
pub use decision::*;
pub use gate::*;
pub use ids::*;
pub use loop_def::*;
pub use run::*;

pub type Time = chrono::DateTime<chrono::Utc>;

/// `a, b, c and 4 more`.
pub fn some_of(names: &[impl std::borrow::Borrow<str>]) -> String {
    const NAMED: usize = 8;
    let more = Some(names.len().saturating_sub(NAMED)).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    names[..names.len().min(NAMED)].join(", ") + &more.unwrap_or_default()
}

/// Gives an enum the one word by which screens and JSON name each variant.
macro_rules! words {
    ($name:ident { $($variant:ident => $word:literal),+ $(,)? }) => {
        impl $name {
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.serialize_str(self.word())
            }
        }
    };
}
pub(crate) use words;
