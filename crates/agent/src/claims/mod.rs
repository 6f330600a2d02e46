//! `AddressClaim`s: making them for the plugin, returning and repairing them, and the controller that
//! returns those of dead nodes. `podlease_core::claims` makes the decisions.

mod acquiring;
mod busy;
mod choosing;
pub mod controller;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod lister;
mod registry;
mod serving;
mod socket;
mod space;
mod upkeep;
mod whereabouts;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};
use podlease_audit::node::{Node, OUT_OF_SERVICE};
use podlease_core::claims::{Machine, NodeState, Standing};
use podlease_core::cni::AttachmentId;
use podlease_node::claims::stores::ServedStore;
use podlease_node::claims::tombstones::Key;
use tokio::net::UnixListener;
use tokio::sync::{Notify, watch};

use crate::facts::Nonce;
use crate::kubernetes::{Api, Mirror, Sighting};
use crate::look::{OwnClaims, Unclaimed};
use crate::report::{AddressSpace, Claim, Metric, Metrics, Selector};
use crate::{kernel, text};
use busy::Busy;
use lister::Lister;
use registry::{Registry, StoredClaim};
use space::Space;
use upkeep::Upkeep;

const CLAIMS: Metric = ("claims", "The AddressClaims that this node holds.");
const WATCHED: Metric = (
    "claims_watched",
    "Whether the agent's watch of its node's claims is working.",
);
const CONFLICTS: Metric = (
    "claim_conflicts",
    "Addresses that are leased on this node, and that someone else has claimed.",
);

/// One node's part in the protocol.
pub struct Claims<'a> {
    api: &'a Api,
    registry: Registry<'a>,
    machine: Machine,
    /// `None` until the Node has been looked for, and `Some(None)` if there is none.
    node: watch::Sender<Option<Option<NodeState>>>,
    /// Those that name this node.
    own: RefCell<Mirror<OwnClaim>>,
    spaces: RefCell<BTreeMap<AddressSpace, Rc<Space>>>,
    busy: Busy,
    lister: Lister,
    upkeep: Upkeep,
    /// It is notified when the leases should be compared with the claims soon.
    pub wants_look: Notify,
}

#[derive(Clone)]
struct OwnClaim {
    stored: StoredClaim,
    /// Of its holder's tombstones.
    key: Key,
}

impl<'a> Claims<'a> {
    /// From here on the plugin waits for this agent.
    pub fn open(api: &'a Api, node_name: &str) -> Result<(Self, UnixListener)> {
        podlease_node::claims::begin_serving()
            .with_context(|| format!("cannot create {}", podlease_node::claims::DIRECTORY))?;
        // This agent may have been given more directories than the last.
        for store in ServedStore::all() {
            ServedStore::forget_if_unseen(&store.path);
        }
        let claims = Self {
            api,
            registry: Registry::new(api),
            machine: Machine {
                node: node_name.to_owned(),
                id: machine_id(),
                boot: kernel::boot().map(|boot| boot.0),
            },
            node: watch::Sender::new(None),
            own: RefCell::default(),
            spaces: RefCell::default(),
            busy: Busy::default(),
            lister: Lister::new(),
            upkeep: Upkeep::default(),
            wants_look: Notify::new(),
        };
        Ok((claims, socket::listen()?))
    }

    /// Never returns.
    pub async fn run(&self, listener: UnixListener) {
        let label = Selector::Node(&self.machine.node).to_string();
        tokio::join!(
            socket::serve(listener, self),
            self.follow_node(),
            self.registry
                .follow(Some(label), |sighting| self.see(sighting)),
            self.registry
                .whereabouts
                .follow(|| self.upkeep.wanted.notify_one()),
            self.lister.run(&self.registry, &self.machine),
            self.keep_up(),
        );
    }

    pub fn are_watched(&self) -> bool {
        self.own.borrow().is_current()
    }

