//! `sticky`.

use std::fs;

use serde_json::json;

use crate::support::{Call, Network, Node, Plugin, Pod, needs, podlease};

struct Site {
    node: Node,
    net: Network,
}

impl Site {
    /// Five addresses, .2 to .6.
    fn new() -> Self {
        let node = Node::boot();
        let net = Network::on(&node, json!({"subnet": "10.77.0.0/29", "sticky": true}));
        Self { node, net }
    }

    /// The container `db.1` is of the pod `shop/db`.
    fn add(&self, id: &str) -> Call {
        self.net
            .add(id)
            .for_pod("shop", id.split('.').next().unwrap())
    }

    /// Gives the last number of its address.
    #[track_caller]
    fn start(&self, id: &str) -> (u8, Pod) {
        let pod = self.node.pod(id);
        let address = self.add(id).netns(pod.path()).run().address();
        (address.rsplit('.').next().unwrap().parse().unwrap(), pod)
    }

    #[track_caller]
    fn starts<const N: usize>(&self, ids: [&str; N]) -> [u8; N] {
        ids.map(|id| self.start(id).0)
    }

    fn delete<const N: usize>(&self, ids: [&str; N]) {
        ids.iter().for_each(|id| _ = self.net.del(id).run().ok());
    }
}

#[test]
fn a_pod_gets_its_address_back_after_a_del_a_leak_a_reclaim_and_a_reboot() {
    needs!(Node);
    let site = Site::new();
    assert_eq!(site.starts(["web.1", "db.1"]), [2, 3]);
    site.delete(["db.1"]);
    let (after_del, pod) = site.start("db.2");
    pod.delete();
    let (after_leak, pod) = site.start("db.3");
    pod.delete();
    podlease(["gc", "--data-dir"])
        .arg(site.net.data_dir())
        .on(&site.node)
        .run()
        .ok();
    assert_eq!(site.net.leased(), ["10.77.0.2"]);
    assert_eq!([after_del, after_leak, site.start("db.4").0], [3; 3]);

    site.node.reboot();
    assert_eq!(site.starts(["new.1", "db.5", "web.2"]), [4, 3, 2]);
}

#[test]
fn pods_from_before_the_key_was_set_come_back_after_a_reboot_too() {
    needs!(Node);
    let mut site = Site::new();
    site.net.config["ipam"]["sticky"] = false.into();
    assert_eq!(site.starts(["a.1", "b.1", "c.1"]), [2, 3, 4]);
    site.delete(["c.1"]);
    assert_eq!(site.starts(["c.2"]), [5], "it is off by default");
    site.net.config["ipam"]["sticky"] = true.into();
    site.node.reboot();
    assert_eq!(site.starts(["new.1", "b.2", "c.3", "a.2"]), [6, 3, 5, 2]);
}

#[test]
fn the_first_sticky_add_notes_the_pods_that_are_running() {
    needs!(Node);
    let mut site = Site::new();
    site.net.config["ipam"]["sticky"] = false.into();
    let [(_, leaked), _] = ["a.1", "b.1"].map(|id| site.start(id));
    let del_with_the_older_config = site.net.del("b.1");
    site.net.config["ipam"]["sticky"] = true.into();
    assert_eq!(site.starts(["new.1"]), [4]);
    leaked.delete();
    del_with_the_older_config.run().ok();
    assert_eq!(site.starts(["b.2", "a.2"]), [3, 2]);
}

#[test]
fn others_take_a_remembered_address_last_and_then_the_longest_free() {
    needs!(Node);
    for delay in [0, 120] {
        let mut site = Site::new();
        site.net.config["ipam"]["reuseDelay"] = delay.into();
        assert_eq!(site.starts(["a.1", "b.1", "c.1"]), [2, 3, 4]);
        site.net.add("nameless").run().ok();
        site.delete(["c.1", "a.1", "b.1", "nameless"]);
        assert_eq!(
            site.starts(["w.1", "x.1", "y.1", "z.1", "c.2"]),
            [6, 5, 4, 2, 3]
        );
        site.add("a.2")
            .run()
            .fails_with("no IP addresses available");
    }
}

