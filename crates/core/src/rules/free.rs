//! What may be freed on each occasion, and what must happen first.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::leftovers::{self, Leftovers};
use super::presence::{Why, ran_on_this_node};
use super::sandboxes::{Sighting, has_shape_of_sandbox_id, misses_every};
use super::{
    Answer, Change, Draft, Judged, Keep, List, Need, Objection, Occasion, Reclaim, State, Verdict,
    Write, sticky,
};
use crate::cni::AttachmentId;
use crate::facts::{
    Action, Attachment, Entries, Entry, Event, File, LateDel, Obstacle, ReclaimCause, Survey,
};

/// How many addresses an ADD or the agent frees at a time. It bounds memory and the lock's hold, and
/// their events fit in one file of the history.
pub const MAX_STEP: usize = 2000;

/// Why an entry is freed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grounds {
    Del,
    Stale,
    /// It is a hold that nothing uses.
    Unused,
    /// It is a doubtful hold, and there is no other address.
    Needed,
    /// Nothing shows it dead or alive, and the runtime does not list it.
    Unlisted,
    Operator,
    /// A tombstone has ended the ADD that made it.
    Ended,
}

/// The one place that says whether the occasion frees the entry at `address`.
pub fn grounds(draft: &Draft<'_>, address: IpAddr) -> Option<Grounds> {
    let judged = draft.entries.get(&address)?;
    let Judged { entry, verdict, .. } = judged;
    let is_stale = verdict.state() == State::Stale;
    let is_in = |list: Option<&List>| list.zip(entry.owner()).map(|(it, owner)| it.has(owner));
    // A runtime lists only its own node's sandboxes.
    let is_this_nodes = || {
        let both = entry.attachment().zip(draft.survey());
        both.is_some_and(|(attachment, survey)| ran_on_this_node(attachment, survey))
    };
    // A runtime does not list an address that someone has reserved by calling host-local. Such a
    // lease stands out if the runtime's ids have the usual shape.
    let may_be_reserved = |list: &List| {
        let is_runtimes = |id: &AttachmentId| {
            has_shape_of_sandbox_id(&id.container) || draft.observation.cache.contains_key(id)
        };
        *verdict == Verdict::TakenOver
            && !entry.owner().is_some_and(is_runtimes)
            && list
                .containers()
                .next()
                .is_some_and(has_shape_of_sandbox_id)
    };
    let is_unlisted =
        |list| is_in(list) == Some(false) && judged.is_unproven() && draft.is_unchanged(address);
    let is_old = |older_than| {
        let addresses = entry.attachment().into_iter().flat_map(|it| &it.addresses);
        let mut files = addresses.filter_map(|&address| draft.file_of(address));
        files.all(|it| it.modified() <= older_than)
    };
    let trusts_list =
        draft.terms.reclaim == Reclaim::Auto && !draft.observation.caller.may_share_filesystem;
    let when = |applies: bool, grounds| applies.then_some(grounds);
    match draft.occasion {
        Occasion::Del(owner) => when(entry.owner()?.is_owner_for(owner), Grounds::Del),
        Occasion::Add(_) | Occasion::Status if *verdict == Verdict::Doubtful => {
            Some(Grounds::Needed)
        }
        Occasion::Add(_) | Occasion::Status => when(is_stale, Grounds::Stale),
        Occasion::Gc(list) if is_in(list) == Some(true) => None,
        Occasion::Gc(_) | Occasion::GcCommand(_) if is_stale => Some(Grounds::Stale),
        Occasion::Gc(list) => when(
            trusts_list
                && is_unlisted(list)
                && is_this_nodes()
                && !list.is_some_and(may_be_reserved),
            Grounds::Unlisted,
        ),
        Occasion::GcCommand(keep) => when(
            is_unlisted(Some(keep?.list))
                && is_old(keep?.older_than)
                && (keep?.force || is_this_nodes()),
            Grounds::Unlisted,
        ),
        Occasion::Agent(sandboxes) => {
            let network = Sighting {
                entries: &draft.entries,
                observation: draft.observation,
                reclaim: draft.terms.reclaim,
                is_pod_network: sandboxes.is_pod_network,
            };
            let grounds = sandboxes.grounds(judged, &network);
            grounds.filter(|_| draft.is_unchanged(address))
        }
        Occasion::Release { address: asked, .. } => when(address == asked, Grounds::Operator),
        Occasion::Return(tombstones) => {
            let attachment = entry.attachment().filter(|lease| lease.nonce().is_some())?;
            match attachment.is_ended_by(tombstones.get(&attachment.id).copied()) {
                true => Some(Grounds::Ended),
                false => when(is_stale && !entry.is_hold(), Grounds::Stale),
            }
        }
        Occasion::Restore(_) | Occasion::Look => None,
    }
}

impl Judged {
    /// Whether it is a lease on which a runtime's list may decide: nothing shows it dead or alive.
    pub fn is_unproven(&self) -> bool {
        let is_undecided = matches!(
            self.verdict,
            Verdict::TakenOver | Verdict::NoSandbox | Verdict::CannotTell(..) | Verdict::Spared(..)
        );
        is_undecided && self.entry.is_owned_lease() && self.entry.seen().is_none()
    }

