//! Looking at paths that may never answer.
//!
//! A thread that waits on a hung FUSE mount cannot be killed, and would keep its process, stdout and
//! locks. So the looking is done by a child that closes all that it inherited, and is left behind if
//! it falls silent.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::mem;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, pipe2, write};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::processes;
use crate::facts::OsError;

/// Silence is counted in ticks, so that time for which this process was stopped does not count.
const TICK_MILLIS: u8 = 100;
const TICKS_AT_FIRST: usize = 30;
/// Once one path has hung, the next is likelier to have hung than to be slow.
const TICKS_LATER: usize = 10;
/// A path that hung for an earlier call probably still does, and must not delay every call.
const TICKS_AGAIN: usize = 2;
/// The kernel always answers in the end, but may keep a question about links waiting for long.
const TICKS_FOR_KERNEL: usize = 600;
/// What a child writes once a path has answered. JSON takes it for white space.
const ANSWERED: u8 = b'\t';

/// How many of the paths that have hung are handed on to later calls.
const MAX_REMEMBERED: usize = 64;

/// A path that gave no answer. It stands for all that is under it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hung {
    /// JSON has no string for a path that is not UTF-8.
    path: OsString,
    /// The child that was killed while it waited.
    child: i32,
}

impl Hung {
    fn covers(&self, path: &Path) -> bool {
        path.starts_with(&self.path)
    }
}

/// Remembers the paths that have hung, so that one call waits for each only once.
#[derive(Default)]
pub struct Watchdog {
    hung: Vec<Hung>,
    /// Those that hung for an earlier call, and that this one has not yet come to.
    earlier: Vec<Hung>,
    /// Those of them that it has tried again. They are forgotten unless they hang once more.
    suspects: Vec<Hung>,
    /// Whether a suspect gets as long as any other path.
    is_patient: bool,
    /// Whether it has given up on a suspect that may only be slow.
    was_hasty: bool,
}

type Look<'a> = dyn FnMut(usize, &dyn Fn()) -> Vec<u8> + 'a;

impl Watchdog {
    /// One that knows what an earlier one [`Self::remembered`]. It tries such a path only briefly,
    /// and not at all while a child is stuck there, or each call would leave one more behind.
    pub fn after(earlier: Vec<Hung>) -> Self {
        Self {
            earlier,
            ..Self::default()
        }
    }

    pub fn was_hasty(&self) -> bool {
        self.was_hasty
    }

    /// Gives each path its full time from now on, and tries again those that it gave up on.
    pub fn be_patient(&mut self) {
        self.is_patient = true;
        if mem::take(&mut self.was_hasty) {
            self.earlier.append(&mut self.hung);
        }
    }

    pub fn remembered(&self) -> Vec<Hung> {
        let all = self.hung.iter().chain(&self.earlier);
        all.take(MAX_REMEMBERED).cloned().collect()
    }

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
        self.recall(paths);
        let suspects = &self.suspects;
        let has_hung = |path: &Path| suspects.iter().any(|hung| hung.covers(path));
        let is_suspect = |index: usize| has_hung(paths[index]);
        loop {
            pending.retain(|&index| !self.hung.iter().any(|hung| hung.covers(paths[index])));
            let Some(jobs) = pending
                .chunk_by(|&a, &b| is_suspect(a) == is_suspect(b))
                .next()
            else {
                return lines;
            };
            let is_hasty = is_suspect(jobs[0]) && !self.is_patient;
            let patience = match is_hasty {
                true => TICKS_AGAIN,
                false if self.hung.is_empty() => TICKS_AT_FIRST,
                false => TICKS_LATER,
            };
            let Ok((output, child)) = in_child(jobs, look, patience) else {
                // A limit on processes must not stop an ADD, so it looks for itself. A path that is
                // known to hang would stop it for good, and so is left without an answer.
                for &index in pending.iter().filter(|&&index| !is_suspect(index)) {
                    lines[index] = look(index, &|| ());
                }
                self.hung.append(&mut self.suspects);
                return lines;
            };
            let answers = output
                .split_inclusive(|&b| b == b'\n')
                .filter(|it| it.ends_with(b"\n"));
            let answered = answers
                .zip(jobs)
                .map(|(line, &index)| lines[index] = line.to_vec());
            let answered = answered.count();
            if let Some(&silent) = jobs.get(answered) {
                let others = pending[answered..].iter().map(|&index| paths[index]);
                self.was_hasty |= is_hasty;
                let patience = match is_hasty && paths[silent].parent().is_some_and(has_hung) {
                    true => TICKS_AGAIN,
                    false => TICKS_LATER,
                };
                let path = what_hangs(paths[silent], others, patience);
                let (path, child) = (path.into(), child.as_raw());
                self.hung.push(Hung { path, child });
            }
            pending.drain(..answered);
        }
    }

    /// Takes up what is remembered of `paths`.
    fn recall(&mut self, paths: &[&Path]) {
        let is_met = |hung: &mut Hung| paths.iter().any(|path| hung.covers(path));
        let met = self.earlier.extract_if(.., is_met);
        let (stuck, suspects): (Vec<_>, Vec<_>) =
            met.partition(|hung| processes::is_stuck(hung.child));
        self.hung.extend(stuck);
        self.suspects.extend(suspects);
    }
}

/// `path` or, so as not to wait for each of the `others` in it, its directory if that hangs too.
fn what_hangs<'a>(
    path: &'a Path,
    mut others: impl Iterator<Item = &'a Path>,
    patience: usize,
) -> &'a Path {
    let hangs = |directory: &&Path| {
        let mut list = |_, _: &dyn Fn()| {
            let _ = fs::read_dir(directory).map(|mut entries| entries.next());
            Vec::new()
        };
        in_child(&[0], &mut list, patience).is_ok_and(|(output, _)| output.is_empty())
    };
    let is_beside =
        |other: &Path, directory| !other.starts_with(path) && other.starts_with(directory);
    let directory = path
        .parent()
        .filter(|&directory| others.any(|other| is_beside(other, directory)));
    directory.filter(hangs).unwrap_or(path)
}

/// What the child has written by the time that it ends or falls silent, and its id.
#[expect(unsafe_code, reason = "only another process can be left behind")]
fn in_child(jobs: &[usize], look: &mut Look<'_>, patience: usize) -> io::Result<(Vec<u8>, Pid)> {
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
                // After half a line, each answer would be taken for the previous path's.
                match write(io::stdout(), &line)? == line.len() {
                    true => Ok(()),
                    false => Err(Errno::ENOSPC),
                }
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
    Ok((bytes, child))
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
