//! The versions of the CNI specification.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr, VariantArray, VariantNames};

use super::{Code, Error};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
#[serde(into = "&str")]
pub enum Version {
    #[strum(serialize = "0.1.0")]
    V0_1_0,
    #[strum(serialize = "0.2.0")]
    V0_2_0,
    #[strum(serialize = "0.3.0")]
    V0_3_0,
    #[strum(serialize = "0.3.1")]
    V0_3_1,
    #[strum(serialize = "0.4.0")]
    V0_4_0,
    #[strum(serialize = "1.0.0")]
    V1_0_0,
    #[strum(serialize = "1.1.0")]
    V1_1_0,
}

impl Version {
    pub const NEWEST: Self = Self::V1_1_0;
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;
    pub const NAMES: &[&str] = <Self as VariantNames>::VARIANTS;

    /// A config without a version is from before the field existed.
    pub fn parse(text: Option<&str>) -> Result<Self, Error> {
        let Some(text) = text else {
            return Ok(Self::V0_1_0);
        };
        text.parse().map_err(|_| {
            let supported = Self::NAMES.join("\" \"");
            let stated = Error::quote(text);
            Error::new(Code::IncompatibleVersion, "incompatible CNI versions").details(format!(
                "config is {stated}, plugin supports [\"{supported}\"]"
            ))
        })
    }

    /// Refuses a verb that came later than the config's version, or whose version is yet to come.
    pub fn admit(verb: &str, text: Option<&str>) -> Result<(), Error> {
        let oldest = match verb {
            "CHECK" => Self::V0_4_0,
            "GC" | "STATUS" => Self::V1_1_0,
            _ => return Ok(()),
        };
        let at_fault = match numbers(text.unwrap_or(Self::V0_1_0.into())) {
            None => return Ok(()),
            stated if stated < numbers(oldest.into()) => "config",
            stated if stated > numbers(Self::NEWEST.into()) => "plugin",
            _ => return Ok(()),
        };
        let msg = format!("{at_fault} version does not allow {verb}");
        Err(Error::new(Code::IncompatibleVersion, msg))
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
