//! What a test needs from the machine, and what happens when it is missing.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

/// Ends the test early unless the machine has everything listed: `needs!(Node, Tool("ping"))`.
/// The test's name is printed; under `CI=true` it fails instead.
macro_rules! needs {
    ($($need:expr),+ $(,)?) => {{
        fn here() {}
        let test = std::any::type_name_of_val(&here).trim_end_matches("::here");
        let needs = {
            use $crate::support::Need::*;
            [$($need),+]
        };
        if !$crate::support::met(test, &needs) {
            return;
        }
    }};
}
pub(crate) use needs;

#[derive(Clone, Copy)]
pub enum Need {
    Root,
    /// Root, the right to make namespaces, and the tools that a [`super::Node`] runs.
    Node,
    HostLocal,
    /// The device that a [`super::Fuse`] is served through.
    Fuse,
    /// One of the reference CNI plugins, such as `bridge` or `ptp`.
    Peer(&'static str),
    /// A program on `PATH`, such as `cnitool`, `strace` or `promtool`.
    Tool(&'static str),
}

impl Need {
    fn lacking(self) -> Option<&'static str> {
        static MAY_UNSHARE: LazyLock<bool> = LazyLock::new(|| {
            let probe = Command::new(tool("unshare"))
                .args(["--net", "--pid", "--fork", "--mount-proc", "true"])
                .output();
            probe.is_ok_and(|output| output.status.success())
        });
        match self {
            Self::Root => (!nix::unistd::geteuid().is_root()).then_some("root"),
            Self::Node => [Self::Root, Self::Tool("unshare"), Self::Tool("ip")]
                .into_iter()
                .find_map(Self::lacking)
                .or_else(|| (!*MAY_UNSHARE).then_some("the right to make namespaces")),
            Self::HostLocal => Self::Peer("host-local").lacking(),
            Self::Fuse => File::open("/dev/fuse").is_err().then_some("/dev/fuse"),
            Self::Peer(name) => (!peer(name).is_file()).then_some(name),
            Self::Tool(name) => (!tool(name).is_absolute()).then_some(name),
        }
    }
}

/// The body of [`needs!`].
pub fn met(test: &str, needs: &[Need]) -> bool {
    let lacking: Vec<_> = needs.iter().filter_map(|need| need.lacking()).collect();
    if lacking.is_empty() {
        return true;
    }
    let test = test.trim_start_matches("suite::");
    let notice = format!("SKIPPED {test}: needs {}\n", lacking.join(", "));
    assert!(env::var("CI").as_deref() != Ok("true"), "{notice}");
    // libtest captures eprintln!, but not the stream itself.
    io::stderr().write_all(notice.as_bytes()).unwrap();
    false
}

/// Where the reference plugins are: `$PODLEASE_PEERS`, or where a distribution puts them.
pub fn peer_dir() -> PathBuf {
    let packaged = ["/usr/lib/cni", "/usr/libexec/cni"].map(PathBuf::from);
    env::var_os("PODLEASE_PEERS")
        .map(PathBuf::from)
        .or_else(|| packaged.iter().find(|dir| dir.is_dir()).cloned())
        .unwrap_or_else(|| packaged[0].clone())
}

pub fn peer(name: &str) -> PathBuf {
    peer_dir().join(name)
}

/// The full path of a program, or its bare name if it is not installed.
pub fn tool(name: &str) -> PathBuf {
    env::split_paths(&search_path())
        .map(|dir| dir.join(name))
        .find(|path| path.is_absolute() && path.is_file())
        .unwrap_or_else(|| name.into())
}

/// `PATH`, and the directories that it lacks for ordinary users.
pub(super) fn search_path() -> String {
    format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap_or_default())
}
