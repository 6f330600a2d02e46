//! Two nodes, their pods and the API server, and all that may happen to them.

use podlease_core::claims::{Machine, NodeState, Outcome};
use podlease_report::Claim;
use stateright::{Model, Property};

use super::agent::Agent;
use super::api::{Fate, Request};
use super::names::{self, ADDRESSES, NODES, PODS, ip, number_of};
use super::plugin::Plugin;
use super::promises::{self, Assumption, Broken, Sight, Unrepaired};
use super::shared::Shared;
use super::store::{Job, Range, Store};
use crate::facts::{Contents, Nonce};
use crate::rules::Answer;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// A request to the API server lands late or never, or its answer is lost.
    Api,
    /// The plugin stops waiting for the agent.
    Timeout,
    StaleWatch,
    KillPlugin,
    KillAgent,
    /// The runtime sends DEL while the ADD runs on.
    GiveUp,
    /// An ADD with no DEL before it, after one that failed or whose sandbox is dead.
    Retry,
    /// The same for a pod that has its address.
    Repeat,
    /// A look meets a claim whose ADD has yet to write the lease.
    SlowAdd,
    Death,
    LoseDisk,
    RmLease,
    RmNotes,
    DeleteClaim,
    Reboot,
    /// The machine stays off, or comes back with or without its disk and its machine id.
    PowerOff,
    CutOff,
}

#[derive(Clone, Copy)]
pub struct Scenario {
    /// Of each pod, its node and how many ADDs it may have.
    pub pods: &'static [(usize, u8)],
    pub ranges: [Range; 2],
    /// What each node reads once an edit of the config has reached it.
    pub edited: Option<[Range; 2]>,
    pub is_sticky: bool,
    pub troubles: &'static [Trouble],
    pub most_troubles: u8,
    pub dropped: Option<Assumption>,
    pub sights: &'static [Sight],
}

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq)]
pub enum Phase {
    #[default]
    New,
    Adding,
    /// The ADD has ended, well or not.
    Added,
    Deleting,
    Deleted,
}

/// One attachment. Its sandbox outlives its DEL, so that only the tombstone can return its claim.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq)]
pub struct Pod {
    pub node: usize,
    pub phase: Phase,
    adds_left: u8,
    sandboxes_made: u8,
    pub has_sandbox: bool,
    /// It is live while it has one.
    pub address: Option<usize>,
    pub tombstone: Option<Nonce>,
    /// Only the nonces of one attachment are compared, so each has a clock of its own.
    pub uptime: u64,
}

#[derive(Clone, Debug, Hash, PartialEq)]
pub struct Node {
    pub machine: Shared<Machine>,
    pub store: Store,
    pub agent: Agent,
    pub range: Range,
    pub checked: Option<Range>,
    /// Its share before and after the edit, once that has been checked.
    pub ever_checked: [Option<Range>; 2],
    /// Whether the other node has claimed in one of those since.
    pub was_check_outdated: bool,
    pub is_on: bool,
    pub is_cut_off: bool,
    pub object: Option<Shared<NodeState>>,
}

impl Node {
    pub fn is_barred(&self) -> bool {
        (self.object.as_ref()).is_none_or(|state| state.is_out_of_service)
    }

    pub fn is_connected(&self) -> bool {
        self.is_on && !self.is_cut_off
    }

    /// Writes the Node as the kubelet and the node controller would.
    pub fn report(&mut self, is_out_of_service: bool) {
        let state = NodeState {
            machine: None,
            boot: self.machine.boot.clone(),
            is_ready: self.is_connected(),
            is_out_of_service,
        };
        self.object = Some(state.into());
    }
}

#[derive(Clone, Debug, Hash, PartialEq)]
pub struct World {
    pub pods: [Pod; PODS],
    pub nodes: [Node; 2],
    pub plugins: Vec<Plugin>,
    pub claims: [Option<Shared<Claim>>; ADDRESSES],
    pub late: Vec<Request>,
    pub unrepaired: Vec<Unrepaired>,
    /// The last step went against this.
    pub against: Option<Assumption>,
    pub troubles: u8,
    /// A bit for each that the last step showed.
    pub sights: u32,
    /// Nothing more goes wrong, and no pod starts or stops.
    pub is_calm: bool,
    pub broken: Option<Broken>,
}

