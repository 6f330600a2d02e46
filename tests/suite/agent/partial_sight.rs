//! What the agent cannot see keeps the leases that depend on it, and no others.

use std::fs::File;

use serde_json::json;

use super::{Agent, Site, TINY, side_by_side};
use crate::support::{Fuse, Plugin, eventually, needs};

const LEAK: &str = "leak";
const UNSEEN: &str = "unseen";

fn await_looks(agent: &Agent<'_>, count: usize) {
    for _ in 0..count {
        let metrics = agent.metrics();
        eventually("another look", || agent.metrics() != metrics);
    }
}

#[test]
fn an_unlisted_lease_stays_while_a_look_that_could_show_it_live_fails() {
    needs!(Node, HostLocal, Tool("setpriv"));
    let site = Site::new(json!({"subnet": TINY}));
    let address = site.add(UNSEEN).by(Plugin::HostLocal).run().address();
    // Only its link shows this pod.
    let pod = site.node.pod("unseen");
    site.node.sh(&format!(
        "ip -n unseen link add eth0 type veth peer name to-unseen netns 1
            ip -n unseen address add {address} dev eth0"
    ));
    let _kept = site.node.enter(|| File::open(pod.path()).unwrap());
    pod.delete();

    let _runtime = site.runtime(&[]);
    let without_links = ["setpriv", "--bounding-set=-net_admin"];
    let agent = site.start(site.program("--grace 0s").under(without_links));
    agent.await_sweep();
    await_looks(&agent, 2);
    assert_eq!(Site::owners(&site.net), [UNSEEN]);
    agent.await_log("cannot see every process and link");
}

#[test]
fn an_unlisted_lease_stays_while_its_sandbox_gives_no_answer() {
    needs!(Node, Fuse);
    let site = Site::new(json!({"subnet": TINY}));
    let mount = Fuse::mount(&site.node, "/run/remote");
    site.node.sh("unshare --net=/run/remote/netns true");
    site.add(UNSEEN).netns("/run/remote/netns").run().ok();
    let dead = site.node.pod("dead");
    site.add(LEAK).netns(dead.path()).run().ok();
    dead.delete();
    mount.hang();

    let _runtime = site.runtime(&[]);
    let agent = site.agent("--grace 0s");
    eventually("the leak goes", || site.net.leased().len() < 2);
    await_looks(&agent, 1);
    assert_eq!(Site::owners(&site.net), [UNSEEN]);
    mount.assert_still_hangs();
}

#[test]
fn a_network_on_a_hung_mount_stops_no_other_and_keeps_one_process() {
    needs!(Node, HostLocal, Fuse);
    // The last is another config's `dataDir`.
    let cases = [
        ("remote", ""),
        (".podlease/remote", "mkdir remote; touch remote/lock"),
        ("/run/remote", "ln -s /run/remote remote"),
        ("/run/data", ""),
    ];
    side_by_side(cases, |(mount_point, script)| {
        let site = Site::new(json!({"subnet": TINY}));
        site.add(LEAK).by(Plugin::HostLocal).run().ok();
        let data_dir = site.net.data_dir();
        site.node
            .sh(&format!("cd {}; {script}", data_dir.display()));
        if mount_point == "/run/data" {
            let ipam =
                json!({"type": "podlease", "subnet": "10.78.0.0/24", "dataDir": mount_point});
            let config = json!({"cniVersion": "1.0.0", "name": "remote", "ipam": ipam});
            site.configure("20-remote.conf", config);
        }
        let mount = Fuse::mount(&site.node, data_dir.join(mount_point).to_str().unwrap());
        mount.hang();

        let _runtime = site.runtime(&[]);
        let agent = site.agent("--grace 0s");
        eventually("the leak goes", || site.net.leased().is_empty());
        agent.await_log("gives no answer");
        agent.shows(r#"podlease_store_readable{network="remote"} 0"#);
        site.await_reason("AddressesAvailable");

        await_looks(&agent, 1);
        let killed = "grep -ls 'ShdPnd:.0*100$' /proc/[0-9]*/status | xargs -r grep -l 'State:.D'";
        assert_eq!(site.node.sh(killed).lines().count(), 1);
        mount.assert_still_hangs();
    });
}
