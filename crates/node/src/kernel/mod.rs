//! What the machine can tell, as plain data. Each way of looking has a file. Nothing is changed.
//!
//! Only [`boot`], [`now`], [`is_own_address`], [`is_shared_filesystem`] and [`Inode::of`] may be
//! called under a store's lock. The others may wait for the outside world.

mod caller;
mod directory;
mod disk;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod inode;
mod links;
pub mod mount_table;
mod mounts;
mod namespace;
mod netlink;
mod own_address;
mod processes;
mod sandbox;
mod survey;
pub mod topology;
mod watchdog;

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::time::{Duration, SystemTime};

pub use caller::{View, is_root, recorder};
pub use disk::{is_out_of_sight, why_full, why_unwritable};
pub use inode::Inode;
pub use own_address::is_own_address;
pub use sandbox::{NotedPaths, are_still_bound, look_at_paths, sandbox_at};
pub use survey::{drop_lingering, survey, survey_only};
pub use watchdog::{Hung, Watchdog};

use crate::facts::{BootId, Time};

const UUID_LENGTH: usize = 36;

pub fn now() -> Time {
    SystemTime::now().into()
}

/// Unlike the date, it never steps.
pub fn uptime() -> Duration {
    let time = nix::time::ClockId::CLOCK_BOOTTIME.now();
    time.map_or(Duration::ZERO, Duration::from)
}

pub fn boot() -> Option<BootId> {
    let mut bytes = [0; 64];
    let mut file = File::open("/proc/sys/kernel/random/boot_id").ok()?;
    let length = file.read(&mut bytes).ok()?;
    let id = str::from_utf8(&bytes[..length]).ok()?.trim();
    // A part of an id would pass for another boot.
    (id.len() == UUID_LENGTH).then(|| BootId(id.to_owned()))
}

/// Whether other hosts may use the same files. Their pods are invisible from here.
pub fn is_shared_filesystem(dir: impl AsFd) -> bool {
    const SHARED: [u32; 19] = [
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x00c3_6400, // Ceph
        0x0102_1997, // 9P
        0x5346_414f, // AFS
        0x6b41_4653, // kAFS
        0x7375_7245, // Coda
        0x6573_5546, // FUSE: GlusterFS, sshfs, virtiofs and others
        0x0116_1970, // GFS2
        0x7461_636f, // OCFS2
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x1983_0326, // BeeGFS
        0x2003_0528, // OrangeFS
        0xaad7_aaea, // PanFS
        0x786f_4256, // VirtualBox
        0xbacb_acbc, // VMware
    ];
    // When in doubt, keep the lease.
    nix::sys::statfs::fstatfs(dir)
        .map_or(true, |fs| SHARED.contains(&(fs.filesystem_type().0 as u32)))
}
