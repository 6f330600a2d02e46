//! A first look at lease directories. A child process takes it, since any may be on a mount that
//! hangs, and only those that have answered are opened afterwards.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::sys::statfs::statfs;
use serde::{Deserialize, Serialize};

use crate::config::Location;
use crate::facts::OsError;
use crate::kernel::Watchdog;
use crate::store;

pub struct Probed {
    /// The lease directory with its symlinks resolved, which tells one network from another.
    pub directory: PathBuf,
    /// Whether a plugin may have used it. A `dataDir` can be shared with other programs, in whose
    /// directories `gc` must not make a lock.
    pub may_hold_leases: bool,
    pub has_notes: bool,
    /// The one of its directories that gave no answer.
    pub hung: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    resolved: OsString,
    may_hold_leases: bool,
}

/// One for each of `locations`.
pub fn all(watchdog: &mut Watchdog, locations: &[Location]) -> Vec<Probed> {
    let lease_dirs = Vec::from_iter(locations.iter().map(store::lease_dir));
    let notes_dirs = Vec::from_iter(locations.iter().map(store::notes_dir));
    // These come first, so that one which hangs is waited for once, and not for each network in it.
    let shared = notes_dirs
        .iter()
        .flat_map(|notes| notes.ancestors().skip(2).take(2));
    let shared = Vec::from_iter(BTreeSet::from_iter(shared));
    let own = lease_dirs.iter().zip(&notes_dirs);
    let own = own.flat_map(|(leases, notes)| [leases.as_path(), notes]);
    let paths = Vec::from_iter(shared.iter().copied().chain(own));
    let answers = watchdog.each(&paths, |index| look_at(paths[index]));

    let probed = |(paths, answers): (&[&Path], &[Result<Answer, OsError>])| {
        let is_silent = |&index: &usize| matches!(answers[index], Err(OsError::TIMEOUT));
        let leases = answers[0].as_ref();
        Probed {
            directory: leases.map_or(paths[0].into(), |answer| answer.resolved.clone().into()),
            may_hold_leases: leases
                .map_or_else(|&error| may_hide(error), |answer| answer.may_hold_leases),
            has_notes: answers[1].is_ok(),
            hung: (0..2).find(is_silent).map(|index| paths[index].to_owned()),
        }
    };
    let pairs = paths[shared.len()..]
        .chunks(2)
        .zip(answers[shared.len()..].chunks(2));
    pairs.map(probed).collect()
}

/// The names in `data_dir` that could be networks'.
pub fn names_in(watchdog: &mut Watchdog, data_dir: &Path) -> io::Result<Vec<String>> {
    let mut answers = watchdog.each(&[data_dir], |_| store::names_in(data_dir));
    Ok(answers.remove(0)?)
}

/// Whether `dir` is itself a lease directory.
pub fn holds_leases(watchdog: &mut Watchdog, dir: &Path) -> bool {
    let mut answers = watchdog.each(&[dir], |_| look_at(dir));
    answers.remove(0).is_ok_and(|answer| answer.may_hold_leases)
}

fn look_at(dir: &Path) -> io::Result<Answer> {
    let resolved = dir.canonicalize()?.into();
    // The kernel may answer the rest from its caches, but asks a filesystem's server for this.
    let _ = statfs(dir);
    // It may be a symlink to anywhere.
    let has_lock = dir.join("lock").exists();
    let may_hold_leases =
        has_lock || has_lease_files(dir).unwrap_or_else(|error| may_hide(error.into()));
    Ok(Answer {
        resolved,
        may_hold_leases,
    })
}

fn has_lease_files(dir: &Path) -> io::Result<bool> {
    let is_ours = |name: &str| {
        name == "lock"
            || name.starts_with("last_reserved_ip")
            || store::address_named(name).is_some()
    };
    for entry in fs::read_dir(dir)? {
        if entry?.file_name().to_str().is_some_and(is_ours) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A directory that cannot be read counts as a network's, so that the command says why.
fn may_hide(error: OsError) -> bool {
    use nix::errno::Errno::{ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR};
    !matches!(error.errno(), ENOENT | ENOTDIR | ELOOP | ENAMETOOLONG)
}
