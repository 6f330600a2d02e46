//! What an audit found. These types are also the `--json` output.

use std::collections::BTreeMap;
use std::fmt::{self, Write as _};

use serde::{Serialize, Serializer};

use super::cluster::{Cluster, Kind, Name};

/// The most findings that are kept of one check and severity. The rest are only counted, so that a
/// cluster in which everything is wrong needs little more memory than a sound one.
const MAX_FINDINGS: usize = 10_000;

/// The most objects that one message names.
pub const MAX_NAMED: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    pub read: Census,
    pub problems: usize,
    pub notes: usize,
    pub findings: Vec<Finding<'a>>,
    pub not_checked: Vec<String>,
    /// How many more nodes the cluster CIDRs have room for, if that was asked and can be told.
    pub more_nodes: Option<u64>,
    /// How many findings there were of each sort, kept or not.
    #[serde(skip)]
    pub totals: BTreeMap<(Severity, Check), usize>,
}

/// How many objects of each kind were read.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Census {
    pub nodes: usize,
    pub pods: usize,
    pub endpoint_slices: usize,
    pub endpoints: usize,
    pub other: usize,
}

#[derive(Serialize)]
pub struct Finding<'a> {
    pub severity: Severity,
    pub check: Check,
    pub message: String,
    pub objects: Vec<&'a Name>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Problem,
    Note,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    CidrOverlap,
    SharedAddress,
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
                other: cluster.skipped,
            },
            problems: 0,
            notes: 0,
            findings: Vec::new(),
            not_checked: Vec::new(),
            more_nodes: None,
            totals: BTreeMap::new(),
        }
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
        let total = self.totals.entry((severity, check)).or_default();
        *total += 1;
        if *total <= MAX_FINDINGS {
            let objects = objects.into_iter().collect();
            self.findings.push(Finding {
                severity,
                check,
                message,
                objects,
            });
        }
    }

    pub(super) fn skip(&mut self, what: &str, why: impl fmt::Display) {
        self.not_checked.push(format!("{what}: {why}"));
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Problem => "problem",
            Self::Note => "note",
        })
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CidrOverlap => "cidr-overlap",
            Self::SharedAddress => "shared-address",
            Self::HostNetwork => "host-network",
            Self::PodOutsideCidr => "pod-outside-cidr",
            Self::CidrsIgnored => "cidrs-ignored",
            Self::StaleEndpoint => "stale-endpoint",
            Self::CidrTooSmall => "cidr-too-small",
            Self::UnusualCapacity => "unusual-capacity",
            Self::ClusterCidr => "cluster-cidr",
        })
    }
}

impl Serialize for Severity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// "1 pod" or "2 pods".
pub fn count<N: fmt::Display + PartialEq + From<u8>>(n: N, noun: &str) -> String {
    let plural = if n == N::from(1) { "" } else { "s" };
    format!("{n} {noun}{plural}")
}

/// "a, b, c and 4 more". Only the items that are named get described.
pub fn some_of<'a, T, D: fmt::Display>(items: &'a [T], describe: impl Fn(&'a T) -> D) -> String {
    let named = items
        .iter()
        .take(MAX_NAMED)
        .map(|item| describe(item).to_string());
    let mut list = named.collect::<Vec<_>>().join(", ");
    if items.len() > MAX_NAMED {
        let _ = write!(list, " and {} more", items.len() - MAX_NAMED);
    }
    list
}
