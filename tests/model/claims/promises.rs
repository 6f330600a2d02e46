//! What must hold, and the assumptions under which it does.

use podlease_core::claims::{Claimant, Standing};
use podlease_report::Claim;
use stateright::Property;

use super::agent::Agent;
use super::api::Fate;
use super::names::{ADDRESSES, PODS, holder_of, pod_of};
use super::world::{Phase, Scenario, World};
use crate::facts::Nonce;

pub const KEPT: &str = "the promises are kept";

/// How many rounds the agents and the controller have for putting all in order.
const ROUNDS: usize = 4;

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Broken {
    TwoPodsHaveOneAddress,
    DeadClaimStays,
    DeadLeaseStays,
    LivePodHasNoClaim,
    LivePodHasNoLease,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Assumption {
    /// A node that is declared dead is dead.
    Dead,
    /// A claim that was lost, or that an ADD went without, is made before another node asks for it.
    RepairedInTime,
    /// No ADD goes without its claim in a share in which another node has claimed since the check.
    CheckIsCurrent,
    /// No ADD is repeated for a live pod whose lease is lost and not yet restored.
    RestoredInTime,
}

/// An address that its ADD may count on, although it has no claim.
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub struct Unrepaired {
    address: usize,
    pod: usize,
    nonce: Nonce,
}

macro_rules! sights {
    ($($(#[$doc:meta])* $sight:ident,)*) => {
        /// What a scenario must come to see, so that it cannot pass by doing nothing.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Sight {
            $($(#[$doc])* $sight,)*
        }

        pub fn properties(sights: &[Sight]) -> Vec<Property<Scenario>> {
            let seen = sights.iter().map(|sight| match sight {
                $(Sight::$sight => Property::sometimes(stringify!($sight), |_, world: &World| {
                    world.sights & Sight::$sight.bit() != 0
                }),)*
            });
            let kept = Property::always(KEPT, |_, world: &World| world.broken.is_none());
            seen.chain([kept]).collect()
        }
    };
}

sights! {
    /// Two pods are live.
    BothLive,
    Full,
    Sweep,
    Taken,
    Barred,
    Repeated,
    InUseOnNode,
    Unclaimed,
    EndedBeforeBegin,
    EndedBeforeConfirm,
    LeaseOvertaken,
    ClaimOvertaken,
    /// A request finds the claim that an earlier one has made for it.
    FoundOwn,
    Replaced,
    /// A pod takes the free claim that was kept for its name, or for another's.
    OwnKept,
    OthersKept,
    LandedLate,
    /// A precondition fails.
    Outdated,
    EarlierBoot,
    LeaseReturned,
    ProvedDead,
    Restored,
    Repaired,
    Declared,
    Presumed,
    LiveWhileCutOff,
}

impl Sight {
    pub fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl World {
    pub fn see(&mut self, sight: Sight) {
        self.see_if(true, sight);
    }

    pub fn see_if(&mut self, is_seen: bool, sight: Sight) {
        self.sights |= u32::from(is_seen) * sight.bit();
    }

    pub fn lose_claim(&mut self, address: usize) {
        let holder = (self.claims[address].as_ref()).and_then(|claim| claim.holder.as_ref());
        if let Some((holder, (_, pod))) = holder.zip(self.holder_at(address)) {
            let nonce = Nonce::of_holder(holder);
            self.unrepaired.push(Unrepaired {
                address,
                pod,
                nonce,
            });
        }
        self.put(address, None);
    }

    pub fn note_unclaimed(&mut self, claimant: &Claimant, address: usize) {
        let (pod, nonce) = (pod_of(&claimant.owner), claimant.note.nonce);
        let node = self.pods[pod].node;
        self.see(Sight::Unclaimed);
        self.note_asking(node, address);
        if self.nodes[node].was_check_outdated {
            self.against = Some(Assumption::CheckIsCurrent);
        }
        self.unrepaired.push(Unrepaired {
            address,
            pod,
            nonce,
        });
    }

    pub fn note_asking(&mut self, node: usize, address: usize) {
        let is_anothers =
            |lost: &Unrepaired| lost.address == address && self.pods[lost.pod].node != node;
        if self.unrepaired.iter().any(is_anothers) {
            self.against = Some(Assumption::RepairedInTime);
        }
    }

    pub fn note_taking(&mut self, address: usize, claim: &Claim) {
        let Some(((node, pod), holder)) = holder_of(claim).zip(claim.holder.as_ref()) else {
            return;
        };
        self.note_asking(node, address);
        let nonce = Nonce::of_holder(holder);
        (self.unrepaired)
            .retain(|lost| (lost.address, lost.pod) != (address, pod) || nonce < lost.nonce);
        let other = &mut self.nodes[1 - node];
        let mut checked = other.ever_checked.into_iter().flatten();
        other.was_check_outdated |= checked.any(|share| share.addresses().contains(&address));
    }

    pub fn judge(&mut self) {
        let pods = self.pods;
        self.unrepaired.retain(|lost| {
            pods[lost.pod].has_sandbox && !lost.nonce.is_ended_by(pods[lost.pod].tombstone)
        });
        let mut taken = 0_u8;
        for (node, address) in pods.iter().filter_map(|pod| Some((pod.node, pod.address?))) {
            self.see_if(self.nodes[node].is_cut_off, Sight::LiveWhileCutOff);
            self.see_if(taken != 0, Sight::BothLive);
            if taken & (1 << address) != 0 {
                self.broken = Some(Broken::TwoPodsHaveOneAddress);
            }
            taken |= 1 << address;
        }
    }

    /// Every call is killed, and no DEL comes. The sandboxes of unfinished pods die.
    pub fn calm(&mut self, all_die: bool) {
        for index in 0..PODS {
            let pod = self.pods[index];
            if all_die || pod.address.is_none() && pod.phase != Phase::Deleted {
                self.die(index);
            }
        }
        for node in &mut self.nodes {
            (node.agent, node.checked) = (Agent::default(), None);
            (node.ever_checked, node.was_check_outdated) = Default::default();
            if node.is_on && (node.is_cut_off || node.is_barred()) {
                node.is_cut_off = false;
                node.report(false);
            }
        }
        (self.plugins, self.late, self.unrepaired) = Default::default();
        (self.is_calm, self.troubles) = (true, 0);
    }

    /// Runs the agents and the controller, and sees what they leave.
    pub fn settle(&mut self) {
        let mut world = self.clone();
        for _ in 0..ROUNDS {
            for node in (0..2).filter(|&node| self.nodes[node].is_on) {
                if let Some(findings) = world.review(node, false) {
                    world.act_on(node, findings);
                }
                while let Some(task) = world.nodes[node].agent.tasks.first() {
                    world.serve(node, 0, task.address, Fate::Answered);
                }
                for ended in Vec::from_iter(world.ended(node)) {
                    world.land(ended.giving_back());
                }
            }
            for address in 0..ADDRESSES {
                world.control(address).map(|request| world.land(request));
            }
        }
        self.broken = world.disorder();
    }

    fn disorder(&self) -> Option<Broken> {
        let is_dead = |pod: usize| self.pods[pod].address.is_none();
        for address in 0..ADDRESSES {
            // A machine that is off keeps its addresses until someone says that it is.
            let is_heard_of = |node: usize| self.nodes[node].is_on || self.nodes[node].is_barred();
            if (self.holder_at(address))
                .is_some_and(|(node, pod)| is_heard_of(node) && is_dead(pod))
            {
                return Some(Broken::DeadClaimStays);
            }
            let running = self.nodes.iter().filter(|node| node.is_on);
            if running
                .filter_map(|node| node.store.noted_lessee_of(address))
                .any(is_dead)
            {
                return Some(Broken::DeadLeaseStays);
            }
        }
        self.pods.iter().enumerate().find_map(|(index, pod)| {
            let address = pod.address?;
            let standing =
                (self.claims[address].as_ref()).and_then(|claim| self.standing(pod.node, claim));
            if self.holder_at(address) != Some((pod.node, index))
                || standing != Some(Standing::Current)
            {
                return Some(Broken::LivePodHasNoClaim);
            }
            let lessee = self.nodes[pod.node].store.lessee_of(address);
            (lessee != Some(index)).then_some(Broken::LivePodHasNoLease)
        })
    }
}
