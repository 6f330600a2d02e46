//! The rules, case by case. tests/model checks how they work together.

mod add;
mod claims;
mod forecast;
mod free;
mod holds;
mod in_use;
mod keep;
mod leftovers;
mod looking;
mod presence;
mod reconcile;
mod restore;
mod sandboxes;
mod shares;
mod sticky;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::num::NonZeroUsize;

use super::presence::Why;
use super::*;
use crate::cni::{AttachmentId, Pod, Starter};
use crate::facts::*;
use crate::pool::{Division, Gateway, Pool, PoolSpec, RangeSpec};

const HERE: Recorder = Recorder {
    pids: 1,
    network: 1,
    network_id: Some(1),
};
const DIRECTORY: Directory = Directory::Born(1, 2, 3);
const PARENT: Directory = Directory::Born(1, 1, 1);
const ELSEWHERE: Directory = Directory::Born(9, 9, 9);
const MOUNTS: Option<MountNamespace> = Some(MountNamespace::Id(1));
const NOW: u64 = 5_000;

fn ip(host: u8) -> IpAddr {
    [10, 0, 0, host].into()
}

/// Each container is named for the host number of its first address.
fn id(host: u8) -> AttachmentId {
    AttachmentId::new(&host.to_string(), "eth0").unwrap()
}

fn boot(name: &str) -> Option<BootId> {
    Some(BootId(name.to_owned()))
}

fn file(millis: u64) -> FileId {
    FileId {
        modified: millis * 1_000_000,
        ..FileId::default()
    }
}

fn pod(namespace: &str, name: &str) -> Pod {
    Pod {
        namespace: namespace.to_owned(),
        name: name.to_owned(),
        uid: String::new(),
    }
}

fn broken() -> OsError {
    nix::errno::Errno::EIO.into()
}

fn sandbox(host: u8) -> Sandbox {
    let inode = 100 + u64::from(host);
    Sandbox {
        path: format!("/run/netns/{host}"),
        identity: Identity {
            inode,
            id: Some(inode),
            born: None,
        },
        mounts: MOUNTS,
        directory: Some(DIRECTORY),
        parent: Some(PARENT),
        recorder: Some(HERE),
    }
}

/// A bound namespace, with these addresses on an interface that is connected to the node.
fn namespace(host: u8, up: &[u8]) -> Namespace {
    let address = |&host: &u8| Address {
        ip: ip(host),
        is_connected: true,
    };
    Namespace {
        sandbox: Some(sandbox(host)),
        has_name: true,
        nsid: None,
        is_connected: !up.is_empty(),
        addresses: Some(up.iter().map(address).collect()),
    }
}

/// One that is connected to nothing, with these addresses up.
fn island(host: u8, has_name: bool, up: &[u8]) -> Namespace {
    let mut island = namespace(host, up);
    (island.has_name, island.is_connected) = (has_name, false);
    island
        .addresses
        .iter_mut()
        .flatten()
        .for_each(|it| it.is_connected = false);
    island
}

fn far_end(up: &[u8]) -> Namespace {
    Namespace {
        sandbox: None,
        has_name: false,
        nsid: Some(0),
        ..namespace(0, up)
    }
}

fn closed() -> Namespace {
    Namespace {
        addresses: None,
        ..namespace(99, &[])
    }
}

/// A store and a node, as a privileged call of the runtime finds them.
#[derive(Clone)]
struct Case {
    contents: Contents,
    /// The first and last host of each range set.
    sets: Vec<(u8, u8)>,
    divisions: Vec<Division>,
    space: Option<podlease_report::AddressSpace>,
    reclaim: Reclaim,
    max_leases: usize,
    is_sticky: bool,
    rotation: Rotation,
    observation: Observation,
    survey: Option<Survey>,
}

