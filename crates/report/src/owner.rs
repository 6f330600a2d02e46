//! Whom an address is for.

use std::fmt;

use podlease_text::{Screen, Table, clip};
use serde::{Deserialize, Serialize};

use crate::NONE;
use crate::id::is_hex;

/// As many characters of an id as `crictl` shows.
const SHORT_ID: usize = 13;

#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.namespace, self.name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub pod: Option<Pod>,
    /// Under Kubernetes, the id of the pod's sandbox.
    pub container_id: Option<String>,
    pub interface: Option<String>,
}

impl Owner {
    /// The columns that a terminal is spared.
    pub(crate) const LONG_FORM: [&str; 2] = ["SANDBOX", "INTERFACE"];

    /// A table that starts with an address and its owner, and has three columns more.
    pub(crate) fn table([a, b, c]: [&str; 3]) -> Table<9> {
        Table::new([
            "NODE",
            "NETWORK",
            "ADDRESS",
            "POD",
            "SANDBOX",
            "INTERFACE",
            a,
            b,
            c,
        ])
    }

    /// The pod, the id and the interface. A terminal gets only the first.
    pub(crate) fn cells(&self, screen: Screen) -> [String; 3] {
        let id = self.container_id.as_deref().map(|id| {
            // Other ids may differ only at their ends, but a damaged file must not swamp the table.
            clip(id, if is_hex(id) { SHORT_ID } else { 64 }).to_owned()
        });
        let stand_in = id.as_ref().filter(|_| screen.is_narrow());
        let pod = self.pod.as_ref().map(Pod::to_string);
        let pod = pod.or(stand_in.map(|id| format!("(sandbox {id})")));
        let interface = self.interface.as_deref().map(|it| clip(it, 32).to_owned());
        [pod, id, interface].map(|cell| cell.unwrap_or_else(|| NONE.to_owned()))
    }
}
