//! The survey: every network namespace that can be found, with the addresses in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use serde::{Deserialize, Serialize};

use super::namespace::{OWN_NETWORK, OpenNamespace};
use super::netlink::{Listing, Socket};
use super::{Watchdog, caller, links, mounts, own_address, processes, sandbox};
use crate::facts::{Namespace, OsError, Survey};

/// Looks as far as privilege allows. `named` are the paths that notes and the call give.
/// Fails only for want of a resource, since trying again would then show more.
pub fn survey(watchdog: &mut Watchdog, named: &[&str]) -> Result<Survey, OsError> {
    let mut surveyor = Surveyor::new(watchdog);
    let mut paths: Vec<_> = named.iter().map(PathBuf::from).collect();
    for listed in mounts::usual_paths(surveyor.watchdog) {
        // A directory may hang for good, and the mount table names what is bound in it.
        let may_pass = |&error: &OsError| is_fault(error) && error != OsError::TIMEOUT;
        surveyor.survey.had_fault |= listed.as_ref().is_err_and(may_pass);
        paths.extend(possible(listed)?.into_iter().flatten().map(PathBuf::from));
    }
    let bound = possible(mounts::bound_namespaces())?;
    paths.extend(bound.iter().flatten().map(|(_, path)| path.clone()));
    let running = possible(processes::numbered_in(Path::new("/proc")))?;
    let far_ends =
        possible(Socket::open().and_then(|it| links::far_ends(&it, File::open(OWN_NETWORK)?)))?;

    // None of these takes a privilege, so another caller with the same view may well see them.
    let has_tables = bound.is_some() && running.is_some() && surveyor.survey.recorder.is_some();
    let has_links = far_ends.as_ref().is_some_and(|listing| listing.is_whole);
    let running = running.unwrap_or_default();
    surveyor.survey.had_fault |= !has_tables || !has_links;
    surveyor.survey.saw_all_processes =
        has_tables && (surveyor.denial_is_usual || !processes::lacks_first(&running));
    surveyor.survey.saw_all_links = has_links;
    surveyor.visit(&paths, &running)?;
    surveyor.follow_links(far_ends.map(|listing| listing.found).unwrap_or_default())?;
    surveyor.list_node()?;

    let mut survey = surveyor.survey;
    let mut hidden = bound.unwrap_or_default();
    hidden.retain(|(inode, _)| !surveyor.visited.contains(inode));
    survey.hidden = hidden.iter().map(|&(inode, _)| inode).collect();
    let is_covered = |path: &PathBuf| mounts::is_usual(path) && !surveyor.silent.contains_key(path);
    survey.was_covered = hidden.iter().any(|(_, path)| is_covered(path));
    // A silent path can hide only a namespace that is bound, and the mount table names those.
    let mut errors = hidden
        .iter()
        .filter_map(|(_, path)| surveyor.silent.get(path));
    survey.had_fault |= errors.any(|&error| is_fault(error));
    if surveyor.denial_is_usual {
        crate::rules::excuse_for_rootless(&mut survey);
    }
    Ok(survey)
}

/// Looks only at the node's own interfaces and into the namespaces at `named`.
pub fn survey_only(watchdog: &mut Watchdog, named: &[&str]) -> Result<Survey, OsError> {
    let mut surveyor = Surveyor::new(watchdog);
    surveyor.visit(&Vec::from_iter(named.iter().map(PathBuf::from)), &[])?;
    surveyor.list_node()?;
    Ok(surveyor.survey)
}

/// Leaves out the namespaces that only links led to, and that go within `patience`. One that has
/// just died lingers there for a moment.
pub fn drop_lingering(survey: &mut Survey, patience: Duration) {
    const RECHECK: Duration = Duration::from_millis(20);
    let is_nameless = |it: &Namespace| it.sandbox.is_none();
    let has_gone = |nsid| matches!(links::far_end(nsid, &[]), Ok(None));
    let deadline = Instant::now() + patience;
    while survey.namespaces.iter().any(is_nameless) && Instant::now() < deadline {
        thread::sleep(RECHECK);
        survey
            .namespaces
            .retain(|it| !(is_nameless(it) && it.nsid.is_some_and(has_gone)));
    }
}

