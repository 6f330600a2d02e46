//! Plain data: what `store` and `node` report, and `rules` decides from. Nothing here reads or
//! writes anything.

mod cached;
mod claim_note;
mod contents;
mod event;
mod ledger;
mod neighbours;
mod observation;
mod os_error;
mod reclaims;
mod record;
mod refused;
mod remembered;
mod sandbox;
mod time;

pub use cached::{Cached, HostPorts, LateDel, Unread};
pub use claim_note::{ClaimNote, Nonce};
pub use contents::{Contents, File, FileId, Name, Note};
pub use event::{Action, Event, FailureCause, ReclaimCause};
pub use ledger::{Attachment, Entries, Entry, Extent, Hold, Lease, Ledger, Obstacle, Rotation};
pub use neighbours::{Neighbour, Neighbours};
pub use observation::{Address, AtPath, BoundNamespace, Caller, Namespace, Observation, Survey};
pub use os_error::OsError;
pub use reclaims::Reclaims;
pub use record::{Holder, NotedAddress, Origin, Place, Record, Seen};
pub use refused::RefusedAdd;
pub use remembered::{MAX_REMEMBERED, Memory, PodKey, Remember, Remembered};
pub use sandbox::{BootId, Directory, Identity, MountNamespace, Recorder, Sandbox};
pub use time::Time;
