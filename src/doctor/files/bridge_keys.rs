//! Values of the `bridge` plugin's own keys with which it refuses every pod.

use super::File;
use crate::config::file::{Object, text_at};
use crate::doctor::report::{Check, Findings};
use crate::doctor::runtime::Runtime;

const SWITCHES: [&str; 6] = [
    "isGateway",
    "isDefaultGateway",
    "forceAddress",
    "ipMasq",
    "hairpinMode",
    "promiscMode",
];
/// Each with its least and greatest value. Zero stands for the default.
const NUMBERS: [(&str, i64, i64); 2] = [("mtu", 68, 65535), ("vlan", 1, 4094)];

pub fn check(file: &File<'_>, runtime: &Runtime, findings: &mut Findings<'_>) {
    let is_bridge = |it: &&Object<'_>| text_at(it, "type").is_some_and(|it| it == "bridge");
    for fault in file.plugins().filter(is_bridge).flat_map(faults) {
        findings.add(
            runtime.severity_in(file.path),
            Check::InvalidConfig,
            file.has(fault),
            "correct the file; the bridge plugin refuses every pod until then",
        );
    }
}

fn faults(plugin: &Object<'_>) -> Vec<String> {
    let mut faults = Vec::new();
    for value in SWITCHES.map(|key| plugin.get(key)) {
        if value.boolean().is_err() {
            faults.push(format!(
                "{} must be true or false, with no quotes",
                value.path()
            ));
        }
    }
    for (key, least, greatest) in NUMBERS {
        let value = plugin.get(key);
        let is_allowed = |it: i64| it == 0 || (least..=greatest).contains(&it);
        if !value
            .number("a number")
            .is_ok_and(|it| it.is_none_or(is_allowed))
        {
            let path = value.path();
            faults.push(format!(
                "{path} must be a number from {least} to {greatest}, with no quotes"
            ));
        }
    }
    if plugin.get("hairpinMode").is_true() && plugin.get("promiscMode").is_true() {
        faults.push("hairpinMode and promiscMode cannot both be true".to_owned());
    }
    faults
}
