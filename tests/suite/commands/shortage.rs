//! `status` and `metrics`, where no ADD can succeed.

use std::fs;

use serde_json::json;

use super::{Site, TINY, V6, assert_has, columns};
use crate::support::{Plugin, needs, peer, podlease};

/// Also checks that the metrics agree, and that a real ADD by `plugin` does.
#[track_caller]
fn forecast(site: &Site, plugin: Plugin) -> (String, Vec<String>) {
    let status = site.json("status");
    let free = columns(&status, &["free"]);
    let metrics = site.podlease("metrics").run().ok().stdout;
    let gauges = metrics
        .lines()
        .filter(|it| it.starts_with("podlease_free_addresses"));
    assert_eq!(
        Vec::from_iter(gauges.filter_map(|it| it.rsplit(' ').next())),
        free
    );

    let added = site.net.add("probe").by(plugin).run();
    match status[0]["canAllocate"].as_bool().unwrap() {
        true => _ = added.ok(),
        false => _ = added.failure(),
    }
    site.net.del("probe").by(plugin).run().ok();
    let cause = status[0]["shortage"]["cause"].as_str().unwrap_or("none");
    (cause.to_owned(), free)
}

fn is(cause: &str, free: &[&str]) -> (String, Vec<String>) {
    (cause.into(), free.iter().map(|&it| it.into()).collect())
}

#[test]
fn the_last_adds_ranges_offer_nothing_once_the_pod_cidr_is_lost() {
    needs!(Node);
    let mut site = Site::new(json!({}));
    let file = site.net.scratch_file("cidrs", TINY);
    site.edit(|it| it["ipam"]["podCIDRFile"] = file.clone().into());
    assert_eq!(forecast(&site, Plugin::Podlease), is("none", &["5"]));
    fs::write(&file, "").unwrap();
    assert_eq!(forecast(&site, Plugin::Podlease), is("NoPodCidr", &["0"]));
    assert_eq!(site.json("status")[0]["unused"], 5);
    let table = site.podlease("status").run().ok().stdout;
    assert_has(&table, "pods: no new pod can get an address: ");
    assert_has(&table, &file);

    fs::write(
        &file,
        "# it overlaps that of the older node n2; delete that",
    )
    .unwrap();
    assert_eq!(forecast(&site, Plugin::Podlease).0, "PodCidrConflict");
    assert_eq!(site.json("status")[0]["shortage"]["details"]["rival"], "n2");
}

#[test]
fn an_invalid_config_and_max_leases_leave_nothing_free() {
    needs!(Node);
    let mut site = Site::with_subnet(TINY);
    site.start("web", Plugin::Podlease);
    site.edit(|it| it["ipam"]["maxLeases"] = 2.into());
    assert_eq!(forecast(&site, Plugin::Podlease), is("none", &["4"]));
    site.edit(|it| it["ipam"]["maxLeases"] = 1.into());
    assert_eq!(
        forecast(&site, Plugin::Podlease),
        is("MaxLeasesReached", &["0"])
    );
    site.edit(|it| it["ipam"]["subnet"] = "10.77.0.5/29".into());
    assert_eq!(
        forecast(&site, Plugin::Podlease),
        is("InvalidConfig", &["0"])
    );
}

#[test]
fn one_full_set_stops_the_others_unless_its_leases_are_stale() {
    needs!(Node);
    let site = Site::new(json!({"ranges": [[{"subnet": "10.77.0.0/30"}], [{"subnet": V6}]]}));
    let pod = site.start("web", Plugin::Podlease);
    assert_eq!(
        forecast(&site, Plugin::Podlease),
        is("PoolExhausted", &["0", "0"])
    );
    pod.delete();
    assert_eq!(forecast(&site, Plugin::Podlease).0, "none");
}

#[test]
fn host_local_reclaims_nothing() {
    needs!(Node, HostLocal);
    let mut site = Site::with_subnet("10.77.0.0/30");
    site.edit(|it| it["ipam"]["type"] = "host-local".into());
    site.net.plant("10.77.0.2", "");
    assert_eq!(
        forecast(&site, Plugin::HostLocal),
        is("PoolExhausted", &["0"])
    );
    site.edit(|it| it["ipam"]["type"] = "podlease".into());
    assert_eq!(forecast(&site, Plugin::Podlease).0, "none");
}

/// A pool of one address, whose lease is stale, and a plugin directory with the real host-local.
fn leaky_site() -> (Site, String) {
    let mut site = Site::with_subnet("10.77.0.0/30");
    site.edit(|config| config["ipam"]["type"] = "host-local".into());
    site.net.plant("10.77.0.2", "");
    let bin = site.net.scratch().join("bin");
    fs::create_dir(&bin).unwrap();
    for name in ["bridge", "host-local"] {
        fs::copy(peer(name), bin.join(name)).unwrap();
    }
    (site, bin.display().to_string())
}

#[track_caller]
fn installer(site: &Site, command: &str, bin: &str) {
    let command = podlease(command.split(' ')).args(["--bin-dir", bin]);
    command.on(&site.node).run().ok();
}

