//! A record together with its verdict.

use super::verdict::{State, Verdict};
use crate::cni::Error;
use crate::store::{Action, Record, Role, Store};
use crate::text;

/// Whoever has some addresses, and what the evidence says of them.
pub struct Tenant {
    pub record: Record,
    pub verdict: Verdict,
    pub(super) is_doubtful_hold: bool,
}

impl Tenant {
    pub fn state(&self) -> State {
        self.verdict.state()
    }

    /// Whether an ADD that needs its addresses may take them.
    pub fn is_reclaimable(&self) -> bool {
        self.state() == State::Stale || self.is_doubtful_hold
    }

    /// Whether a runtime's list of containers may decide: nothing here shows it dead or alive.
    pub fn is_unproven_lease(&self) -> bool {
        self.is_lease()
            && self.state() == State::Unknown
            && self.verdict != Verdict::HeldFromElsewhere
    }

    /// Whether it has a lease file that names an owner.
    pub fn is_lease(&self) -> bool {
        self.record.owner().is_some() && self.record.leased().next().is_some()
    }

    pub(super) fn reclaim(&self, store: &mut Store, reason: &str) -> Result<(), Error> {
        let record = &self.record;
        if self.is_doubtful_hold {
            let reason = format!("its lease file was removed and the address is needed; {reason}");
            return Ok(store.free(record, Action::Release, &reason)?);
        }
        store.free(record, Action::Reclaim, reason)?;
        if self.state() != State::Stale {
            // It went on someone's word, and this caller may be unable to see that it is in use.
            store.cast_doubt_on(record.addresses());
        }
        super::count(&mut store.state.reclaims, self.verdict.cause());
        if store.role() == Role::Plugin {
            let addresses: Vec<_> = record
                .addresses()
                .map(|address| address.to_string())
                .collect();
            let holder = record.describe_holder();
            text::log(format_args!(
                "reclaimed {} from {holder}: {reason}",
                addresses.join(", ")
            ));
        }
        Ok(())
    }
}
