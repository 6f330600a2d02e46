//! A pod's network namespace by its path: noting it, and looking for it again.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::namespace::{OpenNamespace, own_mounts_id};
use super::{Watchdog, caller, directory, processes};
use crate::facts::{AtPath, Directory, Identity, MountNamespace, OsError, Sandbox};

const PROC: &str = "/proc";

/// The network namespace at `path`, unless there is none or it is the caller's own.
pub fn sandbox_at(path: &str) -> Option<Sandbox> {
    let namespace = OpenNamespace::at(Path::new(path)).ok()??;
    let is_own = caller::recorder()?.network == namespace.inode();
    (!is_own).then(|| note(path, namespace.identity()))
}

pub(super) fn note(path: &str, mut identity: Identity) -> Sandbox {
    let anchor = anchor_of(Path::new(path));
    let bound_in = anchor.filter(|&anchor| anchor != PROC);
    // Only a mount keeps the inode, and so its time.
    identity.born = identity.born.filter(|_| bound_in.is_some());
    let mut sandbox = Sandbox::sign_of_life(path.to_owned(), identity);
    // A directory that cannot be looked at is not one that has no identity.
    if let Some(Ok(directory)) = anchor.map(identify) {
        sandbox.mounts = own_mounts_id().map(MountNamespace::Id);
        sandbox.directory = directory;
        sandbox.parent = bound_in.and_then(|it| identify(it.parent()?).ok()?);
        sandbox.recorder = caller::recorder();
    }
    sandbox
}

/// The paths to look at, each with the sandboxes that were noted there.
pub type Lookout<'a> = BTreeMap<&'a str, Vec<&'a Sandbox>>;

pub fn look_at_paths(
    watchdog: &mut Watchdog,
    lookout: &Lookout<'_>,
) -> BTreeMap<String, Result<AtPath, OsError>> {
    let paths: Vec<_> = lookout.keys().map(Path::new).collect();
    let noted: Vec<_> = lookout.values().collect();
    let found = watchdog.each(&paths, |index| look_at(paths[index], noted[index]));
    lookout
        .keys()
        .map(|&path| path.to_owned())
        .zip(found)
        .collect()
}

fn look_at(path: &Path, noted: &[&Sandbox]) -> io::Result<AtPath> {
    let mut found = AtPath::default();
    let is_found = |found: &AtPath| {
        let has = |it: &&Sandbox| {
            found
                .namespaces
                .iter()
                .any(|found| found.may_be(it.identity))
        };
        noted.iter().all(has)
    };
    let process = processes::named_by(path);
    let opened = match &process {
        Some(process) => processes::unless_ended(process, OpenNamespace::at(path))?,
        None => unless_missing(OpenNamespace::at(path))?,
    };
    let mut namespaces = Vec::from_iter(opened.flatten());
    found.is_plain_file = process.is_none()
        && namespaces.is_empty()
        && unless_missing(fs::symlink_metadata(path))?.is_some();
    let own = caller::recorder().map(|it| it.network);
    let identities = |namespaces: &[OpenNamespace]| {
        let others = namespaces.iter().filter(|it| Some(it.inode()) != own);
        others.map(OpenNamespace::identity).collect()
    };
    found.namespaces = identities(&namespaces);
    if let Some(process) = process.filter(|_| !is_found(&found)) {
        for (thread, inode) in processes::namespaces_of_threads(&process)? {
            if namespaces.iter().all(|it| it.inode() != inode) {
                namespaces.extend(
                    processes::unless_ended(&process, OpenNamespace::at(&thread))?.flatten(),
                );
            }
        }
        found.namespaces = identities(&namespaces);
    }
    if let Some(anchor) = anchor_of(path).filter(|_| !is_found(&found)) {
        if unless_missing(fs::symlink_metadata(anchor))?.is_some() {
            found.directory = identify(anchor)?;
        } else if let Some(parent) = anchor.parent() {
            found.parent = unless_missing(identify(parent))?.flatten();
        }
        found.mounts = caller::mount_namespace(anchor);
    }
    Ok(found)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

fn identify(anchor: &Path) -> io::Result<Option<Directory>> {
    if anchor != PROC {
        return directory::identify(anchor);
    }
    let recorder = caller::recorder().filter(|_| processes::is_own_table());
    Ok(recorder.map(|it| Directory::Processes(it.pids)))
}

/// The directory that outlasts the namespace at `path`. There is none for a path that means
/// something else to each process, or names a descriptor, which may close while the pod runs on.
fn anchor_of(path: &Path) -> Option<&Path> {
    if path.starts_with(PROC) {
        return processes::named_by(path).map(|_| Path::new(PROC));
    }
    let is_passing =
        path.is_relative() || path.starts_with("/dev") && !path.starts_with("/dev/shm");
    path.parent().filter(|_| !is_passing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_lasts_as_long_as_its_pod_can_prove_it_gone() {
        for (path, anchor) in [
            ("/var/run/netns/cni-1", Some("/var/run/netns")),
            ("/proc/41/ns/net", Some("/proc")),
            ("/proc/41/task/42/ns/net", Some("/proc")),
            ("/proc/41/fd/3", None),
            ("/proc/self/fd/3", None),
            ("/proc/thread-self/ns/net", None),
            ("/dev/fd/3", None),
            ("netns/pod", None),
        ] {
            assert_eq!(anchor_of(Path::new(path)), anchor.map(Path::new), "{path}");
        }
    }
}
