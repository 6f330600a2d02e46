//! What the next ADD would meet, told by a caller that only looks.

use std::collections::BTreeMap;
use std::mem::replace;
use std::net::IpAddr;

use super::search::MAX_SURVEYS;
use super::{Answer, Judged, Occasion, Refusal, Terms, plan};
use crate::facts::{Ledger, Observation};
use crate::pool::Pool;

/// The refusal that a new pod would get from podlease.
pub fn next_refusal(
    ledger: &Ledger,
    observation: &mut Observation,
    terms: Terms<'_>,
    can_remove_ports: bool,
) -> Option<Refusal> {
    // Changed and put back, since a copy could take tens of megabytes.
    let was_runtime = replace(&mut observation.caller.is_runtime, can_remove_ports);
    // There will be no second look.
    let surveys_made = replace(&mut observation.surveys_made, MAX_SURVEYS);
    let answer = plan(ledger, observation, terms, Occasion::Status).answer;
    (observation.caller.is_runtime, observation.surveys_made) = (was_runtime, surveys_made);
    match answer {
        Answer::Refused(refusal) => Some(refusal),
        _ => None,
    }
}

/// The first range set in which host-local finds no address. It goes by the files alone, and knows
/// no `exclude`, so `pool` should have none.
pub fn full_for_host_local(pool: &Pool, entries: &BTreeMap<IpAddr, Judged>) -> Option<usize> {
    let files = entries.iter().filter(|(_, it)| !it.entry.is_hold());
    let mut taken = vec![0; pool.sets().len()];
    for set in files.filter_map(|(&address, _)| pool.set_offering(address)) {
        taken[set] += 1;
    }
    let mut sets = pool.sets().iter().zip(taken);
    sets.position(|(set, taken)| taken >= set.size())
}
