//! An ADD's last check, that no other network on the node has leased the addresses that it chose.
//!
//! Each ADD reserves its addresses, then looks, and ends the reservation once its lease files exist.
//! Of two that choose one address, the second therefore meets the reservation or the file.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::path::{self, Path, PathBuf};

use rustix::fs::{Mode, OFlags, RawDir, ResolveFlags, Stat, fstat, lstat, openat2};
use rustix::io::Errno;

use super::roster::{Line, Roster};
use super::{Store, leases, leases_in, notes};
use crate::cni;
use crate::kernel::{self, Watchdog};
use crate::pool::Pool;

/// host-local enters no network in the roster, so so many of the `dataDir`'s are looked into as
/// well. A survey looks into all.
const MAX_SIBLINGS: usize = 32;

pub struct Reservation {
    _roster: Option<Roster>,
    /// Those of the addresses that another network has.
    pub leased_elsewhere: BTreeSet<IpAddr>,
    /// Where they were found.
    directories: BTreeSet<(PathBuf, Sign)>,
}

impl Reservation {
    /// All that those networks have.
    pub fn their_leases(&self, watchdog: &mut Watchdog) -> impl Iterator<Item = IpAddr> + use<> {
        let (directories, signs): (Vec<_>, Vec<_>) = (self.directories.iter())
            .map(|(directory, sign)| (directory.as_path(), *sign))
            .unzip();
        let listed = watchdog.each(&directories, |index| {
            let (directory, sign) = (directories[index], signs[index]);
            let mut named = leases_in(directory)?;
            named.retain(|address| {
                sign == Sign::LeaseFile || sign.is_given(lstat(directory.join(address.to_string())))
            });
            Ok(named)
        });
        listed.into_iter().flatten().flatten()
    }
}

/// A directory in which another network would have a file by the name of `address`.
struct Place {
    directory: PathBuf,
    address: IpAddr,
    sign: Sign,
    /// Only a network that is known to overlap is worth the risk of entering a mount.
    overlaps: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    LeaseFile,
    /// It outlasts a lease file that someone has removed. It is a link to its attachment's record,
    /// unlike a note of what the network has merely seen, such as the addresses of our own pods.
    AttachmentsNote,
}

impl Sign {
    /// A passing fault may hide a lease. Any other error would be the same for every address.
    fn is_given(self, found: Result<Stat, Errno>) -> bool {
        match found {
            Ok(file) => self == Self::LeaseFile || file.st_nlink > 1,
            Err(error) => matches!(
                error,
                Errno::IO | Errno::NOMEM | Errno::MFILE | Errno::NFILE | Errno::INTR
            ),
        }
    }
}

