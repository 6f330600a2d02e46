//! With `--check-setup`, the agent is ready only where it was given the runtime's own directories.

use serde_json::json;

use super::{Answer, Site, TINY, side_by_side};
use crate::support::{Plugin, eventually, needs};

const FLAGS: &str = "--check-setup --pod-uid uid-agent";

#[test]
fn it_is_ready_once_the_runtime_has_listed_its_pod_and_stays_so_on_a_full_node() {
    needs!(Node);
    let site = Site::new(json!({"subnet": "10.77.0.0/30"}));
    site.start_pod("web", Plugin::Podlease);
    let agent = site.agent(FLAGS);
    agent.await_log("not ready: the runtime has not listed");
    assert_eq!(agent.get("/readyz").0, 503);

    let runtime = site.runtime(&["agent", "web"]);
    agent.shows(r#"podlease_can_allocate{network="pods"} 0"#);
    runtime.answers(Answer::Fails);
    agent.await_log("Unavailable");
    assert_eq!(agent.get("/readyz").0, 200);
}

#[test]
fn a_directory_that_the_runtime_does_not_use_is_named_by_the_nodes_path() {
    needs!(Node, HostLocal);
    let of_plugins = Some("runs the plugins in /run/real;");
    let cases = [
        (&["/run/bin"][..], "/run/net.d", None, 1),
        (
            &["/run/missing", "/run/link", "/run/real"],
            "/run/net.d",
            None,
            1,
        ),
        (&["/run/missing"], "/run/missing", None, 1),
        (&["/run/real"], "/run/net.d", of_plugins, 0),
        (&["/run/real", "/run/bin"], "/run/net.d", of_plugins, 0),
        (
            &["/run/bin"],
            "/run/real",
            Some("reads the configs in /run/real;"),
            1,
        ),
        (&["/run/real"], "/run/multus", None, 1),
    ];
    side_by_side(cases, |(plugins, configs, fault, is_installed)| {
        let site = Site::new(json!({"subnet": TINY}));
        site.name_host_local(Plugin::Podlease);
        site.node.sh(&format!(
            "mkdir /run/real /run/multus && ln -s /run/bin /run/link && ln -s {} /run/real",
            Plugin::HostLocal.path().display()
        ));
        let multus = json!({"name": "multus", "type": "multus", "binDir": "/run/bin"});
        site.write("/run/multus/00-multus.conf", multus);
        let runtime = site.runtime(&["agent"]);
        runtime.uses(json!({"PluginDirs": plugins, "PluginConfDir": configs}));
        // In a pid namespace, its first process has the node's mounts.
        let as_on_node = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"];
        let agent = site.start(site.program(FLAGS).under(as_on_node));

        match fault {
            Some(fault) => {
                agent.await_log(fault);
                eventually("the reason", || agent.get("/readyz").1.contains(fault));
                assert_eq!(agent.get("/readyz").0, 503);
            }
            None => drop(agent.metrics()),
        }
        let sample = format!("podlease_installed_as_host_local {is_installed}\n");
        assert!(agent.get("/metrics").1.contains(&sample), "{plugins:?}");
    });
}

#[test]
fn with_cluster_pools_it_is_not_ready_while_it_cannot_list_the_claims() {
    needs!(Node);
    let site = Site::new(json!({"subnet": TINY}));
    let _runtime = site.runtime(&["agent"]);
    let agent = site.agent(&format!("{FLAGS} --cluster-pools"));
    agent.await_log("not ready: the node's claims have not been listed");
    assert_eq!(agent.get("/readyz").0, 503);
}
