//! An address and its holder, as `list`, `gc`, `release` and `history` print them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::net::IpAddr;

use serde::Serialize;

use super::Output;
use super::keep_list::is_hex;
use crate::cni::{AttachmentId, Pod};
use crate::facts::Time;
use crate::inventory::Snapshot;
use crate::rules::{Judged, State};
use crate::text::{Table, time};
use crate::{node, text};

/// As many characters of a container id as `crictl` shows.
const SHORT_ID: usize = 13;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner<'a> {
    pod: Option<&'a Pod>,
    container_id: Option<&'a str>,
    interface: Option<&'a str>,
}

impl<'a> Owner<'a> {
    pub fn new(attachment: Option<&'a AttachmentId>, pod: Option<&'a Pod>) -> Self {
        Self {
            pod,
            container_id: attachment.map(|id| id.container.as_str()),
            interface: attachment.and_then(|id| id.ifname.as_deref()),
        }
    }

    /// The pod, the container and the interface, for a table.
    fn cells(&self) -> [String; 3] {
        let container = self.container_id.map(|id| {
            // Other ids may differ only at their ends, but a damaged file must not swamp the table.
            text::clip(id, if is_hex(id) { SHORT_ID } else { 64 }).to_owned()
        });
        let interface = self.interface.map(|name| text::clip(name, 32).to_owned());
        [self.pod.map(Pod::to_string), container, interface]
            .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    }
}

/// A table that starts with an address and its holder, and has three columns more.
pub struct HolderTable(pub Table<8>);

impl HolderTable {
    pub fn new([a, b, c]: [&str; 3]) -> Self {
        Self(Table::new([
            "NETWORK",
            "ADDRESS",
            "POD",
            "CONTAINER",
            "INTERFACE",
            a,
            b,
            c,
        ]))
    }

    pub fn row(
        &mut self,
        network: &str,
        address: IpAddr,
        owner: &Owner<'_>,
        [a, b, c]: [&dyn Display; 3],
    ) {
        let [pod, container, interface] = owner.cells();
        self.0
            .row([&network, &address, &pod, &container, &interface, a, b, c]);
    }
}

#[derive(Serialize)]
pub struct Entry<'a> {
    network: &'a str,
    address: IpAddr,
    state: State,
    reason: String,
    /// Whether only its being in use keeps the address from being leased.
    held: bool,
    #[serde(flatten)]
    owner: Owner<'a>,
    #[serde(serialize_with = "time::serialize")]
    since: Time,
}

impl<'a> Entry<'a> {
    pub fn all(snapshot: &'a Snapshot<'_>, entries: &'a BTreeMap<IpAddr, Judged>) -> Vec<Self> {
        let entry = |(&address, judged): (_, &'a Judged)| Self {
            network: &snapshot.network.name,
            address,
            state: judged.verdict.state(),
            reason: match judged.verdict.state() {
                State::Stale if snapshot.has_host_ports(judged) => {
                    reason(judged) + "; its host ports must be removed first"
                }
                _ => reason(judged),
            },
            held: judged.entry.is_hold(),
            owner: Owner::new(judged.entry.owner(), judged.entry.pod()),
            since: snapshot.since(judged),
        };
        entries.iter().map(entry).collect()
    }
}

/// Why the address has the state that it has.
pub fn reason(Judged { entry, verdict }: &Judged) -> String {
    match entry.neighbour() {
        Some(network) => format!("{verdict}; network {network} leases it"),
        None if entry.is_hold() => format!("{verdict}; held with no lease file"),
        None => verdict.to_string(),
    }
}

/// Prints JSON, or else a table unless it would be empty.
pub fn print(entries: &[Entry<'_>], json: bool, out: &mut Output) -> io::Result<()> {
    if json {
        return out.json(&entries);
    }
    if entries.is_empty() {
        return Ok(());
    }
    let mut table = HolderTable::new(["AGE", "STATE", "REASON"]);
    let now = node::now();
    for entry in entries {
        let age = time::brief(time::between(entry.since, now));
        table.row(
            entry.network,
            entry.address,
            &entry.owner,
            [&age, &entry.state, &entry.reason],
        );
    }
    write!(out, "{}", table.0)
}
