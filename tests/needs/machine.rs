//! The probes. Each names what is missing. They look where tests/suite/support/peers.rs does.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub fn lacking_for_node() -> Option<&'static str> {
    static MAY_UNSHARE: LazyLock<bool> = LazyLock::new(|| {
        let probe = Command::new("unshare")
            .args(["--net", "--pid", "--fork", "--mount-proc", "true"])
            .env("PATH", search_path())
            .output();
        probe.is_ok_and(|output| output.status.success())
    });
    let is_root = fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
    (!is_root)
        .then_some("root")
        .or_else(|| ["unshare", "ip"].into_iter().find_map(lacking_tool))
        .or_else(|| (!*MAY_UNSHARE).then_some("the right to make namespaces"))
}

pub fn lacking_for_api_server() -> Option<&'static str> {
    let mut tools = ["curl", "openssl", "etcd", "kube-apiserver"].into_iter();
    lacking_for_node().or_else(|| tools.find_map(lacking_tool))
}

pub fn lacking_fuse() -> Option<&'static str> {
    File::open("/dev/fuse").is_err().then_some("/dev/fuse")
}

pub fn lacking_peer(name: &str) -> Option<&str> {
    let mut packaged = ["/usr/lib/cni", "/usr/libexec/cni"].into_iter();
    let dir = env::var_os("PODLEASE_PEERS")
        .map(PathBuf::from)
        .or_else(|| packaged.find(|dir| Path::new(dir).is_dir()).map(Into::into));
    (!dir.is_some_and(|dir| dir.join(name).is_file())).then_some(name)
}

pub fn lacking_tool(name: &str) -> Option<&str> {
    let has_it = |dir: PathBuf| dir.is_absolute() && dir.join(name).is_file();
    (!env::split_paths(&search_path()).any(has_it)).then_some(name)
}

fn search_path() -> String {
    format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap_or_default())
}
