//! STATUS: what stands in the way of an ADD. The caller decides which of it to tell the runtime.

use std::time::{Duration, Instant};

use nix::errno::Errno;
use podlease_core::claims::{ClaimAnswer, Message};

use super::claim_refusal;
use super::driver::Driver;
use crate::claims::socket;
use crate::cni::{Code, Error};
use crate::config::{Location, Settings, StatusWhenFull};
use crate::pool::Pool;
use crate::report::AddressSpace;
use crate::rules::Occasion;
use crate::{store, text};

const PATIENCE_FOR_AGENT: Duration = Duration::from_secs(1);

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
        if let Some(space) = (pool.spec().space.clone()).filter(|_| pool.spec().is_cluster_wide()) {
            store.close();
            return has_room(space, pool);
        }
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

/// An agent that is being upgraded must not make the node NotReady.
fn has_room(space: AddressSpace, pool: &Pool) -> Result<(), Unready> {
    let message = |_| Message::HasRoom {
        space,
        pool: pool.spec().clone(),
    };
    match socket::ask(message, Instant::now() + PATIENCE_FOR_AGENT) {
        ClaimAnswer::Full(fullness) => {
            Err(Unready::Full(claim_refusal::full(&fullness, pool, &[])))
        }
        ClaimAnswer::Granted(_) => Ok(()),
        _ => Err(Unready::CannotTell),
    }
}
