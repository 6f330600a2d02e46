//! `podlease install` and `podlease uninstall`, on directories of the test's own.

mod chart;
mod conf;
mod faults;
mod host_local;
mod links;
mod nested;
mod stranding;
mod versions;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::{Program, podlease, podlease_bin};

const ORIGINAL: &str = "#!/bin/sh\necho the original\n";

/// A plugin that answers VERSION.
fn plugin_of(versions: &[&str]) -> String {
    let answer = serde_json::json!({"supportedVersions": versions});
    format!("#!/bin/sh\n[ $CNI_COMMAND = VERSION ] && echo '{answer}'\n")
}

/// A node's `bin`, `net.d` and `cache` directories. None exists at first.
struct Host(TempDir);

impl Host {
    fn bare() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with_host_local() -> Self {
        let host = Self::bare();
        host.write_program("bin/host-local", ORIGINAL);
        host
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn write_program(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.write(relative, content);
        fs::set_permissions(path, fs::Permissions::from_mode(0o750)).unwrap();
    }

    #[track_caller]
    fn read(&self, relative: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(relative)).unwrap()).into()
    }

    fn holds_podlease(&self, relative: &str) -> bool {
        fs::read(self.path(relative)).ok() == Some(fs::read(podlease_bin()).unwrap())
    }

    fn names(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(dir)).into_iter().flatten();
        let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
        let mut names: Vec<_> = entries.flatten().map(name).collect();
        names.sort();
        names
    }

    fn command(&self, verb: &str) -> Program {
        let bin_dir = podlease([verb, "--bin-dir"]).arg(self.path("bin"));
        bin_dir.arg("--conf-dir").arg(self.path("net.d"))
    }

    fn install(&self) -> Program {
        self.command("install")
    }

    fn swap(&self) -> Program {
        self.install().arg("--as-host-local")
    }

    fn uninstall(&self) -> Program {
        let command = self.command("uninstall");
        command.arg("--cache-dir").arg(self.path("cache"))
    }
}
