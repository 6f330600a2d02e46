//! How much a finding of `doctor` or `audit` matters.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Tone;

/// Only a problem changes the exit status. Problems sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Problem,
    /// Also stands for a severity of a later version.
    #[serde(other)]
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
        self.serialize(f)
    }
}
