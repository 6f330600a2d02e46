//! Looking at paths that may never answer.
//!
//! A thread that waits on a hung FUSE mount cannot be killed, and would keep its process, stdout and
//! locks. So the looking is done by a child that closes all that it inherited, and is left behind if
//! it falls silent.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, pipe2, write};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::facts::OsError;

/// Silence is counted in ticks, so that time for which this process was stopped does not count.
const TICK_MILLIS: u8 = 100;
const TICKS_AT_FIRST: usize = 30;
/// Once one path has hung, the next is likelier to have hung than to be slow.
const TICKS_LATER: usize = 10;
/// After so many have hung in one directory, its others are not tried.
const HUNG_IN_A_DIRECTORY: usize = 2;

/// Remembers the paths that have hung, so that one call waits for each only once.
#[derive(Default)]
pub struct Watchdog {
    hung: Vec<PathBuf>,
}

impl Watchdog {
    /// Calls `look` with the index of each of `paths`. One that hangs gives [`OsError::TIMEOUT`].
    pub fn each<T: Serialize + DeserializeOwned>(
        &mut self,
        paths: &[&Path],
        mut look: impl FnMut(usize) -> io::Result<T>,
    ) -> Vec<Result<T, OsError>> {
        let mut encode = |index| {
            let found = look(index).map_err(OsError::from);
            serde_json::to_vec(&found).unwrap_or_default()
        };
        let decode = |line: Vec<u8>| serde_json::from_slice(&line).unwrap_or(Err(OsError::TIMEOUT));
        let lines = self.lines(paths, &mut encode);
        lines.into_iter().map(decode).collect()
    }

    /// A line for each path, which is empty if there was no answer.
    fn lines(&mut self, paths: &[&Path], look: &mut dyn FnMut(usize) -> Vec<u8>) -> Vec<Vec<u8>> {
        let mut lines = vec![Vec::new(); paths.len()];
        let mut pending = Vec::from_iter(0..paths.len());
        loop {
            pending.retain(|&index| !self.is_given_up(paths[index]));
            if pending.is_empty() {
                return lines;
            }
            let patience = if self.hung.is_empty() {
                TICKS_AT_FIRST
            } else {
                TICKS_LATER
            };
            let Ok(output) = in_child(&pending, look, patience) else {
                // A limit on processes must not stop an ADD. No lock is held here.
                pending.iter().for_each(|&index| lines[index] = look(index));
                return lines;
            };
            let answers = output
                .split_inclusive(|&b| b == b'\n')
                .filter(|it| it.ends_with(b"\n"));
            let answered = answers
                .zip(&pending)
                .map(|(line, &index)| lines[index] = line.to_vec());
            let answered = answered.count();
            pending.drain(..answered);
            self.hung
                .extend(pending.first().map(|&index| paths[index].to_owned()));
        }
    }

    fn is_given_up(&self, path: &Path) -> bool {
        let beside = self
            .hung
            .iter()
            .filter(|hung| hung.parent() == path.parent());
        self.hung.iter().any(|hung| hung == path) || beside.count() >= HUNG_IN_A_DIRECTORY
    }
}

/// What the child has written by the time that it ends or falls silent.
#[expect(unsafe_code, reason = "only another process can be left behind")]
fn in_child(
    jobs: &[usize],
    look: &mut dyn FnMut(usize) -> Vec<u8>,
    patience: usize,
) -> io::Result<Vec<u8>> {
    // A file in memory rather than a pipe, so that no line has to wake the parent.
    let mut output = File::from(memfd_create("podlease", MFdFlags::MFD_CLOEXEC)?);
    let (ended, running) = pipe2(OFlag::O_CLOEXEC)?;
    SigSet::from(Signal::SIGCHLD).thread_block()?;
    // SAFETY: the programs that call this have one thread, so the child may do as it likes.
    let ForkResult::Parent { child } = unsafe { fork() }? else {
        let work = || {
            keep_only(&output, &running)?;
            jobs.iter().try_for_each(|&job| {
                let mut line = look(job);
                line.push(b'\n');
                write(io::stdout(), &line).map(drop)
            })
        };
        let _ = catch_unwind(AssertUnwindSafe(work));
        // SAFETY: it runs no destructor, and so closes none of the descriptors a second time.
        unsafe { libc::_exit(0) }
    };
    drop(running);
    await_end(child, &ended, &output, patience);
    let mut bytes = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Makes `output` the child's stdout, and closes everything but that and `running`.
#[expect(unsafe_code, reason = "no safe wrapper exists for close_range")]
fn keep_only(output: &File, running: &OwnedFd) -> nix::Result<()> {
    dup2_stdout(output)?;
    dup2_stdin(running)?;
    dup2_stderr(running)?;
    // SAFETY: the child never uses or drops what owned these descriptors in the parent.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) } != 0 {
        // Before Linux 5.9.
        let entries = fs::read_dir("/proc/self/fd")
            .into_iter()
            .flatten()
            .flatten();
        let open = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        for fd in open.filter(|&fd: &i32| fd > 2).collect::<Vec<_>>() {
            // SAFETY: as above.
            unsafe { libc::close(fd) };
        }
    }
    Ok(())
}

fn await_end(child: Pid, ended: &OwnedFd, output: &File, patience: usize) {
    let (mut written, mut silent) = (0, 0);
    while silent < patience {
        if poll(
            &mut [PollFd::new(ended.as_fd(), PollFlags::empty())],
            TICK_MILLIS,
        ) == Ok(1)
        {
            let _ = waitpid(child, None);
            return;
        }
        let now = output.metadata().map_or(written, |it| it.len());
        silent = if now == written { silent + 1 } else { 0 };
        written = now;
    }
    let _ = kill(child, Signal::SIGKILL);
}
