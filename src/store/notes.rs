//! The files under `.podlease/<network>/v1/`. Any of them may be missing, torn or out of date.
//!
//! A note is one line: a checksum, a space and JSON. It is rewritten in place and whatever follows
//! the line is ignored, so that no write needs a rename or a truncation.

use std::collections::BTreeSet;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

use nix::fcntl::OFlag;
use serde::Serialize;
use serde::de::DeserializeOwned;
use siphasher::{sip, sip128};

use super::Role;
use super::dir::{self, Dir, Mark};
use super::history::{self, Event};
use super::leases;
use super::record::Record;
use super::released::Released;
use super::state::NetworkState;
use super::time::Time;
use crate::cni::AttachmentId;
use crate::config::Location;
use crate::pool::PoolSpec;
use crate::text;

const DIRECTORY: &str = ".podlease";
/// A format that this version could misread goes in a directory of its own.
const FORMAT: &str = "v1";
const RECORDS: &str = "records";
const STATE: &str = "state";
const POOL: &str = "pool";

/// Above what the largest config can give rise to.
const MAX_NOTE: usize = 32 << 20;
/// A note under an address is a hold, or else one of many links to a record that may be large.
const MAX_HOLD: usize = 32 << 10;

pub fn path_of(location: &Location) -> PathBuf {
    location
        .data_dir
        .join(DIRECTORY)
        .join(&location.network)
        .join(FORMAT)
}

/// Should a later version compute another, that costs one survey.
pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = sip::SipHasher13::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Container ids are too long for file names.
fn name_of_owner(owner: &AttachmentId) -> String {
    let key = leases::content_for(owner);
    format!(
        "{:032x}",
        sip128::SipHasher13::new().hash(key.as_bytes()).as_u128()
    )
}

/// An attachment's record is named for its owner, any other for its one address.
pub fn name_of(record: &Record) -> String {
    let by_address = || record.addresses().next().map(|address| address.to_string());
    record
        .owner()
        .map(name_of_owner)
        .or_else(by_address)
        .unwrap_or_default()
}

fn checksum(json: &[u8]) -> String {
    format!("{:016x} ", sip::SipHasher13::new().hash(json))
}

pub fn encode(note: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_vec(note)?;
    Ok([checksum(&json).as_bytes(), &json, b"\n"].concat())
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (sum, json) = bytes.split(|&b| b == b'\n').next()?.split_at_checked(17)?;
    (sum == checksum(json).as_bytes()).then(|| serde_json::from_slice(json).ok())?
}

/// `None` if the note is missing. One that is there but of no use is an error.
fn read<T: DeserializeOwned>(dir: &Dir, name: &str, limit: usize) -> io::Result<Option<T>> {
    let file = match dir.file(name, OFlag::O_RDONLY) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let note = decode(&dir::read_whole(&file, limit)?);
    note.map(Some).ok_or(ErrorKind::InvalidData.into())
}

fn write(dir: &Dir, name: &str, note: &impl Serialize) -> io::Result<()> {
    dir.file(name, OFlag::O_WRONLY | OFlag::O_CREAT)?
        .write_all_at(&encode(note)?, 0)
}

struct Dirs {
    top: Dir,
    /// A record per holder, and for each address of an attachment a hard link to its record.
    records: Dir,
    /// Kept open, since most calls write it twice.
    state: Result<File, ErrorKind>,
}

/// Reads return what there is. Writes return nothing, and remember a failure.
pub struct Notes {
    path: PathBuf,
    dirs: Option<Dirs>,
    writable: bool,
    failed: bool,
}

impl Notes {
    pub fn open(location: &Location, role: Role) -> Self {
        let path = path_of(location);
        let writable = role != Role::Reader;
        let access = if writable {
            OFlag::O_RDWR | OFlag::O_CREAT
        } else {
            OFlag::O_RDONLY
        };
        let open = || {
            let top = Dir::open(&path)?;
            let records = top.subdirectory(RECORDS)?;
            let state = top.file(STATE, access).map_err(|error| error.kind());
            io::Result::Ok(Dirs {
                top,
                records,
                state,
            })
        };
        let opened = open().or_else(|error| match error.kind() {
            ErrorKind::NotFound if writable => {
                Dir::create(&path.join(RECORDS), 0o700).and_then(|()| open())
            }
            _ => Err(error),
        });
        let mut notes = Self {
            path,
            dirs: None,
            writable,
            failed: false,
        };
        match opened {
            Ok(dirs) => notes.dirs = Some(dirs),
            Err(error) => notes.fail(&error),
        }
        notes
    }

    /// Whether the notes now lack something that this call knows.
    pub fn has_failed(&self) -> bool {
        self.failed
    }

