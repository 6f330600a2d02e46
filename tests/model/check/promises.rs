//! What must hold, and the assumptions under which it does. docs/rules.md has the same list.

use std::net::IpAddr;

use super::pod::{Kind, Name, Pod, id_of, name_of, number_of};
use super::process::{Process, Verb};
use super::view::View;
use super::world::{Scenario, World};
use crate::facts::{self, File, Record};
use crate::rules::{Answer, Judged, Plan, Reclaim, Refusal, Verdict, Write};
use crate::shortcut::{Lookup, Tried};

pub const KEPT: &str = "the promises are kept";

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Broken {
    TwoPodsHaveOneAddress,
    LivePodLostItsLease,
    RefusedWhileAnAddressWasToBeHad,
    MaxLeasesExceeded,
    LeaseHasNoFile,
    /// `ptp` would fail to add it again, and free it with a DEL.
    RepeatGotAnAddressThatIsUp,
    LeaseOutlivedItsDel,
    GcLeftADeadLease,
    DeadPodsPortsLeadToANewPod,
    LivePodLostItsPorts,
    CallNeverEnds,
    ReclaimedAgainstTheConfig,
    /// Another node may be leasing the running pod's address.
    LeasedWhileSharesOverlap,
    PodDidNotGetItsAddressBack,
    TookAnothersAddressWhileOneWasFree,
}

/// What a scenario must come to see, so that it cannot pass by doing nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    Refusal,
    Objection,
    Reclaim,
    AfterReboot,
    /// The agent, or `release`, frees a lease that nothing shows to be dead.
    ByAgent,
    Released,
    SharesMoved,
    Hold,
    Doubtful,
    Unlisted,
    SecondSurvey,
    Replay,
    MarkedDead,
    /// Under `sticky`, a pod gets the address that its name had, or that another had.
    OwnAddress,
    OthersAddress,
}

// The assumptions. A pod for which one fails is no longer protected.
//
// 4. The boot id changes when, and only when, every pod dies: `World::reboot`.
// 6. The filesystem keeps its guarantees, and the runtime's cache is left alone: `Disk`, `Looker`.
// 7. Nobody brings an address up by hand, and no other program changes the store during each of six
//    surveys in a row: there is no such trouble, and no scenario has six.

/// Assumptions 1, 2 and 5, as far as they concern the pod alone.
pub fn assume_of_pod(pod: &mut Pod) {
    // 1. A pod keeps its name, or its address on a link, or a process that its ADD's caller sees.
    let is_kept_by_process =
        pod.kind == Kind::Sealed && pod.noted_by.is_none_or(View::has_processes);
    let has_nothing = pod.name == Name::Gone && !pod.shows_addresses() && !is_kept_by_process;
    pod.is_unprotected |= pod.is_alive && has_nothing;
    // 2. A pod that loses its lease file, and has no note of its sandbox, shows its address...
    pod.is_unprotected |= pod.lost_file && pod.noted_by.is_none() && !pod.shows_addresses();
    // 5. A list names every running pod, after the grace for the agent, unless it is seen to be live.
    let is_seen = pod.shows_addresses() || pod.noted_by.is_some() && pod.name == Name::Bound;
    pod.is_unprotected |= pod.is_disowned && pod.is_alive && !is_seen;
}

/// Assumptions 2 and 3, as far as they concern who looks.
pub fn assume_of_survey(world: &mut World, call: &Process) {
    let is_add = matches!(call.verb, Verb::Add(..));
    for pod in world.pods.iter_mut().filter(|_| is_add) {
        // 2. ...to callers that may list the node's links.
        let is_unseen = call.view == View::Unprivileged && pod.noted_by.is_none();
        // 3. A pod that loses its lease file, and does not show its address, is not doubtful:
        //    it is seen to be live before an ADD comes from where it cannot be.
        let is_beyond = pod.name == Name::Gone && !call.view.has_processes();
        let is_doubtful = (!call.view.has_directory() || is_beyond)
            && !pod.shows_addresses()
            && !pod.is_seen_live;
        pod.is_unprotected |= pod.lost_file && (is_unseen || is_doubtful);
    }
}

/// The first promise.
pub fn before_write(world: &mut World, write: &Write) {
    let mut protected = world
        .pods
        .iter()
        .enumerate()
        .filter(|(_, it)| !it.is_unprotected);
    let broken = match write {
        Write::RemoveLease(address) => {
            let owner = world.disk.owner_of(*address).map(number_of);
            let is_live = protected.any(|(number, pod)| Some(number) == owner && pod.has(*address));
            is_live.then_some(Broken::LivePodLostItsLease)
        }
        Write::CreateLease(address, owner) => {
            let mut others = protected.filter(|&(number, _)| id_of(number) != *owner);
            others.find_map(|(_, pod)| match pod.has(*address) {
                true => Some(Broken::TwoPodsHaveOneAddress),
                false => pod
                    .ports
                    .contains(address)
                    .then_some(Broken::DeadPodsPortsLeadToANewPod),
            })
        }
        _ => None,
    };
    world.broken = world.broken.or(broken);
}

