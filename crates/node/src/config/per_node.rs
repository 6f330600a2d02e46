//! `perNode`: ranges of which each node leases a share of its own.

use std::path::PathBuf;

use ipnet::IpNet;

use super::json::Object;
use super::{invalid, pod_cidrs, ranges};
use crate::cni::Error;
use crate::pool::{Division, Gateway, Pool, PoolSpec, Range, RangeSpec, Span};
use crate::text::some_of;

/// Beside those of a range.
pub const KEYS: [&str; 3] = ["ranges", "clusterCIDR", "podCIDRFile"];

const BEFORE_AN_EDIT: &str = "an edit moves every node's share, so first delete the network's pods \
    on all nodes, or move to a range that does not overlap this one";

pub struct PerNode {
    /// The whole ranges.
    pub sets: Vec<Vec<RangeSpec>>,
    cluster: IpNet,
    pub pod_cidr_file: PathBuf,
}

impl PerNode {
    pub fn read(ipam: &Object<'_>) -> Result<Option<Self>, Error> {
        let Some(object) = ipam.get("perNode").object()? else {
            return Ok(None);
        };
        let [sets_key, cluster_key, file_key] = KEYS.map(|key| object.get(key));
        let mut sets = Vec::from_iter(ranges::range(&object)?.map(|flat| vec![flat]));
        ranges::append_sets(sets_key, &mut sets).map_err(in_per_node)?;
        if sets.is_empty() {
            return Err(invalid(format!("{} has no range", object.path()))
                .details("give it a subnet or ranges; a range outside it is not divided"));
        }
        for outer in [&object, ipam] {
            require_no_loose_key(outer)?;
            ranges::inherit_no_gateway(outer, &mut sets);
        }
        if object.get("exclude").is_given() {
            return Err(invalid("ipam.perNode.exclude would be ignored".to_owned())
                .details("move it to ipam.exclude, which applies to every share"));
        }
        sets.iter()
            .flatten()
            .try_for_each(require_gateway_of_its_family)?;
        let spec = PoolSpec {
            sets: sets.clone(),
            ..PoolSpec::default()
        };
        Pool::new(spec).map_err(|error| in_per_node(invalid(error.to_string())))?;

        let advice = "give the one CIDR that holds every node's podCIDR, \
                      as kube-controller-manager's --cluster-cidr does";
        let fault =
            |fault: String| invalid(format!("{} {fault}", cluster_key.path())).details(advice);
        let cluster = match ranges::cidr(&cluster_key)? {
            None => return Err(fault("is missing".to_owned())),
            Some(cidr) if cidr != cidr.trunc() => {
                return Err(fault(format!("{cidr} has host bits set")));
            }
            Some(cidr) => cidr,
        };
        Ok(Some(Self {
            sets,
            cluster,
            pod_cidr_file: super::path(&file_key)?.unwrap_or(pod_cidrs::DEFAULT_FILE.into()),
        }))
    }

    /// Appends a set to `spec` for each of the whole ones, with this node's share of each range.
    pub fn add_shares(&self, pod_cidrs: &[IpNet], spec: &mut PoolSpec) -> Result<(), Error> {
        let pod_cidrs = self.of_cluster(pod_cidrs)?;
        for set in &self.sets {
            let divided = set
                .iter()
                .filter_map(|it| Some((it, Division::of(it, self.cluster)?)));
            let (mut shares, mut spans) = (Vec::new(), Vec::new());
            for (whole, division) in divided {
                for span in pod_cidrs.iter().filter_map(|&it| division.share(it)) {
                    shares.extend(narrowed(whole, span));
                    spans.push(span);
                }
                spec.divisions.push(division);
            }
            let alone = Pool::new(PoolSpec {
                sets: vec![shares.clone()],
                exclude: spec.exclude.clone(),
                ..PoolSpec::default()
            });
            if shares.is_empty() || alone.is_ok_and(|it| it.sets()[0].size() == 0) {
                return Err(self.nothing_to_lease(set, &pod_cidrs, &spans));
            }
            spec.sets.push(shares);
        }
        Ok(())
    }

