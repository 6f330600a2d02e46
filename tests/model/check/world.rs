//! The node as a whole, and everything that can happen on it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;

use podlease_core::call::Errand;
use stateright::{Model, Property};

use super::agent::Asked;
use super::disk::{Disk, State};
use super::pod::{Kind, Name, Pod, id_of, number_of};
use super::process::{Phase, Process, Verb};
use super::promises::{self, Broken, Sight};
use super::view::View;
use crate::facts::{BootId, Entries, File, FileId, Ledger};
use crate::pool::{Division, Pool, PoolSpec, RangeSpec};
use crate::rules::{Ages, Answer, Reclaim, Terms};

/// Each costs one of a scenario's troubles. Pods start, come up, die and get their DEL for free.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// Of a call, between any two writes.
    Kill,
    RmLease,
    RmNotes,
    Reboot,
    /// It serves an ADD or a DEL, or crashes and leaves a blank file.
    HostLocal,
    From(View),
    /// A pod's name is removed while it runs.
    LoseName,
    Hang,
    /// A pod dies, and its mount point stays.
    LeaveFile,
    Gc,
    Status,
    /// `podlease gc --keep`.
    Command,
    /// An ADD is repeated, with a new sandbox if the old one has died.
    Repeat,
    Request,
    /// An ordinary user brings an address up in a namespace of their own.
    Squat,
    BreakPortmap,
    /// A look of the agent's, at once or after a grace.
    Agent,
    /// A list omits a pod that it should have.
    WrongList,
    /// `podlease release`, of any address.
    Release,
    /// A lease file gives an error for a while.
    ReadError,
    /// `clusterCIDR` changes, which moves the other nodes' shares.
    EditPerNode,
}

pub struct Scenario {
    pub pool: Pool,
    /// The same addresses, as a share of another cluster.
    pub edited_pool: Pool,
    pub reclaim: Reclaim,
    pub addresses: Vec<IpAddr>,
    pub pods: usize,
    pub calls_at_once: usize,
    pub most_troubles: u8,
    pub troubles: &'static [Trouble],
    pub has_ids: bool,
    pub has_ports: bool,
    pub max_leases: Option<usize>,
    pub is_sticky: bool,
    pub sights: &'static [Sight],
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct World {
    pub disk: Disk,
    pub pods: Vec<Pod>,
    pub calls: Vec<Process>,
    pub boot: u8,
    pub squatted: Option<IpAddr>,
    pub is_portmap_broken: bool,
    pub has_edit: bool,
    /// How often a grace has passed.
    pub graces: u8,
    /// The agent's memory.
    pub ages: Ages,
    /// Under `sticky`, the address that each name was given last, until another pod gets it.
    pub last_had: BTreeMap<usize, IpAddr>,
    /// Whether the store may since remember something else.
    pub has_lost_memory: bool,
    troubles: u8,
    pub broken: Option<Broken>,
    /// Those of the last step alone, a bit each.
    pub sights: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Start(Kind, View, Option<IpAddr>),
    StartByHostLocal(Kind),
    Repeat(usize),
    SetUp(usize),
    Die(usize, Name),
    Rename(usize, Name),
    Del(usize),
    DelByHostLocal(usize),
    CrashHostLocal,
    /// With the pod that its list wrongly omits.
    Call(Trouble, View, Option<usize>),
    AgentAfterGrace(View, Option<usize>),
    Release(IpAddr, View),
    BreakFile(IpAddr),
    MendFile,
    EditPerNode,
    Step(usize),
    Kill(usize),
    RmLease(IpAddr),
    RmNotes,
    Reboot,
    Squat(IpAddr),
    BreakPortmap,
}

impl Scenario {
    /// `sets` gives the size of each range set.
    pub fn new(sets: &[u8], pods: usize, most_troubles: u8, troubles: &'static [Trouble]) -> Self {
        let set = |(index, &size): (u8, &u8)| {
            let address = |host| IpAddr::from(Ipv4Addr::new(10, 0, index, host));
            vec![RangeSpec {
                start: Some(address(2)),
                end: Some(address(1 + size)),
                ..ipnet::IpNet::new(address(0), 24).unwrap().into()
            }]
        };
        let sets = Vec::from_iter((0..).zip(sets).map(set));
        let pool_in = |cluster: &str| {
            let divide = |set: &Vec<RangeSpec>| Division::of(&set[0], cluster.parse().unwrap());
            let divided = sets
                .iter()
                .filter(|_| troubles.contains(&Trouble::EditPerNode));
            Pool::new(PoolSpec {
                sets: sets.clone(),
                divisions: divided.filter_map(divide).collect(),
                space: None,
                ..PoolSpec::default()
            })
            .unwrap()
        };
        let pool = pool_in("10.244.0.0/16");
        Self {
            addresses: pool.sets().iter().flat_map(|set| set.lap(None)).collect(),
            pool,
            edited_pool: pool_in("10.244.0.0/15"),
            reclaim: Reclaim::Auto,
            pods,
            most_troubles,
            troubles,
            calls_at_once: 1,
            has_ids: true,
            has_ports: false,
            max_leases: None,
            is_sticky: false,
            sights: &[],
        }
    }

