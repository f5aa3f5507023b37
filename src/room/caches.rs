//! Lends the operator's package caches to an agent's commands, which can never change them.
//!
//! A run's setup fills the real caches, and without them nothing would build offline.

use std::path::{Path, PathBuf};

use super::jail::Mount;
use super::shell::{Access, Shell};
use crate::Result;

struct Cache {
    /// Its usual place in the home, where commands see it.
    place: &'static str,
    /// A variable that moves it, and its path below the folder that the variable names.
    moved_by: &'static [(&'static str, &'static str)],
    /// Its tool can build from it without writing to it.
    serves_read_only: bool,
}

const fn read_only(place: &'static str, moved_by: &'static [(&str, &str)]) -> Cache {
    Cache {
        place,
        moved_by,
        serves_read_only: true,
    }
}

const fn written(place: &'static str, moved_by: &'static [(&str, &str)]) -> Cache {
    Cache {
        serves_read_only: false,
        ..read_only(place, moved_by)
    }
}

/// pnpm refuses to work on a `node_modules` that was made from another store.
pub(super) const PNPM_STORE: &str = ".local/share/pnpm/store";

const CACHES: [Cache; 15] = [
    read_only(".cargo/registry", &[("CARGO_HOME", "registry")]),
    read_only(".cargo/git", &[("CARGO_HOME", "git")]),
    read_only("go/pkg/mod", &[("GOMODCACHE", ""), ("GOPATH", "pkg/mod")]),
    read_only(".m2/repository", &[]),
    read_only(".nuget/packages", &[]),
    read_only(".pub-cache/hosted", &[]),
    read_only(".cache/ms-playwright", &[]),
    read_only(".cache/node/corepack", &[("COREPACK_HOME", "")]),
    read_only(".yarn/berry/cache", &[]),
    written(".gradle/caches", &[("GRADLE_USER_HOME", "caches")]),
    written(".gradle/wrapper", &[("GRADLE_USER_HOME", "wrapper")]),
    written(
        ".cache/uv",
        &[("UV_CACHE_DIR", ""), ("XDG_CACHE_HOME", "uv")],
    ),
    written(".cache/pre-commit", &[("XDG_CACHE_HOME", "pre-commit")]),
    written(".npm/_cacache", &[]),
    written(PNPM_STORE, &[]),
];

/// The folders with which the caches are lent to one command.
pub(super) struct CacheLoan<'a> {
    /// The path of the real home, at which the command sees the private one.
    pub seen_home: &'a Path,
    pub private_home: &'a Path,
    /// The folder that keeps what commands add to the caches.
    pub additions: &'a Path,
    /// An empty folder for the overlays' own use. There are no overlays if this is `None`.
    pub work: Option<&'a Path>,
}

impl CacheLoan<'_> {
    pub fn add_to(&self, shell: &mut Shell) -> Result<()> {
        for cache in &CACHES {
            let seen = self.seen_home.join(cache.place);
            let real = cache.moved_place().unwrap_or(seen.clone());
            // Once a tool has begun a cache in the private home, it keeps to that one.
            if !real.is_dir() || has_entries(&self.private_home.join(cache.place)) {
                continue;
            }
            if let Some(work) = self.work {
                let upper = self.additions.join(cache.place);
                let mount = Mount::overlay_with(vec![real], upper, work.join(cache.place))?;
                shell.mounted.push((mount, seen));
            } else if cache.serves_read_only && shell.access == Access::Offline {
                shell.shown.push((real, seen));
            }
        }
        Ok(())
    }
}

impl Cache {
    fn moved_place(&self) -> Option<PathBuf> {
        self.moved_by.iter().find_map(|(variable, below)| {
            let folder = PathBuf::from(std::env::var_os(variable)?);
            folder.is_absolute().then(|| folder.join(below))
        })
    }
}

fn has_entries(folder: &Path) -> bool {
    std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}
