//! `doctor` and `audit` on a terminal, and in a pipe.

use serde_json::json;

use super::{CONF_DIR, Host, listed, pods};
use crate::support::{Program, needs, podlease};

fn on_80_columns(command: Program) -> String {
    let script = r#"exec script -qec "stty cols 80; $*" /dev/null"#;
    let command = command
        .env("NO_COLOR", "1")
        .under(["sh", "-c", script, "sh"]);
    command.run().stdout.replace('\r', "")
}

#[test]
fn a_terminal_gets_wrapped_lines_unless_it_asks_for_wide_ones() {
    needs!(Node, Peer("bridge"), Tool("script"));
    let host = Host::with(&listed(&pods(), &[]));
    let node = |name: &str| json!({"kind": "Node", "metadata": {"name": name.repeat(30)}, "spec": {"podCIDR": "10.0.0.0/24"}});
    host.configure("/run/dump.json", json!([node("a"), node("b")]));
    let audit = podlease(["audit", "/run/dump.json"]).on(&host.node);
    for command in [host.doctor(), audit] {
        let piped = command.clone().run().exits(1).stdout;
        let widest = |text: &str| text.lines().map(str::len).max().unwrap();
        assert!(
            piped.starts_with("SEVERITY  CHECK") && widest(&piped) > 80,
            "{piped}"
        );
        let shown = on_80_columns(command.clone());
        assert!((60..=80).contains(&widest(&shown)), "{shown}");
        assert_eq!(on_80_columns(command.clone().args(["-o", "wide"])), piped);
        let json = command.clone().args(["-o", "json"]).run().json();
        assert_eq!(json, command.arg("--json").run().json());
    }
    let cure = format!("`mv -n {CONF_DIR}/10-pods.conf {CONF_DIR}/10-pods.conflist`");
    assert!(on_80_columns(host.doctor()).contains(&cure));
}
