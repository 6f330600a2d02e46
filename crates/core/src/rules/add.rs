//! ADD: an address from every range set, or none.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use super::search::Search;
use super::{
    Answer, Change, Draft, Judged, Need, Refusal, Request, Verdict, Write, free, repeat, shares,
    sticky,
};
use crate::facts::{Action, Attachment, Entry, FileId, Name, Origin, Sandbox};

pub fn lease(draft: &mut Draft<'_>, request: &Request) -> Answer {
    if draft
        .ledger
        .removing_ports_of
        .contains(&request.owner.container)
    {
        return Need::AwaitPorts.into();
    }
    if draft.ledger.awaits_survey() {
        return Need::WholeLedger.into();
    }
    let earlier = free::attachment_of(&draft.ledger.entries, &request.owner);
    if earlier.is_some_and(|earlier| is_later(draft, earlier, request)) {
        return Answer::Refused(Refusal::Overtaken);
    }
    if let Some(Err(answer)) = earlier.map(|it| repeat::require_unused(draft, it, request)) {
        return answer;
    }
    if let Err(answer) = Search::new(draft, true).require_settled_shares() {
        return answer;
    }
    // Its holds may have ended a moment ago.
    let mut remaining = earlier.into_iter().flat_map(|it| &it.addresses);
    let earlier = remaining.find_map(|it| draft.entries.get(it)?.entry.attachment().cloned());
    let (requested, unplaced) = request.by_set(draft.terms.pool);
    let mut search = Search::new(draft, unplaced.is_empty());
    match search.all(&requested, earlier.as_ref(), request.pod_key()) {
        // It has moved the cursors first, as host-local does.
        Ok(_) if !unplaced.is_empty() => Answer::Refused(Refusal::Unplaced(unplaced)),
        Ok(addresses) => search.confirm(&addresses).map_or_else(
            |need| need,
            |()| {
                commit(search.draft, request, earlier.as_ref(), &addresses);
                Answer::Leased(addresses)
            },
        ),
        Err(answer) => answer,
    }
}

/// A plugin runs on when the runtime gives up on it. It must not put an ended nonce on a live lease.
fn is_later(draft: &Draft<'_>, leased: &Attachment, request: &Request) -> bool {
    let is_of_this_boot = !draft.observation.caller.is_after(leased.boot.as_ref());
    let own = request.claim.as_ref().map(|note| note.nonce);
    is_of_this_boot && own.is_some() && leased.nonce() > own
}

/// STATUS: what an ADD would meet, with nothing freed or leased.
pub fn rehearse(draft: &Draft<'_>) -> Answer {
    if draft.ledger.awaits_survey() {
        return Need::WholeLedger.into();
    }
    let mut draft = draft.clone();
    let requested = vec![None; draft.terms.pool.sets().len()];
    let mut search = Search::new(&mut draft, true);
    match search
        .require_settled_shares()
        .and_then(|()| search.all(&requested, None, None))
        .and_then(|it| search.confirm(&it))
    {
        Ok(()) | Err(Answer::Need(Need::RemovePorts(_))) => Answer::Done,
        Err(answer) => answer,
    }
}

/// The attachment keeps its earlier leases, even outside today's ranges, until its DEL.
fn commit(
    draft: &mut Draft<'_>,
    request: &Request,
    earlier: Option<&Attachment>,
    leased: &[IpAddr],
) {
    let caller = &draft.observation.caller;
    let kept = earlier.into_iter().flat_map(|it| &it.addresses);
    let addresses: BTreeSet<_> = leased.iter().chain(kept).copied().collect();
    let is_new: BTreeSet<_> = leased
        .iter()
        .copied()
        .filter(|&it| draft.file_of(it).is_none())
        .collect();
    let is_renewed = |&address: &IpAddr| draft.file_of(address).is_some();
    let owner = || request.owner.clone();
    let mut writes = Vec::from_iter(is_new.iter().map(|&it| Write::CreateLease(it, owner())));
    let renewed = addresses.iter().copied().filter(is_renewed);
    writes.extend(renewed.map(|it| Write::RenewLease(it, owner())));

    let sign_of_life = earlier
        .filter(|it| !caller.is_after(it.boot.as_ref()))
        .and_then(|it| it.sandbox.as_ref())
        .map(|it| Sandbox::sign_of_life(it.path.clone(), it.identity));
    let was_unproven = |it: &Judged| matches!(it.verdict, Verdict::Doubtful | Verdict::MarkedDead);
    let is_shared = addresses.iter().any(|&address| {
        draft.uses.counting(address).next().is_some()
            || draft.freed.get(&address).is_some_and(was_unproven)
    });
    let sandbox = request.sandbox.clone().or(sign_of_life);
    let attachment = Attachment {
        id: owner(),
        addresses: addresses.into_iter().collect(),
        since: earlier.map_or(caller.now, |it| it.since),
        boot: caller.boot.clone(),
        pod: request.pod.clone(),
        starter: Some(request.starter),
        divisions: shares::to_note(draft.terms.pool, leased, earlier),
        claim: (request.claim.clone().map(Box::new)).or_else(|| earlier?.claim.clone()),
        recorder: (request.recorder).filter(|_| {
            sandbox
                .as_ref()
                .is_none_or(|noted| noted.recorder.is_none())
        }),
        sandbox: sandbox.map(Box::new),
        origin: is_shared.then_some(Origin::Shared),
        seen: None,
        is_marked_dead: false,
        unreadable: None,
    };
    let has_file = |address| is_new.contains(&address) || is_renewed(&address);
    writes.extend(Write::saving(
        attachment.record(|it| has_file(it).then(FileId::default)),
    ));
    let replaced = earlier.filter(|it| it.id != request.owner);
    writes.extend(replaced.map(|it| Write::RemoveNote(Name::of(&it.id))));
    writes.extend(sticky::on_lease(draft, request.pod_key(), leased));

    let reason = if earlier.is_some() {
        "repeated ADD"
    } else {
        "ADD"
    };
    let entry = Entry::of(Arc::new(attachment), None);
    let event = Some(draft.event(&entry, Action::Lease, leased, reason));
    draft.attachments += usize::from(earlier.is_none());
    draft.changes.push(Change { writes, event });
}