#[test]
fn a_predecessor_that_may_be_live_keeps_its_address_and_its_late_del_harms_nobody() {
    needs!(Node);
    let site = Site::new();
    site.add("db.unseen").run().ok();
    assert_eq!(site.starts(["db.1", "db.2"]), [3, 4]);
    site.delete(["db.2", "db.1", "db.unseen"]);
    let (last_had, pod) = site.start("db.3");
    assert_eq!(last_had, 4);

    pod.delete();
    assert_eq!(site.starts(["db.4"]), [4]);
    site.delete(["db.3"]);
    assert_eq!(site.net.leases()["10.77.0.4"], "db.4\r\neth0");
}

#[test]
fn it_goes_by_namespace_name_and_interface_in_each_family() {
    needs!(Node);
    let mut site = Site::new();
    site.net.config["ipam"]["ranges"] = json!([[{"subnet": "fd77::/64"}]]);
    let first = site.add("db.1").run().addresses();
    site.delete(["db.1"]);
    for other in [
        site.add("db.2").ifname("net1"),
        site.add("db.3").for_pod("bank", "db"),
    ] {
        assert!(other.run().addresses().iter().all(|it| !first.contains(it)));
    }
    assert_eq!(site.add("db.4").run().addresses(), first);
}

#[test]
fn it_is_only_a_preference() {
    needs!(Node, HostLocal);
    type Change = fn(&mut Site);
    let changes: [(&str, Change); 5] = [
        ("excluded", |site| {
            site.net.config["ipam"]["exclude"] = json!(["10.77.0.2"])
        }),
        ("requested", |site| {
            _ = site.add("other").requesting("10.77.0.2").run().ok()
        }),
        ("the node's", |site| {
            site.node.add_address("eth0", "10.77.0.2")
        }),
        ("host-local's", |site| {
            site.net
                .add("other")
                .by(Plugin::HostLocal)
                .requesting("10.77.0.2")
                .run()
                .ok();
        }),
        ("forgotten", |site| {
            fs::write(site.net.notes_dir().join("v1/sticky"), [0xff; 60]).unwrap()
        }),
    ];
    for (name, change) in changes {
        let mut site = Site::new();
        assert_eq!(site.starts(["db.1"]), [2]);
        site.delete(["db.1"]);
        change(&mut site);
        assert_eq!(site.starts(["db.2"]), [3], "{name}");
    }
}

#[test]
fn what_is_remembered_is_bounded_and_churn_does_not_push_a_running_pod_out() {
    needs!(Node);
    let mut site = Site::new();
    site.net.config["ipam"]["subnet"] = "10.77.0.0/16".into();
    let (first, db) = site.start("db.1");
    // Many addresses to a call, so that few calls fill the note.
    let sets = Vec::from_iter((0..250).map(|n| json!([{"subnet": format!("10.78.{n}.0/24")}])));
    for n in 0..12 {
        site.add(&format!("job{n}"))
            .with_ipam("ranges", sets.clone())
            .run()
            .ok();
        site.delete([&format!("job{n}")]);
    }
    let size = fs::metadata(site.net.notes_dir().join("v1/sticky"))
        .unwrap()
        .len();
    assert!((25_000..=52_000).contains(&size), "{size}");
    db.delete();
    assert_eq!(site.starts(["db.2"]), [first]);
}

#[test]
fn a_value_that_is_no_boolean_is_an_error_that_names_the_key() {
    needs!(Node);
    for value in [json!("true"), json!(1)] {
        Site::new()
            .add("a")
            .with_ipam("sticky", value)
            .run()
            .fails_with("ipam.sticky must be true or false");
    }
}
