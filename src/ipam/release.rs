//! DEL and GC.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use nix::errno::Errno;

use super::review::Review;
use super::tenant::Tenant;
use super::verdict::State;
use crate::cni::{AttachmentId, Code, Error};
use crate::config::{Location, Reclaim, Settings};
use crate::pool::Pool;
use crate::store::{self, Action, Holder, Lookup, Record, Role, Store};

/// What the lease files say of an attachment.
#[derive(Default)]
pub struct Found {
    pub record: Option<Record>,
    /// A file that may be its lease but fails to be read, for another reason than permission.
    unreadable: Option<(IpAddr, Errno)>,
}

pub fn find(store: &mut Store, owner: &AttachmentId) -> Result<Found, Error> {
    match store.look_up(owner) {
        Lookup::Found(record) => {
            return Ok(Found {
                record: Some(*record),
                unreadable: None,
            });
        }
        Lookup::Absent if !store.may_have_lease_of(owner)? => return Ok(Found::default()),
        Lookup::Absent | Lookup::Unsure => {}
    }
    let records = store.reconcile()?;
    let own = Record::find(records.iter(), owner);
    let claimed: BTreeSet<_> = records.iter().flat_map(Record::held).collect();
    let may_be_own = |address: &IpAddr| match own {
        Some(own) => own.held().any(|held| held == *address),
        None => !claimed.contains(address),
    };
    let unreadable = records.iter().find_map(|record| match record.holder {
        Holder::Unreadable(errno) if errno != Errno::EACCES => {
            Some((record.addresses().find(may_be_own)?, errno))
        }
        _ => None,
    });
    Ok(Found {
        record: own.cloned(),
        unreadable,
    })
}

/// DEL. `settings` are those of the config, if they are valid; `timeout` serves if they are not.
pub fn release(
    location: &Location,
    settings: Option<&Settings>,
    timeout: Duration,
    owner: &AttachmentId,
) -> Result<(), Error> {
    let opened = match settings {
        Some(settings) => super::open(location, settings),
        None => Store::open(location, Role::Plugin, timeout),
    };
    let mut store = match opened {
        // A pod whose ADD failed for a bad dataDir must still be able to go.
        Err(_) if !Store::may_exist(location) => return Ok(()),
        Err(error) if error.is_disk_full() => {
            return Ok(store::free_without_lock(location, owner)?);
        }
        opened => opened?,
    };
    let found = find(&mut store, owner)?;
    // The runtime tries again only after an error.
    if let Some((address, errno)) = found.unreadable {
        let msg = format!(
            "read the lease of {address} in network {}: {}",
            location.network,
            errno.desc()
        );
        return Err(Error::new(Code::Io, msg).details("repair or remove the file"));
    }
    if let Some(record) = found.record {
        store.free(&record, Action::Release, "DEL")?;
        if record.origin.is_some() {
            store.cast_doubt_on(record.addresses());
        }
    }
    Ok(())
}

/// GC. `valid` lists the attachments that the runtime knows, if it gave a list.
pub fn collect_garbage(
    location: &Location,
    settings: &Settings,
    valid: Option<&[AttachmentId]>,
) -> Result<(), Error> {
    let mut store = super::open(location, settings)?;
    let mut review = Review::take(&mut store, settings.reclaim, &Pool::default(), &[])?;

    let mut listed: BTreeMap<&str, Vec<&AttachmentId>> = BTreeMap::new();
    for id in valid.unwrap_or_default() {
        listed.entry(&id.container).or_default().push(id);
    }
    let is_listed = |owner: &AttachmentId| {
        listed
            .get(owner.container.as_str())
            .is_some_and(|ids| ids.iter().any(|id| id.may_be(owner)))
    };
    let trusts_list =
        valid.is_some() && settings.reclaim == Reclaim::Auto && !store.is_on_shared_filesystem();
    let why = |tenant: &Tenant| match tenant.state() {
        _ if tenant.record.owner().is_some_and(is_listed) => None,
        State::Stale => Some(format!("GC: {}", tenant.verdict)),
        State::Unknown if trusts_list && tenant.is_unproven_lease() => {
            Some("GC: the runtime does not list it".to_owned())
        }
        State::Unknown | State::Live => None,
    };
    review.reclaim(&mut store, why).1.map_or(Ok(()), Err)
}
