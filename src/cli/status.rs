//! `loopdeck status`

use std::io::Write;

use crate::Result;
use crate::board::{self, Project};
use crate::pages::lists;

pub fn run(projects: &[Project], as_json: bool) -> Result<()> {
    let board = board::read_with_spend(projects);
    let printed = match as_json {
        true => super::json::print(&super::json::Status::of(&board)),
        false => super::print(|out| {
            write!(
                out,
                "{}",
                lists::status(&board, super::width(), crate::clock::now())
            )
        }),
    };
    // The process ends here, which frees it all faster.
    std::mem::forget(board);
    printed
}