    pub fn terms(&self, has_edit: bool) -> Terms<'_> {
        Terms {
            pool: if has_edit {
                &self.edited_pool
            } else {
                &self.pool
            },
            reclaim: self.reclaim,
            max_leases: self.max_leases.and_then(NonZeroUsize::new),
            is_sticky: self.is_sticky,
            takes_back: self.is_sticky,
        }
    }
}

impl Action {
    fn troubles(&self) -> impl Iterator<Item = Trouble> + use<> {
        let from = |view| (view != View::Node).then_some(Trouble::From(view));
        let (first, second) = match *self {
            Self::Start(_, view, requested) => (from(view), requested.map(|_| Trouble::Request)),
            Self::Call(trouble, view, _) => (from(view), Some(trouble)),
            Self::AgentAfterGrace(view, _) => (from(view), Some(Trouble::Agent)),
            Self::Release(_, view) => (from(view), Some(Trouble::Release)),
            Self::BreakFile(_) => (Some(Trouble::ReadError), None),
            Self::MendFile => (None, None),
            Self::EditPerNode => (Some(Trouble::EditPerNode), None),
            Self::SetUp(_) | Self::Die(_, Name::Gone) | Self::Del(_) | Self::Step(_) => {
                (None, None)
            }
            Self::StartByHostLocal(_) | Self::DelByHostLocal(_) | Self::CrashHostLocal => {
                (Some(Trouble::HostLocal), None)
            }
            Self::Repeat(_) => (Some(Trouble::Repeat), None),
            Self::Die(..) => (Some(Trouble::LeaveFile), None),
            Self::Rename(_, Name::Hung) => (Some(Trouble::Hang), None),
            Self::Rename(..) => (Some(Trouble::LoseName), None),
            Self::Kill(_) => (Some(Trouble::Kill), None),
            Self::RmLease(_) => (Some(Trouble::RmLease), None),
            Self::RmNotes => (Some(Trouble::RmNotes), None),
            Self::Reboot => (Some(Trouble::Reboot), None),
            Self::Squat(_) => (Some(Trouble::Squat), None),
            Self::BreakPortmap => (Some(Trouble::BreakPortmap), None),
        };
        let is_wrong = matches!(
            self,
            Self::Call(.., Some(_)) | Self::AgentAfterGrace(_, Some(_))
        );
        [first, second, is_wrong.then_some(Trouble::WrongList)]
            .into_iter()
            .flatten()
    }
}

impl Model for Scenario {
    type State = World;
    type Action = Action;

    fn init_states(&self) -> Vec<World> {
        vec![World::default()]
    }

