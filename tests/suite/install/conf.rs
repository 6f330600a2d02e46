//! `install --conf`.

use std::fs;

use serde_json::{Value, json};

use super::Host;
use crate::support::{Ran, repo_path};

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

#[test]
fn every_example_installs() {
    let examples = fs::read_dir(repo_path("conf")).unwrap().flatten();
    let mut examples: Vec<_> = examples.map(|entry| entry.path()).collect();
    examples.retain(|path| path.extension().is_some_and(|it| it == "conflist"));
    assert!(!examples.is_empty());
    for example in examples {
        Host::bare().install().arg("--conf").arg(example).run().ok();
    }
}

#[test]
fn a_config_saved_on_windows_arrives_as_the_runtime_can_read_it() {
    let marked = format!("\u{feff}{}", valid());
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [marked.into_bytes(), utf16] {
        let host = Host::bare();
        install(&host, "a.conflist", saved).ok();
        assert_eq!(host.read("net.d/a.conflist"), valid());
    }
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
