//! conf/kubernetes and conf/prometheus.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use super::{Objects, items, text};
use crate::support::{Program, needs, repo_path, tool};

const MANIFESTS: [&str; 3] = ["podlease", "swap-host-local", "restore-host-local"];

fn manifest(name: &str) -> Objects {
    Objects::read(&format!("conf/kubernetes/{name}.yaml"))
}

fn names(objects: &Objects) -> BTreeSet<(&str, &str)> {
    let all = objects.0.iter();
    all.map(|it| (text(&it["kind"]), text(&it["metadata"]["name"])))
        .collect()
}

#[test]
fn the_files_agree_with_the_chart() {
    needs!(Tool("helm"));
    let fresh = tempfile::tempdir().unwrap();
    let script = Program::new(repo_path("scripts/render-manifests.sh"));
    script.arg(fresh.path()).run().ok();
    for directory in ["kubernetes", "prometheus"] {
        let differences = Program::new("diff")
            .args(["-ru", "-x", "kustomization.yaml"])
            .arg(repo_path("conf").join(directory))
            .arg(fresh.path().join(directory))
            .run();
        assert!(
            differences.status.success(),
            "run scripts/render-manifests.sh:\n{}",
            differences.stdout
        );
    }
}

/// The API refuses to change a selector, so a new one would break every upgrade.
#[test]
fn the_selectors_never_change() {
    needs!(Tool("helm"));
    for (objects, name) in [
        (manifest("podlease"), "podlease"),
        (manifest("swap-host-local"), "podlease-host-local"),
        (manifest("restore-host-local"), "podlease-host-local"),
        (Objects::render(&json!({})), "podlease-host-local"),
    ] {
        let set = objects.one("DaemonSet");
        assert_eq!(set["metadata"]["name"], name);
        assert_eq!(set["metadata"]["namespace"], "kube-system");
        assert_eq!(
            set["spec"]["selector"],
            json!({"matchLabels": {"app.kubernetes.io/name": name}})
        );
    }
}

#[test]
fn the_manifests_suit_old_clusters_and_cannot_change_a_node() {
    needs!(Tool("helm"));
    for objects in MANIFESTS.map(manifest) {
        assert_eq!(objects.all("ValidatingAdmissionPolicy").count(), 0);
        for container in objects.containers() {
            assert!(container["securityContext"]["appArmorProfile"].is_null());
        }
        assert!(objects.grants("watch", "nodes"));
        assert!(!objects.grants("patch", "nodes"));
        assert!(!objects.grants("patch", "nodes/status"));
        assert!(!objects.grants("delete", "addressclaims"));
        assert_eq!(objects.all("CustomResourceDefinition").count(), 0);
    }
    let addition = manifest("node-condition");
    assert!(addition.grants("patch", "nodes/status") && !addition.grants("patch", "nodes"));
    // kubectl applies in order, and the right must not come before its limit.
    let mut kinds = addition.0.iter().map(|it| text(&it["kind"]));
    assert!(kinds.any(|it| it == "ClusterRole"));
    assert_eq!(Vec::from_iter(kinds), ["ClusterRoleBinding"]);
}

#[test]
fn deleting_the_restore_leaves_nothing_of_the_swap() {
    needs!(Tool("helm"));
    let (swap, restore) = (manifest("swap-host-local"), manifest("restore-host-local"));
    assert_eq!(names(&swap), names(&restore));
    // An agent would lose its token before it could clear its Node.
    assert!(restore.containers().all(|it| it["name"] != "agent"));
}

#[test]
fn the_image_has_the_crates_version() {
    needs!(Tool("helm"));
    let image = concat!("localhost/podlease:", env!("CARGO_PKG_VERSION"));
    for objects in MANIFESTS.map(manifest) {
        assert!(objects.containers().all(|it| it["image"] == image));
    }
}

#[test]
fn an_overlay_of_the_kustomization_sets_the_image() {
    needs!(Tool("helm"), Tool("kustomize"));
    let overlay = tempfile::tempdir().unwrap();
    // kustomize takes no absolute path as a base.
    let base = overlay.path().join("base");
    std::os::unix::fs::symlink(repo_path("conf/kubernetes"), base).unwrap();
    let kustomization = json!({
        "resources": ["base"],
        "images": [{"name": "localhost/podlease", "newName": "example.com/ipam", "newTag": "v9"}],
    });
    let file = overlay.path().join("kustomization.yaml");
    fs::write(file, kustomization.to_string()).unwrap();

    let build = Program::new(tool("kustomize")).arg("build");
    let built = Objects::parse(&build.arg(overlay.path()).run().ok().stdout);
    assert_eq!(names(&built), names(&manifest("podlease")));
    assert_eq!(items(&built.pod()["containers"]).len(), 3);
    for container in built.containers() {
        assert_eq!(container["image"], "example.com/ipam:v9");
    }
}
