//! Output on a real pseudo-terminal, and in a pipe.

use serde_json::json;

use super::{Site, assert_has};
use crate::support::{Program, needs};

const POD: &str = "kube-prometheus-stack-operator-5d78c9869d-x2x7q";
const RED: &str = "\x1b[31m";

/// Both streams, as a terminal of that width gets them.
fn shown(command: Program, width: usize) -> String {
    let script = format!(r#"exec script -qec "stty cols {width} rows 24; $*" /dev/null"#);
    let ran = command.under(["sh", "-c", &script, "sh"]).run();
    ran.stdout.replace('\r', "")
}

/// With values as long as a real node's.
fn busy() -> Site {
    let ranges = json!([[{"subnet": "10.244.113.0/24"}], [{"subnet": "fd00:10:244:113::/64"}]]);
    let site = Site::new(json!({"ranges": ranges, "maxLeases": 9}));
    site.one_of_each_state();
    let add = site
        .net
        .add(&"3f9c0a71".repeat(8))
        .for_pod("monitoring", POD);
    add.clone().run().ok();
    add.ifname("net1")
        .requesting("10.244.113.1")
        .run()
        .failure();
    site
}

#[test]
fn no_line_is_wider_than_the_terminal() {
    needs!(Node, Tool("script"));
    let site = busy();
    for command in [
        "list",
        "status",
        "history",
        "history monitoring/",
        "history 10.1.1.1 --since 1h",
        "gc --dry-run",
        "release web gone --dry-run",
        "list --help",
        "history --help",
    ] {
        for width in [80, 120] {
            let text = shown(site.podlease(command).env("NO_COLOR", "1"), width);
            let widest = text.lines().map(|it| it.chars().count()).max();
            assert!(
                (40..=width).contains(&widest.unwrap()),
                "{command}:\n{text}"
            );
        }
    }
}

#[test]
fn a_terminal_gets_the_short_form_unless_it_asks_for_the_wide_one() {
    needs!(Node, Tool("script"));
    let site = busy();
    let short = shown(site.podlease("list"), 100);
    assert_has(&short, &format!("monitoring/{POD}"));
    assert_has(&short, "(sandbox id-vague)");
    assert_has(&short, "/run/netns/gone is gone");
    assert_has(&short, "8 addresses of 3 pods and 1 unnamed sandbox");
    assert!(!short.contains("eth0") && !short.contains("/run/netns/web"));
    let wide = shown(site.podlease("list -o wide"), 80);
    for part in [
        "SANDBOX",
        "eth0",
        "its network namespace exists at /run/netns/web",
    ] {
        assert_has(&wide, part);
    }
    let status = shown(site.podlease("status"), 80);
    for part in [
        "UNKNOWN",
        "1.8e19",
        "Counts are of addresses",
        "for 4 addresses",
    ] {
        assert_has(&status, part);
    }
}

#[test]
fn only_a_terminal_gets_colour_and_only_if_it_wants_it() {
    needs!(Node, Tool("script"));
    let site = busy();
    let list = site.podlease("list --state stale");
    assert_has(&shown(list.clone(), 80), &format!("{RED}stale"));
    assert_has(&shown(list.clone().env("NO_COLOR", ""), 80), RED);
    for plain in [
        shown(list.clone().env("NO_COLOR", "1"), 80),
        shown(list.clone().env("TERM", "dumb"), 80),
        shown(list.clone().arg("--json"), 80),
        list.args(["-o", "wide"]).run().ok().stdout,
    ] {
        assert!(
            plain.contains("stale") && !plain.contains('\x1b'),
            "{plain:?}"
        );
    }
}

#[test]
fn a_pipe_gets_the_wide_columns() {
    needs!(Node);
    let site = busy();
    let holder = "NETWORK ADDRESS POD SANDBOX INTERFACE";
    for (command, header) in [
        ("list", format!("{holder} AGE STATE REASON")),
        ("gc --dry-run", format!("{holder} AGE STATE REASON")),
        ("history", format!("{holder} FROM UNTIL REASON")),
        (
            "status",
            "NETWORK RANGES SIZE USED STALE UNKNOWN LEAKED FREE USAGE".into(),
        ),
    ] {
        let table = site
            .podlease(command)
            .env("COLUMNS", "40")
            .run()
            .ok()
            .stdout;
        let first = table.lines().next().unwrap().split_whitespace();
        assert_eq!(Vec::from_iter(first).join(" "), header);
        let as_json = site.podlease(command).args(["-o", "json"]).run().ok();
        assert_eq!(as_json.json(), site.json(command));
    }
    assert_eq!(site.podlease("list").run().stdout.lines().count(), 9);
}
