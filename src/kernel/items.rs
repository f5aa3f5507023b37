//! The step that lists a node's items.

use std::path::PathBuf;

use super::driver::Driver;
use crate::exec::OUTPUTS_VARIABLE;
use crate::model::{Attempt, Event, ItemSource};
use crate::rules::items;
use crate::sources::files::{Disk, FileSource};
use crate::{Error, Result, process};

/// The file among the outputs that gets what a node's listing command prints.
fn list_file(node: u32) -> PathBuf {
    format!("items-{node}.txt").into()
}

/// Has a command's standard output go to the list's file, where no warning gets among the items.
pub(super) fn into_list_file(command: &str, node: u32) -> String {
    format!(
        "exec >\"${OUTPUTS_VARIABLE}/{}\"\n{command}",
        list_file(node).display()
    )
}

impl Driver<'_> {
    pub(super) fn list_items(&mut self, attempt: &Attempt) -> Result<()> {
        let node = self.log.node_at(attempt.stage);
        let mut items = match node.and_then(|node| node.for_each.as_ref()) {
            Some(ItemSource::Node(lister)) => items::answered_by(&self.log, *lister),
            Some(ItemSource::OpenFindings) => items::of_open_findings(&self.log),
            Some(ItemSource::Lines(_)) => items::of_lines(&self.printed_lines(attempt)?),
            None => vec![],
        };
        // Each item stands below all that it needs, so the first ones need none of the rest.
        if let Some(max_items) = node.and_then(|node| node.max_items) {
            items.truncate(max_items as usize);
        }
        let items = items::in_order(items)
            .map_err(|why| Error::new(why).hint("add `at most N` to the node's `For each`"))?;
        self.record(Event::Listed {
            attempt: attempt.id,
            items,
        })
    }

    fn printed_lines(&self, attempt: &Attempt) -> Result<String> {
        let outputs = self.outputs_folder();
        let file = list_file(attempt.stage.number());
        // Agents write in that folder, and a link could lead to any file of the operator's.
        if Disk(&outputs).is_linked(&file) {
            return Err(Error::in_file(&outputs.join(file), "it is a link"));
        }
        let text = Disk(&outputs).text(&file)?;
        Ok(process::readable(text.as_bytes(), false))
    }
}
