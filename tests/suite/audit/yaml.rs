//! Dumps in YAML.

use serde_json::{Value, json};

use super::input::{KUBECTL_GET, fixture};
use super::{Report, audit_of, node, refuses};
use crate::support::saved_forms;

pub fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn list_of(item: &Value) -> String {
    yaml(&json!({"apiVersion": "v1", "items": [item], "kind": "List"}))
}

const FIRST: &str = "kind: Node\nmetadata:\n  name: n\nspec:\n  podCIDR: 10.0.0.0/24\n";

#[test]
fn a_real_dump_reads_as_its_json_does_however_it_was_saved() {
    let json = fixture(KUBECTL_GET);
    let dump = yaml(&serde_json::from_str(&json).unwrap());
    let expected = audit_of(json).run().ok().stdout;
    for bytes in saved_forms(&dump) {
        assert_eq!(audit_of(bytes).run().ok().stdout, expected);
    }
}

#[test]
fn every_shape_gives_the_same_findings() {
    let [n, y] = ["n", "y"].map(|name| node(name, &["10.0.0.0/24"]));
    let second = yaml(&y);
    for input in [
        format!("{FIRST}---\n{second}"),
        format!("# Nodes\n---\n{FIRST}...\n---\n# Nothing\n---\n{second}---\n"),
        format!("{FIRST}---\n{y}\n"),
        format!("{}{second}", yaml(&n)),
        list_of(&n) + &list_of(&y),
        format!("{FIRST}---\n").repeat(2000) + &second,
        yaml(&json!([n, y])),
        "items:\n- {metadata: {name: n}, spec: &spec {podCIDR: 10.0.0.0/24}}\n\
         - {metadata: {name: y}, spec: {<<: *spec}}\nkind: NodeList\n"
            .to_owned(),
    ] {
        Report::from(audit_of(input)).finds(&["problem cidr-overlap: n y"]);
    }
}

#[test]
fn bad_yaml_is_refused_with_its_cause() {
    let list = list_of(&node("n", &["10.0.0.0/24"]));
    for (input, cause) in [
        (list.replace("kind: List\n", ""), "it is cut short"),
        (format!("{FIRST}  - stray\n bad: ["), "line 6"),
        (format!("{FIRST}\0\n---\n{FIRST}"), "NUL byte"),
        (
            FIRST.to_owned() + &"# x\n".repeat(20_000) + "\0",
            "NUL byte",
        ),
        (
            FIRST.replace("/24", "/33"),
            "Node n: \"10.0.0.0/33\" is not a CIDR",
        ),
        (format!("{FIRST}---\nreplicas: 3\n"), "has no \"kind\""),
        (
            format!("{FIRST}---\nplain words\n"),
            "expected a Kubernetes object",
        ),
        (format!("{FIRST}status: *absent\n"), "line 6"),
        (
            "kind: Status\nmessage: \"no\\e[2J\"\n".to_owned(),
            "API server: no\\u{1b}[2J",
        ),
    ] {
        refuses(input, cause);
    }
}

#[test]
fn nesting_and_aliases_are_limited() {
    refuses("- ".repeat(100_000), "nested more than 64 deep");
    refuses(format!("{FIRST}status: {}", "[".repeat(100_000)), "line 6");

    let level = |n: u32| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let levels = String::from_iter((1..12).map(level));
    refuses(format!("{FIRST}a0: &a0 x\n{levels}"), "alias");

    let long = |bytes| format!("{FIRST}text: &text {}\n", "x".repeat(bytes));
    let copies = format!("endpoints: [{}]\n", "*text,".repeat(10_000));
    refuses(long(100_000) + &copies, "limit of 16 MiB");
    refuses(long(1 << 20), "line 6 has a YAML anchor");
}
