//! The Helm chart, and the files that are rendered from it. No cluster is involved.

mod canary;
mod cluster_pools;
mod files;
mod monitoring;
mod pods;
mod rights;
mod values;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Program, Ran, repo_path, tool};

const CHART: &str = "conf/helm/podlease";

fn helm(command: &str, chart: &str) -> Program {
    Program::new(tool("helm"))
        .arg(command)
        .arg(repo_path(chart))
}

/// Values for each shape that the pod can take with an agent.
fn every_mode() -> [Value; 6] {
    [
        json!({"mode": "observe"}),
        json!({"mode": "heal", "preset": "microk8s"}),
        json!({"mode": "swap", "preset": "kind"}),
        json!({"mode": "swap"}),
        json!({"mode": "swap", "restoreHostLocal": true}),
        json!({"mode": "standalone"}),
    ]
}

fn every_mode_without_agent() -> Vec<Value> {
    let mut all = Vec::from(every_mode());
    for values in &mut all {
        values["agent"]["enabled"] = false.into();
    }
    all.push(json!({"mode": "remove", "preset": "kind"}));
    all
}

fn template(kubernetes: &str, values: &Value) -> Ran {
    helm("template", CHART)
        .args(["--namespace=kube-system", "--values=-"])
        .args(["--kube-version", kubernetes])
        .stdin(values.to_string())
        .run()
}

struct Objects(Vec<Value>);

impl Objects {
    fn parse(yaml: &str) -> Self {
        let printed = helm("template", "tests/suite/chart/to-json")
            .arg("--values=-")
            .stdin(json!({"yaml": yaml}).to_string())
            .run()
            .ok()
            .stdout;
        let line = printed.lines().find(|it| it.starts_with('{')).unwrap();
        let parsed: Value = serde_json::from_str(line).unwrap();
        Self(items(&parsed["documents"]).to_vec())
    }

    fn read(file: &str) -> Self {
        Self::parse(&fs::read_to_string(repo_path(file)).unwrap())
    }

    /// The hooks, and the objects that last.
    fn split(kubernetes: &str, values: &Value) -> (Self, Self) {
        let all = Self::parse(&template(kubernetes, values).ok().stdout).0;
        let is_hook =
            |object: &Value| object["metadata"]["annotations"]["helm.sh/hook"].is_string();
        let (hooks, others) = all.into_iter().partition(is_hook);
        (Self(hooks), Self(others))
    }

    fn hooks_for(kubernetes: &str, values: &Value) -> Self {
        Self::split(kubernetes, values).0
    }

    fn render_for(kubernetes: &str, values: &Value) -> Self {
        Self::split(kubernetes, values).1
    }

    fn render(values: &Value) -> Self {
        Self::render_for("1.34.0", values)
    }

    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |it| it["kind"] == kind)
    }

    #[track_caller]
    fn one(&self, kind: &str) -> &Value {
        let found = Vec::from_iter(self.all(kind));
        assert_eq!(found.len(), 1, "{kind}: {found:#?}");
        found[0]
    }

    #[track_caller]
    fn named(&self, kind: &str, name: &str) -> &Value {
        let mut all = self.all(kind);
        all.find(|object| object["metadata"]["name"] == name)
            .unwrap()
    }

    fn pod(&self) -> &Value {
        &self.one("DaemonSet")["spec"]["template"]["spec"]
    }

    fn containers(&self) -> impl Iterator<Item = &Value> {
        assert!(!items(&self.pod()["containers"]).is_empty());
        let lists = ["initContainers", "containers"].into_iter();
        lists.flat_map(|list| items(&self.pod()[list]))
    }

    #[track_caller]
    fn container(&self, name: &str) -> &Value {
        self.containers().find(|it| it["name"] == name).unwrap()
    }

    /// The node's directory that a container has at `path`, and whether it may write there.
    #[track_caller]
    fn mounted(&self, container: &str, path: &str) -> Option<(&str, bool)> {
        let mounts = items(&self.container(container)["volumeMounts"]);
        let mount = mounts.iter().find(|it| it["mountPath"] == path)?;
        let mut volumes = items(&self.pod()["volumes"]).iter();
        let volume = volumes.find(|it| it["name"] == mount["name"]).unwrap();
        Some((text(&volume["hostPath"]["path"]), mount["readOnly"] != true))
    }

    fn has_flag(&self, container: &str, flag: &str) -> bool {
        items(&self.container(container)["command"]).contains(&flag.into())
    }

    fn agent_has_flag(&self, flag: &str) -> bool {
        self.has_flag("agent", flag)
    }

    /// Whether any role allows it.
    fn grants(&self, verb: &str, resource: &str) -> bool {
        let mut rules = self.0.iter().flat_map(|it| items(&it["rules"]));
        rules.any(|rule| {
            items(&rule["verbs"]).contains(&verb.into())
                && items(&rule["resources"]).contains(&resource.into())
        })
    }
}

/// A list that is left out has none.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
