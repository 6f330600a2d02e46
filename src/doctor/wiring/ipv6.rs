//! IPv6 ranges on a node that has IPv6 switched off.

use super::{Wiring, or_none, ranges};
use crate::doctor::files::is_applied_as_given;
use crate::doctor::report::{Check, Findings, quoted};
use crate::kernel::topology;

pub fn check(wiring: &Wiring<'_>, findings: &mut Findings<'_>) {
    let Some(range) = ranges(wiring.snapshot).find(|range| !range.is_ipv4()) else {
        return;
    };
    if !is_applied_as_given(wiring.plugin) && wiring.plugin.plugin_type != "calico" {
        return;
    }
    let Some(lacks_ipv6) = or_none(topology::lacks_ipv6(), "IPv6 settings", findings) else {
        return;
    };
    let (fault, cure) = if lacks_ipv6 {
        (
            "the kernel has no IPv6".to_owned(),
            "boot the node without ipv6.disable=1, or load the ipv6 module".to_owned(),
        )
    } else if let Some(device) = gateway_device(wiring)
        && or_none(
            topology::is_ipv6_disabled_on(device),
            "IPv6 settings",
            findings,
        ) == Some(true)
    {
        let file = quoted(&format!("/proc/sys/net/ipv6/conf/{device}/disable_ipv6"));
        (
            format!("net.ipv6.conf.{device}.disable_ipv6 is set"),
            format!("run `echo 0 >{file}` and correct the setting in /etc/sysctl.d"),
        )
    } else {
        return;
    };
    findings.problem(
        Check::Ipv6Disabled,
        format!(
            "pods get addresses from {}, but {fault}, so every new pod is refused",
            range.subnet()
        ),
        format!("{cure}; or take the IPv6 range away"),
    );
}

/// The node's interface that gets the gateway's address. A plugin switches IPv6 on in the pod, so
/// the node's settings matter only for that one.
fn gateway_device<'a>(wiring: &Wiring<'a>) -> Option<&'a str> {
    const NEW: &str = "default";
    match &wiring.plugin.bridge {
        Some(bridge) if bridge.is_gateway => {
            let existing = wiring.node.interface(&bridge.gateway_device);
            Some(existing.map_or(NEW, |interface| &interface.name))
        }
        _ => (wiring.plugin.plugin_type == "ptp").then_some(NEW),
    }
}
