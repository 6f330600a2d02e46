//! The files under `.podlease/<network>/v1/`. Any of them may be missing, torn or out of date.
//!
//! A note is one line: a checksum, a space and JSON. It is rewritten in place and whatever follows
//! the line is ignored, so that no write needs a rename or a truncation.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use serde::Serialize;
use serde::de::DeserializeOwned;
use siphasher::sip;

use super::dir::{self, Dir, Version};
use super::released::Released;
use super::state::NetworkState;
use super::sticky::Sticky;
use super::{Error, Role, history, leases};
use crate::config::Location;
use crate::facts::{Event, Name, Note, OsError, Record, Time};
use crate::pool::PoolSpec;

pub const DIRECTORY: &str = ".podlease";
/// A format that this version could misread goes in a directory of its own.
const FORMAT: &str = "v1";
pub const RECORDS: &str = "records";
const STATE: &str = "state";
const POOL: &str = "pool";

/// Above what the largest config can give rise to.
const MAX_NOTE: usize = 32 << 20;
/// A note under an address is a hold, or else one of many links to a record that may be large.
const MAX_HOLD: usize = 32 << 10;
/// Enough for nearly every note, so that one read gets all of it.
const USUAL_NOTE: usize = 2 << 10;

pub fn path_of(location: &Location) -> PathBuf {
    location
        .data_dir
        .join(DIRECTORY)
        .join(&location.network)
        .join(FORMAT)
}

/// Where the network with this lease directory has a note under each address that it keeps.
pub fn records_beside(lease_dir: &Path) -> Option<PathBuf> {
    let notes = lease_dir.parent()?.join(DIRECTORY);
    Some(
        notes
            .join(lease_dir.file_name()?)
            .join(FORMAT)
            .join(RECORDS),
    )
}

/// Should a later version compute another, that costs one survey.
pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = sip::SipHasher13::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn checksum(json: &[u8]) -> String {
    format!("{:016x} ", sip::SipHasher13::new().hash(json))
}

pub fn encode(note: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_vec(note)?;
    Ok([checksum(&json).as_bytes(), &json, b"\n"].concat())
}

/// Not by `memchr`, which first asks the CPU what it can do. In a virtual machine that is slow.
fn line_end(bytes: &[u8]) -> Option<usize> {
    bytes.iter().position(|&it| it == b'\n')
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let line = &bytes[..line_end(bytes).unwrap_or(bytes.len())];
    let (sum, json) = line.split_at_checked(17)?;
    (sum == checksum(json).as_bytes())
        .then(|| serde_json::from_str(str::from_utf8(json).ok()?).ok())?
}

/// Whether `error` shows that there is no note, as opposed to hiding one.
fn rules_out_a_note(error: &io::Error) -> bool {
    use Errno::{EISDIR, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR, ENXIO, ESPIPE};
    let errno = error.raw_os_error().map(Errno::from_raw);
    matches!(
        errno,
        Some(ENOENT | ENOTDIR | ENAMETOOLONG | EISDIR | ELOOP | ENXIO | ESPIPE)
    )
}

/// `None` if what is there is no whole note.
pub fn read<T: DeserializeOwned>(file: &File, limit: usize) -> io::Result<Option<T>> {
    let mut start = [0; USUAL_NOTE];
    let start = match file.read_at(&mut start, 0) {
        Err(error) if rules_out_a_note(&error) => return Ok(None),
        length => &start[..length?],
    };
    Ok(match line_end(start) {
        Some(_) => decode(start),
        None => decode(&dir::read_whole(file, limit)?),
    })
}

pub fn rewrite(file: &File, note: &impl Serialize) -> io::Result<()> {
    file.write_all_at(&encode(note)?, 0)
}

fn write(dir: &Dir, name: &str, note: &impl Serialize) -> io::Result<()> {
    rewrite(&dir.file(name, OFlag::O_WRONLY | OFlag::O_CREAT)?, note)
}

fn parse_name(name: &str) -> Option<Name> {
    match name.len() == 32 && name.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f')) {
        true => u128::from_str_radix(name, 16).ok().map(Name::Owner),
        false => leases::address_named(name).map(Name::Address),
    }
}

