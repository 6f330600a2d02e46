//! Drives the plugin's own state machine against the imagined node. No call queues for a survey here,
//! so there are more interleavings than on a real one.

use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;

use podlease_core::call::{Call, Decision, Errand, Purpose, Step, Written};

use super::agent::{self, Asked};
use super::disk::State;
use super::pod::{id_of, named, number_of};
use super::promises::{self, Broken, Sight};
use super::view::{Looker, View};
use super::world::{Scenario, World};
use crate::cni::{AttachmentId, Starter};
use crate::facts::{Caller, Entry, Extent, HostPorts, Ledger, Observation, Time};
use crate::rules::{
    self, Answer, Keep, List, Need, Occasion, Plan, Request, State as Life, Verdict, Write,
};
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
    Agent(Asked),
    Release(IpAddr),
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Phase {
    /// It is about to take the lock.
    Waiting,
    Away(Arc<Errand>),
    /// It holds the lock.
    Writing(Box<Locked>),
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Locked {
    writes: VecDeque<Write>,
    /// What it writes last. `None` once the notes were removed, after which no note of its arrives.
    pub state: Option<State>,
    then: Then,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
enum Then {
    Run(Arc<Errand>),
    /// With the pods that have lost a lease file, and whose sandbox this call has found.
    Answer(Answer, Vec<usize>),
}

/// A running podlease.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Process {
    pub verb: Verb,
    pub view: View,
    pub phase: Phase,
    /// The addresses that it could rightly have had at every moment since it began.
    pub owed: Vec<IpAddr>,
    /// Whether `maxLeases` has left it room at every such moment.
    pub has_had_room: bool,
    /// Whether `perNode` had been edited when it read its config.
    pub has_edit: bool,
    call: Arc<Call>,
    rounds: u8,
}

impl Process {
    pub fn new(verb: Verb, view: View, scenario: &Scenario, world: &World) -> Self {
        let is_command = !verb.is_runtimes();
        let mut process = Self {
            verb,
            view,
            phase: Phase::Waiting,
            owed: scenario.addresses.clone(),
            has_had_room: true,
            has_edit: world.has_edit,
            call: Arc::default(),
            rounds: 0,
        };
        if is_command {
            // A command copies the store and looks at the node before it takes the lock.
            let caller = process.caller(&world.disk.state);
            let ledger = Ledger {
                entries: rules::entries_in(world.disk.read(), &caller),
                generation: Some(world.disk.state.generation),
                ..Ledger::default()
            };
            process.phase = Phase::Away(Errand::Look(Need::Survey, ledger.into()).into());
            process.call = Call::having_seen(Observation::default()).into();
        }
        process
    }

    pub fn pod(&self) -> Option<usize> {
        match self.verb {
            Verb::Add(pod, _) | Verb::Del(pod) => Some(pod),
            _ => None,
        }
    }

    pub fn errand(&self) -> Option<&Errand> {
        match &self.phase {
            Phase::Away(errand) => Some(errand),
            _ => None,
        }
    }

    pub fn remembers(&self, generation: u64) -> bool {
        let looking = match self.errand() {
            Some(Errand::Look(_, ledger)) => Some(&**ledger),
            _ => None,
        };
        let mut ledgers = self.call.observation.before.iter().chain(looking);
        ledgers.any(|ledger| ledger.generation == Some(generation))
    }

    /// `self` is not among the world's calls. Tells whether it goes on.
    pub fn step(&mut self, scenario: &Scenario, world: &mut World) -> bool {
        match std::mem::replace(&mut self.phase, Phase::Waiting) {
            Phase::Waiting => self.lock(scenario, world),
            Phase::Writing(locked) => self.write(*locked, scenario, world),
            Phase::Away(errand) => {
                match Arc::unwrap_or_clone(errand) {
                    Errand::Look(need, ledger) => self.look(&need, *ledger, scenario, world),
                    Errand::RemovePorts(owners) => self.remove_ports(owners, world),
                    other => unreachable!("nothing in the model leads to {other:?}"),
                }
                true
            }
        }
    }

    fn caller(&self, state: &State) -> Caller {
        Caller {
            is_runtime: self.verb.is_runtimes(),
            boot: state.boot.clone(),
            may_share_filesystem: false,
            expects_cache: false,
            now: Time::from_millis(self.pod().unwrap_or(0) as u64),
        }
    }

    fn looker<'a>(&self, scenario: &'a Scenario, world: &'a World) -> Looker<'a> {
        Looker {
            scenario,
            world,
            view: self.view,
        }
    }

    fn lock(&mut self, scenario: &Scenario, world: &mut World) -> bool {
        let list = |pods: &[usize]| List::from_iter(pods.iter().copied().map(id_of));
        let (request, owner, listed, heard);
        let terms = scenario.terms(self.has_edit);
        let occasion = match self.verb {
            Verb::Add(pod, requested) => {
                request = Request {
                    owner: id_of(pod),
                    pod: scenario.is_sticky.then(|| named(pod)),
                    starter: Starter::Kubelet,
                    claim: None,
                    sandbox: self.looker(scenario, world).sandbox(pod),
                    recorder: Some(self.view.recorder()),
                    addresses: Vec::from_iter(requested),
                };
                Occasion::Add(&request)
            }
            Verb::Del(pod) => {
                owner = id_of(pod);
                Occasion::Del(&owner)
            }
            Verb::Status => Occasion::Status,
            Verb::Gc(ref pods) => {
                listed = list(pods);
                Occasion::Gc(Some(&listed))
            }
            Verb::GcCommand(ref pods) => {
                listed = list(pods);
                Occasion::GcCommand(Some(Keep {
                    list: &listed,
                    older_than: Time::from_millis(u64::MAX),
                    force: false,
                }))
            }
            Verb::Agent(ref asked) => {
                heard = agent::hear(asked, &self.call.observation, terms, world);
                match &heard {
                    Some(heard) => heard.occasion(),
                    None => return false,
                }
            }
            Verb::Release(address) => Occasion::Release {
                address,
                force: false,
            },
        };
        let locked = self.under_lock(Purpose { terms, occasion }, scenario, world);
        if locked.writes.is_empty() {
            return self.write(locked, scenario, world);
        }
        self.phase = Phase::Writing(locked.into());
        true
    }

    /// Takes every step up to the unlocking. The writes are only noted, so that each can be the last.
    fn under_lock(
        &mut self,
        purpose: Purpose<'_>,
        scenario: &Scenario,
        world: &mut World,
    ) -> Locked {
        let mut state = world.disk.state.clone();
        if self.verb.is_runtimes() {
            state.is_stamped &= state.boot == Some(world.boot_id());
            state.boot = Some(world.boot_id());
        }
        let (caller, mut writes) = (self.caller(&state), VecDeque::new());
        let mut call = Call::clone(&self.call);
        let mut step = call.locked();
        let then = loop {
            step = match step {
                Step::ReadPart => {
                    let part = self.read_part(&call, purpose, world, &state, &caller);
                    call.part_read(purpose, caller.clone(), part)
                }
                Step::CheckQueue => call.queue_checked(purpose, false),
                Step::ReadWhole(_) => {
                    let (entries, repairs) = rules::reconcile(world.disk.read(), &caller);
                    if !state.is_stamped || !repairs.is_empty() {
                        state.generation = world.new_generation(self);
                        state.surveys.clear();
                    }
                    writes.extend(repairs.into_iter().flat_map(|repair| repair.writes));
                    let owners = BTreeSet::from_iter(entries.values().filter_map(Entry::owner));
                    state.attachments = owners.len();
                    state.is_stamped = caller.is_runtime && world.disk.is_readable();
                    call.whole_read(purpose, caller.clone(), world.ledger(entries, &state))
                }
                Step::ShareRefusal => call.has_no_shared_refusal(),
                Step::Reserve(_, decision) => call.reserved(decision, &BTreeSet::new()),
                Step::TakeTurn(errand) => {
                    let is_look = matches!(errand, Errand::Look(..));
                    call.turn_tried(errand, is_look || world.removing_ports_of().is_empty())
                }
                Step::Write(decision) => {
                    let plan = &decision.plan;
                    state.attachments = plan.attachments;
                    if plan.settles_survey && matches!(self.verb, Verb::Add(..) | Verb::Status) {
                        let by_add = self.verb != Verb::Status;
                        state.surveys.insert((self.view, by_add, self.has_edit));
                    }
                    writes.extend(plan.changes.iter().flat_map(|change| change.writes.clone()));
                    call.written(decision, &Written::default())
                }
                Step::Unlock(errand) => break Then::Run(errand.into()),
                Step::Done(decision) => break self.finish(&call, *decision, scenario, world),
                Step::ListNeighbours | Step::Unwritten(_) => {
                    unreachable!("the model has one network, and no write of its fails")
                }
            };
        };
        if matches!(&then, Then::Run(errand) if matches!(**errand, Errand::Look(..))) {
            // Looking replaces all else, so it need not tell states apart.
            call.observation = Observation {
                surveys_made: call.observation.surveys_made,
                ..Observation::default()
            };
        }
        self.call = call.into();
        self.rounds += u8::from(then != Then::Run(Errand::AwaitPorts.into()));
        if self.rounds > MAX_ROUNDS {
            world.broken = Some(Broken::CallNeverEnds);
        }
        let state = Some(state);
        Locked {
            writes,
            state,
            then,
        }
    }

    fn read_part(
        &self,
        call: &Call,
        purpose: Purpose<'_>,
        world: &World,
        state: &State,
        caller: &Caller,
    ) -> Option<Ledger> {
        let entries = match self.verb {
            _ if !state.is_stamped => return None,
            Verb::Add(pod, _) | Verb::Del(pod) => {
                shortcut::entries_of(&world.disk, &id_of(pod), caller)?
            }
            Verb::Status => Default::default(),
            _ => return None,
        };
        let mut ledger = world.ledger(entries, state);
        let stands = |&(view, by_add, has_edit): &_| {
            (view, has_edit) == (self.view, self.has_edit) && (by_add || self.verb == Verb::Status)
        };
        ledger.extent = Extent::Part {
            free: shortcut::plainly_free(&world.disk, &call.wish(purpose), &ledger, &[]).addresses,
            is_surveyed: state.surveys.iter().any(stands),
        };
        Some(ledger)
    }

    fn finish(
        &self,
        call: &Call,
        decision: Decision,
        scenario: &Scenario,
        world: &mut World,
    ) -> Then {
        let (Decision { ledger, plan }, observation) = (decision, &call.observation);
        world.note_sights(scenario, self.sights(&plan, observation));
        promises::of_plan(scenario, world, &self.verb, &plan);
        let has_surveyed =
            ledger.is_whole() && observation.surveys_made > 0 && observation.survey.is_some();
        let is_found = |&number: &usize| {
            let mut addresses = world.pods[number].addresses.iter();
            let sandbox = self.looker(scenario, world).sandbox(number);
            has_surveyed
                && addresses.any(|&address| world.disk.owner_of(address).is_none())
                && sandbox.is_some_and(|sandbox| observation.is_at_its_path(&sandbox))
        };
        Then::Answer(
            plan.answer,
            (0..world.pods.len()).filter(is_found).collect(),
        )
    }

    fn sights(&self, plan: &Plan, observation: &Observation) -> Vec<Sight> {
        let frees = |wanted: &dyn Fn(&Verdict) -> bool| {
            plan.freed.values().any(|judged| wanted(&judged.verdict))
        };
        let frees_unknown = frees(&|verdict| verdict.state() == Life::Unknown);
        let has_hold = plan.left.values().any(|left| left.entry.is_unleased());
        let sights = [
            (Sight::Refusal, matches!(plan.answer, Answer::Refused(_))),
            (Sight::Objection, matches!(plan.answer, Answer::Objected(_))),
            (
                Sight::Reclaim,
                frees(&|verdict| matches!(verdict, Verdict::Absent(_))),
            ),
            (
                Sight::AfterReboot,
                frees(&|verdict| *verdict == Verdict::EarlierBoot),
            ),
            (
                Sight::Doubtful,
                frees(&|verdict| *verdict == Verdict::Doubtful),
            ),
            (
                Sight::MarkedDead,
                frees(&|verdict| *verdict == Verdict::MarkedDead),
            ),
            (
                Sight::Unlisted,
                frees(&|verdict| *verdict == Verdict::TakenOver),
            ),
            (
                Sight::ByAgent,
                frees_unknown && matches!(self.verb, Verb::Agent(_)),
            ),
            (
                Sight::Released,
                frees_unknown && matches!(self.verb, Verb::Release(_)),
            ),
            (
                Sight::SharesMoved,
                matches!(plan.answer, Answer::Refused(rules::Refusal::SharesMoved(_))),
            ),
            (Sight::Hold, has_hold),
            (Sight::SecondSurvey, observation.surveys_made > 1),
        ];
        let seen = sights.into_iter().filter(|&(_, is_seen)| is_seen);
        seen.map(|(sight, _)| sight).collect()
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
        match locked.then {
            Then::Run(errand) if *errand == Errand::AwaitPorts => {}
            Then::Run(errand) => self.phase = Phase::Away(errand),
            Then::Answer(answer, found_live) => {
                for number in found_live {
                    world.pods[number].is_seen_live = true;
                }
                promises::after_call(scenario, world, self, &answer);
                promises::after_sticky_add(scenario, world, self, &answer);
                if let Verb::Add(pod, _) = self.verb {
                    let noted_by = Some(self.view).filter(|view| has_notes && view.has_binds());
                    world.answer(pod, &answer, noted_by, self.has_edit);
                }
                return false;
            }
        }
        true
    }

    fn look(&mut self, need: &Need, ledger: Ledger, scenario: &Scenario, world: &mut World) {
        let looker = self.looker(scenario, world);
        let noted = (ledger.each_attachment()).filter_map(|noted| noted.sandbox.as_deref());
        let seen = (ledger.entries.values()).filter_map(|entry| entry.seen()?.sandbox.as_ref());
        let mut paths = Vec::from_iter(noted.chain(seen).map(|sandbox| sandbox.path.clone()));
        let mut observation = Observation {
            caller: self.caller(&world.disk.state),
            paths: (paths.iter().map(|path| (path.clone(), looker.at(path)))).collect(),
            before: Some(ledger),
            surveys_made: self.call.observation.surveys_made,
            ..Observation::default()
        };
        if *need == Need::Addresses {
            let own = self.pod().and_then(|pod| looker.sandbox(pod));
            paths.extend(own.map(|sandbox| sandbox.path));
            observation.survey = Some(Arc::new(looker.survey(Some(&paths))));
        } else if *need != Need::Paths {
            observation.survey = Some(Arc::new(looker.survey(None)));
            observation.cache = looker.cache();
            observation.surveys_made += 1;
            promises::assume_of_survey(world, self);
        }
        Arc::make_mut(&mut self.call).observation = observation;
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
            let cache = &mut Arc::make_mut(&mut self.call).observation.cache;
            cache.entry(owner).or_default().host_ports = outcome;
        }
        world.sights |= 1 << Sight::Replay as u8;
    }
}

impl Verb {
    fn is_runtimes(&self) -> bool {
        !matches!(self, Self::GcCommand(_) | Self::Agent(_) | Self::Release(_))
    }
}
