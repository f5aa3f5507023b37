//! The building blocks that screens, views and dialogs are made of. They know nothing of the app.

mod canvas;
pub mod layout;
mod scroll;
mod text_input;

pub use canvas::{Canvas, tab_at, tab_label};
pub use scroll::{ListCursor, Pager, cycle, destination};
pub use text_input::{TextInput, contains_all_words};
