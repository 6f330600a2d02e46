//! Holds: addresses that have no lease file, but must not be leased. Each survey begins, confirms
//! or ends them.

use std::net::IpAddr;

use super::free::{self, Grounds};
use super::in_use::Use;
use super::{Change, Draft, Judged, Occasion, State, Verdict, Write};
use crate::facts::{Action, Attachment, Entry, Hold, Holder, NotedAddress, Record, Seen, Survey};

/// Bounds the notes where addresses are never scarce, so that no doubtful hold is ever needed.
const MAX_DOUBTFUL: usize = 1024;

pub fn settle(draft: &mut Draft<'_>) {
    let Some(survey) = draft.survey() else { return };
    let mut doubtful = 0;
    for (&address, _) in draft.ledger.entries.iter().filter(|(_, it)| it.is_hold()) {
        let Some(hold) = draft.entries.get(&address).cloned() else {
            continue;
        };
        doubtful += usize::from(hold.verdict == Verdict::Doubtful);
        match hold.verdict.state() {
            State::Live => confirm(draft, address, &hold, survey),
            State::Stale => _ = free::free(draft, address, Grounds::Unused),
            State::Unknown if hold.verdict == Verdict::Doubtful && doubtful > MAX_DOUBTFUL => {
                free::free(draft, address, Grounds::Needed);
            }
            State::Unknown => {}
        }
    }
    // An address may have been up for the survey, and have had its DEL since. An `rm` looks the
    // same but for the generation, and only a command that looks can afford the mistake.
    let only_dels_removed = matches!(draft.occasion, Occasion::Look)
        || draft.ledger.generation.is_some() && draft.survey_is_current();
    for address in Vec::from_iter(draft.uses.addresses()) {
        let was_released = !draft.is_unchanged(address) && only_dels_removed;
        if !draft.entries.contains_key(&address) && !was_released {
            hold_unleased(draft, address, survey);
        }
    }
}

/// Notes that a hold was seen to be live, and where.
fn confirm(draft: &mut Draft<'_>, address: IpAddr, hold: &Judged, survey: &Survey) {
    let Some(attachment) = hold.entry.attachment() else {
        return hold_unleased(draft, address, survey);
    };
    let in_use = match hold.verdict {
        Verdict::InUse(address, _) => draft.uses.counting(address).next(),
        _ => None,
    };
    let seen = Some(seen_now(draft, attachment.seen.as_deref(), in_use, survey).into());
    if seen == attachment.seen || attachment.unreadable.is_some() {
        return;
    }
    let mut held = attachment.addresses.clone();
    held.retain(|&address| draft.file_of(address).is_none());
    let reason = format!("its lease file is gone, but {}", hold.verdict);
    let event = draft.event(&hold.entry, Action::Hold, &held, &reason);
    let writes = draft.save(Attachment {
        seen,
        ..attachment.clone()
    });
    draft.changes.push(Change {
        writes,
        event: attachment.seen.is_none().then_some(event),
    });
}

/// Begins or confirms the hold on an address that has no attachment, if it is in use.
fn hold_unleased(draft: &mut Draft<'_>, address: IpAddr, survey: &Survey) {
    let Some(in_use) = draft.uses.counting(address).next() else {
        return;
    };
    let earlier = draft.entries.get(&address).map(|it| &it.entry);
    let seen = seen_now(draft, earlier.and_then(Entry::seen), Some(in_use), survey);
    let since = earlier.and_then(Entry::since);
    let since = since.unwrap_or(draft.observation.caller.now);
    let place = in_use.place.clone();
    let neighbour = draft.uses.explaining_neighbour(address).map(str::to_owned);
    let holder = match (neighbour.clone(), place.clone()) {
        (Some(network), place) => Holder::Neighbour { place, network },
        (None, place) => Holder::Unleased(place),
    };
    let file = None;
    let mut record = Record::new(holder, vec![NotedAddress { address, file }], since);
    record.seen = Some(seen.clone().into());

    let verdict = Verdict::InUse(address, place.clone());
    let entry = Entry::Hold(Hold::Unleased {
        place,
        neighbour,
        since,
        seen: seen.into(),
    });
    if earlier == Some(&entry) {
        return;
    }
    let reason = format!("{verdict}, with no lease here");
    let event = draft.event(&entry, Action::Hold, &[address], &reason);
    draft.changes.push(Change {
        writes: Write::saving(record),
        event: earlier.is_none().then_some(event),
    });
    draft.entries.insert(
        address,
        Judged {
            entry,
            verdict,
            cached_pod: None,
        },
    );
}

/// A caller that sees no name adds nothing to what an earlier one saw in this boot.
fn seen_now(
    draft: &Draft<'_>,
    earlier: Option<&Seen>,
    in_use: Option<&Use<'_>>,
    survey: &Survey,
) -> Seen {
    let caller = &draft.observation.caller;
    let earlier = earlier.filter(|it| !caller.is_after(it.boot.as_ref()));
    match earlier {
        Some(earlier) if in_use.is_none_or(|it| it.place.is_at_far_end()) => earlier.clone(),
        _ => Seen {
            boot: caller.boot.clone(),
            mounts: survey.mounts.clone().filter(|_| survey.recorder.is_none()),
            place: in_use.map(|it| it.place.clone()),
            sandbox: in_use.and_then(|it| it.sandbox.cloned()),
            recorder: survey.recorder,
        },
    }
}
