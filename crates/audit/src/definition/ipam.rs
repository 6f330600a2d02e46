//! The addresses that a definition gives out, and who keeps track of them. Keys are in lower case.

use std::net::IpAddr;
use std::rc::Rc;

use anyhow::{Context, Result};
use ipnet::IpNet;
use podlease_report::AddressSpace;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::Name;
use crate::span::{self, Span};

pub struct Range {
    pub span: Span,
    pub keeper: Rc<Keeper>,
}

/// Who remembers which addresses are taken. Ranges with one keeper may overlap without harm.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Keeper {
    /// The store at this path on each node, which knows nothing of the other nodes.
    EachNode(String),
    /// The same, but with `perNode`, under which nodes agree if they divide the same ranges alike.
    Shares {
        store: String,
        /// Where their addresses are claimed, on the nodes whose agents serve claims.
        space: AddressSpace,
        cluster_cidr: IpNet,
        whole: Vec<Span>,
    },
    /// podlease claims each address of a cluster-wide pool, under this `network_name`.
    Claims(String),
    /// Whereabouts has a pool for each subnet of a network.
    Whereabouts {
        network: String,
        subnet: IpNet,
        /// Whether it also reserves each address against the network's other pools.
        reserves: bool,
    },
    /// Each pod of this definition gets the same address.
    Nobody(Name),
}

impl Keeper {
    /// The `network_name`, if all the nodes lease from the same range.
    pub fn cluster_wide_space(&self) -> Option<&str> {
        match self {
            Self::Claims(network) | Self::Whereabouts { network, .. } => Some(network),
            _ => None,
        }
    }
}

/// `network` is the config's name.
pub fn ranges(ipam: &Value, definition: &Name, network: &str) -> Result<Vec<Range>> {
    match ipam["type"].as_str() {
        Some("podlease") if ipam.get("range").or(ipam.get("ipranges")).is_some() => {
            cluster_wide(ipam, |network, _| Keeper::Claims(network))
        }
        Some("host-local" | "podlease") => on_nodes(ipam, network),
        Some("whereabouts") => cluster_wide(ipam, |network, subnet| Keeper::Whereabouts {
            network,
            subnet,
            reserves: ipam["enable_overlapping_ranges"] != false,
        }),
        Some("static") => {
            let addresses = ipam["addresses"].as_array().into_iter().flatten();
            let fixed = addresses.filter_map(|entry| entry["address"].as_str());
            let spans = fixed.map(|text| Ok(one(cidr(text)?.addr())));
            let spans = span::subtract(spans.collect::<Result<_>>()?, Vec::new());
            Ok(kept_by(Keeper::Nobody(definition.clone()), spans))
        }
        _ => Ok(Vec::new()),
    }
}

fn kept_by(keeper: Keeper, spans: Vec<Span>) -> Vec<Range> {
    let keeper = Rc::new(keeper);
    let range = |span| Range {
        span,
        keeper: keeper.clone(),
    };
    spans.into_iter().map(range).collect()
}

/// One of host-local's ranges, or the object that holds them all.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a range")]
struct LocalRanges {
    subnet: Option<String>,
    rangestart: Option<IpAddr>,
    rangeend: Option<IpAddr>,
    gateway: Option<String>,
    ranges: Vec<Vec<LocalRanges>>,
}

impl LocalRanges {
    /// Each range as a whole, and the gateways, which are never leased.
    fn spans(&self) -> Result<(Vec<Span>, Vec<Span>)> {
        let (mut spans, mut gateways) = (Vec::new(), Vec::new());
        for range in self.ranges.iter().flatten().chain([self]) {
            // Calico puts each node's podCIDR in the place of this word.
            let is_fixed = |text: &&str| !text.to_lowercase().starts_with("usepodcidr");
            let Some(subnet) = range.subnet.as_deref().filter(is_fixed) else {
                continue;
            };
            let subnet = cidr(subnet)?;
            let hosts = Span::hosts(subnet);
            let first = range.rangestart.unwrap_or(hosts.first());
            let last = range.rangeend.unwrap_or(hosts.last());
            let span = Span::new(first, last)
                .filter(|_| subnet.contains(&first) && subnet.contains(&last));
            spans.push(span.with_context(|| format!("{first}-{last} is no range in {subnet}"))?);
            let outer = self.gateway.as_deref().filter(|text| *text == "none");
            match range.gateway.as_deref().or(outer) {
                Some("none") => {}
                Some(gateway) => gateways.push(one(address(gateway)?)),
                None if hosts == Span::whole(subnet) => {}
                None => gateways.push(one(hosts.first())),
            }
        }
        Ok((spans, gateways))
    }
}

