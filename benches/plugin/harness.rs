//! Making calls as a runtime does, and summing up their times.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, fs};

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    BareFloor,
    Floor,
    Podlease,
    /// The last release of podlease.
    Released,
    HostLocal,
}

impl Program {
    pub const ALL: [Self; 5] = [
        Self::BareFloor,
        Self::Floor,
        Self::Podlease,
        Self::Released,
        Self::HostLocal,
    ];

    pub fn path(self) -> PathBuf {
        from_script(match self {
            Self::BareFloor => "BENCH_BARE_FLOOR",
            Self::Floor => "BENCH_FLOOR",
            Self::Podlease => "BENCH_PODLEASE",
            Self::Released => "PODLEASE_RELEASED",
            Self::HostLocal => "BENCH_HOST_LOCAL",
        })
    }

    /// The last release cannot be built without git's history. Its cells then stay empty.
    pub fn is_missing(self) -> bool {
        self == Self::Released && !self.path().is_file()
    }
}

/// Whether scripts/bench.sh has started us, and so has made the namespaces private.
pub fn is_under_script() -> bool {
    env::var_os("BENCH_STORES").is_some()
}

fn from_script(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap().into()
}

/// Runs `ip` commands, one to a line.
pub fn ip(options: &[&str], batch: &str) {
    let mut command = Command::new("ip");
    let child = command
        .args(options)
        .args(["-batch", "-"])
        .stdin(Stdio::piped())
        .spawn();
    finish(feed(child.unwrap(), batch.as_bytes()));
}

/// The name of a pod's own namespace.
pub fn netns(pod: usize) -> String {
    format!("pod{pod}")
}

/// Adds or deletes the namespaces of the first `pods` pods.
pub fn for_namespaces(verb: &str, pods: usize) {
    let line = |pod| format!("netns {verb} {}\n", netns(pod));
    ip(&[], &String::from_iter((0..pods).map(line)));
}

/// Runs `work` while the node has 10,000 addresses, as kube-proxy's IPVS mode gives it.
pub fn with_services<T>(first: IpAddr, work: impl FnOnce() -> T) -> T {
    let line = |n: u32| match first {
        IpAddr::V4(first) => {
            let address = Ipv4Addr::from_bits(first.to_bits() + n);
            format!("address add {address} dev services\n")
        }
        IpAddr::V6(first) => {
            let address = Ipv6Addr::from_bits(first.to_bits() + u128::from(n));
            format!("address add {address} dev services nodad\n")
        }
    };
    ip(&[], "link add services type bridge");
    ip(&[], &String::from_iter((0..10_000).map(line)));
    let result = work();
    ip(&[], "link delete services");
    result
}

/// The address, with its prefix length, that an ADD's result leases.
pub fn leased_by(result: &[u8]) -> String {
    let result: Value = serde_json::from_slice(result).unwrap();
    result["ips"][0]["address"].as_str().unwrap().to_owned()
}

fn feed(mut child: Child, input: &[u8]) -> Child {
    child.stdin.take().unwrap().write_all(input).unwrap();
    child
}