    /// For a look at the node.
    pub fn question(&self) -> OwnClaims {
        let own = self.own.borrow();
        let claims = own.by_name.values().map(|own| &own.stored.claim);
        let is_current = |claim: &&Claim| self.standing(claim, None) == Standing::Current;
        OwnClaims {
            machine: self.machine.clone(),
            current: claims.filter(is_current).cloned().collect(),
            conflicts: self.upkeep.conflicts(),
        }
    }

    /// What that look has found.
    pub fn hear(&self, unclaimed: Vec<Unclaimed>, outlived: Vec<Claim>, metrics: &mut Metrics) {
        self.upkeep.hear(unclaimed, outlived);
        let own = self.own.borrow();
        metrics.add(WATCHED, &[], own.is_current().into());
        if own.is_current() {
            metrics.add(CLAIMS, &[], own.by_name.len() as u128);
            metrics.add(CONFLICTS, &[], self.upkeep.conflicts().len() as u128);
        }
    }

    async fn follow_node(&self) {
        let mut mirror = Mirror::default();
        let see = |sighting: Sighting<Node>| {
            mirror.note(sighting.map(|node| (String::new(), Some(state_of(&node)))));
            if mirror.is_current() {
                self.node
                    .send_replace(Some(mirror.by_name.values().next().cloned()));
            }
        };
        self.api.follow_nodes(Some(&self.machine.node), see).await;
    }

    fn see(&self, sighting: Sighting<(String, Option<StoredClaim>)>) {
        let own = |stored: StoredClaim| {
            let key = key_of(&stored.claim)?;
            Some(OwnClaim { stored, key })
        };
        if matches!(sighting, Sighting::ListEnded) {
            self.wants_look.notify_one();
        }
        let sighting = sighting.map(|(name, stored)| (name, stored.and_then(own)));
        for OwnClaim { stored, key } in self.own.borrow_mut().note(sighting) {
            // Another node could take the address of a live pod until its claim has been made again.
            if self.standing(&stored.claim, key.latest()) == Standing::Current {
                self.wants_look.notify_one();
            }
            self.space(&stored.claim.network_name)
                .note_returned(&stored.claim);
        }
        self.upkeep.wanted.notify_one();
    }

    fn standing(&self, claim: &Claim, tombstone: Option<Nonce>) -> Standing {
        let holder = claim.holder.as_ref();
        holder.map_or(Standing::Foreign, |holder| {
            self.machine.standing(holder, tombstone)
        })
    }

    fn space(&self, name: &AddressSpace) -> Rc<Space> {
        let mut spaces = self.spaces.borrow_mut();
        let space = spaces.entry(name.clone());
        space
            .or_insert_with(|| Space::new(name.clone()).into())
            .clone()
    }

    /// Why the controller might take a claim away, were it made now.
    fn bar(&self) -> Option<String> {
        let name = &self.machine.node;
        match &*self.node.borrow() {
            Some(Some(node)) if !node.is_out_of_service => None,
            Some(Some(_)) => Some(format!("node {name} has the taint {OUT_OF_SERVICE}")),
            Some(None) => Some(format!("there is no Node {name}")),
            None => Some(format!("the agent has not been able to read Node {name}")),
        }
    }
}

fn key_of(claim: &Claim) -> Option<Key> {
    let holder = claim.holder.as_ref()?;
    Some(Key::of(&holder.network, &AttachmentId::of_holder(holder)))
}

fn state_of(node: &Node) -> NodeState {
    NodeState {
        boot: node.boot_id().map(str::to_owned),
        machine: node.machine_id().map(str::to_owned),
        is_ready: node.is_ready(),
        is_out_of_service: node.is_out_of_service(),
    }
}

/// The agent's image has none, and the node's first process shows the node's.
fn machine_id() -> Option<String> {
    let read = |path| text::read_file(Path::new(path), text::MAX_NAMED_FILE).ok();
    let texts = ["/etc/machine-id", "/proc/1/root/etc/machine-id"]
        .into_iter()
        .filter_map(read);
    texts
        .map(|text| text.trim().to_owned())
        .find(|id| !id.is_empty())
}
