//! One node's agent, in the order of `agent/src/claims/{serving,upkeep}.rs` and `src/look/claims.rs`.
//!
//! It may try any address, which covers whatever `Knowledge` or `sticky` would choose. It reads who has
//! each, and two of its tasks may work on one claim. The real one does no more than that.

use std::collections::BTreeMap;

use podlease_core::claims::{Claimant, Contest, Outcome, Review, Standing};
use podlease_report::Claim;

use super::api::{Fate, Precondition, Request, Stored};
use super::names::{ADDRESSES, NETWORK, STORE, holder_of, ip, number_of, pod_of};
use super::promises::Sight;
use super::shared::{Shared, once_for};
use super::store::Job;
use super::world::World;
use crate::cni::AttachmentId;
use crate::facts::{Attachment, Nonce, Time};
use crate::rules::Reclaim;

#[derive(Clone, Debug, Default, Hash, PartialEq)]
pub struct Agent {
    pub tasks: Vec<Task>,
    /// The node's claims as they were when the watch fell behind.
    pub stale_watch: Option<Vec<Stored>>,
    /// What a look has found, and has yet to act on.
    pub findings: Option<Findings>,
}

/// A plugin's request, or a repair.
#[derive(Clone, Debug, Hash, PartialEq)]
pub struct Task {
    pub claimant: Shared<Claimant>,
    pub is_awaited: bool,
    pub is_repair: bool,
    /// Whether no other address than `address` will do.
    pub is_needed: bool,
    pub address: Option<usize>,
    /// A bit for each address.
    pub tried: u8,
    /// It has read the claim, and sends this next.
    pub replacement: Option<Request>,
}

impl Task {
    pub fn new(claimant: &Shared<Claimant>, address: Option<usize>) -> Self {
        Self {
            claimant: claimant.clone(),
            is_awaited: false,
            is_repair: false,
            is_needed: address.is_some(),
            address,
            tried: 0,
            replacement: None,
        }
    }
}

#[derive(Clone, Debug, Hash, PartialEq)]
pub struct Findings {
    /// `None` if a return would free nothing.
    ended: Option<BTreeMap<AttachmentId, Nonce>>,
    lost: Vec<Shared<Attachment>>,
    unclaimed: Vec<(usize, Shared<Claimant>)>,
}

impl World {
    /// The addresses that the task may try next. `None` is the answer that the range is full.
    pub fn choices(&self, node: usize, task: &Task) -> Vec<Option<usize>> {
        if task.address.is_some() {
            return vec![task.address];
        }
        let untried = || {
            let all = self.nodes[node].range.addresses();
            all.filter(|address| task.tried & (1 << address) == 0)
        };
        let is_full = untried().all(|address| self.holder_at(address).is_some());
        // Trying another node's claim changes nothing.
        let is_open = |&address: &usize| self.holder_at(address).is_none_or(|(of, _)| of == node);
        let open = untried().filter(is_open).map(Some);
        open.chain(is_full.then_some(None)).collect()
    }

    /// Gives `None` if the step sends nothing that could meet `fate`.
    pub fn serve(
        &mut self,
        node: usize,
        index: usize,
        choice: Option<usize>,
        fate: Fate,
    ) -> Option<()> {
        let task = &mut self.nodes[node].agent.tasks[index];
        task.address = choice;
        let (claimant, replacement) = (task.claimant.clone(), task.replacement.take());
        let Some(address) = choice else {
            self.see(Sight::Full);
            let has_own_claims = self.watched(node).next().is_some();
            self.answer(node, index, Outcome::Full { has_own_claims });
            return (fate == Fate::Answered).then_some(());
        };
        let machine = self.nodes[node].machine.clone();
        let wanted = || claimant.claim(ip(address), None, &machine, Time::default());
        let wanted: Shared<Claim> = once_for((&claimant, address, &machine), || wanted().into());
        let request = |precondition| Request {
            address,
            precondition,
            claim: Some(wanted),
        };
        let granted = Outcome::Granted(vec![ip(address)]);
        let (None, Some(found)) = (&replacement, self.get(address)) else {
            let request = replacement.unwrap_or_else(|| request(Precondition::Absent));
            if self.send(request, fate) {
                self.answer(node, index, granted);
            }
            return Some(());
        };
        let tombstone = self.tombstone_for(node, &found.claim);
        match machine.contest(&found.claim, &claimant, tombstone) {
            Contest::Replace => {
                self.see(match &found.claim.holder {
                    Some(_) => Sight::Replaced,
                    None if found.claim.sticky_for == claimant.sticky_for() => Sight::OwnKept,
                    None => Sight::OthersKept,
                });
                self.nodes[node].agent.tasks[index].replacement = Some(request(found.precondition));
            }
            Contest::Won => {
                self.see(Sight::FoundOwn);
                self.answer(node, index, granted);
            }
            contest @ (Contest::Overtaken | Contest::Lost) => {
                self.see_if(contest == Contest::Overtaken, Sight::ClaimOvertaken);
                self.lose(node, index, address);
            }
        }
        (fate == Fate::Answered).then_some(())
    }

    fn lose(&mut self, node: usize, index: usize, address: usize) {
        let task = &mut self.nodes[node].agent.tasks[index];
        if !task.is_needed {
            (task.address, task.tried) = (None, task.tried | 1 << address);
            return;
        }
        if !task.is_repair {
            self.nodes[node].checked = None;
            self.see(Sight::Taken);
        }
        self.answer(node, index, Outcome::Taken(vec![ip(address)]));
    }

