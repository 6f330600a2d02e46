//! The networks of this node as the operator's commands see them: which there are, what each holds
//! now, and who held its addresses before.

mod choice;
mod contents;
mod discovery;
pub mod metrics;
mod network;
mod period;
pub mod plugin_dirs;
mod probe;
mod server;
mod shortage;
mod snapshot;

pub use choice::{Choice, Chosen, usual_conf_dir};
pub use discovery::{Inventory, Scope};
pub use network::{ConfigEntry, Network};
pub use period::{End, Period, periods};
pub use plugin_dirs::PluginDirs;
pub use server::Server;
pub use shortage::shortage;
pub use snapshot::{Counts, Snapshot};