struct Dirs {
    top: Dir,
    /// A record per holder, and for each address of an attachment a hard link to its record.
    records: Dir,
}

/// Reads return what there is. Writes return nothing, and remember a failure.
pub struct Notes {
    path: PathBuf,
    /// `None` if there are none, and an error if there may be some.
    dirs: Result<Option<Dirs>, OsError>,
    /// Kept open for writing, but only once it has been read.
    state: Option<File>,
    writable: bool,
    failure: Option<io::Error>,
}

impl Notes {
    pub fn open(location: &Location, role: Role) -> Self {
        let mut notes = Self {
            path: path_of(location),
            dirs: Ok(None),
            state: None,
            writable: role != Role::Reader,
            failure: None,
        };
        let open = || {
            let top = Dir::open(&notes.path)?;
            let records = top.subdirectory(RECORDS)?;
            io::Result::Ok(Dirs { top, records })
        };
        match open() {
            Ok(dirs) => notes.dirs = Ok(Some(dirs)),
            Err(error) if error.kind() == ErrorKind::NotFound && notes.writable => {
                match Dir::create(&notes.path.join(RECORDS), 0o700).and_then(|()| open()) {
                    Ok(dirs) => notes.dirs = Ok(Some(dirs)),
                    Err(error) => notes.failure = Some(error),
                }
            }
            Err(error) => {
                // An ordinary user may look at the leases that it can read.
                let is_excused = error.kind() == ErrorKind::PermissionDenied && !notes.writable;
                if !rules_out_a_note(&error) && !is_excused {
                    notes.dirs = Err(error
                        .raw_os_error()
                        .map_or(Errno::EIO, Errno::from_raw)
                        .into());
                }
                notes.failure = Some(error);
            }
        }
        notes
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Why the notes now lack something that this call knows.
    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.as_ref()
    }

    fn dirs(&self) -> Option<&Dirs> {
        self.dirs.as_ref().ok()?.as_ref()
    }

    fn change<T>(&mut self, change: impl FnOnce(&Dirs) -> io::Result<T>) -> Option<T> {
        let changed = change(self.dirs().filter(|_| self.writable)?);
        changed
            .map_err(|error| _ = self.failure.get_or_insert(error))
            .ok()
    }

    pub fn version(&self) -> Option<Version> {
        self.dirs()?.records.version().ok()
    }

    pub fn backdate(&mut self) -> Option<Version> {
        self.change(|dirs| dirs.records.backdate())
    }

    /// A state that cannot be read is not written either, since that would reset its counters.
    pub fn read_state(&mut self) -> Option<NetworkState> {
        let access = match self.writable {
            true => OFlag::O_RDWR | OFlag::O_CREAT,
            false => OFlag::O_RDONLY,
        };
        let file = self.dirs()?.top.file(STATE, access);
        match file.and_then(|file| Ok((read(&file, MAX_NOTE)?, file))) {
            Ok((state, file)) => {
                self.state = Some(file);
                state
            }
            Err(error) => {
                self.failure.get_or_insert(error);
                None
            }
        }
    }

    pub fn write_state(&mut self, state: &NetworkState) {
        if let Some(file) = self.state.take() {
            self.change(|_| rewrite(&file, state));
        }
    }

