//! `podlease ensure`, by which the chart makes a node what its values say.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Host, ORIGINAL, plugin_of};
use crate::support::Program;

const EARLIER: &str = r#"{"name": "earlier", "type": "bridge"}"#;

impl Host {
    fn ensure(&self, host_local: &str) -> Program {
        let command = self.command("ensure").args(["--host-local", host_local]);
        command.arg("--cache-dir").arg(self.path("cache"))
    }

    fn ensure_network(&self, version: &str) -> Program {
        let plugins = [json!({"type": "ptp", "ipam": {"type": "podlease", "podCIDRFile": "/x"}})];
        let list = json!({"cniVersion": version, "name": "pods", "plugins": plugins});
        let file = self.write("config/10-podlease.conflist", list.to_string());
        self.ensure("revert").arg("--conf").arg(file)
    }

    fn ensure_plugin(&self) -> Program {
        self.ensure("revert").arg("--plugin")
    }

    fn withdraw_network(&self) -> Program {
        self.ensure("revert").arg("--withdraw-conf")
    }

    fn purge(&self) -> Program {
        let dirs = ["cache", "run/podlease"].map(|dir| ["--purge".into(), self.path(dir)]);
        self.ensure("restore").args(dirs.concat())
    }

    fn with_ptp() -> Self {
        let host = Self::with_host_local();
        host.write_program("bin/ptp", plugin_of(&["0.4.0", "1.0.0"]));
        host
    }

    fn is_swapped(&self) -> bool {
        self.holds_podlease("bin/host-local")
    }
}

#[test]
fn the_charts_swap_is_reverted_and_a_node_that_it_never_swapped_is_not_touched() {
    let host = Host::with_host_local();
    let untouched = host.withdraw_network().run().ok();
    assert_eq!(untouched.stdout, "nothing to do\n");
    assert_eq!(host.names("bin"), ["host-local"]);

    host.ensure("swap").run().ok();
    assert!(host.is_swapped());
    host.ensure("revert").run().ok();
    assert_eq!(host.read("bin/host-local"), ORIGINAL);
    assert_eq!(host.names("bin"), ["host-local", "podlease"]);
}

#[test]
fn a_swap_by_hand_stays_unless_it_is_adopted_or_restored() {
    for (actions, stays) in [
        (&["revert"][..], true),
        (&["swap", "revert"], false),
        (&["restore"], false),
    ] {
        let host = Host::with_host_local();
        host.swap().run().ok();
        for action in actions {
            host.ensure(action).run().ok();
        }
        assert_eq!(host.is_swapped(), stays, "{actions:?}");
    }
}

#[test]
fn a_swap_by_hand_after_the_charts_has_ended_is_not_the_charts() {
    let endings: [fn(&Host); 2] = [
        |host| drop(host.uninstall().run().ok()),
        |host| host.write_program("bin/host-local", ORIGINAL),
    ];
    for end in endings {
        let host = Host::with_host_local();
        host.ensure("swap").run().ok();
        end(&host);
        host.swap().run().ok();
        host.ensure("revert").run().ok();
        assert!(host.is_swapped());
    }
}

#[test]
fn a_directory_with_no_real_host_local_is_named_and_not_swapped() {
    let host = Host::bare();
    host.write("bin/other", "");
    let stderr = host.ensure("swap").run().exits(1).stderr;
    let bin = host.path("bin").display().to_string();
    assert!(
        stderr.contains(&bin) && stderr.contains("binDir"),
        "{stderr}"
    );
    assert_eq!(host.names("bin"), ["other"]);

    // As a swap into the wrong directory has left it.
    host.swap().run().ok();
    host.ensure("swap").run().exits(1);
    let stderr = host.ensure("restore").run().exits(1).stderr;
    assert!(stderr.contains("no original to put back"), "{stderr}");
}

