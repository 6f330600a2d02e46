//! The slow path: scan the store, survey the node, judge every record and settle the holds.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::verdict::{Hold, Judge, State, Verdict};
use crate::cni::{AttachmentId, Code, Error};
use crate::config::Reclaim;
use crate::node::{Place, Survey};
use crate::pool::Pool;
use crate::store::{Action, Claim, Event, Holder, Neighbours, Record, Role, Store, Time};
use crate::text;

/// Bounds the notes where addresses are never scarce, so that no doubtful hold is ever needed.
const MAX_DOUBTFUL_HOLDS: usize = 1024;

const HOLD_ENDED: &str = "no lease file, and not in use";

/// Whoever has some addresses, and what the evidence says of them.
pub struct Tenant {
    pub record: Record,
    pub verdict: Verdict,
    is_doubtful_hold: bool,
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
}

pub struct Review {
    pub survey: Survey,
    pub neighbours: Neighbours,
    pub tenants: Vec<Tenant>,
}

impl Review {
    /// Addresses of `pool` that are in use with no lease become holds. Only the plugin writes holds
    /// down or ends them: an operator's command may be unable to see what it sees. `also` names
    /// namespaces for the survey.
    pub fn take(
        store: &mut Store,
        reclaim: Reclaim,
        pool: &Pool,
        also: &[&str],
    ) -> Result<Self, Error> {
        let records = store.reconcile()?;
        let sandboxes = records.iter().filter_map(|record| record.sandbox.as_ref());
        let paths: Vec<_> = sandboxes
            .map(|sandbox| sandbox.path.as_str())
            .chain(also.iter().copied())
            .collect();
        let survey = Survey::take(&paths).map_err(survey_failed)?;
        let judge = Judge {
            boot: store.state.boot.clone(),
            reclaim,
            shared_filesystem: store.is_on_shared_filesystem(),
            survey: &survey,
        };
        let neighbours = store.neighbours();
        let mut settling = Settling {
            store,
            judge,
            neighbours: &neighbours,
            doubtful: 0,
        };

        let mut tenants = Vec::new();
        let claimed: BTreeSet<_> = records.iter().flat_map(Record::addresses).collect();
        for record in records {
            tenants.extend(settling.settle(record)?);
        }
        for (address, places) in survey.in_use() {
            if pool.offers(address) && !claimed.contains(&address) {
                tenants.extend(settling.hold(address, places));
            }
        }
        spare_what_is_claimed_twice(&mut tenants);
        Ok(Self {
            survey,
            neighbours,
            tenants,
        })
    }

    pub fn record_of(&self, owner: &AttachmentId) -> Option<&Record> {
        Record::find(self.tenants.iter().map(|tenant| &tenant.record), owner)
    }

    pub fn tenant_of(&self, address: IpAddr) -> Option<&Tenant> {
        self.tenants
            .iter()
            .find(|tenant| tenant.record.addresses().any(|own| own == address))
    }

    /// Frees the tenants for which `why` gives a reason, on past any that cannot be freed.
    /// Returns those that were, and the first failure.
    pub fn reclaim(
        &mut self,
        store: &mut Store,
        why: impl Fn(&Tenant) -> Option<String>,
    ) -> (Vec<Tenant>, Option<Error>) {
        let (mut freed, mut failure) = (Vec::new(), None);
        for tenant in std::mem::take(&mut self.tenants) {
            let outcome = why(&tenant).map(|reason| {
                store
                    .free(&tenant.record, Action::Reclaim, &reason)
                    .map(|()| reason)
            });
            match outcome {
                Some(Ok(reason)) => {
                    super::count(&mut store.state.reclaims, tenant.verdict.cause());
                    if store.role() == Role::Plugin {
                        announce(&tenant.record, &reason);
                    }
                    freed.push(tenant);
                }
                kept => {
                    failure = failure.or(kept.and_then(Result::err).map(Error::from));
                    self.tenants.push(tenant);
                }
            }
        }
        (freed, failure)
    }
}

pub fn survey_failed(error: std::io::Error) -> Error {
    Error::new(
        Code::TryAgainLater,
        format!("cannot survey the addresses in use: {error}"),
    )
}

fn announce(record: &Record, reason: &str) {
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

/// A lease file that was emptied under a running pod is still that pod's.
fn spare_what_is_claimed_twice(tenants: &mut Vec<Tenant>) {
    let held: BTreeSet<_> = tenants
        .iter()
        .flat_map(|tenant| tenant.record.held())
        .collect();
    tenants.retain(|Tenant { record, .. }| {
        record.is_noted() || !record.addresses().any(|a| held.contains(&a))
    });
}

struct Settling<'a> {
    store: &'a mut Store,
    judge: Judge<'a>,
    neighbours: &'a Neighbours,
    doubtful: usize,
}

impl Settling<'_> {
    /// Judges `record`, and confirms or ends its hold on addresses that have no file.
    fn settle(&mut self, record: Record) -> Result<Option<Tenant>, Error> {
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
            self.confirm(&mut tenant);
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

    fn confirm(
        &mut self,
        Tenant {
            record, verdict, ..
        }: &mut Tenant,
    ) {
        let earlier = record.clone();
        let is_new = record
            .held_by
            .as_ref()
            .is_none_or(|witness| self.judge.is_earlier(witness.boot.as_ref()));
        if is_new {
            record.held_by = Some(self.judge.witness());
        }
        if let (None, Verdict::AddressInUse(address, _)) = (record.owner(), &*verdict) {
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
    fn hold(&mut self, address: IpAddr, places: &[Place]) -> Option<Tenant> {
        let claims = vec![Claim {
            address,
            file: None,
        }];
        let mut record = Record::new(self.holder_of(address, places)?, claims, Time::now());
        record.held_by = Some(self.judge.witness());
        let verdict = self.judge.verdict(&record);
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
