//! One CNI call, made as a runtime makes it.

use std::ffi::OsStr;
use std::path::PathBuf;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::Value;

use super::{Node, Process, Program, Reply, peer, peer_dir, podlease_bin};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plugin {
    Podlease,
    HostLocal,
}

impl Plugin {
    pub fn path(self) -> PathBuf {
        match self {
            Self::Podlease => podlease_bin(),
            Self::HostLocal => peer("host-local"),
        }
    }
}

#[derive(Clone)]
#[must_use]
pub struct Call {
    program: Program,
    config: Value,
    raw_stdin: Option<Vec<u8>>,
}

impl Call {
    /// A call to podlease that names no attachment. Most tests start from a [`super::Network`].
    pub fn new(verb: &str, config: Value) -> Self {
        let program = Program::new(podlease_bin())
            .env("CNI_COMMAND", verb)
            .env("CNI_PATH", peer_dir());
        Self {
            program,
            config,
            raw_stdin: None,
        }
    }

    /// Names an attachment: `eth0` of this container, in a namespace that nobody can see.
    pub fn container(self, id: impl AsRef<OsStr>) -> Self {
        self.env("CNI_CONTAINERID", id)
            .ifname("eth0")
            .netns("/nonexistent/netns")
    }

    pub fn ifname(self, name: impl AsRef<OsStr>) -> Self {
        self.env("CNI_IFNAME", name)
    }

    pub fn netns(self, path: impl AsRef<OsStr>) -> Self {
        self.env("CNI_NETNS", path)
    }

    pub fn cni_args(self, args: impl AsRef<OsStr>) -> Self {
        self.env("CNI_ARGS", args)
    }

    /// Sets `CNI_ARGS` as Kubernetes runtimes do. The UID is `uid-` and the name.
    pub fn for_pod(self, namespace: &str, name: &str) -> Self {
        self.cni_args(format!(
            "IgnoreUnknown=1;K8S_POD_NAMESPACE={namespace};K8S_POD_NAME={name};K8S_POD_UID=uid-{name}"
        ))
    }

    /// Asks for an address through `runtimeConfig`.
    pub fn requesting(mut self, address: &str) -> Self {
        self.config["runtimeConfig"]["ips"] = [address].into();
        self
    }

    /// Sets a top-level key of the config, such as `prevResult`, for this call alone.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config[key] = value.into();
        self
    }

    /// Sets a key of `ipam` for this call alone.
    pub fn with_ipam(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config["ipam"][key] = value.into();
        self
    }

    /// Sends these bytes in place of the config.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.raw_stdin = Some(bytes.into());
        self
    }

    pub fn by(self, plugin: Plugin) -> Self {
        self.binary(plugin.path())
    }

    pub fn binary(self, path: impl AsRef<OsStr>) -> Self {
        self.map(|program| program.path(path))
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.map(|program| program.env(name, value))
    }

    pub fn without_env(self, name: &str) -> Self {
        self.map(|program| program.without_env(name))
    }

    /// See [`Program::under`].
    pub fn under(self, wrapper: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.map(|program| program.under(wrapper))
    }

    pub fn on(self, node: &Node) -> Self {
        self.map(|program| program.on(node))
    }

    #[track_caller]
    pub fn run(self) -> Reply {
        self.spawn().wait()
    }

    pub fn spawn(self) -> Running {
        let process = self.into_program().spawn();
        Running { process }
    }

    fn map(mut self, change: impl FnOnce(Program) -> Program) -> Self {
        self.program = change(self.program);
        self
    }

    fn into_program(self) -> Program {
        let stdin = self.raw_stdin;
        self.program
            .stdin(stdin.unwrap_or_else(|| self.config.to_string().into()))
    }
}

/// A call in progress.
pub struct Running {
    pub process: Process,
}

impl Running {
    #[track_caller]
    pub fn wait(self) -> Reply {
        Reply::new(self.process.wait())
    }
}

/// Starts every call, holds each at its stdin, and then lets them all go.
pub fn run_together(calls: impl IntoIterator<Item = Call>) -> Vec<Reply> {
    // Three pipes a call soon exceed the usual soft limit.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();

    let start = |call: Call| call.into_program().spawn_unfed();
    let mut processes: Vec<_> = calls.into_iter().map(start).collect();
    processes.iter_mut().for_each(Process::feed);
    let finish = |process| Running { process }.wait();
    processes.into_iter().map(finish).collect()
}
