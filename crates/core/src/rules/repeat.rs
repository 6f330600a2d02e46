//! An ADD for an attachment that has addresses already.
//!
//! It gets them again unless one is in use: `ptp` would fail to add it a second time, and answer
//! that failure with a DEL, which would free a live address.

use super::{Answer, Draft, Judged, Need, Refusal, Request, Verdict};
use crate::facts::{Attachment, Place, Sandbox};

pub fn require_unused(
    draft: &Draft<'_>,
    earlier: &Attachment,
    request: &Request,
) -> Result<(), Answer> {
    if !draft.ledger.is_whole() {
        if draft.observation.survey.is_none() {
            return Err(Need::Addresses.into());
        }
        // Unless the note leaves no doubt where the pod is, the address may be up anywhere.
        let is_present = |it: &Judged| matches!(it.verdict, Verdict::Present(_));
        let is_found = earlier.sandbox.is_none() || draft.entries.values().all(is_present);
        if !is_found || earlier.origin.is_some() || earlier.boot != draft.observation.caller.boot {
            return Err(Need::WholeLedger.into());
        }
    } else if draft.survey().is_none() {
        return Err(Need::Survey.into());
    }
    let is_own = |found: &Sandbox| {
        let mut own = request.sandbox.iter().chain(earlier.sandbox.as_deref());
        own.any(|own| own.identity.may_be(found.identity))
    };
    // A sandbox may use an address without showing it.
    let other_sandbox = request
        .sandbox
        .as_ref()
        .zip(earlier.sandbox.as_ref())
        .and_then(|(new, old)| {
            let Verdict::Present(path) = &draft.entries.get(earlier.addresses.first()?)?.verdict
            else {
                return None;
            };
            let (path, inode) = (path.clone(), old.identity.inode);
            (!new.identity.may_be(old.identity)).then_some(Place::Namespace { path, inode })
        });
    let up = earlier.addresses.iter().filter_map(|&address| {
        let uses = &draft.uses;
        let in_own = uses
            .all(address)
            .iter()
            .find(|it| it.sandbox.is_some_and(is_own));
        let elsewhere = uses.counting(address).next();
        let unexplained = elsewhere.filter(|_| uses.explaining_neighbour(address).is_none());
        let place = in_own
            .or(unexplained)
            .map(|it| &it.place)
            .or(other_sandbox.as_ref())?;
        Some((draft.terms.pool.set_of(address), address, place))
    });
    // host-local names the first set in which it meets a duplicate.
    match up.min_by_key(|&(set, ..)| set.unwrap_or(usize::MAX)) {
        Some((set, address, place)) => Err(Answer::Refused(Refusal::Duplicate(
            set.unwrap_or(0),
            address,
            place.clone(),
        ))),
        None => Ok(()),
    }
}
