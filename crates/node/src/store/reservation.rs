//! An ADD's last check, that no other network on the node has leased the addresses that it chose.
//!
//! Each ADD reserves its addresses, then looks, and ends the reservation once its lease files exist.
//! Of two that choose one address, the second therefore meets the reservation or the file.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::path::{self, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, RawDir, ResolveFlags, openat2, statat};
use rustix::io::Errno;

use super::roster::{Line, Roster};
use super::{Store, leases, leases_in};
use crate::pool::Pool;
use crate::{cni, kernel};

/// host-local enters no network in the roster, so so many of the `dataDir`'s are looked into as
/// well. A survey looks into all.
const MAX_SIBLINGS: usize = 32;

pub struct Reservation {
    _roster: Option<Roster>,
    /// Those of the addresses that another network has.
    pub leased_elsewhere: BTreeSet<IpAddr>,
    /// Where they were found.
    lease_dirs: BTreeSet<PathBuf>,
}

impl Reservation {
    /// All that those networks lease.
    pub fn their_leases(&self) -> impl Iterator<Item = IpAddr> {
        self.lease_dirs
            .iter()
            .flat_map(|dir| leases_in(dir))
            .flatten()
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
    ) -> Reservation {
        let data_dir = &self.location.data_dir;
        // A rootless caller may not write to /run.
        let of_node = has_sandbox.then(Roster::of_node).and_then(Result::ok);
        let mut roster = of_node.or_else(|| Roster::of_data_dir(data_dir).ok());
        let (mut leased_elsewhere, mut lease_dirs) = (BTreeSet::new(), BTreeSet::new());
        if let Some(roster) = &mut roster {
            leased_elsewhere.extend(addresses.iter().filter(|&&chosen| !roster.reserve(chosen)));
            for Line { span, lease_dir } in self.enrol(roster, pool, surveyed) {
                for &address in addresses.iter().filter(|&&chosen| span.contains(chosen)) {
                    let file = lease_dir.join(address.to_string());
                    if may_exist(statat(CWD, file, AtFlags::SYMLINK_NOFOLLOW)) {
                        leased_elsewhere.insert(address);
                        lease_dirs.insert(lease_dir.clone());
                    }
                }
            }
        }
        for (address, lease_dir) in self.siblings_leasing(addresses) {
            leased_elsewhere.insert(address);
            lease_dirs.insert(lease_dir);
        }
        Reservation {
            _roster: roster,
            leased_elsewhere,
            lease_dirs,
        }
    }

    /// Adds the lines that the roster lacks, and gives those of other networks.
    fn enrol(&self, roster: &mut Roster, pool: &Pool, surveyed: &[&Path]) -> Vec<Line> {
        let mut lines = roster.lines().unwrap_or_default();
        let own = path::absolute(leases::path_of(&self.location)).unwrap_or_default();
        for span in pool.extents() {
            for &lease_dir in [own.as_path()].iter().chain(surveyed) {
                let is_it = |line: &Line| line.span == span && line.lease_dir == lease_dir;
                // Other ADDs will look there under their locks, so it must not be able to hang.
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

    /// Enters no mount, since that may hang. Needs Linux 5.6.
    fn siblings_leasing(&self, addresses: &[IpAddr]) -> Vec<(IpAddr, PathBuf)> {
        let data_dir = &self.location.data_dir;
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let Ok(listed) = rustix::fs::open(data_dir, flags, Mode::empty()) else {
            return Vec::new();
        };
        let mut buffer = Vec::with_capacity(MAX_SIBLINGS * 128);
        let mut entries = RawDir::new(&listed, buffer.spare_capacity_mut());
        let (mut found, mut siblings) = (Vec::new(), 0);
        while siblings < MAX_SIBLINGS
            && let Some(Ok(entry)) = entries.next()
        {
            let name = entry.file_name().to_str().unwrap_or_default();
            if cni::is_valid_name(name) && name != self.location.network {
                siblings += 1;
                let is_leased =
                    |address: &&IpAddr| may_exist(open_within(&listed, name, **address));
                let leased = addresses.iter().filter(is_leased);
                found.extend(leased.map(|&address| (address, data_dir.join(name))));
            }
        }
        found
    }
}

fn open_within(data_dir: &OwnedFd, network: &str, address: IpAddr) -> Result<OwnedFd, Errno> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = format!("{network}/{address}");
    openat2(data_dir, file, flags, Mode::empty(), ResolveFlags::NO_XDEV)
}

/// A passing fault may hide a lease. Any other error would be the same for every address.
fn may_exist<T>(found: Result<T, Errno>) -> bool {
    matches!(
        found,
        Ok(_) | Err(Errno::IO | Errno::NOMEM | Errno::MFILE | Errno::NFILE | Errno::INTR)
    )
}
