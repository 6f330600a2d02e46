//! The real binaries, run as their users run them. One test program, so that it links once.

mod audit;
mod commands;
mod healing;
mod install;
mod plugin;
mod rollback;
mod safety;
mod stored_format;
// A toolbox: no one test uses all of it.
#[allow(dead_code, unused_imports)]
mod support;
mod sync;
