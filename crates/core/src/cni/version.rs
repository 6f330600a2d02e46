//! The versions of the CNI specification.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Code, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V0_1_0,
    V0_2_0,
    V0_3_0,
    V0_3_1,
    V0_4_0,
    V1_0_0,
    V1_1_0,
}

impl Version {
    pub const NEWEST: Self = Self::V1_1_0;
    pub const ALL: [Self; 7] = [
        Self::V0_1_0,
        Self::V0_2_0,
        Self::V0_3_0,
        Self::V0_3_1,
        Self::V0_4_0,
        Self::V1_0_0,
        Self::V1_1_0,
    ];

    /// A config without a version is from before the field existed.
    pub fn parse(text: Option<&str>) -> Result<Self, Error> {
        let Some(text) = text else {
            return Ok(Self::V0_1_0);
        };
        let known = Self::ALL
            .into_iter()
            .find(|version| version.as_str() == text);
        known.ok_or_else(|| {
            let supported = Self::ALL.map(|it| Error::quote(it.as_str())).join(" ");
            let stated = Error::quote(text);
            Error::new(Code::IncompatibleVersion, "incompatible CNI versions")
                .details(format!("config is {stated}, plugin supports [{supported}]"))
        })
    }

    /// Refuses a verb that came later than the config's version, or whose version is yet to come.
    pub fn admit(verb: &str, text: Option<&str>) -> Result<(), Error> {
        let oldest = match verb {
            "CHECK" => Self::V0_4_0,
            "GC" | "STATUS" => Self::V1_1_0,
            _ => return Ok(()),
        };
        let at_fault = match numbers(text.unwrap_or(Self::V0_1_0.as_str())) {
            None => return Ok(()),
            stated if stated < numbers(oldest.as_str()) => "config",
            stated if stated > numbers(Self::NEWEST.as_str()) => "plugin",
            _ => return Ok(()),
        };
        let msg = format!("{at_fault} version does not allow {verb}");
        Err(Error::new(Code::IncompatibleVersion, msg))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::V0_1_0 => "0.1.0",
            Self::V0_2_0 => "0.2.0",
            Self::V0_3_0 => "0.3.0",
            Self::V0_3_1 => "0.3.1",
            Self::V0_4_0 => "0.4.0",
            Self::V1_0_0 => "1.0.0",
            Self::V1_1_0 => "1.1.0",
        }
    }

    /// Before 0.3.0 a result had room for one address of each family.
    pub fn has_address_list(self) -> bool {
        self >= Self::V0_3_0
    }
}

/// The parts of a version, known or not. Those that it leaves out are 0.
fn numbers(text: &str) -> Option<[i64; 3]> {
    let mut numbers = [0; 3];
    for (index, part) in text.split('.').enumerate() {
        *numbers.get_mut(index)? = part.parse().ok()?;
    }
    Some(numbers)
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
