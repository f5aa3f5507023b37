//! Packs a sandbox's repository and state into two files that git stores well, and unpacks them elsewhere.
//! `tests/fixtures/README.md` describes the form.

use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::masks::this_system;
use crate::support::{Sandbox, binary};

const SYSTEM: &str = "@SYSTEM@";
const HEADER_START: &str = "\n==> ";
const HEADER_END: &str = " <==\n";
const KEPT: [&str; 4] = ["shop", "home/.config", "home/.local/state", "home/crontab"];

/// Each placeholder, and what it stands for in this sandbox.
fn placeholders(sandbox: &Sandbox, program: &str) -> [(&'static str, String); 3] {
    // The release names a repository's visit after the hash of the path of its git folder.
    let git_folder = sandbox.repo.join(".git");
    let hash = xxhash_rust::xxh3::xxh3_64(git_folder.as_os_str().as_encoded_bytes());
    [
        ("@PROGRAM@", program.to_owned()),
        ("@TOP@", top(sandbox).display().to_string()),
        ("@PATH_HASH@", format!("{hash:016x}")),
    ]
}

fn top(sandbox: &Sandbox) -> &Path {
    sandbox.home.parent().unwrap()
}

fn is_index(name: &str) -> bool {
    name.starts_with("shop/.git/") && name.ends_with("/index")
}

/// `program` is the binary that wrote the state.
pub fn pack(sandbox: &Sandbox, program: &str, folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    // A bundle would leave out the trees that only the journal names.
    sandbox.git(&format!(
        "cat-file --batch-all-objects --batch-check='%(objectname)' | git pack-objects -q --stdout >'{}'",
        folder.join("objects.pack").display()
    ));
    let mut text = String::new();
    for name in KEPT {
        if top(sandbox).join(name).exists() {
            add_entry(sandbox, name, &mut text);
        }
    }
    for (placeholder, value) in placeholders(sandbox, program) {
        text = text.replace(&value, placeholder);
    }
    fs::write(folder.join("files.txt"), text).unwrap();
}

fn add_entry(sandbox: &Sandbox, name: &str, text: &mut String) {
    if ["shop/.git/objects", "shop/.git/hooks"].contains(&name) {
        return;
    }
    let path = top(sandbox).join(name);
    let modified = path.metadata().unwrap().mtime();
    if path.is_dir() {
        let entries = fs::read_dir(&path).unwrap();
        let mut children: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        children.sort();
        if children.is_empty() {
            write!(text, "{HEADER_START}{modified} {name}/{HEADER_END}").unwrap();
        }
        for child in children {
            add_entry(sandbox, &format!("{name}/{child}"), text);
        }
        return;
    }
    let content = if is_index(name) {
        sandbox.git(&format!(
            "--git-dir='{}' ls-files --stage",
            path.parent().unwrap().display()
        )) + "\n"
    } else if name.ends_with("/journal.jsonl") {
        // A run's records name the system too, but they must stay as they were committed.
        fs::read_to_string(&path)
            .unwrap()
            .replace(&this_system(), SYSTEM)
    } else {
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{name}: {error}"))
    };
    assert!(
        !content.contains(HEADER_START),
        "{name} holds what looks like a header"
    );
    write!(text, "{HEADER_START}{modified} {name}{HEADER_END}{content}").unwrap();
}

pub fn unpack(sandbox: &Sandbox, folder: &Path) {
    let mut text = fs::read_to_string(folder.join("files.txt"))
        .unwrap()
        .replace(SYSTEM, &this_system());
    for (placeholder, value) in placeholders(sandbox, binary()) {
        text = text.replace(placeholder, &value);
    }
    let mut indexes = Vec::new();
    for entry in text.split(HEADER_START).skip(1) {
        let (header, content) = entry.split_once(HEADER_END).unwrap();
        let (modified, name) = header.split_once(' ').unwrap();
        let path = top(sandbox).join(name);
        if name.ends_with('/') {
            fs::create_dir_all(path).unwrap();
        } else if is_index(name) {
            indexes.push((path, content));
        } else {
            sandbox.write(&path, content);
            let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(modified.parse().unwrap());
            File::open(&path).unwrap().set_modified(modified).unwrap();
        }
    }
    fs::create_dir_all(sandbox.repo.join(".git/objects/pack")).unwrap();
    sandbox.git(&format!(
        "index-pack --stdin <'{}'",
        folder.join("objects.pack").display()
    ));
    let listing = sandbox.aside("listing");
    for (index, content) in indexes {
        sandbox.write(&listing, content);
        let git_folder = index.parent().unwrap().display();
        sandbox.git(&format!(
            "--git-dir='{git_folder}' update-index --index-info <'{}'",
            listing.display()
        ));
    }
    // Until an index knows its files' sizes and dates, git's plumbing takes them all for edited.
    for worktree in worktrees(sandbox) {
        sandbox.git(&format!("-C '{worktree}' update-index -q --refresh"));
    }
}

/// The path of each, the checkout first.
pub fn worktrees(sandbox: &Sandbox) -> Vec<String> {
    let listing = sandbox.git("worktree list --porcelain");
    listing
        .lines()
        .filter_map(|line| line.strip_prefix("worktree "))
        .map(str::to_owned)
        .collect()
}
