//! What the runtime's list lets the agent free.

use std::time::Duration;

use super::*;
use crate::rules::sandboxes::Sweep;

const GRACE: Duration = Duration::from_secs(600);
const UP_FOR_LONG: u64 = 10_000;

/// The agent, looking at one network time after time.
#[derive(Default)]
struct Agent {
    ages: Ages,
    has_looked: bool,
    asks_docker: bool,
    is_on_other_network: bool,
    has_invalid_config: bool,
}

impl Agent {
    /// What it has to do at this uptime, and its plan. The date is an hour after the files'.
    fn sweep(&mut self, case: &Case, listed: &[u8], seconds: u64) -> (Sweep, Plan) {
        let entries = case.plan(Occasion::Look).left;
        let observation = case.observed(Some(case.ledger()));
        let network = Sighting {
            entries: &entries,
            observation: &observation,
            reclaim: case.reclaim,
            is_pod_network: !self.is_on_other_network,
        };
        let uptime = Duration::from_secs(seconds);
        let listing = Listing {
            list: listed.iter().copied().map(id).collect(),
            asked: uptime,
            names_own_pod: true,
            is_of_docker: self.asks_docker,
        };
        let is_first = !std::mem::replace(&mut self.has_looked, true);
        let date = is_first.then_some(Time::from_millis(3_600_000));
        self.ages
            .note(&entries, Some(&listing.list), Clock { uptime, date });
        let sandboxes = Sandboxes {
            has_invalid_config: self.has_invalid_config,
            listing: &listing,
            witnesses: &Witnesses::hear(&listing, &[network]).unwrap(),
            ages: &self.ages,
            grace: GRACE,
            is_pod_network: network.is_pod_network,
        };
        let plan = case.plan(Occasion::Agent(sandboxes));
        (sandboxes.sweep(&network), plan)
    }

    /// The hosts that it frees at this uptime.
    fn look(&mut self, case: &Case, listed: &[u8], seconds: u64) -> Vec<u8> {
        let (sweep, plan) = self.sweep(case, listed, seconds);
        assert!(plan.freed.keys().eq(&sweep.step));
        hosts(plan.freed.keys())
    }

    fn frees_in_the_end(mut self, case: &Case, listed: &[u8]) -> Vec<u8> {
        assert_eq!(self.look(case, listed, UP_FOR_LONG), [0; 0]);
        self.look(case, listed, 2 * UP_FOR_LONG)
    }
}

fn freed_in_the_end(case: &Case, listed: &[u8]) -> Vec<u8> {
    Agent::default().frees_in_the_end(case, listed)
}

fn sweep_in_the_end(case: &Case) -> Sweep {
    let mut agent = Agent::default();
    agent.sweep(case, &[], UP_FOR_LONG);
    agent.sweep(case, &[], 2 * UP_FOR_LONG).0
}

impl Case {
    fn started_by(self, starter: Option<Starter>, hosts: &[u8]) -> Self {
        self.with(|case| {
            hosts
                .iter()
                .for_each(|&host| case.record(host).starter = starter)
        })
    }

    /// A lease of host-local's, which the cache gives to the kubelet.
    fn leak(self, host: u8, netns: Option<String>) -> Self {
        let cached = Cached {
            netns,
            starter: Some(Starter::Kubelet),
            ..Cached::default()
        };
        self.by_host_local(host).cached(host, cached)
    }
}

