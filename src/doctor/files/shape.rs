//! Keys that a runtime or a main plugin needs, and that are missing, misspelt or out of place.

use super::File;
use crate::config::file::{self, Object, object_at, text_at};
use crate::doctor::report::{Check, Findings};
use crate::doctor::runtime::Runtime;
use crate::doctor::spelling;

/// These give a pod no address unless they call an IPAM plugin.
const NEED_IPAM: [&str; 5] = ["bridge", "ipvlan", "loopback", "macvlan", "ptp"];

pub fn check(file: &File<'_>, runtime: &Runtime, findings: &mut Findings<'_>) {
    if file::has_drop_ins(file.path, &file.own) {
        return;
    }
    no_plugins(file, findings);
    let mut is_explained = false;
    for plugin in file.plugins() {
        no_type(file, plugin, findings);
        if let Some((fault, advice)) = stray_ipam(plugin).or_else(|| untyped_ipam(plugin)) {
            findings.problem(Check::NoIpam, file.has(fault), advice);
            is_explained = true;
        }
        ipam_in_flannels_delegate(file, plugin, findings);
    }
    if !is_explained
        && runtime
            .chosen
            .as_ref()
            .is_some_and(|it| it.file == file.path)
        && runtime.is_for_pods(file.path)
    {
        no_ipam_for_pods(file, findings);
    }
}

fn no_plugins(file: &File<'_>, findings: &mut Findings<'_>) {
    if file.chains().any(|chain| chain.plugins.is_empty()) {
        let message = file.has("its list of plugins is empty");
        findings.problem(
            Check::InvalidConfig,
            message,
            "add the plugins, or remove the file",
        );
    }
}

fn no_type(file: &File<'_>, plugin: &Object<'_>, findings: &mut Findings<'_>) {
    if text_at(plugin, "type").is_none() {
        let fault = format!(
            "{} is missing, so runtimes refuse the file",
            plugin.get("type").path()
        );
        let advice = meant(plugin, "type").or_else(|| meant(plugin, "plugins"));
        let advice = advice.unwrap_or_else(|| "name the plugin there, such as bridge".to_owned());
        findings.problem(Check::InvalidConfig, file.has(fault), advice);
    }
}

/// Advice, if `object` has a key that looks like `key`.
fn meant(object: &Object<'_>, key: &str) -> Option<String> {
    let slip = object
        .other_keys(&[])
        .find(|it| spelling::is_slip_of(it, key))?;
    Some(format!("did you mean {key} for {slip}?"))
}

/// What should be `ipam` is under another key. Gives the fault and the advice.
fn stray_ipam(plugin: &Object<'_>) -> Option<(String, String)> {
    let is_ipam = |key: &&str| {
        object_at(plugin, key).is_some_and(|it| {
            let ipam_type = text_at(&it, "type");
            spelling::is_slip_of(key, "ipam")
                || matches!(ipam_type.as_deref(), Some("host-local" | "podlease"))
        })
    };
    // No more than a config has, since each look-up reads all the keys.
    let mut keys = plugin.other_keys(&[]).take(100);
    let key = keys
        .find(is_ipam)
        .filter(|_| !plugin.get("ipam").is_given())?;
    let fault = format!(
        "{} is ignored, and there is no ipam",
        plugin.get(key).path()
    );
    Some((fault, "did you mean ipam?".to_owned()))
}

/// `ipam` has ranges but names no plugin. Only flannel has a default.
fn untyped_ipam(plugin: &Object<'_>) -> Option<(String, String)> {
    let ipam = object_at(plugin, "ipam")?;
    let has_ranges = ["subnet", "ranges", "podCIDRFile"]
        .iter()
        .any(|key| ipam.get(key).is_given());
    let is_flannel = text_at(plugin, "type").is_some_and(|it| it == "flannel");
    (has_ranges && !is_flannel && text_at(&ipam, "type").is_none()).then(|| {
        let fault = format!(
            "{} is missing, so pods get no address",
            ipam.get("type").path()
        );
        (
            fault,
            meant(&ipam, "type").unwrap_or_else(|| "set it to podlease".to_owned()),
        )
    })
}

fn ipam_in_flannels_delegate(file: &File<'_>, plugin: &Object<'_>, findings: &mut Findings<'_>) {
    let is_flannel = text_at(plugin, "type").is_some_and(|it| it == "flannel");
    let ipam = object_at(plugin, "delegate").map(|it| it.get("ipam"));
    if let Some(ipam) = ipam.filter(|it| is_flannel && it.is_given()) {
        let message = file.has(format_args!("flannel refuses {}", ipam.path()));
        findings.problem(
            Check::InvalidConfig,
            message,
            "move ipam out of delegate, to stand beside it",
        );
    }
}

/// A secondary network may do without addresses, but a sandbox with none at all does not start.
fn no_ipam_for_pods(file: &File<'_>, findings: &mut Findings<'_>) {
    let chain = file.delegates.first().unwrap_or(&file.own);
    let calls_ipam =
        |it: &Object<'_>| object_at(it, "ipam").is_some_and(|it| text_at(&it, "type").is_some());
    if let Some(main) = chain.main_type().filter(|it| NEED_IPAM.contains(&&**it))
        && !chain.plugins.iter().any(calls_ipam)
    {
        findings.problem(
            Check::NoIpam,
            file.has(format_args!("pods use this file, but its {main} plugin has no ipam, so they get no address")),
            "give it an ipam, or see that the network plugin has put its own config in front of this one",
        );
    }
}
