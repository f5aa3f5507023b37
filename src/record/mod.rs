//! What loopdeck itself writes down.

pub mod journal;
