//! ADD and DEL, in the order of `node/src/ipam/claimed.rs`.

use std::collections::BTreeMap;
use std::net::IpAddr;

use podlease_core::claims::{AddStep, Claimant, ClaimedAdd, Evidence, Outcome, Sharing};
use podlease_report::AddressSpace;

use super::agent::Task;
use super::names::{self, NETWORK, STORE, number_of, pod_of};
use super::promises::{Assumption, Sight};
use super::shared::{Shared, once_for};
use super::store::{Job, Range};
use super::world::{Phase, Scenario, World};
use crate::cni::{self, Starter};
use crate::facts::{ClaimNote, Nonce};
use crate::rules::{Answer, Refusal};

#[derive(Clone, Debug, Hash, PartialEq)]
pub struct Plugin {
    add: ClaimedAdd,
    /// During [`AddStep::Claim`] it waits for the agent.
    pub step: AddStep,
    pub claimant: Shared<Claimant>,
    range: Range,
    leased: Option<usize>,
    has_time: bool,
    /// Whether the runtime has given it up.
    pub is_orphan: bool,
}

impl Plugin {
    pub fn pod(&self) -> usize {
        pod_of(&self.claimant.owner)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.step, AddStep::Claim(_))
    }
}

impl World {
    pub fn start_add(&mut self, scenario: &Scenario, pod: usize) {
        let node = &self.nodes[self.pods[pod].node];
        let (range, boot, sandbox) = (node.range, node.store.boot, self.sandbox_of(pod));
        let sharing = match range.share_of {
            None => Sharing::ClusterWide,
            Some(_) => Sharing::PerNode {
                is_checked: node.checked == Some(range),
            },
        };
        let (nonce, is_sticky) = (self.next_nonce(pod, None), scenario.is_sticky);
        let claimant = || Claimant {
            network: NETWORK.to_owned(),
            store: STORE.to_owned(),
            owner: names::owner(pod),
            // The first two pods have one name.
            pod: Some(cni::Pod {
                namespace: "default".to_owned(),
                name: format!("web-{}", pod / 2),
                uid: pod.to_string(),
            }),
            boot: Some(names::boot_id(boot)),
            note: ClaimNote {
                space: AddressSpace::of_network(NETWORK),
                nonce,
                is_sticky,
            },
            evidence: Evidence {
                starter: Some(Starter::Kubelet),
                divisions: range.divisions(),
                sandbox: Some(names::sandbox(sandbox)),
                ..Evidence::default()
            },
        };
        let inputs = (pod, range, boot, sandbox, nonce, is_sticky);
        self.plugins.push(Plugin {
            add: ClaimedAdd::new(sharing, Vec::new()),
            step: AddStep::Begin,
            claimant: once_for(inputs, || claimant().into()),
            range,
            leased: None,
            has_time: true,
            is_orphan: false,
        });
        self.plugins.sort_by_key(Plugin::pod);
    }

    pub fn step_plugin(&mut self, index: usize) {
        let mut plugin = self.plugins[index].clone();
        let (pod, nonce) = (plugin.pod(), plugin.claimant.note.nonce);
        let node = self.pods[pod].node;
        let record = self.nodes[node].store.record_of(&plugin.claimant.owner);
        if record.is_none() && self.pods[pod].address.is_some() {
            self.against = Some(Assumption::RestoredInTime);
        }
        plugin.step = match plugin.step.clone() {
            AddStep::Begin => self.begin(&mut plugin),
            AddStep::Lease(addresses) => self.lease(&mut plugin, &addresses),
            AddStep::Withdraw => {
                if plugin.leased.take().is_some() {
                    let ended = BTreeMap::from([(names::owner(pod), nonce)]);
                    self.carry_out(node, Job::Return(&ended));
                }
                self.end(pod, nonce);
                plugin.add.withdrawn(plugin.has_time)
            }
            AddStep::Sweep => {
                self.see(Sight::Sweep);
                self.carry_out(node, Job::Gc);
                AddStep::Begin
            }
            AddStep::Confirm => {
                let is_ended = nonce.is_ended_by(self.pods[pod].tombstone);
                self.see_if(is_ended, Sight::EndedBeforeConfirm);
                plugin.add.confirmed(is_ended)
            }
            step => unreachable!("{step:?}"),
        };
        self.plugins[index] = plugin;
        self.go_on(index);
    }

