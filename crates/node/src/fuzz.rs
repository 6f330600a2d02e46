//! What the targets in fuzz/ run: each feeds bytes to one parser and checks what comes out.
//! No release contains this module.

use std::fs::File;
use std::io::Write;
use std::net::IpAddr;
use std::os::fd::AsRawFd;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::memfd::{MFdFlags, memfd_create};
use podlease_core::claims::{
    Attempts, ClaimAnswer, ClaimRequest, Claimant, ClaimedAdd, Contest, Knowledge, Machine,
    Message, Sharing, Taken, range_of, returned,
};
use serde_json::json;

use crate::claims::stores::ServedStore;
use crate::claims::tombstones::{Key, nonce_named};
use crate::cni::{AddResult, Args, AttachmentId, Version};
use crate::config::pod_cidrs::{PodCidrFile, Rival};
use crate::config::{self, Config, Document};
use crate::facts::{Nonce, Time};
use crate::inventory::claimed::location_of;
use crate::pool::Pool;
use crate::report::{Claim, ClaimRange};
use crate::{kernel, store, text};

fn decode(bytes: &[u8]) -> String {
    text::decode(bytes.to_vec())
}

/// Whether a config may name a file that `config::file::parse` would open.
fn may_name_file(text: &str) -> bool {
    let text = text.to_lowercase();
    ["_path", "podcidrf", "\\u"]
        .iter()
        .any(|part| text.contains(part))
}

/// Leaves out whatever would open a file that the input names.
pub fn config(bytes: &[u8]) {
    let text = decode(bytes);
    if !may_name_file(&text) {
        let _ = config::file::parse(&text);
    }
    let flat_file = config::file::Object::parse(&text)
        .and_then(|root| root.get("ipam").member("configuration_path"));
    if !flat_file.is_ok_and(|path| path.is_given()) {
        check_config(&text);
    }
}

/// Whereabouts' flat file, under a config that leaves all to it and under one that has a range.
pub fn flat_file(bytes: &[u8]) {
    let mut file = File::from(memfd_create("flat", MFdFlags::MFD_CLOEXEC).unwrap());
    file.write_all(bytes).unwrap();
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    for (main_plugin, range) in [("macvlan", ""), ("ptp", "10.62.0.0/24")] {
        let ipam = json!({"type": "podlease", "configuration_path": path, "range": range});
        let text = json!({"cniVersion": "1.0.0", "name": "n", "type": main_plugin, "ipam": ipam});
        let text = text.to_string();
        assert_eq!(config::file::parse(&text).unwrap().len(), 1);
        check_config(&text);
    }
}

fn check_config(text: &str) {
    let Ok(config) = Document::parse(text).and_then(Document::into_config) else {
        return;
    };
    assert!(!config.location.network.contains('/'));
    let _ = (
        config.settings(),
        config.requests(Args("")),
        config.pod_cidr_file(),
    );
    let _ = (config.previous_addresses(), config.valid_attachments());
    if let Ok(pool) = config.written_pool() {
        check_pool(&pool);
    }
    let pod_cidrs = ["10.244.7.0/24", "fd00:0:0:7::/64"].map(|it| it.parse().unwrap());
    if let Ok(pool) = config.pool_by(|_| Ok(pod_cidrs.into())) {
        check_pool(&pool);
    }
    if let Ok(routes) = config.routes() {
        let cluster_wide = config.cluster_wide().unwrap();
        let (assignments, dns) = cluster_wide
            .map(|pool| (pool.fixed, pool.dns))
            .unwrap_or_default();
        let result = AddResult {
            assignments,
            routes,
            dns,
        };
        for &version in Version::ALL {
            serde_json::to_vec(&result.in_version(version)).unwrap();
        }
    }
}

fn check_pool(pool: &Pool) {
    for (index, set) in pool.sets().iter().enumerate() {
        let lap: Vec<_> = set.lap(None).take(8).collect();
        assert_eq!(lap.len() as u128, set.size().min(8));
        for address in lap {
            assert_eq!(pool.set_offering(address), Some(index));
            let range = set.range_of(address).unwrap();
            assert!(range.subnet().contains(&address) && range.gateway() != Some(address));
        }
    }
}

