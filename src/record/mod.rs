//! What loopdeck itself writes down. docs/reference/stored-state.md gives the formats.
//!
//! In the user's state folder, each repository has a `RepoStore`. That holds the `journal` of
//! decisions, and one file of `events` for each driven run. In the repository, a run leaves the
//! protocol's `files`.

mod artifact;
pub mod events;
pub mod files;
pub mod fold;
mod fold_decisions;
mod identity;
pub mod journal;
mod lines;
pub mod live_gates;
pub mod markdown;
mod metrics;
mod migrate;
pub mod queue;
pub mod run_dir;
pub mod schedules;
mod store;
pub mod trace;
pub mod visit;
mod writer;

pub use identity::is_id_file;
pub use lines::FileChange;
pub use store::RepoStore;
pub use writer::JournalWriter;
