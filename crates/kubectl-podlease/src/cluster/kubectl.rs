//! Runs kubectl, and so has all of its ways to log in.
//!
//! `--request-timeout` is avoided, since it turns off the configuration that kubectl finds in a pod.

use std::ffi::OsString;
use std::io::{BufReader, Read};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use podlease_text::clip;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use subprocess::Exec;

use super::names;
use super::objects::Metadata;
use super::process::{Ending, Process};

/// How `kubectl exec` tells the exit status of its command from a failure of its own.
const COMMAND_ENDED: &str = "command terminated with exit code ";

const MAX_COMPLAINT: usize = 600;

/// Each page takes a run of kubectl, and is in memory whole.
const PAGE_SIZE: usize = 1000;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub struct Kubectl {
    /// The namespace of the pods that are named or listed
    #[arg(short, long, global = true, value_parser = names::namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<OsString>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<OsString>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER")]
    user: Option<OsString>,
    /// Act as a member of this group
    #[arg(long = "as-group", global = true, value_name = "GROUP")]
    group: Option<OsString>,
    /// How long each node, and each request to the cluster, may take
    #[arg(
        long,
        global = true,
        alias = "request-timeout",
        value_name = "DURATION"
    )]
    #[arg(default_value = "30s", value_parser = timeout)]
    timeout: Duration,
    #[arg(skip)]
    server_path: OnceLock<String>,
}

fn timeout(text: &str) -> Result<Duration> {
    let timeout = Some(podlease_text::duration::parse(text)?).filter(|it| !it.is_zero());
    timeout.context("it must be more than zero")
}

/// The user lacks the right.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Forbidden(String);

/// There is no such object, or no such kind.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotFound(String);

/// What came of a command that ran in a container.
pub struct Reply<T> {
    pub output: Result<T>,
    pub status: u8,
    pub stderr: Vec<String>,
}

#[derive(Deserialize)]
struct List<T> {
    items: Vec<T>,
    #[serde(default)]
    metadata: ListMetadata,
}

#[derive(Default, Deserialize)]
struct ListMetadata {
    r#continue: Option<String>,
}

impl Kubectl {
    pub fn with_timeout_times(&self, factor: u32) -> Self {
        Self {
            timeout: self.timeout.saturating_mul(factor),
            ..self.clone()
        }
    }

    /// `-n`, or else the context's.
    pub fn namespace_or_default(&self) -> String {
        if let Some(namespace) = &self.namespace {
            return namespace.clone();
        }
        names::namespace(&self.of_context("namespace")).unwrap_or_else(|_| "default".to_owned())
    }

    /// With no kubeconfig there is no context. Any other fault will show at the next call.
    fn of_context(&self, field: &str) -> String {
        let output = format!("--output=jsonpath={{..{field}}}");
        let args = ["config", "view", "--minify", &output];
        let found = self.read(&args, |output| Ok(podlease_text::read(output, 1 << 20)?));
        found.unwrap_or_default().trim().to_owned()
    }

