//! Reads source text as tokens with matched brackets, and finds the scopes in it.
//!
//! That is all the structure that finding tests needs. It sees inside macros too, and it is many
//! times faster than a full parse.

mod bag;
mod code;
mod declarations;
mod lexer;
mod scopes;

pub use bag::{TokenBag, hash_text};
pub use code::{Code, TokenRange};
pub use lexer::{Language, TokenKind};
pub use scopes::{Scope, ScopeRole, find_scopes};
