//! An imitated kubectl, and the objects that it serves.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Cluster {
    dir: TempDir,
    rules: Vec<String>,
}

impl Cluster {
    /// Node `nI` has the `I`th /24 of 10.0.0.0/8, and the agent `agent-nI`.
    pub fn of(size: usize) -> Self {
        let dir = TempDir::new().unwrap();
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/kubectl.sh");
        symlink(script, dir.path().join("kubectl")).unwrap();
        let mut cluster = Self {
            dir,
            rules: Vec::new(),
        };
        cluster
            .on("config view", ":")
            .on("get node/", ":")
            .on("get pod/", ":")
            .on("auth can-i", "echo yes")
            .on(
                "/nodereports",
                "fails 'Error from server (NotFound): no such resource'",
            );
        for kind in ["addressclaims", "ippools", "overlappingrange"] {
            cluster.on(
                kind,
                "fails 'Error from server (NotFound): no such resource'",
            );
        }
        cluster.nodes((1..=size).map(node));
        cluster.agents((1..=size).map(agent));
        cluster
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Runs `script` for each call that has these words, in which `*` is anything. Later rules win.
    pub fn on(&mut self, words: &str, script: &str) -> &mut Self {
        let pattern = words.replace('*', "'*'");
        self.rules
            .insert(0, format!("*'{pattern}'*) {script}\n;;\n"));
        let rules = format!(
            "case \"$*\" in\n{}*) unexpected \"$@\" ;;\nesac",
            self.rules.concat()
        );
        fs::write(self.path("rules"), rules).unwrap();
        self
    }

    pub fn serve(&mut self, words: &str, value: Value) -> &mut Self {
        self.serve_and(words, value, ":")
    }

    pub fn serve_and(&mut self, words: &str, value: Value, script: &str) -> &mut Self {
        let file = format!("{}.json", self.rules.len());
        fs::write(self.path(&file), value.to_string()).unwrap();
        self.on(words, &format!("cat {file}; {script}"))
    }

    pub fn list(&mut self, words: &str, items: impl IntoIterator<Item = Value>) -> &mut Self {
        let items = Vec::from_iter(items);
        self.serve(
            words,
            json!({"apiVersion": "v1", "items": items, "kind": "List"}),
        )
    }

    pub fn nodes(&mut self, nodes: impl IntoIterator<Item = Value>) -> &mut Self {
        let nodes = Vec::from_iter(nodes);
        for node in nodes.iter().take(3) {
            let name = node["metadata"]["name"].as_str().unwrap();
            self.serve(&format!("get node/{name} "), node.clone());
        }
        self.list("get nodes ", nodes.clone())
            .list("/api/v1/nodes?", nodes)
    }

    pub fn agents(&mut self, pods: impl IntoIterator<Item = Value>) -> &mut Self {
        self.list("get pods*part-of=podlease", pods)
    }

    /// The calls so far that have `text`.
    pub fn calls(&self, text: &str) -> Vec<String> {
        let calls = fs::read_to_string(self.path("calls")).unwrap_or_default();
        let mut calls = Vec::from_iter(
            calls
                .lines()
                .filter(|it| it.contains(text))
                .map(str::to_owned),
        );
        calls.sort();
        calls
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-podlease"));
        let path = format!(
            "{}:{}",
            self.dir.path().display(),
            std::env::var("PATH").unwrap()
        );
        command
            .args(args.split(' '))
            .current_dir(&self.dir)
            .env_clear();
        command.env("PATH", path).env("TZ", "UTC0");
        command
    }

    pub fn run(&self, args: &str) -> Run {
        Run::of(&mut self.command(args), "")
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        // It may refuse its arguments and leave before it has read anything.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    /// The padding of columns does not count.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.squeezed().contains(text),
            "no {text:?} in\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(
            !self.squeezed().contains(text),
            "{text:?} in\n{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn warns(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in\n{}",
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    fn squeezed(&self) -> String {
        Vec::from_iter(self.stdout.split(' ').filter(|it| !it.is_empty())).join(" ")
    }
}

pub fn node(index: usize) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": format!("n{index}")},
        "spec": {"podCIDRs": [format!("10.{}.{}.0/24", index / 256, index % 256)]},
        "status": {
            "addresses": [{"type": "InternalIP", "address": format!("172.16.{}.{}", index / 256, index % 256)}],
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

pub fn agent(index: usize) -> Value {
    json!({
        "metadata": {"name": format!("agent-n{index}"), "namespace": "net"},
        "spec": {
            "nodeName": format!("n{index}"), "hostNetwork": true, "hostPID": true,
            "containers": [{"name": "agent"}],
        },
        "status": {"phase": "Running", "containerStatuses": [{"name": "agent", "state": {"running": {}}}]},
    })
}

/// A row of `podlease status --json`.
pub fn pool(used: u64) -> Value {
    json!({
        "network": "pods", "rangeSet": 0, "ranges": ["10.0.1.1-10.0.1.254"], "rangesFrom": "config",
        "size": 253, "used": used, "live": used, "stale": 0, "unknown": 0, "held": 0,
        "free": 253 - used, "unused": 253 - used, "maxLeases": null,
        "attachments": used, "canAllocate": true, "shortage": null,
    })
}

/// `base`, with `changes` laid over it as a JSON merge patch is.
pub fn with(mut base: Value, changes: Value) -> Value {
    let (Some(fields), Value::Object(changed)) = (base.as_object_mut(), &changes) else {
        return changes;
    };
    for (key, change) in changed {
        let old = fields.remove(key).unwrap_or_default();
        fields.extend((!change.is_null()).then(|| (key.clone(), with(old, change.clone()))));
    }
    base
}
