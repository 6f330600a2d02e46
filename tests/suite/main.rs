//! The real binaries, run as their users run them. One test program, so that it links once.

// Replaces `#[test]` in every module, so that a test which cannot run here shows as ignored.
#[macro_use(test)]
extern crate podlease_needs;

mod agent;
mod api_server;
mod audit;
mod chart;
mod claims;
mod commands;
mod explain;
mod healing;
mod install;
mod manual;
mod plugin;
mod pools;
mod rollback;
mod safety;
mod stored_format;
// A toolbox: no one test uses all of it.
#[allow(dead_code, unused_imports)]
mod support;
mod sync;
