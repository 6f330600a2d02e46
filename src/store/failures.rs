//! Counts of the ADDs that failed without the store's lock. They are a note with a lock of its own.

use std::collections::BTreeMap;

use super::{notes, own_lock, state};
use crate::config::Location;
use crate::facts::FailureCause;

const NAME: &str = "failures";
const MAX_NOTE: usize = 4 << 10;

/// The call has an error to report already, so a failure to count it is passed over.
pub fn count_failed_add(location: &Location, cause: FailureCause) {
    let _ = own_lock::change(location, NAME, |file| {
        let mut counts = notes::read(file, MAX_NOTE)?.unwrap_or_default();
        state::count(&mut counts, cause.label());
        notes::rewrite(file, &counts)
    });
}

/// By cause.
pub fn read(location: &Location) -> BTreeMap<String, u64> {
    let counts = own_lock::read(location, NAME, |file| notes::read(file, MAX_NOTE));
    counts.ok().flatten().unwrap_or_default()
}
