//! One of `doctor`'s findings.

use podlease_text::{Screen, Severity, Table};
use serde::{Deserialize, Serialize};

use crate::NONE;

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub severity: Severity,
    pub check: String,
    /// `None` for a file, or the node as a whole.
    pub network: Option<String>,
    pub message: String,
    pub advice: String,
}

impl Finding {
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
