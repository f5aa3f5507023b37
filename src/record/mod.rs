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
pub mod schedules;
pub mod trace;
pub mod visit;

/// Writes a file whole or not at all, and never through a link.
pub fn replace(path: &std::path::Path, content: &[u8]) -> crate::Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        std::io::Write::write_all(&mut file, content)?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    crate::error::AtPath::at(write(), path)
}
