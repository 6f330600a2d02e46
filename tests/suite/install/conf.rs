//! `install --conf`.

use std::fs;

use serde_json::{Value, json};

use super::Host;
use crate::support::limits::{CAPPED, MIB, padded};
use crate::support::{Ran, needs, podlease, repo_path, saved_forms};

fn list(ipam: Value) -> String {
    let plugins = json!([{"type": "ptp", "ipam": ipam}]);
    format!(
        "{:#}\n",
        json!({"cniVersion": "1.0.0", "name": "pods", "plugins": plugins})
    )
}

fn valid() -> String {
    list(json!({"type": "podlease", "podCIDRFile": "/not/written/yet"}))
}

fn install(host: &Host, name: &str, content: impl AsRef<[u8]>) -> Ran {
    let file = host.write(name, content);
    host.install().arg("--conf").arg(file).run()
}

#[test]
fn the_config_follows_the_binary() {
    let host = Host::bare();
    let stdout = install(&host, "10-pods.conflist", valid()).ok().stdout;
    let paths = ["bin/podlease", "net.d/10-pods.conflist"].map(|it| host.path(it));
    let steps = paths.map(|path| format!("installed {}\n", path.display()));
    assert_eq!(stdout, steps.concat());
    assert_eq!(host.read("net.d/10-pods.conflist"), valid());

    let again = install(&host, "10-pods.conflist", valid()).ok();
    assert_eq!(again.stdout, "nothing to do\n");
}

#[test]
fn no_config_appears_when_the_binary_cannot_be_installed() {
    let host = Host::bare();
    host.write("bin/podlease/inside", "");
    install(&host, "10-pods.conflist", valid()).exits(2);
    assert_eq!(host.names("net.d"), [""; 0]);
}

/// The name and text of each config in conf/.
fn examples() -> Vec<(String, String)> {
    let entries = fs::read_dir(repo_path("conf")).unwrap().flatten();
    let names = entries.map(|entry| entry.file_name().into_string().unwrap());
    let read = |name: &str| fs::read_to_string(repo_path("conf").join(name)).unwrap();
    let lists = names.filter(|name| name.ends_with(".conflist"));
    let examples: Vec<_> = lists.map(|name| (name.clone(), read(&name))).collect();
    assert!(!examples.is_empty());
    examples
}

#[test]
fn every_example_arrives_as_the_runtime_can_read_it_however_it_was_saved() {
    let host = Host::bare();
    for (name, text) in examples() {
        let expected: Value = serde_json::from_str(&text).unwrap();
        for saved in saved_forms(&text) {
            install(&host, &name, saved).ok();
            let installed = host.path("net.d").join(&name);
            let arrived: Value = serde_json::from_slice(&fs::read(&installed).unwrap()).unwrap();
            assert_eq!(arrived, expected, "{name}");
            fs::remove_file(installed).unwrap();
        }
    }
}

#[test]
fn every_example_has_the_same_ranges_however_it_was_saved() {
    for (name, text) in examples() {
        let status_of = |saved: Vec<u8>| {
            let host = Host::bare();
            host.write(&format!("net.d/{name}"), saved);
            fs::create_dir(host.path("data")).unwrap();
            let status = podlease(["status", "--json", "--conf-dir"]).arg(host.path("net.d"));
            let ran = status.arg("--data-dir").arg(host.path("data")).run().ok();
            assert_eq!(ran.stderr, "");
            ran.json()
        };
        let expected = status_of(text.clone().into());
        assert!(expected[0]["network"].is_string(), "{expected}");
        let capitals = ["ipam", "ranges", "subnet", "plugins", "type", "fd00"]
            .iter()
            .fold(text.clone(), |text, word| {
                text.replace(word, &word.to_uppercase())
            });
        for saved in saved_forms(&text).into_iter().chain([capitals.into()]) {
            assert_eq!(status_of(saved), expected, "{name}");
        }
    }
}

#[test]
fn a_config_may_be_4_mib() {
    needs!(Tool("prlimit"));
    let host = Host::bare();
    let install = |length| {
        let file = host.write("a.conflist", padded(&valid(), length));
        host.install().arg("--conf").arg(file).under(CAPPED).run()
    };
    let ran = install(4 * MIB + 1).exits(2);
    assert!(ran.stderr.contains("4 MiB"), "{ran:?}");
    install(4 * MIB).ok();
}

#[test]
fn a_config_that_would_not_work_is_refused_before_anything_is_installed() {
    let host_bits = list(json!({"type": "podlease", "subnet": "10.0.0.1/24"}));
    let no_ranges = list(json!({"type": "podlease"}));
    let single = json!({"cniVersion": "1.0.0", "name": "pods", "type": "ptp",
        "ipam": {"type": "podlease", "subnet": "10.0.0.0/24"}});
    for (name, content, complaint) in [
        ("a.conflist", host_bits, "host bits"),
        ("a.conflist", no_ranges, "no IP ranges"),
        ("a.conflist", valid().replace("pods", "../x"), "name"),
        ("a.conflist", valid().replace(',', ""), "line"),
        ("a.conflist", single.to_string(), "end in .conf"),
        ("a.conf", valid(), "end in .conflist"),
        (
            "a.conflist",
            valid().replace("podlease", "podlese"),
            "ipam.type",
        ),
        ("a.conflist", valid().replace("ptp", ""), "no \"type\""),
        ("a.txt", valid(), ".conflist, .conf or .json"),
    ] {
        let host = Host::bare();
        let stderr = install(&host, name, content).exits(2).stderr;
        assert!(
            stderr.contains(name) && stderr.contains(complaint),
            "{stderr}"
        );
        assert_eq!(host.names(""), [name]);
    }
}

#[test]
fn a_pod_cidr_file_for_host_local_needs_podlease_under_that_name() {
    let host = Host::with_host_local();
    let config = valid().replace("podlease", "host-local");
    let stderr = install(&host, "a.conflist", &config).exits(1).stderr;
    assert!(stderr.contains("--as-host-local"), "{stderr}");
    assert_eq!(host.names("net.d"), [""; 0]);

    host.swap().run().ok();
    install(&host, "a.conflist", &config).ok();
}

#[test]
fn a_subnet_too_small_for_host_local_needs_podlease_under_that_name() {
    let config = list(json!({"type": "host-local", "subnet": "10.0.0.1/32"}));
    let ran = install(&Host::with_host_local(), "a.conflist", config);
    assert!(ran.exits(1).stderr.contains("one or two addresses"));
}

#[test]
fn a_config_that_hides_the_new_one_is_pointed_out() {
    let host = Host::bare();
    host.write("net.d/00-notes.txt", "");
    host.write("net.d/05-other.conf", "{}");
    let stdout = install(&host, "10-pods.conflist", valid()).ok().stdout;
    assert!(stdout.contains("05-other.conf comes first"), "{stdout}");
}

#[test]
fn a_misspelt_key_is_pointed_out() {
    let config = list(json!({"type": "podlease", "subnet": "10.0.0.0/24", "maxLease": 3}));
    let stdout = install(&Host::bare(), "a.conflist", config).ok().stdout;
    assert!(stdout.contains("ipam.maxLease is not a key"), "{stdout}");
}
