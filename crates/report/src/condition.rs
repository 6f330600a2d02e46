//! The Node's condition `PodAddressesUnavailable`.

use podlease_text::{Printable, clip};
use serde::{Deserialize, Serialize};

use crate::{Fault, Shortage};

/// For each part of a message, so that a long fault cannot push its cure out of an event.
const MAX_PART: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ConditionStatus {
    True,
    False,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub status: ConditionStatus,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub message: String,
}

impl Condition {
    pub fn available(network: &str) -> Self {
        let message = format!("network {network} can give a new pod its addresses");
        Self::new(ConditionStatus::False, "AddressesAvailable", &[&message])
    }

    pub fn unavailable(shortage: &Shortage) -> Self {
        Self::new(
            ConditionStatus::True,
            &shortage.cause.to_string(),
            &[&shortage.fault, &shortage.cure],
        )
    }

    pub fn no_pod_network(why: &str) -> Self {
        Self::new(ConditionStatus::Unknown, "NoPodNetwork", &[why])
    }

    /// `fault` stands unless the runtime has other plugins than those that were found.
    pub fn plugin_in_doubt(fault: &Fault) -> Self {
        let doubt = "the runtime may have another plugin directory, which the agent was not given";
        let parts = [&fault.words(), doubt];
        Self::new(ConditionStatus::Unknown, "PluginInDoubt", &parts)
    }

    pub fn look_failed(why: &str) -> Self {
        Self::new(ConditionStatus::Unknown, "LookFailed", &[why])
    }

    fn new(status: ConditionStatus, reason: &str, parts: &[&str]) -> Self {
        let shown = |part: &&str| clip(&Printable(part).to_string(), MAX_PART).to_owned();
        Self {
            status,
            reason: reason.to_owned(),
            message: Vec::from_iter(parts.iter().map(shown)).join("; "),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_stays_text_and_leaves_room_for_the_cure() {
        let fault = format!("\x1b[2J{}", "x".repeat(5000));
        let message = Condition::unavailable(&Shortage::invalid_config(fault)).message;
        assert!(message.starts_with(r"\u{1b}[2J") && message.ends_with("; correct the file"));
        assert!(message.len() < 1024);
    }
}
