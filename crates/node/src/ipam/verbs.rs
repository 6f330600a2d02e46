//! Each CNI verb as an occasion for the rules.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;

use super::driver::Driver;
use super::refusal;
use crate::cni::{Args, Assignment, AttachmentId, Code, Error};
use crate::config::{Location, Settings};
use crate::pool::{Pool, RangeSet};
use crate::rules::{self, Answer, List, Objection, Occasion, Request};
use crate::store::{self, Store};
use crate::text;

/// ADD.
pub fn lease(
    location: &Location,
    settings: Settings,
    pool: &Pool,
    request: &Request,
    netns: &str,
) -> Result<Vec<Assignment>, Error> {
    let mut driver = Driver::new(location, settings, pool, Occasion::Add(request));
    driver.netns = Some(netns);
    let store = driver.open().map_err(|error| driver.locked_out(error))?;
    let Some(Answer::Leased(addresses)) = driver.run(store)?.map(|plan| plan.answer) else {
        return Err(Error::new(Code::TryAgainLater, "no address was leased"));
    };
    Ok(assignments(pool, addresses))
}

/// `addresses` has one for each range set.
pub(super) fn assignments(pool: &Pool, addresses: Vec<IpAddr>) -> Vec<Assignment> {
    let assignment = |(set, address): (&RangeSet, IpAddr)| {
        let range = set.range_of(address)?;
        let address = IpNet::new(address, range.subnet().prefix_len()).ok()?;
        Some(Assignment {
            address,
            gateway: range.gateway(),
        })
    };
    let sets = pool.sets().iter();
    sets.zip(addresses).filter_map(assignment).collect()
}

/// DEL. `settings` are those of the config, if they are valid; `timeout` serves if they are not.
pub fn release(
    location: &Location,
    settings: Option<Settings>,
    lock_timeout: Duration,
    owner: &AttachmentId,
    args: Args<'_>,
) -> Result<(), Error> {
    let pool = Pool::default();
    let fallback = Settings {
        lock_timeout,
        ..Settings::default()
    };
    let mut driver = Driver::new(
        location,
        settings.unwrap_or(fallback),
        &pool,
        Occasion::Del(owner),
    );
    driver.has_settings = settings.is_some();
    driver.del_args = Some(args);
    let store = match driver.open() {
        // A pod whose ADD failed for a bad dataDir must still be able to go.
        Err(_) if !Store::may_exist(location) => return Ok(()),
        Err(error) if error.is_disk_full() => {
            return Ok(store::free_without_lock(location, owner)?);
        }
        opened => opened?,
    };
    match driver.run(store)?.map(|plan| plan.answer) {
        Some(Answer::Objected(Objection::Unreadable(address, error))) => {
            let msg = format!(
                "read the lease of {address} in network {}: {error}",
                location.network
            );
            Err(Error::new(Code::Io, msg).details("repair or remove the file"))
        }
        _ => Ok(()),
    }
}

/// GC. `valid` lists the attachments that the runtime knows, if it gave a list.
pub fn collect_garbage(
    location: &Location,
    settings: Settings,
    valid: Option<Vec<AttachmentId>>,
) -> Result<(), Error> {
    let (pool, list) = (Pool::default(), valid.map(List::from_iter));
    let driver = Driver::new(location, settings, &pool, Occasion::Gc(list.as_ref()));
    let store = driver.open()?;
    match driver
        .run(store)?
        .and_then(|plan| refusal::kept_for_leftovers(&plan).next())
    {
        Some(kept) => Err(Error::new(Code::TryAgainLater, kept)),
        None => Ok(()),
    }
}

/// CHECK. `previous` holds the addresses of `prevResult`, which may include other plugins'.
pub fn check(
    location: &Location,
    settings: Settings,
    pool: &Pool,
    owner: &AttachmentId,
    previous: Option<&BTreeSet<IpAddr>>,
) -> Result<(), Error> {
    let mut store = Driver::new(location, settings, pool, Occasion::Look).open()?;
    let caller = store.caller(false);
    let entries = match store.read_part_of(owner, &caller) {
        Some(part) => part.entries,
        None => store.read_entries_anyhow(&caller)?,
    };
    store.close().warning.iter().for_each(text::log);
    rules::check(&entries, pool, owner, previous)
        .map_err(|mismatch| refusal::mismatch(&mismatch, &location.network, owner))
}
