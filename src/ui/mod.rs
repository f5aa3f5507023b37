//! The console.
//!
//! [`app::App`] holds all state. Its `update` takes a message and the time and returns effects,
//! without touching the disk, git or the clock, and its `draw` only reads. The [`driver`] feeds it
//! messages, performs the effects and shows the frames.
//!
//! `App` itself only routes. What the operator sees has three layers, and each part of a layer has
//! its own state, update and draw:
//!
//! - [`screens`] are the numbered tabs of the header. One of them is always open.
//! - [`views`] are pushed over the screen, such as a run, a file or a diff.
//! - [`dialogs`] take every key while they are open.
//!
//! The parts all read one [`shared::Shared`]. To affect another part, or the world outside, a part
//! returns a [`component::AppCommand`].

mod announcer;
mod app;
mod availability;
mod body;
mod component;
mod dialogs;
mod driver;
mod footer;
mod header;
mod keys;
mod message;
mod mouse;
mod requests;
mod screens;
mod shared;
pub mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod views;
mod widgets;

pub use driver::run;
