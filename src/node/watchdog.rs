//! Looking at paths that may never answer.
//!
//! A thread that waits on a hung FUSE mount cannot be killed, and would keep its process, stdout and
//! locks. So the looking is done by a child that closes all that it inherited, and is left behind if
//! it falls silent.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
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
/// The kernel always answers in the end, but may keep a question about links waiting for long.
const TICKS_FOR_KERNEL: usize = 600;
/// What a child writes once a path has answered. JSON takes it for white space.
const ANSWERED: u8 = b'\t';

/// Remembers the paths that have hung, so that one call waits for each only once.
#[derive(Default)]
pub struct Watchdog {
    pub hung: Vec<PathBuf>,
}

type Look<'a> = dyn FnMut(usize, &dyn Fn()) -> Vec<u8> + 'a;

impl Watchdog {
    /// Calls `look` with the index of each of `paths`. One that hangs gives [`OsError::TIMEOUT`].
    pub fn each<T: Serialize + DeserializeOwned>(
        &mut self,
        paths: &[&Path],
        mut look: impl FnMut(usize) -> io::Result<T>,
    ) -> Vec<Result<T, OsError>> {
        self.each_in_two_parts(paths, |index, _| look(index))
    }

    /// The same, for a `look` that calls its second argument once it waits only for the kernel.
    pub fn each_in_two_parts<T: Serialize + DeserializeOwned>(
        &mut self,
        paths: &[&Path],
        mut look: impl FnMut(usize, &dyn Fn()) -> io::Result<T>,
    ) -> Vec<Result<T, OsError>> {
        let mut encode = |index, answered: &dyn Fn()| {
            let found = look(index, answered).map_err(OsError::from);
            serde_json::to_vec(&found).unwrap_or_default()
        };
        let decode = |line: Vec<u8>| serde_json::from_slice(&line).unwrap_or(Err(OsError::TIMEOUT));
        let lines = self.lines(paths, &mut encode);
        lines.into_iter().map(decode).collect()
    }

    /// A line for each path, which is empty if there was no answer.
    fn lines(&mut self, paths: &[&Path], look: &mut Look<'_>) -> Vec<Vec<u8>> {
        let mut lines = vec![Vec::new(); paths.len()];
        let mut pending = Vec::from_iter(0..paths.len());
        loop {
            pending.retain(|&index| !self.hung.iter().any(|hung| paths[index].starts_with(hung)));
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
                pending
                    .iter()
                    .for_each(|&index| lines[index] = look(index, &|| ()));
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
            if let Some((&silent, rest)) = pending.split_first() {
                self.hung.push(what_hangs(
                    paths[silent],
                    rest.iter().map(|&index| paths[index]),
                ));
            }
        }
    }
}

/// `path` or, so as not to wait for each of the `others` in it, its directory if that hangs too.
fn what_hangs<'a>(path: &Path, mut others: impl Iterator<Item = &'a Path>) -> PathBuf {
    let hangs = |directory: &&Path| {
        let mut list = |_, _: &dyn Fn()| {
            let _ = fs::read_dir(directory).map(|mut entries| entries.next());
            Vec::new()
        };
        in_child(&[0], &mut list, TICKS_LATER).is_ok_and(|output| output.is_empty())
    };
    let directory = path
        .parent()
        .filter(|directory| others.any(|it| it != path && it.starts_with(directory)));
    directory.filter(hangs).unwrap_or(path).to_owned()
}

/// What the child has written by the time that it ends or falls silent.
#[expect(unsafe_code, reason = "only another process can be left behind")]
fn in_child(jobs: &[usize], look: &mut Look<'_>, patience: usize) -> io::Result<Vec<u8>> {
    // A file in memory rather than a pipe, so that no line has to wake the parent.
    let mut output = File::from(memfd_create("podlease", MFdFlags::MFD_CLOEXEC)?);
    let (ended, running) = pipe2(OFlag::O_CLOEXEC)?;
    SigSet::from(Signal::SIGCHLD).thread_block()?;
    // SAFETY: the programs that call this have one thread, so the child may do as it likes.
    let ForkResult::Parent { child } = unsafe { fork() }? else {
        let work = || {
            keep_only(&output, &running)?;
            jobs.iter().try_for_each(|&job| {
                let mut line = look(job, &|| _ = write(io::stdout(), &[ANSWERED]));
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
    let (mut written, mut ticks_left) = (0, patience);
    while ticks_left > 0 {
        if poll(
            &mut [PollFd::new(ended.as_fd(), PollFlags::empty())],
            TICK_MILLIS,
        ) == Ok(1)
        {
            let _ = waitpid(child, None);
            return;
        }
        ticks_left -= 1;
        let length = output.metadata().map_or(written, |it| it.len());
        if length > written {
            let mut last = [0];
            let _ = output.read_at(&mut last, length - 1);
            ticks_left = if last == [ANSWERED] {
                TICKS_FOR_KERNEL
            } else {
                patience
            };
            written = length;
        }
    }
    let _ = kill(child, Signal::SIGKILL);
}
