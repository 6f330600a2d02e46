//! What an audit found. These types are also the `--json` output.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};

use super::cluster::{Cluster, Kind, Name};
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
pub enum Check {
    CidrOverlap,
    NoPodCidr,
    CidrCoversNode,
    SharedAddress,
    SharedSecondaryAddress,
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

    /// With no Node and no Pod, no check can run, and having found no problem means nothing.
    pub fn has_checked_nothing(&self) -> bool {
        self.read.nodes == 0 && self.read.pods == 0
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

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CidrOverlap => "cidr-overlap",
            Self::NoPodCidr => "no-pod-cidr",
            Self::CidrCoversNode => "cidr-covers-node",
            Self::SharedAddress => "shared-address",
            Self::SharedSecondaryAddress => "shared-secondary-address",
            Self::UnleasedAddress => "unleased-address",
            Self::LeaseMismatch => "lease-mismatch",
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

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