impl Store {
    /// `surveyed` are the lease directories in which a survey has just found addresses of `pool`.
    /// An ADD that `has_sandbox` is for a pod of this node, and any other may be a mere trial.
    pub fn reserve(
        &self,
        addresses: &[IpAddr],
        pool: &Pool,
        surveyed: &[&Path],
        has_sandbox: bool,
        watchdog: &mut Watchdog,
    ) -> Reservation {
        let data_dir = &self.location.data_dir;
        // A rootless caller may not write to /run.
        let of_node = has_sandbox.then(Roster::of_node).and_then(Result::ok);
        let mut roster = of_node.or_else(|| Roster::of_data_dir(data_dir).ok());
        let (mut leased_elsewhere, mut places) = (BTreeSet::new(), Vec::new());
        let mut look_in = |directory, address, sign, overlaps| {
            places.push(Place {
                directory,
                address,
                sign,
                overlaps,
            });
        };
        if let Some(roster) = &mut roster {
            leased_elsewhere.extend(addresses.iter().filter(|&&chosen| !roster.reserve(chosen)));
            for Line { span, lease_dir } in self.enrol(roster, pool, surveyed) {
                for &address in addresses.iter().filter(|&&chosen| span.contains(chosen)) {
                    look_in(lease_dir.clone(), address, Sign::LeaseFile, true);
                    if let Some(records) = notes::records_beside(&lease_dir) {
                        look_in(records, address, Sign::AttachmentsNote, true);
                    }
                }
            }
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let opened = rustix::fs::open(data_dir, flags, Mode::empty()).ok();
        for name in opened.iter().flat_map(|opened| self.siblings(opened)) {
            for &address in addresses {
                look_in(data_dir.join(&name), address, Sign::LeaseFile, false);
            }
        }
        let mut directories = BTreeSet::new();
        for place in occupied(places, data_dir, opened.as_ref(), watchdog) {
            leased_elsewhere.insert(place.address);
            directories.insert((place.directory, place.sign));
        }
        Reservation {
            _roster: roster,
            leased_elsewhere,
            directories,
        }
    }

    /// Adds the lines that the roster lacks, and gives those of other networks.
    fn enrol(&self, roster: &mut Roster, pool: &Pool, surveyed: &[&Path]) -> Vec<Line> {
        let mut lines = roster.lines().unwrap_or_default();
        let own = path::absolute(leases::path_of(&self.location)).unwrap_or_default();
        for span in pool.extents() {
            for &lease_dir in [own.as_path()].iter().chain(surveyed) {
                let is_it = |line: &Line| line.span == span && line.lease_dir == lease_dir;
                // Other ADDs will look there under their locks, so it should not be slow.
                let may_hang =
                    || lease_dir == own && kernel::is_shared_filesystem(self.leases.dir());
                if !lines.iter().any(is_it) && !may_hang() {
                    // The next ADD tries again.
                    let _ = roster.add(span, lease_dir);
                    let lease_dir = lease_dir.to_owned();
                    lines.push(Line { span, lease_dir });
                }
            }
        }
        lines.retain(|line| line.lease_dir != own);
        lines
    }

    fn siblings(&self, data_dir: &OwnedFd) -> Vec<String> {
        let mut buffer = Vec::with_capacity(MAX_SIBLINGS * 128);
        let mut entries = RawDir::new(data_dir, buffer.spare_capacity_mut());
        let mut names = Vec::new();
        while names.len() < MAX_SIBLINGS
            && let Some(Ok(entry)) = entries.next()
        {
            let name = entry.file_name().to_str().unwrap_or_default();
            if cni::is_valid_name(name) && name != self.location.network {
                names.push(name.to_owned());
            }
        }
        names
    }
}

/// The `places` that have their file. What is on the `dataDir`'s own mount can hang no more than
/// the store can. The rest is left to the watchdog, as is everything before Linux 5.6.
fn occupied(
    places: Vec<Place>,
    data_dir: &Path,
    opened: Option<&OwnedFd>,
    watchdog: &mut Watchdog,
) -> Vec<Place> {
    let (mut found, mut far) = (Vec::new(), Vec::new());
    for place in places {
        let file = place.directory.join(place.address.to_string());
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let near = (opened.zip(file.strip_prefix(data_dir).ok()))
            .map(|(at, file)| openat2(at, file, flags, Mode::empty(), ResolveFlags::NO_XDEV));
        match near {
            Some(Err(Errno::XDEV)) if !place.overlaps => {}
            None | Some(Err(Errno::XDEV | Errno::NOSYS | Errno::PERM)) => far.push((place, file)),
            Some(answer) => {
                found.extend(place.sign.is_given(answer.and_then(fstat)).then_some(place))
            }
        }
    }
    let directories = Vec::from_iter(far.iter().map(|(place, _)| place.directory.as_path()));
    let answers = watchdog.each(&directories, |index| {
        let (place, file) = &far[index];
        Ok(place.sign.is_given(lstat(file)))
    });
    let answers = far.into_iter().zip(answers);
    found.extend(answers.filter_map(|((place, _), answer)| answer.ok()?.then_some(place)));
    found
}
