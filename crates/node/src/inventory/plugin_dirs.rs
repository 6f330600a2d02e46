//! Where the runtime looks for plugins, and whether the node has a file.

use std::cell::OnceCell;
use std::io::{
    self,
    ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound},
};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{Network, Server, Snapshot};
use crate::config::listing;
use crate::files::node_root;
use crate::files::occupant::{HOST_LOCAL, Occupant};
use crate::text::some_of;

/// Those of k3s, containerd, CRI-O, podman, nerdctl, Debian and GKE.
const USUAL: [&str; 8] = [
    "/var/lib/rancher/k3s/data/cni",
    "/var/lib/rancher/k3s/data/current/bin",
    crate::config::DEFAULT_BIN_DIR,
    "/usr/libexec/cni",
    "/usr/lib/cni",
    "/usr/local/libexec/cni",
    "/usr/local/lib/cni",
    "/home/kubernetes/bin",
];

pub struct PluginDirs {
    dirs: Vec<PathBuf>,
    /// Whether nobody said where to look.
    is_guess: bool,
    /// Found once, since the file can have tens of megabytes. `None` if it cannot be told.
    host_local: OnceCell<Option<HostLocal>>,
}

/// What has the name host-local.
enum HostLocal {
    Podlease,
    Real(PathBuf),
}

impl PluginDirs {
    pub fn new(given: &[PathBuf]) -> Self {
        let mut dirs = given.to_vec();
        if dirs.is_empty() {
            dirs.extend(env::split_paths(
                &env::var_os("CNI_PATH").unwrap_or_default(),
            ));
            dirs.retain(|dir| !dir.as_os_str().is_empty());
        }
        let is_guess = dirs.is_empty();
        let given = Self {
            dirs,
            is_guess,
            host_local: OnceCell::new(),
        };
        if is_guess { given.and_usual() } else { given }
    }

    pub fn and_usual(&self) -> Self {
        let usual = USUAL.into_iter().map(Path::new);
        self.and(usual.filter(|dir| views(dir).iter().any(|it| it.is_dir())))
    }

    pub fn and<'a>(&self, more: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut all = Self {
            dirs: self.dirs.clone(),
            is_guess: self.is_guess,
            host_local: OnceCell::new(),
        };
        for dir in more {
            if !all.dirs.iter().any(|it| it == dir) {
                all.dirs.push(dir.to_owned());
            }
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.dirs.is_empty()
    }

    pub fn is_guess(&self) -> bool {
        self.is_guess
    }

    pub fn names(&self) -> String {
        some_of(&self.dirs, |dir| dir.display())
    }

    /// The files of that name, the one that a runtime would run first.
    fn find(&self, program: &str) -> Vec<PathBuf> {
        // libcni refuses a name with a slash.
        let dirs = self.dirs.iter().filter(|_| !program.contains('/'));
        let in_dir = |dir: &PathBuf| {
            views(&dir.join(program))
                .into_iter()
                .find(|it| it.is_file())
        };
        dirs.filter_map(in_dir).collect()
    }

    /// Whether no directory has the name, nor may have it out of this caller's sight.
    pub fn lacks(&self, program: &str) -> bool {
        let is_absent =
            |dir: &PathBuf| is_missing(&dir.join(program)) || dir.join(program).is_dir();
        program.contains('/') || self.dirs.iter().all(is_absent)
    }

    /// The copies that the runtime may be running: the first, or any if the directories are a guess.
    fn candidates(&self, program: &str) -> Vec<PathBuf> {
        let mut found = self.find(program);
        found.truncate(if self.is_guess { usize::MAX } else { 1 });
        found
    }

    /// The file of that name, if it is empty or not executable.
    pub fn unrunnable(&self, program: &str) -> Option<PathBuf> {
        let is_runnable = |path: &PathBuf| {
            let metadata = fs::metadata(path).ok();
            metadata.is_none_or(|it| it.len() > 0 && it.mode() & 0o111 != 0)
        };
        let found = self.candidates(program);
        (found.first().cloned()).filter(|_| !found.iter().any(is_runnable))
    }

    /// The file named host-local, if it is surely not podlease.
    pub fn real_host_local(&self) -> Option<&Path> {
        match self.host_local()? {
            HostLocal::Real(path) => Some(path),
            HostLocal::Podlease => None,
        }
    }

    /// The program that a runtime with these directories calls for `network`.
    pub fn server_of(&self, network: &Network, snapshot: Option<&Snapshot<'_>>) -> Server {
        let is_swapped = || Some(matches!(self.host_local()?, HostLocal::Podlease));
        Server::of(network, snapshot, is_swapped)
    }

    fn host_local(&self) -> Option<&HostLocal> {
        self.host_local
            .get_or_init(|| self.find_host_local())
            .as_ref()
    }

    /// If the directories are a guess, one with a swap is taken for the runtime's.
    fn find_host_local(&self) -> Option<HostLocal> {
        let occupant_of = |path: PathBuf| match Occupant::of(&path).ok() {
            Some(Occupant::Nothing) => None,
            None if path.is_dir() => None,
            occupant => Some((path, occupant)),
        };
        let in_dir = |dir: &PathBuf| {
            views(&dir.join(HOST_LOCAL))
                .into_iter()
                .find_map(occupant_of)
        };
        let found = self.dirs.iter().filter_map(in_dir);
        let (mut first, mut is_sure) = (None, true);
        for (path, occupant) in found.take(if self.is_guess { usize::MAX } else { 1 }) {
            if occupant == Some(Occupant::Podlease) {
                return Some(HostLocal::Podlease);
            }
            is_sure &= occupant.is_some();
            first.get_or_insert(path);
        }
        first.filter(|_| is_sure).map(HostLocal::Real)
    }

    pub fn programs(&self) -> Vec<String> {
        let files = (self.dirs.iter()).flat_map(|dir| listing::entries(dir).unwrap_or_default());
        let names = files.filter_map(|it| Some(it.file_name()?.to_str()?.to_owned()));
        names.collect()
    }
}

/// `path` as this process sees it, and as the node does.
fn views(path: &Path) -> [PathBuf; 2] {
    let on_node = path
        .strip_prefix("/")
        .map(|it| Path::new(node_root::OF_FIRST_PROCESS).join(it));
    [path.to_owned(), on_node.unwrap_or_else(|_| path.to_owned())]
}

/// Whether there is no such file. A container may lack one that the node has.
pub fn is_missing(path: &Path) -> bool {
    let [here, on_node] = views(path);
    let is_gone = |it: io::Error| {
        matches!(
            it.kind(),
            NotFound | NotADirectory | InvalidInput | InvalidFilename
        )
    };
    // A container would follow the node's absolute links from the wrong root.
    let may_be_there = || (here.is_symlink() || on_node.is_symlink()) && !shares_nodes_mounts();
    fs::metadata(&here).is_err_and(is_gone) && !on_node.exists() && !may_be_there()
}

fn shares_nodes_mounts() -> bool {
    let mounts = |process| fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
    mounts("self") == mounts("1")
}
