//! Other tests trust a node to be private and to change as a real one does.

use serde_json::json;

use super::{Network, Node, Plugin, needs};

#[test]
fn a_node_sees_nothing_of_its_neighbours() {
    needs!(Node);
    let (busy, quiet) = (Node::boot(), Node::boot());
    let pod = busy.pod("web");
    pod.add_address("eth0", "10.1.0.2/24");
    pod.add_address("eth0", "fd01::2");
    busy.add_address("uplink", "10.1.0.3");

    let shown = pod.program("ip").arg("address").run().ok().stdout;
    assert!(shown.contains("10.1.0.2/24") && shown.contains("fd01::2"));
    assert!(busy.sh("ip address").contains("10.1.0.3"));
    assert_eq!(
        quiet.sh("ip netns list; ls -d /var/lib/cni /var/lib/dpkg 2>/dev/null || true"),
        ""
    );
    assert_eq!(quiet.sh("ip -o -4 address").lines().count(), 1);
    let visible = quiet.sh("readlink /proc/1/ns/net /proc/self/ns/net | uniq");
    assert_eq!(visible.lines().count(), 1);
}

#[test]
fn a_reboot_ends_pods_changes_the_boot_id_and_keeps_the_store() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    let net = Network::on(&node, json!({"subnet": "192.0.2.0/29"}));
    let add = net.add("web").netns(node.pod("web").path());
    assert_eq!(add.by(Plugin::HostLocal).run().address(), "192.0.2.2");

    let boot_id = || node.sh("cat /proc/sys/kernel/random/boot_id");
    for _ in 0..2 {
        let before = boot_id();
        node.reboot();
        assert_ne!(boot_id(), before);
    }
    assert_eq!(node.sh("ip netns list"), "");
    assert_eq!(net.leased(), ["192.0.2.2"]);
}
