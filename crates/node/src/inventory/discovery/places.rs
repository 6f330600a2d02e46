//! Where runtimes keep leases without saying so in a config file.

use std::env;
use std::path::{Path, PathBuf};

use nix::errno::Errno::{EACCES, ENOENT, ENOTDIR};

use crate::config::file::NetworkConfig;
use crate::config::{DEFAULT_DATA_DIR, Location};
use crate::kernel::Watchdog;

/// Nomad keeps the config of its bridge in memory.
pub const NOMAD: &str = "/run/cni";
/// Antrea runs host-local in its own container, where this directory is the default one.
const ANTREA: &str = "/var/run/antrea/cni/networks";
/// Definitions for Multus often name the second, and the third is kind's.
const OF_NODE: [&str; 4] = [NOMAD, "/run/cni/networks", "/run/cni-ipam-state", ANTREA];
/// What rootless podman 3, 4 and 5 have in the user's runtime directory in place of the root.
const PODMAN_ROOTS: [&str; 3] = [
    "rootless-cni",
    "libpod/tmp/rootless-netns",
    "containers/networks/rootless-netns",
];

pub struct Place {
    pub data_dir: PathBuf,
    pub is_rootless: bool,
}

/// Where a config's leases are on the node.
pub fn of(config: &NetworkConfig) -> Location {
    let mut location = config.location.clone();
    if config.plugin_type == "antrea" && location.data_dir == Path::new(DEFAULT_DATA_DIR) {
        location.data_dir = ANTREA.into();
    }
    location
}

/// Those besides the default one that may exist. One child process looks for all of them.
pub fn present(watchdog: &mut Watchdog) -> Vec<Place> {
    let mut dirs = Vec::from(OF_NODE.map(PathBuf::from));
    dirs.extend(of_user());
    let paths = Vec::from_iter(dirs.iter().map(PathBuf::as_path));
    let answers = watchdog.each(&paths, |index| Ok(paths[index].metadata()?.is_dir()));
    let mut places = Vec::new();
    for (index, (data_dir, answer)) in dirs.into_iter().zip(answers).enumerate() {
        if answer.unwrap_or_else(|error| !matches!(error.errno(), EACCES | ENOENT | ENOTDIR)) {
            places.push(Place {
                data_dir,
                is_rootless: index >= OF_NODE.len(),
            });
        }
    }
    places
}

/// Root gets none: it must not free leases by way of paths that a user controls.
fn of_user() -> Vec<PathBuf> {
    let user = rustix::process::geteuid();
    if user.is_root() {
        return Vec::new();
    }
    let named = |variable| env::var_os(variable).map(PathBuf::from);
    let runtime_dir = named("XDG_RUNTIME_DIR");
    let runtime_dir = runtime_dir.unwrap_or_else(|| format!("/run/user/{}", user.as_raw()).into());
    let of_podman = |root| runtime_dir.join(root).join("var/lib/cni/networks");
    let mut dirs = Vec::from(PODMAN_ROOTS.map(of_podman));
    // nerdctl's containerd binds this one over the default.
    let data_home = named("XDG_DATA_HOME").or_else(|| Some(named("HOME")?.join(".local/share")));
    dirs.extend(data_home.map(|home| home.join("cni/networks")));
    dirs.retain(|dir| dir.is_absolute());
    dirs
}
