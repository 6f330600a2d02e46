//! What each mode runs, and with what.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Objects, every_mode, items, text};
use crate::support::needs;

#[test]
fn by_default_it_only_observes() {
    needs!(Tool("helm"));
    let objects = Objects::render(&json!({"extraDataDirs": ["/srv/leases"]}));
    assert_eq!(objects.containers().count(), 1);
    assert!(objects.agent_has_flag("--observe"));
    assert!(!objects.agent_has_flag("--taint"));
    let agent = objects.container("agent");
    for mount in items(&agent["volumeMounts"]) {
        assert_eq!(mount["readOnly"], true, "{mount}");
    }
    let capabilities = items(&agent["securityContext"]["capabilities"]["add"]);
    assert!(!capabilities.contains(&"DAC_OVERRIDE".into()));
    assert!(objects.mounted("agent", "/srv/leases").is_some());
}

#[test]
fn an_agent_that_heals_can_write_every_store() {
    needs!(Tool("helm"));
    for mode in ["swap", "standalone"] {
        let values = json!({"mode": mode, "extraDataDirs": ["/run/cni-ipam-state"]});
        let objects = Objects::render(&values);
        assert!(!objects.agent_has_flag("--observe"));
        for path in ["/var/lib/cni", "/run/cni-ipam-state"] {
            assert_eq!(objects.mounted("agent", path), Some((path, true)));
        }
    }
}

#[test]
fn every_mode_starts_on_a_full_or_tainted_node_without_being_privileged() {
    needs!(Tool("helm"));
    for values in every_mode() {
        let objects = Objects::render(&values);
        let pod = objects.pod();
        assert_eq!(pod["hostNetwork"], true);
        assert_eq!(pod["tolerations"], json!([{"operator": "Exists"}]));
        assert_eq!(pod["priorityClassName"], "system-node-critical");
        let mut used = BTreeSet::new();
        for container in objects.containers() {
            let context = &container["securityContext"];
            assert!(context["privileged"].is_null());
            assert_eq!(context["capabilities"]["drop"], json!(["ALL"]));
            if container["name"] == "sync" {
                assert!(context["capabilities"]["add"].is_null());
            }
            let mounts = items(&container["volumeMounts"]).iter();
            used.extend(mounts.map(|it| text(&it["name"])));
        }
        let volumes = items(&pod["volumes"]).iter().map(|it| text(&it["name"]));
        assert_eq!(used, volumes.collect(), "{values}");
    }
}

/// CRI-O puts a file in each container's /run, and the kubelet a token in its /var/run.
#[test]
fn nothing_is_mounted_into_the_nodes_run() {
    needs!(Tool("helm"));
    for values in every_mode() {
        let objects = Objects::render(&values);
        assert_eq!(objects.pod()["automountServiceAccountToken"], false);
        assert_eq!(objects.mounted("agent", "/run"), None);
        assert_eq!(objects.mounted("agent", "/var/run"), Some(("/run", false)));
        for mount in items(&objects.container("agent")["volumeMounts"]) {
            if ["/var/run", "/run/netns"].contains(&text(&mount["mountPath"])) {
                assert_eq!(mount["mountPropagation"], "HostToContainer");
            }
        }
    }
}

/// Server-side apply would leave a container of another name running, to undo the rollback.
#[test]
fn a_rollback_turns_each_of_the_swaps_installers_round() {
    needs!(Tool("helm"));
    let swap = Objects::render(&json!({"mode": "swap"}));
    let restore = Objects::render(&json!({"mode": "swap", "restoreHostLocal": true}));
    let installers = Vec::from_iter(swap.containers().filter(|it| it["command"][1] == "install"));
    assert_eq!(installers.len(), 2);
    for name in installers.iter().map(|it| text(&it["name"])) {
        assert_eq!(restore.container(name)["command"][1], "uninstall");
    }
    assert!(restore.agent_has_flag("--observe"));
}

#[test]
fn a_preset_moves_the_nodes_directories_and_not_the_containers() {
    needs!(Tool("helm"));
    let k3s = Objects::render(&json!({"mode": "swap", "preset": "k3s"}));
    let plugins = Some(("/var/lib/rancher/k3s/data/cni", true));
    for container in ["install", "keep-installed", "agent"] {
        assert_eq!(k3s.mounted(container, "/opt/cni/bin"), plugins);
    }
    let (configs, _) = k3s.mounted("agent", "/etc/cni/net.d").unwrap();
    assert_eq!(configs, "/var/lib/rancher/k3s/agent/etc/cni/net.d");

    let crio = Objects::render(&json!({"preset": "crio", "binDir": "/srv/cni"}));
    assert_eq!(crio.mounted("agent", "/opt/cni/bin").unwrap().0, "/srv/cni");
    assert!(crio.agent_has_flag("--runtime-endpoint=/var/run/crio/crio.sock"));

    for endpoint in ["/run/k0s/c.sock", "unix:///var/run/k0s/c.sock"] {
        let other = Objects::render(&json!({"agent": {"runtimeEndpoint": endpoint}}));
        assert!(other.agent_has_flag("--runtime-endpoint=/var/run/k0s/c.sock"));
    }
}

#[test]
fn a_new_network_config_restarts_the_pods() {
    needs!(Tool("helm"));
    let config = "  {\"name\": \"mine\",\n\"plugins\": [{}]}";
    let changed = Objects::render(&json!({"mode": "standalone", "networkConfig": config}));
    let data = &changed.one("ConfigMap")["data"];
    assert_eq!(data["10-podlease.conflist"], config);
    let usual = Objects::render(&json!({"mode": "standalone"}));
    assert_ne!(changed.one("DaemonSet"), usual.one("DaemonSet"));
}

#[test]
fn any_mode_can_run_sync_and_the_agent_then_sees_its_file() {
    needs!(Tool("helm"));
    for mut values in every_mode() {
        let runs_sync = |objects: &Objects| objects.containers().any(|it| it["name"] == "sync");
        assert_eq!(
            runs_sync(&Objects::render(&values)),
            values["mode"] == "standalone"
        );

        values["sync"]["enabled"] = true.into();
        let objects = Objects::render(&values);
        let mut volumes = items(&objects.pod()["volumes"]).iter();
        let run_dir = volumes
            .find(|it| it["hostPath"]["path"] == "/run/podlease")
            .unwrap();
        for container in ["sync", "agent"] {
            let mut mounts = items(&objects.container(container)["volumeMounts"]).iter();
            assert!(
                mounts
                    .any(|it| it["name"] == run_dir["name"] && it["mountPath"] == "/run/podlease")
            );
        }
    }
}
