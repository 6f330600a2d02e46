//! The programs and files that a config names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::File;
use crate::config::file::{Needs, Object, object_at, text_at};
use crate::doctor::report::{Check, Findings, problem_if};
use crate::doctor::runtime::Runtime;
use crate::doctor::spelling;
use crate::inventory::plugin_dirs::{PluginDirs, is_missing};
use crate::inventory::plugin_fault::fault_of;
use crate::report::Fault;
use crate::text::Severity;

/// Each plugin is in a plugin directory, can be run, and supports the config's version.
pub fn plugins(file: &File<'_>, runtime: &Runtime, dirs: &PluginDirs, findings: &mut Findings<'_>) {
    if dirs.is_empty() {
        return;
    }
    let of_multus = file.own.multus().and_then(|it| text_at(it, "binDir"));
    let mut dirs = dirs.and(of_multus.as_deref().map(Path::new));
    // The directories that were given are those of Kubernetes's runtime.
    if runtime.picks_by_name(file.path) {
        dirs = dirs.of_another_runtime();
    }
    let severity = runtime.severity_in(file.path);
    let needs = Vec::from_iter(file.chains().map(Needs::all_of));
    let mut seen = BTreeSet::new();
    for call in BTreeSet::from_iter(needs.iter().flat_map(Needs::calls)) {
        // Chains of several versions may call one plugin.
        let fault = fault_of(call, file.path, &dirs).filter(|fault| seen.insert(fault.words()));
        let Some(fault) = fault else { continue };
        let (check, advice) = match fault {
            Fault::MissingPlugin { .. } => {
                (Check::MissingPlugin, getting(&call.program, &dirs).into())
            }
            Fault::UnsupportedVersion { .. } => (Check::WrongPlugin, fault.cure()),
            _ => (Check::MissingPlugin, fault.cure()),
        };
        findings.add(severity, check, fault.words(), advice);
    }
}

fn getting(program: &str, dirs: &PluginDirs) -> String {
    let installed = dirs.programs();
    let known = installed
        .iter()
        .map(String::as_str)
        .chain(["host-local", "podlease"]);
    let others = known.filter(|it| {
        *it != program && strsim::osa_distance(it, crate::text::clip(program, 64)) <= 2
    });
    let mut advice = match spelling::closest(program, others) {
        _ if program == "podlease" => "run `podlease install`".to_owned(),
        Some(meant) => format!("install it, or did you mean {meant}?"),
        None => "install it".to_owned(),
    };
    if dirs.is_guess() {
        advice += " (if the runtime has its plugins elsewhere, give --bin-dir)";
    }
    advice
}

/// Each file that an ADD opens, or waits for, is there.
pub fn files(file: &File<'_>, runtime: &Runtime, findings: &mut Findings<'_>) {
    for (key, path) in file.plugins().flat_map(files_of) {
        if path.is_absolute() && is_missing(&path) {
            // Without its directory, this may be a copy of the configs and not the node.
            let is_sure = key.ends_with("resolvConf") || !path.parent().is_some_and(is_missing);
            findings.add(
                problem_if(is_sure && runtime.severity_in(file.path) == Severity::Problem),
                Check::MissingFile,
                file.has(format_args!(
                    "{key} names {}, which does not exist",
                    path.display()
                )),
                "correct the path, or see that whatever writes that file runs on this node",
            );
        }
    }
}

/// With the keys that name them. The files that give ranges have a check of their own.
fn files_of(plugin: &Object<'_>) -> Vec<(String, PathBuf)> {
    let nested = |key| object_at(plugin, key);
    let (ipam, kubernetes) = (nested("ipam"), nested("kubernetes"));
    let mut keys = vec![(ipam.as_ref(), "resolvConf")];
    match text_at(plugin, "type").as_deref() {
        Some("calico") => keys.push((kubernetes.as_ref(), "kubeconfig")),
        // multus-shim's paths are those of its daemon's container.
        Some("multus") => keys.extend(
            ["kubeconfig", "readinessindicatorfile", "clusterNetwork"]
                .map(|key| (Some(plugin), key)),
        ),
        _ => {}
    }
    let named = |(object, key): (Option<&Object<'_>>, &str)| {
        let path = text_at(object?, key)?;
        Some((object?.get(key).path().to_owned(), PathBuf::from(&*path)))
    };
    keys.into_iter().filter_map(named).collect()
}
