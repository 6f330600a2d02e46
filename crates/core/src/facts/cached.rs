//! What the runtime's cache says of an attachment.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Attachment;
use crate::cni::{Pod, Starter};

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cached {
    pub netns: Option<String>,
    pub host_ports: HostPorts,
    pub late_del: LateDel,
    pub starter: Option<Starter>,
    pub pod: Option<Arc<Pod>>,
    /// The cache may say anything else too.
    pub unread: Option<Unread>,
}

impl Cached {
    /// Less what the attachment's own note says better.
    pub fn beyond(self, noted: &Attachment) -> Self {
        Self {
            netns: self.netns.filter(|_| !noted.has_own_sandbox()),
            starter: self.starter.filter(|_| noted.starter.is_none()),
            pod: self.pod.filter(|_| noted.pod.is_none()),
            ..self
        }
    }

    pub fn may_have_ports(&self) -> bool {
        self.host_ports != HostPorts::None || self.unread.is_some()
    }
}

impl From<Unread> for Cached {
    fn from(why: Unread) -> Self {
        Self {
            unread: Some(why),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostPorts {
    #[default]
    None,
    /// Rules may still lead from the node's ports to the attachment's addresses.
    Open,
    /// They could not be removed, for this reason.
    Stuck(String),
}

/// What the attachment's DEL would do to the next holder of its address.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub enum LateDel {
    #[default]
    Harmless,
    /// It would give `firewall` the address, from the result in these files.
    Harmful(Vec<PathBuf>),
    /// Those files could not be removed, for this reason.
    Stuck(String),
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unread {
    /// The disk is slow, and other attachments came first.
    Postponed,
    Failed(String),
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Postponed => "there was no time to read all of the runtime's cache",
            Self::Failed(why) => why,
        })
    }
}
