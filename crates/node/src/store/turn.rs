//! Taking turns at slow work that is done outside the store's lock. A turn is an `flock` on one of
//! the notes' directories, so it ends with its holder. DEL waits for none.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;

use super::{lock, notes};
use crate::config::Location;

#[derive(Clone, Copy)]
pub enum Task {
    Survey,
    RemovePorts,
}

pub struct Turn(Option<File>);

impl Turn {
    /// `None` if another call still has the turn after `patience`. Where there are no notes to lock,
    /// nobody takes turns.
    pub fn take(location: &Location, task: Task, patience: Duration) -> Option<Self> {
        let mut path = notes::path_of(location);
        if let Task::RemovePorts = task {
            path.push(notes::RECORDS);
        }
        let take = || {
            let directory = File::options()
                .read(true)
                .custom_flags(libc::O_DIRECTORY)
                .open(path)?;
            let is_locked = lock::wait(&directory, false, Instant::now() + patience)?;
            io::Result::Ok(is_locked.then_some(directory))
        };
        match take() {
            Ok(directory) => directory.map(|it| Self(Some(it))),
            Err(_) => Some(Self(None)),
        }
    }

    pub fn is_taken(location: &Location, task: Task) -> bool {
        Self::take(location, task, Duration::ZERO).is_none()
    }

    /// Makes the turn last as long as the programs that this process starts, should it be killed.
    pub fn share_with_children(&self) {
        if let Some(directory) = &self.0 {
            let _ = fcntl(directory, FcntlArg::F_SETFD(FdFlag::empty()));
        }
    }
}
