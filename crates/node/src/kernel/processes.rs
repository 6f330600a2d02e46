//! The network namespaces that processes are in.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, process};

use nix::libc;

/// The directory of each process or, given a `task` directory, of each thread.
pub fn numbered_in(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut numbered = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry
            .file_name()
            .as_encoded_bytes()
            .iter()
            .all(u8::is_ascii_digit)
        {
            numbered.push(entry.path());
        }
    }
    Ok(numbered)
}

/// Whether `/proc` numbers processes as this process's PID namespace does.
pub fn is_own_table() -> io::Result<bool> {
    match fs::read_link("/proc/self") {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        link => Ok(link?.as_os_str() == &*process::id().to_string()),
    }
}

/// Whether a listing of `/proc` leaves out other users' processes, as it does under `hidepid`.
pub fn lacks_first(processes: &[PathBuf]) -> bool {
    !processes.iter().any(|process| process.ends_with("1"))
}

/// The process that `path` names, if it has the form `/proc/PID/.../ns/net`.
pub fn named_by(path: &Path) -> Option<PathBuf> {
    let pid = path.strip_prefix("/proc").ok()?.iter().next()?;
    let is_number = pid.as_encoded_bytes().iter().all(u8::is_ascii_digit);
    (is_number && path.ends_with("ns/net")).then(|| Path::new("/proc").join(pid))
}

/// The path and inode of the main thread's namespace or, if that thread has ended, of the others'.
pub fn namespaces_of(process: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    match namespace_of(process)? {
        Some(only) => Ok(vec![only]),
        None => namespaces_of_threads(process),
    }
}

pub fn namespaces_of_threads(process: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    let threads = unless_ended(process, numbered_in(&process.join("task")))?;
    let threads = threads.unwrap_or_default().into_iter();
    threads
        .filter_map(|it| namespace_of(&it).transpose())
        .collect()
}

fn namespace_of(task: &Path) -> io::Result<Option<(PathBuf, u64)>> {
    let path = task.join("ns/net");
    Ok(unless_ended(task, fs::metadata(&path))?.map(|found| (path, found.ino())))
}

/// Whether each of the `denied` processes shares its namespace with one of `all` that is in one of
/// the `visited`. Even root is denied a process that has a capability which it lacks.
pub fn are_all_in(visited: &BTreeSet<u64>, denied: &[&Path], all: &[PathBuf]) -> bool {
    // Anyone may look at this file, and each namespace has its own.
    let mark = |process: &Path| Some(fs::metadata(process.join("net/dev")).ok()?.ino());
    let Some(mut unmatched) = denied
        .iter()
        .map(|it| mark(it))
        .collect::<Option<BTreeSet<_>>>()
    else {
        return false;
    };
    let inode = |process: &Path| Some(namespace_of(process).ok()??.1);
    let mut others = all.iter();
    while !unmatched.is_empty() {
        let Some(other) = others.next() else {
            return false;
        };
        let before = inode(other).filter(|it| visited.contains(it));
        // Asked again, since it may have moved meanwhile.
        if let Some(mark) = before
            .and_then(|_| mark(other))
            .filter(|_| inode(other) == before)
        {
            unmatched.remove(&mark);
        }
    }
    true
}

/// Whether the process has been killed, and cannot end because it waits for a filesystem.
pub fn is_stuck(pid: i32) -> bool {
    shows_stuck(&fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default())
}

pub(super) fn shows_stuck(status: &str) -> bool {
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
    let pending = field("ShdPnd:\t").and_then(|hex| u64::from_str_radix(hex, 16).ok());
    field("State:\t").is_some_and(|state| state.starts_with('D'))
        && pending.is_some_and(|signals| signals & 1 << (libc::SIGKILL - 1) != 0)
}

/// A task that ends while it is being looked at can also give a denial.
pub fn unless_ended<T>(task: &Path, result: io::Result<T>) -> io::Result<Option<T>> {
    let is_gone = |error: &io::Error| {
        error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
    };
    match result {
        Err(error) if is_gone(&error) || fs::metadata(task).is_err_and(|it| is_gone(&it)) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}
