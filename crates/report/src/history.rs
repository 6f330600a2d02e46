//! What `history` prints: who held an address, and who was refused one.

use std::net::IpAddr;

use podlease_text::time::TimeZone;
use podlease_text::{Screen, Table, Tone};
use serde::{Deserialize, Serialize};

use crate::values::if_known;
use crate::{AddressSpace, ClaimRange, Moment, NONE, Owner, State, finish};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holder {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub network: String,
    pub address: IpAddr,
    #[serde(flatten)]
    pub owner: Owner,
    pub since: Moment,
    pub until: Option<Moment>,
    /// Only while the address is held.
    pub state: Option<State>,
    pub reason: String,
}

impl Holder {
    pub fn table(holders: &[Self], zone: &TimeZone, screen: Screen) -> String {
        let mut table = Owner::table(["FROM", "UNTIL", "REASON"]);
        for holder in holders {
            let [pod, id, interface] = holder.owner.cells(screen);
            let (until, reason) = match (holder.state, holder.until) {
                (Some(state), _) => ("now".to_owned(), format!("{state}: {}", holder.reason)),
                (None, Some(until)) => (until.cell(zone, screen), holder.reason.clone()),
                (None, None) => ("?".to_owned(), holder.reason.clone()),
            };
            let node = holder.node.as_deref().unwrap_or(NONE);
            let (network, address) = (&holder.network, holder.address);
            let since = holder.since.cell(zone, screen);
            table.row([
                &node, network, &address, &pod, &id, &interface, &since, &until, &reason,
            ]);
            if let Some(state) = holder.state {
                table.tone("UNTIL", state.tone());
            }
        }
        let has_nodes = holders.iter().any(|it| it.node.is_some());
        finish(table, has_nodes, &Owner::LONG_FORM, screen)
    }
}

/// The ADDs that were refused to one pod for one cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefusalRow {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub network: String,
    /// With the last call's id and interface.
    #[serde(flatten)]
    pub owner: Owner,
    pub cause: String,
    pub first: Moment,
    pub last: Moment,
    pub count: u64,
    /// The last call's error.
    pub message: String,
    /// Whether the pod has got an address since, and still has it.
    pub served: bool,
    #[serde(default, deserialize_with = "if_known")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awaited: Option<Awaited>,
}

/// The claimed addresses of which a refused pod needs one: a full range, or the one that it asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Awaited {
    pub network_name: AddressSpace,
    #[serde(flatten)]
    pub range: ClaimRange,
}

impl RefusalRow {
    pub fn is_for_full_pool(&self) -> bool {
        matches!(&*self.cause, "exhausted" | "max_leases")
    }

    /// Whether the node could not claim an address, as when its agent or the API server is away.
    pub fn is_for_lack_of_claim(&self) -> bool {
        self.cause == "no_claim"
    }

    pub fn table(refusals: &[Self], zone: &TimeZone, screen: Screen) -> String {
        let mut table = Table::new([
            "NODE", "NETWORK", "POD", "REFUSED", "FIRST", "LAST", "CAUSE", "MESSAGE",
        ]);
        for refusal in refusals {
            let pod = refusal.owner.pod.as_ref();
            let (since, tone) = match refusal.served {
                true => ("it has an address now; ", Tone::Doubtful),
                false => ("", Tone::Bad),
            };
            table.row([
                &refusal.node.as_deref().unwrap_or(NONE),
                &refusal.network,
                &pod.map_or(NONE.to_owned(), |it| it.to_string()),
                &format_args!("{}x", refusal.count),
                &refusal.first.cell(zone, screen),
                &refusal.last.cell(zone, screen),
                &refusal.cause,
                &format_args!("{since}{}", refusal.message),
            ]);
            table.tone("CAUSE", tone);
        }
        let has_nodes = refusals.iter().any(|it| it.node.is_some());
        finish(table, has_nodes, &[], screen)
    }
}
