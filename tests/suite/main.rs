//! The real binaries, run as their users run them. One test program, so that it links once.

mod audit;

mod plugin;

mod support;

mod sync;
