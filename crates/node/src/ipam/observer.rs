//! Gathering an [`Observation`]. All of it may wait for the outside world, so none of it is done
//! under a store's lock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::neighbours;
use crate::cni::{AttachmentId, Code, Error};
use crate::config::Location;
use crate::facts::{Attachment, Cached, Ledger, Observation, OsError, Survey, Unread};
use crate::kernel::{self, NotedPaths, Watchdog};
use crate::pool::Pool;
use crate::{rules, runtime};

/// A command would report a pod that has just died, so it always waits. ADD waits only to refuse.
const LINGERING: Duration = Duration::from_millis(400);
/// For reading the runtime's cache. A call then asks for the few files that it still needs.
const CACHE_PATIENCE_OF_CALL: Duration = Duration::from_secs(1);
/// What is left by then waits for the next command, or the agent's next look.
const CACHE_PATIENCE_OF_COMMAND: Duration = Duration::from_secs(15);

/// One network to look into, and where to put what is seen.
pub struct Target<'a> {
    pub location: &'a Location,
    /// `None` if the caller does not know it yet.
    pub pool: Option<&'a Pool>,
    pub ledger: &'a Ledger,
    pub observation: &'a mut Observation,
}

#[derive(Default)]
pub struct Observer {
    pub watchdog: Watchdog,
}

