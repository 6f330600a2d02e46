//! What this agent knows of one address space. It lists the claims only when that is worth the cost.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use podlease_core::claims::{Knowledge, Machine, Standing, Taken, returned};
use tokio::sync::Mutex;

use super::registry::{Registry, StoredClaim};
use crate::kernel;
use crate::report::{AddressSpace, Claim, Selector};

pub struct Space {
    pub name: AddressSpace,
    pub knowledge: RefCell<Knowledge>,
    /// Those that other machines held at the last list.
    pub foreign: RefCell<BTreeSet<IpAddr>>,
    /// Addresses with no claim that have turned out to be in use. Each list gives them another try.
    pub shunned: RefCell<BTreeSet<IpAddr>>,
    /// The uptime at which an ADD in a share last met its first conflict.
    pub latest_first_loss: Cell<Duration>,
    listing: Mutex<()>,
    /// What this node has returned since the list began, which that may not show.
    returned: RefCell<BTreeMap<IpAddr, Option<Taken>>>,
}

impl Space {
    pub fn new(name: AddressSpace) -> Self {
        Self {
            name,
            knowledge: RefCell::default(),
            foreign: RefCell::default(),
            shunned: RefCell::default(),
            latest_first_loss: Cell::default(),
            listing: Mutex::default(),
            returned: RefCell::default(),
        }
    }

    pub fn note_held(&self, claim: &Claim) {
        self.returned.borrow_mut().remove(&claim.address);
        self.note(claim.address, Some(claim.into()));
    }

    pub fn note_returned(&self, claim: &Claim) {
        let left = returned(claim, kernel::now()).as_ref().map(Taken::from);
        if self.listing.try_lock().is_err() {
            self.returned
                .borrow_mut()
                .insert(claim.address, left.clone());
        }
        self.note(claim.address, left);
    }

    /// Lists the claims, unless another task has begun to since the uptime `since`.
    pub async fn list_since(
        &self,
        registry: &Registry<'_>,
        machine: &Machine,
        since: Duration,
    ) -> Result<()> {
        let _alone = self.listing.lock().await;
        if self.knowledge.borrow().has_list_since(since) {
            return Ok(());
        }
        let list = async || {
            let (begun, mut taken, mut foreign) =
                (kernel::uptime(), BTreeMap::new(), BTreeSet::new());
            self.returned.take();
            let note = |StoredClaim { claim, .. }| {
                if claim.network_name == self.name {
                    let standing = claim
                        .holder
                        .as_ref()
                        .map(|holder| machine.standing(holder, None));
                    foreign.extend((standing == Some(Standing::Foreign)).then_some(claim.address));
                    taken.insert(claim.address, Taken::from(&claim));
                }
            };
            registry.each(Selector::Space(&self.name), note).await?;
            Ok((begun, taken, foreign))
        };
        let (begun, taken, foreign) = registry.persist(list).await?;
        self.knowledge.borrow_mut().note_list(begun, taken);
        self.foreign.replace(foreign);
        for (address, left) in self.returned.take() {
            self.note(address, left);
        }
        self.shunned.take();
        Ok(())
    }

    fn note(&self, address: IpAddr, taken: Option<Taken>) {
        let known = &mut self.knowledge.borrow_mut().taken;
        match taken {
            Some(taken) => known.insert(address, taken),
            None => known.remove(&address),
        };
    }
}
