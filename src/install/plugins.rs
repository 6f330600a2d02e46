//! Whether the node's other plugins could serve a config.

use std::path::Path;

use anyhow::Result;
use podlease_node::runtime::supported_versions;

use super::step::{Reporter, Step};
use crate::cni::Version;
use crate::files::node_root;
use crate::text::some_of;

/// The versions of the specification that a plugin has named.
pub struct Supported(pub(super) Vec<String>);

impl Supported {
    /// Asks the plugin `name`, which is in `file`. One that gives no answer gets the benefit of the
    /// doubt, since it may need libraries that only the node has.
    pub fn by(file: &Path, name: &str, node_root: Option<&Path>, report: Reporter) -> Option<Self> {
        let ask = || -> Result<Vec<String>> {
            let file = std::path::absolute(file)?;
            match node_root {
                Some(root) => node_root::within(root, || supported_versions(&file, name))?,
                None => supported_versions(&file, name),
            }
        };
        let remark = |error: &anyhow::Error| {
            report(Step::Remark(format!(
                "cannot tell which cniVersion {} supports: {error:#}",
                file.display()
            )));
        };
        ask().inspect_err(remark).ok().map(Self)
    }

    pub fn has(&self, version: Version) -> bool {
        self.0.contains(&version.to_string())
    }

    /// Such as "it supports 1.0.0, 0.4.0 and 0.3.1".
    pub fn in_words(&self) -> String {
        let newest_first = Vec::from_iter(self.0.iter().rev());
        match newest_first.is_empty() {
            true => "it names no version".to_owned(),
            false => format!("it supports {}", some_of(&newest_first, |version| version)),
        }
    }
}