    /// The API's own answer. kubectl takes many times as long to print a list as to pass it on.
    pub fn get_raw<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(&["get", &self.raw_flag(path)], json)
    }

    /// Fails if the object is no longer as it was read. kubectl has no flag for such preconditions.
    pub fn delete_unchanged(&self, path: &str, read: &Metadata) -> Result<()> {
        let preconditions = json!({"uid": read.uid, "resourceVersion": read.resource_version});
        let options =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": preconditions});
        let args = ["delete", &self.raw_flag(path), "--filename=-"];
        let (_, ending) = self.run(&args, Some(options.to_string().as_bytes()), |_| Ok(()))?;
        match ending.status {
            Some(status) if status.success() => Ok(()),
            _ => Err(self.failure(&ending)),
        }
    }

    /// Merges `spec` into the object's, on the same terms.
    pub fn patch_unchanged(&self, kind: &str, read: &Metadata, spec: &Value) -> Result<()> {
        let patch = json!({"metadata": {"resourceVersion": read.resource_version}, "spec": spec});
        let args = [
            "patch",
            &format!("{kind}/{}", read.name),
            &format!("--namespace={}", read.namespace),
            "--type=merge",
            &format!("--patch={patch}"),
        ];
        self.read(&args, |_| Ok(()))
    }

    fn raw_flag(&self, path: &str) -> String {
        // `--raw` drops the path of the server's URL, which Rancher needs.
        let prefix = self.server_path.get_or_init(|| {
            let server = self.of_context("server");
            let path = server.splitn(4, '/').nth(3).unwrap_or_default();
            format!("/{path}").trim_end_matches('/').to_owned()
        });
        format!("--raw={prefix}{path}")
    }

    /// Shows each object of the list at `path` to `visit`.
    pub fn each<T: DeserializeOwned>(&self, path: &str, mut visit: impl FnMut(T)) -> Result<()> {
        let mut token = String::new();
        loop {
            let escaped = String::from_iter(token.bytes().map(|byte| format!("%{byte:02X}")));
            let page: List<T> =
                self.get_raw(&format!("{path}?limit={PAGE_SIZE}&continue={escaped}"))?;
            page.items.into_iter().for_each(&mut visit);
            match page.metadata.r#continue.filter(|next| !next.is_empty()) {
                None => return Ok(()),
                Some(next) if next == token => bail!("the server repeats one page"),
                Some(next) => token = next,
            }
        }
    }

    /// The same for a custom resource, which has no objects if the cluster lacks it.
    pub fn each_if_defined<T: DeserializeOwned>(
        &self,
        path: &str,
        visit: impl FnMut(T),
    ) -> Result<()> {
        // The server checks the user's rights before it looks for the kind.
        let is_defined = || {
            let (group, kind) = path.rsplit_once('/').unwrap_or_default();
            match self.get_raw::<Value>(group) {
                Ok(found) => (found["resources"].as_array().into_iter().flatten())
                    .any(|resource| resource["name"] == kind),
                Err(error) => !error.is::<NotFound>(),
            }
        };
        match self.each(path, visit) {
            Err(error) if error.is::<NotFound>() => Ok(()),
            Err(error) if error.is::<Forbidden>() && !is_defined() => Ok(()),
            listed => listed,
        }
    }

    /// In doubt it is worth a try.
    pub fn may_exec_in(&self, namespace: &str) -> bool {
        let namespace = format!("--namespace={namespace}");
        let args = [
            "auth",
            "can-i",
            "create",
            "pods",
            "--subresource=exec",
            &namespace,
        ];
        let answer = self.run(&args, None, |output| {
            Ok(podlease_text::read(output, 1 << 20)?)
        });
        !matches!(answer, Ok((Ok(said), _)) if said.starts_with("no"))
    }

    /// Only the fields of `T` are kept, so the list's text is never in memory.
    pub fn list<T: DeserializeOwned>(&self, kind: &str, flags: &[&str]) -> Result<Vec<T>> {
        let args = [&["get", kind, "--output=json"], flags].concat();
        self.read(&args, json).map(|list: List<T>| list.items)
    }

    /// `None` if there is no such object. `object` is `kind/name`.
    pub fn get<T: DeserializeOwned>(&self, object: &str, flags: &[&str]) -> Result<Option<T>> {
        let args = [
            &["get", object, "--output=json", "--ignore-not-found"],
            flags,
        ]
        .concat();
        self.read(&args, |output| {
            let documents = serde_json::Deserializer::from_reader(BufReader::new(output));
            Ok(documents.into_iter().next().transpose()?)
        })
    }

    pub fn read<T>(
        &self,
        args: &[&str],
        parse: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let (output, ending) = self.run(args, None, parse)?;
        match ending.status {
            Some(status) if status.success() => output.context("cannot read kubectl's output"),
            _ => Err(self.failure(&ending)),
        }
    }

    /// An error means that the command's own exit status is not known.
    pub fn exec<T>(
        &self,
        target: &[&str],
        command: &[&str],
        input: Option<&[u8]>,
        parse: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<Reply<T>> {
        let stdin = input.map(|_| "--stdin");
        let args = [&["exec"], target, stdin.as_slice(), &["--"], command].concat();
        let (output, ending) = self.run(&args, input, parse)?;
        let mut stderr = Vec::from_iter(said(&ending.stderr).map(str::to_owned));
        let last = stderr.pop_if(|line| line.starts_with(COMMAND_ENDED));
        let code = last.and_then(|line| line.strip_prefix(COMMAND_ENDED)?.parse().ok());
        let status = match (ending.status, code) {
            (Some(status), _) if status.success() => 0,
            (Some(_), Some(code)) => code,
            _ => return Err(self.failure(&ending)),
        };
        Ok(Reply {
            output,
            status,
            stderr,
        })
    }

    fn run<T>(
        &self,
        args: &[&str],
        input: Option<&[u8]>,
        parse: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<(Result<T>, Ending)> {
        let mut command = Exec::cmd("kubectl");
        for (flag, value) in [
            ("--context=", &self.context),
            ("--kubeconfig=", &self.kubeconfig),
            ("--as=", &self.user),
            ("--as-group=", &self.group),
        ] {
            // As one word, so that no value can be taken for a flag.
            let word = |value: &OsString| OsString::from_iter([flag.as_ref(), value.as_os_str()]);
            command = command.args(value.as_ref().map(word));
        }
        let process = Process::start(command.args(args), input, self.timeout);
        let mut process = process.context("cannot run kubectl")?;
        let output = parse(&mut process);
        Ok((output, process.finish().context("cannot wait for kubectl")?))
    }

    fn failure(&self, ending: &Ending) -> anyhow::Error {
        let lines = Vec::from_iter(said(&ending.stderr)).join(" ");
        let complaint = clip(lines.trim_start_matches("error: "), MAX_COMPLAINT).to_owned();
        let timeout = podlease_text::duration::show(self.timeout);
        match ending.status {
            None if complaint.is_empty() => anyhow!("timed out after {timeout} (see --timeout)"),
            // Such as a request to log in.
            None => anyhow!("timed out after {timeout} (see --timeout); kubectl said: {complaint}"),
            Some(status) if complaint.is_empty() => anyhow!("kubectl ended with {status}"),
            Some(_) if complaint.contains("(Forbidden)") => Forbidden(complaint).into(),
            Some(_) if complaint.contains("(NotFound)") => NotFound(complaint).into(),
            Some(_) => anyhow!(complaint),
        }
    }
}

pub fn json<T: DeserializeOwned>(output: &mut dyn Read) -> Result<T> {
    Ok(serde_json::from_reader(BufReader::new(output))?)
}

/// The lines of stderr, less kubectl's log, in which it repeats an error at each retry.
pub(super) fn said(stderr: &str) -> impl Iterator<Item = &str> {
    let is_log = |line: &str| match line.as_bytes() {
        [b'I' | b'W' | b'E', a, b, c, d, b' ', ..] => {
            [a, b, c, d].iter().all(|it| it.is_ascii_digit())
        }
        _ => false,
    };
    let lines = stderr.lines().map(str::trim);
    lines.filter(move |line| !line.is_empty() && !is_log(line))
}