impl Observer {
    /// Looks at the path of each sandbox in the ledgers.
    pub fn paths(&mut self, targets: &mut [Target<'_>]) {
        for target in targets.iter_mut() {
            *target.observation = Observation {
                caller: target.observation.caller.clone(),
                before: Some(target.ledger.clone()),
                surveys_made: target.observation.surveys_made,
                ..Observation::default()
            };
        }
        self.new_paths(targets);
    }

    /// Looks at those of the paths that have not been looked at.
    pub fn new_paths(&mut self, targets: &mut [Target<'_>]) {
        let noted = Vec::from_iter(targets.iter().map(noted_paths));
        let all = noted.iter().cloned().reduce(|mut all, more| {
            for (path, sandboxes) in more {
                all.entry(path).or_default().extend(sandboxes);
            }
            all
        });
        let found = kernel::look_at_paths(&mut self.watchdog, &all.unwrap_or_default());
        let share = |noted: NotedPaths<'_>| {
            let own = noted.keys().filter_map(|&path| found.get_key_value(path));
            BTreeMap::from_iter(own.map(|(path, found)| (path.clone(), found.clone())))
        };
        let shares = Vec::from_iter(noted.into_iter().map(share));
        for (target, mut share) in targets.iter_mut().zip(shares) {
            target.observation.paths.append(&mut share);
        }
    }

    /// Lists the addresses on the node, in the ledger's sandboxes and at `netns`.
    pub fn addresses(&mut self, target: Target<'_>, netns: Option<&str>) -> Result<(), Error> {
        let targets = &mut [target];
        self.paths(targets);
        self.take(targets, netns, kernel::survey_only)
    }

    /// One survey for all of `targets`, with all else that the rules can use.
    pub fn survey(&mut self, targets: &mut [Target<'_>], netns: Option<&str>) -> Result<(), Error> {
        self.paths(targets);
        self.cache(targets);
        self.new_paths(targets);
        targets.iter_mut().for_each(|it| {
            it.observation.surveys_made = it.observation.surveys_made.saturating_add(1)
        });
        self.take(targets, netns, kernel::survey)
    }

    fn take(
        &mut self,
        targets: &mut [Target<'_>],
        netns: Option<&str>,
        survey: fn(&mut Watchdog, &[&str]) -> Result<Survey, OsError>,
    ) -> Result<(), Error> {
        let paths = targets.iter().flat_map(|it| it.observation.paths.keys());
        let named = Vec::from_iter(paths.map(String::as_str).chain(netns));
        let mut survey = survey(&mut self.watchdog, &named).map_err(|error| {
            let msg = format!("cannot survey the addresses in use: {error}");
            Error::new(Code::TryAgainLater, msg)
        })?;
        if targets.iter().any(|it| !it.observation.caller.is_runtime) {
            kernel::drop_lingering(&mut survey, LINGERING);
        }
        let survey = Arc::new(survey);
        for target in targets.iter_mut() {
            target.observation.survey = Some(survey.clone());
        }
        neighbours::list(&mut self.watchdog, targets);
        Ok(())
    }

    /// Asks the runtime's cache about the attachments that this caller might free.
    fn cache(&mut self, targets: &mut [Target<'_>]) {
        let mut wanted = Vec::new();
        for (index, target) in targets.iter().enumerate() {
            let (ledger, observation) = (target.ledger, &*target.observation);
            let attachments = ledger.each_attachment();
            let attachments =
                attachments.filter(|attachment| rules::needs_cache(attachment, observation));
            wanted.extend(attachments.map(|it| (index, it)));
        }
        // The runtime's own call sees the runtime's cache, whatever has become of that.
        let expects = |target: &Target<'_>| {
            let caller = &target.observation.caller;
            caller.expects_cache && !caller.is_runtime
        };
        if targets.iter().any(expects) && runtime::sees_no_cache(&mut self.watchdog) {
            let why = Unread::Failed("the runtime's cache cannot be seen from here".to_owned());
            for (index, attachment) in wanted {
                if expects(&targets[index]) {
                    let cache = &mut targets[index].observation.cache;
                    cache.insert(attachment.id.clone(), why.clone().into());
                }
            }
            return;
        }
        self.look_up(targets, &wanted);
    }

    /// Reads what the cache says of attachments that were postponed.
    pub fn postponed(&mut self, target: Target<'_>, owners: &[AttachmentId]) {
        for owner in owners {
            target.observation.cache.remove(owner);
        }
        let owners = BTreeSet::from_iter(owners);
        let attachments = target.ledger.each_attachment();
        let wanted = attachments.filter(|attachment| owners.contains(&attachment.id));
        let wanted = Vec::from_iter(wanted.map(|attachment| (0, attachment)));
        let targets = &mut [target];
        self.look_up(targets, &wanted);
        self.new_paths(targets);
    }

    /// Each of `wanted` comes with the index of its target.
    fn look_up<'a>(&mut self, targets: &mut [Target<'_>], wanted: &[(usize, &'a Attachment)]) {
        let key = |&(index, attachment): &(usize, &'a Attachment)| {
            (targets[index].location.network.as_str(), &attachment.id)
        };
        let keys = Vec::from_iter(wanted.iter().map(key));
        let patience = match targets
            .iter()
            .any(|target| target.observation.caller.is_runtime)
        {
            true => CACHE_PATIENCE_OF_CALL,
            false => CACHE_PATIENCE_OF_COMMAND,
        };
        runtime::look_up(&mut self.watchdog, &keys, patience, |index, found| {
            let (target, attachment) = wanted[index];
            let (cache, news) = (
                &mut targets[target].observation.cache,
                found.beyond(attachment),
            );
            if news != Cached::default() {
                runtime::merge(cache.entry(attachment.id.clone()).or_default(), news);
            }
        });
    }
}

/// The paths that the target's notes of this boot and its cache name, less those looked at already.
fn noted_paths<'s>(target: &'s Target<'_>) -> NotedPaths<'s> {
    let Observation {
        caller,
        paths,
        cache,
        ..
    } = &*target.observation;
    let attachments = target
        .ledger
        .each_attachment()
        .map(|it| (&it.boot, it.sandbox.as_deref()));
    let holds = target.ledger.entries.values().filter(|it| it.is_hold());
    let seen = holds
        .filter_map(|it| it.seen())
        .map(|it| (&it.boot, it.sandbox.as_ref()));
    let current = attachments
        .chain(seen)
        .filter(|(boot, _)| !caller.is_after(boot.as_ref()));

    let mut noted_paths = NotedPaths::new();
    for sandbox in current.filter_map(|(_, sandbox)| sandbox) {
        noted_paths.entry(&sandbox.path).or_default().push(sandbox);
    }
    for path in cache.values().filter_map(|it| it.netns.as_deref()) {
        noted_paths.entry(path).or_default();
    }
    noted_paths.retain(|path, _| !paths.contains_key(*path));
    noted_paths
}