    fn fail(&mut self, error: &io::Error) {
        if !self.failed && self.writable {
            text::log(format_args!(
                "cannot keep notes in {}: {error}",
                self.path.display()
            ));
        }
        self.failed = true;
    }

    fn change<T>(&mut self, change: impl FnOnce(&Dirs) -> io::Result<T>) -> Option<T> {
        let changed = change(self.dirs.as_ref().filter(|_| self.writable)?);
        changed.inspect_err(|error| self.fail(error)).ok()
    }

    pub fn mark(&self) -> Option<Mark> {
        self.dirs.as_ref()?.records.mark().ok()
    }

    pub fn backdate(&mut self) -> Option<Mark> {
        self.change(|dirs| dirs.records.backdate())
    }

    pub fn read_state(&self) -> Option<NetworkState> {
        decode(&dir::read_whole(self.dirs.as_ref()?.state.as_ref().ok()?, MAX_NOTE).ok()?)
    }

    pub fn write_state(&mut self, state: &NetworkState) {
        self.change(|dirs| match &dirs.state {
            Ok(file) => file.write_all_at(&encode(state)?, 0),
            Err(kind) => Err((*kind).into()),
        });
    }

    pub fn read_pool(&self) -> Option<PoolSpec> {
        read(&self.dirs.as_ref()?.top, POOL, MAX_NOTE).ok()?
    }

    pub fn write_pool(&mut self, pool: &PoolSpec) {
        self.change(|dirs| write(&dirs.top, POOL, pool));
    }

    /// Whether anything is noted under `address`. In doubt there is.
    pub fn has(&self, address: IpAddr) -> bool {
        let found = self
            .dirs
            .as_ref()
            .map(|dirs| dirs.records.stat(&address.to_string()));
        !matches!(found, Some(Ok(None)))
    }

    /// The record of `owner`; an error if there may be one that cannot be read.
    pub fn record_of(&self, owner: &AttachmentId) -> io::Result<Option<Record>> {
        let dirs = self.dirs.as_ref().ok_or(ErrorKind::NotFound)?;
        read(&dirs.records, &name_of_owner(owner), MAX_NOTE)
    }

    /// Every name in the directory of records.
    pub fn names(&mut self) -> BTreeSet<String> {
        let names = self.dirs.as_ref().map(|dirs| dirs.records.names());
        let names = names.and_then(|names| names.inspect_err(|error| self.fail(error)).ok());
        names.into_iter().flatten().collect()
    }

    /// The record that is filed under `name`. A link to one is not.
    pub fn record_named(&self, name: &str) -> Option<Record> {
        let limit = leases::address_named(name).map_or(MAX_NOTE, |_| MAX_HOLD);
        let record: Record = read(&self.dirs.as_ref()?.records, name, limit).ok()??;
        (name_of(&record) == name).then_some(record)
    }

    /// Tells whether the record was written.
    pub fn write(&mut self, record: &Record) -> bool {
        let name = name_of(record);
        let written = self.change(|Dirs { records, .. }| {
            if record.owner().is_none() {
                // The name may still be a link to some attachment's record.
                records.remove(&name)?;
                return write(records, &name, record);
            }
            write(records, &name, record)?;
            for link in record.addresses().map(|address| address.to_string()) {
                records
                    .link(&name, &link)
                    .or_else(|error| match error.kind() {
                        ErrorKind::AlreadyExists => records
                            .remove(&link)
                            .and_then(|()| records.link(&name, &link)),
                        _ => Err(error),
                    })?;
            }
            Ok(())
        });
        written.is_some()
    }

    pub fn remove(&mut self, name: &str) {
        self.change(|dirs| dirs.records.remove(name));
    }

    /// Leaves an empty note for `address`, which makes the next ADD that wants it survey first.
    pub fn cast_doubt_on(&mut self, address: IpAddr) {
        self.change(|dirs| {
            dirs.records
                .file(&address.to_string(), OFlag::O_WRONLY | OFlag::O_CREAT)
        });
    }

    /// The list, and whether addresses were dropped from it.
    pub fn released(&mut self, now: Time, delay: Duration) -> (Released, bool) {
        self.change(|dirs| Released::load(&dirs.top, now, delay))
            .unwrap_or_default()
    }

    /// Tells whether older addresses were dropped from the list.
    pub fn add_released(&mut self, addresses: &[IpAddr]) -> bool {
        self.change(|dirs| Released::append(&dirs.top, addresses))
            .unwrap_or_default()
    }

    pub fn history(&self) -> io::Result<Vec<Event>> {
        self.dirs
            .as_ref()
            .map_or(Ok(Vec::new()), |dirs| history::read(&dirs.top))
    }

    pub fn append_history(&mut self, events: &[Event]) {
        if !events.is_empty() {
            self.change(|dirs| history::append(&dirs.top, events));
        }
    }
}
