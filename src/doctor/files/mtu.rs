//! An MTU at which the kernel switches IPv6 off on the pod's interface.

use std::ops::Range;

use super::{File, is_applied_as_given};
use crate::doctor::report::{Check, Findings};
use crate::doctor::runtime::Runtime;
use crate::doctor::subnet_env::SubnetEnv;
use crate::inventory::ConfigEntry;

/// Enough for IPv4 alone.
const TOO_SMALL: Range<i64> = 68..1280;

pub fn check(
    file: &File<'_>,
    config: &ConfigEntry,
    runtime: &Runtime,
    findings: &mut Findings<'_>,
) {
    let network = &config.network;
    let flannel = network.subnet_file.as_deref().and_then(SubnetEnv::read);
    let own = file.setting(network, |keys| keys.get("mtu").number("a number").ok()?);
    let mtu = own.flatten().or_else(|| flannel.as_ref()?.mtu());
    let has_ipv6 = match &flannel {
        Some(flannel) => flannel
            .subnets()
            .iter()
            .any(|subnet| subnet.addr().is_ipv6()),
        None => config
            .pool()
            .is_some_and(|pool| pool.sets().iter().any(|set| !set.is_ipv4())),
    };
    // host-device has no such key.
    let sets_mtu = is_applied_as_given(network) && network.plugin_type != "host-device";
    if let Some(mtu) = mtu.filter(|mtu| sets_mtu && has_ipv6 && TOO_SMALL.contains(mtu)) {
        findings.add(
            runtime.severity_in(file.path),
            Check::Ipv6Disabled,
            file.has(format_args!(
                "pods get the MTU {mtu}, which is too small for IPv6, so every new pod is refused"
            )),
            "raise the MTU to 1280 or more, or take the IPv6 range away",
        );
    }
}
