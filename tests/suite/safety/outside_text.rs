//! Errors end up in terminals and logs, so no text from outside may steer or forge them.

use std::fs;

use serde_json::json;

use super::host_ports::{stand_in, start_with_port, with_stand_in};
use super::{ONLY, Scene};
use crate::support::{Reply, needs};

/// It has no `;`, `=`, `/` or space, so that it can be a value in `CNI_ARGS` or a file's name.
const HOSTILE: &str = "evil\u{1b}[2J\u{7}\u{7f}\u{9b}\u{202e}\u{2066}\u{200f}\nforged";

#[track_caller]
fn assert_harmless(text: &str) {
    let steers = |c: char| !c.is_ascii_graphic() && c != '\n' && HOSTILE.contains(c);
    let forges = text.contains("\nforged");
    assert!(!text.contains(steers) && !forges, "{text:?}");
}

#[track_caller]
fn assert_fails_harmlessly(reply: &Reply) {
    assert_harmless(&reply.failure().text());
    assert_harmless(&reply.stderr);
}

/// The text is escaped, not left out.
#[track_caller]
fn assert_quotes_harmlessly(reply: &Reply) {
    assert_fails_harmlessly(reply);
    reply.fails_with("evil");
}

/// Binds a new namespace at a hostile path.
fn hostile_namespace(scene: &Scene) -> String {
    scene.node.sh(&format!("ip netns add '{HOSTILE}'"));
    format!("/run/netns/{HOSTILE}")
}

#[test]
fn the_environment_is_escaped() {
    needs!(Node);
    let scene = Scene::new();
    for (name, value) in [
        ("CNI_COMMAND", HOSTILE.to_owned()),
        ("CNI_CONTAINERID", HOSTILE.to_owned()),
        ("CNI_IFNAME", HOSTILE.to_owned()),
        ("CNI_ARGS", HOSTILE.to_owned()),
        ("CNI_ARGS", format!("{HOSTILE}=1")),
        ("CNI_ARGS", format!("IP={HOSTILE}")),
        ("CNI_ARGS", format!("IgnoreUnknown={HOSTILE}")),
    ] {
        println!("{name}={value:?}");
        let reply = scene.net.add("a").env(name, value).run();
        // What CNI_ARGS holds beside an address may be ignored.
        if name == "CNI_ARGS" && reply.succeeded() {
            assert_harmless(&reply.stderr);
        } else {
            assert_fails_harmlessly(&reply);
        }
    }
}

#[test]
fn the_configs_values_are_escaped() {
    needs!(Node);
    let scene = Scene::new();
    let add = || scene.net.add("a");
    let cannot_be_made = format!("/proc/{HOSTILE}");
    for key in ["subnet", "rangeStart", "gateway", "reclaim", "reuseDelay"] {
        println!("{key}");
        assert_fails_harmlessly(&add().with_ipam(key, HOSTILE).run());
    }
    for call in [
        add().with("name", HOSTILE),
        add().with("cniVersion", HOSTILE),
        add().with_ipam("exclude", json!([HOSTILE])),
        add().with_ipam("routes", json!([{"dst": HOSTILE}])),
        add().requesting(HOSTILE),
    ] {
        assert_fails_harmlessly(&call.run());
    }
    for key in ["dataDir", "resolvConf"] {
        assert_quotes_harmlessly(&add().with_ipam(key, &*cannot_be_made).run());
    }
}

#[test]
fn a_lease_files_content_is_escaped() {
    needs!(Node);
    for content in [format!("{HOSTILE}\r\neth0"), format!("a\r\n{HOSTILE}")] {
        let scene = Scene::with_one_address();
        scene.net.plant(ONLY, content);
        assert_fails_harmlessly(&scene.net.add("asks").requesting(ONLY).run());
        assert_fails_harmlessly(&scene.net.add("late").run());
        assert_fails_harmlessly(&scene.net.status().run());
        assert_harmless(&scene.command(&format!("release {ONLY}")).run().stderr);

        scene.node.reboot();
        let heir = scene.net.add("heir").run();
        assert_eq!(heir.address(), ONLY);
        assert_harmless(&heir.stderr);
    }
}

#[test]
fn a_pods_name_is_escaped() {
    needs!(Node);
    let scene = Scene::with_one_address();
    let (pod, add) = scene.add("a");
    add.for_pod(HOSTILE, HOSTILE).run().ok();
    assert_quotes_harmlessly(&scene.net.add("asks").requesting(ONLY).run());
    assert_fails_harmlessly(&scene.net.add("late").run());

    scene.leak(&pod);
    let heir = scene.net.add("heir").run();
    assert!(heir.stderr.contains("evil"), "{heir:#?}");
    assert_harmless(&heir.stderr);
}

#[test]
fn cni_netns_is_escaped() {
    needs!(Node);
    let scene = Scene::with_one_address();
    let netns = hostile_namespace(&scene);
    scene.net.add("a").netns(&netns).run().ok();
    scene.wire("a", &format!("'{netns}'"), ONLY);
    let elsewhere = scene.net.add("a").netns(scene.node.pod("second").path());
    assert_fails_harmlessly(&elsewhere.run());
    assert_fails_harmlessly(&scene.net.add("asks").requesting(ONLY).run());
    let release = scene.command(&format!("release {ONLY}")).run();
    assert_harmless(&release.stderr);

    scene.node.sh(&format!("ip netns delete '{HOSTILE}'"));
    scene.await_unwired("a");
    let heir = scene.net.add("heir").run();
    assert!(heir.stderr.contains("evil"), "{heir:#?}");
    assert_harmless(&heir.stderr);
}

#[test]
fn the_path_of_a_namespace_that_a_survey_found_is_escaped() {
    needs!(Node);
    let scene = Scene::with_one_address();
    let netns = hostile_namespace(&scene);
    scene.wire("a", &format!("'{netns}'"), ONLY);
    assert_quotes_harmlessly(&scene.net.add("asks").requesting(ONLY).run());
    assert_fails_harmlessly(&scene.net.add("late").run());
}

#[test]
fn portmaps_words_are_escaped() {
    needs!(Node);
    let error = json!({"code": 999, "msg": HOSTILE, "details": HOSTILE});
    for (words, stream) in [(error.to_string(), 1), (HOSTILE.into(), 2)] {
        let scene = Scene::with_one_address();
        scene.node.enter(|| fs::write("/run/words", words).unwrap());
        stand_in(&scene, &format!("cat /run/words >&{stream}; exit 1"));
        scene.leak(&start_with_port(&scene));
        assert_quotes_harmlessly(&with_stand_in(scene.net.add("late")).run());
        assert_harmless(&with_stand_in(scene.net.gc(&[])).run().stderr);
    }
}
