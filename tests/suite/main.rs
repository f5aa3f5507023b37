//! The real binary, on real repositories. Tests marked `ignore` need more than git; `.ci/run`
//! installs that and runs them.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod amending;
mod approve;
mod briefs;
mod bundled_flows;
mod children;
mod clean_room;
mod cleaning;
mod console;
mod contracts;
mod deciding;
mod deliberate;
mod diff_review;
mod digest;
mod driving;
mod gates;
mod history;
mod hooks;
mod items;
mod launching;
mod layers;
mod loop_views;
mod measuring;
mod merged;
mod notices;
mod outages;
mod proofs;
mod public_loops;
mod queue;
mod queue_console;
mod reading;
mod records;
mod recovery;
mod red_base;
mod repeats;
mod repositories;
mod resume;
mod rlcr;
mod rollback;
mod routing;
mod schedules;
mod signals;
mod spending;
mod steps;
mod stored_state;
mod terminal;
mod titles;
mod updating;
mod watching;
