//! What loopdeck itself writes down: the journal, and a driven run's files.

mod artifact;
pub mod asks;
pub mod files;
pub mod findings;
pub mod fold;
pub mod home;
pub mod journal;
pub mod markdown;
mod metrics;
pub mod study;
pub mod trace;
