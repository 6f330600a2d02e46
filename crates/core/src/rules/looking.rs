//! What a caller must look at, and what it may make of a survey that its privileges have limited.

use crate::facts::{Attachment, Observation, Survey};

/// Whether the runtime's cache must be asked about `attachment`. The runtime's calls never free a
/// running pod's lease, but `release --force` does, and the agent asks whose each lease is.
pub fn needs_cache(attachment: &Attachment, observation: &Observation) -> bool {
    let sandbox = attachment.sandbox.as_ref();
    let is_running = !observation.caller.is_after(attachment.boot.as_ref())
        && sandbox.is_some_and(|sandbox| observation.is_at_its_path(sandbox));
    !observation.caller.is_runtime || !is_running
}

/// For a rootless caller, whose runtime covers the machine's namespaces for good. Those that it may
/// not enter, and that have no name, belong to other users and are not on its networks.
pub fn excuse_for_rootless(survey: &mut Survey) {
    survey.was_covered = false;
    for namespace in survey.namespaces.iter_mut().filter(|found| !found.has_name) {
        namespace.addresses.get_or_insert_default();
    }
}
