//! The one way in which loopdeck ends processes: SIGTERM, a moment to tidy up, and then SIGKILL.
//!
//! A process may leave its group, or outlive its parent. So each call's processes carry a `Mark` in
//! their environment. One that has dropped the mark is still found as the child of one that has
//! not, or as a member of its session. That needs `/proc`; without it, only the group is ended.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, getpid, kill_process, kill_process_group, test_kill_process,
    test_kill_process_group,
};

/// How long a process has to tidy up before it is killed. Git removes its lock files in that time.
const GRACE: Duration = Duration::from_secs(2);

/// We give up after this long, since a process that is stuck in the system cannot be killed at all.
const PATIENCE: Duration = Duration::from_secs(10);

const POLL: Duration = Duration::from_millis(10);

/// A label that a process passes on to all that it starts. A mark also finds every mark that was
/// made from it with `child`, so a run's mark finds the processes of all of its calls.
#[derive(Debug, Clone, PartialEq)]
pub struct Mark(String);

impl Mark {
    /// The environment variable that holds a process's mark.
    pub const VARIABLE: &str = "LOOPDECK_CALL";

    pub fn new(unique_name: impl Display) -> Self {
        Self(format!("{unique_name}/"))
    }

    /// The mark that this process was started with.
    pub fn inherited() -> Option<Self> {
        std::env::var(Self::VARIABLE)
            .ok()
            .filter(|mark| !mark.is_empty())
            .map(Self)
    }

    pub fn child(&self, name: impl Display) -> Self {
        Self(format!("{}{name}.", self.0))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn is_carried_by(&self, pid: i32) -> bool {
        let wanted = format!("{}={}", Self::VARIABLE, self.0);
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment
            .split(|byte| *byte == 0)
            .any(|entry| entry.starts_with(wanted.as_bytes()))
    }
}

/// Some processes that are to be ended together.
pub struct ProcessSet<'a> {
    /// A child of ours, which stands for its process group too if it leads one.
    leader: Option<Pid>,
    mark: Option<&'a Mark>,
    /// The set also takes in its members' children and sessions.
    includes_relatives: bool,
}

impl<'a> ProcessSet<'a> {
    /// What is left of a program's process group. A daemon that has left the group is spared.
    pub fn group_of(leader: Pid) -> Self {
        Self {
            leader: Some(leader),
            mark: None,
            includes_relatives: false,
        }
    }

    /// A program and all that it has started.
    pub fn started_by(leader: Pid) -> Self {
        Self {
            includes_relatives: true,
            ..Self::group_of(leader)
        }
    }

    /// Every process that carries the mark, and all that those have started.
    pub fn marked(mark: &'a Mark) -> Self {
        Self {
            leader: None,
            mark: Some(mark),
            includes_relatives: true,
        }
    }

    pub fn and_marked(self, mark: &'a Mark) -> Self {
        Self {
            mark: Some(mark),
            ..self
        }
    }

    /// Ends them, and waits until they have gone.
    pub fn end(&self) {
        // Nearly every call leaves nothing behind, and this spares it a walk through `/proc`.
        if !self.includes_relatives && self.group_target().is_none() {
            return;
        }
        let mut members = Members::default();
        let mut warned = HashSet::new();
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            let targets = match living_processes() {
                Some(processes) => members.update(self, &processes),
                None => Vec::from_iter(self.group_target().or(self.leader_target())),
            };
            if targets.is_empty() {
                return;
            }
            for target in targets {
                if started.elapsed() > GRACE {
                    target.signal(Signal::KILL);
                } else if warned.insert(target) {
                    target.signal(Signal::TERM);
                }
            }
            std::thread::sleep(POLL);
        }
        tracing::warn!("some processes were still there {PATIENCE:?} after they were told to end");
    }

    fn group_target(&self) -> Option<Target> {
        self.leader
            .filter(|leader| test_kill_process_group(*leader).is_ok())
            .map(Target::Group)
    }

    fn leader_target(&self) -> Option<Target> {
        self.leader
            .filter(|leader| test_kill_process(*leader).is_ok())
            .map(Target::Process)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Process(Pid),
    Group(Pid),
}

