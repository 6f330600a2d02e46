//! Where a look seeks the runtime's plugins.

use super::runtime_dirs::Found;
use super::{Memory, Question};
use crate::inventory::PluginDirs;
use crate::inventory::plugin_dirs::Source;

/// Whatever is learnt through them of a plugin's versions stays in `memory`.
pub(super) fn of(question: &Question, found: &Found, memory: &mut Memory) -> PluginDirs {
    memory
        .host_local
        .refresh(&found.dir_of_host_local(question));
    let host_local = memory.host_local.at(found.path_of_host_local(question));
    let dirs = found.plugin_dirs().unwrap_or_else(|| {
        // CRI-O and cri-dockerd search several directories, and name none.
        let source = match question.runtime_name.as_deref() {
            Some("containerd") if question.runtime_dirs.is_none() => Source::First,
            _ => Source::Partial,
        };
        PluginDirs::known_by(vec![question.bin_dir.clone()], source)
    });
    dirs.knowing(host_local, &memory.versions)
}
