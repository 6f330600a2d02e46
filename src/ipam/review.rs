//! The slow path: scan the store, survey the node, judge every record and settle the holds.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::holds::Settling;
use super::tenant::Tenant;
use super::verdict::Judge;
use crate::cni::{AttachmentId, Code, Error};
use crate::config::Reclaim;
use crate::node::Survey;
use crate::pool::Pool;
use crate::store::{Neighbours, Record, Store};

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
        let mut settling = Settling::new(store, judge, &neighbours);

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
        drop_ownerless_files_of_held_addresses(&mut tenants);
        Ok(Self {
            survey,
            neighbours,
            tenants,
        })
    }

    pub fn record_of(&self, owner: &AttachmentId) -> Option<&Record> {
        Record::find(self.tenants.iter().map(|tenant| &tenant.record), owner)
    }

    pub fn attachments(&self) -> impl Iterator<Item = &Tenant> {
        self.tenants
            .iter()
            .filter(|tenant| tenant.record.owner().is_some())
    }

    /// How many attachments `maxLeases` would count after reclaiming what it can.
    pub fn staying(&self) -> usize {
        self.attachments()
            .filter(|tenant| !tenant.is_reclaimable())
            .count()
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
            match why(&tenant).map(|reason| tenant.reclaim(store, &reason)) {
                Some(Ok(())) => freed.push(tenant),
                kept => {
                    failure = failure.or(kept.and_then(Result::err));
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

/// A lease file that was emptied under a running pod is still that pod's.
fn drop_ownerless_files_of_held_addresses(tenants: &mut Vec<Tenant>) {
    let held: BTreeSet<_> = tenants
        .iter()
        .flat_map(|tenant| tenant.record.held())
        .collect();
    tenants.retain(|Tenant { record, .. }| {
        record.is_noted() || !record.addresses().any(|a| held.contains(&a))
    });
}
