//! Taking host-local's name, and giving it back.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use super::{Host, ORIGINAL};
use crate::support::{Program, podlease_bin};

/// Another build of podlease: the same program with other bytes.
fn older_podlease() -> Vec<u8> {
    [fs::read(podlease_bin()).unwrap(), b"older".into()].concat()
}

#[test]
fn a_plain_install_gives_a_program_that_runs_and_leaves_host_local_alone() {
    let host = Host::with_host_local();
    let strict_umask = ["sh", "-c", "umask 077; exec \"$@\"", "-"];
    host.install().under(strict_umask).run().ok();

    let installed = host.path("bin/podlease");
    assert_eq!(fs::metadata(&installed).unwrap().mode() & 0o7777, 0o755);
    let version = Program::new(installed).arg("--version").run().ok();
    assert!(version.stdout.starts_with("podlease "));
    assert_eq!(host.names("bin"), ["host-local", "podlease"]);
    assert_eq!(host.read("bin/host-local"), ORIGINAL);
}

#[test]
fn the_very_same_file_comes_back_however_often_each_command_runs() {
    let host = Host::with_host_local();
    let identity = || {
        let file = fs::metadata(host.path("bin/host-local")).unwrap();
        (file.ino(), file.mode(), file.modified().unwrap())
    };
    let original = identity();

    host.swap().run().ok();
    assert!(host.holds_podlease("bin/host-local") && host.holds_podlease("bin/podlease"));
    let swapped = identity();
    assert_eq!(host.swap().run().ok().stdout, "nothing to do\n");
    assert_eq!(identity(), swapped);

    for _ in 0..2 {
        host.uninstall().run().ok();
        assert_eq!(identity(), original);
        assert_eq!(host.names("bin"), ["host-local", "podlease"]);
    }
    for _ in 0..2 {
        host.uninstall().arg("--purge").run().ok();
        assert_eq!(host.names("bin"), ["host-local"]);
    }
}

#[test]
fn an_upgrade_keeps_the_first_original_and_replaces_both_names() {
    for flags in [&["--as-host-local"][..], &[]] {
        let host = Host::with_host_local();
        host.swap().run().ok();
        host.write("bin/host-local", older_podlease());
        host.write("bin/podlease", older_podlease());

        host.install().args(flags).run().ok();
        assert!(host.holds_podlease("bin/host-local") && host.holds_podlease("bin/podlease"));
        host.uninstall().run().ok();
        assert_eq!(host.read("bin/host-local"), ORIGINAL);
    }
}

#[test]
fn a_podlease_put_there_by_hand_is_never_taken_for_the_original() {
    let by_hand: [fn(&Host); 3] = [
        |host| host.write_program("bin/host-local", older_podlease()),
        |host| symlink("podlease", host.path("bin/host-local")).unwrap(),
        |host| symlink("/out/of/sight/podlease", host.path("bin/host-local")).unwrap(),
    ];
    for put in by_hand {
        let host = Host::bare();
        host.write_program("bin/podlease", older_podlease());
        put(&host);
        host.swap().run().ok();
        assert_eq!(host.names("bin"), ["host-local", "podlease"]);
        assert!(host.holds_podlease("bin/host-local"));
    }
}

#[test]
fn with_no_original_the_name_stays_until_no_config_calls_it() {
    let host = Host::bare();
    host.swap().run().ok();
    assert!(host.uninstall().run().ok().stdout.contains("no original"));
    assert!(host.holds_podlease("bin/host-local"));

    let implicit = r#"{"name": "cbr0", "plugins": [{"type": "flannel"}]}"#;
    let config = host.write("net.d/10-flannel.conflist", implicit);
    host.uninstall().arg("--purge").run().exits(1);
    assert_eq!(host.names("bin"), ["host-local", "podlease"]);

    fs::remove_file(config).unwrap();
    host.uninstall().arg("--purge").run().ok();
    assert_eq!(host.names("bin"), [""; 0]);
}

#[test]
fn a_newer_host_local_from_its_package_is_the_one_that_remains() {
    for swapped_again in [false, true] {
        let host = Host::with_host_local();
        host.swap().run().ok();
        // In place, as cp does it.
        host.write("bin/host-local", "newer");
        assert!(host.holds_podlease("bin/podlease"));
        if swapped_again {
            host.swap().run().ok();
            assert!(host.holds_podlease("bin/host-local"));
        }
        host.uninstall().run().ok();
        assert_eq!(host.read("bin/host-local"), "newer");
        assert_eq!(host.names("bin"), ["host-local", "podlease"]);
    }
}

#[test]
fn an_empty_file_from_a_failed_copy_does_not_cost_the_original() {
    for swapped_again in [false, true] {
        let host = Host::with_host_local();
        host.swap().run().ok();
        host.write("bin/host-local", "");
        if swapped_again {
            host.swap().run().ok();
            assert!(host.holds_podlease("bin/host-local"));
        }
        host.uninstall().run().ok();
        assert_eq!(host.read("bin/host-local"), ORIGINAL);
    }
}

#[test]
fn uninstall_removes_nothing_where_podlease_never_was() {
    let host = Host::with_host_local();
    host.write("bin/host-local.original", "an operator's backup");
    assert_eq!(host.uninstall().run().ok().stdout, "nothing to do\n");
    assert_eq!(host.names("bin"), ["host-local", "host-local.original"]);
}

#[test]
fn a_swap_says_so_when_there_was_nothing_to_swap() {
    let warns = |host: Host| host.swap().run().ok().stdout.contains("no host-local in");
    assert!(warns(Host::bare()));
    assert!(!warns(Host::with_host_local()));
}

#[test]
fn a_symlink_to_a_multi_call_binary_comes_back_and_its_target_is_untouched() {
    for target in ["cni", "/out/of/sight/cni"] {
        let host = Host::bare();
        host.write_program("bin/cni", ORIGINAL);
        symlink(target, host.path("bin/host-local")).unwrap();

        host.swap().run().ok();
        assert!(host.holds_podlease("bin/host-local"));
        assert_eq!(host.read("bin/cni"), ORIGINAL);

        host.uninstall().run().ok();
        let restored = fs::read_link(host.path("bin/host-local")).unwrap();
        assert_eq!(restored.to_str(), Some(target));
    }
}

#[test]
fn what_cannot_be_done_is_named_and_changes_nothing() {
    let host = Host::bare();
    let stderr = host.uninstall().run().exits(2).stderr;
    assert!(stderr.contains("cannot open"), "{stderr}");

    host.write("bin/host-local/inside", "");
    let stderr = host.swap().run().exits(2).stderr;
    assert!(stderr.contains("host-local is not a file"), "{stderr}");
    assert_eq!(host.names("bin"), ["host-local"]);
}
