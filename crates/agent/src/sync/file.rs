//! The `podCIDRFile`, in its plain-list form.

use std::fmt;
use std::path::Path;

use ipnet::IpNet;

use crate::config::pod_cidrs::PodCidrFile;
use crate::files::managed;
use crate::text::{self, Printable};

/// What the file should say.
pub enum Publication {
    Publish(Vec<IpNet>),
    /// No CIDRs, for this reason. It becomes a comment, which a failing ADD quotes.
    Withhold(String),
}

impl fmt::Display for Publication {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Publish(cidrs) => {
                let cidrs: Vec<_> = cidrs.iter().map(IpNet::to_string).collect();
                write!(f, "published {}", cidrs.join(", "))
            }
            Self::Withhold(reason) => write!(f, "no podCIDR is published: {reason}"),
        }
    }
}

/// The CIDRs that the plugin finds in the file. It finds none in one that it cannot read.
pub fn held(path: &Path) -> Vec<IpNet> {
    let text = text::read_file(path, text::MAX_NAMED_FILE).ok();
    let file = text.and_then(|text| PodCidrFile::parse(&text).ok());
    file.map(|file| file.cidrs).unwrap_or_default()
}

/// Replaces the file, unless it says this already.
pub fn write(path: &Path, publication: &Publication) -> anyhow::Result<()> {
    managed::ensure(path, content(publication).as_bytes(), 0o644).map(drop)
}

pub fn says(path: &Path, publication: &Publication) -> bool {
    text::read_file(path, text::MAX_NAMED_FILE).is_ok_and(|text| text == content(publication))
}

fn content(publication: &Publication) -> String {
    match publication {
        Publication::Publish(cidrs) => cidrs.iter().map(|cidr| format!("{cidr}\n")).collect(),
        Publication::Withhold(reason) => format!("# {}\n", Printable(reason)),
    }
}