    pub fn read_if_whole<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let file = self.dirs()?.top.file(name, OFlag::O_RDONLY).ok()?;
        read(&file, MAX_NOTE).ok()?
    }

    /// For a note that only saves time, so that a failure leaves nothing out.
    pub fn write_if_possible(&self, name: &str, note: &impl Serialize) {
        if let Some(dirs) = self.dirs().filter(|_| self.writable) {
            let _ = write(&dirs.top, name, note);
        }
    }

    pub fn read_pool(&self) -> Option<PoolSpec> {
        self.read_if_whole(POOL)
    }

    pub fn write_pool(&mut self, pool: &PoolSpec) {
        self.change(|dirs| write(&dirs.top, POOL, pool));
    }

    /// Whether anything is noted under `address`. In doubt there is.
    pub fn has(&self, address: IpAddr) -> bool {
        let found = self
            .dirs()
            .map(|dirs| dirs.records.stat(&address.to_string()));
        !matches!(found, Some(Ok(None)))
    }

    pub fn note(&self, name: Name) -> Option<Note> {
        let limit = if matches!(name, Name::Owner(_)) {
            MAX_NOTE
        } else {
            MAX_HOLD
        };
        let file = self
            .dirs()?
            .records
            .file(&name.to_string(), OFlag::O_RDONLY);
        let note = |file: File| {
            Ok(match read::<Box<Record>>(&file, limit)? {
                Some(mut record) if record.name() == Some(name) => {
                    record.noted.shrink_to_fit();
                    Note::Record(record)
                }
                None if file.metadata()?.len() == 0 => Note::Empty,
                _ => Note::Other,
            })
        };
        match file.and_then(note) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) if !rules_out_a_note(&error) => Some(Note::Unreadable(error.into())),
            read => Some(read.unwrap_or(Note::Other)),
        }
    }

    pub fn all(&self) -> Result<BTreeMap<Name, Note>, Error> {
        let names = match &self.dirs {
            Ok(Some(dirs)) => dirs.records.names(),
            Ok(None) => Ok(Vec::new()),
            Err(error) => Err((*error).into()),
        };
        let path = self.path.clone();
        let names = names.map_err(|cause| Error::Notes { path, cause })?;
        let names = BTreeSet::from_iter(names.iter().filter_map(|(name, _)| parse_name(name)));
        // Owners sort first, and so the links to their records need not be read.
        let (mut notes, mut links) = (BTreeMap::new(), BTreeSet::new());
        for name in names {
            let note = if links.contains(&name) {
                Some(Note::Other)
            } else {
                self.note(name)
            };
            if let Some(Note::Record(record)) = &note {
                links.extend(record.addresses().map(Name::Address));
            }
            notes.extend(note.map(|note| (name, note)));
        }
        Ok(notes)
    }

    /// Tells whether the record was written.
    pub fn save(&mut self, record: &Record) -> bool {
        let name = record.name().map(|name| name.to_string());
        let saved = name.and_then(|name| self.change(|dirs| write(&dirs.records, &name, record)));
        saved.is_some()
    }

    pub fn link(&mut self, address: IpAddr, record: Name) {
        let (link, name) = (address.to_string(), record.to_string());
        self.change(|Dirs { records, .. }| match records.link(&name, &link) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => records
                .remove(&link)
                .and_then(|()| records.link(&name, &link)),
            linked => linked,
        });
    }

    pub fn remove(&mut self, name: Name) {
        self.change(|dirs| dirs.records.remove(&name.to_string()));
    }

    pub fn leave_empty(&mut self, address: IpAddr) {
        let create = OFlag::O_WRONLY | OFlag::O_CREAT;
        self.change(|dirs| dirs.records.file(&address.to_string(), create));
    }

    /// The list, and whether addresses were dropped from it.
    pub fn released(&mut self, now: Time, delay: Duration) -> (Released, bool) {
        self.change(|dirs| Released::load(&dirs.top, now, delay))
            .unwrap_or_default()
    }

    /// Tells whether older addresses were dropped from the list.
    pub fn add_released(&mut self, addresses: &[IpAddr], now: Time) -> bool {
        self.change(|dirs| Released::append(&dirs.top, addresses, now))
            .unwrap_or_default()
    }

    pub fn read_sticky(&self) -> Sticky {
        let read = self.dirs().and_then(|dirs| Sticky::read(&dirs.top).ok());
        read.unwrap_or_default()
    }

    pub fn write_sticky(&mut self, sticky: &mut Sticky) {
        self.change(|dirs| sticky.write(&dirs.top));
    }

    pub fn history(&self) -> io::Result<Vec<Event>> {
        self.dirs()
            .map_or(Ok(Vec::new()), |dirs| history::read(&dirs.top))
    }

    pub fn append_history(&mut self, events: &[Event]) {
        if !events.is_empty() {
            self.change(|dirs| history::append(&dirs.top, events));
        }
    }
}
