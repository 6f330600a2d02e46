//! Whether a sandbox is there. It is absent only when its name is gone and nothing else keeps it.
//! Every error, denial and timeout means that this caller cannot tell.

use crate::facts::{
    AtPath, Attachment, Namespace, Observation, OsError, Recorder, Sandbox, Survey,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    /// With the path at which it was found.
    Present(String),
    Absent,
    CannotTell(Why),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Why {
    NotSurveyed,
    Failed(OsError),
    /// The path is relative, names a descriptor, or was noted for another lease file.
    NoLastingName,
    OtherDirectory,
    /// The name is a plain file, which is how a bind in another mount namespace looks.
    OtherMounts,
    /// It is in the mount table, but is covered or does not answer.
    Hidden,
    /// A process is in a namespace that has its inode number, on a kernel without ids.
    SameInode,
    Processes,
    Links,
}

/// `survey` is the observation's, if that may judge this sandbox. Holds only within one boot.
pub fn presence(sandbox: &Sandbox, observation: &Observation, survey: Option<&Survey>) -> Presence {
    if observation.is_at_its_path(sandbox) {
        return Presence::Present(sandbox.path.clone());
    }
    let namespaces = survey.into_iter().flat_map(|survey| &survey.namespaces);
    let mut others = namespaces.filter_map(|it| it.sandbox.as_ref());
    if let Some(other) = others.find(|other| other.identity.is(sandbox.identity)) {
        return Presence::Present(other.path.clone());
    }
    let is_absent = || {
        if !sandbox.can_show_death() {
            return Err(Why::NoLastingName);
        }
        if survey.is_some_and(|survey| survey.hidden.contains(&sandbox.identity.inode)) {
            return Err(Why::Hidden);
        }
        let at_path = observation
            .paths
            .get(&sandbox.path)
            .ok_or(Why::NotSurveyed)?
            .as_ref();
        name_is_gone(sandbox, at_path.map_err(|&error| Why::Failed(error))?)?;
        nothing_keeps(sandbox, survey.ok_or(Why::NotSurveyed)?)
    };
    is_absent().map_or_else(Presence::CannotTell, |()| Presence::Absent)
}

/// Unlinking a mount point removes it from every mount namespace, so the directory can tell.
fn name_is_gone(sandbox: &Sandbox, found: &AtPath) -> Result<(), Why> {
    let same_mounts = sandbox.mounts.is_some() && found.mounts == sandbox.mounts;
    let same_directory = match (&sandbox.directory, &found.directory) {
        // 0.1.0 noted none, and went by the mount namespace.
        (None, _) => same_mounts,
        (Some(noted), Some(found)) => noted == found,
        (Some(_), None) => sandbox.parent.is_some() && found.parent == sandbox.parent,
    };
    if !same_directory {
        Err(Why::OtherDirectory)
    } else if found.is_plain_file && !same_mounts {
        Err(Why::OtherMounts)
    } else {
        Ok(())
    }
}

/// A sandbox that only the node's links lead to shows by its address being in use.
pub fn nothing_keeps(sandbox: &Sandbox, survey: &Survey) -> Result<(), Why> {
    // One that has a name of its own has inherited the number, as the next pod's usually does.
    if namespaces_like(sandbox, survey).any(|it| !it.has_name) {
        return Err(Why::SameInode);
    }
    sees_as_much_as(sandbox.recorder, survey)
}

/// The namespaces of the survey that may be `sandbox`.
pub fn namespaces_like<'a>(
    sandbox: &Sandbox,
    survey: &'a Survey,
) -> impl Iterator<Item = &'a Namespace> {
    let identity = sandbox.identity;
    let may_be = move |other: &Sandbox| other.identity.may_be(identity);
    (survey.namespaces.iter()).filter(move |it| it.sandbox.as_ref().is_some_and(may_be))
}

/// Whether the survey saw every process and link that `recorder` could have.
pub fn sees_as_much_as(recorder: Option<Recorder>, survey: &Survey) -> Result<(), Why> {
    let here = survey.recorder.ok_or(Why::Processes)?;
    let then = recorder.unwrap_or(here);
    if !survey.saw_all_processes || ![then.pids, Recorder::FIRST_PIDS].contains(&here.pids) {
        Err(Why::Processes)
    } else if !survey.saw_all_links || is_another_node(then, survey) {
        Err(Why::Links)
    } else {
        Ok(())
    }
}

/// Whether the attachment's ADD ran in the caller's network namespace, or in one that is seen to be
/// gone. Nodes that are containers on one machine may share a store.
pub fn ran_on_this_node(attachment: &Attachment, survey: &Survey) -> bool {
    attachment.recorder().is_none_or(|then| {
        let is_here = |here: Recorder| here.network().may_be(then.network());
        survey.recorder.is_some_and(is_here) || sees_as_much_as(Some(then), survey).is_ok()
    })
}

/// Whether `recorder` ran in a network namespace that is still there, and is not the caller's.
fn is_another_node(recorder: Recorder, survey: &Survey) -> bool {
    // Without ids, one that has a name is a pod's, and has inherited the number.
    let is_it = |it: &Namespace| {
        let identity = it.sandbox.as_ref().map(|it| it.identity);
        identity.is_some_and(|found| {
            found.is(recorder.network()) || found.may_be(recorder.network()) && !it.has_name
        })
    };
    survey.namespaces.iter().any(is_it)
}