    fn actions(&self, world: &World, actions: &mut Vec<Action>) {
        if world.broken.is_some() || world.has_duplicate_of_ours() {
            return;
        }
        actions.extend(
            world
                .disk
                .contents
                .files
                .keys()
                .copied()
                .map(Action::RmLease),
        );
        actions.extend((!world.disk.contents.notes.is_empty()).then_some(Action::RmNotes));
        actions.extend((!world.pods.is_empty()).then_some(Action::Reboot));
        // All else either waits for the lock, or touches no file and so may as well come after.
        match world.writer() {
            Some(writer) => actions.extend([Action::Step(writer), Action::Kill(writer)]),
            None => self.while_unlocked(world, actions),
        }
        actions.retain(|action| {
            action.troubles().all(|it| self.troubles.contains(&it))
                && world.troubles + action.troubles().count() as u8 <= self.most_troubles
        });
    }

    fn next_state(&self, world: &World, action: Action) -> Option<World> {
        let mut world = world.clone();
        world.sights = 0;
        world.troubles += action.troubles().count() as u8;
        let mut next = Some(action);
        while let Some(action) = next {
            world.act(self, action);
            world.pods.iter_mut().for_each(promises::assume_of_pod);
            for index in 0..world.calls.len() {
                let mut call = world.calls.remove(index);
                world.narrow_what_is_owed(self, &mut call);
                world.calls.insert(index, call);
            }
            // With no trouble left, nothing can come between two writes.
            let writer = world
                .writer()
                .filter(|_| world.troubles == self.most_troubles);
            next = writer.map(Action::Step);
        }
        if world.calls.is_empty() {
            world.disk.state.generation = 0;
        }
        Some(world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        macro_rules! sights {
            ($($sight:ident)*) => {[$((Sight::$sight, Property::<Self>::sometimes(
                stringify!($sight),
                |_, world| world.sights & 1 << Sight::$sight as u8 != 0,
            ))),*]};
        }
        let all = sights!(Refusal Objection AfterReboot ByAgent Released SharesMoved Reclaim Hold Doubtful Unlisted SecondSurvey Replay MarkedDead OwnAddress OthersAddress);
        let wanted = all
            .into_iter()
            .filter(|(sight, _)| self.sights.contains(sight));
        let kept = Property::<Self>::always(promises::KEPT, |_, world| world.broken.is_none());
        wanted.map(|(_, it)| it).chain([kept]).collect()
    }
}

impl Scenario {
    fn while_unlocked(&self, world: &World, actions: &mut Vec<Action>) {
        actions.extend((0..world.calls.len()).map(Action::Step));
        let may_call = world.calls.len() < self.calls_at_once;
        let views = self.troubles.iter().filter_map(|trouble| match trouble {
            Trouble::From(view) => Some(*view),
            _ => None,
        });
        let views = Vec::from_iter(views.chain([View::Node]));
        for kind in [Kind::Wired, Kind::Sealed]
            .into_iter()
            .filter(|_| world.pods.len() < self.pods)
        {
            actions.push(Action::StartByHostLocal(kind));
            for &view in views.iter().filter(|_| may_call) {
                let requests = [None, self.addresses.first().copied()];
                actions.extend(requests.map(|it| Action::Start(kind, view, it)));
            }
        }
        for &view in views.iter().filter(|_| may_call && !world.pods.is_empty()) {
            actions.push(Action::Call(Trouble::Status, view, None));
            let alive = (0..world.pods.len()).filter(|&number| world.pods[number].is_alive);
            for omitted in alive.map(Some).chain([None]) {
                let verbs = [Trouble::Gc, Trouble::Command, Trouble::Agent];
                actions.extend(verbs.map(|verb| Action::Call(verb, view, omitted)));
                actions.push(Action::AgentAfterGrace(view, omitted));
            }
            let addresses = self.addresses.iter();
            actions.extend(addresses.map(|&address| Action::Release(address, view)));
        }
        for (number, pod) in world.pods.iter().enumerate() {
            if world.calls.iter().any(|it| it.pod() == Some(number)) {
                continue;
            }
            if pod.is_alive {
                actions.extend([Name::Gone, Name::PlainFile].map(|it| Action::Die(number, it)));
                let shows_something = self.has_ports || pod.kind == Kind::Wired;
                let may_set_up = shows_something && !pod.is_set_up && !pod.addresses.is_empty();
                actions.extend(may_set_up.then_some(Action::SetUp(number)));
            }
            if pod.name == Name::Bound {
                actions.extend([Name::Gone, Name::Hung].map(|it| Action::Rename(number, it)));
            }
            actions.extend(may_call.then_some(Action::Repeat(number)));
            if !pod.is_deleted {
                actions.push(Action::DelByHostLocal(number));
                actions.extend(may_call.then_some(Action::Del(number)));
            }
        }
        actions.push(Action::CrashHostLocal);
        actions.extend((!world.has_edit).then_some(Action::EditPerNode));
        match world.disk.unreadable {
            Some(_) => actions.push(Action::MendFile),
            None => actions.extend(
                world
                    .disk
                    .contents
                    .files
                    .keys()
                    .copied()
                    .map(Action::BreakFile),
            ),
        }
        actions.extend(
            self.addresses
                .iter()
                .filter(|_| world.squatted.is_none())
                .map(|&it| Action::Squat(it)),
        );
        actions.extend((!world.is_portmap_broken).then_some(Action::BreakPortmap));
    }
}

impl World {
    pub fn boot_id(&self) -> BootId {
        BootId(self.boot.to_string())
    }

