//! What each kind of caller sees of the node. This stands in for `crates/node/src/kernel`.

use std::collections::BTreeMap;

use super::pod::{Kind, Name, Pod, id_of, path_of};
use super::world::{Scenario, World};
use crate::facts::{
    Address, AtPath, Cached, Directory, HostPorts, Identity, MountNamespace, Namespace, OsError,
    Recorder, Sandbox, Survey,
};

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum View {
    Node,
    /// Another mount namespace, which shares the node's directory of namespaces and its processes.
    Container,
    /// The same, with a PID namespace of its own.
    OwnProcesses,
    /// The same after a restart, which has left it only the plain files.
    Restarted,
    /// The node's mount namespace, but another directory.
    Chroot,
    /// Another directory and another PID namespace. It has the node's links.
    Blind,
    /// It may open the names, and nothing else.
    Unprivileged,
}

impl View {
    pub fn has_directory(self) -> bool {
        !matches!(self, Self::Chroot | Self::Blind)
    }

    pub fn has_binds(self) -> bool {
        self.has_directory() && self != Self::Restarted
    }

    pub fn has_processes(self) -> bool {
        matches!(self, Self::Node | Self::Container | Self::Chroot)
    }

    pub fn recorder(self) -> Recorder {
        let has_own = matches!(self, Self::OwnProcesses | Self::Restarted | Self::Blind);
        Recorder {
            pids: if has_own { 7 } else { Recorder::FIRST_PIDS },
            network: 1,
            network_id: None,
        }
    }

    pub fn has_nodes_mounts(self) -> bool {
        matches!(self, Self::Node | Self::Chroot | Self::Unprivileged)
    }
}

pub struct Looker<'a> {
    pub scenario: &'a Scenario,
    pub world: &'a World,
    pub view: View,
}

impl Looker<'_> {
    fn mounts(&self) -> Option<MountNamespace> {
        let id = if self.view.has_nodes_mounts() {
            0
        } else {
            self.view as u64
        };
        self.scenario.has_ids.then_some(MountNamespace::Id(id))
    }

    fn directory(&self) -> Directory {
        Directory::Born(self.view.has_directory().into(), 0, self.world.boot.into())
    }

    fn identity(&self, number: usize, pod: &Pod, is_bound: bool) -> Identity {
        let unique = 10 * number as u64 + u64::from(pod.run);
        Identity {
            inode: pod.inode,
            id: self.scenario.has_ids.then_some(unique),
            born: (is_bound && !self.scenario.has_ids).then_some(unique),
        }
    }

    /// The pod's sandbox, if this caller can open it by its name.
    pub fn sandbox(&self, number: usize) -> Option<Sandbox> {
        let pod = &self.world.pods[number];
        (pod.name == Name::Bound && self.view.has_binds()).then(|| Sandbox {
            path: path_of(number, pod.run),
            identity: self.identity(number, pod, true),
            mounts: self.mounts(),
            directory: Some(self.directory()),
            parent: None,
            recorder: Some(self.view.recorder()),
        })
    }

    fn by_process(&self, number: usize, pod: &Pod) -> Option<Sandbox> {
        (pod.kind == Kind::Sealed && self.view.has_processes())
            .then(|| Sandbox::sign_of_life("/proc".to_owned(), self.identity(number, pod, false)))
    }

    pub fn at(&self, path: &str) -> Result<AtPath, OsError> {
        let mut pods = self.world.pods.iter().enumerate();
        let named = pods.find(|&(number, pod)| path_of(number, pod.run) == path);
        let name = named
            .filter(|_| self.view.has_directory())
            .map_or(Name::Gone, |(_, it)| it.name);
        if name == Name::Hung && self.view.has_binds() {
            return Err(OsError::TIMEOUT);
        }
        let found = named.and_then(|(number, _)| self.sandbox(number));
        Ok(AtPath {
            is_plain_file: found.is_none() && name != Name::Gone,
            namespaces: Vec::from_iter(found.map(|it| it.identity)),
            directory: Some(self.directory()),
            parent: None,
            mounts: self.mounts(),
        })
    }

    /// With `only`, it enters no namespace but those at these paths.
    pub fn survey(&self, only: Option<&[String]>) -> Survey {
        let may_look = self.view != View::Unprivileged;
        let mut survey = Survey {
            recorder: Some(self.view.recorder()),
            mounts: self.mounts(),
            saw_all_processes: may_look && only.is_none(),
            saw_all_links: may_look && only.is_none(),
            ..Survey::default()
        };
        for (number, pod) in self
            .world
            .pods
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is_alive)
        {
            let named = self.sandbox(number);
            if only.is_some_and(|paths| named.as_ref().is_none_or(|it| !paths.contains(&it.path))) {
                continue;
            }
            let has_name = named.is_some();
            let sandbox = named.or_else(|| self.by_process(number, pod));
            if sandbox.is_none() && pod.name == Name::Hung && self.view.has_binds() {
                survey.hidden.insert(pod.inode);
            }
            let is_linked = pod.shows_addresses();
            let shown = pod.addresses.iter().filter(|_| is_linked);
            let shown = shown.map(|&ip| Address {
                ip,
                is_connected: true,
            });
            if sandbox.is_some() || is_linked && may_look {
                survey.namespaces.push(Namespace {
                    sandbox,
                    has_name,
                    nsid: is_linked.then_some(0),
                    is_connected: is_linked,
                    addresses: may_look.then(|| shown.collect()),
                });
            }
        }
        let squatted = self
            .world
            .squatted
            .filter(|_| self.view.has_processes() && only.is_none());
        survey.namespaces.extend(squatted.map(|ip| {
            let identity = Identity {
                inode: 99,
                id: Some(99),
                born: None,
            };
            Namespace {
                sandbox: Some(Sandbox::sign_of_life("/user".to_owned(), identity)),
                has_name: false,
                nsid: None,
                is_connected: false,
                addresses: Some(vec![Address {
                    ip,
                    is_connected: false,
                }]),
            }
        }));
        survey
    }

    pub fn cache(&self) -> BTreeMap<crate::cni::AttachmentId, Cached> {
        let cached = self
            .world
            .pods
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is_cached);
        let with_ports = Cached {
            host_ports: HostPorts::Open,
            ..Cached::default()
        };
        cached
            .map(|(number, _)| (id_of(number), with_ports.clone()))
            .collect()
    }
}
