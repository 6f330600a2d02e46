//! The real plugin, against an imitated kubectl.
#![cfg(unix)]

mod audit;
mod claims;
mod freeing;
mod history;
mod kubectl;
mod listing;
mod mutations;
mod reaching;
mod reports;
mod rows;
mod status;
mod why;
