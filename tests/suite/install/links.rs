//! A host-local that is a symlink, whose target may move or go while podlease has the name.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Host;
use crate::support::{Node, Program, needs, podlease};

impl Host {
    fn link(&self, name: &str, target: impl AsRef<Path>) {
        fs::create_dir_all(self.path("bin")).unwrap();
        let path = self.path("bin").join(name);
        let _ = fs::remove_file(&path);
        symlink(target, path).unwrap();
    }

    #[track_caller]
    fn target_of(&self, name: &str) -> PathBuf {
        fs::read_link(self.path("bin").join(name)).unwrap()
    }

    /// As k3s starts a release: it links each name to its binary, unless a file has that name.
    fn start_k3s(&self, release: &str) -> PathBuf {
        let binary = self.path(release).join("bin/cni");
        for name in ["cni", "bridge", "host-local"] {
            let found = fs::symlink_metadata(self.path("bin").join(name));
            if !found.is_ok_and(|it| it.is_file()) {
                self.link(name, &binary);
            }
        }
        binary
    }
}

#[test]
fn the_rollback_after_an_upgrade_of_k3s_links_to_the_release_that_runs() {
    // With neither in sight, podlease runs in a container.
    for in_sight in [&["old", "new"][..], &["new"], &[]] {
        let host = Host::bare();
        for release in in_sight {
            host.write_program(&format!("{release}/bin/cni"), release);
        }
        host.start_k3s("old");
        host.swap().run().ok();
        let new = host.start_k3s("new");
        assert!(host.holds_podlease("bin/host-local"));

        host.uninstall().arg("--purge").run().ok();
        assert_eq!(host.target_of("host-local"), new);
        assert_eq!(host.names("bin"), ["bridge", "cni", "host-local"]);
    }
}

#[test]
fn each_install_keeps_the_original_in_step_with_k3s() {
    let host = Host::bare();
    host.start_k3s("first");
    host.swap().run().ok();
    for release in ["second", "third"] {
        let binary = host.start_k3s(release);
        // What an installer leaves if it is killed as it moves the link.
        host.link(".host-local.original.new", "anywhere");
        host.swap().run().ok();
        assert_eq!(host.target_of("host-local.original"), binary);
        assert_eq!(host.swap().run().ok().stdout, "nothing to do\n");
    }
}

#[test]
fn a_link_that_no_upgrade_has_left_behind_comes_back_as_it_was() {
    let cases = [
        ("cni", "/elsewhere/cni"),
        ("./cni", "/elsewhere/cni"),
        ("/elsewhere/cni", "/elsewhere/another-program"),
        ("/elsewhere/host-local", "/elsewhere/cni"),
    ];
    for (original, neighbour) in cases {
        let host = Host::bare();
        host.link("host-local", original);
        host.link("cni", neighbour);
        host.swap().run().ok();
        let ran = host.uninstall().run().ok();
        assert!(ran.stdout.contains("cannot be seen from here"), "{ran:?}");
        assert_eq!(host.target_of("host-local"), Path::new(original));
    }
}

#[test]
fn podlease_keeps_the_name_rather_than_leave_a_link_that_leads_nowhere() {
    for target in ["plugins", "../old/host-local"] {
        let host = Host::bare();
        host.write_program("new/bridge", "bridge");
        host.link("bridge", "../new/bridge");
        host.link("host-local", target);
        host.swap().run().ok();

        let stderr = host.uninstall().run().exits(1).stderr;
        assert!(stderr.contains(&format!("{target}, which is")), "{stderr}");
        Program::new(host.path("bin/host-local")).run().ok();

        host.uninstall().arg("--force").run().ok();
        assert_eq!(host.target_of("host-local"), Path::new(target));
    }
}

#[test]
fn the_configs_of_k3s_are_read_for_its_plugin_directory() {
    needs!(Node);
    let node = Node::boot();
    let (bin, conf) = (
        "/var/lib/rancher/k3s/data/cni",
        "/var/lib/rancher/k3s/agent/etc/cni/net.d",
    );
    let config = r#"{"type": "bridge", "ipam": {"type": "host-local", "podCIDRFile": "/run/p"}}"#;
    node.sh(&format!(
        "mkdir -p {bin} {conf}; cp /bin/true {bin}/host-local; echo '{config}' >{conf}/10-pods.conf"
    ));
    let run = |command: &str| {
        podlease(command.split(' '))
            .arg("--bin-dir")
            .arg(bin)
            .on(&node)
            .run()
    };
    run("install --as-host-local").ok();
    assert!(run("uninstall").exits(1).stderr.contains(conf));
}
