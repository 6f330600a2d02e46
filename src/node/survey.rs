//! The addresses in use in every network namespace that can be entered.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io, thread};

use serde::{Deserialize, Serialize};

use super::discovery::{bound_namespaces, candidates, possible};
use super::interfaces;
use super::namespace::{Namespace, OWN_NETWORK};
use super::sandbox::Sandbox;

/// A network namespace in which an address was seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Node,
    Namespace { path: String, inode: u64 },
}

impl Place {
    /// Errs towards yes, since inode numbers are reused.
    pub fn is(&self, sandbox: &Sandbox) -> bool {
        matches!(self, Self::Namespace { inode, .. } if *inode == sandbox.identity.inode)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node => f.write_str("on one of the node's interfaces"),
            Self::Namespace { path, .. } => write!(f, "in {path}"),
        }
    }
}

#[derive(Default)]
pub struct Survey {
    places: BTreeMap<IpAddr, Vec<Place>>,
    /// The path of each namespace found, by its id where it has one.
    paths_by_id: BTreeMap<u64, String>,
    /// The inodes of those that could not be looked into.
    closed: BTreeSet<u64>,
    /// The inodes of those that are still bound, but under another mount.
    covered: BTreeSet<u64>,
}

impl Survey {
    /// Looks as far as privilege allows. `also` names namespaces that may be bound nowhere usual.
    /// Fails only for want of a resource, since trying again would then show more.
    pub fn take(also: &[&str]) -> io::Result<Self> {
        let bound = bound_namespaces()?;
        let mut paths = candidates(bound.iter().map(|(_, path)| path))?;
        paths.extend(also.iter().map(PathBuf::from));
        let is_covered = |(inode, path): &&(u64, PathBuf)| {
            !fs::metadata(path).is_ok_and(|found| found.ino() == *inode)
        };
        let covered = bound
            .iter()
            .filter(is_covered)
            .map(|&(inode, _)| inode)
            .collect();
        Ok(Self {
            covered,
            ..Self::of(&paths)?
        })
    }

    /// Looks only at the node's own interfaces and into the namespaces at `paths`.
    pub fn of(paths: &[impl AsRef<Path> + Sync]) -> io::Result<Self> {
        // On a thread of its own: a process that leaves its namespace may lack the right to return.
        thread::scope(|scope| {
            let surveyor = thread::Builder::new().spawn_scoped(scope, || Self::tour(paths))?;
            surveyor
                .join()
                .map_err(|_| io::Error::other("the survey broke off"))?
        })
    }

    fn tour(paths: &[impl AsRef<Path>]) -> io::Result<Self> {
        let mut survey = Self::default();
        survey.note(
            &Place::Node,
            possible(interfaces::addresses())?.unwrap_or_default(),
        );

        let inode_at = |path: &Path| possible(fs::metadata(path).map(|found| found.ino()));
        let mut visited = BTreeSet::from_iter(inode_at(Path::new(OWN_NETWORK))?);
        for path in paths.iter().map(AsRef::as_ref) {
            let Some(inode) = inode_at(path)?.filter(|inode| !visited.contains(inode)) else {
                continue;
            };
            if let Some(namespace) = possible(Namespace::open_network(path))?.flatten() {
                visited.insert(inode);
                survey.visit(&namespace, path.to_string_lossy().into_owned())?;
            }
        }
        Ok(survey)
    }

    fn visit(&mut self, namespace: &Namespace, path: String) -> io::Result<()> {
        let identity = namespace.identity();
        self.paths_by_id
            .extend(identity.id.map(|id| (id, path.clone())));
        match possible(namespace.enter().and_then(|()| interfaces::addresses()))? {
            Some(addresses) => self.note(
                &Place::Namespace {
                    path,
                    inode: identity.inode,
                },
                addresses,
            ),
            None => _ = self.closed.insert(identity.inode),
        }
        Ok(())
    }

    fn note(&mut self, place: &Place, addresses: Vec<IpAddr>) {
        for address in addresses {
            self.places.entry(address).or_default().push(place.clone());
        }
    }

    /// The namespaces in which `address` is on an interface.
    pub fn places_of(&self, address: IpAddr) -> &[Place] {
        self.places.get(&address).map_or(&[], Vec::as_slice)
    }

    pub fn in_use(&self) -> impl Iterator<Item = (IpAddr, &[Place])> {
        self.places
            .iter()
            .map(|(&address, places)| (address, places.as_slice()))
    }

    /// Another path to a sandbox of this boot, such as that of a process which is still inside.
    pub fn path_to(&self, sandbox: &Sandbox) -> Option<&str> {
        self.paths_by_id
            .get(&sandbox.identity.id?)
            .map(String::as_str)
    }

    /// Whether the sandbox's path only seems to be gone, because something is mounted over it.
    pub fn is_covered(&self, sandbox: &Sandbox) -> bool {
        self.covered.contains(&sandbox.identity.inode)
    }

    /// Whether `place` is still there, but closed to this process.
    pub fn was_kept_out_of(&self, place: &Place) -> bool {
        match place {
            Place::Namespace { inode, .. } => {
                self.closed.contains(inode) || self.covered.contains(inode)
            }
            Place::Node => false,
        }
    }

    /// How many namespaces this process lacks the privilege to enter.
    pub fn closed_namespaces(&self) -> usize {
        self.closed.len()
    }
}
