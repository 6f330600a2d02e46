//! What holds for every command.

use super::{Site, TINY, assert_has};
use crate::support::{Plugin, needs, podlease, podlease_bin};

const LOOKING: [&str; 7] = [
    "list",
    "status",
    "history",
    "metrics",
    "doctor",
    "gc --dry-run",
    "gc --dry-run --keep - --force --grace 0s",
];

#[track_caller]
fn assert_looking_changes_nothing(site: &Site) {
    let before = site.fingerprint();
    for command in LOOKING {
        let ran = site.podlease(command).run();
        assert!(
            matches!(ran.status.code(), Some(0 | 1)) && !ran.stdout.is_empty(),
            "{ran:#?}"
        );
        assert_eq!(site.fingerprint(), before, "{command}");
    }
}

#[test]
fn looking_makes_no_directory_lock_or_note() {
    needs!(Node, HostLocal);
    let site = Site::with_subnet(TINY);
    assert_looking_changes_nothing(&site);
    site.podlease("gc").run().ok();
    assert!(!site.net.data_dir().exists());
    site.net.plant("10.77.0.6", "");
    assert_looking_changes_nothing(&site);
    site.start("web", Plugin::HostLocal);
    assert_looking_changes_nothing(&site);
}

#[test]
fn looking_mends_nothing() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    site.one_of_each_state();
    assert_looking_changes_nothing(&site);
    std::fs::remove_file(site.net.lease_dir().join("10.77.0.2")).unwrap();
    site.net.plant("10.77.0.6", "stranger\r\neth0");
    site.node.pod("squatter").add_address("eth0", "10.77.0.5");
    assert_looking_changes_nothing(&site);
}

#[test]
fn outside_text_steers_no_terminal() {
    needs!(Node);
    let site = Site::with_subnet(TINY);
    let name = "a\x1b[2J\nb\u{202e}\u{9b}\"\\";
    let pod = site.node.pod("gone");
    site.net
        .add("a")
        .netns(pod.path())
        .for_pod("shop", name)
        .run()
        .ok();
    pod.delete();
    site.net.plant("10.77.0.6", b"x\x1b]0;\x07\xff\r\n\x1b[0m");
    let is_plain = |text: &str| {
        text.chars()
            .all(|c| c == '\n' || !c.is_control() && c != '\u{202e}')
    };
    for command in LOOKING
        .into_iter()
        .chain(["list --json", "history --json", "doctor --json"])
    {
        let ran = site.podlease(command).run();
        assert!(!ran.stdout.is_empty(), "{ran:#?}");
        assert!(is_plain(&ran.stdout) && is_plain(&ran.stderr), "{ran:#?}");
    }
    assert_eq!(site.json("list")[0]["pod"]["name"], name);
    assert_eq!(site.podlease("list").run().stdout.lines().count(), 3);
}

/// A site whose `list` is too long for a pipe to hold.
fn crowded() -> Site {
    let site = Site::with_subnet("10.77.0.0/16");
    for n in 0..2000 {
        site.net
            .plant(&format!("10.77.{}.{}", 1 + n / 200, n % 200), "");
    }
    site.net.plant("lock", "");
    site
}

fn script(site: &Site, command: &str, reader: &str) -> String {
    let (program, dir) = (podlease_bin(), site.conf_dir());
    let command = format!(
        "{} {command} --conf-dir {}",
        program.display(),
        dir.display()
    );
    site.node.sh(&format!(
        "exec 3>&1; {{ {command} 2>&3; echo exit $? >&3; }} | {reader}"
    ))
}

#[test]
fn a_closed_pipe_is_quiet_and_stops_no_action() {
    needs!(Node);
    let site = crowded();
    for command in ["list", "list --json", "history", "status", "metrics", "gc"] {
        assert_eq!(script(&site, command, "true"), "exit 0\n", "{command}");
    }
    assert_eq!(site.net.leased().len(), 0);
}

#[test]
fn a_pager_does_not_hold_the_lock() {
    needs!(Node, Tool("flock"));
    let site = crowded();
    let lock = site.net.lease_dir().join("lock");
    let pager = format!(
        "{{ read -r _; flock -n {} echo unlocked; }}",
        lock.display()
    );
    for command in ["list", "history", "gc"] {
        assert_eq!(
            script(&site, command, &pager),
            "unlocked\nexit 0\n",
            "{command}"
        );
    }
}

#[test]
fn every_help_has_examples() {
    assert_has(&podlease(["--help"]).run().ok().stdout, "Examples:");
    for command in [
        "list", "status", "history", "gc", "release", "metrics", "doctor",
    ] {
        let help = podlease([command, "--help"]).run().ok().stdout;
        assert_has(&help, &format!("Examples:\n  podlease {command}"));
        podlease([command, "--no-such-flag"]).run().exits(2);
    }
}
