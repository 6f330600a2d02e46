//! What `doctor` found.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::inventory::{Network, Scope};
use crate::text::Severity;

#[derive(Default, Serialize)]
pub struct Report {
    pub networks: Vec<String>,
    pub problems: usize,
    pub notes: usize,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn is_incomplete(&self) -> bool {
        self.findings
            .iter()
            .any(|it| it.check == Check::UnreadableStore)
    }
}

#[derive(Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub check: Check,
    pub network: Option<String>,
    pub message: String,
    pub advice: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    InvalidConfig,
    UnknownKey,
    NoPodCidr,
    UnreadableStore,
    DuplicateAddress,
    UnleasedAddress,
    OutsideRanges,
    StaleLeases,
    OwnerlessLeases,
    UnknownLeases,
    NearlyFull,
    SharedSubnet,
    OldBridgeAddress,
    ForeignRoute,
    NotChecked,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InvalidConfig => "invalid-config",
            Self::UnknownKey => "unknown-key",
            Self::NoPodCidr => "no-pod-cidr",
            Self::UnreadableStore => "unreadable-store",
            Self::DuplicateAddress => "duplicate-address",
            Self::UnleasedAddress => "unleased-address",
            Self::OutsideRanges => "outside-ranges",
            Self::StaleLeases => "stale-leases",
            Self::OwnerlessLeases => "ownerless-leases",
            Self::UnknownLeases => "unknown-leases",
            Self::NearlyFull => "nearly-full",
            Self::SharedSubnet => "shared-subnet",
            Self::OldBridgeAddress => "old-bridge-address",
            Self::ForeignRoute => "foreign-route",
            Self::NotChecked => "not-checked",
        })
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Where a check puts what it finds about one network, or about the node.
pub struct Findings<'a> {
    report: &'a mut Report,
    network: Option<String>,
    /// The flags that make another command see the same network.
    flags: String,
}

impl<'a> Findings<'a> {
    pub fn of_node(report: &'a mut Report) -> Self {
        Self {
            report,
            network: None,
            flags: String::new(),
        }
    }

    pub fn of_network(report: &'a mut Report, network: &Network, scope: Scope<'_>) -> Self {
        let mut flags = format!("--network {}", quoted(&network.name));
        for (flag, dir) in [
            ("--conf-dir", scope.conf_dir),
            ("--data-dir", scope.data_dir),
        ] {
            flags.extend(dir.map(|dir| format!(" {flag} {}", quoted(&dir.to_string_lossy()))));
        }
        Self {
            report,
            network: Some(network.name.clone()),
            flags,
        }
    }

    /// A podlease command for this network, ready to paste.
    pub fn command(&self, arguments: &str) -> String {
        format!("podlease {arguments} {}", self.flags)
    }

    pub fn problem(&mut self, check: Check, message: impl Into<String>, advice: impl Into<String>) {
        self.add(Severity::Problem, check, message, advice);
    }

    pub fn note(&mut self, check: Check, message: impl Into<String>, advice: impl Into<String>) {
        self.add(Severity::Note, check, message, advice);
    }

    pub fn add(
        &mut self,
        severity: Severity,
        check: Check,
        message: impl Into<String>,
        advice: impl Into<String>,
    ) {
        match severity {
            Severity::Problem => self.report.problems += 1,
            Severity::Note => self.report.notes += 1,
        }
        self.report.findings.push(Finding {
            severity,
            check,
            network: self.network.clone(),
            message: message.into(),
            advice: advice.into(),
        });
    }
}

/// One word for a shell. Advice gets pasted, so outside text in it must not be able to run.
pub fn quoted(word: &str) -> String {
    let is_plain = |b: u8| b.is_ascii_alphanumeric() || b"_.-/".contains(&b);
    if !word.is_empty() && word.bytes().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
