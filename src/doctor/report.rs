//! What `doctor` found.

use std::net::IpAddr;
use std::path::Path;

use serde::Serialize;

use crate::inventory::{Network, Scope};
use crate::report::{Advice, CHECKS_THAT_STOP_PODS, Finding};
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
        let has_checked_nothing = self.networks.is_empty() && self.problems == 0;
        has_checked_nothing
            || (self.findings.iter()).any(|it| it.check == Check::UnreadableStore.to_string())
    }
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    InvalidConfig,
    UnknownKey,
    NoPodCidr,
    NoClaims,
    UnreadableStore,
    DuplicateAddress,
    UnleasedAddress,
    OutsideRanges,
    StaleLeases,
    OwnerlessLeases,
    LeakedLeases,
    UnknownLeases,
    NearlyFull,
    SharedSubnet,
    OldBridgeAddress,
    ForeignRoute,
    WrongExtension,
    NoConfig,
    ShadowedConfig,
    MissingPlugin,
    MissingFile,
    NoIpam,
    WrongPlugin,
    RefusedAdds,
    ManySandboxes,
    UnusableBridge,
    SharedBridge,
    NoGateway,
    SubnetOverlap,
    Ipv6Disabled,
    RefusedRoute,
    PolicyRoute,
    AddressOnLan,
    ContradictoryFile,
    Share,
    MovedShare,
    AddressInOtherShare,
    NotChecked,
}

/// Where a check puts what it finds about one network, or about the node.
pub struct Findings<'a> {
    report: &'a mut Report,
    network: Option<String>,
    /// The flags that make another command see the same network.
    flags: String,
    /// Whether `flags` name a directory, which the kubectl plugin does not take.
    has_dirs: bool,
    /// Whether the network is podman's or nerdctl's, whose containers `crictl` does not list.
    pub is_picked_by_name: bool,
    /// Whether the commands that run here ask the runtime for its list themselves.
    pub has_runtime_list: bool,
    /// Whether the network is Nomad's bridge, whose leases belong to allocations.
    pub is_nomads: bool,
    /// Whether a kubelet's `maxPods` limits how many leases the network needs.
    pub has_kubelet: bool,
    /// Whether the config at hand is one by which no pod starts, so that no fault in it stops one.
    pub is_unused: bool,
}

impl<'a> Findings<'a> {
    pub fn of_node(report: &'a mut Report) -> Self {
        Self {
            report,
            network: None,
            flags: String::new(),
            has_dirs: false,
            is_picked_by_name: false,
            has_runtime_list: false,
            is_nomads: false,
            has_kubelet: false,
            is_unused: false,
        }
    }

    pub fn of_network(report: &'a mut Report, network: &Network, scope: Scope<'_>) -> Self {
        let mut flags = format!("--network {}", quoted(&network.name));
        for (flag, dir) in [
            ("--conf-dir", scope.conf_dir),
            ("--data-dir", scope.data_dir),
        ] {
            flags.extend(dir.map(|dir| format!(" {flag} {}", quoted_path(dir))));
        }
        Self {
            report,
            network: Some(network.name.clone()),
            flags,
            has_dirs: scope.conf_dir.or(scope.data_dir).is_some(),
            is_picked_by_name: false,
            has_runtime_list: false,
            is_nomads: false,
            has_kubelet: false,
            is_unused: false,
        }
    }

    /// A podlease command for this network, ready to paste. Its `operand` and `switch` may be empty.
    pub fn command(&self, command: &str, operand: &str, switch: &str) -> Advice {
        let arguments = format!("{operand} {} {switch}", self.flags);
        let advice = Advice::command(command, arguments.trim());
        match self.has_dirs {
            true => advice.words(None).into(),
            false => advice,
        }
    }

    /// Advice to free leases, which begins with a dry run.
    pub fn freeing(&self, command: &str, operand: &str) -> Advice {
        self.command(command, operand, "--dry-run")
            + " shows what would be freed, and does it without --dry-run"
    }

    /// Mere words, since on another machine the command would list that machine's sandboxes.
    pub fn freeing_leaks(&self) -> String {
        let gc = format!("podlease gc --keep - {}", self.flags);
        if self.is_nomads {
            return format!(
                "given the ids of all this client's allocations, as from `nomad node status -self -verbose`, \
                 `{gc} --dry-run` shows the leases of those that are gone, and frees them without --dry-run"
            );
        }
        if self.is_picked_by_name {
            return format!(
                "given the ids of all the runtime's containers, as from `podman ps -aq --no-trunc`, \
                 `{gc} --dry-run` shows the leases of those that are gone, and frees them without --dry-run"
            );
        }
        if self.has_runtime_list {
            return "the finding leaked-leases names any that the runtime has forgotten".to_owned();
        }
        format!(
            "`crictl pods -q | {gc} --dry-run` shows the leases of pods that are gone, and frees them without --dry-run"
        )
    }

    pub fn problem(&mut self, check: Check, message: impl Into<String>, advice: impl Into<Advice>) {
        self.add(Severity::Problem, check, message, advice);
    }

    pub fn note(&mut self, check: Check, message: impl Into<String>, advice: impl Into<Advice>) {
        self.add(Severity::Note, check, message, advice);
    }

    pub fn add(
        &mut self,
        severity: Severity,
        check: Check,
        message: impl Into<String>,
        advice: impl Into<Advice>,
    ) {
        let is_harmless = self.is_unused && CHECKS_THAT_STOP_PODS.contains(&&*check.to_string());
        let severity = problem_if(severity == Severity::Problem && !is_harmless);
        match severity {
            Severity::Problem => self.report.problems += 1,
            Severity::Note => self.report.notes += 1,
        }
        let advice = advice.into();
        self.report.findings.push(Finding {
            network: self.network.clone(),
            advice: advice.words(None),
            advice_parts: advice.has_command().then_some(advice),
            ..Finding::new(severity, check, message.into())
        });
    }

    /// Says which pods' addresses the latest finding is about.
    pub fn about(&mut self, addresses: impl IntoIterator<Item = IpAddr>) {
        if let Some(latest) = self.report.findings.last_mut() {
            latest.addresses.extend(addresses);
        }
    }
}

pub fn problem_if(is_problem: bool) -> Severity {
    match is_problem {
        true => Severity::Problem,
        false => Severity::Note,
    }
}

pub fn quoted_path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

/// One word for a shell. Advice gets pasted, so outside text in it must not be able to run.
pub fn quoted(word: &str) -> String {
    let is_plain = |b: u8| b.is_ascii_alphanumeric() || b"_.-/".contains(&b);
    if !word.is_empty() && word.bytes().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
