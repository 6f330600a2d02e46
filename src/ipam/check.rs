//! CHECK and STATUS, which lease and free nothing.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use super::probe::Probe;
use super::review::Review;
use super::{SurveyKey, Usage, refusal, release};
use crate::cni::{AttachmentId, Code, Error};
use crate::config::{Location, Settings, StatusWhenFull};
use crate::node::OwnAddresses;
use crate::pool::Pool;
use crate::store::{self, Record, Store};

/// CHECK. `previous` holds the addresses of `prevResult`, which may include other plugins'.
pub fn check(
    location: &Location,
    settings: &Settings,
    pool: &Pool,
    owner: &AttachmentId,
    previous: Option<&BTreeSet<IpAddr>>,
) -> Result<(), Error> {
    let record = release::find(&mut super::open(location, settings)?, owner)?.record;
    let leased: BTreeSet<_> = record.iter().flat_map(Record::leased).collect();
    let (id, network) = (&owner.container, &location.network);
    let failed =
        |msg: String, details: String| Err(Error::new(Code::CheckFailed, msg).details(details));
    let unleased = format!("host-local: Failed to find address added by container {id}");
    if leased.is_empty() {
        return failed(
            unleased,
            format!("{owner} has no lease in network {network}"),
        );
    }
    let Some(previous) = previous else {
        return Ok(());
    };
    if let Some(address) = previous
        .difference(&leased)
        .find(|&&address| pool.set_of(address).is_some())
    {
        return failed(
            unleased,
            format!("{address} is in prevResult, but is not leased to {owner}"),
        );
    }
    // A lease from an earlier range lasts until the DEL, but a repeated ADD does not return it.
    let is_current = |address: &&IpAddr| pool.offers(**address);
    let has_current = leased.iter().any(|address| is_current(&address));
    match leased
        .difference(previous)
        .find(|address| !has_current || is_current(address))
    {
        Some(address) => failed(
            format!("{address} is leased to {owner}, but is missing from prevResult"),
            "recreate the pod".to_owned(),
        ),
        None => Ok(()),
    }
}

/// STATUS: fails with the error that an ADD would meet.
pub fn status(location: &Location, settings: &Settings, pool: &Pool) -> Result<(), Error> {
    let at_once = Settings {
        lock_timeout: Duration::ZERO,
        ..*settings
    };
    let mut store = match super::open(location, &at_once) {
        // Someone is being served.
        Err(store::Error::Busy { .. }) => return Ok(()),
        opened => opened?,
    };
    store.check_writable()?;
    if settings.status_when_full == StatusWhenFull::Ready {
        // On an idle node nothing else would take host-local's leases over before the next reboot.
        if !store.is_in_step() {
            store.reconcile()?;
        }
        return Ok(());
    }
    if plainly_has_room(&store, settings, pool)? {
        return Ok(());
    }
    let review = Review::take(&mut store, settings.reclaim, pool, &[])?;
    store.note_survey(&SurveyKey::for_status(pool));
    if let Some(max) = settings.limit_reached_by(review.staying()) {
        return Err(refusal::too_many_leases(&location.network, max, &review));
    }
    let (sets, _) = Usage::of(pool, &review.tenants);
    match sets.iter().position(Usage::is_exhausted) {
        Some(set) => Err(refusal::exhausted(&location.network, pool, set, &review)),
        None => Ok(()),
    }
}

fn plainly_has_room(store: &Store, settings: &Settings, pool: &Pool) -> Result<bool, Error> {
    let keys = [SurveyKey::for_add(pool), SurveyKey::for_status(pool)];
    if !keys.iter().any(|key| store.has_survey(key))
        || settings.limit_reached_by(store.state.attachments).is_some()
    {
        return Ok(false);
    }
    let mut node = OwnAddresses::default();
    let mut probe = Probe::new(store, &mut node);
    for (index, set) in pool.sets().iter().enumerate() {
        if set
            .choose(store.cursor(index), std::iter::empty(), |address| {
                probe.is_free(address)
            })?
            .is_none()
        {
            return Ok(false);
        }
    }
    Ok(true)
}
