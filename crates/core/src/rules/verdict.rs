//! Live, stale or unknown. Only proof makes an entry stale, and the clock is never proof.

use std::net::IpAddr;

use serde::Serialize;

use super::presence::{Presence, Why, namespaces_like, nothing_keeps, presence, sees_as_much_as};
use super::{Reclaim, Uses};
use crate::facts::{
    Attachment, Entry, Observation, Obstacle, Origin, OsError, Place, Recorder, Sandbox, Seen,
    Survey,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Live,
    Stale,
    Unknown,
}

/// A state with its reason. A string is the path of a sandbox.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Present(String),
    InUse(IpAddr, Place),

    EarlierBoot,
    Absent(String),
    NoOwner,
    MarkedDead,
    /// A hold that nothing uses.
    Unused,

    /// A survey might show it to be stale. There was none, or the entry has changed since.
    NotSurveyed,
    TakenOver,
    NoSandbox,
    CannotTell(String, Why),
    /// A hold whose address may be up where this caller cannot look.
    MayBeInUse,
    /// A hold that this caller could not have seen to be live. It goes to an ADD that needs it, so
    /// that `rm` frees a lease as it does with host-local.
    Doubtful,
    NotAFile,
    Unreadable(OsError),
    /// It would be stale, but for `reclaim` or, with `None`, for a shared filesystem.
    Spared(Box<Verdict>, Option<Reclaim>),
}

impl Verdict {
    pub fn state(&self) -> State {
        match self {
            Self::Present(_) | Self::InUse(..) => State::Live,
            Self::EarlierBoot | Self::Absent(_) | Self::NoOwner => State::Stale,
            Self::MarkedDead | Self::Unused => State::Stale,
            _ => State::Unknown,
        }
    }
}

pub struct Judge<'a> {
    pub observation: &'a Observation,
    pub uses: &'a Uses<'a>,
    pub reclaim: Reclaim,
}

