//! What an operator types, and what the kubectl plugin reads from a node.

use std::time::{Duration, SystemTime};

use crate::report::{Finding, Holder, Lease, PodName, Pool, RefusalRow, Subject};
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
        ("rows", rows),
    ] {
        let seeds = format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(seeds).unwrap() {
            target(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
