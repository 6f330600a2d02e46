//! Values are outside text.

use std::fs;

use serde_json::json;

use super::{CHART, Objects, every_mode, every_mode_without_agent, helm, items, template};
use crate::support::{Program, needs, repo_path, tool};

#[test]
fn every_mode_passes_helm_lint() {
    needs!(Tool("helm"));
    for values in every_mode().into_iter().chain(every_mode_without_agent()) {
        let lint = helm("lint", CHART)
            .args(["--strict", "--kube-version=1.34.0", "--values=-"])
            .arg("--set=monitoring.enabled=true");
        lint.stdin(values.to_string()).run().ok();
    }
}

#[test]
fn a_bad_value_is_refused_by_name() {
    needs!(Tool("helm"));
    for (values, name) in [
        (json!({"mdoe": "swap"}), "mdoe"),
        (json!({"mode": "replace"}), "mode"),
        (json!({"preset": "cri-o"}), "preset"),
        (json!({"agent": {"taints": true}}), "taints"),
        (json!({"agent": {"taint": "false"}}), "taint"),
        (json!({"agent": {"grace": 600}}), "grace"),
        (json!({"agent": {"grace": "10m --observe"}}), "grace"),
        (json!({"agent": {"port": 70000}}), "port"),
        (json!({"agent": {"runtimeEndpoint": "/a.sock"}}), "runtime"),
        (json!({"image": {"tag": 1.10}}), "tag"),
        (json!({"image": {"repository": "a\nb: c"}}), "repository"),
        (json!({"binDir": "opt/cni/bin"}), "binDir"),
        (json!({"extraDataDirs": ["/run"]}), "extraDataDirs"),
        (json!({"extraDataDirs": ["/run/"]}), "extraDataDirs"),
        (json!({"extraDataDirs": ["/a/../run"]}), "extraDataDirs"),
        (json!({"apiServer": "http://192.0.2.1"}), "apiServer"),
        (json!({"maxUnavailable": "0%"}), "maxUnavailable"),
        (json!({"resources": {"limit": {}}}), "limit"),
        (json!({"monitoring": {"runbookURL": "{{.}}"}}), "runbookURL"),
        (json!({"observeAfterRestore": false}), "observeAfterRestore"),
        (
            json!({"rbac": {"keepOnUninstall": true}}),
            "keepOnUninstall",
        ),
        (
            json!({"serviceAccount": {"name": "default"}}),
            "other pods share",
        ),
        (
            json!({"mode": "standalone", "networkConfig": r#"{"plugins": [{"ipam": {"podCIDRFile": "/run/podlease/pod-cidr"}}]}"#}),
            "podlease-sync writes",
        ),
        (json!({"image": {"digest": "sha256:abc"}}), "digest"),
        (
            json!({"updateStrategy": {"rollingUpdate": {"maxSurge": 1}}}),
            "maxSurge",
        ),
        (
            json!({"serviceAccount": {"name": "a' || true || '"}}),
            "name",
        ),
        (
            json!({"serviceAccount": {"create": false}}),
            "serviceAccount.name",
        ),
        (json!({"canary": {"mode": "swap"}}), "canary.nodeSelector"),
        (
            json!({"canary": {"nodeSelector": {"kubernetes.io/os": "linux"}}}),
            "in both",
        ),
        (
            json!({"mode": "standalone", "preset": "k3s"}),
            "--flannel-backend=none",
        ),
        (
            json!({"agent": {"taint": true}, "admissionPolicy": {"enabled": false}}),
            "rbac.allowUnconfined",
        ),
        (json!({"mode": "standalone", "networkConfig": "{"}), "JSON"),
        (json!({"clusterPools": {"enabled": "true"}}), "enabled"),
        (json!({"clusterPools": {"nodeGrace": "soon"}}), "nodeGrace"),
        (
            json!({"clusterPools": {"enabled": true, "port": 9756}}),
            "must differ from agent.port",
        ),
        (
            json!({"clusterPools": {"enabled": true}, "agent": {"enabled": false}}),
            "needs agent.enabled=true",
        ),
        (
            json!({"clusterPools": {"enabled": true}, "admissionPolicy": {"enabled": false}}),
            "rbac.allowUnconfined",
        ),
        (
            json!({"serviceAccount": {"name": "podlease-controller"}}),
            "any node's claims",
        ),
    ] {
        let refusal = template("1.34.0", &values).exits(1).stderr;
        assert!(refusal.contains(name), "{values}: {refusal}");
    }
}

#[test]
fn odd_values_arrive_as_they_were_given() {
    needs!(Tool("helm"));
    let (path, note) = ("/srv/a, b} #'\"c", "one\n---\nkind: Secret");
    let objects = Objects::render(&json!({
        "binDir": path,
        "extraDataDirs": [path],
        "priorityClassName": "1",
        "nodeSelector": {"canary": true, "rack": "010"},
        "podAnnotations": {"note": note},
        "podLabels": {"app.kubernetes.io/name": "other"},
    }));
    assert_eq!(objects.mounted("agent", "/opt/cni/bin").unwrap().0, path);
    assert_eq!(objects.mounted("agent", path).unwrap().0, path);
    assert_eq!(objects.pod()["priorityClassName"], "1");
    assert_eq!(
        objects.pod()["nodeSelector"],
        json!({"canary": "true", "rack": "010", "kubernetes.io/os": "linux"})
    );
    let metadata = &objects.one("DaemonSet")["spec"]["template"]["metadata"];
    assert_eq!(metadata["annotations"]["note"], note);
    let selected_by = &metadata["labels"]["app.kubernetes.io/name"];
    assert_eq!(selected_by, "podlease-host-local");
}

#[test]
fn what_gitops_sets_reaches_every_object() {
    needs!(Tool("helm"));
    let digest = format!("sha256:{}", "a".repeat(64));
    let values = json!({
        "mode": "standalone",
        "monitoring": {"enabled": true},
        "image": {"repository": "example.com:5000/ipam", "tag": "v9", "digest": digest},
        "commonLabels": {"team": true, "app.kubernetes.io/part-of": "other"},
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": 3}},
        "minReadySeconds": 30,
        "agent": {"extraArgs": ["--node-name=a: b"]},
    });
    let objects = Objects::parse(&template("1.34.0", &values).ok().stdout);
    let pods = objects.0.iter().map(|object| &object["spec"]["template"]);
    let pods = Vec::from_iter(pods.filter(|pod| pod.is_object()));
    assert_eq!(pods.len(), 4);
    for object in objects.0.iter().chain(pods.iter().copied()) {
        let labels = &object["metadata"]["labels"];
        assert_eq!(labels["team"], "true", "{object}");
        let is_controllers_pod =
            object["kind"].is_null() && labels["app.kubernetes.io/name"] == "podlease-controller";
        let part_of = labels["app.kubernetes.io/part-of"].as_str();
        assert_eq!(part_of, (!is_controllers_pod).then_some("podlease"));
        for standard in ["name", "instance", "version", "managed-by"] {
            assert!(labels[format!("app.kubernetes.io/{standard}")].is_string());
        }
    }
    for container in pods
        .iter()
        .flat_map(|pod| items(&pod["spec"]["containers"]))
    {
        assert_eq!(
            container["image"],
            format!("example.com:5000/ipam:v9@{digest}")
        );
    }
    let set = &objects.one("DaemonSet")["spec"];
    assert_eq!(set["minReadySeconds"], 30);
    assert_eq!(set["updateStrategy"]["rollingUpdate"]["maxUnavailable"], 3);
    assert!(objects.agent_has_flag("--node-name=a: b"));

    let by_hand = Objects::render(&json!({"updateStrategy": {"type": "OnDelete"}}));
    let strategy = &by_hand.one("DaemonSet")["spec"]["updateStrategy"];
    assert_eq!(*strategy, json!({"type": "OnDelete"}));
}

#[test]
fn as_a_subchart_it_can_be_switched_off() {
    needs!(Tool("helm"));
    let parent = tempfile::tempdir().unwrap();
    let chart = json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0"});
    fs::write(parent.path().join("Chart.yaml"), chart.to_string()).unwrap();
    fs::create_dir(parent.path().join("charts")).unwrap();
    let copy = Program::new("cp").arg("-r").arg(repo_path(CHART));
    copy.arg(parent.path().join("charts")).run().ok();
    for is_on in [true, false] {
        let values = json!({"podlease": {"enabled": is_on, "monitoring": {"enabled": true}}, "global": {"a": 1}});
        let render = Program::new(tool("helm"))
            .arg("template")
            .arg(parent.path());
        let render = render.args(["--kube-version=1.34.0", "--values=-"]);
        let stdout = render.stdin(values.to_string()).run().ok().stdout;
        assert_eq!(stdout.contains("kind:"), is_on, "{stdout}");
    }
}

/// Argo CD and `helm template` have no cluster to look at.
#[test]
fn no_template_looks_at_the_cluster() {
    for file in fs::read_dir(repo_path(CHART).join("templates")).unwrap() {
        let path = file.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        for word in ["lookup", ".APIVersions", ".Release.Is", ".Release.Revision"] {
            assert!(!text.contains(word), "{}: {word}", path.display());
        }
    }
}
