//! How the store fails.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::cni::{self, Code};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{action} {}: {}", path.display(), cni::os_reason(cause))]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("timed out after {} s waiting for the lock {}", waited.as_secs_f64(), path.display())]
    Busy { path: PathBuf, waited: Duration },
    #[error("read the notes in {}: {}", path.display(), cni::os_reason(cause))]
    Notes { path: PathBuf, cause: io::Error },
    #[error("{} was removed during the call", .0.display())]
    Removed(PathBuf),
}

impl Error {
    pub(super) fn io(action: &'static str, path: impl Into<PathBuf>, cause: io::Error) -> Self {
        Self::Io {
            action,
            path: path.into(),
            cause,
        }
    }

    pub fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { cause, .. } if matches!(cause.kind(), StorageFull | QuotaExceeded))
    }

    /// Whether the lease directory is not there, or was not for a moment.
    pub fn is_missing(&self) -> bool {
        match self {
            Self::Io { cause, .. } => cause.kind() == io::ErrorKind::NotFound,
            Self::Removed(_) => true,
            Self::Busy { .. } | Self::Notes { .. } => false,
        }
    }
}

impl From<Error> for cni::Error {
    fn from(error: Error) -> Self {
        let (code, advice) = match error {
            Error::Io { .. } => (
                Code::Io,
                "ipam.dataDir must be a writable directory on a working filesystem with free space",
            ),
            Error::Busy { .. } => (
                Code::TryAgainLater,
                "another process holds it; `lslocks` shows which, and ipam.lockTimeout sets the wait",
            ),
            Error::Notes { .. } => (
                Code::Io,
                "if this lasts, remove that directory; no lease is lost by that",
            ),
            Error::Removed(_) => (Code::TryAgainLater, "try again"),
        };
        Self::new(code, error.to_string()).details(advice)
    }
}
