//! `status` and `metrics`, where no ADD can succeed.

use std::fs;

use serde_json::json;

use super::{Site, TINY, V6, assert_has, columns};
use crate::support::{Plugin, needs};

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