/// The same text also stands for the container id and the interface name.
pub fn cni_args(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let document = Document::parse(r#"{"name": "n", "ipam": {}}"#);
    let config: Config<'_> = document.and_then(Document::into_config).unwrap();
    let _ = config.requests(Args(&text));
    if let Some(pod) = Args(&text).pod() {
        assert!(
            !text::Printable(&pod)
                .to_string()
                .contains(text::steers_display)
        );
    }
    let (container, ifname) = text.split_once(';').unwrap_or((&text, "eth0"));
    if let (Ok(owner), false) = (AttachmentId::new(container, ifname), ifname.is_empty()) {
        store::fuzz::check_lease_of(&owner);
    }
}

pub fn pod_cidr_file(bytes: &[u8]) {
    if let Some(rival) = Rival::named_in(&decode(bytes)) {
        assert!(Rival::named_in(&format!("{rival};")).is_some());
    }
    if let Ok(file) = PodCidrFile::parse(&decode(bytes)) {
        let written: Vec<_> = file.cidrs.iter().map(|cidr| cidr.to_string()).collect();
        assert_eq!(
            PodCidrFile::parse(&written.join("\n")).unwrap().cidrs,
            file.cidrs
        );
    }
}

pub fn resolv_conf(bytes: &[u8]) {
    let dns = config::resolv_conf::parse(&decode(bytes));
    let mut words = dns
        .nameservers
        .iter()
        .chain(&dns.domain)
        .chain(&dns.search)
        .chain(&dns.options);
    assert!(words.all(|word| !word.is_empty() && !word.contains(char::is_whitespace)));
}

pub fn lease_file(bytes: &[u8]) {
    store::fuzz::lease_file(bytes);
}

pub fn notes(bytes: &[u8]) {
    if let Some(pool) = store::fuzz::notes(bytes).and_then(|spec| Pool::new(spec).ok()) {
        check_pool(&pool);
    }
}

pub fn refusals(bytes: &[u8]) {
    store::fuzz::refusals(bytes);
}

/// As the file, and as the list of plugins that it has in base64.
pub fn runtime_cache(bytes: &[u8]) {
    let wrapped = json!({
        "containerId": "a", "ifName": "eth0", "networkName": "n", "config": BASE64_STANDARD.encode(bytes),
        "capabilityArgs": {"portMappings": [{"hostPort": 80}]},
    });
    for text in [decode(bytes), wrapped.to_string()] {
        let Some(saved) = crate::runtime::Saved::parse(&text) else {
            continue;
        };
        let _ = (saved.cni_args(), saved.has_firewall());
        assert!(saved.netns().is_none_or(|path| path.starts_with('/')));
        for config in saved.portmap_configs() {
            assert!(config["type"] == "portmap" && config["name"].is_string());
        }
    }
}

/// What either end of the agent's socket reads, and what the two leave for each other under /run.
pub fn socket(bytes: &[u8]) {
    match serde_json::from_slice(bytes) {
        Ok(Message::HasRoom { pool, .. }) => _ = choices_in(&Pool::new(pool).unwrap_or_default()),
        Ok(Message::Claim(request)) => check_request(*request),
        Err(_) => {}
    }
    if let Ok(answer) = serde_json::from_slice(bytes) {
        check_answer(&answer);
    }
    if let Ok(served) = serde_json::from_slice::<ServedStore>(bytes) {
        assert!(location_of(&served.path).is_none_or(|found| !found.network.contains('/')));
    }
    let name = String::from_utf8_lossy(bytes);
    let _ = Key::named(&name);
    if let Some(tombstone) = nonce_named(&name) {
        let next = Nonce::after([tombstone], Nonce(1));
        assert!(!next.is_passed_by(Some(tombstone)) && next.is_ended_by(Some(next.for_del())));
    }
}

fn check_request(request: ClaimRequest) {
    let (pool, claimant) = (
        Pool::new(request.pool).unwrap_or_default(),
        request.claimant,
    );
    let _ = location_of(&claimant.store);
    let mut knowledge = Knowledge::default();
    let addresses = request.addresses.into_iter().chain(request.avoided);
    for address in addresses.chain(choices_in(&pool)) {
        let claim = check_claim_of(&claimant, address, range_of(address, &pool));
        let left = returned(&claim, Time::default()).unwrap_or(claim);
        knowledge.taken.insert(address, Taken::from(&left));
    }
    for set in pool.sets() {
        assert!(
            knowledge
                .kept_in(set)
                .into_iter()
                .all(|kept| set.offers(kept))
        );
        let next = knowledge.choose(set, &Attempts::default(), Duration::ZERO, |_| false, |_| 0);
        assert!(next.is_none_or(|next| set.offers(next) && !knowledge.taken.contains_key(&next)));
    }
}

/// The API server would take the claim, and the agent would know it again.
pub(crate) fn check_claim_of(
    claimant: &Claimant,
    address: IpAddr,
    range: Option<ClaimRange>,
) -> Claim {
    let machine = Machine {
        node: "node".to_owned(),
        id: Some("machine".to_owned()),
        boot: None,
    };
    let claim = claimant.claim(address, range, &machine, Time::default());
    assert!(claim.name().len() <= 253 && claim.labels().values().all(|label| label.len() <= 63));
    let stored: Claim = serde_json::from_value(json!(claim)).unwrap();
    let read = Claimant::of_claim(&stored).unwrap();
    assert_eq!(
        (read.note.nonce, &read.evidence),
        (claimant.note.nonce, &claimant.evidence)
    );
    assert_eq!(machine.contest(&stored, &read, None), Contest::Won);
    claim
}

fn choices_in(pool: &Pool) -> Vec<IpAddr> {
    check_pool(pool);
    let choose = |set| {
        Knowledge::default().choose(set, &Attempts::default(), Duration::ZERO, |_| false, |_| 0)
    };
    pool.sets().iter().filter_map(choose).collect()
}

fn check_answer(answer: &ClaimAnswer) {
    let spec = r#"{"sets": [[{"subnet": "10.0.0.0/24", "gateway": "none"}]], "exclude": []}"#;
    let pool = Pool::new(serde_json::from_str(spec).unwrap()).unwrap();
    let refused = crate::ipam::claim_refusal::of(answer, &pool, &[], "/store");
    assert!(refused.is_none_or(|(_, error)| !error.to_string().contains(text::steers_display)));
    ClaimedAdd::new(Sharing::ClusterWide, Vec::new()).claimed(answer.outcome(), true);
    if let ClaimAnswer::Granted(addresses) = answer {
        (addresses.iter()).for_each(|&address| _ = pool.set_offering(address));
    }
}

/// CRI-O's settings, and all that the kernel tells.
pub fn node_tables(bytes: &[u8]) {
    let directories = crate::inventory::crio::named_in(&decode(bytes));
    assert!(directories.iter().all(|directory| directory.is_absolute()));
    kernel::fuzz::proc_file(bytes);
    kernel::fuzz::netlink_answer(bytes);
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    /// Whatever a fuzzer once found is kept among the seeds.
    #[test]
    fn every_seed_passes_its_target() {
        type Target = fn(&[u8]);
        let targets: &[(&str, Target)] = &[
            ("cni_args", super::cni_args),
            ("config", super::config),
            ("flat_file", super::flat_file),
            ("lease_file", super::lease_file),
            ("node_tables", super::node_tables),
            ("notes", super::notes),
            ("pod_cidr_file", super::pod_cidr_file),
            ("refusals", super::refusals),
            ("resolv_conf", super::resolv_conf),
            ("runtime_cache", super::runtime_cache),
            ("socket", super::socket),
        ];
        for (name, target) in targets {
            let seeds = Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("../../fuzz/seeds")
                .join(name);
            for seed in fs::read_dir(seeds)
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                println!("{}", seed.display());
                target(&fs::read(seed).unwrap());
            }
        }
    }
}
