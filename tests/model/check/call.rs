//! One call of podlease, a step at a time. This stands in for `src/ipam/call.rs`, without its
//! queue for surveys, and so with more interleavings.

use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;

use super::disk::State;
use super::pod::{id_of, named, number_of};
use super::promises::{self, Broken, Sight};
use super::view::{Looker, View};
use super::world::{Scenario, World};
use crate::cni::AttachmentId;
use crate::facts::{Caller, Entry, Extent, HostPorts, Ledger, Observation, PodKey, Time};
use crate::rules::{self, Answer, Keep, List, Need, Occasion, Plan, Request, Verdict, Write};
use crate::shortcut;

/// More holds of the lock than any call should need.
const MAX_ROUNDS: u8 = 12;

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Verb {
    Add(usize, Option<IpAddr>),
    Del(usize),
    Status,
    /// With the pods that the runtime lists.
    Gc(Vec<usize>),
    GcCommand(Vec<usize>),
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Phase {
    /// It is about to take the lock.
    Waiting,
    Looking(Need, Arc<Ledger>),
    RemovingPorts(Vec<AttachmentId>),
    /// It holds the lock.
    Writing(Box<Locked>),
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Locked {
    writes: VecDeque<Write>,
    /// What it writes last. `None` once the notes were removed, after which no note of its arrives.
    pub state: Option<State>,
    answer: Answer,
    ledger: Option<Arc<Ledger>>,
    /// The pods that have lost a lease file, and whose sandbox this call has found.
    found_live: Vec<usize>,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Call {
    pub verb: Verb,
    pub view: View,
    pub phase: Phase,
    /// The addresses that it could rightly have had at every moment since it began.
    pub owed: Vec<IpAddr>,
    /// Whether `maxLeases` has left it room at every such moment.
    pub has_had_room: bool,
    observation: Arc<Observation>,
    needs_whole: bool,
    rounds: u8,
}

impl Call {
    pub fn new(verb: Verb, view: View, scenario: &Scenario) -> Self {
        Self {
            verb,
            view,
            phase: Phase::Waiting,
            owed: scenario.addresses.clone(),
            has_had_room: true,
            observation: Arc::default(),
            needs_whole: false,
            rounds: 0,
        }
    }

    pub fn pod(&self) -> Option<usize> {
        match self.verb {
            Verb::Add(pod, _) | Verb::Del(pod) => Some(pod),
            _ => None,
        }
    }

    pub fn remembers(&self, generation: u64) -> bool {
        let looking = match &self.phase {
            Phase::Looking(_, ledger) => Some(&**ledger),
            _ => None,
        };
        let mut ledgers = self.observation.before.iter().chain(looking);
        ledgers.any(|it| it.generation == Some(generation))
    }

    fn is_runtime(&self) -> bool {
        !matches!(self.verb, Verb::GcCommand(_))
    }

    /// `self` is not among the world's calls. Tells whether it goes on.
    pub fn step(&mut self, scenario: &Scenario, world: &mut World) -> bool {
        match std::mem::replace(&mut self.phase, Phase::Waiting) {
            Phase::Waiting => return self.lock(scenario, world),
            Phase::Looking(need, ledger) => {
                self.look(&need, Arc::unwrap_or_clone(ledger), scenario, world)
            }
            Phase::RemovingPorts(owners) => self.remove_ports(owners, world),
            Phase::Writing(locked) => return self.write(*locked, scenario, world),
        }
        true
    }

    /// Takes the lock, reads and asks the rules.
    fn lock(&mut self, scenario: &Scenario, world: &mut World) -> bool {
        let mut state = world.disk.state.clone();
        if self.is_runtime() {
            state.is_stamped &= state.boot == Some(world.boot_id());
            state.boot = Some(world.boot_id());
        }
        let caller = Caller {
            is_runtime: self.is_runtime(),
            boot: state.boot.clone(),
            may_share_filesystem: false,
            expects_cache: false,
            now: Time::from_millis(self.pod().unwrap_or(0) as u64),
        };
        let mut writes = VecDeque::new();
        let (ledger, plan) = loop {
            let part = self.read_part(scenario, world, &state, &caller);
            let mut ledger = part.unwrap_or_else(|| {
                if !std::mem::replace(&mut self.needs_whole, true) {
                    self.observation = Arc::default();
                }
                let (entries, repairs) = rules::reconcile(world.disk.contents.clone(), &caller);
                if !state.is_stamped || !repairs.is_empty() {
                    state.generation = world.new_generation(self);
                    state.surveys.clear();
                }
                writes.extend(repairs.into_iter().flat_map(|it| it.writes));
                state.attachments =
                    BTreeSet::from_iter(entries.values().filter_map(Entry::owner)).len();
                state.is_stamped = self.is_runtime();
                Ledger {
                    entries,
                    ..Ledger::default()
                }
            });
            ledger.attachments = state.attachments;
            ledger.rotation.remembered = world.disk.remembered.clone();
            ledger.generation = Some(state.generation);
            ledger.removing_ports_of = world.removing_ports_of();
            Arc::make_mut(&mut self.observation).caller = caller.clone();
            let plan = self.plan(&ledger, scenario, world);
            if plan.answer != Answer::Need(Need::WholeLedger) || self.needs_whole {
                break (ledger, plan);
            }
            (self.needs_whole, self.observation) = (true, Arc::default());
        };
        self.rounds += u8::from(plan.answer != Answer::Need(Need::AwaitPorts));
        if self.rounds > MAX_ROUNDS {
            world.broken = Some(Broken::CallNeverEnds);
        }
        world.note_sights(scenario, self.sights(&plan));
        if !matches!(plan.answer, Answer::Need(_)) {
            state.attachments = plan.attachments;
        }
        if plan.settles_survey && matches!(self.verb, Verb::Add(..) | Verb::Status) {
            state.surveys.insert((self.view, self.verb != Verb::Status));
        }
        writes.extend(plan.changes.into_iter().flat_map(|it| it.writes));
        let is_found = |&number: &usize| {
            let pod = &world.pods[number];
            let sandbox = Looker {
                scenario,
                world,
                view: self.view,
            }
            .sandbox(number);
            let has_lost_file = pod
                .addresses
                .iter()
                .any(|&it| world.disk.owner_of(it).is_none());
            has_lost_file
                && ledger.is_whole()
                && self.observation.surveys_made > 0
                && self.observation.survey.is_some()
                && sandbox.is_some_and(|it| self.observation.is_at_its_path(&it))
        };
        let locked = Locked {
            writes,
            found_live: (0..world.pods.len()).filter(is_found).collect(),
            state: Some(state),
            ledger: matches!(plan.answer, Answer::Need(_)).then(|| ledger.into()),
            answer: plan.answer,
        };
        if locked.writes.is_empty() {
            return self.write(locked, scenario, world);
        }
        self.phase = Phase::Writing(locked.into());
        true
    }

    fn read_part(
        &self,
        scenario: &Scenario,
        world: &World,
        state: &State,
        caller: &Caller,
    ) -> Option<Ledger> {
        let disk = &world.disk;
        let (entries, requested) = match self.verb {
            _ if self.needs_whole || !state.is_stamped => return None,
            Verb::Add(pod, requested) => {
                (shortcut::entries_of(disk, &id_of(pod), caller)?, requested)
            }
            Verb::Del(pod) => (shortcut::entries_of(disk, &id_of(pod), caller)?, None),
            Verb::Status => Default::default(),
            Verb::Gc(_) | Verb::GcCommand(_) => return None,
        };
        let mut ledger = Ledger {
            entries,
            ..Ledger::default()
        };
        ledger.rotation.remembered = disk.remembered.clone();
        let key = self
            .pod()
            .and_then(|it| PodKey::of(Some(&named(it)), &id_of(it)));
        let particular = |set: usize| {
            let own = key.and_then(|it| {
                rules::remembered_for(it, &scenario.pool.sets()[set], &ledger.rotation)
            });
            requested
                .filter(|&it| scenario.pool.set_of(it) == Some(set))
                .or(own)
        };
        let first_free = |set| match particular(set) {
            Some(address) => shortcut::first_free(disk, [address].into_iter()),
            None => shortcut::first_free(
                disk,
                rules::candidates(&scenario.pool, set, &ledger.rotation),
            ),
        };
        let stands =
            |&(view, by_add): &_| view == self.view && (by_add || self.verb == Verb::Status);
        ledger.extent = Extent::Part {
            free: (0..scenario.pool.sets().len())
                .filter_map(first_free)
                .collect(),
            is_surveyed: state.surveys.iter().any(stands),
        };
        Some(ledger)
    }

    fn plan(&self, ledger: &Ledger, scenario: &Scenario, world: &World) -> Plan {
        let plan = |occasion| rules::plan(ledger, &self.observation, scenario.network(), occasion);
        let list = |pods: &[usize]| List::from_iter(pods.iter().copied().map(id_of));
        match self.verb {
            Verb::Add(pod, requested) => plan(Occasion::Add(&Request {
                owner: id_of(pod),
                pod: scenario.is_sticky.then(|| named(pod)),
                starter: crate::cni::Starter::Kubelet,
                sandbox: Looker {
                    scenario,
                    world,
                    view: self.view,
                }
                .sandbox(pod),
                recorder: None,
                addresses: Vec::from_iter(requested),
            })),
            Verb::Del(pod) => plan(Occasion::Del(&id_of(pod))),
            Verb::Status => plan(Occasion::Status),
            Verb::Gc(ref pods) => plan(Occasion::Gc(Some(&list(pods)))),
            Verb::GcCommand(ref pods) => plan(Occasion::GcCommand(Some(Keep {
                list: &list(pods),
                older_than: Time::from_millis(u64::MAX),
                force: false,
            }))),
        }
    }

    fn sights(&self, plan: &Plan) -> impl Iterator<Item = Sight> + use<> {
        let is_final = !matches!(plan.answer, Answer::Need(_));
        let frees =
            |wanted: fn(&Verdict) -> bool| plan.freed.values().any(|it| wanted(&it.verdict));
        let sights = [
            (Sight::Refusal, matches!(plan.answer, Answer::Refused(_))),
            (Sight::Reclaim, frees(|it| matches!(it, Verdict::Absent(_)))),
            (Sight::Doubtful, frees(|it| *it == Verdict::Doubtful)),
            (Sight::MarkedDead, frees(|it| *it == Verdict::MarkedDead)),
            (Sight::Unlisted, frees(|it| *it == Verdict::TakenOver)),
            (
                Sight::Hold,
                plan.left.values().any(|it| it.entry.is_unleased()),
            ),
            (Sight::SecondSurvey, self.observation.surveys_made > 1),
        ];
        sights
            .into_iter()
            .filter(move |&(_, is_seen)| is_seen && is_final)
            .map(|(it, _)| it)
    }

    /// Makes the next write or, after the last, leaves the stamp and unlocks.
    fn write(&mut self, mut locked: Locked, scenario: &Scenario, world: &mut World) -> bool {
        if let Some(write) = locked.writes.pop_front() {
            let is_lease = matches!(
                write,
                Write::CreateLease(..) | Write::RenewLease(..) | Write::RemoveLease(_)
            );
            promises::before_write(world, &write);
            if is_lease || locked.state.is_some() {
                world.disk.write(&write);
            }
            self.phase = Phase::Writing(locked.into());
            return true;
        }
        let has_notes = locked.state.is_some();
        if let Some(state) = locked.state {
            world.disk.state = state;
        }
        self.phase = match (locked.answer, locked.ledger) {
            (Answer::Need(Need::AwaitPorts), _) => Phase::Waiting,
            (Answer::Need(Need::RemovePorts(owners)), _) => Phase::RemovingPorts(owners),
            (Answer::Need(need), Some(ledger)) => {
                // Looking replaces all else, so it need not tell states apart.
                let surveys_made = self.observation.surveys_made;
                self.observation = Arc::new(Observation {
                    surveys_made,
                    ..Observation::default()
                });
                Phase::Looking(need, ledger)
            }
            (answer, _) => {
                for number in locked.found_live {
                    world.pods[number].is_seen_live = true;
                }
                promises::after_call(scenario, world, self, &answer);
                promises::after_sticky_add(scenario, world, self, &answer);
                if let Verb::Add(pod, _) = self.verb {
                    let noted_by = Some(self.view).filter(|it| has_notes && it.has_binds());
                    world.answer(pod, &answer, noted_by);
                }
                return false;
            }
        };
        true
    }

    fn look(&mut self, need: &Need, ledger: Ledger, scenario: &Scenario, world: &mut World) {
        let looker = Looker {
            scenario,
            world,
            view: self.view,
        };
        let noted = ledger
            .each_attachment()
            .filter_map(|it| it.sandbox.as_deref());
        let seen = ledger
            .entries
            .values()
            .filter_map(|it| it.seen()?.sandbox.as_ref());
        let mut paths = Vec::from_iter(noted.chain(seen).map(|it| it.path.clone()));
        let mut observation = Observation {
            paths: paths.iter().map(|it| (it.clone(), looker.at(it))).collect(),
            before: Some(ledger),
            surveys_made: self.observation.surveys_made,
            ..Observation::default()
        };
        if *need == Need::Addresses {
            paths.extend(
                self.pod()
                    .and_then(|it| looker.sandbox(it))
                    .map(|it| it.path),
            );
            observation.survey = Some(Arc::new(looker.survey(Some(&paths))));
        } else if *need != Need::Paths {
            observation.survey = Some(Arc::new(looker.survey(None)));
            observation.cache = looker.cache();
            observation.surveys_made += 1;
            promises::assume_of_survey(world, self);
        }
        self.observation = observation.into();
    }

    fn remove_ports(&mut self, owners: Vec<AttachmentId>, world: &mut World) {
        for owner in owners {
            let pod = &mut world.pods[number_of(&owner)];
            let mut outcome = HostPorts::Stuck(String::new());
            if !world.is_portmap_broken {
                if pod.is_set_up && !pod.is_unprotected {
                    world.broken = Some(Broken::LivePodLostItsPorts);
                }
                pod.ports.clear();
                outcome = HostPorts::None;
            }
            Arc::make_mut(&mut self.observation)
                .cache
                .entry(owner)
                .or_default()
                .host_ports = outcome;
        }
        world.sights |= 1 << Sight::Replay as u8;
    }
}
