//! Running any program, on this machine or in a node, with a clean environment and a deadline.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;

use super::Node;
use super::peers::search_path;

/// Turns a hang into a failure. It is far too long to say anything about speed.
const DEADLINE: Duration = Duration::from_secs(180);

/// Polls until `holds`, for what a daemon does in its own time.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < DEADLINE, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// The binary under test: `$PODLEASE_BIN`, or the one that Cargo built.
pub fn podlease_bin() -> PathBuf {
    let path = env::var_os("PODLEASE_BIN").unwrap_or(env!("CARGO_BIN_EXE_podlease").into());
    std::path::absolute(path).unwrap()
}

/// `podlease-agent` or `podlease-sync`, beside the binary under test. Cargo builds no program of
/// another package for this one's tests, so it is asked to here.
pub fn agent_bin(name: &str) -> PathBuf {
    static BUILT: std::sync::Once = std::sync::Once::new();
    BUILT.call_once(|| {
        if env::var_os("PODLEASE_BIN").is_none() {
            let mut build = std::process::Command::new(env!("CARGO"));
            build.args(["build", "--quiet", "--locked", "--package=podlease-agent"]);
            assert!(build.status().unwrap().success());
            let link = podlease_bin().with_file_name("podlease-sync");
            let _ = std::fs::remove_file(&link);
            std::os::unix::fs::symlink("podlease-agent", link).unwrap();
        }
    });
    podlease_bin().with_file_name(name)
}

/// One of the operator's commands.
pub fn podlease(args: impl IntoIterator<Item: AsRef<OsStr>>) -> Program {
    Program::new(podlease_bin()).args(args)
}

#[derive(Clone)]
#[must_use]
pub struct Program {
    wrapper: Vec<OsString>,
    path: OsString,
    args: Vec<OsString>,
    env: BTreeMap<String, OsString>,
    stdin: Vec<u8>,
    node: Option<Node>,
}

impl Program {
    pub fn new(path: impl AsRef<OsStr>) -> Self {
        Self {
            wrapper: Vec::new(),
            path: path.as_ref().into(),
            args: Vec::new(),
            env: [("PATH".into(), search_path().into())].into(),
            stdin: Vec::new(),
            node: None,
        }
    }

    pub(super) fn path(mut self, path: impl AsRef<OsStr>) -> Self {
        self.path = path.as_ref().into();
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(owned(args));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Runs it through a command such as `["strace", "-f"]`. A later wrapper goes outside.
    pub fn under(mut self, wrapper: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.wrapper.splice(..0, owned(wrapper));
        self
    }

    pub fn on(mut self, node: &Node) -> Self {
        self.node = Some(node.clone());
        self
    }

    #[track_caller]
    pub fn run(self) -> Ran {
        self.spawn().wait()
    }

    pub fn spawn(self) -> Process {
        let mut process = self.spawn_unfed();
        process.feed();
        process
    }

    /// Starts the program and keeps it waiting for its stdin.
    pub(super) fn spawn_unfed(self) -> Process {
        let mut argv = self.wrapper.iter().chain([&self.path]).chain(&self.args);
        let mut command = Command::new(argv.next().unwrap());
        command.args(argv).env_clear().envs(&self.env);
        command.stdin(Stdio::piped()).process_group(0);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = match &self.node {
            Some(node) => node.enter(|| command.spawn()),
            None => command.spawn(),
        };
        Process {
            child: Some(child.unwrap_or_else(|e| panic!("cannot run {:?}: {e}", self.path))),
            program: self,
        }
    }
}

fn owned(words: impl IntoIterator<Item: AsRef<OsStr>>) -> impl Iterator<Item = OsString> {
    words.into_iter().map(|word| word.as_ref().into())
}

/// A program that has been started. Dropping it kills it.
pub struct Process {
    child: Option<Child>,
    program: Program,
}

impl Process {
    /// The id of the program, or of its outermost wrapper, as the test's own `/proc` shows it.
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.as_ref().unwrap().id() as i32)
    }

    /// Signals the program and its wrappers.
    pub fn signal(&self, signal: Signal) {
        // It may have exited already.
        let _ = killpg(self.pid(), signal);
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    /// Returns once the kernel lists it as asleep on the lock. A program that polls never is.
    pub fn await_blocked(&mut self, lock: &File) {
        let pid = format!(" {} ", self.pid());
        let inode = format!(":{} ", lock.metadata().unwrap().ino());
        let is_waiter = |line: &str| {
            ["-> FLOCK", &pid, &inode]
                .iter()
                .all(|part| line.contains(part))
        };
        while !fs::read_to_string("/proc/locks")
            .unwrap()
            .lines()
            .any(is_waiter)
        {
            assert!(!self.has_exited(), "it did not block on the lock");
            thread::sleep(Duration::from_millis(5));
        }
    }

    pub(super) fn feed(&mut self) {
        let mut pipe = self.child.as_mut().unwrap().stdin.take().unwrap();
        let bytes = std::mem::take(&mut self.program.stdin);
        let fits_in_pipe = bytes.len() <= nix::libc::PIPE_BUF;
        // A program is free to exit without reading.
        let mut write = move || drop(pipe.write_all(&bytes));
        if fits_in_pipe {
            write();
        } else {
            thread::spawn(write);
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        let group = self.pid();
        let (finished, watch) = mpsc::channel::<()>();
        let watchdog = thread::spawn(move || {
            let late = watch.recv_timeout(DEADLINE) == Err(RecvTimeoutError::Timeout);
            late && killpg(group, Signal::SIGKILL).is_ok()
        });
        let output = self.child.take().unwrap().wait_with_output().unwrap();
        drop(finished);
        assert!(!watchdog.join().unwrap(), "{:?} hung", self.program.path);
        Ran {
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.is_some() && !self.has_exited() {
            self.signal(Signal::SIGKILL);
            let _ = self.child.as_mut().unwrap().wait();
        }
    }
}

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not one JSON value ({error}): {self:#?}"),
        }
    }
}