impl Judge<'_> {
    pub fn verdict(&self, address: IpAddr, entry: &Entry) -> Verdict {
        let before = self.observation.before.as_ref();
        let is_unchanged = before.and_then(|it| it.entries.get(&address)) == Some(entry);
        let survey = self.observation.survey.as_deref().filter(|_| is_unchanged);
        let attachment = entry.attachment();
        let current = attachment.filter(|it| !self.observation.caller.is_after(it.boot.as_ref()));
        let sandbox = current.and_then(|it| it.sandbox.as_deref());
        let presence = sandbox.map(|it| (it, presence(it, self.observation, survey)));

        if let Some((_, Presence::Present(path))) = presence {
            return Verdict::Present(path);
        }
        let addresses = attachment.map_or(std::slice::from_ref(&address), |it| &it.addresses);
        let in_use = addresses.iter().find_map(|&address| {
            let first = self.uses.counting(address).next()?;
            Some(Verdict::InUse(address, first.place.clone()))
        });
        if let Some(live) = in_use.or_else(|| self.by_cache(current?)) {
            return live;
        }
        if let Some(error) = attachment.and_then(|it| it.unreadable) {
            return Verdict::Unreadable(error);
        }
        let verdict = match entry {
            Entry::Obstacle(Obstacle::NotAFile) => Verdict::NotAFile,
            Entry::Obstacle(
                Obstacle::UnreadableFile(error, _) | Obstacle::UnreadableNote(error),
            ) => Verdict::Unreadable(*error),
            Entry::Lease(_) => self.spare(of_lease(attachment, current.is_some(), presence)),
            Entry::Hold(_) => match survey {
                Some(survey) => self.of_hold(entry, current, presence, survey),
                None => Verdict::NotSurveyed,
            },
        };
        let is_marked_dead = attachment.is_some_and(|it| it.is_marked_dead);
        match verdict.state() {
            State::Unknown if !is_marked_dead => verdict,
            _ if survey.is_none() => Verdict::NotSurveyed,
            State::Unknown => Verdict::MarkedDead,
            _ => verdict,
        }
    }

    /// The runtime's cache names the sandbox of a lease that host-local wrote, or whose ADD saw none.
    fn by_cache(&self, attachment: &Attachment) -> Option<Verdict> {
        let path = self.observation.cache.get(&attachment.id)?.netns.as_ref()?;
        let found = self.observation.paths.get(path)?.as_ref().ok()?;
        let is_live = !attachment.has_own_sandbox() && !found.namespaces.is_empty();
        is_live.then(|| Verdict::Present(path.clone()))
    }

    fn spare(&self, verdict: Verdict) -> Verdict {
        let but = match self.reclaim {
            _ if verdict.state() != State::Stale => return verdict,
            _ if self.observation.caller.may_share_filesystem => None,
            Reclaim::Never => Some(Reclaim::Never),
            Reclaim::Reboot if matches!(verdict, Verdict::Absent(_)) => Some(Reclaim::Reboot),
            Reclaim::Auto | Reclaim::Reboot => return verdict,
        };
        Verdict::Spared(verdict.into(), but)
    }

    /// `current` is the hold's attachment, if it has one of this boot.
    fn of_hold(
        &self,
        hold: &Entry,
        current: Option<&Attachment>,
        presence: Option<(&Sandbox, Presence)>,
        survey: &Survey,
    ) -> Verdict {
        let caller = &self.observation.caller;
        let seen = hold.seen().filter(|it| !caller.is_after(it.boot.as_ref()));
        if caller.may_share_filesystem && seen != hold.seen() {
            // What looks like an earlier boot may be another host's.
            return Verdict::Doubtful;
        }
        let may_be_unseen = match presence {
            Some((sandbox, Presence::CannotTell(why)))
                if seen.is_none() && is_out_of_reach(sandbox, why, survey) =>
            {
                return Verdict::Doubtful;
            }
            Some((_, Presence::CannotTell(Why::NoLastingName))) => true,
            Some((sandbox, Presence::CannotTell(why))) => {
                return Verdict::CannotTell(sandbox.path.clone(), why);
            }
            Some(_) => false,
            // Our own ADD would have noted a sandbox, had it seen one. If it could not, the
            // address is the only sign of life, and a look for that must not have failed.
            None => current.is_some_and(|attachment| {
                attachment.origin == Some(Origin::TakenOver)
                    || survey.had_fault && !survey.is_complete()
            }),
        };
        let is_unused = match seen.filter(|seen| seen.place.is_some()) {
            Some(seen) => self.has_left(seen, survey),
            None => !may_be_unseen || survey.is_complete() && survey.hidden.is_empty(),
        };
        if is_unused {
            Verdict::Unused
        } else {
            Verdict::MayBeInUse
        }
    }

    /// Whether the survey would have found the address, were it still where it was seen.
    fn has_left(&self, seen: &Seen, survey: &Survey) -> bool {
        let could_look = match seen.sandbox.as_ref().filter(|it| it.can_show_death()) {
            Some(sandbox) => match presence(sandbox, self.observation, Some(survey)) {
                Presence::Present(_) => namespaces_like(sandbox, survey).next().is_some(),
                Presence::Absent => true,
                Presence::CannotTell(_) => false,
            },
            None if seen.recorder.is_some() => sees_as_much_as(seen.recorder, survey).is_ok(),
            // 0.1.0 went by the mount namespace.
            None => seen.mounts.is_none() || seen.mounts == survey.mounts,
        };
        let inode = seen.place.as_ref().and_then(Place::inode);
        could_look && survey.is_complete() && !inode.is_some_and(|it| survey.hidden.contains(&it))
    }
}

fn of_lease(
    attachment: Option<&Attachment>,
    is_of_this_boot: bool,
    presence: Option<(&Sandbox, Presence)>,
) -> Verdict {
    match (attachment, presence) {
        (None, _) => Verdict::NoOwner,
        _ if !is_of_this_boot => Verdict::EarlierBoot,
        (_, Some((_, Presence::CannotTell(Why::NotSurveyed)))) => Verdict::NotSurveyed,
        (_, Some((it, Presence::CannotTell(why)))) => Verdict::CannotTell(it.path.clone(), why),
        (_, Some((sandbox, _))) => Verdict::Absent(sandbox.path.clone()),
        (Some(it), None) if it.origin == Some(Origin::TakenOver) => Verdict::TakenOver,
        (Some(_), None) => Verdict::NoSandbox,
    }
}

/// Whether the caller cannot tell for where it runs, and for no error, denial or timeout.
fn is_out_of_reach(sandbox: &Sandbox, why: Why, survey: &Survey) -> bool {
    let sees_all = survey
        .recorder
        .is_some_and(|it| it.pids == Recorder::FIRST_PIDS);
    survey.is_complete()
        && match why {
            Why::OtherDirectory => true,
            Why::Processes => survey.recorder.is_some(),
            Why::OtherMounts => sees_all && nothing_keeps(sandbox, survey).is_ok(),
            _ => false,
        }
}
