//! A pod's network namespace by its path: noting it, and looking for it again.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;

use super::namespace::{OpenNamespace, born, own_mounts_id};
use super::{Watchdog, caller, directory, processes};
use crate::facts::{AtPath, BoundNamespace, Directory, Identity, MountNamespace, OsError, Sandbox};

const PROC: &str = "/proc";

/// The network namespace at `path`, unless there is none or it is the caller's own.
/// A path that cannot be looked at may have one, and so is noted as a place to look for life.
pub fn sandbox_at(path: &str) -> Option<Sandbox> {
    let Ok(found) = unless_missing(OpenNamespace::at(Path::new(path))) else {
        return Some(Sandbox::sign_of_life(path.to_owned(), Identity::UNKNOWN));
    };
    let namespace = found??;
    let is_own = caller::recorder().is_some_and(|own| own.network == namespace.inode());
    (!is_own).then(|| note(path, namespace.identity()))
}

pub(super) fn note(path: &str, mut identity: Identity) -> Sandbox {
    let anchor = anchor_of(Path::new(path));
    let bound_in = anchor.filter(|&anchor| anchor != Path::new(PROC));
    // Only a mount keeps the inode, and so its time.
    identity.born = identity.born.filter(|_| bound_in.is_some());
    let mut sandbox = Sandbox::sign_of_life(path.to_owned(), identity);
    // Without it, nobody could tell which processes and links might keep the namespace.
    let Some(recorder) = caller::recorder() else {
        return sandbox;
    };
    let directory = match anchor.map(identify) {
        Some(Ok(directory)) => directory,
        // It will never have an identity for this caller, and the mount namespace must do.
        Some(Err(it))
            if matches!(
                it.kind(),
                ErrorKind::Unsupported | ErrorKind::PermissionDenied
            ) =>
        {
            None
        }
        Some(Err(_)) | None => return sandbox,
    };
    sandbox.mounts = own_mounts_id().map(MountNamespace::Id);
    sandbox.directory = directory;
    sandbox.parent = bound_in.and_then(|it| directory::identify(it.parent()?).ok());
    sandbox.recorder = Some(recorder);
    sandbox
}

/// The paths to look at, each with the sandboxes that were noted there.
pub type NotedPaths<'a> = BTreeMap<&'a str, Vec<&'a Sandbox>>;

pub fn look_at_paths(
    watchdog: &mut Watchdog,
    noted_paths: &NotedPaths<'_>,
) -> BTreeMap<String, Result<AtPath, OsError>> {
    let paths: Vec<_> = noted_paths.keys().map(Path::new).collect();
    let noted: Vec<_> = noted_paths.values().collect();
    let found = watchdog.each(&paths, |index| look_at(paths[index], noted[index]));
    noted_paths
        .keys()
        .map(|&path| path.to_owned())
        .zip(found)
        .collect()
}

/// Whether each is still at its path. One that gives no answer is not.
pub fn are_still_bound(watchdog: &mut Watchdog, namespaces: &[BoundNamespace]) -> bool {
    let paths = Vec::from_iter(namespaces.iter().map(|bound| Path::new(&bound.0)));
    let answers = watchdog.each(&paths, |index| {
        let BoundNamespace(_, inode, born) = namespaces[index];
        Ok(is_bound(paths[index], inode, born))
    });
    answers.iter().all(|answer| *answer == Ok(true))
}

fn is_bound(path: &Path, inode: u64, made: u64) -> bool {
    fs::metadata(path).is_ok_and(|found| (found.ino(), born(&found)) == (inode, Some(made)))
}

fn look_at(path: &Path, noted: &[&Sandbox]) -> io::Result<AtPath> {
    let mut found = AtPath::default();
    if let [Sandbox { identity, .. }] = noted
        && let Some(born) = identity.born
        && is_bound(path, identity.inode, born)
    {
        found.namespaces.push(*identity);
        return Ok(found);
    }
    let process = processes::named_by(path);
    let namespaces = match &process {
        Some(process) => namespaces_of(process, path)?,
        None => Vec::from_iter(unless_missing(OpenNamespace::at(path))?.flatten()),
    };
    found.is_plain_file = process.is_none()
        && namespaces.is_empty()
        && unless_missing(fs::symlink_metadata(path))?.is_some();
    let own = caller::recorder().map(|it| it.network);
    let others = namespaces.iter().filter(|it| Some(it.inode()) != own);
    found.namespaces = others.map(OpenNamespace::identity).collect();

    let is_there = |it: &Sandbox| {
        found
            .namespaces
            .iter()
            .any(|found| found.may_be(it.identity))
    };
    let missing = Vec::from_iter(noted.iter().filter(|it| !is_there(it)));
    let Some(anchor) = anchor_of(path).filter(|_| !missing.is_empty()) else {
        return Ok(found);
    };
    found.mounts = caller::mount_namespace(anchor);
    if missing.iter().all(|it| it.directory.is_none()) {
        return Ok(found);
    }
    if unless_missing(fs::symlink_metadata(anchor))?.is_some() {
        found.directory = identify(anchor)?;
    } else if let Some(parent) = anchor.parent() {
        found.parent = unless_missing(directory::identify(parent))?;
    }
    // That would pass for another directory, which an error must never do.
    let is_incomparable = |noted: &Option<_>, found: &Option<_>| {
        noted
            .as_ref()
            .zip(found.as_ref())
            .is_some_and(|(a, b)| directory::are_incomparable(a, b))
    };
    if missing.iter().any(|it| {
        is_incomparable(&it.directory, &found.directory)
            || is_incomparable(&it.parent, &found.parent)
    }) {
        return Err(Errno::EOPNOTSUPP.into());
    }
    Ok(found)
}

/// The one at `path`, and those of the process's other threads.
fn namespaces_of(process: &Path, path: &Path) -> io::Result<Vec<OpenNamespace>> {
    let open = |path: &Path| processes::unless_ended(process, OpenNamespace::at(path));
    let mut namespaces = Vec::from_iter(open(path)?.flatten());
    for (thread, inode) in &processes::namespaces_of_threads(process)? {
        if namespaces.iter().all(|it| it.inode() != *inode) {
            namespaces.extend(open(thread)?.flatten());
        }
    }
    Ok(namespaces)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

fn identify(anchor: &Path) -> io::Result<Option<Directory>> {
    if anchor != Path::new(PROC) {
        return directory::identify(anchor).map(Some);
    }
    let is_own_table = processes::is_own_table()?;
    let recorder = caller::recorder().filter(|_| is_own_table);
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
