//! Tombstones, each of which ends an attachment's ADDs up to some nonce.
//!
//! One is an empty file, named for the nonce, in a directory that is named for the attachment. So
//! writers need no lock, and none can undo another's.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use siphasher::sip128::SipHasher13;

use crate::cni::AttachmentId;
use crate::facts::Nonce;
use crate::kernel;

pub(super) const DIRECTORY: &str = "/run/podlease/claims/tombstones";

/// One attachment of one network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u128);

impl Key {
    pub fn of(network: &str, owner: &AttachmentId) -> Self {
        let text = [network, "/", &owner.lease_content()].concat();
        Self(SipHasher13::new().hash(text.as_bytes()).as_u128())
    }

    /// Those that have a tombstone.
    pub fn all() -> Vec<Self> {
        let names = names_in(Path::new(DIRECTORY));
        names.filter_map(|name| Self::named(&name)).collect()
    }

    pub(crate) fn named(directory: &str) -> Option<Self> {
        u128::from_str_radix(directory, 16).ok().map(Self)
    }

    /// One that cannot be read ends nothing.
    pub fn latest(self) -> Option<Nonce> {
        self.nonces().max()
    }

    /// A nonce that no tombstone has ended, and that is past `earlier`.
    pub fn next_nonce(self, earlier: Option<Nonce>) -> Nonce {
        let uptime = Nonce(kernel::uptime().as_nanos() as u64);
        Nonce::after(self.nonces().chain(earlier), uptime)
    }

    /// Does nothing where no agent serves claims. Without it, a claim goes once its sandbox is dead.
    pub fn end(self, up_to: Nonce) {
        let directory = self.directory();
        let write = || {
            match fs::create_dir(&directory) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            File::create(directory.join(up_to.0.to_string()))
        };
        // The agent may remove the directory while it is empty.
        let _: io::Result<_> = write().or_else(|_| write());
    }

    /// Leaves any later tombstone.
    pub fn forget(self, up_to: Option<Nonce>) {
        let directory = self.directory();
        for nonce in self.nonces().filter(|nonce| nonce.is_ended_by(up_to)) {
            let _ = fs::remove_file(directory.join(nonce.0.to_string()));
        }
        let _ = fs::remove_dir(directory);
    }

    fn nonces(self) -> impl Iterator<Item = Nonce> {
        names_in(&self.directory()).filter_map(|name| nonce_named(&name))
    }

    fn directory(self) -> PathBuf {
        Path::new(DIRECTORY).join(format!("{:032x}", self.0))
    }
}

pub(crate) fn nonce_named(file: &str) -> Option<Nonce> {
    file.parse().ok().map(Nonce)
}

fn names_in(directory: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    entries
        .map_while(Result::ok)
        .filter_map(|entry| entry.file_name().into_string().ok())
}
