//! The history: a line of JSON per event, in two files of bounded size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};

use nix::fcntl::OFlag;
use nix::sys::stat::fstat;
use serde::{Deserialize, Serialize};

use super::dir::{self, Dir};
use super::notes;
use crate::config::Location;
use crate::facts::Event;

const CURRENT: &str = "history";
const PREVIOUS: &str = "history.1";

/// The size of each file, unless one call has more events: the agent must be able to read them all.
/// An event of a Kubernetes pod takes about 300 bytes.
const MAX_FILE: usize = 1536 << 10;
/// Room for a call that frees a whole /16.
const MAX_READ: usize = 32 << 20;
/// How much is read at a time from a bookmark.
const STEP: usize = 1 << 20;

pub fn append(notes: &Dir, events: &[Event]) -> io::Result<()> {
    let mut lines = Vec::new();
    for event in events {
        serde_json::to_writer(&mut lines, event)?;
        lines.push(b'\n');
    }
    let open = || notes.file(CURRENT, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_APPEND);
    let mut file = open()?;
    if dir::size_within(&fstat(&file)?, MAX_FILE) + lines.len() > MAX_FILE {
        // Removed first: on ext4, renaming over a file forces a flush.
        notes.remove(PREVIOUS)?;
        notes.rename(CURRENT, PREVIOUS)?;
        file = open()?;
    }
    file.write_all(&lines)
}

/// Every event that survives, oldest first.
pub fn read(notes: &Dir) -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    for name in [PREVIOUS, CURRENT] {
        let file = match notes.file(name, OFlag::O_RDONLY) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            opened => opened?,
        };
        events.extend(parse(&dir::read_whole(&file, MAX_READ)?));
    }
    Ok(events)
}

/// How far the history has been read. A file is known by its first line, since it changes its name
/// and may inherit its inode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    file: u64,
    offset: u64,
}

/// The next events after `bookmark`, which moves to their end, or `None` if there are no more. It
/// needs no lock: a line that is being written is left for the next time.
pub fn history_after(
    location: &Location,
    bookmark: &mut Option<Bookmark>,
) -> io::Result<Option<Vec<Event>>> {
    let mut files: Vec<(u64, u64, File)> = Vec::new();
    // The newer first: should it be renamed meanwhile, it is found twice rather than never.
    for name in [CURRENT, PREVIOUS] {
        let opened = Dir::open(&notes::path_of(location));
        let mut file = match opened.and_then(|notes| notes.file(name, OFlag::O_RDONLY)) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            opened => opened?,
        };
        let Some(id) = first_line(&file)? else {
            continue;
        };
        let read = bookmark.filter(|it| it.file == id).map(|it| it.offset);
        if files.iter().all(|&(other, ..)| other != id) {
            let offset = file.seek(SeekFrom::Start(read.unwrap_or(0)))?;
            files.push((id, offset, file));
        }
        if read.is_some() {
            break;
        }
    }
    for (id, offset, file) in files.into_iter().rev() {
        let mut bytes = Vec::new();
        file.take(STEP as u64).read_to_end(&mut bytes)?;
        let whole = memchr::memrchr(b'\n', &bytes).map(|last| last + 1);
        // No event is so long.
        if let Some(read) = whole.or((bytes.len() == STEP).then_some(STEP)) {
            *bookmark = Some(Bookmark {
                file: id,
                offset: offset + read as u64,
            });
            return Ok(Some(parse(&bytes[..read])));
        }
    }
    Ok(None)
}

/// Its fingerprint, once it is whole.
fn first_line(file: &File) -> io::Result<Option<u64>> {
    let mut line = Vec::new();
    BufReader::new(file.take(MAX_FILE as u64)).read_until(b'\n', &mut line)?;
    Ok(line.ends_with(b"\n").then(|| notes::fingerprint(&line)))
}

pub fn parse(bytes: &[u8]) -> Vec<Event> {
    // An event that was cut short has the next one on its line.
    let last_event = |line: &str| serde_json::from_str(&line[line.rfind(r#"{"time":"#)?..]).ok();
    String::from_utf8_lossy(bytes)
        .lines()
        .filter_map(last_event)
        .collect()
}