/// A lone number is that of a pod, a plugin, a node or an address, as the name says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Add(usize),
    Del(usize),
    FinishDel(usize),
    Die(usize),
    StepPlugin(usize),
    KillPlugin(usize),
    Timeout {
        plugin: usize,
        has_time: bool,
    },
    Serve {
        node: usize,
        task: usize,
        choice: Option<usize>,
        fate: Fate,
    },
    Return {
        node: usize,
        address: usize,
        fate: Fate,
    },
    Review {
        node: usize,
        are_slow: bool,
    },
    ActOnReview(usize),
    CheckShare(usize),
    Edit(usize),
    StallWatch(usize),
    ResumeWatch(usize),
    KillAgent(usize),
    Land(usize),
    Control(usize),
    DeleteClaim(usize),
    LoseDisk(usize),
    RmNotes(usize),
    RmLease {
        node: usize,
        address: usize,
    },
    Reboot(usize),
    PowerOff(usize),
    PowerOn {
        node: usize,
        is_reinstalled: bool,
    },
    CutOff(usize),
    Reconnect(usize),
    Taint(usize),
    Untaint(usize),
    DeleteNode(usize),
    Calm {
        all_die: bool,
    },
    Settle,
}

impl Model for Scenario {
    type State = World;
    type Action = Action;

    fn init_states(&self) -> Vec<World> {
        let mut pods = [Pod::default(); PODS];
        for (pod, &(node, adds)) in pods.iter_mut().zip(self.pods) {
            (pod.node, pod.adds_left) = (node, adds);
        }
        let node = |index: usize| {
            let mut node = Node {
                machine: machine(index, "first", 0),
                store: Store {
                    contents: Contents::default().into(),
                    boot: 0,
                    sandboxes: 0,
                },
                agent: Agent::default(),
                range: self.ranges[index],
                checked: None,
                ever_checked: [None; 2],
                was_check_outdated: false,
                is_on: true,
                is_cut_off: false,
                object: None,
            };
            node.report(false);
            node
        };
        vec![World {
            pods,
            nodes: [0, 1].map(node),
            plugins: Vec::new(),
            claims: Default::default(),
            late: Vec::new(),
            unrepaired: Vec::new(),
            against: None,
            troubles: 0,
            sights: 0,
            is_calm: false,
            broken: None,
        }]
    }

    fn actions(&self, world: &World, actions: &mut Vec<Action>) {
        if world.broken.is_some() {
            return;
        } else if world.is_calm {
            return actions.push(Action::Settle);
        }
        world.of_pods(actions);
        (0..2).for_each(|node| world.of_node(self, node, actions));
        actions.extend((0..world.late.len()).map(Action::Land));
        for address in (0..ADDRESSES).filter(|&address| world.claims[address].is_some()) {
            actions.push(Action::DeleteClaim(address));
            actions.extend(world.late.is_empty().then_some(Action::Control(address)));
        }
        if self.dropped.is_none() {
            actions.extend([false, true].map(|all_die| Action::Calm { all_die }));
        }
        actions.retain(|&action| {
            (world.trouble_in(action)).is_none_or(|trouble| {
                world.troubles < self.most_troubles && self.troubles.contains(&trouble)
            })
        });
    }

    fn next_state(&self, before: &World, action: Action) -> Option<World> {
        let mut world = before.clone();
        world.sights = 0;
        world.troubles += u8::from(before.trouble_in(action).is_some());
        world.act(self, action)?;
        if (world.against.take()).is_some_and(|assumption| Some(assumption) != self.dropped) {
            return None;
        }
        world.judge();
        world.sights &= (self.sights.iter()).fold(0, |wanted, sight| wanted | sight.bit());
        Some(world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        promises::properties(self.sights)
    }
}

impl World {
    fn of_pods(&self, actions: &mut Vec<Action>) {
        let running = (0..PODS).filter(|&pod| self.nodes[self.pods[pod].node].is_on);
        for (index, pod) in running.map(|index| (index, &self.pods[index])) {
            let add = (pod.adds_left > 0).then_some(Action::Add(index));
            match pod.phase {
                Phase::New | Phase::Deleted => actions.extend(add),
                Phase::Adding => actions.push(Action::Del(index)),
                Phase::Added => actions.extend(add.into_iter().chain([Action::Del(index)])),
                Phase::Deleting => actions.push(Action::FinishDel(index)),
            }
            actions.extend(pod.has_sandbox.then_some(Action::Die(index)));
        }
        for (index, plugin) in self.plugins.iter().enumerate() {
            actions.push(Action::KillPlugin(index));
            match plugin.is_waiting() {
                true => actions.extend([true, false].map(|has_time| Action::Timeout {
                    plugin: index,
                    has_time,
                })),
                false => actions.push(Action::StepPlugin(index)),
            }
        }
    }

