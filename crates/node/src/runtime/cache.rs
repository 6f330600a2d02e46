//! libcni's cache. It keeps the config, arguments and result of each ADD until the DEL, so a leak
//! leaves its file too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

use super::saved::Saved;
use crate::cni::{Args, AttachmentId};
use crate::facts::{Cached, HostPorts, LateDel, Unread};
use crate::kernel::{self, Watchdog};
use crate::text;

/// libcni's default, Multus's and cri-dockerd's.
const DIRECTORIES: [&str; 3] = [
    "/var/lib/cni/results",
    "/var/lib/cni/multus/results",
    "/var/lib/cni/cache/results",
];

/// Room for the largest config in base64, and for a mapping of every port.
const MAX_FILE: usize = 32 << 20;
/// How many files one child reads. Their summaries are in memory twice meanwhile.
const BATCH: usize = 2000;

/// Whether there is a cache, if the kernel knows without asking a filesystem. It can from Linux 5.12.
pub fn has_cache() -> Option<bool> {
    let mut answer = Some(false);
    for directory in DIRECTORIES {
        match openat2(
            CWD,
            directory,
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
            ResolveFlags::CACHED,
        ) {
            Ok(_) => return Some(true),
            Err(Errno::NOENT) => {}
            Err(_) => answer = None,
        }
    }
    answer
}

/// Whether this caller is sure to see no cache at all.
pub fn sees_no_cache(watchdog: &mut Watchdog) -> bool {
    let directories = DIRECTORIES.map(Path::new);
    let found = watchdog.each(&directories, |index| directories[index].try_exists());
    found.iter().all(|it| *it == Ok(false))
}

/// An attachment with its network.
pub type Key<'a> = (&'a str, &'a AttachmentId);

/// Tells `found` what the cache says of each of `wanted`, by its index, unless that is nothing.
/// Whatever is not read within `patience` is postponed, but never the first.
pub fn look_up(
    watchdog: &mut Watchdog,
    wanted: &[Key<'_>],
    patience: Duration,
    mut found: impl FnMut(usize, Cached),
) {
    if wanted.is_empty() {
        return;
    }
    let directories = DIRECTORIES.map(Path::new);
    let listed = watchdog.each(&directories, |index| files_in(directories[index], wanted));
    let mut files = Vec::new();
    for (directory, listed) in directories.iter().zip(listed) {
        match listed {
            Ok(listed) => files.extend(listed),
            Err(error) => {
                (0..wanted.len()).for_each(|index| found(index, unread(directory, &error)))
            }
        }
    }
    files.sort();
    let deadline = Instant::now() + patience;
    let is_late = |index: usize| index != files[0].0 && Instant::now() >= deadline;
    for batch in files.chunks(BATCH) {
        let paths = Vec::from_iter(batch.iter().map(|(_, path)| path.as_path()));
        // A file is a job of its own, so that a slow disk does not pass for one that hangs.
        let summaries = watchdog.each(&paths, |job| match &batch[job] {
            &(index, _) if is_late(index) => Ok(Some(Unread::Postponed.into())),
            (index, path) => {
                Ok(read_file(path, wanted[*index])?.map(|saved| summary(&saved, path)))
            }
        });
        for ((index, path), summary) in batch.iter().zip(summaries) {
            let summary = summary.unwrap_or_else(|error| Some(unread(path, &error)));
            summary.into_iter().for_each(|cached| found(*index, cached));
        }
    }
}

/// Adds what another of the attachment's files says.
pub fn merge(cached: &mut Cached, more: Cached) {
    cached.netns = cached.netns.take().or(more.netns);
    cached.pod = cached.pod.take().or(more.pod);
    cached.starter = cached.starter.max(more.starter);
    cached.unread = cached.unread.take().max(more.unread);
    if cached.host_ports == HostPorts::None {
        cached.host_ports = more.host_ports;
    }
    match (&mut cached.late_del, more.late_del) {
        (_, LateDel::Harmless) => {}
        (LateDel::Harmful(files), LateDel::Harmful(more)) => files.extend(more),
        (late_del, more) => *late_del = more,
    }
}

/// Removes the files that make the late DELs of `owners` harmful, and notes how that went.
pub fn remove_results(
    watchdog: &mut Watchdog,
    owners: &[AttachmentId],
    cache: &mut BTreeMap<AttachmentId, Cached>,
) {
    let mut files = Vec::new();
    for owner in owners {
        let late_del = cache.get_mut(owner).map(|cached| &mut cached.late_del);
        if let Some(LateDel::Harmful(paths)) = late_del.map(std::mem::take) {
            files.extend(paths.into_iter().map(|path| (owner, path)));
        }
    }
    let paths = Vec::from_iter(files.iter().map(|(_, path)| path.as_path()));
    let removed = watchdog.each(&paths, |index| match fs::remove_file(paths[index]) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    });
    for ((owner, path), removed) in files.iter().zip(removed) {
        if let (Err(error), Some(cached)) = (removed, cache.get_mut(owner)) {
            cached.late_del = LateDel::Stuck(format!("cannot remove {}: {error}", path.display()));
        }
    }
}

/// Every file of one attachment.
pub(super) fn read(key: Key<'_>) -> io::Result<Vec<Saved>> {
    let mut all = Vec::new();
    for directory in DIRECTORIES {
        for (_, path) in files_in(Path::new(directory), &[key])? {
            all.extend(read_file(&path, key)?);
        }
    }
    Ok(all)
}

fn unread(path: &Path, error: &dyn std::fmt::Display) -> Cached {
    Unread::Failed(format!("cannot read {}: {error}", path.display())).into()
}

/// The files that may be those of `wanted`, each with its attachment's index.
fn files_in(directory: &Path, wanted: &[Key<'_>]) -> io::Result<Vec<(usize, PathBuf)>> {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let names: BTreeSet<_> = match fs::read_dir(directory) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(Vec::new()),
        // An ordinary user's runtime keeps nothing in root's cache.
        Err(error) if error.kind() == PermissionDenied && !kernel::is_root() => {
            return Ok(Vec::new());
        }
        entries => entries?
            .map(|entry| entry.map(name))
            .collect::<Result<_, _>>()?,
    };
    let mut files = Vec::new();
    for (index, (network, owner)) in wanted.iter().enumerate() {
        let ifname = owner.ifname.as_deref().unwrap_or_default();
        let start = format!("{network}-{}-{ifname}", owner.container);
        let own = (names.range(start.clone()..)).take_while(|name| name.starts_with(&start));
        files.extend(own.map(|name| (index, directory.join(name))));
    }
    Ok(files)
}

fn read_file(path: &Path, (network, owner): Key<'_>) -> io::Result<Option<Saved>> {
    use ErrorKind::{IsADirectory, NotFound};
    match text::read_file(path, MAX_FILE) {
        Err(error) if matches!(error.kind(), NotFound | IsADirectory) => Ok(None),
        text => Ok(Saved::parse(&text?).filter(|saved| saved.is_of(network, owner))),
    }
}

fn summary(saved: &Saved, path: &Path) -> Cached {
    let args = saved.cni_args();
    Cached {
        netns: saved.netns().map(str::to_owned),
        host_ports: match saved.portmap_configs().is_empty() {
            true => HostPorts::None,
            false => HostPorts::Open,
        },
        late_del: match saved.has_firewall() {
            true => LateDel::Harmful(vec![path.to_owned()]),
            false => LateDel::Harmless,
        },
        starter: Some(Args(&args).starter(&saved.container_id)),
        pod: Args(&args).pod().map(Into::into),
        unread: None,
    }
}
