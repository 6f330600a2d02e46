//! What a lease is for: one interface of one container.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Code, Error};

const MAX_CONTAINER_ID: usize = 4096;
const MAX_IFNAME: usize = 15;

/// The specification's rule for container ids and network names. It keeps paths out of both.
pub fn is_valid_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AttachmentId {
    pub container: String,
    /// Absent from leases that host-local wrote before its 0.8.0. They belong to every interface.
    pub ifname: Option<String>,
}

impl AttachmentId {
    /// Checks the values of `CNI_CONTAINERID` and `CNI_IFNAME`.
    pub fn new(container: &str, ifname: &str) -> Result<Self, Error> {
        let refuse = |msg: &str, details: String| {
            Err(Error::new(Code::InvalidEnvironment, msg).details(details))
        };
        if container.len() > MAX_CONTAINER_ID {
            let length = container.len();
            let details =
                format!("CNI_CONTAINERID has {length} bytes; the limit is {MAX_CONTAINER_ID}");
            return refuse("containerID is too long", details);
        }
        if !is_valid_name(container) {
            return refuse("invalid characters in containerID", container.to_owned());
        }
        if ifname.len() > MAX_IFNAME {
            let limit = MAX_IFNAME + 1;
            let details = format!("interface name should be less than {limit} characters");
            return refuse("interface name is too long", details);
        }
        let fault = if ifname == "." || ifname == ".." {
            "interface name is . or .."
        } else if ifname.contains(|c: char| c == '/' || c == ':' || c.is_whitespace()) {
            "interface name contains / or : or whitespace characters"
        } else {
            let (container, ifname) = (container.to_owned(), Some(ifname.to_owned()));
            return Ok(Self { container, ifname });
        };
        refuse(fault, String::new())
    }

    /// What its lease files hold.
    pub fn lease_content(&self) -> String {
        let ifname = self.ifname.as_deref().unwrap_or_default();
        [&self.container, "\r\n", ifname].concat()
    }

    pub fn without_ifname(&self) -> Self {
        let container = self.container.clone();
        Self {
            container,
            ifname: None,
        }
    }

    /// Whether a lease that names `self` belongs to `caller`.
    pub fn is_owner_for(&self, caller: &Self) -> bool {
        self.container == caller.container
            && (self.ifname.is_none() || self.ifname == caller.ifname)
    }

    /// Whether the two may be one attachment.
    pub fn may_be(&self, other: &Self) -> bool {
        self.is_owner_for(other) || other.is_owner_for(self)
    }
}

impl fmt::Display for AttachmentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.ifname {
            Some(ifname) => write!(f, "container {} ({ifname})", self.container),
            None => write!(f, "container {}", self.container),
        }
    }
}