impl Case {
    /// Hosts 2 to `last`, all free.
    fn up_to(last: u8) -> Self {
        let caller = Caller {
            is_runtime: true,
            boot: boot("now"),
            may_share_filesystem: false,
            expects_cache: false,
            now: Time::from_millis(NOW),
        };
        Self {
            contents: Contents::default(),
            sets: vec![(2, last)],
            divisions: Vec::new(),
            space: None,
            reclaim: Reclaim::Auto,
            max_leases: 0,
            is_sticky: false,
            rotation: Rotation::default(),
            observation: Observation {
                caller,
                surveys_made: 1,
                ..Observation::default()
            },
            survey: Some(Survey {
                recorder: Some(HERE),
                mounts: MOUNTS,
                saw_all_processes: true,
                saw_all_links: true,
                ..Survey::default()
            }),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// An attachment that podlease leased these to, and whose sandbox has gone.
    fn dead(mut self, hosts: &[u8]) -> Self {
        let noted = |&host: &u8| NotedAddress {
            address: ip(host),
            file: Some(file(1)),
        };
        let (first, noted) = (hosts[0], hosts.iter().map(noted).collect());
        let record = Record {
            boot: boot("now"),
            sandbox: Some(sandbox(first)),
            ..Record::new(Holder::Attachment(id(first)), noted, Time::from_millis(1))
        };
        for &host in hosts {
            self.contents
                .files
                .insert(ip(host), File::Lease(id(first), file(1)));
            self.contents
                .notes
                .insert(Name::Address(ip(host)), Note::Other);
        }
        self.note(record).with(|it| *it.at(first) = gone())
    }

    fn live(self, hosts: &[u8]) -> Self {
        self.dead(hosts).running(hosts[0], &[])
    }

    /// One whose directory this caller does not see.
    fn unseen(self, hosts: &[u8]) -> Self {
        self.dead(hosts)
            .with(|it| it.at(hosts[0]).directory = Some(ELSEWHERE))
    }

    fn by_host_local(mut self, host: u8) -> Self {
        self.contents
            .files
            .insert(ip(host), File::Lease(id(host), file(1)));
        self
    }

    fn running(mut self, host: u8, up: &[u8]) -> Self {
        *self.at(host) = AtPath {
            namespaces: vec![sandbox(host).identity],
            ..AtPath::default()
        };
        self.finding(namespace(host, up))
    }

    fn finding(mut self, namespace: Namespace) -> Self {
        self.surveyed().namespaces.push(namespace);
        self
    }

    fn removed(mut self, host: u8) -> Self {
        self.contents.files.remove(&ip(host));
        self
    }

    /// So many more attachments like that of `host`, each with one address outside the pool.
    fn copied(self, host: u8, count: u16) -> Self {
        (0..count).fold(self, |mut case, number| {
            let [high, low] = number.to_be_bytes();
            let owner = AttachmentId::new(&format!("c{number}"), "eth0").unwrap();
            let (address, mut record) = ([10, 1, high, low].into(), case.record(host).clone());
            let files = &mut case.contents.files;
            if files.contains_key(&ip(host)) {
                files.insert(address, File::Lease(owner.clone(), file(1)));
            }
            (record.holder, record.noted[0].address) = (Holder::Attachment(owner), address);
            case.note(record)
        })
    }

    fn cached(self, host: u8, cached: impl Into<Cached>) -> Self {
        self.with(|case| _ = case.observation.cache.insert(id(host), cached.into()))
    }

    fn with_ports(mut self, host: u8, host_ports: HostPorts) -> Self {
        self.observation.cache.insert(
            id(host),
            Cached {
                host_ports,
                ..Cached::default()
            },
        );
        self
    }

    fn beside(mut self, name: &str, hosts: &[u8]) -> Self {
        let (name, lease_dir) = (name.to_owned(), None);
        let (neighbour, leases) = (Neighbour { name, lease_dir }, hosts.iter().copied().map(ip));
        self.observation.neighbours.add(neighbour, leases);
        self
    }

    fn unsurveyed(mut self) -> Self {
        (self.survey, self.observation.surveys_made) = (None, 0);
        self
    }

    fn note(mut self, record: Record) -> Self {
        self.contents
            .notes
            .insert(record.name().unwrap(), Note::Record(record.into()));
        self
    }

    fn record(&mut self, host: u8) -> &mut Record {
        let notes = &mut self.contents.notes;
        let names = [Name::of(&id(host)), Name::Address(ip(host))];
        let name = names.into_iter().find(|it| notes.contains_key(it)).unwrap();
        match notes.get_mut(&name) {
            Some(Note::Record(record)) => record,
            other => panic!("{other:?}"),
        }
    }

    fn noted(&mut self, host: u8) -> &mut Sandbox {
        self.record(host).sandbox.as_mut().unwrap()
    }

    fn at(&mut self, host: u8) -> &mut AtPath {
        let found = self.observation.paths.entry(sandbox(host).path);
        found.or_insert(Ok(gone())).as_mut().unwrap()
    }

    fn surveyed(&mut self) -> &mut Survey {
        self.survey.as_mut().unwrap()
    }

    fn pool(&self) -> Pool {
        let subnet = "10.0.0.0/16".parse().unwrap();
        let range = |&(first, last): &(u8, u8)| {
            vec![RangeSpec {
                subnet,
                start: Some(ip(first)),
                end: Some(ip(last)),
                gateway: Gateway::DEFAULT,
            }]
        };
        let sets = self.sets.iter().map(range).collect();
        Pool::new(PoolSpec {
            sets,
            divisions: self.divisions.clone(),
            space: self.space.clone(),
            ..PoolSpec::default()
        })
        .unwrap()
    }

    fn ledger(&self) -> Ledger {
        let (entries, _) = super::reconcile(self.contents.clone(), &self.observation.caller);
        Ledger {
            attachments: BTreeSet::from_iter(entries.values().filter_map(Entry::owner)).len(),
            entries,
            rotation: self.rotation.clone(),
            generation: Some(1),
            ..Ledger::default()
        }
    }

    fn observed(&self, before: Option<Ledger>) -> Observation {
        Observation {
            before,
            survey: self.survey.clone().map(Into::into),
            ..self.observation.clone()
        }
    }

    fn terms<'a>(&self, pool: &'a Pool) -> Terms<'a> {
        Terms {
            pool,
            reclaim: self.reclaim,
            max_leases: NonZeroUsize::new(self.max_leases),
            is_sticky: self.is_sticky,
            takes_back: self.is_sticky,
        }
    }