    fn of_node(&self, scenario: &Scenario, node: usize, actions: &mut Vec<Action>) {
        let this = &self.nodes[node];
        let is_dead = !this.is_on || this.is_cut_off && scenario.dropped == Some(Assumption::Dead);
        if is_dead && !this.is_barred() {
            actions.extend([Action::Taint(node), Action::DeleteNode(node)]);
        }
        if !this.is_on {
            let on = |is_reinstalled| Action::PowerOn {
                node,
                is_reinstalled,
            };
            return actions.extend([false, true].map(on));
        }
        let Agent {
            tasks,
            stale_watch,
            findings,
        } = &this.agent;
        if findings.is_some() {
            actions.push(Action::ActOnReview(node));
        } else if !tasks.iter().any(|task| task.is_repair) {
            actions.extend([false, true].map(|are_slow| Action::Review { node, are_slow }));
        }
        // Only an ADD that has yet to start reads the config and the check.
        let expects_add = (self.pods.iter()).any(|pod| pod.node == node && pod.adds_left > 0);
        if expects_add
            && scenario
                .edited
                .is_some_and(|edited| edited[node] != this.range)
        {
            actions.push(Action::Edit(node));
        }
        actions.extend((!tasks.is_empty()).then_some(Action::KillAgent(node)));
        let files = &this.store.contents.files;
        if !files.is_empty() {
            actions.extend([Action::LoseDisk(node), Action::RmNotes(node)]);
        }
        let leased = files.keys().copied().map(number_of);
        actions.extend(leased.map(|address| Action::RmLease { node, address }));
        if this.store.sandboxes != 0 {
            actions.extend([Action::Reboot(node), Action::PowerOff(node)]);
        }
        if this.is_cut_off {
            return actions.extend((!this.is_barred()).then_some(Action::Reconnect(node)));
        }
        actions.push(match this.is_barred() {
            true => Action::Untaint(node),
            false => Action::CutOff(node),
        });
        actions.push(match stale_watch {
            Some(_) => Action::ResumeWatch(node),
            None => Action::StallWatch(node),
        });
        if expects_add && this.range.share_of.is_some() && this.checked != Some(this.range) {
            actions.push(Action::CheckShare(node));
        }
        for (task, work) in tasks.iter().enumerate() {
            for choice in self.choices(node, work) {
                let serve = |fate| Action::Serve {
                    node,
                    task,
                    choice,
                    fate,
                };
                actions.extend([Fate::Answered, Fate::AnswerLost, Fate::Late].map(serve));
            }
        }
        for address in self.ended(node).map(|ended| number_of(ended.claim.address)) {
            let give_back = |fate| Action::Return {
                node,
                address,
                fate,
            };
            actions.extend([Fate::Answered, Fate::Late].map(give_back));
        }
    }

    fn trouble_in(&self, action: Action) -> Option<Trouble> {
        Some(match action {
            Action::Add(pod) if self.pods[pod].address.is_some() => Trouble::Repeat,
            Action::Add(pod) if self.pods[pod].phase == Phase::Added => Trouble::Retry,
            Action::Del(pod) if self.pods[pod].phase == Phase::Adding => Trouble::GiveUp,
            Action::Serve { fate, .. } | Action::Return { fate, .. } if fate != Fate::Answered => {
                Trouble::Api
            }
            Action::Review { are_slow: true, .. } => Trouble::SlowAdd,
            Action::Die(_) => Trouble::Death,
            Action::KillPlugin(_) => Trouble::KillPlugin,
            Action::Timeout { .. } => Trouble::Timeout,
            Action::StallWatch(_) => Trouble::StaleWatch,
            Action::KillAgent(_) => Trouble::KillAgent,
            Action::DeleteClaim(_) => Trouble::DeleteClaim,
            Action::LoseDisk(_) => Trouble::LoseDisk,
            Action::RmNotes(_) => Trouble::RmNotes,
            Action::RmLease { .. } => Trouble::RmLease,
            Action::Reboot(_) => Trouble::Reboot,
            Action::PowerOff(_) => Trouble::PowerOff,
            Action::CutOff(_) => Trouble::CutOff,
            _ => return None,
        })
    }

