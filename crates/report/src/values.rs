//! Values that have a form of their own in JSON.

use std::fmt;
use std::time::SystemTime;

use podlease_text::time::{self, TimeZone};
use podlease_text::{Screen, Tone};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Live,
    Stale,
    /// Also stands for a state of a later version.
    #[serde(other)]
    Unknown,
}

impl State {
    pub(crate) fn tone(self) -> Tone {
        match self {
            Self::Live => Tone::Good,
            Self::Stale => Tone::Bad,
            Self::Unknown => Tone::Doubtful,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// RFC 3339, in UTC.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub SystemTime);

impl Moment {
    pub(crate) fn cell(self, zone: &TimeZone, screen: Screen) -> String {
        match screen.is_narrow() {
            true => time::short(self.0, zone, SystemTime::now()),
            false => time::show(self.0, zone),
        }
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        time::serialize(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = time::parse_rfc3339(&String::deserialize(deserializer)?);
        time.map(Self)
            .ok_or_else(|| Error::custom("not an RFC 3339 time"))
    }
}

/// A count that can exceed what a double holds exactly. In JSON it is then a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Large(pub u128);

impl Large {
    /// An IPv6 subnet's size has up to 39 digits.
    pub(crate) fn cell(self, screen: Screen) -> String {
        match self.0 {
            n @ 100_000_000.. if screen.is_narrow() => format!("{n:.1e}"),
            n => n.to_string(),
        }
    }
}

impl Serialize for Large {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match u64::try_from(self.0) {
            Ok(exact) if exact < 1 << f64::MANTISSA_DIGITS => serializer.serialize_u64(exact),
            _ => serializer.collect_str(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Large {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Number(u64),
            Text(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Number(n) => Ok(Self(n.into())),
            Written::Text(text) => text.parse().map(Self).map_err(Error::custom),
        }
    }
}

/// A node may run a later version, whose value has a shape that this one does not know.
pub(crate) fn if_known<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Shape<T> {
        Known(T),
        Other(IgnoredAny),
    }
    Ok(match Shape::deserialize(deserializer)? {
        Shape::Known(value) => Some(value),
        Shape::Other(_) => None,
    })
}
