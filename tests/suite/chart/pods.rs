//! What each mode runs, and with what.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Objects, every_mode, every_mode_without_agent, items, text};
use crate::support::needs;

#[test]
fn by_default_it_only_observes() {
    needs!(Tool("helm"));
    let objects = Objects::render(&json!({"extraDataDirs": ["/srv/leases"]}));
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
    for mode in ["heal", "swap", "standalone"] {
        let values = json!({"mode": mode, "extraDataDirs": ["/run/cni-ipam-state"]});
        let objects = Objects::render(&values);
        assert!(!objects.agent_has_flag("--observe"));
        for path in ["/var/lib/cni", "/run/cni-ipam-state"] {
            assert_eq!(objects.mounted("agent", path), Some((path, true)));
        }
        let (_, may_install) = objects.mounted("agent", "/opt/cni/bin").unwrap();
        assert_eq!(may_install, mode != "heal");
    }
}

#[test]
fn every_mode_starts_on_a_full_or_tainted_node_without_being_privileged() {
    needs!(Tool("helm"));
    for values in every_mode().into_iter().chain(every_mode_without_agent()) {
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
        // The kubelet would check a type, and Talos's cannot see these directories.
        assert!((items(&pod["volumes"]).iter()).all(|volume| volume["hostPath"]["type"].is_null()));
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

/// Server-side apply could leave a container of another name running, to undo the change.
#[test]
fn the_same_two_containers_keep_host_local_as_each_mode_says() {
    needs!(Tool("helm"));
    for (mode, action) in [
        ("observe", "revert"),
        ("heal", "revert"),
        ("swap", "swap"),
        ("standalone", "revert"),
        ("remove", "restore"),
    ] {
        for (restores, action) in [(false, action), (true, "restore")] {
            let objects = Objects::render(&json!({"mode": mode, "restoreHostLocal": restores}));
            for container in ["install", "keep-installed"] {
                assert!(objects.has_flag(container, &format!("--host-local={action}")));
                let purges = objects.has_flag(container, "--purge=/var/lib/cni");
                assert_eq!(purges, mode == "remove");
            }
            let withdraws = objects.has_flag("install", "--withdraw-conf");
            assert_eq!(withdraws, mode != "standalone");
            assert_eq!(objects.mounted("keep-installed", "/node"), None);
            if mode != "remove" {
                let observes = objects.agent_has_flag("--observe");
                assert_eq!(observes, restores || mode == "observe");
            }
        }
    }
}

#[test]
fn without_the_agent_no_container_has_the_nodes_processes_or_a_wide_capability() {
    needs!(Tool("helm"));
    for values in every_mode_without_agent() {
        let objects = Objects::render(&values);
        assert!(objects.pod()["hostPID"].is_null());
        for container in objects.containers() {
            let context = &container["securityContext"];
            assert!(context["appArmorProfile"].is_null());
            for capability in items(&context["capabilities"]["add"]) {
                assert!(["DAC_OVERRIDE", "SYS_CHROOT"].contains(&text(capability)));
            }
        }
        let syncs = objects
            .containers()
            .any(|container| container["name"] == "sync");
        assert_eq!(syncs, values["mode"] == "standalone");
    }
}

/// The taint outlasts a restart, and would keep away the only program that takes it off.
#[test]
fn other_tolerations_still_admit_the_agent_to_a_node_with_its_taint() {
    needs!(Tool("helm"));
    let objects = Objects::render(&json!({"tolerations": [{"key": "gpu", "operator": "Exists"}]}));
    let keys = items(&objects.pod()["tolerations"])
        .iter()
        .map(|one| text(&one["key"]));
    assert_eq!(
        Vec::from_iter(keys),
        ["gpu", "podlease/pod-addresses-unavailable"]
    );
}

#[test]
fn a_preset_gives_the_nodes_directories_and_the_installers_keep_their_paths() {
    needs!(Tool("helm"));
    let k3s = Objects::render(&json!({"mode": "swap", "preset": "k3s"}));
    let plugins = "/var/lib/rancher/k3s/data/cni";
    assert_eq!(k3s.mounted("agent", "/opt/cni/bin"), Some((plugins, true)));
    for container in ["install", "keep-installed"] {
        assert_eq!(k3s.mounted(container, plugins), Some((plugins, true)));
        assert!(k3s.has_flag(container, &format!("--bin-dir={plugins}")));
    }
    let (configs, _) = k3s.mounted("agent", "/etc/cni/net.d").unwrap();
    assert_eq!(configs, "/var/lib/rancher/k3s/agent/etc/cni/net.d");

    let crio = Objects::render(&json!({"preset": "crio", "binDir": "/srv/cni"}));
    assert_eq!(crio.mounted("agent", "/opt/cni/bin").unwrap().0, "/srv/cni");
    let socket_of = |objects: &Objects| {
        let mut variables = items(&objects.container("agent")["env"]).iter();
        let socket = variables.find(|variable| variable["name"] == "PODLEASE_RUNTIME_ENDPOINT");
        socket.unwrap()["value"].clone()
    };
    assert_eq!(socket_of(&crio), "/var/run/crio/crio.sock");

    let kind =
        Objects::render(&json!({"preset": "kind", "extraDataDirs": ["/run/cni-ipam-state"]}));
    let mounts = items(&kind.container("agent")["volumeMounts"]).iter();
    assert_eq!(
        mounts
            .filter(|mount| mount["mountPath"] == "/run/cni-ipam-state")
            .count(),
        1
    );

    let microk8s = Objects::render(&json!({"preset": "microk8s"}));
    let sockets = "/var/snap/microk8s/common/run";
    assert_eq!(microk8s.mounted("agent", sockets), Some((sockets, false)));
    assert_eq!(socket_of(&microk8s), format!("{sockets}/containerd.sock"));

    for endpoint in ["/run/k0s/c.sock", "unix:///var/run/k0s/c.sock"] {
        let other = Objects::render(&json!({"agent": {"runtimeEndpoint": endpoint}}));
        assert_eq!(socket_of(&other), "/var/run/k0s/c.sock");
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
