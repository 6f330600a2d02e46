//! Checks a cluster's addresses offline, from a dump of its objects.
//!
//! `read` streams the dump, `object` picks the few fields that matter into a `cluster::Cluster`,
//! and `checks` turns that into a `report::Report`. A caller that can reach the nodes adds their
//! leases in between. `definition` reads the CNI config of a secondary network, and `node` reads a
//! Node, for the other programs as well.

mod checks;
mod cluster;
mod definition;
mod lease;
pub mod node;
mod object;
mod print;
mod read;
mod report;
mod section;
mod span;
pub mod whereabouts;

pub use checks::{ClusterCidrs, check};
pub use cluster::{Cluster, Kind};
pub use lease::{Lease, LeasePod, LeaseState};
pub use print::{print, print_on};
pub use read::read;
pub use report::Report;