#[test]
fn a_revert_that_is_refused_is_tried_again() {
    let host = Host::with_host_local();
    host.ensure("swap").run().ok();
    let config = json!({"ipam": {"type": "host-local", "podCIDRFile": "/x"}});
    let config = host.write("net.d/10-pods.conf", config.to_string());
    host.ensure("revert").run().exits(1);
    assert!(host.is_swapped());

    fs::remove_file(config).unwrap();
    host.ensure("revert").run().ok();
    assert_eq!(host.read("bin/host-local"), ORIGINAL);
}

#[test]
fn a_config_that_no_pod_could_start_with_does_not_replace_the_working_one() {
    let host = Host::with_ptp();
    host.ensure_network("1.0.0").run().ok();
    let working = host.read("net.d/10-podlease.conflist");
    let ptp = host.path("bin/ptp").display().to_string();

    let stderr = host.ensure_network("1.1.0").run().exits(1).stderr;
    assert!(
        stderr.contains(&format!("1.1.0, which {ptp} lacks")),
        "{stderr}"
    );
    host.write("bin/ptp", "");
    let empty = host.ensure_network("0.4.0").run().exits(1).stderr;
    fs::remove_file(&ptp).unwrap();
    for stderr in [empty, host.ensure_network("0.4.0").run().exits(1).stderr] {
        assert!(
            stderr.contains(&format!("{ptp}, which is missing")),
            "{stderr}"
        );
    }
    assert_eq!(host.read("net.d/10-podlease.conflist"), working);
}

#[test]
fn the_charts_config_is_withdrawn_only_for_another_network_and_only_unedited() {
    let host = Host::with_ptp();
    host.ensure_network("1.0.0").run().ok();
    let stderr = host.withdraw_network().run().exits(1).stderr;
    assert!(stderr.contains("no other pod network"), "{stderr}");
    host.ensure("revert").run().ok();
    for leftover in [
        "",
        r#"{"name": "lo", "type": "loopback"}"#,
        r#"{"name": "podman", "type": "bridge"}"#,
        r#"{"name": "misnamed", "plugins": [{"type": "bridge"}]}"#,
    ] {
        host.write("net.d/20-earlier.conf", leftover);
        host.withdraw_network().run().exits(1);
    }

    host.write("net.d/20-earlier.conf", EARLIER);
    host.withdraw_network().run().ok();
    assert_eq!(host.names("net.d"), ["20-earlier.conf"]);

    host.ensure_network("1.0.0").run().ok();
    host.write("net.d/10-podlease.conflist", "{}");
    host.withdraw_network().run().ok();
    assert_eq!(host.names("net.d").len(), 2);
}

