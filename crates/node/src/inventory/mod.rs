//! The networks of this node as the operator's commands see them: which there are, and what each holds.

mod choice;
pub(crate) mod claimed;
mod contents;
pub(crate) mod crio;
mod discovery;
pub mod metrics;
mod network;
pub mod plugin_dirs;
pub mod plugin_fault;
mod probe;
mod program;
mod server;
mod shortage;
mod snapshot;
mod unserved;
mod versions;

pub use choice::{Choice, Chosen, usual_conf_dir};
pub use claimed::{add_claimed, with_shares};
pub use discovery::{Inventory, Scope};
pub use network::{ConfigEntry, Network};
pub use plugin_dirs::PluginDirs;
pub use server::Server;
use shortage::shortage;
pub use shortage::{Forecast, forecast};
pub use snapshot::{Counts, Snapshot};
pub use unserved::unserved;
pub use versions::KnownVersions;