#[test]
fn it_frees_what_is_unlisted_and_the_kubelets_as_far_as_reclaim_allows() {
    let case = Case::up_to(9)
        .live(&[2])
        .dead(&[3])
        .leak(4, None)
        .unseen(&[5])
        .dead(&[8]);
    let case = (case.started_by(Some(Starter::Kubelet), &[2, 3, 5, 8]))
        .with(|case| case.record(8).boot = boot("then"));
    assert_eq!(freed_in_the_end(&case, &[2, 3, 4]), [5, 8]);

    let misconfigured = Agent {
        has_invalid_config: true,
        ..Agent::default()
    };
    assert_eq!(misconfigured.frees_in_the_end(&case, &[2]), [0; 0]);

    let net1 = File::Lease(AttachmentId::new("4", "net1").unwrap(), file(1));
    let with = |change: fn(&mut Case)| case.clone().with(change);
    let started_by = |starter| case.clone().started_by(starter, &[3, 5, 8]);
    let elsewhere = Recorder {
        pids: 2,
        network: 2,
        network_id: Some(2),
    };
    assert_rows(
        |case| freed_in_the_end(case, &[2]),
        [
            ("all is well", case.clone(), vec![3, 4, 5, 8]),
            (
                "another runtime's",
                started_by(Some(Starter::Other)),
                vec![4],
            ),
            ("noted with no pod", started_by(None), vec![4]),
            (
                "a word for an id",
                with(|case| case.observation.cache.clear()),
                vec![3, 5, 8],
            ),
            (
                "reboot",
                with(|case| case.reclaim = Reclaim::Reboot),
                vec![8],
            ),
            ("never", with(|case| case.reclaim = Reclaim::Never), vec![]),
            (
                "not even what is marked as dead",
                with(|case| (case.reclaim, case.record(3).is_marked_dead) = (Reclaim::Never, true)),
                vec![],
            ),
            (
                "live on another interface",
                (case.clone().running(7, &[6]))
                    .with(|case| _ = case.contents.files.insert(ip(6), net1)),
                vec![3, 5, 8],
            ),
            (
                "processes denied",
                with(|case| case.surveyed().saw_all_processes = false),
                vec![8],
            ),
            (
                "a shared filesystem",
                with(|case| case.observation.caller.may_share_filesystem = true),
                vec![],
            ),
            (
                "another node's",
                case.clone()
                    .with(|case| case.noted(5).recorder = Some(elsewhere)),
                vec![3, 4, 8],
            ),
            (
                "an unread cache",
                case.clone()
                    .cached(4, Unread::Postponed)
                    .cached(5, Unread::Postponed),
                vec![3, 8],
            ),
            (
                "a path that fails",
                with(|case| {
                    _ = case
                        .observation
                        .paths
                        .insert(sandbox(5).path, Err(broken()))
                }),
                vec![3, 4, 8],
            ),
            (
                "a cached path that was not looked at",
                case.clone().leak(4, Some(sandbox(4).path)),
                vec![3, 5, 8],
            ),
            (
                "a covered mount",
                with(|case| _ = case.surveyed().hidden.insert(sandbox(5).identity.inode)),
                vec![3, 4, 8],
            ),
        ],
    );
}

#[test]
fn a_list_that_omits_a_live_pod_frees_only_what_no_namespace_could_hide() {
    let case = Case::up_to(9).live(&[2]).dead(&[3]).leak(4, None);
    let case = (case
        .leak(5, Some(sandbox(5).path))
        .with(|case| _ = case.at(5)))
    .started_by(Some(Starter::Kubelet), &[2, 3]);
    let finding = |namespace| case.clone().finding(namespace);
    assert_eq!(freed_in_the_end(&finding(far_end(&[])), &[2]), [3, 4, 5]);
    assert_eq!(sweep_in_the_end(&finding(far_end(&[]))).may_be_hidden, 2);
    let (sweep, _) = Agent::default().sweep(&finding(far_end(&[])), &[4], UP_FOR_LONG);
    assert_eq!(sweep.may_be_hidden, 1, "the list keeps the other anyway");
    let showing = |ip: &str| {
        let mut pod = namespace(7, &[70]);
        pod.addresses.as_mut().unwrap()[0].ip = ip.parse().unwrap();
        finding(pod)
    };
    assert_rows(
        |case| freed_in_the_end(case, &[]),
        [
            ("all are accounted for", case.clone(), vec![3, 4, 5]),
            (
                "one with a name is not",
                finding(namespace(7, &[])),
                vec![3, 5],
            ),
            ("one with no name is not", finding(far_end(&[])), vec![3]),
            (
                "one shows another address",
                finding(namespace(7, &[70])),
                vec![3, 4, 5],
            ),
            ("but only a link-local one", showing("fe80::1"), vec![3, 5]),
            ("of either family", showing("169.254.0.1"), vec![3, 5]),
            ("or on no link", finding(island(7, true, &[70])), vec![3, 5]),
            (
                "one is not the node's",
                finding(island(7, false, &[])),
                vec![3, 4, 5],
            ),
            (
                "some are out of sight",
                case.clone()
                    .with(|case| _ = case.surveyed().hidden.insert(1)),
                vec![3],
            ),
        ],
    );
}

