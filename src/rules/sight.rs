//! Whether the node was seen well enough for the agent to go by the runtime's list. Being unlisted
//! is no proof, so it counts only where a sign of life would have been seen.

use super::{Draft, Occasion, Verdict};

/// Takes each unproven lease out of the list's reach, unless every process and link was seen.
pub fn spare_the_unseen(draft: &mut Draft<'_>) {
    let survey = draft.survey();
    let saw_node = survey.is_some_and(|survey| survey.saw_all_processes && survey.saw_all_links);
    if matches!(draft.occasion, Occasion::Agent(_)) && !saw_node {
        let entries = draft.entries.values_mut();
        for judged in entries.filter(|judged| judged.is_unproven()) {
            judged.verdict = Verdict::MayBeInUse;
        }
    }
}
