//! What an operator types, and what the kubectl plugin reads from a node.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use podlease_core::claims::{Machine, Review};
use podlease_core::history::History;

use crate::audit::whereabouts::{IpPool, PoolName};
use crate::doctor::subnet_env::SubnetEnv;
use crate::report::{
    AddressSpace, Claim, ClusterPool, Finding, Holder, Lease, NodeReport, PodName, Pool,
    RefusalRow, Subject,
};
use crate::text::time::{TimeZone, Window};
use crate::text::{self, Screen, duration};

pub fn arguments(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = (text.parse::<Subject>(), text.parse::<PodName>());
    if let Ok(length) = duration::parse(&text) {
        assert!(!duration::show(length).is_empty());
    }
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
    if let Ok(window) = Window::parse_since(&text, &TimeZone::UTC, now) {
        assert!(window.first <= window.last);
        assert!(!window.describe(&TimeZone::UTC, now).is_empty());
    }
}

/// As the JSON of each command.
pub fn rows(bytes: &[u8]) {
    fn read<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Vec<T> {
        serde_json::from_slice(bytes).unwrap_or_default()
    }
    let (screen, zone) = (Screen::default(), &TimeZone::UTC);
    let (leases, pools) = (read(bytes), read(bytes));
    let printed = [
        Lease::table(&leases, screen),
        Lease::totals(&leases),
        Lease::freed(&leases, true),
        Pool::table(&pools, screen),
        Pool::remarks(&pools, screen),
        Holder::table(&read(bytes), zone, screen),
        RefusalRow::table(&read(bytes), zone, screen),
        Finding::table(&read(bytes), screen),
    ];
    assert!(
        !printed
            .concat()
            .contains(|c| c != '\n' && text::steers_display(c))
    );
    if let Ok(mut cluster) = crate::audit::read(&b"{\"kind\":\"List\",\"items\":[]}"[..]) {
        cluster.add_leases("node", read(bytes));
        crate::audit::check(&cluster, None);
    }
}

/// What is read from the cluster: a report, an agent's log, a claim, and Whereabouts' objects.
pub fn objects(bytes: &[u8]) {
    if let Ok(mut report) = serde_json::from_slice::<NodeReport>(bytes) {
        report.fit();
        assert!(serde_json::to_vec(&report).unwrap().len() < 16 << 10);
        let _ = (report.news(), report.is_overdue(SystemTime::UNIX_EPOCH));
    }
    let lines = bytes.split(|&byte| byte == b'\n');
    History::of_log(lines.flat_map(serde_json::from_slice));
    if let Ok(claim) = serde_json::from_slice::<Claim>(bytes) {
        assert!(ClusterPool::all_of([&claim]).len() <= 1);
        let machine = Machine {
            node: "node".to_owned(),
            id: None,
            boot: Some("boot".to_owned()),
        };
        let _ = Review::of(&BTreeMap::new(), &[&claim], &machine, |_| None);
    }
    if let Ok(pool) = serde_json::from_slice::<IpPool>(bytes) {
        pool.entries()
            .for_each(|(address, _)| _ = pool.key_of(address));
    }
    let name = String::from_utf8_lossy(bytes);
    // The API server allows no longer name.
    PoolName::readings(text::clip(&name, 253), &AddressSpace::default());
}

pub fn subnet_env(bytes: &[u8]) {
    let file = SubnetEnv(text::decode(bytes.to_vec()));
    let _ = (file.networks(), file.subnets(), file.mtu(), file.refusal());
}

pub fn audit(bytes: &[u8]) {
    if let Ok(cluster) = crate::audit::read(bytes) {
        serde_json::to_vec(&crate::audit::check(&cluster, None)).unwrap();
    }
}

#[test]
fn every_seed_passes_its_target() {
    for (name, target) in [
        ("arguments", arguments as fn(&[u8])),
        ("audit", audit),
        ("objects", objects),
        ("rows", rows),
        ("subnet_env", subnet_env),
    ] {
        let seeds = format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(seeds).unwrap() {
            target(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
