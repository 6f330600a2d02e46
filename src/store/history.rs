//! The history: a line of JSON per event, in two files of bounded size.

use std::io::{self, ErrorKind, Write};

use nix::fcntl::OFlag;
use nix::sys::stat::fstat;

use super::dir::{self, Dir};
use crate::facts::Event;

const CURRENT: &str = "history";
const PREVIOUS: &str = "history.1";

/// The size of each file. An event of a Kubernetes pod takes about 300 bytes.
const MAX_FILE: usize = 1536 << 10;

pub fn append(notes: &Dir, events: &[Event]) -> io::Result<()> {
    // The newest, if one call has more than a file's worth.
    let mut lines = Vec::new();
    let mut size = 0;
    for event in events.iter().rev() {
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        if size + line.len() > MAX_FILE {
            continue;
        }
        size += line.len();
        lines.push(line);
    }
    lines.reverse();

    let open = || notes.file(CURRENT, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_APPEND);
    let mut file = open()?;
    if dir::size_within(&fstat(&file)?, MAX_FILE) + size > MAX_FILE {
        // Removed first: on ext4, renaming over a file forces a flush.
        notes.remove(PREVIOUS)?;
        notes.rename(CURRENT, PREVIOUS)?;
        file = open()?;
    }
    file.write_all(&lines.concat())
}

/// Every event that survives, oldest first.
pub fn read(notes: &Dir) -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    for name in [PREVIOUS, CURRENT] {
        let file = match notes.file(name, OFlag::O_RDONLY) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            opened => opened?,
        };
        events.extend(parse(&dir::read_whole(&file, MAX_FILE)?));
    }
    Ok(events)
}

pub fn parse(bytes: &[u8]) -> Vec<Event> {
    // An event that was cut short has the next one on its line.
    let last_event = |line: &str| serde_json::from_str(&line[line.rfind(r#"{"time":"#)?..]).ok();
    String::from_utf8_lossy(bytes)
        .lines()
        .filter_map(last_event)
        .collect()
}