    pub fn hear(&mut self, index: usize, outcome: Outcome, has_time: bool) {
        let plugin = &mut self.plugins[index];
        let is_granted = matches!(outcome, Outcome::Granted(_));
        plugin.has_time &= has_time;
        plugin.step = plugin.add.claimed(outcome, plugin.has_time);
        let (claimant, leased) = (plugin.claimant.clone(), plugin.leased);
        if plugin.step == AddStep::Confirm && !is_granted {
            self.note_unclaimed(&claimant, leased.unwrap());
        }
        self.abandon_request(&claimant);
        self.go_on(index);
    }

    /// The agent may serve it all the same.
    pub fn abandon_request(&mut self, claimant: &Shared<Claimant>) {
        let node = self.pods[pod_of(&claimant.owner)].node;
        let tasks = self.nodes[node].agent.tasks.iter_mut();
        (tasks.filter(|task| task.claimant == *claimant)).for_each(|task| task.is_awaited = false);
    }

    /// The second half of a DEL.
    pub fn end_claims(&mut self, pod: usize) {
        let nonce = self.next_nonce(pod, None);
        self.end(pod, nonce.for_del());
    }

    fn next_nonce(&mut self, pod: usize, earlier: Option<Nonce>) -> Nonce {
        let pod = &mut self.pods[pod];
        pod.uptime += 100;
        Nonce::after(pod.tombstone.into_iter().chain(earlier), Nonce(pod.uptime))
    }

    fn begin(&mut self, plugin: &mut Plugin) -> AddStep {
        let pod = plugin.pod();
        let record = (self.nodes[self.pods[pod].node].store).record_of(&plugin.claimant.owner);
        let earlier = record.and_then(|record| Some(record.claim.as_ref()?.nonce));
        let (has_lease, nonce) = (record.is_some(), self.next_nonce(pod, earlier));
        if (plugin.claimant.note.nonce).is_passed_by(self.pods[pod].tombstone) {
            self.see(Sight::EndedBeforeBegin);
            return AddStep::Fail;
        }
        plugin.claimant = once_for((&plugin.claimant, nonce), || {
            let mut claimant = Claimant::clone(&plugin.claimant);
            claimant.note.nonce = nonce;
            claimant.into()
        });
        self.see_if(has_lease, Sight::Repeated);
        plugin.add.begun(has_lease, true)
    }

    fn lease(&mut self, plugin: &mut Plugin, addresses: &[IpAddr]) -> AddStep {
        let avoided = &plugin.add.avoided;
        let job = Job::Add(&plugin.claimant, addresses, plugin.range, avoided);
        match self.carry_out(self.pods[plugin.pod()].node, job) {
            Answer::Leased(leased) => {
                plugin.leased = Some(number_of(leased[0]));
                plugin.add.leased(leased)
            }
            Answer::Refused(Refusal::Unavailable(_, address)) => {
                self.see(Sight::InUseOnNode);
                plugin.add.lease_refused(Some(address))
            }
            answer => {
                self.see_if(
                    answer == Answer::Refused(Refusal::Overtaken),
                    Sight::LeaseOvertaken,
                );
                plugin.add.lease_refused(None)
            }
        }
    }

    /// Takes the steps that nothing can come before.
    fn go_on(&mut self, index: usize) {
        let plugin = &self.plugins[index];
        let (pod, node) = (plugin.pod(), self.pods[plugin.pod()].node);
        match &plugin.step {
            AddStep::Claim(_) if self.nodes[node].is_barred() => {
                self.see(Sight::Barred);
                self.hear(index, Outcome::Barred, true);
            }
            AddStep::Claim(addresses) => {
                let avoided = plugin.add.avoided.iter().copied().map(number_of);
                let task = Task {
                    is_awaited: true,
                    tried: avoided.fold(0, |tried, address| tried | 1 << address),
                    ..Task::new(&plugin.claimant, addresses.first().copied().map(number_of))
                };
                self.nodes[node].agent.tasks.push(task);
            }
            AddStep::Done | AddStep::Fail => {
                let plugin = self.plugins.remove(index);
                let pod = &mut self.pods[pod];
                // An orphan's caller may run on too, and bring the address up after the DEL.
                let is_heard = !plugin.is_orphan || pod.phase == Phase::Deleted;
                if plugin.step == AddStep::Done && is_heard && pod.has_sandbox {
                    pod.address = plugin.leased;
                }
                if !plugin.is_orphan {
                    pod.phase = Phase::Added;
                }
            }
            _ => {}
        }
    }
}
