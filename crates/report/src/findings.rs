//! A finding of `doctor` or `audit`.

use std::net::IpAddr;

use podlease_text::{Screen, Severity, Table};
use serde::{Deserialize, Serialize};

use crate::values::if_known;
use crate::{Advice, NONE};

/// The checks of `doctor` whose problems fail an ADD. Those that are surest to come first.
pub const CHECKS_THAT_STOP_PODS: &[&str] = &[
    "old-bridge-address",
    "shared-bridge",
    "unusable-bridge",
    "no-config",
    "no-pod-cidr",
    "no-claims",
    "moved-share",
    "unreadable-store",
    "missing-plugin",
    "missing-file",
    "wrong-plugin",
    "no-ipam",
    "wrong-extension",
    "invalid-config",
    "ipv6-disabled",
    "refused-route",
];

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding<Object = ()> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub severity: Severity,
    pub check: String,
    /// `None` for a file, or the node as a whole.
    pub network: Option<String>,
    pub message: String,
    /// Empty for `audit`, whose manual gives the advice.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub advice: String,
    /// What `advice` was made from, if it has a command that can be run from elsewhere.
    #[serde(default, deserialize_with = "if_known")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice_parts: Option<Advice>,
    /// The addresses of pods that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<IpAddr>,
    /// The objects of the cluster that it is about. Only `audit` has any.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    #[serde(bound(deserialize = ""))]
    pub objects: Option<Vec<Object>>,
}

impl<Object> Finding<Object> {
    pub fn new(severity: Severity, check: impl ToString, message: String) -> Self {
        Self {
            node: None,
            severity,
            check: check.to_string(),
            network: None,
            message,
            advice: String::new(),
            advice_parts: None,
            addresses: Vec::new(),
            objects: None,
        }
    }
}

impl Finding {
    pub fn stops_pods(&self) -> bool {
        self.severity == Severity::Problem && CHECKS_THAT_STOP_PODS.contains(&&*self.check)
    }

    /// Whether it is worth waking someone for.
    pub fn is_urgent(&self) -> bool {
        self.stops_pods() || self.severity == Severity::Problem && self.check == "duplicate-address"
    }

    /// Says which node it is from, and words its commands to reach that node.
    pub fn set_node(&mut self, node: &str) {
        self.node = Some(node.to_owned());
        if let Some(parts) = &self.advice_parts {
            self.advice = parts.words(Some(node));
        }
    }

    pub fn table(findings: &[Self], screen: Screen) -> String {
        if screen.is_narrow() {
            return Vec::from_iter(findings.iter().map(|it| it.paragraph(screen))).join("\n");
        }
        let mut table = Table::new(["NODE", "SEVERITY", "CHECK", "NETWORK", "FINDING"]);
        if findings.iter().all(|it| it.node.is_none()) {
            table.hide(&["NODE"]);
        }
        for finding in findings {
            table.row([
                &finding.node.as_deref().unwrap_or(NONE),
                &finding.severity,
                &finding.check,
                &finding.network.as_deref().unwrap_or(NONE),
                &finding.message,
            ]);
            table.tone("SEVERITY", finding.severity.tone());
            table.row([&"", &"", &"", &"", &format_args!("-> {}", finding.advice)]);
        }
        table.on(screen)
    }

    /// The advice gets the whole width, so that its commands can be copied.
    fn paragraph(&self, screen: Screen) -> String {
        let mut title = self.check.clone();
        title.extend(self.network.iter().map(|it| format!(" in network {it}")));
        title.extend(self.node.iter().map(|it| format!(" on node {it}")));
        let severity = self.severity.to_string();
        let title = screen.hanging(&format!("{severity}: "), title);
        title.replacen(&severity, &screen.paint(&severity, self.severity.tone()), 1)
            + &screen.hanging("  ", &self.message)
            + &screen.hanging("  -> ", &self.advice)
    }
}
