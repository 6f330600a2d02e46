//! Holds: addresses that have no lease file, but must not be leased.

use std::net::IpAddr;

use super::tenant::Tenant;
use super::verdict::{Hold, Judge, State, Verdict};
use crate::cni::Error;
use crate::node::Place;
use crate::store::{Action, Claim, Event, Holder, Neighbours, Record, Role, Store, Time};

/// Bounds the notes where addresses are never scarce, so that no doubtful hold is ever needed.
const MAX_DOUBTFUL_HOLDS: usize = 1024;

const HOLD_ENDED: &str = "no lease file, and not in use";

/// One review's pass over the holds, in which each is begun, confirmed or ended.
pub struct Settling<'a> {
    store: &'a mut Store,
    judge: Judge<'a>,
    neighbours: &'a Neighbours,
    doubtful: usize,
}

impl<'a> Settling<'a> {
    pub fn new(store: &'a mut Store, judge: Judge<'a>, neighbours: &'a Neighbours) -> Self {
        Self {
            store,
            judge,
            neighbours,
            doubtful: 0,
        }
    }

    /// Judges `record`, and confirms or ends its hold on addresses that have no file.
    pub fn settle(&mut self, record: Record) -> Result<Option<Tenant>, Error> {
        let verdict = self.judge.verdict(&record);
        let mut tenant = Tenant {
            record,
            verdict,
            is_doubtful_hold: false,
        };
        if tenant.record.held().next().is_none() {
            return Ok(Some(tenant));
        }
        if tenant.state() == State::Live {
            self.confirm(&mut tenant.record, &tenant.verdict);
            return Ok(Some(tenant));
        }
        match self.judge.hold(&tenant.record, &tenant.verdict) {
            Hold::Stays => tenant.verdict = Verdict::HeldFromElsewhere,
            Hold::Doubtful if self.doubtful < MAX_DOUBTFUL_HOLDS => {
                self.doubtful += 1;
                tenant.is_doubtful_hold = !tenant.is_lease();
            }
            Hold::Doubtful | Hold::Ends => return self.end_hold(tenant),
        }
        Ok(Some(tenant))
    }

    /// Notes who saw a hold to be live, and where.
    fn confirm(&mut self, record: &mut Record, verdict: &Verdict) {
        let earlier = record.clone();
        let seen = self.judge.witness(verdict);
        match &mut record.held_by {
            // The first witness keeps the right to end the hold, but the address may have moved.
            Some(first) if !self.judge.is_earlier(first.boot.as_ref()) => {
                first.place = seen.place.or(first.place.take());
            }
            held_by => *held_by = Some(seen),
        }
        if let (None, Verdict::AddressInUse(address, _)) = (record.owner(), verdict) {
            let holder = self.holder_of(*address, self.judge.survey.places_of(*address));
            record.holder = holder.unwrap_or_else(|| earlier.holder.clone());
        }
        if *record != earlier && self.writes() {
            self.store.save(Some(&earlier), record);
            if earlier.held_by.is_none() {
                let reason = format!("its lease file is gone, but {verdict}");
                self.store.log(Event::new(
                    Action::Hold,
                    record,
                    record.held().collect(),
                    &reason,
                ));
            }
        }
    }

    fn end_hold(&mut self, mut tenant: Tenant) -> Result<Option<Tenant>, Error> {
        let earlier = tenant.record.clone();
        tenant.record.claims.retain(|claim| claim.file.is_some());
        tenant.record.held_by = None;
        if self.writes() && tenant.is_lease() {
            self.store.save(Some(&earlier), &tenant.record);
            self.store.log(Event::new(
                Action::Release,
                &earlier,
                earlier.held().collect(),
                HOLD_ENDED,
            ));
        } else if self.writes() {
            self.store.free(&earlier, Action::Release, HOLD_ENDED)?;
        }
        Ok(Some(tenant).filter(Tenant::is_lease))
    }

    /// Begins to hold an address that is in use with no lease.
    pub fn hold(&mut self, address: IpAddr, places: &[Place]) -> Option<Tenant> {
        let claims = vec![Claim {
            address,
            file: None,
        }];
        let mut record = Record::new(self.holder_of(address, places)?, claims, Time::now());
        let verdict = self.judge.verdict(&record);
        record.held_by = Some(self.judge.witness(&verdict));
        if self.writes() {
            self.store.save(None, &record);
            let reason = format!("{verdict}, with no lease here");
            self.store
                .log(Event::new(Action::Hold, &record, vec![address], &reason));
        }
        Some(Tenant {
            record,
            verdict,
            is_doubtful_hold: false,
        })
    }

    fn holder_of(&self, address: IpAddr, places: &[Place]) -> Option<Holder> {
        let place = places.first()?.clone();
        Some(
            match explaining_neighbour(self.neighbours, address, places) {
                Some(network) => Holder::Neighbour {
                    place,
                    network: network.to_owned(),
                },
                None => Holder::Stranger(place),
            },
        )
    }

    fn writes(&self) -> bool {
        self.store.role() == Role::Plugin
    }
}

/// Another network whose lease accounts for `address` being in use, if leases account for all uses.
pub fn explaining_neighbour<'a>(
    neighbours: &'a Neighbours,
    address: IpAddr,
    places: &[Place],
) -> Option<&'a str> {
    let networks = neighbours.leasing(address);
    let explained = places.len() <= networks.len() && !places.contains(&Place::Node);
    networks.first().copied().filter(|_| explained)
}
