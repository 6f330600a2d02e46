//! Everything that reads or changes a node: its stores, configs, namespaces and links, and the
//! runtime's cache. It carries out what `podlease_core` decides, and decides nothing about a lease.

pub mod claims;
pub mod config;
pub mod daemon;
pub mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
pub mod inventory;
pub mod ipam;
pub mod kernel;
pub mod runtime;
pub mod store;

use podlease_core::{cni, facts, pool, rules};
use podlease_report as report;
use podlease_text as text;
