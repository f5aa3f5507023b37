//! Finds the loop that a request names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::Config;
use crate::model::{LockedLoop, LoopDef};
use crate::sources::LabelKey;
use crate::sources::loop_file::{self, lint::LintLevel};
use crate::{Error, Result};

/// Reads the loop that `name` stands for, be that a file or a listed loop, and refuses one that has errors.
pub fn find_loop(config: &Config, root: &Path, name: &str) -> Result<LockedLoop> {
    let (text, path) = match as_file(root, name) {
        Some(path) => (loop_file::read_named_file(&path)?, path),
        None => {
            let listed = loop_named(config, root, name)?;
            (loop_file::text_of(&listed)?, listed.path.clone())
        }
    };
    let parsed = loop_file::parse(&text, &path);
    let errors: Vec<_> = parsed
        .faults()
        .iter()
        .filter(|lint| lint.level == LintLevel::Error)
        .map(|lint| {
            format!(
                "{}:{}: {}; {}",
                path.display(),
                lint.line,
                lint.cause,
                lint.hint
            )
        })
        .collect();
    match parsed.definition {
        Some(definition) if errors.is_empty() => Ok(LockedLoop {
            text,
            definition: definition.into(),
        }),
        _ => {
            Err(Error::new(errors.join("\n"))
                .hint("mend the loop file; `loopdeck validate` checks it"))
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
    let loops = loop_file::catalogue(root, config);
    let key = LabelKey::of(name);
    let wanted = key.strip_prefix("loop").unwrap_or(&key);
    let loops_where = |test: &dyn Fn(&str) -> bool| -> Vec<_> {
        loops
            .iter()
            .filter(|definition| names_of(definition).iter().any(|name| test(name)))
            .collect()
    };

    let mut matches = loops_where(&|name| !name.is_empty() && name == wanted);
    // `LOOP-5` is an id that is not there, and not a part of `LOOP-51`.
    if matches.is_empty() && wanted.contains(char::is_alphabetic) {
        matches = loops_where(&|name| name.contains(wanted));
    }
    match matches[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::new(format!("there is no loop {name}"))
            .hint("`loopdeck loops` lists them; for a file that is not listed, `loopdeck validate FILE` says why")),
        _ => {
            let list: String = matches.iter().map(|definition| format!("\n  {} {}", definition.id, definition.title)).collect();
            Err(Error::new(format!("{} loops match {name:?}", matches.len())).hint(format!("name one of them:{list}")))
        }
    }
}

/// A loop's names as they are compared: without case, punctuation or a leading "loop".
fn names_of(definition: &LoopDef) -> [String; 3] {
    let file_stem = definition
        .path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    [&*definition.id, &definition.title, &file_stem]
        .map(|name| LabelKey::of(name).trim_start_matches("loop").to_owned())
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
