//! Which attachments an operator's list of sandbox ids names. The ids may be shortened.

use std::collections::BTreeSet;

use podlease_report::id::{is_hex, is_tiny, is_unmistakable};

use super::List;
use crate::cni::AttachmentId;

/// In lower case.
pub struct ListedIds(pub BTreeSet<String>);

/// Why a list is not gone by without `--force`.
#[derive(Debug, PartialEq)]
pub enum ListDoubt {
    /// So it is when the program that should have given it has failed.
    Empty,
    /// It has words, such as pod names, where every lease has a runtime's hexadecimal id.
    OfAnotherKind,
}

impl ListedIds {
    pub fn doubt(&self, owners: &[&AttachmentId]) -> Option<ListDoubt> {
        let are_runtimes = owners.iter().all(|owner| is_unmistakable(&owner.container));
        if self.0.is_empty() {
            Some(ListDoubt::Empty)
        } else if !owners.is_empty() && are_runtimes && !self.0.iter().any(|id| is_hex(id)) {
            Some(ListDoubt::OfAnotherKind)
        } else {
            None
        }
    }

    /// A word that names one of `owners` in full stands for no other: `c1` does not name `c10`.
    /// A longer one still may, since a runtime's short form of one id can be all of another.
    pub fn among(&self, owners: &[&AttachmentId]) -> List {
        let id_of = |owner: &&AttachmentId| owner.container.to_ascii_lowercase();
        let whole = BTreeSet::from_iter(owners.iter().map(id_of).filter(|id| is_tiny(id)));
        let is_named = |owner: &&AttachmentId| {
            let id = id_of(owner);
            let mut starts = (1..id.len()).filter_map(|length| id.get(..length));
            self.0.contains(&id)
                || starts.any(|start| self.0.contains(start) && !whole.contains(start))
        };
        owners.iter().copied().filter(is_named).cloned().collect()
    }
}
