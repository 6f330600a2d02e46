//! Values are outside text.

use serde_json::json;

use super::{CHART, Objects, every_mode, helm, template};
use crate::support::needs;

#[test]
fn every_mode_passes_helm_lint() {
    needs!(Tool("helm"));
    for values in every_mode() {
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
        (json!({"restoreHostLocal": true}), "needs mode=swap"),
        (json!({"mode": "standalone", "networkConfig": "{"}), "JSON"),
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
