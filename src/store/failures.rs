//! Counts of the ADDs that failed without the store's lock. They are a note with a lock of its own.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;

use super::dir::Dir;
use super::{lock, notes, state};
use crate::config::Location;
use crate::facts::FailureCause;

const NAME: &str = "failures";
const MAX_NOTE: usize = 4 << 10;
/// The lock is held for one read and one write, so only a stopped process keeps it for longer.
const PATIENCE: Duration = Duration::from_millis(500);

/// The call has an error to report already, so a failure to count it is passed over.
pub fn count_failed_add(location: &Location, cause: FailureCause) {
    let count = || -> io::Result<()> {
        let path = notes::path_of(location);
        Dir::create(&location.data_dir, 0o755)?;
        Dir::create(&path, 0o700)?;
        let file = Dir::open(&path)?.file(NAME, OFlag::O_RDWR | OFlag::O_CREAT)?;
        if lock::wait(&file, false, Instant::now() + PATIENCE)? {
            let mut counts = notes::read(&file, MAX_NOTE)?.unwrap_or_default();
            state::count(&mut counts, cause.label());
            notes::rewrite(&file, &counts)?;
        }
        Ok(())
    };
    let _ = count();
}

/// By cause.
pub fn read(location: &Location) -> BTreeMap<String, u64> {
    let read = || {
        let file = Dir::open(&notes::path_of(location))?.file(NAME, OFlag::O_RDONLY)?;
        // A note that was caught half written would look like a counter that has restarted.
        lock::wait(&file, true, Instant::now() + PATIENCE)?;
        notes::read(&file, MAX_NOTE)
    };
    read().ok().flatten().unwrap_or_default()
}