/// Waits, and insists on success: a call that fails early is quick.
pub fn finish(child: Child) -> Vec<u8> {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

/// Waits, and insists on a failure with this code.
pub fn finish_refused(child: Child, code: u32) {
    let error: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(error["code"], code, "{error}");
}

/// One program with a store of its own on disk.
pub struct Network {
    program: PathBuf,
    data_dir: tempfile::TempDir,
    pub config: Vec<u8>,
}

impl Network {
    pub fn new(program: Program, mut ipam: Value) -> Self {
        // Or podlease would pass over the leases of earlier stores, which stand for other nodes.
        let _ = fs::remove_file("/run/podlease/roster");
        let data_dir = tempfile::tempdir_in(from_script("BENCH_STORES")).unwrap();
        ipam["type"] = "podlease".into();
        ipam["dataDir"] = json!(data_dir.path());
        ipam["routes"] = json!([{"dst": "0.0.0.0/0"}]);
        let version = if program == Program::HostLocal {
            "1.0.0"
        } else {
            "1.1.0"
        };
        let main = if ipam.get("range").is_some() {
            "macvlan"
        } else {
            "bridge"
        };
        let config = json!({
            "cniVersion": version, "name": "pods", "type": main, "bridge": "cni0",
            "isGateway": true, "ipam": ipam,
        });
        Self {
            program: program.path(),
            data_dir,
            config: config.to_string().into(),
        }
    }

    /// For an IPAM plugin of another project.
    pub fn of_other(program: &Path, name: &str, ipam: Value) -> Self {
        let mut network = Self::new(Program::HostLocal, ipam);
        let mut config: Value = serde_json::from_slice(&network.config).unwrap();
        config["ipam"]["type"] = name.into();
        (network.program, network.config) = (program.to_owned(), config.to_string().into());
        network
    }

    /// Sends later calls to another network in the same `dataDir`.
    pub fn switch_to(&mut self, name: &str, subnet: &str) {
        let mut config: Value = serde_json::from_slice(&self.config).unwrap();
        config["name"] = name.into();
        config["ipam"]["subnet"] = subnet.into();
        self.config = config.to_string().into();
    }

    /// Starts the store with the lease files of `other`, and no notes.
    pub fn copy_leases_of(&self, other: &Self) {
        fs::create_dir(self.lease_dir()).unwrap();
        for entry in fs::read_dir(other.lease_dir()).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), self.lease_dir().join(entry.file_name())).unwrap();
        }
    }

    /// As any change to the store would.
    pub fn forget_refusal(&self) {
        let _ = fs::remove_file(self.data_dir.path().join(".podlease/pods/v1/full"));
    }

    pub fn lease_dir(&self) -> PathBuf {
        self.data_dir.path().join("pods")
    }

    /// Starts the call for pod number `pod`, in the namespace named `netns`.
    pub fn start(&self, verb: &str, pod: usize, netns: &str) -> Child {
        self.start_as(Command::new(&self.program), verb, pod, netns)
    }

    fn start_as(&self, mut command: Command, verb: &str, pod: usize, netns: &str) -> Child {
        let args = format!(
            "IgnoreUnknown=1;K8S_POD_NAMESPACE=default;K8S_POD_NAME=web-5d4f8c7b9-{pod:05};\
             K8S_POD_INFRA_CONTAINER_ID={pod:064x};K8S_POD_UID=6cd67794-c799-2d5f-bf77-{pod:012}"
        );
        command
            .env_clear()
            .envs([
                ("CNI_COMMAND", verb),
                ("CNI_IFNAME", "eth0"),
                ("CNI_PATH", "/opt/cni/bin"),
            ])
            .env("CNI_CONTAINERID", format!("{pod:064x}"))
            .env("CNI_NETNS", Path::new("/var/run/netns").join(netns))
            .env("CNI_ARGS", args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        feed(command.spawn().unwrap(), &self.config)
    }

    pub fn call(&self, verb: &str, pod: usize, netns: &str) -> Vec<u8> {
        finish(self.start(verb, pod, netns))
    }

    /// The peak resident memory of an ADD, in KiB, as GNU time reports it.
    pub fn peak_of_add(&self, pod: usize, netns: &str) -> u64 {
        let (_, peak) = self.with_peak(|command| self.start_as(command, "ADD", pod, netns));
        self.call("DEL", pod, netns);
        peak
    }

    /// What `metrics` prints for the whole `dataDir`, and its peak memory in KiB.
    pub fn metrics(&self) -> (Vec<u8>, u64) {
        let no_configs = tempfile::tempdir().unwrap();
        self.with_peak(|mut command| {
            command
                .args(["metrics", "--data-dir"])
                .arg(self.data_dir.path());
            command.arg("--conf-dir").arg(no_configs.path());
            command.stdout(Stdio::piped()).spawn().unwrap()
        })
    }

    fn with_peak(&self, start: impl FnOnce(Command) -> Child) -> (Vec<u8>, u64) {
        let report = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::new("/usr/bin/time");
        command
            .args(["--format=%M", "--output"])
            .arg(report.path())
            .arg(&self.program);
        let output = finish(start(command));
        let peak = fs::read_to_string(report.path()).unwrap();
        (output, peak.trim().parse().unwrap())
    }
}

/// The largest of these peaks, which are in KiB.
pub fn largest(peaks: impl IntoIterator<Item = u64>) -> String {
    let most = peaks.into_iter().max();
    most.map_or("-".to_owned(), |kib| {
        format!("{:.2} MiB", kib as f64 / 1024.0)
    })
}

#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.0.push(started.elapsed());
        result
    }

    /// In milliseconds.
    fn percentile(&self, percent: usize) -> Option<f64> {
        let mut sorted = self.0.clone();
        sorted.sort();
        let rank = (sorted.len() * percent).div_ceil(100).checked_sub(1)?;
        Some(sorted[rank].as_secs_f64() * 1e3)
    }

    /// How many times as long this takes as `other`, by their medians.
    pub fn ratio_to(&self, other: &Self) -> String {
        let medians = self.percentile(50).zip(other.percentile(50));
        medians.map_or("-".to_owned(), |(this, other)| {
            format!("{:.2}", this / other)
        })
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.percentile(50).zip(self.percentile(99)) {
            Some((median, p99)) => write!(f, "{median:.2} ({p99:.2})"),
            None => f.write_str("-"),
        }
    }
}