/// Turns what is forbidden, unsupported or gone into `None`, and keeps passing faults as errors.
fn possible<T>(result: Result<T, impl Into<OsError>>) -> Result<Option<T>, OsError> {
    let result = result.map_err(Into::into);
    use Errno::{EAGAIN, EINTR, EIO, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC};
    match result.as_ref().map_err(|error| error.errno()) {
        Err(EAGAIN | EINTR | EIO | EMFILE | ENFILE | ENOBUFS | ENOMEM | ENOSPC) => result.map(Some),
        _ => Ok(result.ok()),
    }
}

/// Whether the same caller might get an answer another time. A denial would only be repeated.
fn is_fault(error: OsError) -> bool {
    use Errno::{ENOENT, ENOPROTOOPT, ENOTDIR};
    // The last is from a kernel that cannot list the far end of a link.
    !error.is_denial() && !matches!(error.errno(), ENOENT | ENOTDIR | ENOPROTOOPT)
}

/// A namespace that has been entered.
#[derive(Serialize, Deserialize)]
struct Entered {
    namespace: Namespace,
    /// Whether something in it may have been missed, for another cause than a denial.
    had_fault: bool,
}

struct Surveyor<'a> {
    watchdog: &'a mut Watchdog,
    survey: Survey,
    /// The inodes of the namespaces found so far.
    visited: BTreeSet<u64>,
    /// The paths that gave an error, or no answer.
    silent: BTreeMap<PathBuf, OsError>,
    denial_is_usual: bool,
}

impl<'a> Surveyor<'a> {
    fn new(watchdog: &'a mut Watchdog) -> Self {
        let recorder = caller::recorder();
        Self {
            watchdog,
            survey: Survey {
                recorder,
                mounts: caller::mount_namespace(Path::new("/")),
                ..Survey::default()
            },
            visited: recorder.iter().map(|it| it.network).collect(),
            silent: BTreeMap::new(),
            denial_is_usual: caller::is_in_user_namespace(),
        }
    }

    /// Enters the namespace at each of `paths`, and then those of `processes`.
    fn visit(&mut self, paths: &[PathBuf], processes: &[PathBuf]) -> Result<(), OsError> {
        let all: Vec<_> = paths
            .iter()
            .chain(processes)
            .map(PathBuf::as_path)
            .collect();
        let mut visited = self.visited.clone();
        let found = self.watchdog.each_in_two_parts(&all, |index, answered| {
            let (path, has_name) = (all[index], index < paths.len());
            let inodes = match has_name {
                true => vec![(path.to_owned(), fs::metadata(path)?.ino())],
                false => processes::namespaces_of(path)?,
            };
            let mut found = Vec::new();
            for (at, inode) in inodes {
                if !visited.contains(&inode) {
                    let entered =
                        processes::unless_ended(path, enter(&at, has_name, answered))?.flatten();
                    visited.extend(entered.as_ref().map(|_| inode));
                    found.extend(entered);
                }
            }
            Ok(found)
        });
        let mut denied = Vec::new();
        for (index, found) in found.into_iter().enumerate() {
            let is_process = index >= paths.len();
            match found {
                Err(error) if is_process => self.survey.had_fault |= is_fault(error),
                Err(error) if error.errno() != Errno::ENOENT => {
                    self.silent.insert(all[index].to_owned(), error);
                }
                _ => {}
            }
            match found {
                Ok(namespaces) => namespaces.into_iter().for_each(|it| self.add(it)),
                Err(error) if error.is_denial() && self.denial_is_usual => {}
                Err(error) if error.is_denial() && is_process => denied.push(all[index]),
                // Any other filesystem may fail for good, and must not stop every survey.
                Err(error)
                    if error.errno() == Errno::EIO
                        && !is_process
                        && !mounts::is_usual(all[index]) => {}
                failed => {
                    possible(failed)?;
                    self.survey.saw_all_processes &= !is_process;
                }
            }
        }
        self.survey.saw_all_processes &= processes::are_all_in(&self.visited, &denied, processes);
        Ok(())
    }

