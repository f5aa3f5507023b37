//! Finds the loop that a request names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::Config;
use crate::model::{LockedLoop, LoopDef};
use crate::sources::loop_file::{InputValues, Library, LoopSource};
use crate::{Error, Result, secrets};

/// Reads the loop that `name` stands for, with its inputs at their defaults, and refuses one that
/// has errors.
pub fn find_loop(config: &Config, root: &Path, name: &str) -> Result<LockedLoop> {
    let source = find_source(&Library::open(root, config), root, name)?;
    lock(&source, &InputValues::new())
}

/// Finds the text of the loop that `name` stands for, be that a file or a listed loop.
pub fn find_source(library: &Library, root: &Path, name: &str) -> Result<LoopSource> {
    match as_file(root, name) {
        Some(path) => library.source_at(&path),
        None => library.source_of(listed_as(library, name)?),
    }
}

/// Reads a loop with these values in its bullets, and refuses one that has errors.
pub(super) fn lock(source: &LoopSource, values: &InputValues) -> Result<LockedLoop> {
    let parsed = source.parse(values);
    let path = source.path();
    let errors: Vec<_> = parsed
        .errors()
        .map(|lint| {
            if path.as_os_str().is_empty() {
                format!("{}; {}", lint.cause, lint.hint)
            } else {
                format!(
                    "{}:{}: {}; {}",
                    path.display(),
                    lint.line,
                    lint.cause,
                    lint.hint
                )
            }
        })
        .collect();
    match parsed.definition {
        Some(definition) if errors.is_empty() => Ok(LockedLoop {
            text: source.text(),
            definition: definition.into(),
        }),
        _ => {
            let is_file_sound = source.parse(&InputValues::new()).errors().next().is_none();
            let hint = if is_file_sound {
                "give that input another value with --set NAME=VALUE"
            } else {
                "mend the loop file; `loopdeck validate` checks it"
            };
            Err(Error::new(secrets::mask(&errors.join("\n"))).hint(hint))
        }
    }
}

/// A name is a file's only if it looks like a path. It starts at the current folder, or else at `root`.
fn as_file(root: &Path, name: &str) -> Option<PathBuf> {
    if !name.contains(['/', '.']) {
        return None;
    }
    [name.into(), root.join(name)]
        .into_iter()
        .find(|path: &PathBuf| path.is_file())
}

/// Finds a listed loop by its id, its number, its title, its file's name, or a unique part of those.
pub fn loop_named(config: &Config, root: &Path, name: &str) -> Result<Arc<LoopDef>> {
    listed_as(&Library::open(root, config), name).cloned()
}

fn listed_as<'a>(library: &'a Library, name: &str) -> Result<&'a Arc<LoopDef>> {
    let mut matches = library.named(name);
    if matches.is_empty() {
        matches = library.partly_named(name);
    }
    match matches[..] {
        [only] => Ok(only),
        [] => Err(Error::new(format!("there is no loop {name}"))
            .hint("`loopdeck loops` lists them; for a file that is not listed, `loopdeck validate FILE` says why")),
        _ => {
            let list: String = matches.iter().map(|definition| format!("\n  {} {}", definition.id, definition.title)).collect();
            Err(Error::new(format!("{} loops match {name:?}", matches.len())).hint(format!("name one of them:{list}")))
        }
    }
}

/// Returns a name that still finds the loop from cron's folder, and after other loops have been
/// added.
pub fn lasting_loop_name(root: &Path, typed_name: &str, loop_id: &str) -> String {
    if typed_name.contains(['/', '.'])
        && let Ok(path) = Path::new(typed_name).canonicalize()
        && path.is_file()
    {
        path.to_string_lossy().into_owned()
    } else if root.join(typed_name).is_file() {
        typed_name.into()
    } else {
        loop_id.into()
    }
}