    fn answer(&mut self, node: usize, index: usize, outcome: Outcome) {
        let task = self.nodes[node].agent.tasks.remove(index);
        let is_granted = matches!(outcome, Outcome::Granted(_));
        self.see_if(task.is_repair && is_granted, Sight::Repaired);
        let mut plugins = self.plugins.iter();
        let asker = plugins.position(|plugin| plugin.claimant == task.claimant);
        if let Some(asker) = asker.filter(|_| task.is_awaited) {
            self.hear(asker, outcome, true);
        }
    }

    /// The claims that the watch shows to name this node.
    pub fn watched(&self, node: usize) -> impl Iterator<Item = Stored> {
        let stale = self.nodes[node].agent.stale_watch.as_ref();
        let is_own = move |&address: &usize| {
            stale.is_none() && self.holder_at(address).is_some_and(|(of, _)| of == node)
        };
        let current = (0..ADDRESSES).filter(is_own);
        let current = current.filter_map(|address| self.get(address));
        stale.into_iter().flatten().cloned().chain(current)
    }

    fn tombstone_for(&self, node: usize, claim: &Claim) -> Option<Nonce> {
        let (_, pod) = holder_of(claim).filter(|&(of, _)| of == node)?;
        self.pods[pod].tombstone
    }

    pub fn standing(&self, node: usize, claim: &Claim) -> Option<Standing> {
        let (holder, tombstone) = (claim.holder.as_ref()?, self.tombstone_for(node, claim));
        Some(self.nodes[node].machine.standing(holder, tombstone))
    }

    pub fn ended(&self, node: usize) -> impl Iterator<Item = Stored> {
        let watched = self.watched(node);
        watched.filter(move |stored| self.standing(node, &stored.claim) == Some(Standing::Ended))
    }

    /// The first half of a look. `None` if there is nothing to do. Unless ADDs `are_slow`, a claim is
    /// left alone while its ADD runs.
    pub fn review(&self, node: usize, are_slow: bool) -> Option<Findings> {
        let (store, machine) = (&self.nodes[node].store, &self.nodes[node].machine);
        let is_current = |claim: &Shared<Claim>| {
            (claim.holder.iter()).all(|holder| machine.standing(holder, None) == Standing::Current)
        };
        let claims = self.watched(node).map(|stored| stored.claim);
        let claims = Vec::from_iter(claims.filter(is_current));
        let tombstones = self
            .pods
            .map(|pod| pod.tombstone.filter(|_| pod.node == node));
        let mut findings = once_for((store, &claims, machine, tombstones), || {
            let snapshot = store.plan(Job::Look);
            let claims = Vec::from_iter(claims.iter().map(|claim| &**claim));
            let tombstone_of = |owner: &_| tombstones[pod_of(owner)];
            let review = Review::of(&snapshot.entries, &claims, machine, tombstone_of);
            let unclaimed = review.unclaimed.iter().filter_map(|&(address, lease, _)| {
                let claimant = Claimant::of_lease(lease, NETWORK, STORE, Reclaim::Auto)?;
                Some((number_of(address), claimant.into()))
            });
            let frees = store.plan(Job::Return(&review.ended)).has_freed;
            Findings {
                unclaimed: unclaimed.collect(),
                ended: frees.then_some(review.ended),
                lost: Vec::from_iter(review.lost.into_iter().map(|(lease, _)| lease.into())),
            }
        });
        findings.lost.retain(|lease| {
            let mut running = self.plugins.iter().map(|plugin| &plugin.claimant);
            are_slow
                || !running
                    .any(|add| add.owner == lease.id && Some(add.note.nonce) == lease.nonce())
        });
        let is_idle =
            findings.ended.is_none() && findings.lost.is_empty() && findings.unclaimed.is_empty();
        (!is_idle).then_some(findings)
    }

    pub fn act_on(&mut self, node: usize, findings: Findings) {
        if let Some(ended) = &findings.ended {
            self.see(Sight::LeaseReturned);
            self.carry_out(node, Job::Return(ended));
        }
        let store = &self.nodes[node].store;
        let (dead, rest): (Vec<_>, Vec<_>) =
            (findings.lost.into_iter()).partition(|lease| store.proves_dead(lease));
        for lease in dead {
            self.see(Sight::ProvedDead);
            self.end(pod_of(&lease.id), lease.nonce().unwrap());
        }
        if !rest.is_empty() {
            let before = self.nodes[node].store.contents.clone();
            self.carry_out(node, Job::Restore(&rest));
            self.see_if(self.nodes[node].store.contents != before, Sight::Restored);
        }
        for (address, claimant) in findings.unclaimed {
            let tombstone = self.pods[pod_of(&claimant.owner)].tombstone;
            let node = &mut self.nodes[node];
            let is_of_this_boot =
                claimant.boot.as_ref().map(|boot| &boot.0) == node.machine.boot.as_ref();
            if is_of_this_boot && !node.is_barred() && !claimant.note.nonce.is_ended_by(tombstone) {
                node.agent.tasks.push(Task {
                    is_repair: true,
                    ..Task::new(&claimant, Some(address))
                });
            }
        }
    }
}
