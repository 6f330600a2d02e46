//! NetworkAttachmentDefinitions that can give two pods on one link the same address.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use podlease_text::{Severity, clip, count, some_of};

use super::group;
use super::networks::{Network, Networks};
use crate::cluster::{Cluster, Name};
use crate::definition::{Keeper, Range, Reach, Segment, Unreadable};
use crate::report::{Check, Report};
use crate::span::Span;

pub fn check<'a>(cluster: &'a Cluster, networks: &Networks<'a>, report: &mut Report<'a>) {
    // With no Nodes in the input, there may be any number.
    let used = BTreeSet::from_iter(networks.all().flat_map(|network| &network.nodes));
    let is_one_node = cluster.nodes.len() == 1 && used.len() <= 1;
    let reach = |network: &Network| match is_one_node {
        true => Reach::Node,
        false => networks.reach(network.definition),
    };
    let by_segment = (networks.all()).map(|network| (&network.definition.segment, network));
    let of_shares = (cluster.claims.values()).filter(|claim| !claim.is_cluster_wide);
    let claimed = BTreeSet::from_iter(of_shares.map(|claim| claim.space.as_str()));
    let mut in_doubt = Vec::new();
    for (segment, neighbours) in group(by_segment) {
        let mut local = neighbours.clone();
        local.retain(|network| !local_spans(network).is_empty());
        for network in &local {
            match reach(network) {
                Reach::Lan => node_local_range(network, local.len() > 1, report),
                Reach::Unknown => in_doubt.push(network.name),
                Reach::Node => {}
            }
        }
        let on_lan = neighbours
            .iter()
            .filter(|network| reach(network) == Reach::Lan);
        let nodes = BTreeSet::from_iter(on_lan.flat_map(|network| &network.nodes));
        overlaps(segment, &neighbours, nodes.len() > 1, &claimed, report);
    }
    if !in_doubt.is_empty() {
        report.skip(
            &format!(
                "the node-local ranges of {}",
                count(in_doubt.len(), "definition")
            ),
            format_args!(
                "the config does not tell whether the network spans nodes, for {}",
                some_of(&in_doubt, |name| name)
            ),
        );
    }
    unknown(cluster, networks, report);
}

/// Those that each node leases on its own.
fn local_spans(network: &Network) -> Vec<Span> {
    let ranges = network.definition.ranges.iter();
    let local = ranges.filter(|range| matches!(*range.keeper, Keeper::EachNode(_)));
    local.map(|range| range.span).collect()
}

fn node_local_range<'a>(network: &Network<'a>, has_siblings: bool, report: &mut Report<'a>) {
    let (spans, nodes) = (local_spans(network), Vec::from_iter(&network.nodes));
    let is_pinned = spans.iter().all(|span| span.is_one_address());
    let (severity, state) = match nodes.len() {
        // An address for one pod, and a definition for each node, are both sound plans.
        0 | 1 if is_pinned => return,
        1 if has_siblings => return,
        0 | 1 => (Severity::Note, "once they run on two nodes".to_owned()),
        _ if network.definition.takes_requests => {
            (Severity::Note, "unless each names its own".to_owned())
        }
        _ => (
            Severity::Problem,
            format!("and they run on {}", some_of(&nodes, |node| node)),
        ),
    };
    let message = format!(
        "{} has each node lease {} on its own, though the nodes share a LAN on {}; its pods \
         can get the same address, {state}",
        network.name,
        some_of(&spans, |span| span),
        network.definition.segment,
    );
    report.add(severity, Check::NodeLocalRange, message, [network.name]);
}

