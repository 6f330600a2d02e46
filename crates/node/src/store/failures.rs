//! Counts of the ADDs that failed without the store's lock. They are a note with a lock of its own.

use std::collections::BTreeMap;

use super::refusals::Grounds;
use super::{notes, own_lock, record_refusal, state};
use crate::cni::{AttachmentId, Error, Pod};
use crate::config::Location;

const NAME: &str = "failures";
const MAX_NOTE: usize = 4 << 10;

/// Counts it, and records it as refused. The call has an error to report already, so a failure to
/// do either is passed over.
pub fn note_failed_add(
    location: &Location,
    owner: &AttachmentId,
    pod: Option<&Pod>,
    grounds: impl Into<Grounds>,
    error: &Error,
) {
    let grounds = grounds.into();
    let _ = own_lock::change(location, NAME, |file| {
        let mut counts = notes::read(file, MAX_NOTE)?.unwrap_or_default();
        state::count(&mut counts, grounds.cause.label());
        notes::rewrite(file, &counts)
    });
    record_refusal(location, owner, pod, grounds, error);
}

/// By cause.
pub fn read(location: &Location) -> BTreeMap<String, u64> {
    let counts = own_lock::read(location, NAME, |file| notes::read(file, MAX_NOTE));
    counts.ok().flatten().unwrap_or_default()
}
