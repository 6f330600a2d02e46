//! What the targets in fuzz/ run for the operator's commands, the installer and the look.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use podlease_core::claims::{Machine, Review};
use podlease_core::history::History;
use podlease_core::look::{ListedSandboxes, LostMount, Question, Report};

use crate::audit::whereabouts::{IpPool, PoolName, reservation_name};
use crate::audit::{self, ClusterCidrs, Kind};
use crate::doctor::subnet_env::SubnetEnv;
use crate::doctor::subnet_files;
use crate::look::Memory;
use crate::report::{
    AddressSpace, Claim, ClusterPool, Finding, Holder, Lease, LeaseFilter, NodeReport, PodName,
    Pool, RefusalRow, Subject, When,
};
use crate::text::time::{TimeZone, Window};
use crate::text::{self, Screen, duration};
use crate::{cli, install, leaks};

fn assert_printable(printed: &str) {
    assert!(!printed.contains(|c| c != '\n' && text::steers_display(c)));
}

pub fn arguments(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = (text.parse::<Subject>(), text.parse::<PodName>());
    let _ = (
        LeaseFilter::parse_addresses(&text),
        text.parse::<ClusterCidrs>(),
    );
    let _ = cli::keep_list::parse(&text);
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
    assert_printable(&printed.concat());
    if let Ok(mut cluster) = audit::read(&b"{\"kind\":\"List\",\"items\":[]}"[..]) {
        cluster.add_leases("node", read(bytes));
        audit::check(&cluster, None);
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
    for only_refusals in [false, true] {
        let history = History::of_log(lines.clone().flat_map(serde_json::from_slice));
        let always = When {
            at: None,
            since: None,
        };
        let (holders, refusals) = history.select(None, only_refusals, &always);
        assert_printable(&Holder::table(&holders, &TimeZone::UTC, Screen::default()));
        assert_printable(&RefusalRow::table(
            &refusals,
            &TimeZone::UTC,
            Screen::default(),
        ));
    }
    if let Ok(claim) = serde_json::from_slice::<Claim>(bytes) {
        assert!(reservation_name(&claim.network_name, claim.address).len() <= 253);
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

/// What the agent and its child `podlease` tell each other.
pub fn look(bytes: &[u8]) {
    if let Ok(asked) = serde_json::from_slice::<(Question, Option<Memory>)>(bytes) {
        serde_json::to_vec(&asked).unwrap();
    }
    let answer = serde_json::from_slice::<(Result<Report, LostMount>, Memory)>(bytes);
    if let Ok((Ok(report), _)) = answer {
        let _ = (report.metrics.to_string(), report.node_report.news());
    }
    if let Ok(listed) = serde_json::from_slice::<ListedSandboxes>(bytes) {
        leaks::listing(&listed);
    }
}

pub fn installer(bytes: &[u8]) {
    let text = text::decode(bytes.to_vec());
    install::fuzz::config(&text);
    install::fuzz::plugins_answer(&text);
}

pub fn subnet_env(bytes: &[u8]) {
    let file = SubnetEnv(text::decode(bytes.to_vec()));
    let _ = (file.networks(), file.subnets(), file.mtu(), file.refusal());
    let _ = subnet_files::contradiction(&file);
}

/// As `podlease audit` reads a file, and then as the kubectl plugin reads whole kinds.
pub fn audit(bytes: &[u8]) {
    let Ok(mut cluster) = audit::read(bytes) else {
        return;
    };
    serde_json::to_vec(&audit::check(&cluster, None)).unwrap();
    let kinds = [
        Kind::Pod,
        Kind::AddressClaim,
        Kind::IpPool,
        Kind::Reservation,
    ];
    cluster.whole_kinds.extend(kinds);
    let cidrs = "10.0.0.0/16,fd00::/48".parse().unwrap();
    let mut printed = Vec::new();
    audit::print(&audit::check(&cluster, Some(&cidrs)), &mut printed).unwrap();
    assert_printable(str::from_utf8(&printed).unwrap());
}

#[test]
fn every_seed_passes_its_target() {
    for (name, target) in [
        ("arguments", arguments as fn(&[u8])),
        ("audit", audit),
        ("installer", installer),
        ("look", look),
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
