//! A system call's failure, as a value.

use std::{fmt, io};

use nix::errno::Errno;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct OsError(i32);

impl OsError {
    pub const TIMEOUT: Self = Self(Errno::ETIMEDOUT as i32);

    pub fn errno(self) -> Errno {
        Errno::from_raw(self.0)
    }

    pub fn is_denial(self) -> bool {
        matches!(self.errno(), Errno::EACCES | Errno::EPERM)
    }
}

impl From<Errno> for OsError {
    fn from(errno: Errno) -> Self {
        Self(errno as i32)
    }
}

impl From<io::Error> for OsError {
    fn from(error: io::Error) -> Self {
        error.raw_os_error().map_or(Errno::EIO.into(), Self)
    }
}

impl From<OsError> for io::Error {
    fn from(error: OsError) -> Self {
        Self::from_raw_os_error(error.0)
    }
}

impl fmt::Display for OsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::TIMEOUT => f.write_str("no answer in time"),
            _ => f.write_str(self.errno().desc()),
        }
    }
}