    /// For a lease of host-local's, an address that is up is the only sign of life.
    pub(super) fn may_be_live_unseen(&self, survey: Option<&Survey>) -> bool {
        let is_partial = |survey: &Survey| survey.had_fault || survey.closed_namespaces() > 0;
        self.verdict == Verdict::TakenOver && survey.is_none_or(is_partial)
    }

    /// Whether its pod would look no different to this caller if it were running.
    fn is_out_of_sight(&self, survey: Option<&Survey>) -> bool {
        use Why::{Failed, Hidden, Links, OtherDirectory, Processes};
        match self.verdict {
            Verdict::CannotTell(_, Failed(_) | Hidden | Links | OtherDirectory | Processes) => true,
            Verdict::TakenOver if survey.is_some_and(|survey| !survey.saw_all_links) => true,
            _ => self.may_be_live_unseen(survey),
        }
    }
}

/// The attachment's own entry, or else one that names its container alone.
pub fn attachment_of<'a>(entries: &'a Entries, owner: &AttachmentId) -> Option<&'a Attachment> {
    let all = entries.values().filter_map(Entry::attachment);
    let own = all.filter(|it| it.id.is_owner_for(owner));
    own.min_by_key(|it| it.id.ifname.is_none())
}

/// What a DEL removes when it has only the lease files to go by.
pub fn leases_of(files: BTreeMap<IpAddr, File>, owner: &AttachmentId) -> Vec<IpAddr> {
    let is_own = |file: &File| matches!(file, File::Lease(named, _) if named.is_owner_for(owner));
    let own = files.into_iter().filter(|(_, file)| is_own(file));
    own.map(|(address, _)| address).collect()
}

pub fn del(draft: &mut Draft<'_>, owner: &AttachmentId) -> Answer {
    let own = attachment_of(&draft.ledger.entries, owner);
    for (&address, entry) in &draft.ledger.entries {
        // The runtime tries again only after an error. A denial would never pass, and a file that
        // is not known to be this pod's must not keep it from ending.
        if let Entry::Obstacle(Obstacle::UnreadableFile(error, Some(noted))) = entry
            && noted.is_owner_for(owner)
            && !error.is_denial()
        {
            return Answer::Objected(Objection::Unreadable(address, *error));
        }
    }
    if let Some(&address) = own.and_then(|own| own.addresses.first()) {
        free_if_allowed(draft, address);
    }
    Answer::Done
}

pub fn collect_garbage(draft: &mut Draft<'_>) -> Answer {
    if draft.survey().is_none() {
        return Need::Survey.into();
    }
    if let Occasion::GcCommand(Some(Keep { force: false, .. })) | Occasion::Agent(_) =
        draft.occasion
    {
        let is_at_risk = |(&address, judged): (_, &Judged)| {
            judged.may_be_live_unseen(draft.survey()) && grounds(draft, address).is_some()
        };
        if draft.observation.caller.may_share_filesystem {
            return Answer::Objected(Objection::SharedFilesystem);
        } else if draft.entries.iter().any(is_at_risk) {
            return Answer::Objected(Objection::MayBeLive);
        }
    }
    if let Occasion::GcCommand(Some(keep @ Keep { force: false, .. })) = draft.occasion {
        let entries = draft.entries.values();
        let live = entries.filter(|it| it.verdict.state() == State::Live);
        if misses_every(keep.list, live.filter_map(|it| it.entry.owner())) {
            return Answer::Objected(Objection::OtherIds);
        }
    }
    all_allowed(draft)
}

pub fn all_allowed(draft: &mut Draft<'_>) -> Answer {
    let addresses = Vec::from_iter(draft.entries.keys().copied());
    let waiting = addresses
        .into_iter()
        .filter_map(|it| free_if_allowed(draft, it));
    let mut waiting = Vec::from_iter(waiting);
    waiting.sort();
    waiting.dedup();
    if waiting.is_empty() {
        Answer::Done
    } else {
        Need::RemovePorts(waiting).into()
    }
}

pub fn release(draft: &mut Draft<'_>, address: IpAddr, force: bool) -> Answer {
    let judged = draft.entries.get(&address);
    let Some(judged) = judged.filter(|_| draft.is_unchanged(address)) else {
        return Answer::Objected(Objection::Changed);
    };
    let is_live = judged.verdict.state() == State::Live;
    let was_live = judged.entry.seen().is_some() && judged.verdict.state() == State::Unknown;
    Answer::Objected(match judged.entry {
        Entry::Obstacle(_) => Objection::Obstacle,
        _ if judged.entry.is_unleased() && is_live => Objection::Unleased,
        _ if !force && (is_live || was_live) => Objection::Live,
        _ if !force && judged.is_out_of_sight(draft.survey()) => Objection::MayBeLive,
        _ => {
            free_if_allowed(draft, address);
            return Answer::Done;
        }
    })
}