#[test]
fn a_config_that_the_runtime_would_pass_over_is_not_installed() {
    for (first, status) in [
        (EARLIER, 1),
        (r#"{"name": "multus", "type": "multus"}"#, 0),
        (
            r#"{"name": "copy", "type": "ptp", "ipam": {"type": "podlease"}}"#,
            0,
        ),
    ] {
        let host = Host::with_ptp();
        host.write("net.d/05-first.conf", first);
        host.ensure_network("1.0.0").run().exits(status);
        assert_eq!(
            host.path("net.d/10-podlease.conflist").exists(),
            status == 0
        );
    }
}

#[test]
fn a_purge_that_is_refused_for_a_running_pod_leaves_the_charts_config() {
    let host = Host::with_ptp();
    host.ensure_network("1.0.0").run().ok();
    host.write("net.d/20-earlier.conf", EARLIER);
    let saved = host.write(
        "cache/flannel/c0ffee",
        host.read("net.d/10-podlease.conflist"),
    );
    host.purge().arg("--withdraw-conf").run().exits(1);
    assert_eq!(host.names("net.d").len(), 2);

    fs::remove_file(saved).unwrap();
    host.purge().arg("--withdraw-conf").run().ok();
    assert_eq!(host.names("net.d"), ["20-earlier.conf"]);
    assert_eq!(host.names("bin"), ["host-local", "ptp"]);
}

#[test]
fn a_purge_leaves_the_leases_and_nothing_of_podleases() {
    let host = Host::with_host_local();
    host.ensure("swap").run().ok();
    for file in [
        "cache/networks/pods/10.0.0.2",
        "cache/networks/.podlease/pods/v1/state",
        "cache/other/networks/.podlease/.roster",
        "run/podlease/roster",
        "run/podlease/pod-cidrs",
        "run/podlease/agent.sock",
        "run/podlease/claims/tombstones/1",
        "elsewhere/.podlease/kept",
    ] {
        host.write(file, "");
    }
    std::os::unix::fs::symlink(host.path("elsewhere"), host.path("cache/link")).unwrap();
    let config = json!({"ipam": {"type": "podlease"}});
    let saved = host.write("cache/flannel/c0ffee", config.to_string());

    // A running pod's DEL would still call it.
    host.purge().run().exits(1);
    assert_eq!(host.names("bin"), ["host-local", "podlease"]);
    assert_eq!(host.names("cache/networks"), [".podlease", "pods"]);

    fs::remove_file(saved).unwrap();
    host.purge().run().ok();
    assert_eq!(host.read("bin/host-local"), ORIGINAL);
    for (dir, left) in [
        ("bin", &["host-local"][..]),
        ("cache/networks", &["pods"]),
        ("cache/networks/pods", &["10.0.0.2"]),
        ("cache/other/networks", &[]),
        ("run/podlease", &[]),
        ("elsewhere/.podlease", &["kept"]),
    ] {
        assert_eq!(host.names(dir), left, "{dir}");
    }
}

#[test]
fn the_plugin_for_cluster_pools_goes_again_once_nothing_calls_it() {
    let host = Host::bare();
    host.write("bin/cilium-cni", "");
    host.ensure_plugin().run().ok();
    assert!(host.holds_podlease("bin/podlease"));
    assert!(!host.path("bin/host-local").exists());

    // As Multus saves a running pod's networks for its DEL.
    let config = json!({"type": "macvlan", "ipam": {"type": "podlease", "range": "10.62.0.0/24"}});
    let delegates = json!([{"Bytes": BASE64_STANDARD.encode(config.to_string())}]);
    let saved = host.write("cache/multus/c0ffee", delegates.to_string());
    for action in ["revert", "restore"] {
        let stdout = host.ensure(action).run().ok().stdout;
        assert!(stdout.contains(saved.to_str().unwrap()), "{stdout}");
        assert!(host.holds_podlease("bin/podlease"));
    }

    fs::remove_file(saved).unwrap();
    host.ensure("revert").run().ok();
    assert_eq!(host.names("bin"), ["cilium-cni"]);
}

#[test]
fn a_plugin_that_was_installed_by_hand_is_not_the_charts_to_remove() {
    for is_by_hand_first in [true, false] {
        let host = Host::with_host_local();
        let mut installers = [host.ensure_plugin(), host.install()];
        if is_by_hand_first {
            installers.reverse();
        }
        for installer in installers {
            installer.run().ok();
        }
        host.ensure("revert").run().ok();
        assert_eq!(host.names("bin"), ["host-local", "podlease"]);
    }
}

#[test]
fn the_plugin_outlasts_the_emergency_switch_and_a_swap_but_not_a_purge() {
    let host = Host::with_host_local();
    host.ensure_plugin().run().ok();
    host.ensure("swap").run().ok();
    assert!(host.holds_podlease("bin/podlease"));
    host.ensure("restore").arg("--plugin").run().ok();
    assert!(host.holds_podlease("bin/podlease") && !host.is_swapped());
    host.purge().run().ok();
    assert_eq!(host.names("bin"), ["host-local"]);
}

#[test]
fn what_a_killed_agent_left_of_its_claims_is_removed_even_if_the_rest_is_refused() {
    let host = Host::bare();
    host.write("bin/other", "");
    for file in ["agent.sock", "claims/tombstones/1", "pod-cidrs"] {
        host.write(&format!("run/podlease/{file}"), "");
    }
    let swap = host.ensure("swap").arg("--end-claims");
    swap.arg(host.path("run/podlease")).run().exits(1);
    assert_eq!(host.names("run/podlease"), ["pod-cidrs"]);
}
