//! STATUS: what stands in the way of an ADD. The caller decides which of it to tell the runtime.

use std::time::Duration;

use nix::errno::Errno;

use super::driver::Driver;
use crate::cni::{Code, Error};
use crate::config::{Location, Settings, StatusWhenFull};
use crate::pool::Pool;
use crate::rules::Occasion;
use crate::{store, text};

/// Why STATUS cannot say that an ADD would be served.
pub enum Unready {
    /// The pool or the disk is full, or `maxLeases` is reached.
    Full(Error),
    /// No pod can start until the node or its config is repaired.
    Broken(Error),
    /// The look itself came to no end, as when the lock is busy or a resource runs out.
    CannotTell,
}

impl From<store::Error> for Unready {
    fn from(error: store::Error) -> Self {
        use Errno::{EAGAIN, EINTR, EMFILE, ENFILE, ENOBUFS, ENOLCK, ENOMEM};
        let store::Error::Io { cause, .. } = &error else {
            return Self::CannotTell;
        };
        match cause.raw_os_error().map(Errno::from_raw) {
            _ if error.is_disk_full() => Self::Full(error.into()),
            Some(EAGAIN | EINTR | EMFILE | ENFILE | ENOBUFS | ENOLCK | ENOMEM) => Self::CannotTell,
            _ => Self::Broken(error.into()),
        }
    }
}

/// It looks for a free address only if the config asks to hear of a full pool.
pub fn status(location: &Location, mut settings: Settings, pool: &Pool) -> Result<(), Unready> {
    settings.lock_timeout = Duration::ZERO;
    let driver = Driver::new(location, settings, pool, Occasion::Status);
    let mut store = driver.open()?;
    store.check_writable()?;
    if settings.status_when_full == StatusWhenFull::Fail {
        return driver
            .run(store)
            .map(drop)
            .map_err(|error| match error.code {
                Code::Exhausted | Code::TooManyLeases => Unready::Full(error),
                Code::InvalidConfig => Unready::Broken(error),
                _ => Unready::CannotTell,
            });
    }
    // On an idle node nothing else would take host-local's leases over before the next reboot.
    if !store.is_in_step() {
        let read = store.read_entries(&store.caller(true));
        read.map_err(|_| Unready::CannotTell)?;
    }
    store.close().warning.iter().for_each(text::log);
    Ok(())
}
