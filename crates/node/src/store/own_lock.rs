//! Notes that have a lock of their own, so that a call which lacks the store's can write them.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;

use super::dir::Dir;
use super::{lock, notes};
use crate::config::Location;

/// The lock is held for a few reads and writes, so only a stopped process keeps it for longer.
const PATIENCE: Duration = Duration::from_millis(500);

pub fn change(
    location: &Location,
    name: &str,
    change: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let path = notes::path_of(location);
    let dir = Dir::open(&path).or_else(|_| {
        Dir::create(&location.data_dir, 0o755)?;
        Dir::create(&path, 0o700)?;
        Dir::open(&path)
    });
    let file = dir?.file(name, OFlag::O_RDWR | OFlag::O_CREAT)?;
    match lock::wait(&file, false, Instant::now() + PATIENCE)? {
        true => change(&file),
        false => Err(ErrorKind::TimedOut.into()),
    }
}

pub fn read<T>(
    location: &Location,
    name: &str,
    read: impl FnOnce(&File) -> io::Result<T>,
) -> io::Result<T> {
    let file = Dir::open(&notes::path_of(location))?.file(name, OFlag::O_RDONLY)?;
    // A note that was caught half written would look like a counter that has restarted.
    lock::wait(&file, true, Instant::now() + PATIENCE)?;
    read(&file)
}