    /// The lowest that nothing remembers, since only the difference matters.
    pub fn new_generation(&self, caller: &Process) -> u64 {
        let is_known = |it: &u64| {
            *it == self.disk.state.generation
                || self
                    .calls
                    .iter()
                    .chain([caller])
                    .any(|call| call.remembers(*it))
        };
        (1..).find(|it| !is_known(it)).unwrap()
    }

    fn writer(&self) -> Option<usize> {
        self.calls
            .iter()
            .position(|it| matches!(it.phase, Phase::Writing(_)))
    }

    pub fn removing_ports_of(&self) -> BTreeSet<String> {
        let owners = self.calls.iter().flat_map(|call| match call.errand() {
            Some(Errand::RemovePorts(owners)) => &owners[..],
            _ => &[],
        });
        owners.map(|owner| owner.container.clone()).collect()
    }

    pub fn ledger(&self, entries: Entries, state: &State) -> Ledger {
        let mut ledger = Ledger {
            entries,
            attachments: state.attachments,
            generation: self.disk.is_readable().then_some(state.generation),
            removing_ports_of: self.removing_ports_of(),
            ..Ledger::default()
        };
        ledger.rotation.remembered = self.disk.remembered.clone();
        ledger
    }

    pub fn note_sights(&mut self, scenario: &Scenario, sights: impl IntoIterator<Item = Sight>) {
        for sight in sights.into_iter().filter(|it| scenario.sights.contains(it)) {
            self.sights |= 1 << sight as u8;
        }
    }

    /// An assumption has failed and done its harm, so there is nothing left to learn.
    fn has_duplicate_of_ours(&self) -> bool {
        let is_doubled =
            |address: &IpAddr| self.pods.iter().filter(|it| it.has(*address)).count() > 1;
        let mut unprotected = self.pods.iter().filter(|it| it.is_unprotected);
        unprotected.any(|pod| pod.addresses.iter().any(is_doubled))
    }

    fn narrow_what_is_owed(&self, scenario: &Scenario, call: &mut Process) {
        if !matches!(call.verb, Verb::Add(..) | Verb::Status | Verb::Gc(_)) {
            return call.owed.clear();
        }
        call.owed
            .retain(|&it| promises::is_owed(scenario, self, it, call.view));
        if let Verb::Gc(listed) = &call.verb {
            let is_listed = |owner| listed.contains(&number_of(owner));
            call.owed.retain(|&address| {
                self.disk.contents.files.contains_key(&address)
                    && !self.disk.owner_of(address).is_some_and(is_listed)
            });
        }
        call.has_had_room &= promises::has_room(scenario, self, call.view);
    }

