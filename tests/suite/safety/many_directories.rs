//! A network's directory costs the commands the same however many others there are, and whatever
//! has become of those.

use std::fs;

use serde_json::json;

use super::tracing::Trace;
use super::{FIVE, Scene};
use crate::support::{Fuse, Program, needs, podlease};

#[test]
fn system_calls_grow_no_faster_than_the_directories() {
    needs!(Node, Tool("strace"));
    let scene = Scene::new();
    scene.start("a");
    let system_calls = |directories: usize, command: &str| {
        for n in 0..directories {
            let dir = scene.net.data_dir().join(format!("old{n}"));
            fs::create_dir_all(&dir).unwrap();
            fs::write(dir.join("lock"), "").unwrap();
        }
        let trace = Trace::new(&[]);
        let ran = scene.command(command).under(trace.wrapper()).run();
        assert!(matches!(ran.status.code(), Some(0 | 1)), "{ran:#?}");
        let text = trace.text();
        assert!(text.contains(&format!("old{}", directories - 1)));
        text.lines().count()
    };
    let commands = ["metrics", "doctor"];
    let few = commands.map(|command| system_calls(20, command));
    let many = commands.map(|command| system_calls(80, command));
    assert!(
        many[0] < 4 * few[0] && many[1] < 4 * few[1],
        "{few:?}, and then {many:?}"
    );
}

/// Beside the scene's network, `other` has a config, and its leases in `data_dir`.
fn with_another_network(data_dir: &str) -> Scene {
    let scene = Scene::new();
    scene.leak(&scene.start("dead").0);
    let mut config = scene.net.config.clone();
    config["type"] = "bridge".into();
    scene.net.scratch_file("pods.conf", config.to_string());
    config["name"] = "other".into();
    config["ipam"]["subnet"] = json!("198.51.100.0/24");
    config["ipam"]["dataDir"] = json!(scene.net.data_dir().join(data_dir));
    scene.net.scratch_file("z-other.conf", config.to_string());
    scene
}

fn by_configs(scene: &Scene, command: &str) -> Program {
    let command = podlease([command, "--conf-dir"]).arg(scene.net.scratch());
    command.on(&scene.node)
}

#[test]
fn a_mount_that_hangs_costs_only_its_own_network() {
    needs!(Node, Fuse);
    for (data_dir, mount_point, link) in [
        ("", "other", None),
        ("", ".podlease/other", None),
        ("", "/run/remote", Some("other")),
        ("/run/remote/data", "/run/remote", None),
    ] {
        println!("{mount_point}");
        let scene = with_another_network(data_dir);
        let in_store = |name| scene.net.data_dir().join(name);
        let mount = Fuse::mount(&scene.node, in_store(mount_point).to_str().unwrap());
        if let Some(link) = link {
            std::os::unix::fs::symlink(mount_point, in_store(link)).unwrap();
        }
        mount.hang();

        let [gc, metrics, doctor] =
            ["gc", "metrics", "doctor"].map(|name| by_configs(&scene, name).spawn());
        let said = gc.wait().exits(2).stderr;
        assert!(
            said.contains("network other:") && said.contains("gives no answer"),
            "{said}"
        );
        assert_eq!(scene.net.leased(), [""; 0]);
        let metrics = metrics.wait().exits(2).stdout;
        for sample in [
            r#"readable{network="other"} 0"#,
            r#"readable{network="pods"} 1"#,
        ] {
            assert!(metrics.contains(sample), "{metrics}");
        }
        assert!(doctor.wait().exits(2).stdout.contains("gives"));
        mount.assert_still_hangs();
    }
}

#[test]
fn a_default_data_dir_that_cannot_be_listed_hides_no_network_elsewhere() {
    needs!(Node, Fuse);
    let scene = with_another_network("");
    let configs = "/var/lib/rancher/k3s/agent/etc/cni/net.d";
    let scratch = scene.net.scratch().display();
    scene.node.sh(&format!(
        "mkdir -p {configs}; cp {scratch}/pods.conf {configs}
        [ ! -d /etc/cni ] || mount -t tmpfs tmpfs /etc/cni"
    ));
    let mount = Fuse::mount(&scene.node, "/var/lib/cni/networks");
    mount.hang();
    let ran = podlease(["list"]).on(&scene.node).run();
    assert!(ran.stdout.contains(FIVE[0]), "{ran:#?}");
    assert!(
        ran.stderr.contains("cannot read /var/lib/cni/networks"),
        "{ran:#?}"
    );
    mount.assert_still_hangs();
}

#[test]
fn an_entry_that_is_dangling_a_loop_or_unreadable_hides_no_network() {
    needs!(Node, Tool("setpriv"));
    let scene = Scene::new();
    scene.start("a");
    scene.node.sh(&format!(
        "cd {}; ln -s nowhere dangling; ln -s loop loop; touch file
        mkdir -p /run/private/net; chown 4321 /run/private; chmod 700 /run/private
        ln -s /run/private/net denied",
        scene.net.data_dir().display()
    ));
    let bound_by_modes = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"];
    let ran = scene.command("list").under(bound_by_modes).run().exits(2);
    assert!(ran.stdout.contains(FIVE[0]), "{ran:#?}");
    assert_eq!(ran.stderr.lines().count(), 1, "{ran:#?}");
    assert!(ran.stderr.contains("network denied"), "{ran:#?}");
}
