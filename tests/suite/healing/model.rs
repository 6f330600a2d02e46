//! Seeded runs of everything that happens to a node, checked after each step against a model of
//! who is alive and of what podlease is in a position to know.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;

use super::{FIVE, FULL, Scene};
use crate::support::{Plugin, Pod, Reply, needs};

/// What the notes can say of a lease.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Evidence {
    Nothing,
    SeenInBoot(u32),
    Namespace,
}

struct Holder {
    /// `None` once its namespace is gone.
    pod: Option<Pod>,
    address: String,
    shows_address: bool,
    has_file: bool,
    evidence: Evidence,
}

impl Holder {
    /// Alive, with something left by which to know it.
    fn is_protected(&self) -> bool {
        self.pod.is_some()
            && (self.has_file || self.shows_address || self.evidence == Evidence::Namespace)
    }

    fn is_provably_dead(&self, boot: u32) -> bool {
        self.pod.is_none()
            && match self.evidence {
                Evidence::Nothing => false,
                Evidence::SeenInBoot(then) => then < boot,
                Evidence::Namespace => true,
            }
    }
}

struct Run {
    scene: Scene,
    rng: Rng,
    boot: u32,
    holders: BTreeMap<String, Holder>,
    refusals: usize,
    reclaims: usize,
}

impl Run {
    /// Promise 2: an address must be had if nobody is on it and no lease that may be live is.
    fn owes_an_address(&self) -> bool {
        let blocks = |holder: &Holder| {
            holder.pod.is_some() || holder.has_file && !holder.is_provably_dead(self.boot)
        };
        FIVE.iter().any(|&address| {
            !self
                .holders
                .values()
                .any(|holder| holder.address == address && blocks(holder))
        })
    }

    fn podlease_was_called(&mut self, reply: &Reply) {
        self.reclaims += reply.stderr.matches("reclaimed").count();
        for holder in self
            .holders
            .values_mut()
            .filter(|holder| holder.has_file && holder.evidence == Evidence::Nothing)
        {
            holder.evidence = Evidence::SeenInBoot(self.boot);
        }
    }

    fn add(&mut self, id: String, plugin: Plugin) {
        let (pod, mut call) = self.scene.add(&id);
        let names_netns = self.rng.u8(..5) > 0;
        if !names_netns {
            call = call.netns("dummy");
        }
        let reply = call.by(plugin).run();
        if plugin == Plugin::Podlease {
            assert!(
                reply.succeeded() || !self.owes_an_address(),
                "promise 2: {reply:?}"
            );
            self.podlease_was_called(&reply);
        }
        if !reply.succeeded() {
            reply.fails_with(FULL);
            self.refusals += 1;
            return pod.delete();
        }

        let address = reply.address();
        for (other, holder) in self
            .holders
            .iter_mut()
            .filter(|(_, holder)| holder.address == address)
        {
            assert!(
                plugin == Plugin::HostLocal || !holder.is_protected(),
                "promise 1: {other} has {address}"
            );
            (holder.has_file, holder.evidence) = (false, Evidence::Nothing);
        }
        let shows_address = self.rng.u8(..3) > 0;
        if shows_address {
            pod.add_address("lo", &address);
        }
        let evidence = match plugin {
            Plugin::HostLocal => Evidence::Nothing,
            _ if names_netns => Evidence::Namespace,
            _ => Evidence::SeenInBoot(self.boot),
        };
        self.holders.insert(
            id,
            Holder {
                pod: Some(pod),
                address,
                shows_address,
                has_file: true,
                evidence,
            },
        );
    }