    fn act(&mut self, scenario: &Scenario, action: Action) {
        let may_mislead = matches!(
            action,
            Action::Kill(_)
                | Action::RmNotes
                | Action::StartByHostLocal(_)
                | Action::CrashHostLocal
        ) || action == Action::Reboot && self.writer().is_some();
        self.has_lost_memory |= scenario.is_sticky && may_mislead;
        match action {
            Action::Start(kind, view, requested) => {
                self.pods.push(Pod::new(kind, self.lowest_inode(), 0));
                self.start_call(scenario, Verb::Add(self.pods.len() - 1, requested), view);
            }
            Action::StartByHostLocal(kind) => {
                self.pods.push(Pod::new(kind, self.lowest_inode(), 0));
                self.add_by_host_local(scenario);
            }
            Action::Repeat(number) => {
                let (inode, pod) = (self.lowest_inode(), &self.pods[number]);
                if !pod.is_alive {
                    self.pods[number] = Pod {
                        ports: pod.ports.clone(),
                        is_cached: pod.is_cached,
                        is_unprotected: pod.is_unprotected,
                        ..Pod::new(Kind::Wired, inode, pod.run + 1)
                    };
                }
                self.start_call(scenario, Verb::Add(number, None), View::Node);
            }
            Action::SetUp(number) => {
                let pod = &mut self.pods[number];
                pod.is_set_up = true;
                if scenario.has_ports {
                    (pod.ports, pod.is_cached) = (pod.addresses.clone(), true);
                }
            }
            Action::Die(number, name) => self.pods[number].die(name),
            Action::Rename(number, name) => self.pods[number].name = name,
            Action::Del(number) => {
                self.tear_down(number);
                self.start_call(scenario, Verb::Del(number), View::Node);
            }
            Action::DelByHostLocal(number) => {
                self.tear_down(number);
                let is_own =
                    |file: &File| matches!(file, File::Lease(it, _) if *it == id_of(number));
                self.disk.state.is_stamped &= !self.disk.contents.files.values().any(is_own);
                self.disk.contents.files.retain(|_, file| !is_own(file));
            }
            Action::CrashHostLocal => {
                if let Some(address) = self.next_for_host_local(scenario, 0) {
                    self.put_file(address, File::Blank);
                }
            }
            Action::Call(trouble, view, omitted) => {
                let pods = self.list(trouble == Trouble::Agent, omitted);
                let graces = self.graces;
                let verb = match trouble {
                    Trouble::Gc => Verb::Gc(pods),
                    Trouble::Command => Verb::GcCommand(pods),
                    Trouble::Agent => Verb::Agent(Asked { pods, graces }),
                    _ => Verb::Status,
                };
                self.start_call(scenario, verb, view);
            }
            Action::AgentAfterGrace(view, omitted) => {
                self.graces += 1;
                self.pods
                    .iter_mut()
                    .for_each(|pod| pod.is_listed = pod.is_alive);
                self.act(scenario, Action::Call(Trouble::Agent, view, omitted));
            }
            Action::Release(address, view) => {
                if let Some(number) = self.disk.owner_of(address).map(number_of) {
                    self.pods[number].is_disowned |= self.pods[number].is_alive;
                }
                self.start_call(scenario, Verb::Release(address), view);
            }
            Action::BreakFile(address) => self.disk.unreadable = Some(address),
            Action::MendFile => self.disk.unreadable = None,
            Action::EditPerNode => self.has_edit = true,
            Action::Step(index) => {
                let mut call = self.calls.remove(index);
                if call.step(scenario, self) {
                    self.calls.insert(index, call);
                }
            }
            Action::Kill(index) => _ = self.calls.remove(index),
            Action::RmLease(address) => {
                if let Some(number) = self.disk.owner_of(address).map(number_of) {
                    self.pods[number].lost_file = true;
                }
                self.disk.contents.files.remove(&address);
                // A GC passes over what changes under it.
                let gcs = self
                    .calls
                    .iter_mut()
                    .filter(|it| matches!(it.verb, Verb::Gc(_)));
                gcs.for_each(|gc| gc.owed.clear());
                self.disk.state.is_stamped = false;
            }
            Action::RmNotes => self.remove_notes(),
            Action::Reboot => self.reboot(),
            Action::Squat(address) => self.squatted = Some(address),
            Action::BreakPortmap => self.is_portmap_broken = true,
        }
    }

