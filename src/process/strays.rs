//! Finds and ends a run's processes, even after their parent has died or they have left its group.
//!
//! Each carries a mark in its environment. Those that have shed it are still found as children or
//! session mates of one that has not. This reads `/proc`, and so finds nothing where there is none.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process};

pub const MARK: &str = "LOOPDECK_CALL";

/// How long a process has to tidy up before it is killed.
pub const GRACE: Duration = Duration::from_secs(2);
/// A process that is stuck in the system's kernel cannot be killed at all.
const PATIENCE: Duration = Duration::from_secs(10);

struct Process {
    pid: i32,
    parent: i32,
    session: i32,
}

fn describe(pid: i32) -> Option<Process> {
    let stat = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').take(4).collect();
    let [state, parent, _group, session] = fields[..] else {
        return None;
    };
    (state != "Z").then_some(Process {
        pid,
        parent: parent.parse().ok()?,
        session: session.parse().ok()?,
    })
}

fn living() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| *pid != getpid().as_raw_pid())
        .filter_map(describe)
        .collect()
}

/// Ends every process whose mark starts so, or that is in the given session, and waits until they have gone.
pub fn end(mark: &str, session: Option<Pid>) {
    let wanted = format!("{MARK}={mark}");
    let is_marked = |process: &Process| {
        let environment = fs::read(format!("/proc/{}/environ", process.pid)).unwrap_or_default();
        environment
            .split(|byte| *byte == 0)
            .any(|entry| entry.starts_with(wanted.as_bytes()))
    };
    // Not `getsid`, which cannot return the session 0 of a container or of a child of init.
    let own_session = describe(getpid().as_raw_pid()).map(|own| own.session);
    let (mut found, mut told) = (HashSet::new(), HashSet::new());
    let mut sessions: HashSet<_> = session.map(Pid::as_raw_pid).into_iter().collect();
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        let all = living();
        found.retain(|pid| all.iter().any(|process| process.pid == *pid));
        found.extend(
            all.iter()
                .filter(|process| is_marked(process))
                .map(|process| process.pid),
        );
        loop {
            // Only a session that one of them leads is theirs: git runs in the operator's.
            sessions.extend(found.iter().filter(|pid| Some(**pid) != own_session));
            let is_kin = |process: &&Process| {
                found.contains(&process.parent) || sessions.contains(&process.session)
            };
            let kin: Vec<_> = all
                .iter()
                .filter(is_kin)
                .map(|process| process.pid)
                .filter(|pid| !found.contains(pid))
                .collect();
            if kin.is_empty() {
                break;
            }
            found.extend(kin);
        }
        if found.is_empty() {
            return;
        }
        let is_late = started.elapsed() > GRACE;
        for pid in found
            .iter()
            .filter(|pid| told.insert(**pid) || is_late)
            .filter_map(|pid| Pid::from_raw(*pid))
        {
            let _ = kill_process(pid, if is_late { Signal::KILL } else { Signal::TERM });
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether some other process, such as the operator's shell or editor, works in that folder.
pub fn is_in_use(folder: &std::path::Path) -> bool {
    living().iter().any(|process| {
        fs::read_link(format!("/proc/{}/cwd", process.pid)).is_ok_and(|dir| dir.starts_with(folder))
    })
}
