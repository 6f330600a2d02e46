//! A node's leases, under the real rules. A call's writes are one step, since `check` tries the kills
//! between them. No sandbox shows its address, as under DPDK, so only the protocol protects it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::rc::Rc;

use podlease_core::claims::Claimant;
use podlease_report::AddressSpace;

use super::names::{self, DIRECTORY, HERE, MOUNTS, NETWORK, PODS, ip, pod_of};
use super::shared::{Shared, once_for};
use crate::cni::{AttachmentId, Starter};
use crate::facts::{
    AtPath, Attachment, Caller, Contents, Entries, Entry, File, FileId, Ledger, Name, Namespace,
    Nonce, Note, Observation, Record, Survey,
};
use crate::pool::{Division, Pool, PoolSpec, RangeSpec, Span};
use crate::rules::{
    self, Answer, Change, Judged, Occasion, Plan, Reclaim, Request, State, Terms, Write,
};

/// The addresses from which one node leases.
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub struct Range {
    pub first: usize,
    pub last: usize,
    /// Under `perNode`, the last address of the range that is divided.
    pub share_of: Option<usize>,
}

impl Range {
    pub fn addresses(self) -> std::ops::RangeInclusive<usize> {
        self.first..=self.last
    }

    pub fn divisions(self) -> Vec<Division> {
        Vec::from_iter(self.share_of.map(|last| Division {
            range: Span::new(ip(0), ip(last)).unwrap(),
            cluster: "10.244.0.0/16".parse().unwrap(),
        }))
    }

    /// A share is narrowed by what an ADD has found it cannot have.
    fn pool(self, avoided: &BTreeSet<IpAddr>) -> Pool {
        let range = RangeSpec {
            start: Some(ip(self.first)),
            end: Some(ip(self.last)),
            ..RangeSpec::from("10.0.0.0/24".parse::<ipnet::IpNet>().unwrap())
        };
        let avoided = avoided.iter().filter(|_| self.share_of.is_some());
        let spec = PoolSpec {
            sets: vec![vec![range]],
            exclude: Vec::from_iter(avoided.filter_map(|&address| Span::new(address, address))),
            divisions: self.divisions(),
            space: Some(AddressSpace::of_network(NETWORK)),
        };
        Pool::new(spec).unwrap()
    }
}