    /// Gives `None` if the action turns out to have nothing to do.
    fn act(&mut self, scenario: &Scenario, action: Action) -> Option<()> {
        match action {
            Action::Add(index) => {
                let pod = &mut self.pods[index];
                (pod.phase, pod.adds_left) = (Phase::Adding, pod.adds_left - 1);
                pod.sandboxes_made += u8::from(!pod.has_sandbox);
                pod.has_sandbox = true;
                self.nodes[self.pods[index].node].store.sandboxes |= 1 << self.sandbox_of(index);
                self.start_add(scenario, index);
            }
            Action::Del(pod) => {
                (self.pods[pod].phase, self.pods[pod].address) = (Phase::Deleting, None);
                for plugin in self.plugins.iter_mut().filter(|plugin| plugin.pod() == pod) {
                    plugin.is_orphan = true;
                }
                self.carry_out(self.pods[pod].node, Job::Del(pod));
            }
            Action::FinishDel(pod) => {
                self.end_claims(pod);
                self.pods[pod].phase = Phase::Deleted;
            }
            Action::Die(pod) => self.die(pod),
            Action::StepPlugin(plugin) => self.step_plugin(plugin),
            Action::KillPlugin(plugin) => self.kill_plugin(plugin),
            Action::Timeout { plugin, has_time } => {
                self.hear(plugin, Outcome::Unanswered, has_time)
            }
            Action::Serve {
                node,
                task,
                choice,
                fate,
            } => self.serve(node, task, choice, fate)?,
            Action::Return {
                node,
                address,
                fate,
            } => {
                let ended = (self.ended(node)).find(|ended| ended.claim.address == ip(address))?;
                let is_of_earlier_boot = self.pods.iter().all(|pod| pod.tombstone.is_none());
                self.see_if(is_of_earlier_boot, Sight::EarlierBoot);
                self.send(ended.giving_back(), fate);
            }
            Action::Review { node, are_slow } => {
                let findings = self.review(node, are_slow)?;
                if are_slow && self.review(node, false).as_ref() == Some(&findings) {
                    return None;
                }
                self.nodes[node].agent.findings = Some(findings);
            }
            Action::ActOnReview(node) => {
                let findings = self.nodes[node].agent.findings.take()?;
                self.act_on(node, findings);
            }
            Action::CheckShare(node) => self.check_share(scenario, node)?,
            Action::Edit(node) => self.nodes[node].range = scenario.edited?[node],
            Action::StallWatch(node) => {
                self.nodes[node].agent.stale_watch = Some(self.watched(node).collect());
            }
            Action::ResumeWatch(node) => self.nodes[node].agent.stale_watch = None,
            Action::KillAgent(node) => {
                self.nodes[node].agent = Agent::default();
                for index in (0..self.plugins.len()).rev() {
                    let plugin = &self.plugins[index];
                    if plugin.is_waiting() && self.pods[plugin.pod()].node == node {
                        self.hear(index, Outcome::Unanswered, true);
                    }
                }
            }
            Action::Land(index) => {
                let request = self.late.remove(index);
                let has_landed = self.land(request);
                self.see_if(has_landed, Sight::LandedLate);
            }
            // Anything may happen between its reading of the Node and its request.
            Action::Control(address) => {
                let request = self.control(address)?;
                self.send(request, Fate::Late);
            }
            Action::DeleteClaim(address) => self.lose_claim(address),
            Action::LoseDisk(node) => self.nodes[node].store.contents = Contents::default().into(),
            Action::RmNotes(node) => self.nodes[node].store.change(|disk| disk.notes.clear()),
            Action::RmLease { node, address } => {
                (self.nodes[node].store).change(|disk| _ = disk.files.remove(&ip(address)));
            }
            Action::Reboot(node) => {
                self.power_off(node);
                self.power_on(node, false);
            }
            Action::PowerOff(node) => self.power_off(node),
            Action::PowerOn {
                node,
                is_reinstalled,
            } => self.power_on(node, is_reinstalled),
            Action::CutOff(node) | Action::Reconnect(node) => {
                self.nodes[node].is_cut_off = action == Action::CutOff(node);
                self.nodes[node].report(false);
            }
            Action::Taint(node) => self.nodes[node].report(true),
            Action::Untaint(node) => self.nodes[node].report(false),
            Action::DeleteNode(node) => self.nodes[node].object = None,
            Action::Calm { all_die } => self.calm(all_die),
            Action::Settle => self.settle(),
        }
        Some(())
    }

