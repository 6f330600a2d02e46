//! host-local's lock: an `flock` on the file `lock` in the lease directory.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fs2::FileExt;
use nix::fcntl::{OFlag, openat};
use nix::sys::signal::{
    SaFlags, SigAction, SigEvent, SigHandler, SigSet, SigevNotify, Signal, sigaction,
};
use nix::sys::stat::Mode;
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;

use super::dir::Dir;
use super::{Error, Role};

const NAME: &str = "lock";

/// How often a directory that vanishes is made again. Some paths can never be made.
const ATTEMPTS: usize = 100;

const RECHECK: Duration = Duration::from_millis(10);

/// Dropping it unlocks.
pub struct Lock {
    _file: File,
    path: PathBuf,
    device_and_inode: (u64, u64),
}

impl Lock {
    /// Whether the path still names the locked file. If not, the lock keeps nobody out.
    pub fn is_in_place(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|now| (now.dev(), now.ino()) == self.device_and_inode)
    }
}

/// Opens and locks the lease directory. A reader that finds no lock file goes without one.
pub fn acquire(path: &Path, role: Role, timeout: Duration) -> Result<(Dir, Option<Lock>), Error> {
    let deadline = Instant::now() + timeout;
    let mut attempts_left = ATTEMPTS;
    loop {
        attempts_left -= 1;
        // A reader makes no directory, so only a lock that was replaced is worth another try.
        let is_passing = |error: &Error| {
            matches!(error, Error::Removed(_)) || error.is_missing() && role != Role::Reader
        };
        match attempt(path, role, deadline, timeout) {
            Err(error) if is_passing(&error) && attempts_left > 0 => {}
            outcome => return outcome,
        }
    }
}

fn attempt(
    dir_path: &Path,
    role: Role,
    deadline: Instant,
    timeout: Duration,
) -> Result<(Dir, Option<Lock>), Error> {
    let dir = match Dir::open(dir_path) {
        Err(error) if error.kind() == ErrorKind::NotFound && role != Role::Reader => {
            Dir::create(dir_path, 0o755).and_then(|()| Dir::open(dir_path))
        }
        opened => opened,
    };
    let dir = dir.map_err(|error| match first_unmade(dir_path) {
        Some(unmade) if role != Role::Reader => Error::io("mkdir", unmade, error),
        _ => Error::io("open", dir_path, error),
    })?;

    let path = dir_path.join(NAME);
    let file = match open_file(&dir, role) {
        Err(error) if error.kind() == ErrorKind::NotFound && role == Role::Reader => {
            return Ok((dir, None));
        }
        opened => opened.map_err(|error| Error::io("open", &path, error))?,
    };
    let failed = |error| Error::io("lock", &path, error);
    let found = file.metadata().map_err(failed)?;
    if !wait(&file, role == Role::Reader, deadline).map_err(failed)? {
        return Err(Error::Busy {
            path,
            waited: timeout,
        });
    }
    let lock = Lock {
        _file: file,
        path,
        device_and_inode: (found.dev(), found.ino()),
    };
    if !lock.is_in_place() {
        return Err(Error::Removed(lock.path));
    }
    Ok((dir, Some(lock)))
}

/// The outermost part of `path` that is no directory. It is the one that host-local's error names.
fn first_unmade(path: &Path) -> Option<&Path> {
    let is_unmade = |dir: &&Path| !dir.as_os_str().is_empty() && !dir.is_dir();
    path.ancestors().take_while(is_unmade).last()
}

fn open_file(dir: &Dir, role: Role) -> io::Result<File> {
    // Follows a symlink, as host-local does: both must lock the same file.
    let open = |flags| {
        let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        openat(dir, NAME, flags, Mode::from_bits_truncate(0o750))
    };
    let file = match role {
        Role::Reader => open(OFlag::O_RDONLY),
        // NFS grants an exclusive lock only on a file that is open for writing.
        _ => open(OFlag::O_RDWR | OFlag::O_CREAT)
            .or_else(|error| open(OFlag::O_RDONLY).or(Err(error))),
    };
    Ok(file?.into())
}

/// Tells whether the file was locked before `deadline`.
pub fn wait(file: &File, shared: bool, deadline: Instant) -> io::Result<bool> {
    let [try_lock, lock]: [fn(&File) -> io::Result<()>; 2] = match shared {
        true => [FileExt::try_lock_shared, FileExt::lock_shared],
        false => [FileExt::try_lock_exclusive, FileExt::lock_exclusive],
    };
    loop {
        match try_lock(file) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            locked => return locked.map(|()| true),
        }
        let patience = deadline.saturating_duration_since(Instant::now());
        if patience.is_zero() {
            return Ok(false);
        }
        // A limit on pending signals can deny us a timer, and then polling is all that is left.
        let Ok(_alarm) = interrupt_after(patience) else {
            std::thread::sleep(RECHECK);
            continue;
        };
        match lock(file) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            locked => return locked.map(|()| true),
        }
    }
}

/// Interrupts a blocking call, until the timer is dropped. `flock` has no timeout of its own, and a
/// thread to wait in would slow every call of a burst.
#[expect(unsafe_code, reason = "only a signal with a handler interrupts flock")]
fn interrupt_after(delay: Duration) -> nix::Result<Timer> {
    extern "C" fn do_nothing(_: std::ffi::c_int) {}
    let action = SigAction::new(
        SigHandler::Handler(do_nothing),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the handler does nothing, and nothing else in the process uses the signal.
    unsafe { sigaction(Signal::SIGALRM, &action) }?;
    SigSet::from(Signal::SIGALRM).thread_unblock()?;

    let event = SigEvent::new(SigevNotify::SigevSignal {
        signal: Signal::SIGALRM,
        si_value: 0,
    });
    let mut timer = Timer::new(ClockId::CLOCK_MONOTONIC, event)?;
    // It repeats, in case the first signal comes before the call has begun to block.
    let expiration = Expiration::IntervalDelayed(delay.into(), RECHECK.into());
    timer.set(expiration, TimerSetTimeFlags::empty())?;
    Ok(timer)
}
