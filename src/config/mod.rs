//! Turns a network's JSON config, and the files that it names, into validated types.

pub mod pod_cidrs;