    fn step(&mut self, number: usize) {
        let plugin = if self.rng.u8(..4) == 0 {
            Plugin::HostLocal
        } else {
            Plugin::Podlease
        };
        let someone = self.rng.choice(self.holders.keys()).cloned();
        let action = self.rng.u8(..100);
        println!("step {number}: action {action}, {plugin:?}, {someone:?}");
        match (action, someone) {
            (..48, _) | (_, None) => self.add(format!("c{number}"), plugin),
            (48..62, Some(id)) => {
                self.holders
                    .remove(&id)
                    .and_then(|holder| holder.pod)
                    .inspect(|pod| pod.delete());
                let reply = self.scene.net.del(&id).by(plugin).run();
                reply.ok();
                assert!(
                    !self
                        .scene
                        .net
                        .leases()
                        .values()
                        .any(|lease| lease.starts_with(&format!("{id}\r")))
                );
            }
            (62..78, Some(id)) => {
                _ = self
                    .holders
                    .get_mut(&id)
                    .unwrap()
                    .pod
                    .take()
                    .inspect(Pod::delete)
            }
            (78..82, _) => {
                let alive = self
                    .holders
                    .iter()
                    .filter(|(_, holder)| holder.pod.is_some());
                let reply = self
                    .scene
                    .net
                    .gc(&Vec::from_iter(alive.map(|(id, _)| id.as_str())))
                    .run();
                reply.ok();
                self.podlease_was_called(&reply);
            }
            (82..86, _) => {
                self.scene.node.reboot();
                self.boot += 1;
                self.holders
                    .values_mut()
                    .for_each(|holder| holder.pod = None);
            }
            (86..94, Some(id)) => {
                let holder = self.holders.get_mut(&id).unwrap();
                if std::mem::take(&mut holder.has_file) {
                    self.scene.remove_lease(&holder.address);
                }
            }
            (94.., _) => {
                let (notes, leases) = (action < 98, action >= 96);
                for (_, dir) in [
                    (notes, self.scene.net.notes_dir()),
                    (leases, self.scene.net.lease_dir()),
                ]
                .into_iter()
                .filter(|&(goes, _)| goes)
                {
                    let _ = fs::remove_dir_all(dir);
                }
                for holder in self.holders.values_mut() {
                    holder.has_file &= !leases;
                    holder.evidence = if notes {
                        Evidence::Nothing
                    } else {
                        holder.evidence
                    };
                }
            }
        }
    }

    fn check_files(&mut self) {
        let mut leases = self.scene.net.leases();
        for (id, holder) in self
            .holders
            .iter_mut()
            .filter(|(_, holder)| holder.has_file)
        {
            let lease = leases.remove(&holder.address);
            holder.has_file = lease.is_some();
            assert!(
                holder.has_file || holder.pod.is_none(),
                "promise 1: {id} lost its lease"
            );
            assert!(lease.is_none_or(|lease| lease == format!("{id}\r\neth0")));
        }
        assert!(leases.is_empty(), "leases of nobody: {leases:?}");
        // The runtime sends no DEL for most of the dead, and none is left to choose for long.
        self.holders
            .retain(|_, holder| holder.has_file || holder.pod.is_some() || self.rng.bool());
    }
}

#[test]
fn no_address_is_doubled_and_no_dead_lease_refuses_a_pod() {
    needs!(Node, HostLocal);
    let (mut refusals, mut reclaims) = (0, 0);
    for seed in 0..12 {
        println!("seed {seed}");
        let (scene, rng) = (Scene::new(), Rng::with_seed(seed));
        let mut run = Run {
            scene,
            rng,
            boot: 0,
            holders: BTreeMap::new(),
            refusals: 0,
            reclaims: 0,
        };
        for number in 0..150 {
            run.step(number);
            run.check_files();
            // STATUS mends the notes, so half of the runs go without and leave that to other calls.
            if seed % 2 == 0 {
                let reply = run.scene.net.status().run();
                assert!(
                    reply.succeeded() || !run.owes_an_address(),
                    "promise 2: {reply:?}"
                );
                run.podlease_was_called(&reply);
            }
        }
        refusals += run.refusals;
        reclaims += run.reclaims;
    }
    assert!(
        refusals >= 50 && reclaims >= 50,
        "{refusals} refusals, {reclaims} reclaims"
    );
}