#[derive(Hash)]
pub enum Job<'a> {
    Add(
        &'a Shared<Claimant>,
        &'a [IpAddr],
        Range,
        &'a BTreeSet<IpAddr>,
    ),
    Del(usize),
    Gc,
    Return(&'a BTreeMap<AttachmentId, Nonce>),
    Restore(&'a [Shared<Attachment>]),
    Look,
}

pub struct Done {
    pub contents: Shared<Contents>,
    pub answer: Answer,
    pub tombstones: [Option<Nonce>; PODS],
    pub entries: BTreeMap<IpAddr, Judged>,
    pub has_freed: bool,
}

/// All that the rules see of a node.
#[derive(Clone, Debug, Hash, PartialEq)]
pub struct Store {
    pub contents: Shared<Contents>,
    pub boot: u8,
    /// A bit for each sandbox that exists.
    pub sandboxes: u16,
}

impl Store {
    pub fn plan(&self, job: Job<'_>) -> Rc<Done> {
        once_for((self, &job), || Rc::new(self.plan_afresh(&job)))
    }

    pub fn record_of(&self, owner: &AttachmentId) -> Option<&Record> {
        match self.contents.notes.get(&Name::of(owner))? {
            Note::Record(record) => Some(record),
            _ => None,
        }
    }

    pub fn lessee_of(&self, address: usize) -> Option<usize> {
        match self.contents.files.get(&ip(address))? {
            File::Lease(owner, _) => Some(pod_of(owner)),
            _ => None,
        }
    }

    /// A lease whose note was lost is like one of host-local's, and stays until its DEL or a GC.
    pub fn noted_lessee_of(&self, address: usize) -> Option<usize> {
        let is_noted = |&pod: &usize| {
            (self.record_of(&names::owner(pod))).is_some_and(|record| record.claim.is_some())
        };
        self.lessee_of(address).filter(is_noted)
    }

    pub fn change(&mut self, change: impl FnOnce(&mut Contents)) {
        let mut contents = Contents::clone(&self.contents);
        change(&mut contents);
        self.contents = contents.into();
    }

    /// As `Snapshot::dead_among` judges a lease that only a claim remembers.
    pub fn proves_dead(&self, lost: &Shared<Attachment>) -> bool {
        once_for((self.boot, self.sandboxes, lost), || {
            let entry = Entry::of(Attachment::clone(lost).into(), Some(FileId::default()));
            let entries = (lost.addresses.iter()).map(|&address| (address, entry.clone()));
            let plan = self.ask(entries.collect(), &Pool::default(), Occasion::Look);
            (plan.left.values()).all(|judged| judged.verdict.state() == State::Stale)
        })
    }

    fn plan_afresh(&self, job: &Job<'_>) -> Done {
        let mut contents = Contents::clone(&self.contents);
        let (entries, repairs) = rules::reconcile(contents.clone(), &self.caller());
        let no_pool = Pool::default();
        let plan = match *job {
            Job::Add(claimant, addresses, range, avoided) => {
                let request = Request {
                    owner: claimant.owner.clone(),
                    pod: claimant.pod.clone(),
                    starter: Starter::Kubelet,
                    sandbox: claimant.evidence.sandbox.clone(),
                    recorder: None,
                    addresses: addresses.to_vec(),
                    claim: Some(claimant.note.clone()),
                };
                self.ask(entries, &range.pool(avoided), Occasion::Add(&request))
            }
            Job::Del(pod) => self.ask(entries, &no_pool, Occasion::Del(&names::owner(pod))),
            Job::Gc => self.ask(entries, &no_pool, Occasion::Gc(None)),
            Job::Return(ended) => self.ask(entries, &no_pool, Occasion::Return(ended)),
            Job::Restore(lost) => {
                let lost = Vec::from_iter(lost.iter().map(|lease| Attachment::clone(lease)));
                self.ask(entries, &no_pool, Occasion::Restore(&lost))
            }
            Job::Look => self.ask(entries, &no_pool, Occasion::Look),
        };
        assert!(!matches!(plan.answer, Answer::Need(_)), "{:?}", plan.answer);
        let mut tombstones = [None; PODS];
        for change in repairs.into_iter().chain(plan.changes) {
            apply(change, &mut contents, &mut tombstones);
        }
        Done {
            contents: contents.into(),
            answer: plan.answer,
            tombstones,
            entries: plan.left,
            has_freed: !plan.freed.is_empty(),
        }
    }

    fn caller(&self) -> Caller {
        Caller {
            is_runtime: true,
            boot: Some(names::boot_id(self.boot)),
            ..Caller::default()
        }
    }

    /// The caller has read the whole ledger and surveyed the node.
    fn ask(&self, entries: Entries, pool: &Pool, occasion: Occasion<'_>) -> Plan {
        let living = (0..16).filter(|number| self.sandboxes & (1 << number) != 0);
        let living = Vec::from_iter(living.map(names::sandbox));
        let at_path = |path: &String| AtPath {
            namespaces: (living.iter().filter(|found| found.path == *path))
                .map(|found| found.identity)
                .collect(),
            directory: DIRECTORY,
            mounts: MOUNTS,
            ..AtPath::default()
        };
        let noted = (entries.values()).filter_map(|entry| entry.attachment()?.sandbox.as_ref());
        let paths = noted.map(|noted| (noted.path.clone(), Ok(at_path(&noted.path))));
        let namespaces = living.iter().map(|sandbox| Namespace {
            sandbox: Some(sandbox.clone()),
            has_name: true,
            nsid: None,
            is_connected: false,
            addresses: Some(Vec::new()),
        });
        let survey = Survey {
            recorder: Some(HERE),
            mounts: MOUNTS,
            namespaces: namespaces.collect(),
            saw_all_processes: true,
            saw_all_links: true,
            ..Survey::default()
        };
        let ledger = Ledger {
            attachments: BTreeSet::from_iter(entries.values().filter_map(Entry::owner)).len(),
            entries: entries.clone(),
            generation: Some(1),
            ..Ledger::default()
        };
        let observation = Observation {
            caller: self.caller(),
            before: Some(ledger.clone()),
            paths: paths.collect(),
            survey: Some(survey.into()),
            surveys_made: u8::MAX,
            ..Observation::default()
        };
        let terms = Terms {
            pool,
            reclaim: Reclaim::Auto,
            max_leases: None,
            is_sticky: false,
            takes_back: false,
        };
        rules::plan(&ledger, &observation, terms, occasion)
    }
}

fn apply(change: Change, contents: &mut Contents, tombstones: &mut [Option<Nonce>; PODS]) {
    let Contents { files, notes } = contents;
    for write in change.writes {
        match write {
            Write::CreateLease(address, owner) | Write::RenewLease(address, owner) => {
                files.insert(address, File::Lease(owner, FileId::default()));
            }
            Write::RemoveLease(address) => _ = files.remove(&address),
            Write::SaveNote(record) => {
                notes.insert(record.name().unwrap(), Note::Record(record));
            }
            Write::Link(address, _) => _ = notes.insert(Name::Address(address), Note::Other),
            Write::RemoveNote(name) => _ = notes.remove(&name),
            Write::Tombstone(owner, nonce) => {
                let latest = &mut tombstones[pod_of(&owner)];
                *latest = Some(nonce).max(*latest);
            }
            Write::AskForSurvey(_) | Write::Remember(_) => {}
        }
    }
}
