//! flannel's subnet file, read as its plugin reads it: with no quotes, spaces or `export`.

use std::path::Path;

use ipnet::IpNet;

use crate::text;

/// For IPv4 and for IPv6, the variables of the cluster's network and of this node's subnet.
pub const FAMILIES: [(&str, &str); 2] = [
    ("FLANNEL_NETWORK", "FLANNEL_SUBNET"),
    ("FLANNEL_IPV6_NETWORK", "FLANNEL_IPV6_SUBNET"),
];
const MTU: &str = "FLANNEL_MTU";
const MASQUERADE: &str = "FLANNEL_IPMASQ";

pub struct SubnetEnv(pub String);

impl SubnetEnv {
    /// A file that cannot be read has a finding of its own.
    pub fn read(path: &Path) -> Option<Self> {
        text::read_file(path, text::MAX_NAMED_FILE).ok().map(Self)
    }

    /// The plugin goes by the last.
    pub fn values(&self, variable: &str) -> Vec<&str> {
        let pairs = self.0.lines().filter_map(|line| line.split_once('='));
        let wanted = pairs.filter(|(name, _)| *name == variable);
        wanted.map(|(_, value)| value).collect()
    }

    pub fn cidrs(&self, variable: &str) -> Vec<IpNet> {
        let value = self.values(variable).pop().unwrap_or_default();
        let cidrs = value
            .split(',')
            .filter_map(|word| word.parse::<IpNet>().ok());
        cidrs.map(|cidr| cidr.trunc()).collect()
    }

    pub fn networks(&self) -> Vec<IpNet> {
        FAMILIES.map(|(network, _)| self.cidrs(network)).concat()
    }

    pub fn subnets(&self) -> Vec<IpNet> {
        FAMILIES.map(|(_, subnet)| self.cidrs(subnet)).concat()
    }

    pub fn mtu(&self) -> Option<i64> {
        self.values(MTU).pop()?.parse().ok()
    }

    /// Why the plugin would refuse the file.
    pub fn refusal(&self) -> Option<String> {
        let [(network, subnet), (ipv6_network, ipv6_subnet)] = FAMILIES;
        for variable in [network, subnet, ipv6_network, ipv6_subnet, MTU] {
            let is_valid = |value: &&str| match variable {
                MTU => value.parse::<u32>().is_ok(),
                _ => value.split(',').all(|word| word.parse::<IpNet>().is_ok()),
            };
            if let Some(value) = self
                .values(variable)
                .into_iter()
                .find(|value| !is_valid(value))
            {
                return Some(format!(
                    "has the invalid {variable} {:?}",
                    text::clip(value, 60)
                ));
            }
        }
        let needed = [
            (network, self.networks().is_empty()),
            (subnet, self.subnets().is_empty()),
            (MTU, self.mtu().is_none()),
            (MASQUERADE, self.values(MASQUERADE).is_empty()),
        ];
        let (variable, _) = needed.into_iter().find(|&(_, is_missing)| is_missing)?;
        Some(format!("has no line that begins with {variable}="))
    }
}