    fn plan_with(&self, before: Option<Ledger>, now: &Ledger, occasion: Occasion<'_>) -> Plan {
        let pool = self.pool();
        plan(now, &self.observed(before), self.terms(&pool), occasion)
    }

    fn plan(&self, occasion: Occasion<'_>) -> Plan {
        self.plan_with(Some(self.ledger()), &self.ledger(), occasion)
    }

    /// The verdict on a host, before any hold is settled.
    fn verdict(&self, host: u8) -> Verdict {
        let (ledger, pool) = (self.ledger(), self.pool());
        let observation = self.observed(Some(ledger.clone()));
        let draft = Draft::of(&ledger, &observation, self.terms(&pool), Occasion::Look);
        draft.entries[&ip(host)].verdict.clone()
    }

    /// The store as `plan` leaves it.
    fn after(mut self, plan: &Plan) -> Self {
        let Contents { files, notes } = &mut self.contents;
        for write in writes(plan) {
            match write {
                Write::CreateLease(address, owner) | Write::RenewLease(address, owner) => {
                    files.insert(address, File::Lease(owner, FileId::default()));
                }
                Write::RemoveLease(address) => _ = files.remove(&address),
                Write::SaveNote(it) => _ = notes.insert(it.name().unwrap(), Note::Record(it)),
                Write::Link(it, _) | Write::AskForSurvey(it) => {
                    _ = notes.insert(Name::Address(it), Note::Other)
                }
                Write::RemoveNote(name) => _ = notes.remove(&name),
                Write::Remember(news) => _ = self.rotation.remembered.note(&news),
                Write::Tombstone(..) => {}
            }
        }
        self
    }

    /// The store once this survey has settled its holds.
    fn settled(self) -> Self {
        let plan = self.plan(Occasion::Look);
        self.after(&plan)
    }

    /// The same store, on a node where all pods have gone since.
    fn emptied(mut self) -> Self {
        self.survey = Self::up_to(2).survey;
        self.observation
            .paths
            .values_mut()
            .for_each(|it| *it = Ok(gone()));
        self
    }
}

fn gone() -> AtPath {
    AtPath {
        directory: Some(DIRECTORY),
        mounts: MOUNTS,
        ..AtPath::default()
    }
}

fn writes(plan: &Plan) -> Vec<Write> {
    plan.changes
        .iter()
        .flat_map(|it| it.writes.clone())
        .collect()
}

fn hosts<'a>(addresses: impl IntoIterator<Item = &'a IpAddr>) -> Vec<u8> {
    let host = |address: &IpAddr| match address {
        IpAddr::V4(v4) => v4.octets()[3],
        IpAddr::V6(_) => unreachable!(),
    };
    addresses.into_iter().map(host).collect()
}

/// The action, hosts and reason of each event.
fn story(changes: &[Change]) -> Vec<String> {
    let events = changes.iter().filter_map(|it| it.event.as_ref());
    events
        .map(|it| format!("{:?} {:?} {}", it.action, hosts(&it.addresses), it.reason))
        .collect()
}

/// Asserts each row, and names the one that fails.
#[track_caller]
fn assert_rows<T: PartialEq + std::fmt::Debug, const N: usize>(
    decide: impl Fn(&Case) -> T,
    rows: [(&str, Case, T); N],
) {
    for (name, case, expected) in rows {
        assert_eq!(decide(&case), expected, "{name}");
    }
}