    /// After a hang, the next child does not know what the last one found.
    fn add(
        &mut self,
        Entered {
            namespace,
            had_fault,
        }: Entered,
    ) {
        // Or else any user could stop all healing, by changing the links of a namespace of their own.
        let is_foreign = !namespace.has_name && !namespace.is_connected && namespace.nsid.is_none();
        if had_fault && !is_foreign {
            self.note_missed_addresses();
        }
        let inode = namespace.sandbox.as_ref().map(|it| it.identity.inode);
        if inode.is_none_or(|inode| self.visited.insert(inode)) {
            self.survey.namespaces.push(namespace);
        }
    }

    fn note_missed_addresses(&mut self) {
        (self.survey.saw_all_links, self.survey.had_fault) = (false, true);
    }

    fn list_node(&mut self) -> Result<(), OsError> {
        let listed = possible(Socket::open().and_then(|it| links::addresses(&it)))?;
        let found = listed.iter().flat_map(|listing| &listing.found);
        let mut addresses = BTreeSet::from_iter(found.map(|&(ip, _)| ip));
        if !listed.is_some_and(|listing| listing.is_whole) {
            self.note_missed_addresses();
            addresses.extend(own_address::shown_by_proc());
        }
        self.survey.node = addresses.into_iter().collect();
        Ok(())
    }

    /// Lists the addresses in the namespaces that have a link with the node, but were not entered.
    fn follow_links(&mut self, mut far_ends: BTreeMap<i32, Vec<i32>>) -> Result<(), OsError> {
        let entered = self
            .survey
            .namespaces
            .iter()
            .filter(|it| it.addresses.is_some());
        entered
            .filter_map(|it| it.nsid)
            .for_each(|it| _ = far_ends.remove(&it));

        for (nsid, peers) in far_ends {
            let (found, nsid) = (
                links::far_end(nsid, &peers).map_err(OsError::from),
                Some(nsid),
            );
            let error = found.as_ref().err().copied();
            let Some(listing) = possible(found)? else {
                self.survey.saw_all_links &=
                    error.is_some_and(OsError::is_denial) && self.denial_is_usual;
                self.survey.had_fault |= error.is_some_and(is_fault);
                continue;
            };
            if listing.as_ref().is_some_and(|listing| !listing.is_whole) {
                self.note_missed_addresses();
            }
            let addresses = listing.map(|listing| listing.found);
            let namespaces = &mut self.survey.namespaces;
            match namespaces.iter_mut().find(|it| it.nsid == nsid) {
                Some(closed) => closed.addresses = addresses.or(Some(Vec::new())),
                None => namespaces.extend(addresses.map(|addresses| Namespace {
                    sandbox: None,
                    has_name: false,
                    nsid,
                    is_connected: true,
                    addresses: Some(addresses),
                })),
            }
        }
        Ok(())
    }
}

fn enter(path: &Path, has_name: bool, answered: &dyn Fn()) -> io::Result<Option<Entered>> {
    let Some(namespace) = OpenNamespace::at(path)? else {
        return Ok(None);
    };
    let sandbox = sandbox::note(&path.to_string_lossy(), namespace.identity());
    answered();
    let inspect = || links::inspect(&namespace.inside(Socket::open)?, File::open(OWN_NETWORK)?);
    let inspected = inspect().map_err(OsError::from);
    let nsid = Socket::open().and_then(|node| links::nsid(&node, &namespace));
    let nsid = nsid.map_err(OsError::from);
    let had_fault = nsid.is_err_and(is_fault)
        || match &inspected {
            Ok(listing) => !listing.is_whole,
            Err(error) => is_fault(*error),
        };
    let (addresses, is_connected) = possible(inspected)?
        .map(|Listing { found, .. }| found)
        .unzip();
    let namespace = Namespace {
        sandbox: Some(sandbox),
        has_name,
        nsid: possible(nsid)?.flatten(),
        is_connected: is_connected == Some(true),
        addresses,
    };
    Ok(Some(Entered {
        namespace,
        had_fault,
    }))
}
