//! Finding an address in one range set.

use std::net::IpAddr;

use super::Add;
use crate::cni::Error;
use crate::ipam::probe::Probe;
use crate::ipam::refusal;
use crate::pool::Choice;
use crate::store::{Holder, Record};

impl Add<'_> {
    /// Appends an address for each set to `chosen`, until a set has none.
    pub(super) fn choose_all(
        &mut self,
        requested: &[Option<IpAddr>],
        owned: &[Vec<IpAddr>],
        chosen: &mut Vec<IpAddr>,
    ) -> Result<(), Error> {
        for (set, (&requested, owned)) in requested.iter().zip(owned).enumerate() {
            chosen.push(match (requested, owned.first()) {
                (Some(address), _) if !owned.contains(&address) => self.grant(set, address)?,
                (Some(address), _) | (None, Some(&address)) => address,
                (None, None) => self.pick(set)?,
            });
        }
        Ok(())
    }

    /// The address that was requested, if it can be had.
    fn grant(&mut self, index: usize, address: IpAddr) -> Result<IpAddr, Error> {
        let set = &self.pool.sets()[index];
        if set
            .range_of(address)
            .is_some_and(|range| range.gateway() == Some(address))
        {
            return Err(refusal::gateway(index, address));
        }
        if set.offers(address) {
            let is_free = |add: &mut Self| Probe::new(&add.store, &mut add.node).is_free(address);
            if is_free(self)? {
                return Ok(address);
            }
            self.reclaim(|record| record.addresses().any(|held| held == address))?;
            if is_free(self)? || self.neighbours_address(|other| other == address).is_some() {
                return Ok(address);
            }
        }
        Err(refusal::unavailable(
            index,
            set,
            address,
            self.review.as_ref(),
        ))
    }

    /// A free address, else a stale one, else one that only another network uses.
    fn pick(&mut self, index: usize) -> Result<IpAddr, Error> {
        let pool = self.pool;
        let is_in_set = |address| pool.set_offering(address) == Some(index);
        let mut choice = self.choose(index)?;
        if choice.is_none() && self.review.is_none() {
            self.review()?;
            choice = self.choose(index)?;
        }
        if choice.is_none() && self.reclaim(|record| record.addresses().any(is_in_set))? {
            choice = self.choose(index)?;
        }
        if let Some(address) = choice.or_else(|| self.neighbours_address(is_in_set)) {
            return Ok(address);
        }
        let (review, store) = self.review()?;
        Err(refusal::exhausted(
            &store.location().network,
            pool,
            index,
            review,
        ))
    }

    /// `None` if the set is full, or if a review must come first.
    fn choose(&mut self, index: usize) -> Result<Option<IpAddr>, Error> {
        let set = &self.pool.sets()[index];
        let released = self
            .released
            .get_or_insert_with(|| self.store.released(self.settings.reuse_delay));
        let mut probe = Probe::new(&self.store, &mut self.node);

        // Without this, a busy node would go round its whole pool on every ADD.
        let is_crowded = self.store.state.crowded.contains(&index);
        let longest_free =
            is_crowded.then(|| released.first_if_resting(|address| set.offers(address)));
        let choice = match longest_free.flatten() {
            Some(address) if probe.is_free(address)? => Some(Choice::LongestFree(address)),
            _ => set.choose(self.store.cursor(index), released.resting(), |address| {
                probe.is_free(address)
            })?,
        };
        if probe.met_note && self.review.is_none() {
            return Ok(None);
        }
        if !is_crowded && matches!(choice, Some(Choice::LongestFree(_))) {
            self.store.state.crowded.push(index);
        }
        Ok(choice.map(|(Choice::Next(address) | Choice::LongestFree(address))| address))
    }

    /// A `wanted` address that is in use only on another network, which may be a separate segment.
    fn neighbours_address(&self, wanted: impl Fn(IpAddr) -> bool) -> Option<IpAddr> {
        let records = self
            .review
            .iter()
            .flat_map(|review| &review.tenants)
            .map(|tenant| &tenant.record);
        let of_neighbours =
            records.filter(|record| matches!(record.holder, Holder::Neighbour { .. }));
        of_neighbours
            .flat_map(Record::addresses)
            .find(|&address| wanted(address))
    }
}
