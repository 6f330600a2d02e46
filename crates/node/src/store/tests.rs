//! The shortcut decides as a whole read would, on real stores with seeded random histories.

use std::fs;
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::cni::{AttachmentId, Pod};
use crate::facts::{Ledger, Observation, Survey};
use crate::pool::{Pool, RangeSpec};
use crate::rules::{self, Answer, Occasion, Plan, Reclaim, Request, Terms};

const SURVEY: u64 = 1;

struct Run {
    rng: Rng,
    location: Location,
    pool: Pool,
    reuse_delay: Duration,
    max_leases: Option<NonZeroUsize>,
    is_sticky: bool,
    /// How many calls the shortcut decided, and how many it left to a whole read.
    decided: [usize; 2],
}

impl Run {
    fn address(&mut self) -> IpAddr {
        let set = self.rng.choice(self.pool.sets()).unwrap();
        self.rng.choice(Vec::from_iter(set.lap(None))).unwrap()
    }

    fn owner(&mut self) -> AttachmentId {
        let ifname = if self.rng.u8(..6) == 0 {
            "net1"
        } else {
            "eth0"
        };
        AttachmentId::new(&format!("c{}", self.rng.u8(..7)), ifname).unwrap()
    }

    /// On a node where nothing is up, and everything has been looked at.
    fn plan(&self, store: &Store, ledger: &Ledger, occasion: Occasion<'_>) -> Plan {
        let survey = Survey {
            saw_all_processes: true,
            saw_all_links: true,
            ..Survey::default()
        };
        let observation = Observation {
            // The two plans are made at different moments.
            caller: Caller {
                now: Default::default(),
                ..store.caller(true)
            },
            before: Some(ledger.clone()),
            survey: Some(survey.into()),
            ..Observation::default()
        };
        let terms = Terms {
            pool: &self.pool,
            reclaim: Reclaim::Auto,
            max_leases: self.max_leases,
            is_sticky: self.is_sticky,
            takes_back: self.is_sticky,
        };
        rules::plan(ledger, &observation, terms, occasion)
    }

    fn call(&mut self, occasion: Occasion<'_>) {
        let request = match occasion {
            Occasion::Add(request) => Some(request),
            _ => None,
        };
        let wanted = &Wanted {
            wish: podlease_core::shortcut::Wish {
                pool: &self.pool,
                requested: request.map_or(Vec::new(), |request| request.by_set(&self.pool).0),
                returning: request.and_then(Request::pod_key),
                leased_elsewhere: &Default::default(),
            },
            reuse_delay: self.reuse_delay,
            is_sticky: self.is_sticky,
            surveys: &[SURVEY],
        };
        // The child that another test forks has a copy of the last lock, until it closes that.
        let mut store = Store::open(&self.location, Role::Plugin, Duration::from_secs(60)).unwrap();
        let caller = store.caller(true);
        let part = match occasion {
            Occasion::Del(owner) => store.read_part_of(owner, &caller),
            Occasion::Add(request) => store.read_part(Some(&request.owner), wanted, &caller),
            _ => store.read_part(None, wanted, &caller),
        };
        let quick = part.map(|part| self.plan(&store, &part, occasion));
        let quick = quick.filter(|plan| !matches!(plan.answer, Answer::Need(_)));
        self.decided[usize::from(quick.is_none())] += 1;

        // After the shortcut, the whole read is a reader's, so that it mends nothing for later calls.
        store.role = if quick.is_some() {
            Role::Reader
        } else {
            Role::Plugin
        };
        let entries = store.read_entries(&caller).unwrap();
        store.role = Role::Plugin;
        let ledger = store.ledger(entries, Some(wanted));
        let whole = self.plan(&store, &ledger, occasion);
        if let Some(quick) = &quick {
            assert_eq!(
                (&quick.answer, &quick.cursors),
                (&whole.answer, &whole.cursors)
            );
            // A survey also ends others' holds, which the shortcut leaves for later.
            let is_ended_hold = |it: &&rules::Change| {
                it.event
                    .as_ref()
                    .is_some_and(|it| it.reason.starts_with("no lease file"))
            };
            let (ended, own): (Vec<_>, Vec<_>) = whole.changes.iter().partition(is_ended_hold);
            // It also notes other pods' addresses, before the caller's own.
            let in_short = |change: &rules::Change| {
                let is_memory = |it: &&rules::Write| matches!(it, rules::Write::Remember(_));
                let (mut memories, rest): (Vec<_>, Vec<_>) =
                    change.writes.iter().partition(is_memory);
                format!("{rest:?} {:?} {:?}", memories.pop(), change.event)
            };
            let own = Vec::from_iter(own.into_iter().map(in_short));
            assert_eq!(Vec::from_iter(quick.changes.iter().map(in_short)), own);
            assert!(quick.attachments == whole.attachments || !ended.is_empty());
        }
        let plan = quick.unwrap_or(whole);
        assert!(store.apply(&plan).first_failure.is_none());
        if plan.settles_survey {
            store.note_survey(SURVEY, &plan);
        }
        store.note_pool(self.pool.spec());
        assert_eq!(store.close().warning, None);
    }

    fn step(&mut self) {
        let (owner, address) = (self.owner(), self.address());
        let file = lease_dir(&self.location).join(address.to_string());
        let plant =
            |content: &str| _ = fs::File::create_new(&file).and_then(|_| fs::write(&file, content));
        match self.rng.u8(..100) {
            ..45 => {
                let addresses = Vec::from_iter((self.rng.u8(..5) == 0).then_some(address));
                self.call(Occasion::Add(&Request {
                    claim: None,
                    recorder: None,
                    pod: (owner.container != "c0").then(|| Pod {
                        namespace: "shop".to_owned(),
                        name: owner.container.clone(),
                        uid: String::new(),
                    }),
                    owner,
                    starter: crate::cni::Starter::Kubelet,
                    sandbox: None,
                    addresses,
                }));
            }
            45..85 => self.call(Occasion::Del(&owner)),
            85..92 => self.call(Occasion::Status),
            92..95 => _ = fs::remove_file(&file),
            95..97 => plant(&owner.lease_content()),
            97 => plant(&owner.container),
            98 => plant(""),
            99.. => _ = fs::remove_dir_all(notes_dir(&self.location)),
        }
    }
}

#[test]
fn the_shortcut_decides_as_a_whole_read_would() {
    let mut decided = [0; 2];
    for seed in 0..24 {
        println!("seed {seed}");
        let scratch = tempfile::tempdir().unwrap();
        let subnets = ["203.0.113.0/29", "2001:db8:a::/125"]
            .into_iter()
            .take(1 + seed % 2);
        let set = |subnet: &str| vec![RangeSpec::from(subnet.parse::<ipnet::IpNet>().unwrap())];
        let spec = PoolSpec {
            sets: subnets.map(set).collect(),
            ..PoolSpec::default()
        };
        let mut run = Run {
            rng: Rng::with_seed(seed as u64),
            location: Location {
                data_dir: scratch.path().into(),
                network: "pods".to_owned(),
            },
            pool: Pool::new(spec).unwrap(),
            reuse_delay: Duration::from_secs(if seed % 3 == 0 { 0 } else { 3600 }),
            max_leases: NonZeroUsize::new(if seed % 4 == 3 { 3 } else { 0 }),
            is_sticky: seed % 5 < 2,
            decided,
        };
        (0..300).for_each(|_| run.step());
        decided = run.decided;
    }
    assert!(decided[0] > 3000 && decided[1] > 500, "{decided:?}");
}
