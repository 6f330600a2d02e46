//! What the runtime's list lets the agent free.

use std::time::Duration;

use super::*;

const GRACE: Duration = Duration::from_secs(600);
const UP_FOR_LONG: u64 = 10_000;

/// The agent, looking at one network time after time.
#[derive(Default)]
struct Agent {
    ages: Ages,
    has_looked: bool,
}

impl Agent {
    /// The hosts that it frees at this uptime. The date is an hour after the files'.
    fn look(&mut self, case: &Case, listed: &[u8], seconds: u64) -> Vec<u8> {
        let entries = case.plan(Occasion::Look).left;
        let observation = case.observed(Some(case.ledger()));
        let network = Sighting {
            entries: &entries,
            observation: &observation,
            reclaim: case.reclaim,
            is_pod_network: true,
        };
        let uptime = Duration::from_secs(seconds);
        let listing = Listing {
            list: listed.iter().copied().map(id).collect(),
            asked: uptime,
            names_own_pod: true,
            is_of_docker: false,
        };
        let is_first = !std::mem::replace(&mut self.has_looked, true);
        let date = is_first.then_some(Time::from_millis(3_600_000));
        self.ages
            .note(&entries, Some(&listing.list), Clock { uptime, date });
        let sandboxes = Sandboxes {
            has_invalid_config: false,
            listing: &listing,
            witnesses: &Witnesses::hear(&listing, &[network]).unwrap(),
            ages: &self.ages,
            grace: GRACE,
            is_pod_network: true,
        };
        let plan = case.plan(Occasion::Agent(sandboxes));
        assert!(plan.freed.keys().eq(&sandboxes.sweep(&network).step));
        hosts(plan.freed.keys())
    }
}

fn freed_in_the_end(case: &Case, listed: &[u8]) -> Vec<u8> {
    let mut agent = Agent::default();
    assert_eq!(agent.look(case, listed, UP_FOR_LONG), [0; 0]);
    agent.look(case, listed, 2 * UP_FOR_LONG)
}

impl Case {
    fn started_by(self, starter: Option<Starter>, hosts: &[u8]) -> Self {
        self.with(|case| {
            hosts
                .iter()
                .for_each(|&host| case.record(host).starter = starter)
        })
    }

    fn cached(self, host: u8, cached: impl Into<Cached>) -> Self {
        self.with(|case| _ = case.observation.cache.insert(id(host), cached.into()))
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
        (start + 1..).find(|&seconds| !agent.look(later, &[], seconds).is_empty())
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
