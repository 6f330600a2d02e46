//! One module for each command, and what several of them need.

pub mod audit;
pub mod doctor;
pub mod gc;
pub mod history;
pub mod list;
mod obstacle;
pub mod release;
mod rows;
pub mod status;
mod subject;
pub mod why;

use podlease_text::Format;

use crate::cluster::{Request, Selection};

/// The flags of the commands that ask any number of nodes.
#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    nodes: Selection,
    #[command(flatten)]
    network: NetworkFlag,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
struct NetworkFlag {
    /// Only this network
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
}

impl NetworkFlag {
    fn request(&self, command: &'static str) -> Request {
        Request::new(command).flag("network", &self.network)
    }
}