    /// Those of the cluster's family.
    fn of_cluster(&self, all: &[IpNet]) -> Result<Vec<IpNet>, Error> {
        let is_of_family = |it: &IpNet| it.addr().is_ipv4() == self.cluster.addr().is_ipv4();
        let own = Vec::from_iter(all.iter().copied().filter(is_of_family));
        let outside = own.iter().find(|it| !self.cluster.contains(*it));
        match outside.or(all.first().filter(|_| own.is_empty())) {
            None => Ok(IpNet::aggregate(&own)),
            Some(outside) => Err(invalid(format!(
                "this node's podCIDR {outside} is outside ipam.perNode.clusterCIDR {}",
                self.cluster
            ))
            .details(format!(
                "clusterCIDR must hold every node's podCIDR, \
                 as kube-controller-manager's --cluster-cidr does; {BEFORE_AN_EDIT}"
            ))),
        }
    }

    fn nothing_to_lease(&self, set: &[RangeSpec], pod_cidrs: &[IpNet], shares: &[Span]) -> Error {
        let narrowest = pod_cidrs.iter().map(IpNet::prefix_len).max();
        let node_bits = narrowest
            .unwrap_or_default()
            .saturating_sub(self.cluster.prefix_len());
        // Four for each node, since a share may hold the network's address and the gateway.
        let host_bits = node_bits.saturating_add(2);
        let family_bits = set.first().map_or(0, |it| it.subnet.max_prefix_len());
        let enough = family_bits.checked_sub(host_bits);
        let has_bounds = set.iter().any(|it| it.start.or(it.end).is_some());
        let larger = match enough.filter(|_| !has_bounds) {
            Some(prefix) => format!("a subnet of /{prefix} or larger"),
            None => format!("a range of at least 2^{host_bits} addresses"),
        };
        let what = match shares {
            [] => "it is less than one address".to_owned(),
            _ => format!("no address of {} may be leased", some_of(shares, |it| it)),
        };
        invalid(format!(
            "the share of podCIDR {} in ipam.perNode has nothing to lease: {what}",
            some_of(pod_cidrs, |it| it)
        ))
        .details(format!(
            "clusterCIDR {} has room for 2^{node_bits} such nodes; use {larger}, \
             a narrower clusterCIDR, or an exclude that spares part of each share; {BEFORE_AN_EDIT}",
            self.cluster
        ))
    }
}

/// host-local ignores these with no subnet beside them. Here that would lease the router's address.
fn require_no_loose_key(object: &Object<'_>) -> Result<(), Error> {
    let [subnet, rest @ ..] = ranges::RANGE_KEYS;
    let is_loose = |&key: &&str| {
        let is_inherited = key == "gateway" && ranges::has_no_gateway(object);
        let is_empty = matches!(
            object.get(key).string().as_ref().map(Option::as_deref),
            Ok(None | Some(""))
        );
        !object.get(subnet).is_given() && !is_empty && !is_inherited
    };
    match rest.into_iter().find(is_loose) {
        None => Ok(()),
        Some(key) => Err(
            invalid(format!("{} would be ignored", object.get(key).path()))
                .details("move it beside its subnet, in ipam.perNode"),
        ),
    }
}

fn require_gateway_of_its_family(range: &RangeSpec) -> Result<(), Error> {
    match range.gateway {
        Gateway::At(Some(gateway)) if gateway.is_ipv4() != range.subnet.addr().is_ipv4() => {
            Err(in_per_node(invalid(format!(
                "gateway {gateway} is not of the family of subnet {}",
                range.subnet
            ))))
        }
        _ => Ok(()),
    }
}

/// The part of `whole` that lies in `share`, if any may be leased.
fn narrowed(whole: &RangeSpec, share: Span) -> Option<RangeSpec> {
    let span = Range::new(whole).ok()?.span().intersection(&share)?;
    Some(RangeSpec {
        start: Some(span.first()),
        end: Some(span.last()),
        ..whole.clone()
    })
}

fn in_per_node(error: Error) -> Error {
    Error::new(error.code, format!("ipam.perNode: {}", error.msg)).details(error.details)
}
