//! Where the runtime looks for plugins, and whether the node has a file.

use std::cell::OnceCell;
use std::io::{
    self,
    ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound},
};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::program::Program;
use super::{KnownVersions, Network, Server, Snapshot, crio};
use crate::config::file::{DEFAULT_CONF_DIR, K3S_CONF_DIR, Needs};
use crate::config::{DEFAULT_BIN_DIR, listing};
use crate::files::node_root;
use crate::files::occupant::{HOST_LOCAL, Occupant};
use crate::text::some_of;

const K3S_BIN_DIR: &str = "/var/lib/rancher/k3s/data/cni";

/// Those of k3s, containerd, CRI-O, podman, nerdctl, Debian and GKE.
const USUAL: [&str; 8] = [
    K3S_BIN_DIR,
    "/var/lib/rancher/k3s/data/current/bin",
    DEFAULT_BIN_DIR,
    "/usr/libexec/cni",
    "/usr/lib/cni",
    "/usr/local/libexec/cni",
    "/usr/local/lib/cni",
    "/home/kubernetes/bin",
];

#[derive(Clone)]
pub struct PluginDirs {
    dirs: Vec<PathBuf>,
    source: Source,
    /// Whether the paths are the node's, so that a container's own files do not count.
    are_nodes: bool,
    /// Found once, since the file can have tens of megabytes. `None` if it cannot be told.
    host_local: OnceCell<Option<HostLocal>>,
    versions: KnownVersions,
}

/// How the directories are known.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// They are all that the runtime searches, in its order.
    Named,
    /// The first is said to be the runtime's, and the others are guesses.
    First,
    /// As [`Self::First`], but the runtime may well have more.
    Partial,
    /// Nobody said where to look.
    Usual,
}

/// What has the name host-local.
#[derive(Clone)]
pub enum HostLocal {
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
        let source = match dirs.is_empty() {
            true => Source::Usual,
            false => Source::Named,
        };
        Self::known_by(dirs, source)
    }

    /// Unless they are [`Source::Named`], the usual directories follow.
    pub fn known_by(dirs: Vec<PathBuf>, source: Source) -> Self {
        let given = Self {
            dirs,
            source,
            are_nodes: false,
            host_local: OnceCell::new(),
            versions: KnownVersions::default(),
        };
        match given.is_guess() {
            true => given.and_usual(),
            false => given,
        }
    }

    /// For paths that the runtime has named, where a container may have other files.
    pub fn on_node(mut self) -> Self {
        self.are_nodes = true;
        self
    }

    /// With what an earlier process has found out. `versions` also gets what this one learns.
    pub fn knowing(mut self, host_local: Option<HostLocal>, versions: &KnownVersions) -> Self {
        (self.host_local, self.versions) = (host_local.into(), versions.clone());
        self
    }

    pub fn and_usual(&self) -> Self {
        let of_crio = crio::plugin_dirs();
        let usual = (USUAL.into_iter().map(Path::new)).chain(of_crio.iter().map(PathBuf::as_path));
        self.and(usual.filter(|dir| views(dir).iter().any(|view| view.is_dir())))
    }

    pub fn and<'a>(&self, more: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut all = self.clone();
        all.host_local.take();
        for dir in more {
            if !all.dirs.iter().any(|known| known == dir) {
                all.dirs.push(dir.to_owned());
            }
        }
        all
    }

    /// Where podman or nerdctl may look. The directories that were given are Kubernetes's.
    pub fn of_another_runtime(&self) -> Self {
        let mut all = self.and_usual();
        all.source = Source::Usual;
        all
    }

    pub fn is_empty(&self) -> bool {
        self.dirs.is_empty()
    }

    pub fn is_guess(&self) -> bool {
        self.source != Source::Named
    }

    pub(super) fn is_partial(&self) -> bool {
        self.source == Source::Partial
    }

    /// Whether these can be taken for the directories of whoever loads the config in `file`. A guess
    /// can, if the likeliest directory has one of the config's programs.
    pub(super) fn suit(&self, file: &Path, needs: &Needs) -> bool {
        let likeliest = match (self.source, file.parent().and_then(Path::to_str)) {
            (Source::Named, _) => return true,
            (Source::First | Source::Partial, _) => self.dirs.first().map(PathBuf::as_path),
            (Source::Usual, Some(DEFAULT_CONF_DIR)) => Some(Path::new(DEFAULT_BIN_DIR)),
            (Source::Usual, Some(K3S_CONF_DIR)) => Some(Path::new(K3S_BIN_DIR)),
            (Source::Usual, _) => None,
        };
        let has_one =
            |dir| (needs.calls()).any(|call| !self.find_in(dir, &call.program).is_empty());
        likeliest.is_some_and(has_one)
    }

    pub fn names(&self) -> String {
        some_of(&self.dirs, |dir| dir.display())
    }

    fn find_in(&self, dir: &Path, program: &str) -> Vec<Program> {
        match program.contains('/') {
            // libcni refuses such a name.
            true => Vec::new(),
            false => Program::all_at(&dir.join(program), self.are_nodes),
        }
    }

    /// Whether no directory has the name, nor may have it out of this caller's sight.
    pub fn lacks(&self, program: &str) -> bool {
        let is_absent = |dir: &PathBuf| match dir.join(program) {
            path if self.are_nodes => Program::is_absent_from_node(&path),
            path => is_missing(&path) || path.is_dir(),
        };
        program.contains('/') || self.dirs.iter().all(is_absent)
    }

    /// The copies that the runtime may be running: the first, or any if the directories are a guess.
    fn candidates(&self, program: &str) -> Vec<Program> {
        let found = self.dirs.iter().flat_map(|dir| self.find_in(dir, program));
        (found.take(if self.is_guess() { usize::MAX } else { 1 })).collect()
    }

    /// The file of that name, if it is empty or not executable.
    pub fn unrunnable(&self, program: &str) -> Option<PathBuf> {
        let found = self.candidates(program);
        let first = found.first()?.path.clone();
        (!found.iter().any(Program::is_executable)).then_some(first)
    }

    /// The file of that name and the versions that it supports, if none of `wanted` is among them.
    pub fn lacking(&self, program: &str, wanted: &[String]) -> Option<(PathBuf, Vec<String>)> {
        let mut first = None;
        for copy in (self.candidates(program).into_iter()).filter(Program::is_executable) {
            let supported = self.versions.of(&copy)?;
            if wanted.iter().any(|version| supported.contains(version)) {
                return None;
            }
            first.get_or_insert((copy.path, supported));
        }
        first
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
        for (path, occupant) in found.take(if self.is_guess() { usize::MAX } else { 1 }) {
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
pub(super) fn views(path: &Path) -> [PathBuf; 2] {
    let on_node = path
        .strip_prefix("/")
        .map(|it| Path::new(node_root::OF_FIRST_PROCESS).join(it));
    [path.to_owned(), on_node.unwrap_or_else(|_| path.to_owned())]
}

/// Whether there is no such file. A container may lack one that the node has.
pub fn is_missing(path: &Path) -> bool {
    let [here, on_node] = views(path);
    // A container would follow the node's absolute links from the wrong root.
    let may_be_there = || (here.is_symlink() || on_node.is_symlink()) && !shares_nodes_mounts();
    fs::metadata(&here).is_err_and(|error| is_gone(&error)) && !on_node.exists() && !may_be_there()
}

pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        NotFound | NotADirectory | InvalidInput | InvalidFilename
    )
}

pub(super) fn shares_nodes_mounts() -> bool {
    let mounts = |process| fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
    mounts("self") == mounts("1")
}
