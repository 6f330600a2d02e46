//! A plan in the making: the judged ledger, and the writes that each edit of it takes.
//!
//! Lease files change first and notes follow, so that `reconcile` can mend what a kill leaves.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use super::verdict::Judge;
use super::{Answer, Change, Hindrance, Judged, Need, Occasion, Plan, Terms, Uses, Write, shares};
use crate::cni::AttachmentId;
use crate::facts::{Action, Attachment, Entry, Event, FileId, Ledger, Name, Observation, Survey};

#[derive(Clone)]
pub struct Draft<'a> {
    pub ledger: &'a Ledger,
    pub observation: &'a Observation,
    pub terms: Terms<'a>,
    pub occasion: Occasion<'a>,
    pub uses: Uses<'a>,
    pub entries: BTreeMap<IpAddr, Judged>,
    pub attachments: usize,
    pub cursors: Vec<(usize, IpAddr)>,
    pub changes: Vec<Change>,
    pub freed: BTreeMap<IpAddr, Judged>,
    pub kept: BTreeMap<AttachmentId, Hindrance>,
    pub results_to_remove: Vec<AttachmentId>,
}

impl<'a> Draft<'a> {
    pub fn of(
        ledger: &'a Ledger,
        observation: &'a Observation,
        terms: Terms<'a>,
        occasion: Occasion<'a>,
    ) -> Self {
        let uses = Uses::of(ledger, observation, terms.pool);
        let judge = Judge {
            observation,
            uses: &uses,
            reclaim: terms.reclaim,
        };
        // An attachment's leases share one verdict, and so do its holds.
        let mut verdicts = BTreeMap::new();
        let judged = |(&address, entry): (&IpAddr, &Entry)| {
            let first = entry.attachment().and_then(|it| it.addresses.first());
            let verdict = match entry.attachment().is_some_and(|it| it.addresses.len() > 1) {
                true => (verdicts.entry((first.copied(), entry.is_hold())))
                    .or_insert_with(|| judge.verdict(address, entry))
                    .clone(),
                false => judge.verdict(address, entry),
            };
            let cached = entry.owner().and_then(|owner| observation.cache.get(owner));
            let judged = Judged {
                entry: entry.clone(),
                verdict,
                cached_pod: cached.and_then(|cached| cached.pod.clone()),
            };
            (address, judged)
        };
        let entries = ledger.entries.iter().map(judged).collect();
        Self {
            ledger,
            observation,
            terms,
            occasion,
            uses,
            entries,
            attachments: ledger.attachments,
            cursors: Vec::new(),
            changes: Vec::new(),
            freed: BTreeMap::new(),
            kept: BTreeMap::new(),
            results_to_remove: Vec::new(),
        }
    }

    /// The survey, if it was made for the whole ledger.
    pub fn survey(&self) -> Option<&'a Survey> {
        let before = self.observation.before.as_ref()?;
        let survey = self.observation.survey.as_deref();
        survey.filter(|_| before.is_whole() && self.ledger.is_whole())
    }

    /// Whether there is a survey, and no other program has changed the store since it began.
    pub fn survey_is_current(&self) -> bool {
        let generation = self.observation.before.as_ref().map(|it| it.generation);
        self.survey().is_some() && generation == Some(self.ledger.generation)
    }

    /// Whether `address` has had this entry, or none, since the looking began.
    pub fn is_unchanged(&self, address: IpAddr) -> bool {
        let before = self.observation.before.as_ref();
        before.is_some_and(|it| it.entries.get(&address) == self.ledger.entries.get(&address))
    }

    pub fn file_of(&self, address: IpAddr) -> Option<FileId> {
        self.entries.get(&address)?.entry.file()
    }

    pub fn event(&self, of: &Entry, action: Action, addresses: &[IpAddr], reason: &str) -> Event {
        let mut event = of.event(self.observation.caller.now, action, addresses, reason);
        event.pod = (of.attachment()).and_then(|own| self.observation.pod_of(own).cloned());
        event
    }

    /// Puts `attachment` in the place of its earlier self. Gives the writes that note it.
    pub fn save(&mut self, mut attachment: Attachment) -> Vec<Write> {
        if attachment
            .addresses
            .iter()
            .all(|&it| self.file_of(it).is_some())
        {
            attachment.seen = None;
        }
        let attachment = Arc::new(attachment);
        for address in &attachment.addresses {
            if let Some(Judged { entry, .. }) = self.entries.get_mut(address) {
                *entry = Entry::of(attachment.clone(), entry.file());
            }
        }
        Write::saving(attachment.record(|address| self.file_of(address)))
    }

    /// Removes `addresses`, which have one holder. Gives their entries, and the writes.
    pub fn remove(&mut self, addresses: &[IpAddr]) -> (Vec<(IpAddr, Judged)>, Vec<Write>) {
        let removed = addresses
            .iter()
            .filter_map(|it| self.entries.remove_entry(it));
        let removed: Vec<_> = removed.collect();
        let files = removed.iter().filter(|(_, it)| it.entry.file().is_some());
        let mut writes: Vec<_> = files.map(|&(it, _)| Write::RemoveLease(it)).collect();
        if let Some(earlier) = removed.first().and_then(|(_, it)| it.entry.attachment()) {
            let mut rest = earlier.clone();
            rest.addresses.retain(|it| self.entries.contains_key(it));
            if rest.addresses.is_empty() {
                self.attachments = self.attachments.saturating_sub(1);
                writes.push(Write::RemoveNote(Name::of(&rest.id)));
            } else {
                writes.extend(self.save(rest));
            }
        }
        writes.extend(
            addresses
                .iter()
                .map(|&it| Write::RemoveNote(Name::Address(it))),
        );
        (removed, writes)
    }

    pub fn into_plan(mut self, answer: Answer) -> Plan {
        let is_final = !matches!(answer, Answer::Need(_));
        if !is_final {
            (self.changes, self.cursors) = Default::default();
        }
        let is_leased_last = |&address: &IpAddr| {
            !self.entries.contains_key(&address) && self.uses.counting(address).next().is_none()
        };
        Plan {
            // The next ADD must read the whole ledger too, or it would miss the leases that have moved.
            settles_survey: is_final
                && shares::moved(&self).is_empty()
                && self.survey_is_current()
                && self
                    .survey()
                    .is_some_and(|survey| !survey.was_covered && !survey.had_fault),
            leased_last: self.uses.addresses().filter(is_leased_last).collect(),
            answer,
            cursors: self.cursors,
            changes: self.changes,
            attachments: self.attachments,
            left: self.entries,
            freed: self.freed,
            kept: self.kept,
        }
    }
}

impl From<Need> for Answer {
    fn from(need: Need) -> Self {
        Self::Need(need)
    }
}