/// What `reclaim` forbids. Only a DEL or an operator may free more.
pub fn of_plan(scenario: &Scenario, world: &mut World, verb: &Verb, plan: &Plan) {
    let is_forbidden = |freed: &Judged| {
        freed.entry.is_owned_lease()
            && match scenario.reclaim {
                Reclaim::Auto => false,
                Reclaim::Reboot => freed.verdict != Verdict::EarlierBoot,
                Reclaim::Never => true,
            }
    };
    let is_bound = matches!(verb, Verb::Add(..) | Verb::Gc(_) | Verb::Agent(_));
    if is_bound && plan.freed.values().any(is_forbidden) {
        world.broken = Some(Broken::ReclaimedAgainstTheConfig);
    }
}

pub fn after_call(scenario: &Scenario, world: &mut World, call: &Process, answer: &Answer) {
    let disk = &world.disk;
    let leases_of = |pod| {
        scenario
            .addresses
            .iter()
            .filter(move |&&it| disk.owner_of(it) == Some(&id_of(pod)))
    };
    let is_owed_in = |set| {
        call.owed
            .iter()
            .any(|&it| scenario.pool.set_of(it) == Some(set))
    };
    let broken = match (&call.verb, answer) {
        (_, Answer::Refused(refusal)) => match *refusal {
            Refusal::Exhausted(set) => is_owed_in(set),
            Refusal::Unavailable(_, address) => call.owed.contains(&address),
            Refusal::TooManyLeases(_) => call.has_had_room,
            Refusal::Duplicate(_, address, _) => {
                world.pods.iter().all(|it| !it.has(address)) && call.owed.contains(&address)
            }
            Refusal::SharesMoved(ref moved) => {
                !world.has_edit || moved.iter().all(|address| call.owed.contains(address))
            }
            Refusal::Gateway(..) | Refusal::Unplaced(_) => true,
            Refusal::Overtaken => false,
        }
        .then_some(Broken::RefusedWhileAnAddressWasToBeHad),
        (&Verb::Add(pod, requested), Answer::Leased(addresses)) => {
            let is_filed = addresses
                .iter()
                .all(|it| leases_of(pod).any(|own| own == it));
            let is_whole = addresses.len() == scenario.pool.sets().len()
                && requested.is_none_or(|it| addresses.contains(&it));
            let owners = (0..world.pods.len()).filter(|&it| leases_of(it).next().is_some());
            let is_in_old_share = |(number, other): (usize, &Pod)| {
                number != pod && other.is_before_edit && !other.is_unprotected
            };
            if call.has_edit && world.pods.iter().enumerate().any(is_in_old_share) {
                Some(Broken::LeasedWhileSharesOverlap)
            } else if !is_whole || !is_filed && !world.pods[pod].lost_file {
                Some(Broken::LeaseHasNoFile)
            } else if world.pods[pod].shows_addresses() && world.pods[pod].addresses == *addresses {
                Some(Broken::RepeatGotAnAddressThatIsUp)
            } else {
                (owners.count() > scenario.max_leases.unwrap_or(usize::MAX))
                    .then_some(Broken::MaxLeasesExceeded)
            }
        }
        (&Verb::Del(pod), _) => {
            let mut readable = leases_of(pod).filter(|&&address| disk.unreadable != Some(address));
            readable.next().map(|_| Broken::LeaseOutlivedItsDel)
        }
        (Verb::Gc(_), _) => {
            let is_left = call
                .owed
                .iter()
                .any(|it| disk.contents.files.contains_key(it));
            is_left.then_some(Broken::GcLeftADeadLease)
        }
        _ => None,
    };
    world.broken = world.broken.or(broken);
}

