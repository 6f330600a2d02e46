//! The real `podlease-sync`, against a stand-in for the API server on loopback.

mod conflicts;
mod connection;
mod failures;
mod https;
mod mock;
mod publishing;
