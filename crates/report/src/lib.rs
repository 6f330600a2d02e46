//! The rows that the commands print, and the arguments that pick among them. Each row is a command's
//! JSON, and makes its table, so that the kubectl plugin shows what a node shows. Only that plugin
//! sets a row's `node`.

mod address_space;
mod advice;
mod claim;
mod cluster_pool;
mod condition;
mod fault;
mod findings;
mod history;
pub mod id;
mod lease;
mod lease_filter;
mod metrics;
mod node_report;
mod obstacle;
mod owner;
mod pool;
#[cfg(test)]
mod schema;
mod shortage;
mod subject;
mod values;
mod when;

pub use address_space::AddressSpace;
pub use advice::Advice;
pub use claim::{CLAIMS_PATH, Claim, ClaimHolder, ClaimRange, Selector};
pub use cluster_pool::ClusterPool;
pub use condition::{Condition, ConditionStatus};
pub use fault::{Crowding, Fault, GROW_SHARE};
pub use findings::{CHECKS_THAT_STOP_PODS, Finding};
pub use history::{Awaited, Holder, RefusalRow};
pub use lease::Lease;
pub use lease_filter::{LeaseFilter, Wanted};
pub use metrics::{Metric, Metrics};
pub use node_report::{NodeReport, Omitted, REPORTS_PATH};
pub use obstacle::NodeObstacle;
pub use owner::{Owner, Pod};
pub use pool::Pool;
pub use shortage::{Shortage, ShortageCause};
pub use subject::{Best, PodName, Subject};
pub use values::{Large, Moment, State};
pub use when::{HistoryFilter, When};

use podlease_text::{Screen, Table};

/// The cell of a row that has no such value.
const NONE: &str = "-";

/// Finishes a table whose first column is NODE. A terminal is spared the columns in `long_form`,
/// and the network's name if there is only one.
fn finish<const N: usize>(
    mut table: Table<N>,
    has_nodes: bool,
    long_form: &[&str],
    screen: Screen,
) -> String {
    if !has_nodes {
        table.hide(&["NODE"]);
    }
    if screen.is_narrow() {
        table.hide(long_form);
        table.hide_if_uniform(&["NETWORK"]);
    }
    table.ending_in_prose().on(screen)
}
