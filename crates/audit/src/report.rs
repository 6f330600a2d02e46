//! What an audit found. These types are also the `--json` output.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};

use super::cluster::{Cluster, Kind, Name};
use podlease_report::Finding;
use podlease_text::Severity;

/// The most findings that are kept of one check and severity. The rest are only counted, so that a
/// cluster in which everything is wrong needs little more memory than a sound one.
const MAX_FINDINGS: usize = 10_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    pub read: Census,
    pub problems: usize,
    pub notes: usize,
    /// Problems first, and then in the order of the checks.
    #[serde(serialize_with = "as_findings")]
    pub(super) findings: Tallies<'a>,
    pub not_checked: Vec<String>,
    /// How many more nodes the cluster CIDRs have room for, if that was asked and can be told.
    pub more_nodes: Option<u64>,
}

type Tallies<'a> = BTreeMap<(Severity, Check), Tally<'a>>;

/// What one check has found with one severity.
#[derive(Default)]
pub(super) struct Tally<'a> {
    pub total: usize,
    /// Each message with its objects. A whole [`Finding`] would take four times the memory.
    pub kept: Vec<(String, Vec<&'a Name>)>,
}

fn as_findings<S: Serializer>(tallies: &Tallies<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(tallies.iter().flat_map(|(&(severity, check), tally)| {
        tally.kept.iter().map(move |(message, objects)| Finding {
            objects: Some(objects.clone()),
            ..Finding::new(severity, check, message.clone())
        })
    }))
}

/// How many objects of each kind were read.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Census {
    pub nodes: usize,
    pub pods: usize,
    pub endpoint_slices: usize,
    pub endpoints: usize,
    pub services: usize,
    pub network_attachment_definitions: usize,
    pub address_claims: usize,
    pub ip_pools: usize,
    pub reservations: usize,
    pub other: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    CidrOverlap,
    NoPodCidr,
    PodLacksFamily,
    CidrCoversNode,
    CidrCoversService,
    SharedAddress,
    SharedServiceAddress,
    SharedSecondaryAddress,
    NodeLocalRange,
    DefinitionsOverlap,
    DoubledEntry,
    LeakedEntry,
    ClaimMismatch,
    UnclaimedAddress,
    ClaimOfGoneNode,
    UnleasedAddress,
    LeaseMismatch,
    HostNetwork,
    PodOutsideCidr,
    CidrsIgnored,
    StaleEndpoint,
    CidrTooSmall,
    UnusualCapacity,
    ClusterCidr,
}

impl<'a> Report<'a> {
    pub(super) fn new(cluster: &Cluster) -> Self {
        let of_kind = |kind| {
            cluster
                .endpoints
                .keys()
                .filter(|name| name.kind == kind)
                .count()
        };
        Self {
            read: Census {
                nodes: cluster.nodes.len(),
                pods: cluster.pods.len(),
                endpoint_slices: of_kind(Kind::EndpointSlice),
                endpoints: of_kind(Kind::Endpoints),
                services: cluster.services.len(),
                network_attachment_definitions: cluster.definitions.len(),
                address_claims: cluster.claims.len(),
                ip_pools: cluster.ip_pools.len(),
                reservations: cluster.reservations.len(),
                other: cluster.skipped,
            },
            problems: 0,
            notes: 0,
            findings: Tallies::new(),
            not_checked: Vec::new(),
            more_nodes: None,
        }
    }

    /// With no Node, Pod, definition or IPPool, no check can run, and having found no problem means nothing.
    pub fn has_checked_nothing(&self) -> bool {
        let read = &self.read;
        read.nodes + read.pods + read.network_attachment_definitions + read.ip_pools == 0
    }

    /// Whether something was found that a second dump may show to have been passing.
    pub fn wants_confirming(&self) -> bool {
        self.problems > 0 || (self.findings).contains_key(&(Severity::Note, Check::LeakedEntry))
    }

    pub(super) fn add(
        &mut self,
        severity: Severity,
        check: Check,
        message: String,
        objects: impl IntoIterator<Item = &'a Name>,
    ) {
        match severity {
            Severity::Problem => self.problems += 1,
            Severity::Note => self.notes += 1,
        }
        let tally = self.findings.entry((severity, check)).or_default();
        tally.total += 1;
        if tally.total <= MAX_FINDINGS {
            tally.kept.push((message, objects.into_iter().collect()));
        }
    }

    pub(super) fn skip(&mut self, what: &str, why: impl fmt::Display) {
        self.not_checked.push(format!("{what}: {why}"));
    }
}
