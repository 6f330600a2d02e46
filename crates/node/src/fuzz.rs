//! What the targets in fuzz/ run: each feeds bytes to one parser and checks what comes out.
//! No release contains this module.

use std::net::IpAddr;
use std::time::Duration;

use podlease_core::claims::{
    Attempts, ClaimAnswer, Claimant, Knowledge, Machine, Message, range_of,
};

use crate::claims::stores::ServedStore;
use crate::cni::{AddResult, Args, AttachmentId, Version};
use crate::config::pod_cidrs::PodCidrFile;
use crate::config::{self, Config, Document};
use crate::facts::Time;
use crate::pool::Pool;
use crate::{store, text};

fn decode(bytes: &[u8]) -> String {
    text::decode(bytes.to_vec())
}

/// Leaves out whatever would open a file that the input names.
pub fn config(bytes: &[u8]) {
    let text = decode(bytes);
    if text.to_lowercase().contains("configuration_path") {
        return;
    }
    if !text.to_lowercase().contains("podcidrf") && !text.contains("\\u") {
        let _ = config::file::parse(&text);
    }
    let Ok(config) = Document::parse(&text).and_then(Document::into_config) else {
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
        let result = AddResult {
            assignments: Vec::new(),
            routes,
            dns: Default::default(),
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

pub fn runtime_cache(bytes: &[u8]) {
    if let Some(saved) = crate::runtime::Saved::parse(&decode(bytes)) {
        let _ = (saved.cni_args(), saved.has_firewall());
        assert!(saved.netns().is_none_or(|path| path.starts_with('/')));
        for config in saved.portmap_configs() {
            assert!(config["type"] == "portmap" && config["name"].is_string());
        }
    }
}

/// What either end of the agent's socket reads, and what the agent leaves for the plugin.
pub fn socket(bytes: &[u8]) {
    let _ = serde_json::from_slice::<ServedStore>(bytes);
    let mut pool = Pool::default();
    match serde_json::from_slice(bytes) {
        Ok(Message::HasRoom { pool: spec, .. }) => pool = Pool::new(spec).unwrap_or_default(),
        Ok(Message::Claim(request)) => {
            pool = Pool::new(request.pool).unwrap_or_default();
            let machine = Machine {
                node: "node".to_owned(),
                id: None,
                boot: None,
            };
            let (claimant, chosen) = (request.claimant, choices_in(&pool));
            for address in request.addresses.into_iter().chain(chosen) {
                let claim =
                    claimant.claim(address, range_of(address, &pool), &machine, Time::default());
                assert!(
                    claim.name().len() <= 253
                        && claim.labels().values().all(|label| label.len() <= 63)
                );
                let read = Claimant::of_claim(&claim).unwrap();
                assert_eq!(
                    (read.note.nonce, read.evidence),
                    (claimant.note.nonce, claimant.evidence.clone())
                );
            }
        }
        Err(_) => {}
    }
    check_pool(&pool);
    if let Ok(answer) = serde_json::from_slice::<ClaimAnswer>(bytes) {
        let spec = r#"{"sets": [[{"subnet": "10.0.0.0/24", "gateway": "none"}]], "exclude": []}"#;
        let pool = Pool::new(serde_json::from_str(spec).unwrap()).unwrap();
        let refused = crate::ipam::claim_refusal::of(&answer, &pool, &[], "/store");
        assert!(refused.is_none_or(|(_, error)| !error.to_string().contains(text::steers_display)));
    }
}

fn choices_in(pool: &Pool) -> Vec<IpAddr> {
    let choose = |set| {
        Knowledge::default().choose(set, &Attempts::default(), Duration::ZERO, |_| false, |_| 0)
    };
    pool.sets().iter().filter_map(choose).collect()
}

/// CRI-O's settings, a line of the mount table, and the kernel's messages.
pub fn node_tables(bytes: &[u8]) {
    let directories = crate::inventory::crio::named_in(&decode(bytes));
    assert!(directories.iter().all(|directory| directory.is_absolute()));
    let _ = crate::kernel::mount_table::parse(bytes);
    let _ = crate::kernel::topology::routes::route(bytes);
    let _ = crate::kernel::topology::neighbours::entry(bytes);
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
