//! Whether the runtime could run the programs that a config needs.

use std::path::Path;

use super::PluginDirs;
use crate::config::file::{Needs, PluginCall};
use crate::config::listing;
use crate::report::Fault;

pub struct PluginFault {
    pub fault: Fault,
    /// False if the runtime may have the plugin in a directory that is not known here.
    pub is_sure: bool,
}

impl PluginFault {
    /// The first fault among the `needs` of the config in `file` that is sure, or else the first.
    pub fn among(needs: &Needs, file: &Path, dirs: &PluginDirs) -> Option<Self> {
        let mut dirs = dirs.and(needs.multus_dir.as_deref());
        if needs.is_podmans || listing::is_nerdctls(file) {
            dirs = dirs.of_another_runtime();
        }
        if dirs.is_empty() {
            return None;
        }
        let is_trusted = dirs.suit(file, needs);
        let mut faults = needs.calls().filter_map(|call| {
            let fault = fault_of(call, file, &dirs)?;
            let may_be_elsewhere =
                matches!(fault, Fault::MissingPlugin { .. }) && dirs.is_partial();
            let is_sure = is_trusted && !may_be_elsewhere;
            Some(Self { fault, is_sure })
        });
        let first = faults.next()?;
        match is_trusted && !first.is_sure {
            true => faults.find(|found| found.is_sure).or(Some(first)),
            false => Some(first),
        }
    }
}

/// What keeps one call of the config in `file` from working, if `dirs` are all that there are.
pub fn fault_of(call: &PluginCall, file: &Path, dirs: &PluginDirs) -> Option<Fault> {
    let file = file.display().to_string();
    if dirs.lacks(&call.program) {
        let (plugin, dirs) = (call.program.clone(), dirs.names());
        return Some(Fault::MissingPlugin { file, plugin, dirs });
    }
    if let Some(path) = dirs.unrunnable(&call.program) {
        let path = path.display().to_string();
        return Some(Fault::BrokenPlugin { file, path });
    }
    let versions = call.versions?.map(|version| version.to_string());
    let (path, supported) = dirs.lacking(&call.program, &versions)?;
    let [version, _] = versions;
    Some(Fault::UnsupportedVersion {
        file,
        version,
        path: path.display().to_string(),
        supported,
    })
}