fn free_if_allowed(draft: &mut Draft<'_>, address: IpAddr) -> Option<AttachmentId> {
    free(draft, address, grounds(draft, address)?)
}

/// Frees the entry at `address` with all that goes with it, unless its leftovers would harm
/// the next pod. Gives its attachment if this caller can see to those, and should ask again.
pub fn free(draft: &mut Draft<'_>, address: IpAddr, grounds: Grounds) -> Option<AttachmentId> {
    let Judged { entry, verdict, .. } = draft.entries.get(&address)?.clone();
    let attachment = entry.attachment();
    if let Some(attachment) =
        attachment.filter(|_| !matches!(grounds, Grounds::Del | Grounds::Ended))
    {
        match leftovers::of(draft, attachment) {
            Leftovers::None => {}
            Leftovers::Waiting => return Some(attachment.id.clone()),
            Leftovers::Stuck(hindrance) => {
                leftovers::mark_dead(draft, attachment, grounds);
                draft.kept.insert(attachment.id.clone(), hindrance);
                return None;
            }
        }
        let cached = draft.observation.cache.get(&attachment.id);
        // A pod that runs on keeps its address as a hold, and its DEL will not be late.
        if cached.is_some_and(|cached| cached.late_del != LateDel::Harmless)
            && verdict.state() != State::Live
        {
            draft.results_to_remove.push(attachment.id.clone());
        }
    }
    let mut addresses = attachment.map_or(vec![address], |it| it.addresses.clone());
    match grounds {
        Grounds::Needed => addresses = vec![address],
        Grounds::Del | Grounds::Ended | Grounds::Operator => {}
        _ if entry.is_hold() => addresses.retain(|&it| draft.file_of(it).is_none()),
        _ => {}
    }
    let (removed, mut writes) = draft.remove(&addresses);
    writes.extend(sticky::on_free(draft, attachment, &addresses));
    // A missing lease file is no evidence that the pod is gone, and so returns no claim.
    if !matches!(grounds, Grounds::Unused | Grounds::Needed)
        && let Some(attachment) = attachment
        && let Some(nonce) = attachment.nonce()
    {
        writes.push(Write::Tombstone(attachment.id.clone(), nonce));
    }
    let is_on_word =
        matches!(grounds, Grounds::Unlisted | Grounds::Operator) || verdict == Verdict::MarkedDead;
    if is_on_word || attachment.is_some_and(|it| it.origin.is_some()) {
        // The address may be in use where this caller has not looked, or cannot.
        writes.extend(addresses.iter().copied().map(Write::AskForSurvey));
    }
    let cause = cause(grounds, &verdict).filter(|_| !entry.is_hold());
    let action = cause.map_or(Action::Release, |_| Action::Reclaim);
    let reason = reason(draft.occasion, grounds, &verdict);
    let event = Some(Event {
        cause,
        ..draft.event(&entry, action, &addresses, &reason)
    });
    draft.changes.push(Change { writes, event });
    if grounds != Grounds::Unused {
        draft.freed.extend(removed);
    }
    None
}

fn cause(grounds: Grounds, verdict: &Verdict) -> Option<ReclaimCause> {
    Some(match (grounds, verdict) {
        (Grounds::Stale, Verdict::EarlierBoot) => ReclaimCause::Reboot,
        (Grounds::Stale, Verdict::Absent(_)) => ReclaimCause::NamespaceGone,
        (Grounds::Stale, Verdict::NoOwner) => ReclaimCause::NoOwner,
        (Grounds::Stale | Grounds::Unlisted, _) => ReclaimCause::Unlisted,
        _ => return None,
    })
}

/// For the history.
fn reason(occasion: Occasion<'_>, grounds: Grounds, verdict: &Verdict) -> String {
    match (grounds, occasion) {
        (Grounds::Del, _) => "DEL".to_owned(),
        (Grounds::Ended, _) => "its ADD failed, or has had its DEL".to_owned(),
        (Grounds::Stale, Occasion::Gc(_)) => format!("GC: {verdict}"),
        (Grounds::Stale, Occasion::GcCommand(_)) => format!("podlease gc: {verdict}"),
        (Grounds::Stale, Occasion::Agent(_) | Occasion::Return(_)) => {
            format!("podlease-agent: {verdict}")
        }
        (Grounds::Stale | Grounds::Unused, _) => verdict.to_string(),
        (Grounds::Needed, _) => {
            format!("its lease file was removed and the address is needed; {verdict}")
        }
        (Grounds::Unlisted, Occasion::Gc(_)) => "GC: the runtime does not list it".to_owned(),
        (Grounds::Unlisted, Occasion::Agent(_)) => {
            "podlease-agent: the runtime does not list its sandbox".to_owned()
        }
        (Grounds::Unlisted, _) => "podlease gc --keep: its sandbox is not listed".to_owned(),
        (Grounds::Operator, Occasion::Release { force: true, .. }) => {
            "podlease release --force".to_owned()
        }
        (Grounds::Operator, _) => "podlease release".to_owned(),
    }
}
