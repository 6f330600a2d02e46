//! The plugin as a runtime sees it, beside host-local wherever the two must agree.

mod add;
mod bad_input;
mod bursts;
mod check;
mod cnitool;
mod del;
mod errors;
mod examples;
mod exclude;
mod failed_adds;
mod fixtures;
mod flat_cost;
mod gc;
mod json_leniencies;
mod limits;
mod lock;
mod max_leases;
mod pod_cidr_file;
mod protocol;
mod random_sequences;
mod ranges;
mod requested;
mod resolv_conf;
mod routes;
mod runtime;
mod status;
mod store;
mod streams;
mod twins;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::json;

use crate::support::{Network, subnets};

const VERSIONS: [&str; 7] = [
    "0.1.0", "0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0",
];

/// 203.0.113.2 to 203.0.113.6.
fn tiny_network() -> Network {
    Network::new(json!({"subnet": subnets::V4_TINY}))
}

fn dual_stack_network() -> Network {
    Network::new(json!({"ranges": [[{"subnet": subnets::V4}], [{"subnet": subnets::V6}]]}))
}

/// Adds the containers `c0`, `c1` and so on, and gives their addresses.
#[track_caller]
fn fill(net: &Network, count: usize) -> Vec<String> {
    let add = |n| net.add(&format!("c{n}")).run().addresses();
    (0..count).flat_map(add).collect()
}

/// Runs every case, even after one has failed, and names all that did.
#[track_caller]
fn for_each<T: Debug>(cases: impl IntoIterator<Item = T>, test: impl Fn(&T)) {
    let mut cases = cases.into_iter().peekable();
    assert!(cases.peek().is_some(), "there are no cases");
    let mut failed = Vec::new();
    for case in cases {
        if catch_unwind(AssertUnwindSafe(|| test(&case))).is_err() {
            let name: String = format!("{case:?}").chars().take(300).collect();
            eprintln!("in the case {name}");
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "failed cases:\n{}", failed.join("\n"));
}