/// What `sticky` adds, for a pool of one range set. It takes nothing from the other promises.
pub fn after_sticky_add(scenario: &Scenario, world: &mut World, call: &Process, answer: &Answer) {
    let (&Verb::Add(pod, requested), Answer::Leased(addresses), true) =
        (&call.verb, answer, scenario.is_sticky)
    else {
        return;
    };
    let (name, got) = (name_of(pod), addresses[0]);
    let own = world.last_had.remove(&name);
    let is_others = |address: &IpAddr| world.last_had.values().any(|it| it == address);
    // A repeated ADD keeps what it has.
    let has_chosen =
        requested.is_none() && world.pods[pod].run == 0 && world.pods[pod].addresses.is_empty();
    if has_chosen && !world.has_lost_memory {
        let disk = &world.disk;
        let is_free = |&it: &IpAddr| matches!(disk.try_address(it), Tried::Free);
        let broken = if own.is_some_and(|it| it != got && call.owed.contains(&it)) {
            Some(Broken::PodDidNotGetItsAddressBack)
        } else {
            let had_another = call.owed.iter().any(|it| is_free(it) && !is_others(it));
            (is_others(&got) && had_another).then_some(Broken::TookAnothersAddressWhileOneWasFree)
        };
        let sights = [
            (Sight::OwnAddress, own == Some(got)),
            (Sight::OthersAddress, is_others(&got)),
        ];
        world.broken = world.broken.or(broken);
        world.note_sights(
            scenario,
            sights.into_iter().filter(|it| it.1).map(|it| it.0),
        );
    }
    world.last_had.retain(|_, it| *it != got);
    world.last_had.insert(name, got);
}

/// The second promise, and that no caller is refused while an address is free and unused.
pub fn is_owed(scenario: &Scenario, world: &World, address: IpAddr, view: View) -> bool {
    let disk = &world.disk;
    let is_dead = |record: &Record| is_provably_dead(scenario.reclaim, world, record, view);
    let mut claiming = disk
        .records()
        .filter(|it| it.addresses().any(|own| own == address));
    let is_in_use = world.pods.iter().any(|pod| pod.has(address));
    !is_in_use
        && disk.unreadable != Some(address)
        && match disk.contents.files.get(&address) {
            Some(File::Lease(..)) => disk.record_of_file(address).is_some_and(is_dead),
            // It may be a running pod's file, emptied.
            Some(_) => scenario.reclaim != Reclaim::Never && claiming.all(is_dead),
            None => claiming.all(|record| is_dead(record) || is_freed_by_rm(world, record, view)),
        }
}

/// Whether, but for what is provably dead, there are fewer attachments than `maxLeases`.
pub fn has_room(scenario: &Scenario, world: &World, view: View) -> bool {
    let taken = scenario
        .addresses
        .iter()
        .filter(|&&it| !is_owed(scenario, world, it, view));
    scenario.max_leases.is_none_or(|max| taken.count() < max)
}

fn is_provably_dead(reclaim: Reclaim, world: &World, record: &Record, view: View) -> bool {
    let Some(pod) = record.owner().map(|it| &world.pods[number_of(it)]) else {
        let is_old = record
            .seen
            .as_ref()
            .is_some_and(|it| it.boot != Some(world.boot_id()));
        return is_old || view == View::Node && has_nothing_in_the_way(world);
    };
    let is_old = record
        .boot
        .as_ref()
        .is_some_and(|it| *it != world.boot_id());
    let sandbox = record.sandbox.as_ref().filter(|it| it.directory.is_some());
    let sees_it_gone = view.has_directory()
        && view.has_processes()
        && sandbox.is_some_and(|it| {
            pod.name == Name::Gone
                || it.mounts.is_some() && view == View::Node && pod.noted_by == Some(view)
        })
        && has_nothing_in_the_way(world);
    let ports_can_go = !pod.is_cached || !world.is_portmap_broken && world.calls.is_empty();
    !pod.is_alive
        && match reclaim {
            Reclaim::Auto => is_old || sees_it_gone && ports_can_go,
            Reclaim::Reboot => is_old,
            Reclaim::Never => false,
        }
}

/// `rm` frees a lease as it does with host-local, unless a survey has seen it to be live since.
fn is_freed_by_rm(world: &World, record: &Record, view: View) -> bool {
    let Some(pod) = record.owner().map(|it| &world.pods[number_of(it)]) else {
        return false;
    };
    let is_unjudged = record
        .sandbox
        .as_ref()
        .is_none_or(|_| !view.has_directory());
    let is_whole = record
        .noted
        .iter()
        .all(|it| world.disk.owner_of(it.address) != record.owner());
    is_unjudged
        && is_whole
        && record.seen.is_none()
        && view != View::Unprivileged
        && !pod.is_alive
        && !pod.is_cached
        && has_nothing_in_the_way(world)
}

/// A namespace that does not answer, or has only a process, may have inherited a dead one's inode.
fn has_nothing_in_the_way(world: &World) -> bool {
    let is_odd = |it: &Pod| it.is_alive && it.name != Name::Bound;
    let left_a_file = |it: &Pod| it.name == Name::PlainFile;
    let is_seen = |it: &facts::Record| it.seen.is_some();
    let hides_a_sighting = world.pods.iter().any(left_a_file) && world.disk.records().any(is_seen);
    !world.pods.iter().any(is_odd) && !hides_a_sighting
}