/// Checks that `status` takes `plugin` for the one that serves.
#[track_caller]
fn assert_served_by(site: &Site, bin: &str, plugin: Plugin) {
    let heals = plugin == Plugin::Podlease;
    let status = site.json(&format!("status --bin-dir {bin}"));
    assert_eq!(status[0]["canAllocate"], heals);
    let by_variable = site.podlease("status --json").env("CNI_PATH", bin);
    assert_eq!(by_variable.run().ok().json(), status);
}

#[test]
fn the_plugin_directory_tells_who_serves_whatever_the_notes_say() {
    needs!(Node, HostLocal);
    let (site, bin) = leaky_site();
    assert_served_by(&site, &bin, Plugin::HostLocal);
    installer(&site, "install --as-host-local", &bin);
    assert_served_by(&site, &bin, Plugin::Podlease);

    site.start("gone", Plugin::Podlease).delete();
    let advice = || {
        site.podlease(&format!("doctor --bin-dir {bin}"))
            .run()
            .stdout
    };
    assert_has(&advice(), "podlease frees them itself");
    installer(&site, "uninstall", &bin);
    assert_served_by(&site, &bin, Plugin::HostLocal);
    assert_has(&advice(), "host-local serves this network");

    installer(&site, "install --as-host-local", &bin);
    assert_served_by(&site, &bin, Plugin::Podlease);
    // As a package's upgrade does.
    fs::copy(peer("host-local"), format!("{bin}/host-local")).unwrap();
    assert_served_by(&site, &bin, Plugin::HostLocal);
}

#[test]
fn metrics_go_by_the_plugin_directory_too() {
    needs!(Node, HostLocal);
    let (mut site, bin) = leaky_site();
    site.edit(|config| {
        config["ipam"]["subnet"] = TINY.into();
        config["ipam"]["maxLeases"] = 1.into();
    });
    site.start("web", Plugin::Podlease);
    let is_short = || {
        let metrics = site
            .podlease(&format!("metrics --bin-dir {bin}"))
            .run()
            .ok();
        let free = r#"podlease_free_addresses{network="pods",range_set="0"} 0"#;
        metrics.stdout.lines().any(|line| line == free)
    };
    assert!(!is_short(), "host-local knows no maxLeases");
    installer(&site, "install --as-host-local", &bin);
    assert!(is_short());
}

#[test]
fn host_local_is_read_once_however_many_networks_name_it() {
    needs!(Node, HostLocal, Tool("strace"));
    let (site, bin) = leaky_site();
    site.second(V6);
    let status = site.podlease(&format!("status --bin-dir {bin}"));
    let trace = status
        .under(["strace", "-e", "trace=?open,openat"])
        .run()
        .ok()
        .stderr;
    assert_eq!(trace.matches("bin/host-local").count(), 1, "{trace}");
}

#[test]
fn a_missing_plugin_counts_only_where_the_directory_is_known() {
    needs!(Node, HostLocal);
    let (mut site, bin) = leaky_site();
    site.edit(|config| config["ipam"]["type"] = "podlease".into());
    let status = || site.json(&format!("status --bin-dir {bin}"))[0].clone();
    assert_eq!(status()["canAllocate"], false);
    assert_eq!(status()["shortage"]["cause"], "PluginUnusable");
    assert_eq!(status()["shortage"]["details"]["plugin"], "podlease");
    assert_eq!(site.json("status")[0]["canAllocate"], true);
    installer(&site, "install", &bin);
    assert_eq!(status()["canAllocate"], true);
}

#[test]
fn the_ranges_of_flannel_do_not_make_up_for_an_empty_share() {
    needs!(Node);
    let mut site = Site::new(json!({}));
    let cidrs = site.net.scratch_file("cidrs", "10.244.2.0/24");
    let subnets = (site.net).scratch_file("subnet.env", "FLANNEL_SUBNET=10.244.2.1/24");
    for (subnet, can_allocate) in [("10.62.0.0/25", false), ("10.62.0.0/20", true)] {
        site.edit(|config| {
            config["type"] = "flannel".into();
            config["subnetFile"] = subnets.clone().into();
            config["ipam"]["perNode"] =
                json!({"subnet": subnet, "clusterCIDR": "10.244.0.0/16", "podCIDRFile": cidrs});
        });
        assert_eq!(site.json("status")[0]["canAllocate"], can_allocate);
    }
}

#[test]
fn a_refusal_suspects_leaks_only_once_it_has_looked_for_the_pods() {
    needs!(Node, HostLocal);
    let site = Site::with_subnet(TINY);
    let pods = ["a", "b", "c", "d", "e"].map(|name| site.start(name, Plugin::HostLocal));
    for _ in 0..2 {
        let refusal = site.net.add("late").run().fails_with("no IP addresses");
        assert!(!refusal.details.contains("--keep"), "{refusal:?}");
        assert!(!refusal.details.contains("5 unknown"), "{refusal:?}");
    }
    // A lease file that is gone makes the next ADD look.
    pods[0].delete();
    fs::remove_file(site.net.lease_dir().join("10.77.0.6")).unwrap();
    let refusal = site.net.add("late").run().fails_with("0 stale, 1 unknown");
    assert_has(&refusal.details, "--keep - --dry-run`");
}
