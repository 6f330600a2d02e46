//! An ADD for an attachment that has addresses already.
//!
//! It gets them again unless one is up: `ptp` would fail to add it a second time, and answer that
//! failure with a DEL, which would free a live address.

use std::net::IpAddr;

use super::Add;
use crate::cni::Error;
use crate::ipam::holds::explaining_neighbour;
use crate::ipam::review::survey_failed;
use crate::ipam::{SurveyKey, refusal};
use crate::node::{Fate, Place, Survey};
use crate::store::{Lookup, Record};

impl Add<'_> {
    /// The attachment's record, if it has one and none of its addresses is up.
    pub(super) fn earlier_record(&mut self) -> Result<Option<Record>, Error> {
        let owner = &self.request.owner;
        if self.store.has_survey(&SurveyKey::for_add(self.pool)) {
            match self.store.look_up(owner) {
                Lookup::Absent if !self.may_have_bare_lease() => return Ok(None),
                Lookup::Found(record) if self.knows_where_to_look(&record) => {
                    let recorded = record.sandbox.iter().map(|sandbox| sandbox.path.as_str());
                    let paths: Vec<_> = recorded.chain([self.request.netns]).collect();
                    self.require_down(&record, &Survey::of(&paths).map_err(survey_failed)?)?;
                    return Ok(Some(*record));
                }
                _ => {}
            }
        }
        let record = self.review()?.0.record_of(owner).cloned();
        if let Some((record, review)) = record.as_ref().zip(self.review.as_ref()) {
            self.require_down(record, &review.survey)?;
        }
        Ok(record)
    }

    fn may_have_bare_lease(&self) -> bool {
        let look_up = || self.store.look_up(&self.request.owner.without_ifname());
        self.store.state.has_bare_ids && !matches!(look_up(), Lookup::Absent)
    }

    fn knows_where_to_look(&self, record: &Record) -> bool {
        record.origin.is_none()
            && record.boot == self.store.state.boot
            && record
                .sandbox
                .iter()
                .all(|sandbox| matches!(sandbox.fate(), Fate::Exists))
    }

    fn require_down(&self, record: &Record, survey: &Survey) -> Result<(), Error> {
        let neighbours = self.store.neighbours();
        let is_own = |place: &&Place| {
            let mut sandboxes = self.sandbox.iter().chain(&record.sandbox);
            sandboxes.any(|sandbox| place.is(sandbox))
        };
        let up = record.addresses().filter_map(|address| {
            let places = survey.places_of(address);
            let is_unexplained =
                |_: &&Place| explaining_neighbour(&neighbours, address, places).is_none();
            let place = places
                .iter()
                .find(is_own)
                .or(places.first().filter(is_unexplained))?;
            Some((self.pool.set_of(address), address, place))
        });
        // host-local names the first set in which it meets a duplicate.
        match up.min_by_key(|&(set, ..)| set.unwrap_or(usize::MAX)) {
            Some((set, address, place)) => Err(refusal::duplicate(
                set.unwrap_or(0),
                address,
                &self.request.owner,
                place,
            )),
            None => Ok(()),
        }
    }

    /// For each range set, the earlier addresses that it still offers.
    pub(super) fn reusable_by_set(
        &self,
        earlier: Option<&Record>,
    ) -> Result<Vec<Vec<IpAddr>>, Error> {
        let mut by_set = vec![Vec::new(); self.pool.sets().len()];
        for claim in earlier.iter().flat_map(|record| &record.claims) {
            let address = claim.address;
            if let Some(set) = self.pool.set_offering(address)
                && (claim.file.is_some() || !self.store.has_file(address)?)
            {
                by_set[set].push(address);
            }
        }
        Ok(by_set)
    }
}