/// Ranges with equal ledgers never give out an address twice between them.
#[derive(PartialEq)]
enum Ledger<'a> {
    Of(&'a Keeper),
    /// Whereabouts' reservations for the network of this name.
    Reservations(&'a str),
    /// A store that two definitions share does not keep their pods on different nodes apart.
    OnlyFor(&'a Name),
}

/// `claimed` has the address spaces in which `perNode` leases are seen to have claims.
fn overlaps<'a>(
    segment: &Segment,
    networks: &[&Network<'a>],
    joins_nodes: bool,
    claimed: &BTreeSet<&str>,
    report: &mut Report<'a>,
) {
    let mut ranges: Vec<(&'a Range, &'a Name)> = Vec::new();
    for network in networks {
        ranges.extend((network.definition.ranges.iter()).map(|range| (range, network.name)));
    }
    ranges.sort_by_key(|(range, _)| range.span);
    let reserving =
        BTreeSet::from_iter(ranges.iter().filter_map(|(range, _)| reserving_pool(range)));
    let ledger = |&(range, name): &(&'a Range, &'a Name)| match &*range.keeper {
        Keeper::Whereabouts {
            network, subnet, ..
        } if reserving.contains(&(network.as_str(), *subnet)) => Ledger::Reservations(network),
        Keeper::EachNode(_) if joins_nodes => Ledger::OnlyFor(name),
        keeper => Ledger::Of(keeper),
    };

    // Two families, or a hole in a range, must not make two findings of the same definitions.
    let mut clashes = BTreeMap::<(BTreeSet<&Name>, Option<&str>), Vec<(&Name, Span)>>::new();
    let mut rest = &ranges[..];
    while let Some(first) = rest.first() {
        let mut extent = first.0.span;
        let touching = rest
            .iter()
            .take_while(|(range, _)| extent.absorbs(range.span));
        let (run, later) = rest.split_at(touching.count());
        let names = BTreeSet::from_iter(run.iter().map(|&(_, name)| name));
        // podlease enters its claims in each pool that Whereabouts has under the same name.
        let of_whereabouts = run.iter().filter_map(|(range, _)| match &*range.keeper {
            Keeper::Whereabouts { network, .. } => Some(network),
            _ => None,
        });
        let shared = BTreeSet::from_iter(of_whereabouts);
        let mut ledgers = (run.iter())
            .filter(|(range, _)| !matches!(&*range.keeper, Keeper::Claims(network) if shared.contains(network)))
            .map(ledger);
        let one = ledgers.next();
        if names.len() > 1 && ledgers.any(|other| Some(other) != one) {
            let space = claim_space(first.0)
                .filter(|&space| (run.iter()).all(|(range, _)| claim_space(range) == Some(space)));
            let spans = run.iter().map(|&(range, name)| (name, range.span));
            clashes.entry((names, space)).or_default().extend(spans);
        }
        rest = later;
    }
    for ((names, space), spans) in clashes {
        let spans = Vec::from_iter(group(spans));
        let message = format!(
            "definitions on {segment} overlap, and do not know of each other's leases: {}",
            some_of(&spans, |(name, spans)| format!(
                "{name} ({})",
                some_of(spans, |span| span)
            )),
        );
        let (severity, doubt) = match space.map(|space| claimed.contains(space)) {
            None => (Severity::Problem, ""),
            Some(false) => (
                Severity::Problem,
                "; claims would make that harmless, but the input has none of their perNode ranges",
            ),
            Some(true) => (
                Severity::Note,
                "; their claims make that harmless, on each node whose agent serves claims",
            ),
        };
        report.add(severity, Check::DefinitionsOverlap, message + doubt, names);
    }
}

fn claim_space(range: &Range) -> Option<&str> {
    match &*range.keeper {
        Keeper::Shares { space, .. } => Some(space.as_str()),
        Keeper::Claims(network) => Some(network),
        _ => None,
    }
}

fn reserving_pool(range: &Range) -> Option<(&str, IpNet)> {
    match &*range.keeper {
        Keeper::Whereabouts {
            network,
            subnet,
            reserves: true,
        } => Some((network, *subnet)),
        _ => None,
    }
}

fn unknown(cluster: &Cluster, networks: &Networks, report: &mut Report) {
    let definitions = cluster.definitions.iter();
    let unreadable = definitions.filter_map(|(name, read)| Some((read.as_ref().err()?, name)));
    let (mut on_the_nodes, mut invalid) = (Vec::new(), Vec::new());
    for (cause, name) in unreadable {
        match cause {
            Unreadable::OnTheNodes => on_the_nodes.push(name.to_string()),
            Unreadable::Invalid(why) => invalid.push(format!("{name} ({})", clip(why, 200))),
        }
    }
    let undefined = Vec::from_iter(networks.undefined.iter().map(|&name| name.to_owned()));
    for (names, why) in [
        (
            undefined,
            "the input has no NetworkAttachmentDefinition for",
        ),
        (on_the_nodes, "the config is in a file on each node, for"),
        (invalid, "the config cannot be read, for"),
    ] {
        if !names.is_empty() {
            let what = format!("the ranges of {}", count(names.len(), "secondary network"));
            report.skip(
                &what,
                format_args!("{why} {}", some_of(&names, |name| name)),
            );
        }
    }
}
