//! Keys under `ipam` that nothing reads.

use super::{Object, text_at};
use crate::cni::Error;
use crate::config::ranges::{self, RANGE_KEYS, ROUTE_KEYS};
use crate::config::{cluster_wide, per_node};

const IPAM_KEYS: [&str; 14] = [
    "type",
    "ranges",
    "routes",
    "resolvConf",
    "dataDir",
    "podCIDRFile",
    "perNode",
    "sticky",
    "exclude",
    "maxLeases",
    "reuseDelay",
    "reclaim",
    "statusWhenFull",
    "lockTimeout",
];

pub struct UnknownKey {
    /// The object that holds the key, such as `plugins[0].ipam`.
    pub parent: String,
    pub key: String,
    /// The keys that would be read there.
    pub known: Vec<&'static str>,
    /// Whether its value is a sentence or a web address, which no setting takes.
    pub holds_prose: bool,
}

/// Each look-up reads all of an object's keys, so only this many values are looked at.
const MAX_LOOKUPS: usize = 100;

/// Calico reads these itself.
const CALICO_KEYS: [&str; 4] = ["assign_ipv4", "assign_ipv6", "ipv4_pools", "ipv6_pools"];

pub fn unknown(
    ipam: &Object<'_>,
    plugin_type: &str,
    is_cluster_wide: bool,
) -> Result<Vec<UnknownKey>, Error> {
    let mut unknown = Vec::new();
    // Tools write the `harmless` ones, which are therefore no mistake, and no word to suggest.
    let mut check = |object: &Object<'_>, known: &[&'static str], harmless: &[&str]| {
        let accepted = [known, harmless].concat();
        for (index, key) in object.other_keys(&accepted).enumerate() {
            let text = (index < MAX_LOOKUPS).then(|| text_at(object, key));
            unknown.push(UnknownKey {
                parent: object.path().to_owned(),
                key: key.to_owned(),
                known: known.to_vec(),
                holds_prose: text.flatten().is_some_and(|text| is_prose(&text)),
            });
        }
    };
    // host-local's own Go type has a name, which it fills in from the network's.
    let mut harmless = vec!["name"];
    harmless.extend(CALICO_KEYS.iter().filter(|_| plugin_type == "calico"));
    if is_cluster_wide {
        harmless.extend(cluster_wide::UNUSED_KEYS);
        let own = [
            &cluster_wide::KEYS[..],
            &cluster_wide::RANGE_KEYS,
            &["gateway"],
        ];
        check(ipam, &[&IPAM_KEYS[..], &own.concat()].concat(), &harmless);
        for item in ipam.get("ipRanges").items()? {
            if let Some(range) = item.object()? {
                check(&range, &cluster_wide::RANGE_KEYS, &[]);
            }
        }
    } else {
        check(ipam, &[&IPAM_KEYS[..], &RANGE_KEYS].concat(), &harmless);
    }
    for range in ranges::range_objects(ipam)? {
        // nerdctl keeps its `--ip-range` beside the bounds that it made of it.
        let has_bounds = range.get("rangeStart").is_given();
        check(
            &range,
            &RANGE_KEYS,
            has_bounds.then_some("ipRange").as_slice(),
        );
    }
    if let Some(per_node) = ipam.get("perNode").object()? {
        check(&per_node, &[&per_node::KEYS[..], &RANGE_KEYS].concat(), &[]);
        for range in ranges::range_objects(&per_node)? {
            check(&range, &RANGE_KEYS, &[]);
        }
    }
    for item in ipam.get("routes").items()? {
        if let Some(route) = item.object()? {
            check(&route, &ROUTE_KEYS, &[]);
        }
    }
    Ok(unknown)
}

fn is_prose(text: &str) -> bool {
    let is_word = |word: &&str| word.chars().all(char::is_alphabetic);
    text.starts_with("https://") || text.split_whitespace().filter(is_word).count() > 1
}