    /// A runtime's GC waits for the pods that are starting, but its answer to the agent does not.
    fn list(&mut self, is_for_agent: bool, omitted: Option<usize>) -> Vec<usize> {
        if let Some(number) = omitted {
            self.pods[number].is_disowned = true;
        }
        let is_in_list = |&number: &usize| {
            let pod = &self.pods[number];
            pod.is_alive && (pod.is_listed || !is_for_agent) && Some(number) != omitted
        };
        (0..self.pods.len()).filter(is_in_list).collect()
    }

    /// A call of the runtime's begins by taking the lock, so a GC's list is right when it first reads.
    fn start_call(&mut self, scenario: &Scenario, verb: Verb, view: View) {
        let mut call = Process::new(verb, view, scenario, self);
        self.narrow_what_is_owed(scenario, &mut call);
        if call.errand().is_some() || call.step(scenario, self) {
            self.calls.push(call);
        }
    }

    /// A runtime removes the sandbox of a pod whose first ADD is refused.
    pub fn answer(
        &mut self,
        number: usize,
        answer: &Answer,
        noted_by: Option<View>,
        has_edit: bool,
    ) {
        let pod = &mut self.pods[number];
        match answer {
            Answer::Leased(addresses) => {
                pod.addresses.clone_from(addresses);
                (pod.is_seen_live, pod.is_before_edit) = (false, !has_edit);
                pod.noted_by = noted_by.filter(|_| pod.name == Name::Bound);
            }
            _ if pod.addresses.is_empty() => {
                pod.die(Name::Gone);
                pod.is_deleted = pod.run == 0;
            }
            _ => {}
        }
    }

    fn lowest_inode(&self) -> u64 {
        let is_used = |inode: &u64| self.pods.iter().any(|it| it.is_alive && it.inode == *inode);
        (10..).find(|it| !is_used(it)).unwrap()
    }

    fn tear_down(&mut self, number: usize) {
        let pod = &mut self.pods[number];
        *pod = Pod {
            is_deleted: true,
            ..Pod::new(Kind::Wired, 0, pod.run)
        };
        pod.die(Name::Gone);
    }

    fn next_for_host_local(&self, scenario: &Scenario, set: usize) -> Option<IpAddr> {
        let mut lap = scenario.pool.sets()[set].lap(None);
        lap.find(|it| !self.disk.contents.files.contains_key(it))
    }

    fn put_file(&mut self, address: IpAddr, file: impl FnOnce(FileId) -> File) {
        let id = FileId {
            modified: 100,
            ..FileId::default()
        };
        self.disk.contents.files.insert(address, file(id));
        self.disk.state.is_stamped = false;
    }

    fn add_by_host_local(&mut self, scenario: &Scenario) {
        let number = self.pods.len() - 1;
        let sets = 0..scenario.pool.sets().len();
        let Some(addresses) = sets
            .map(|it| self.next_for_host_local(scenario, it))
            .collect::<Option<Vec<_>>>()
        else {
            return self.tear_down(number);
        };
        for &address in &addresses {
            self.put_file(address, |id| File::Lease(id_of(number), id));
            // It knows nothing of holds, and the note that held the address gives way to its file.
            let earlier = self
                .pods
                .iter_mut()
                .filter(|it| it.has(address) || it.ports.contains(&address));
            earlier.for_each(|pod| pod.noted_by = None);
        }
        self.pods[number].addresses = addresses;
    }

    fn remove_notes(&mut self) {
        self.disk.contents.notes.clear();
        self.disk.state = Default::default();
        self.disk.remembered = Default::default();
        self.pods.iter_mut().for_each(|pod| pod.noted_by = None);
        for call in &mut self.calls {
            if let Phase::Writing(locked) = &mut call.phase {
                locked.state = None;
            }
        }
    }

    fn reboot(&mut self) {
        self.boot += 1;
        self.calls.clear();
        self.ages = Ages::default();
        self.squatted = None;
        for pod in &mut self.pods {
            pod.die(Name::Gone);
            pod.ports.clear();
        }
    }
}