#[test]
fn a_lease_with_no_starter_is_the_kubelets_by_its_id_its_network_and_its_pod() {
    let owner = AttachmentId::new(&"ab".repeat(32), "eth0").unwrap();
    let lease = File::Lease(owner.clone(), file(1));
    let host_locals = Case::up_to(2).with(|case| _ = case.contents.files.insert(ip(2), lease));
    let noted = |pod, path: &str| {
        let mut record = Case::up_to(2).dead(&[2]).record(2).clone();
        (record.holder, record.pod) = (Holder::Attachment(owner.clone()), pod);
        (record.boot, record.sandbox.as_mut().unwrap().path) = (boot("then"), path.to_owned());
        host_locals.clone().note(record)
    };
    let bound = |pod| noted(pod, "/run/netns/2");
    let (web, old_podmans) = (|| Some(pod("shop", "web")), || Some(pod("web", "web")));
    let unread = Cached::from(Unread::Postponed);
    // Whether it is so on the pod network, on another, and on each under cri-dockerd.
    let is_kubelets = |case: &Case| {
        let settings = [(false, false), (false, true), (true, false), (true, true)];
        settings.map(|(asks_docker, is_on_other_network)| {
            let mut agent = Agent {
                asks_docker,
                is_on_other_network,
                ..Agent::default()
            };
            agent.sweep(case, &[], UP_FOR_LONG).0.next.is_some()
        })
    };
    let on_the_pod_network = [true, false, true, false];
    assert_rows(
        is_kubelets,
        [
            ("host-local's", host_locals.clone(), on_the_pod_network),
            ("ours, with a pod", bound(web()), on_the_pod_network),
            ("with no namespace", bound(Some(pod("", "web"))), [false; 4]),
            ("with no pod", bound(None), [false; 4]),
            (
                "an unread cache may say otherwise",
                bound(web()).with(|case| _ = case.observation.cache.insert(owner.clone(), unread)),
                [false; 4],
            ),
            (
                "podman 3's arguments",
                bound(old_podmans()),
                [false, false, true, false],
            ),
            (
                "with a process's namespace",
                noted(old_podmans(), "/proc/7/ns/net"),
                [true; 4],
            ),
        ],
    );
}

#[test]
fn a_marked_lease_is_left_to_an_add_while_it_may_have_host_ports() {
    let dead = || (Case::up_to(2).dead(&[2])).started_by(Some(Starter::Kubelet), &[2]);
    let marked = || dead().with(|case| case.record(2).is_marked_dead = true);
    let with_ports = |case: Case| case.with_ports(2, HostPorts::Open);
    assert_rows(
        |case| {
            let sweep = sweep_in_the_end(case);
            (sweep.forgotten, sweep.left_to_add.len())
        },
        [
            ("not marked yet", with_ports(dead()), (1, 0)),
            ("marked", with_ports(marked()), (0, 1)),
            ("with no ports", marked(), (1, 0)),
            (
                "after a reboot",
                with_ports(marked()).with(|case| case.record(2).boot = boot("then")),
                (1, 0),
            ),
        ],
    );
}

#[test]
fn a_step_has_2000_leases_and_the_marked_come_last() {
    let case = (Case::up_to(2).unseen(&[2])).started_by(Some(Starter::Kubelet), &[2]);
    let case = (case.copied(2, 2000)).with(|case| case.record(2).is_marked_dead = true);
    let sweep = sweep_in_the_end(&case);
    assert_eq!((sweep.forgotten, sweep.step.len()), (2001, 2000));
    assert!(!sweep.step.contains(&ip(2)));
}

#[test]
fn a_date_alone_neither_frees_a_lease_nor_keeps_it() {
    let (empty, old) = (Case::up_to(9), Case::up_to(9).leak(2, None));
    let dated = |millis| {
        let lease = File::Lease(id(2), file(millis));
        old.clone()
            .with(|case| _ = case.contents.files.insert(ip(2), lease))
    };
    // The first second in which it goes, after a first look at `start`.
    let freed_at = |first: &Case, later: &Case, start| {
        let mut agent = Agent::default();
        agent.look(first, &[], start);
        (start + 1..start + 1000).find(|&seconds| !agent.look(later, &[], seconds).is_empty())
    };
    assert_eq!(freed_at(&old, &old, 5000), Some(5026));
    assert_eq!(freed_at(&old, &old, 100), Some(601));
    assert_eq!(freed_at(&empty, &old, 5000), Some(5602));
    let (recent, future) = (dated(3_500_000), dated(9_000_000));
    assert_eq!(freed_at(&recent, &recent, 5000), Some(5501));
    assert_eq!(freed_at(&future, &future, 5000), Some(5601));
    assert_eq!(freed_at(&old, &dated(2), 5000), Some(5602));
}

#[test]
fn a_list_that_names_the_lease_begins_the_count_of_omissions_again() {
    let (case, mut agent) = (Case::up_to(9).leak(2, None), Agent::default());
    agent.look(&case, &[], 5000);
    agent.look(&case, &[2], 5010);
    assert_eq!(agent.look(&case, &[], 6000), [0; 0]);
    assert_eq!(agent.look(&case, &[], 6026), [2]);
}

#[test]
fn only_the_agents_own_pod_tells_the_kubelets_runtime_from_another() {
    let (in_pod, outside) = (OwnPod(Some("own".to_owned())), OwnPod(None));
    assert!(in_pod.may_be_of_kubelet(["other", "own"].into_iter()));
    assert!(!in_pod.may_be_of_kubelet(["other"].into_iter()));
    assert!(outside.may_be_of_kubelet(["other"].into_iter()));
    assert!(in_pod.is_satisfied_by(1));
    assert!(!in_pod.is_satisfied_by(0));
    assert!(!outside.is_satisfied_by(1));
}
