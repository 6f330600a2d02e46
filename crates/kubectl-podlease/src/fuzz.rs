//! What the target in fuzz/ runs: the commands' work on what they have read, with no kubectl.

use podlease_report::{Claim, Holder, NodeReport};
use serde::Deserialize;

use crate::cluster::objects::{Event, Node, Pod};
use crate::cluster::whereabouts::StoredPool;
use crate::{cluster, commands};

/// All that a command may have read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Answers {
    pub nodes: Vec<Node>,
    /// Those of `nodes`, in their order.
    pub reports: Vec<NodeReport>,
    pub claims: Vec<Claim>,
    /// The names of the claims that cannot be read.
    pub unreadable: Vec<String>,
    pub ip_pools: Vec<StoredPool>,
    pub pod: Option<Pod>,
    pub events: Vec<Event>,
    pub holders: Vec<Holder>,
}

pub fn kubectl(bytes: &[u8]) {
    cluster::fuzz(bytes);
    for command in [commands::status::fuzz, commands::why::fuzz] {
        let Ok(answers) = serde_json::from_slice(bytes) else {
            return;
        };
        let printed: String = command(answers);
        assert!(!printed.contains(|c| c != '\n' && podlease_text::steers_display(c)));
    }
}

#[test]
fn every_seed_passes_its_target() {
    let seeds = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fuzz/seeds/kubectl");
    for seed in std::fs::read_dir(seeds).unwrap() {
        kubectl(&std::fs::read(seed.unwrap().path()).unwrap());
    }
}
