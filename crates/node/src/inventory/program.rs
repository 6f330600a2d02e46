//! A plugin's file, which may be in this process's root or only in the node's.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

use super::plugin_dirs::{is_gone, is_missing, shares_nodes_mounts, views};
use crate::files::node_root;
use crate::runtime::supported_versions;

/// The device, the inode, the size and the change time.
pub type Identity = (u64, u64, u64, i64, i64);

pub struct Program {
    pub path: PathBuf,
    /// Whether `path` starts from the node's root, where this process has another.
    pub is_on_node: bool,
    metadata: Metadata,
}

impl Program {
    /// The file that this process has at `path`, and then the node's if that is another.
    pub fn all_at(path: &Path, is_nodes_path: bool) -> Vec<Self> {
        let found = |metadata: io::Result<Metadata>, is_on_node| {
            Some(Self {
                path: path.to_owned(),
                is_on_node,
                metadata: metadata.ok().filter(Metadata::is_file)?,
            })
        };
        let own = found(fs::metadata(path), false);
        if path.is_relative() || shares_nodes_mounts() {
            return Vec::from_iter(own);
        }
        let [_, through_root] = views(path);
        let of_node = match metadata_on_node(path) {
            // Before Linux 5.6.
            Err(error) if !is_gone(&error) => found(fs::metadata(through_root), true),
            metadata => found(metadata, true),
        };
        let identity = of_node.as_ref().map(Self::identity);
        let own = own.filter(|own| !is_nodes_path && Some(own.identity()) != identity);
        own.into_iter().chain(of_node).collect()
    }

    /// Whether the node surely has no file at `path`.
    pub fn is_absent_from_node(path: &Path) -> bool {
        match metadata_on_node(path) {
            Ok(metadata) => !metadata.is_file(),
            Err(error) => is_gone(&error) || is_missing(path),
        }
    }

    pub fn is_executable(&self) -> bool {
        self.metadata.len() > 0 && self.metadata.mode() & 0o111 != 0
    }

    pub fn identity(&self) -> Identity {
        let file = &self.metadata;
        let (seconds, nanoseconds) = (file.ctime(), file.ctime_nsec());
        (file.dev(), file.ino(), file.len(), seconds, nanoseconds)
    }

    /// Runs it. `None` if it gives no answer.
    pub fn ask_for_versions(&self) -> Option<Vec<String>> {
        let name = self.path.file_name()?.to_str()?;
        let path = path::absolute(&self.path).ok()?;
        let ask = |file: &Path| supported_versions(file, name).ok();
        if !self.is_on_node {
            return ask(&path);
        }
        let root = Path::new(node_root::OF_FIRST_PROCESS);
        node_root::within(root, || ask(&path)).unwrap_or_else(|_| {
            // A static program needs no change of root, unless a link leads to another file here.
            let [_, through_root] = views(&path);
            let found = fs::metadata(&through_root).ok()?;
            let is_same = (found.dev(), found.ino()) == (self.metadata.dev(), self.metadata.ino());
            is_same.then(|| ask(&through_root))?
        })
    }
}

/// An absolute link on the way is followed from the node's root.
fn metadata_on_node(path: &Path) -> io::Result<Metadata> {
    // A root that cannot be opened says nothing of the file.
    let root = File::open(node_root::OF_FIRST_PROCESS).map_err(io::Error::other)?;
    let how = OpenHow::new()
        .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_IN_ROOT);
    File::from(openat2(root, path, how)?).metadata()
}
