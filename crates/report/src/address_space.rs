//! A set of addresses in which each may have one claim.

use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

/// An object's name may have 253 bytes, of which an IPv6 address and a dash take 40.
const MAX_LENGTH: usize = 213;

/// Whereabouts' `network_name`, which may be empty. Every release must name its claims alike.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct AddressSpace(String);

impl AddressSpace {
    /// That of a `perNode` network, whose name may have more kinds of characters than an object's.
    pub fn of_network(name: &str) -> Self {
        Self::try_from(name.to_owned()).unwrap_or_else(|_| Self(digest(name)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// An IPv6 address is written in full, so that no two spaces can share a name.
    pub fn claim_name(&self, address: IpAddr) -> String {
        self.prefix()
            + &match address {
                IpAddr::V4(address) => address.to_string(),
                IpAddr::V6(address) => {
                    (address.segments().map(|group| format!("{group:04x}"))).join("-")
                }
            }
    }

    /// What the names of its objects begin with.
    pub fn prefix(&self) -> String {
        match self.as_str() {
            "" => String::new(),
            name => format!("{name}-"),
        }
    }
}

/// Stands for text that cannot be a name or a label's value.
pub(crate) fn digest(text: &str) -> String {
    format!("{:016x}", SipHasher13::new().hash(text.as_bytes()))
}

impl TryFrom<String> for AddressSpace {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_label = |label: &str| {
            label.starts_with(is_plain)
                && label.ends_with(is_plain)
                && label.chars().all(|c| is_plain(c) || c == '-')
        };
        match name.is_empty() || name.len() <= MAX_LENGTH && name.split('.').all(is_label) {
            true => Ok(Self(name)),
            false => Err(
                "it may have up to 213 lower-case letters, digits, '-' and '.', \
                 with a letter or digit at each end",
            ),
        }
    }
}

impl fmt::Display for AddressSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_of_claims_never_change() {
        let name = |network, address: &str| {
            AddressSpace::of_network(network).claim_name(address.parse().unwrap())
        };
        assert_eq!(name("", "10.0.0.1"), "10.0.0.1");
        assert_eq!(name("blue.net", "10.0.0.1"), "blue.net-10.0.0.1");
        assert_eq!(name("", "::"), ["0000"; 8].join("-"));
        assert_eq!(
            name("fd00", "fd00::a"),
            "fd00-fd00-0000-0000-0000-0000-0000-0000-000a"
        );
        assert_eq!(name("Blue_Net", "10.0.0.1"), "33bca2bb1c8f9315-10.0.0.1");
    }

    #[test]
    fn a_name_must_suit_an_object() {
        let longest = "a".repeat(MAX_LENGTH);
        let space = AddressSpace::try_from(longest.clone()).unwrap();
        assert_eq!(space.claim_name("::1".parse().unwrap()).len(), 253);
        for name in ["Blue", "a_b", "-a", "a-", "a..b", "a b", &(longest + "a")] {
            assert!(AddressSpace::try_from(name.to_owned()).is_err(), "{name}");
        }
    }
}
