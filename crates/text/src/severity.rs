//! How much a finding of `doctor` or `audit` matters.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::Tone;

/// Only a problem changes the exit status. Problems sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Problem,
    Note,
}

impl Severity {
    pub fn tone(self) -> Tone {
        match self {
            Self::Problem => Tone::Bad,
            Self::Note => Tone::Doubtful,
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Problem => "problem",
            Self::Note => "note",
        })
    }
}

impl Serialize for Severity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
