//! Whereabouts' objects, as far as sharing a range with it takes.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use podlease_report::{AddressSpace, Claim};
use serde::{Deserialize, Serialize};

pub const GROUP: &str = "whereabouts.cni.cncf.io";
pub const VERSION: &str = "v1alpha1";

/// No name that the API server admits has more.
const MAX_DASHES: usize = 253;

/// The `spec` of an IPPool.
#[derive(Clone, Debug, Deserialize)]
pub struct IpPool {
    pub range: IpNet,
    /// By the decimal offset from the subnet's first address.
    #[serde(default)]
    pub allocations: Option<BTreeMap<String, Allocation>>,
}

/// An entry of an IPPool, or the `spec` of an OverlappingRangeIPReservation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allocation {
    #[serde(alias = "containerid")]
    pub id: String,
    /// podlease leaves it empty, since Whereabouts then never takes the address away.
    pub podref: String,
    pub ifname: String,
}

impl Allocation {
    /// Whether podlease wrote it for `claim`, which is of its address. An operator's reservation
    /// names no pod either.
    pub fn mirrors(&self, claim: &Claim) -> bool {
        let holder = claim.holder.as_ref();
        self.podref.is_empty() && holder.is_some_and(|holder| holder.container_id == self.id)
    }
}

impl IpPool {
    /// `None` for an address that Whereabouts could not give from this pool.
    pub fn key_of(&self, address: IpAddr) -> Option<String> {
        let offset =
            (self.range.contains(&address)).then(|| bits(address) - bits(self.range.network()));
        Some(i64::try_from(offset?).ok()?.to_string())
    }

    pub fn allocation_of(&self, address: IpAddr) -> Option<&Allocation> {
        self.allocations.as_ref()?.get(&self.key_of(address)?)
    }

    pub fn entries(&self) -> impl Iterator<Item = (IpAddr, &Allocation)> {
        self.allocations
            .iter()
            .flatten()
            .filter_map(|(key, allocation)| {
                let number = bits(self.range.network()).checked_add(key.parse().ok()?)?;
                let address = match self.range {
                    IpNet::V4(_) => Ipv4Addr::from_bits(number.try_into().ok()?).into(),
                    IpNet::V6(_) => Ipv6Addr::from_bits(number).into(),
                };
                Some((address, allocation))
            })
    }
}

impl IpPool {
    /// Whether a pool of this name belongs to `space`, whole or as a node's slice.
    pub fn is_of(&self, name: &str, space: &AddressSpace, is_node: impl Fn(&str) -> bool) -> bool {
        let fits = |reading: &PoolName<'_>| {
            reading.range.trunc() == self.range.trunc() && reading.node.is_none_or(&is_node)
        };
        PoolName::readings(name, space).iter().any(fits)
    }
}

/// Each address space with which an object's name may begin, and the rest of the name.
pub(crate) fn spaces_in(name: &str) -> impl Iterator<Item = (AddressSpace, &str)> {
    let dashes = name.match_indices('-').take(MAX_DASHES);
    let cuts = dashes.map(|(at, _)| (&name[..at], &name[at + 1..]));
    let valid = |(space, rest): (&str, _)| Some((space.to_owned().try_into().ok()?, rest));
    [("", name)].into_iter().chain(cuts).filter_map(valid)
}

/// One way to read an IPPool's name, which is `[network_name-][node-]CIDR`.
#[derive(Debug, PartialEq)]
pub struct PoolName<'a> {
    pub range: IpNet,
    /// The pool is a node's slice if this is a node's name, and is otherwise another network's.
    pub node: Option<&'a str>,
}

impl<'a> PoolName<'a> {
    /// Dashes stand for colons too, so a name may have several readings.
    pub fn readings(name: &'a str, space: &AddressSpace) -> Vec<Self> {
        let Some((rest, length)) =
            (name.strip_prefix(&space.prefix())).and_then(|rest| rest.rsplit_once('-'))
        else {
            return Vec::new();
        };
        let cuts = rest
            .match_indices('-')
            .map(|(at, _)| (Some(&rest[..at]), &rest[at + 1..]));
        let reading = |(node, address): (Option<&'a str>, &str)| {
            let range = format!("{}/{length}", address.replace('-', ":"))
                .parse()
                .ok()?;
            Some(Self { range, node })
        };
        [(None, rest)]
            .into_iter()
            .chain(cuts)
            .filter_map(reading)
            .collect()
    }
}

pub fn reservation_name(space: &AddressSpace, address: IpAddr) -> String {
    let text = address.to_string().replace(':', "-");
    let ending = if text.ends_with('-') { "0" } else { "" };
    [&space.prefix(), &text, ending].concat()
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(name: &str, space: &str) -> Vec<String> {
        let found = PoolName::readings(name, &AddressSpace::of_network(space));
        let words = |found: &PoolName<'_>| format!("{} {}", found.node.unwrap_or("."), found.range);
        found.iter().map(words).collect()
    }

    #[test]
    fn a_pools_name_gives_its_range_and_any_node() {
        assert_eq!(readings("10.5.0.0-24", ""), [". 10.5.0.0/24"]);
        assert_eq!(readings("blue-10.5.0.0-24", "blue"), [". 10.5.0.0/24"]);
        assert_eq!(
            readings("blue-n-1-10.5.0.0-26", "blue"),
            ["n-1 10.5.0.0/26"]
        );
        assert_eq!(readings("blue-10.5.0.0-24", ""), ["blue 10.5.0.0/24"]);
        assert_eq!(readings("fd00-1---64", "")[0], ". fd00:1::/64");
        assert!(readings("10.5.0.0-24", "blue").is_empty());
    }

    #[test]
    fn names_and_offsets_are_those_of_whereabouts() {
        let name = |space, address: &str| {
            reservation_name(&AddressSpace::of_network(space), address.parse().unwrap())
        };
        assert_eq!(name("blue", "10.50.0.1"), "blue-10.50.0.1");
        assert_eq!(name("", "fd00:1::1"), "fd00-1--1");
        assert_eq!(name("", "fd00:1::"), "fd00-1--0");

        let pool = serde_json::json!({"range": "fd00::/32", "allocations": {"258": {}, "x": {}}});
        let pool = IpPool::deserialize(pool).unwrap();
        let addresses = Vec::from_iter(pool.entries().map(|(address, _)| address.to_string()));
        assert_eq!(addresses, ["fd00::102"]);
        let key = |address: &str| pool.key_of(address.parse().unwrap());
        assert_eq!(key("fd00::102").unwrap(), "258");
        assert_eq!(
            [key("fd00:0:1::"), key("fe00::1"), key("10.0.0.1")],
            [None, None, None]
        );
    }
}