fn on_nodes(ipam: &Value, network: &str) -> Result<Vec<Range>> {
    let directory = ipam["datadir"].as_str().unwrap_or("/var/lib/cni/networks");
    let store = format!("{}/{network}", directory.trim_end_matches('/'));
    let excluded = exclusions(ipam)?;
    let leased = |spans, gateways| span::subtract(spans, [gateways, excluded.clone()].concat());

    let (spans, gateways) = LocalRanges::deserialize(ipam)?.spans()?;
    let mut ranges = kept_by(Keeper::EachNode(store.clone()), leased(spans, gateways));
    if let Some(per_node) = ipam.get("pernode") {
        let (spans, gateways) = LocalRanges::deserialize(per_node)?.spans()?;
        let cluster_cidr = per_node["clustercidr"].as_str();
        let keeper = Keeper::Shares {
            store,
            space: AddressSpace::of_network(network),
            cluster_cidr: cidr(cluster_cidr.context("perNode has no clusterCIDR")?)?,
            whole: spans.clone(),
        };
        ranges.extend(kept_by(keeper, leased(spans, gateways)));
    }
    Ok(ranges)
}

/// `keeper_of` gets the `network_name` and a range's subnet.
fn cluster_wide(ipam: &Value, keeper_of: impl Fn(String, IpNet) -> Keeper) -> Result<Vec<Range>> {
    let mut ranges = Vec::new();
    let listed = ipam["ipranges"].as_array().into_iter().flatten();
    for entry in listed.chain([ipam]) {
        let Some(text) = entry["range"].as_str() else {
            continue;
        };
        let bound = |key: &str| entry[key].as_str().and_then(|text| text.parse().ok());
        let (subnet, first, last) = match text.split_once('-') {
            Some((first, rest)) => (cidr(rest)?, Some(address(first)?), Some(cidr(rest)?.addr())),
            None => (cidr(text)?, bound("range_start"), bound("range_end")),
        };
        // Whereabouts ignores a bound that makes no sense.
        let hosts = Span::hosts(subnet);
        let first = first.filter(|first| subnet.contains(first));
        let first = first.unwrap_or(hosts.first());
        let last = last.filter(|last| subnet.contains(last) && *last >= first);
        let span = Span::new(first, last.unwrap_or(hosts.last())).unwrap_or(hosts);
        let network = ipam["network_name"].as_str().unwrap_or_default();
        let keeper = keeper_of(network.to_owned(), subnet.trunc());
        let spans = span::subtract(vec![span], exclusions(entry)?);
        ranges.extend(kept_by(keeper, spans));
    }
    Ok(ranges)
}

/// The addresses, CIDRs and `first-last` spans under `exclude`.
fn exclusions(object: &Value) -> Result<Vec<Span>> {
    let parse = |text: &str| match text.split_once('-') {
        Some((first, last)) => Span::new(address(first)?, address(last)?)
            .with_context(|| format!("{text:?} is no span of addresses")),
        None if text.contains('/') => cidr(text).map(Span::whole),
        None => address(text).map(one),
    };
    let texts = Option::<Vec<&str>>::deserialize(&object["exclude"]).context("exclude")?;
    texts.into_iter().flatten().map(parse).collect()
}

fn one(address: IpAddr) -> Span {
    Span::whole(address.into())
}

fn address(text: &str) -> Result<IpAddr> {
    crate::object::address(text.trim())
}

fn cidr(text: &str) -> Result<IpNet> {
    (text.parse().ok()).with_context(|| format!("{text:?} is not a CIDR"))
}
