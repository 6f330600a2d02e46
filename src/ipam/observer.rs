//! Gathering an [`Observation`]. All of it may wait for the outside world, so none of it is done
//! under a store's lock.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cni::{Code, Error};
use crate::config::Location;
use crate::facts::{Attachment, Ledger, Neighbour, Observation, OsError, Survey};
use crate::node::{self, Lookout, Watchdog};
use crate::store::DirectoryId;
use crate::{runtime, store};

/// One network to look into, and where to put what is seen.
pub struct Subject<'a> {
    pub location: &'a Location,
    pub ledger: &'a Ledger,
    pub observation: &'a mut Observation,
}

#[derive(Default)]
pub struct Observer {
    watchdog: Watchdog,
}

impl Observer {
    /// Looks at the path of each sandbox in the ledgers.
    pub fn paths(&mut self, subjects: &mut [Subject<'_>]) {
        for subject in subjects.iter_mut() {
            *subject.observation = Observation {
                caller: subject.observation.caller.clone(),
                before: Some(subject.ledger.clone()),
                surveys_made: subject.observation.surveys_made,
                ..Observation::default()
            };
        }
        self.new_paths(subjects);
    }

    /// Looks at those of the paths that have not been looked at.
    pub fn new_paths(&mut self, subjects: &mut [Subject<'_>]) {
        let mut all = Lookout::new();
        for subject in subjects.iter() {
            for (path, noted) in lookout(subject) {
                all.entry(path).or_default().extend(noted);
            }
        }
        let found = node::look_at_paths(&mut self.watchdog, &all);
        for subject in subjects {
            let own = lookout(subject)
                .into_keys()
                .filter_map(|path| found.get_key_value(path));
            let own = Vec::from_iter(own.map(|(path, found)| (path.clone(), found.clone())));
            subject.observation.paths.extend(own);
        }
    }

    /// Lists the addresses on the node, in the ledger's sandboxes and at `netns`.
    pub fn addresses(&mut self, subject: Subject<'_>, netns: Option<&str>) -> Result<(), Error> {
        let subjects = &mut [subject];
        self.paths(subjects);
        self.take(subjects, netns, node::survey_only)
    }

    /// One survey for all of `subjects`, with all else that the rules can use.
    pub fn survey(
        &mut self,
        subjects: &mut [Subject<'_>],
        netns: Option<&str>,
    ) -> Result<(), Error> {
        self.paths(subjects);
        self.cache(subjects);
        self.new_paths(subjects);
        subjects.iter_mut().for_each(|it| {
            it.observation.surveys_made = it.observation.surveys_made.saturating_add(1)
        });
        self.take(subjects, netns, node::survey)
    }

    fn take(
        &mut self,
        subjects: &mut [Subject<'_>],
        netns: Option<&str>,
        survey: fn(&mut Watchdog, &[&str]) -> Result<Survey, OsError>,
    ) -> Result<(), Error> {
        let paths = subjects.iter().flat_map(|it| it.observation.paths.keys());
        let named = Vec::from_iter(paths.map(String::as_str).chain(netns));
        let survey = Arc::new(survey(&mut self.watchdog, &named).map_err(|error| {
            let msg = format!("cannot survey the addresses in use: {error}");
            Error::new(Code::TryAgainLater, msg)
        })?);
        for subject in subjects.iter_mut() {
            subject.observation.survey = Some(survey.clone());
        }
        self.neighbours(subjects);
        Ok(())
    }

    /// Asks the runtime's cache about the attachments that are not plainly running.
    fn cache(&mut self, subjects: &mut [Subject<'_>]) {
        let mut wanted = Vec::new();
        for (index, subject) in subjects.iter().enumerate() {
            let (location, ledger, observation) =
                (subject.location, subject.ledger, &*subject.observation);
            let is_open = |it: &&Attachment| {
                let is_running = it
                    .sandbox
                    .as_ref()
                    .is_some_and(|it| observation.is_at_its_path(it));
                !is_running && !observation.caller.is_after(it.boot.as_ref())
            };
            let open = ledger.each_attachment().filter(is_open);
            wanted.extend(open.map(|it| (index, (location.network.as_str(), &it.id))));
        }
        let (indices, wanted): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        let found = runtime::look_up(&mut self.watchdog, &wanted);
        for ((index, (_, owner)), cached) in indices.into_iter().zip(wanted).zip(found) {
            if cached != Default::default() {
                subjects[index]
                    .observation
                    .cache
                    .insert(owner.clone(), cached);
            }
        }
    }

    /// Lists the other networks in each `dataDir`, any of which may be a mount that hangs.
    fn neighbours(&mut self, subjects: &mut [Subject<'_>]) {
        let mut by_data_dir: BTreeMap<&Path, Vec<&mut Subject<'_>>> = BTreeMap::new();
        for subject in subjects {
            by_data_dir
                .entry(&subject.location.data_dir)
                .or_default()
                .push(subject);
        }
        for (data_dir, subjects) in by_data_dir {
            let own_id =
                |it: &Subject<'_>| store::directory_id(&store::lease_dir(it.location)).ok();
            let own: Vec<_> = subjects.iter().map(|it| own_id(it)).collect();
            let mut names = store::names_in(data_dir).unwrap_or_default();
            // A network needs no listing of its own leases, of which there may be many.
            names.retain(|name| subjects.iter().any(|it| it.location.network != *name));
            let dirs: Vec<PathBuf> = names.iter().map(|name| data_dir.join(name)).collect();
            let paths: Vec<_> = dirs.iter().map(PathBuf::as_path).collect();
            let listed = self.watchdog.each(&paths, |index| {
                let id = store::directory_id(paths[index])?;
                Ok::<(DirectoryId, BTreeSet<_>), _>((id, store::leases_in(paths[index])?))
            });
            let neighbour = |(name, listed): (String, Result<_, _>)| {
                let (id, leases) = listed.ok()?;
                Some((id, Arc::new(Neighbour { name, leases })))
            };
            let all: Vec<_> = names
                .into_iter()
                .zip(listed)
                .filter_map(neighbour)
                .collect();
            for (subject, own) in subjects.into_iter().zip(own) {
                let others = all.iter().filter(|(id, _)| Some(*id) != own);
                subject.observation.neighbours = others.map(|(_, it)| it.clone()).collect();
            }
        }
    }
}

/// The paths that the subject's notes of this boot and its cache name, less those looked at already.
fn lookout<'s>(subject: &'s Subject<'_>) -> Lookout<'s> {
    let Observation {
        caller,
        paths,
        cache,
        ..
    } = &*subject.observation;
    let attachments = subject
        .ledger
        .each_attachment()
        .map(|it| (&it.boot, &it.sandbox));
    let holds = subject.ledger.entries.values().filter(|it| it.is_hold());
    let seen = holds
        .filter_map(|it| it.seen())
        .map(|it| (&it.boot, &it.sandbox));
    let current = attachments
        .chain(seen)
        .filter(|(boot, _)| !caller.is_after(boot.as_ref()));

    let mut lookout = Lookout::new();
    for sandbox in current.filter_map(|(_, sandbox)| sandbox.as_ref()) {
        lookout.entry(&sandbox.path).or_default().push(sandbox);
    }
    for path in cache.values().filter_map(|it| it.netns.as_deref()) {
        lookout.entry(path).or_default();
    }
    lookout.retain(|path, _| !paths.contains_key(*path));
    lookout
}