impl Target {
    fn signal(self, signal: Signal) {
        // It may have ended by itself meanwhile, and the next look shows whether it has.
        match self {
            Self::Process(pid) => kill_process(pid, signal).ok(),
            Self::Group(leader) => kill_process_group(leader, signal).ok(),
        };
    }
}

/// The processes of a set that have been found so far. They are remembered from one look to the
/// next, since a child can no longer be traced once its parent has ended.
#[derive(Default)]
struct Members {
    pids: HashSet<i32>,
    sessions: HashSet<i32>,
}

impl Members {
    /// Finds the members among the living processes, and returns what is to be signalled.
    fn update(&mut self, set: &ProcessSet, living: &[Process]) -> Vec<Target> {
        let leader = set.leader.map(Pid::as_raw_pid);
        self.pids
            .retain(|pid| living.iter().any(|process| process.pid == *pid));
        for process in living {
            let is_led =
                leader.is_some_and(|leader| leader == process.pid || leader == process.group);
            if is_led || set.mark.is_some_and(|mark| mark.is_carried_by(process.pid)) {
                self.pids.insert(process.pid);
            }
        }
        if set.includes_relatives {
            self.sessions.extend(leader);
            self.add_relatives(living);
        }

        // The group is signalled as one, so that none of it can fork past the signal.
        let members = living
            .iter()
            .filter(|process| self.pids.contains(&process.pid));
        members
            .filter_map(|process| match set.leader {
                Some(leader) if leader.as_raw_pid() == process.group => Some(Target::Group(leader)),
                _ => Pid::from_raw(process.pid).map(Target::Process),
            })
            .collect()
    }

    fn add_relatives(&mut self, living: &[Process]) {
        // `getsid` cannot return the session 0 that a container or a child of init has.
        let our_session = Process::read(getpid().as_raw_pid()).map(|process| process.session);
        loop {
            // Only a session that a member leads is theirs. Git runs in the operator's.
            self.sessions
                .extend(self.pids.iter().filter(|pid| Some(**pid) != our_session));
            let known = self.pids.len();
            for process in living {
                if self.pids.contains(&process.parent) || self.sessions.contains(&process.session) {
                    self.pids.insert(process.pid);
                }
            }
            if self.pids.len() == known {
                return;
            }
        }
    }
}

struct Process {
    pid: i32,
    parent: i32,
    group: i32,
    session: i32,
}

impl Process {
    fn works_in(&self, folder: &Path) -> bool {
        fs::read_link(format!("/proc/{}/cwd", self.pid)).is_ok_and(|dir| dir.starts_with(folder))
    }

    /// Reads a process's line in `/proc`. One that has ended and not yet been reaped counts as gone.
    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (_pid_and_name, rest) = stat.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        if fields.next()? == "Z" {
            return None;
        }
        let mut number = || fields.next()?.parse().ok();
        Some(Self {
            pid,
            parent: number()?,
            group: number()?,
            session: number()?,
        })
    }
}

/// Lists every process but this one, or returns `None` on a system without `/proc`.
fn living_processes() -> Option<Vec<Process>> {
    let our_pid = getpid().as_raw_pid();
    let entries = fs::read_dir("/proc").ok()?.flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Some(
        pids.filter(|pid| *pid != our_pid)
            .filter_map(Process::read)
            .collect(),
    )
}

/// Whether some other process, such as the operator's shell or editor, works in that folder.
pub fn is_in_use(folder: &Path) -> bool {
    living_processes()
        .unwrap_or_default()
        .iter()
        .any(|process| process.works_in(folder))
}

/// Whether a git process is at work in that folder.
pub fn has_git_in(folder: &Path) -> bool {
    living_processes()
        .unwrap_or_default()
        .iter()
        .any(|process| {
            let name = fs::read_to_string(format!("/proc/{}/comm", process.pid));
            name.is_ok_and(|name| name.trim_end() == "git") && process.works_in(folder)
        })
}
