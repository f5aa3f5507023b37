//! What cuts a program short.

use std::fs::{self, File};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::{Pty, Sandbox, assert_contains, assert_lacks, eventually};

/// Set where the temporary folder is a small file system of the test's own.
const SMALL_DISK: &str = "STRESS_SMALL_DISK";

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    Kill,
    FullDisk,
}

impl Fault {
    /// `begin` sets the program going. It `lasts` about that long and fills about that many
    /// `pages`, so the fault may come anywhere in it. Returns all that it printed, and whether the
    /// fault struck.
    pub fn strike(
        self,
        rng: &mut Rng,
        (lasts, pages): (Duration, u64),
        begin: impl FnOnce() -> Pty,
    ) -> (String, bool) {
        let ballast = matches!(self, Self::FullDisk).then(|| fill_disk(rng.u64(..pages)));
        let mut program = begin();
        if ballast.is_none() {
            std::thread::sleep(lasts.mul_f64(rng.f64()));
            // A closed terminal takes git down with it, and the kernel's killer does not.
            let kill = if rng.bool() {
                kill_process
            } else {
                kill_process_group
            };
            // The program may have ended already.
            kill(Pid::from_raw(program.pid() as i32).unwrap(), Signal::KILL).ok();
        }
        let text = program.end().text;
        assert_lacks(&text, "panicked");
        (text, ballast.is_some() || program.was_killed())
    }
}

/// The room comes back when the file is dropped.
fn fill_disk(pages_left: u64) -> File {
    let file = tempfile::tempfile().unwrap();
    let disk = rustix::fs::statvfs(std::env::temp_dir()).unwrap();
    let size = disk.f_bavail.saturating_sub(pages_left) * disk.f_frsize;
    rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, size).unwrap();
    file
}

/// Runs the calling test again, in a mount namespace with a disk of 8 MiB.
pub fn on_a_small_disk(test: impl FnOnce()) {
    if std::env::var_os(SMALL_DISK).is_some() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    let status = std::process::Command::new("unshare")
        .args([
            "-Urm",
            "sh",
            "-c",
            "mount -t tmpfs -o size=8m none \"$TMPDIR\" && exec \"$@\"",
            "sh",
        ])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env("TMPDIR", folder.path())
        .env(SMALL_DISK, "1")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[status.stdout, status.stderr].concat()).into_owned();
    assert!(status.status.success(), "{text}");
    assert_contains(&text, "1 passed");
}

impl Sandbox {
    /// So that a full disk holds for temporary files too.
    pub fn with_own_temporary_folder(mut self) -> Self {
        fs::create_dir(self.aside("tmp")).unwrap();
        self.set_env("TMPDIR", self.aside("tmp"));
        self
    }

    /// The step that moves a branch outlives a kill, and holds the lock until it ends.
    pub fn wait_for_the_lock(&self) {
        if let Ok(lock) = File::open(self.journal_path().with_file_name("lock")) {
            eventually("the lock", || lock.try_lock().is_ok());
        }
    }
}
