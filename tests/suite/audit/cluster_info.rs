//! The output of `kubectl cluster-info dump`.

use serde_json::{Value, json};

use super::yaml::yaml;
use super::{Report, audit_of, node, pod, refuses, service};

pub fn logs(container: &str, text: &str) -> String {
    let title = format!("logs for container {container} of pod shop/a ====\n");
    format!("==== START {title}{text}==== END {title}")
}

/// Its items have no kind of their own.
fn typed_list(mut item: Value) -> Value {
    let fields = item.as_object_mut().unwrap();
    let kind = format!("{}List", fields.remove("kind").unwrap().as_str().unwrap());
    json!({"apiVersion": fields.remove("apiVersion"), "items": [item], "kind": kind})
}

/// In JSON and in YAML, with `logs` before its last list and after it.
fn dumps(logs: &str) -> [String; 2] {
    let lists = [
        node("n", &["10.0.0.0/24"]),
        json!({"apiVersion": "v1", "kind": "Event", "message": "Pulled"}),
        service("dns", &["10.96.0.10"]),
        pod("a", "n", &["10.0.0.2"]),
        pod("b", "n", &["10.0.0.2"]),
    ]
    .map(typed_list);
    let as_json = lists.each_ref().map(|list| format!("{list:#}\n"));
    let as_yaml = lists.each_ref().map(|list| format!("---\n{}", yaml(list)));
    [as_json, as_yaml].map(|[first @ .., last]| format!("{}{logs}{last}{logs}", first.concat()))
}

#[test]
fn logs_are_passed_over_whatever_they_hold() {
    let intruder = pod("intruder", "n", &["10.0.0.2"]);
    let mut texts = vec![
        String::new(),
        "{\"level\": \"info\"\n---\n\0\x1b[2J\n".to_owned(),
        "no line end".to_owned(),
        format!("{}{intruder}\n", logs("inner", "")),
    ];
    // The closing marker then lies across two of the pieces in which a long line is read.
    texts.extend([4040, 4090, 8192].map(|length| "x".repeat(length)));
    for text in texts {
        for dump in dumps(&logs("web", &text).repeat(2)) {
            let report = Report::from(audit_of(dump)).finds(&["problem shared-address: a b"]);
            assert_eq!(report.0["read"]["services"], 1);
        }
    }
}

#[test]
fn crlf_and_an_older_kubectls_last_line_are_accepted() {
    for dump in dumps(&logs("web", "ready\n")) {
        let dump = (dump + "Cluster info dumped to standard output\n").replace('\n', "\r\n");
        Report::from(audit_of(dump)).finds(&["problem shared-address: a b"]);
    }
}

#[test]
fn a_dump_that_stops_in_a_log_is_refused() {
    for dump in dumps(&logs("web", &"ready\n".repeat(20_000))) {
        refuses(
            &dump[..dump.len() - 100],
            "it is cut short, in the logs for container web of pod shop/a",
        );
    }
}

#[test]
fn an_error_after_a_log_has_its_true_line() {
    let dump = format!("[]\n{}oops", logs("web", "one\ntwo\n"));
    refuses(dump, "at line 6 column");
}
