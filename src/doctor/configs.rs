//! Faults in config files.

use std::path::Path;

use super::report::{Check, Findings};
use crate::config::file::{Ipam, UnknownKey};
use crate::inventory::{ConfigEntry, Inventory, Network};
use crate::text::Severity;

/// From this Jaro similarity on, a key is taken for a misspelling of a known one.
const ALIKE: f64 = 0.75;

pub fn check_files(inventory: &Inventory, findings: &mut Findings<'_>) {
    for (path, cause) in &inventory.unreadable {
        findings.problem(
            Check::InvalidConfig,
            format!("{}: {cause}", path.display()),
            "correct the file, or move it out of the config directory",
        );
    }
    if inventory.networks.is_empty() {
        findings.note(
            Check::NotChecked,
            Inventory::NOTHING_FOUND,
            "run as root, on the node itself",
        );
    }
}

pub fn check(network: &Network, findings: &mut Findings<'_>) {
    for ConfigEntry { file, network } in &network.configs {
        match &network.ipam {
            Err(error) => findings.problem(
                Check::InvalidConfig,
                format!("{}: {error}", file.display()),
                "correct the file; every ADD fails until then",
            ),
            Ok(Ipam { pool: Err(error), .. }) => findings.problem(
                Check::NoPodCidr,
                format!("{}: {error}", file.display()),
                "every ADD fails until the podCIDRFile is right; read the log of podlease-sync, or of whatever writes it",
            ),
            Ok(_) => {}
        }
        for unknown in &network.unknown_keys {
            report_key(file, unknown, findings);
        }
    }
}

fn report_key(file: &Path, unknown: &UnknownKey, findings: &mut Findings<'_>) {
    let UnknownKey { parent, key, known } = unknown;
    let lower = key.to_lowercase();
    let likeness =
        |known: &&str| strsim::jaro(crate::text::clip(&lower, 64), &known.to_lowercase());
    let closest = known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    // JSON has no comments, so people write them as keys.
    let is_comment = lower.contains("comment") || key.starts_with(['_', '#', '/']);
    let (severity, advice) = match closest.filter(|known| likeness(known) >= ALIKE) {
        _ if is_comment => (Severity::Note, "nothing, if it is a comment".to_owned()),
        Some(meant) => (Severity::Problem, format!("did you mean {meant}?")),
        None => (
            Severity::Problem,
            format!("remove it; the keys there are {}", known.join(", ")),
        ),
    };
    let message = format!("{}: {parent}.{key} is ignored", file.display());
    findings.add(severity, Check::UnknownKey, message, advice);
}
