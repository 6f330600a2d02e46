//! Counting, failing and stopping at system calls. All of it needs `Tool("strace")`.
//!
//! Where glibc calls `openat` and `statx`, musl calls `open` and `stat`, so a list must name both.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use nix::sys::signal::Signal;
use tempfile::NamedTempFile;

use super::until;
use crate::support::{Call, Process};

/// A survey opens it once, and nothing else does.
pub const MOUNT_TABLE: &str = "/proc/self/mountinfo";

/// The call, with each of these system calls always failing: `ioctl:error=ENOTTY`.
pub fn failing(call: Call, faults: &[&str]) -> Call {
    let strace = ["strace", "-fqq", "-o/dev/null"].map(String::from);
    let injections = faults.iter().map(|fault| format!("--inject={fault}"));
    call.under(strace.into_iter().chain(injections))
}

/// One run of strace, which follows child processes.
pub struct Trace {
    log: NamedTempFile,
    options: Vec<String>,
}

impl Trace {
    pub fn new(options: &[&str]) -> Self {
        Self {
            log: NamedTempFile::new().unwrap(),
            options: options.iter().map(|&option| option.into()).collect(),
        }
    }

    pub fn of_surveys() -> Self {
        Self::new(&["--trace=openat,?open"])
    }

    /// A rehearsal, which finds the places to stop at.
    pub fn of_steps() -> Self {
        Self::new(&["--trace=flock,openat,?open,getdents64,setns"])
    }

    pub fn stopping_at((name, nth): &(String, usize)) -> Self {
        Self::new(&[&format!("--inject={name}:signal=STOP:when={nth}")])
    }

    pub fn stopping_in_survey() -> Self {
        let stop = "--inject=openat,?open:signal=STOP:when=1";
        Self::new(&["-P", MOUNT_TABLE, stop])
    }

    /// The argument for `under`.
    pub fn wrapper(&self) -> Vec<String> {
        let log = self.log.path().to_str().unwrap();
        let strace = ["strace", "-f", "--quiet=all", "-o", log].map(String::from);
        strace.into_iter().chain(self.options.clone()).collect()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into()
    }

    pub fn surveys(&self) -> usize {
        self.text().matches(MOUNT_TABLE).count()
    }

    pub fn injected(&self) -> bool {
        self.text().contains("(INJECTED)")
    }

    /// The system calls from the first line that contains `start`, each as its name and its number
    /// among those of that name. strace counts for each process, so a number that was reached
    /// before `start` is left out for children too.
    pub fn steps_from(&self, start: &str) -> BTreeSet<(String, usize)> {
        let text = self.text();
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        let (mut early, mut late) = (BTreeSet::new(), BTreeSet::new());
        for line in text.lines() {
            let (pid, rest) = line.split_once(' ').unwrap();
            let name = rest.trim_start().split('(').next().unwrap();
            if name.contains(' ') {
                continue;
            }
            let nth = counts.entry((pid, name)).or_default();
            *nth += 1;
            let started = !late.is_empty() || line.contains(start);
            let steps = if started { &mut late } else { &mut early };
            steps.insert((name.to_owned(), *nth));
        }
        &late - &early
    }

    /// Waits for the stop, or tells that the program ended without one.
    #[must_use]
    pub fn has_stopped(&self, process: &mut Process) -> bool {
        let stopped = || self.text().contains("stopped by SIGSTOP");
        until("it stops or ends", || stopped() || process.has_exited());
        // Or a parent would give up on its stopped child, and run on.
        process.signal(Signal::SIGSTOP);
        stopped()
    }
}

/// Lets a stopped program run to its end. Each of its processes may stop once more.
pub fn resume(process: &mut Process) {
    until("it ends", || {
        process.signal(Signal::SIGCONT);
        process.has_exited()
    });
}
