//! When STATUS fails. A failure makes the node NotReady, and Kubernetes then evicts its pods.

use crate::cni::{Code, Error};
use crate::config::{Config, Document, Settings, StatusWhenFull};
use crate::ipam::{self, Unready};

pub fn answer(document: Document<'_>) -> Result<(), Error> {
    // host-local's STATUS checks only this much, and a swap must not make a node worse.
    document.check_name_and_version()?;
    let is_host_local = document.is_for_host_local();
    let read = document.into_config().and_then(|config| {
        let settings = config.settings()?;
        Ok((settings, look(&config, settings)?))
    });
    let (settings, readiness) = match read {
        Err(_) if is_host_local => return Ok(()),
        // A fault in the config itself keeps its own code.
        read => read?,
    };
    let error = match readiness {
        Err(Unready::Full(error)) if settings.status_when_full == StatusWhenFull::Fail => error,
        Err(Unready::Broken(error)) if !is_host_local => error,
        _ => return Ok(()),
    };
    Err(Error {
        code: Code::NotAvailable,
        ..error
    })
}

/// Fails if the config's own ranges are invalid.
fn look(config: &Config<'_>, settings: Settings) -> Result<Result<(), Unready>, Error> {
    if config.has_placeholder_ranges()? {
        return Ok(Ok(()));
    }
    config.written_pool()?;
    Ok(readiness(config, settings))
}

fn readiness(config: &Config<'_>, settings: Settings) -> Result<(), Unready> {
    let pool = config.pool().map_err(Unready::Broken)?;
    if pool.sets().is_empty() {
        return Ok(());
    }
    config.dns().map_err(Unready::Broken)?;
    ipam::status(&config.location, settings, &pool)
}