    /// The number of its latest.
    pub fn sandbox_of(&self, pod: usize) -> u8 {
        pod as u8 * 4 + self.pods[pod].sandboxes_made
    }

    pub fn carry_out(&mut self, node: usize, job: Job<'_>) -> Answer {
        let done = self.nodes[node].store.plan(job);
        self.nodes[node].store.contents = done.contents.clone();
        for (pod, tombstone) in self.pods.iter_mut().zip(done.tombstones) {
            pod.tombstone = pod.tombstone.max(tombstone);
        }
        done.answer.clone()
    }

    pub fn end(&mut self, pod: usize, up_to: Nonce) {
        self.pods[pod].tombstone = self.pods[pod].tombstone.max(Some(up_to));
    }

    pub fn die(&mut self, pod: usize) {
        self.nodes[self.pods[pod].node].store.sandboxes &= !(1 << self.sandbox_of(pod));
        (self.pods[pod].has_sandbox, self.pods[pod].address) = (false, None);
    }

    fn kill_plugin(&mut self, index: usize) {
        let plugin = self.plugins.remove(index);
        self.abandon_request(&plugin.claimant);
        if !plugin.is_orphan {
            self.pods[plugin.pod()].phase = Phase::Added;
        }
    }

    /// As `prepare_for_next` does after a grant.
    fn check_share(&mut self, scenario: &Scenario, node: usize) -> Option<()> {
        let share = self.nodes[node].range;
        let mut holders = share
            .addresses()
            .filter_map(|address| self.holder_at(address));
        holders.all(|(of, _)| of == node).then_some(())?;
        share
            .addresses()
            .for_each(|address| self.note_asking(node, address));
        self.nodes[node].checked = Some(share);
        self.nodes[node].ever_checked[usize::from(share != scenario.ranges[node])] = Some(share);
        Some(())
    }

    fn power_off(&mut self, node: usize) {
        for index in (0..self.plugins.len()).rev() {
            if self.pods[self.plugins[index].pod()].node == node {
                self.kill_plugin(index);
            }
        }
        for pod in 0..PODS {
            if self.pods[pod].node == node {
                self.die(pod);
                (self.pods[pod].tombstone, self.pods[pod].uptime) = (None, 0);
            }
        }
        let node = &mut self.nodes[node];
        (node.agent, node.checked) = (Agent::default(), None);
        (node.is_on, node.is_cut_off) = (false, false);
        node.report(node.is_barred());
    }

    fn power_on(&mut self, index: usize, is_reinstalled: bool) {
        let node = &mut self.nodes[index];
        let mut id = node.machine.id.clone().unwrap();
        if is_reinstalled {
            (id, node.store.contents) = (id + " again", Contents::default().into());
        }
        (node.is_on, node.store.boot) = (true, node.store.boot + 1);
        node.machine = machine(index, &id, node.store.boot);
        node.report(
            node.object
                .as_ref()
                .is_some_and(|state| state.is_out_of_service),
        );
    }
}

fn machine(node: usize, id: &str, boot: u8) -> Shared<Machine> {
    Shared::from(Machine {
        node: NODES[node].to_owned(),
        id: Some(id.to_owned()),
        boot: Some(names::boot_id(boot).0),
    })
}
