//! Faults in a network's `ipam`, and in the files that give its ranges.

use std::path::Path;

use super::report::{Check, Findings};
use super::runtime::Runtime;
use super::spelling;
use crate::cni::Code;
use crate::config::PoolFault;
use crate::config::file::{Ipam, UnknownKey};
use crate::inventory::{ConfigEntry, Inventory, Network, PluginDirs, Snapshot};
use crate::text::Severity;

pub fn check(
    network: &Network,
    runtime: &Runtime,
    plugin_dirs: &PluginDirs,
    findings: &mut Findings<'_>,
) {
    for config in &network.configs {
        let severity = runtime.severity_in(&config.file);
        findings.is_unused = runtime.is_of_no_pod(&config.file);
        invalid_ipam(config, findings);
        no_subnet_file(config, severity, findings);
        too_much_for_host_local(config, plugin_dirs, severity, findings);
        for unknown in &config.network.unknown_keys {
            unknown_key(&config.file, unknown, severity, findings);
        }
    }
    findings.is_unused = false;
}

/// Kubernetes's pods have leases, but the config directory is empty.
pub fn none_left(snapshot: &Snapshot<'_>, inventory: &Inventory, findings: &mut Findings<'_>) {
    let mut pods = snapshot.entries.values().filter_map(|it| it.pod());
    if inventory.files.is_empty()
        && inventory.unreadable.is_empty()
        && pods.any(|pod| !pod.uid.is_empty())
        && let Some(dir) = inventory.conf_dirs.iter().find(|dir| dir.is_dir())
    {
        findings.problem(
            Check::NoConfig,
            format!("pods have leases, but {} has no config, so no new pod can start", dir.display()),
            "restart the network plugin's pod on this node, which writes it; if the runtime has its configs elsewhere, give --conf-dir",
        );
    }
}

fn invalid_ipam(ConfigEntry { file, network }: &ConfigEntry, findings: &mut Findings<'_>) {
    match &network.ipam {
        Err(error) => findings.problem(
            Check::InvalidConfig,
            format!("{}: {error}", file.display()),
            "correct the file; every ADD fails until then",
        ),
        Ok(Ipam { pool: Err(PoolFault { error, .. }), .. }) if error.code != Code::TryAgainLater => findings.problem(
            Check::InvalidConfig,
            format!("{}: {error}", file.display()),
            "the config does not suit this node's podCIDR; every ADD fails until it does",
        ),
        Ok(Ipam { pool: Err(PoolFault { error, .. }), .. }) => findings.problem(
            Check::NoPodCidr,
            format!("{}: {error}", file.display()),
            "every ADD fails until the podCIDRFile is right; read the log of podlease-sync, or of whatever writes it",
        ),
        Ok(_) => {}
    }
}

/// flannel's plugin fails every ADD without its subnet file.
fn no_subnet_file(config: &ConfigEntry, severity: Severity, findings: &mut Findings<'_>) {
    if let Some(error) = config.flannel_fault() {
        let message = format!("{}: {}", config.file.display(), error.msg);
        findings.add(severity, Check::NoPodCidr, message, error.details);
    }
}

/// The config needs podlease under host-local's name, but the real host-local has it.
fn too_much_for_host_local(
    ConfigEntry { file, network }: &ConfigEntry,
    plugin_dirs: &PluginDirs,
    severity: Severity,
    findings: &mut Findings<'_>,
) {
    if network.ipam_type == "host-local"
        && network.ipam.is_ok()
        && !network.suits_host_local
        && let Some(program) = plugin_dirs.real_host_local()
    {
        findings.add(
            severity,
            Check::WrongPlugin,
            format!(
                "{}: its ranges need podlease, but {} is the real host-local",
                file.display(),
                program.display()
            ),
            "run `podlease install --as-host-local` again, as after an upgrade of the plugins, or set ipam.type to podlease",
        );
    }
}

fn unknown_key(file: &Path, unknown: &UnknownKey, severity: Severity, findings: &mut Findings<'_>) {
    let UnknownKey {
        parent,
        key,
        known,
        holds_prose,
    } = unknown;
    let meant = spelling::closest(key, known.iter().copied());
    let (severity, advice) = match meant {
        _ if names_a_comment(key) || *holds_prose && meant.is_none() => {
            (Severity::Note, "nothing, if it is a comment".to_owned())
        }
        Some(meant) => (severity, format!("did you mean {meant}?")),
        None => (
            severity,
            format!("remove it; the keys there are {}", known.join(", ")),
        ),
    };
    let message = format!("{}: {parent}.{key} is ignored", file.display());
    findings.add(severity, Check::UnknownKey, message, advice);
}

/// JSON has no comments, so people write them as keys.
fn names_a_comment(key: &str) -> bool {
    const MARKS: [char; 6] = ['_', '#', '/', '$', '@', ';'];
    const STEMS: &str = "about annotation author comment contact desc doc help info label \
        maintainer metadata note owner purpose readme reason remark todo why x-";
    let key = key.to_lowercase();
    let is_stem = |stem| key.starts_with(stem) || key.trim_end_matches('s').ends_with(stem);
    key.starts_with(MARKS) || key.contains("comment") || STEMS.split(' ').any(is_stem)
}
