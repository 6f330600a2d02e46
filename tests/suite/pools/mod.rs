//! Pools that host-local cannot express.

mod no_gateway;
mod per_node;
mod sticky;
