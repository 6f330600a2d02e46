//! The ADDs that were refused to one pod for one cause.

use podlease_report::Awaited;
use serde::{Deserialize, Serialize};

use super::Time;
use crate::cni::{AttachmentId, Pod};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefusedAdd {
    /// Calls that name no pod are counted together, since each retry has a new id.
    pub pod: Option<Pod>,
    /// The label of a `FailureCause`. A later version may have others.
    pub cause: String,
    pub first: Time,
    pub last: Time,
    pub count: u64,
    /// The last call's.
    pub owner: AttachmentId,
    /// The last call's error, as runtimes show it.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited: Option<Awaited>,
}
