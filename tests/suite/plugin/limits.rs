//! Each limit from just below and just above, and the worst input that fits, all under a cap on
//! memory and processor time.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::{for_each, tiny_network};
use crate::support::limits::{CAPPED, MIB, padded};
use crate::support::{Call, Network, Reply, needs, subnets};

#[track_caller]
fn run_capped(call: Call) -> Reply {
    call.under(CAPPED).run()
}

/// Distinct /30s, none of them on any interface.
fn small_subnets(count: u32) -> impl Iterator<Item = String> {
    let first = Ipv4Addr::new(250, 0, 0, 0).to_bits();
    (0..count).map(move |n| format!("{}/30", Ipv4Addr::from_bits(first + 4 * n)))
}

#[test]
fn stdin_may_be_4_mib() {
    needs!(Tool("prlimit"));
    let net = tiny_network();
    let of_length = |call: Call, length| call.stdin(padded(&net.config.to_string(), length));
    run_capped(of_length(net.add("a"), 4 * MIB)).ok();
    run_capped(of_length(net.add("b"), 4 * MIB + 1)).fails_with("4 MiB");
    run_capped(of_length(net.del("a"), 4 * MIB + 1)).fails_with("4 MiB");

    let endless = net
        .add("b")
        .under(["sh", "-c", "exec \"$@\" </dev/zero", "sh"]);
    run_capped(endless).fails_with("4 MiB");
    assert_eq!(net.leased(), ["203.0.113.2"]);
}

#[test]
fn a_container_id_may_be_4096_bytes() {
    needs!(Tool("prlimit"));
    let net = tiny_network();
    let id = |last: &str| "c".repeat(4095) + last;
    assert_eq!(run_capped(net.add(&id("a"))).address(), "203.0.113.2");
    assert_eq!(run_capped(net.add(&id("b"))).address(), "203.0.113.3");

    let failure = run_capped(net.add(&id("ab"))).failure();
    assert_eq!(failure.code, 4);
    assert!(
        failure.text().replace(',', "").contains("4096"),
        "{failure:#?}"
    );

    run_capped(net.check(&id("a"))).ok();
    run_capped(net.del(&id("a"))).ok();
    assert_eq!(net.leased(), ["203.0.113.3"]);
}

#[test]
fn an_interface_name_may_be_15_bytes() {
    needs!(Tool("prlimit"));
    let net = tiny_network();
    let add = |length| run_capped(net.add("a").ifname("e".repeat(length)));
    add(15).ok();
    assert_eq!(add(16).fails_with("less than 16 characters").code, 4);
}

#[test]
fn a_time_may_be_from_0_to_4294967295_seconds() {
    needs!(Tool("prlimit"));
    for_each(["reuseDelay", "lockTimeout"], |key| {
        let net = tiny_network();
        let add = |seconds: i64| run_capped(net.add("a").with_ipam(key, seconds));
        let most = i64::from(u32::MAX);
        for seconds in [0, most] {
            add(seconds).ok();
        }
        for seconds in [-1, most + 1] {
            assert_eq!(add(seconds).fails_with("from 0 to 4294967295").code, 7);
        }
    });
}

#[test]
fn an_error_quotes_8_kib_at_most() {
    needs!(Tool("prlimit"));
    let msg_of_length = |length: usize| {
        let subnet = "x".repeat(length - "invalid CIDR address: ".len());
        run_capped(tiny_network().add("a").with_ipam("subnet", subnet))
            .failure()
            .msg
    };
    let whole = msg_of_length(8192);
    assert_eq!(whole.len(), 8192);
    assert_eq!(msg_of_length(8193), whole + "…");
}

#[test]
fn thousands_of_range_sets_are_leased_leased_again_and_released() {
    needs!(Tool("prlimit"));
    let sets: Value = small_subnets(3_000)
        .map(|cidr| json!([{"subnet": cidr}]))
        .collect();
    let net = Network::new(json!({"ranges": sets}));
    let addresses = run_capped(net.add("a")).addresses();
    assert_eq!(addresses.len(), 3_000);
    assert_eq!(net.leased(), addresses);

    assert_eq!(run_capped(net.add("a")).addresses(), addresses);
    run_capped(net.add("b")).fails_with("range 0: no IP addresses available");
    assert_eq!(net.leased(), addresses);

    run_capped(net.del("a")).ok();
    assert!(net.leases().is_empty());
    assert_eq!(run_capped(net.add("b")).addresses(), addresses);
}

#[test]
fn reuse_delay_remembers_1024_addresses() {
    needs!(Tool("prlimit"));
    for (released, forgotten) in [(1_024, 0), (1_025, 1)] {
        // Sets of two addresses, of which the round-robin starts at the first.
        let pair = |cidr: String| json!([{"subnet": cidr.replace("/30", "/31")}]);
        let sets: Value = small_subnets(released).map(pair).collect();
        let net = Network::new(json!({"ranges": sets}));
        let first = run_capped(net.add("a")).addresses();
        run_capped(net.del("a")).ok();
        for set in 0..released {
            std::fs::remove_file(net.lease_dir().join(format!("last_reserved_ip.{set}"))).unwrap();
        }
        let second = run_capped(net.add("b")).addresses();
        let reused = first.iter().zip(&second).filter(|(a, b)| a == b);
        assert_eq!(reused.count(), forgotten);
    }
}

#[test]
fn a_named_file_may_be_1_mib() {
    needs!(Tool("prlimit"));
    let cases = [
        ("resolvConf", "nameserver 10.0.0.1"),
        ("podCIDRFile", subnets::V6),
    ];
    for_each(cases, |&(key, content)| {
        let net = tiny_network();
        let add = |id, path: &str| run_capped(net.add(id).with_ipam(key, path));
        add("a", &net.scratch_file("fits", padded(content, MIB))).ok();
        let before = net.leases();

        add("b", &net.scratch_file("too-big", padded(content, MIB + 1))).fails_with("1 MiB");
        add("b", "/dev/zero").fails_with("1 MiB");
        assert_eq!(net.leases(), before);
    });
}

#[test]
fn nesting_as_deep_as_stdin_allows_is_no_crash() {
    needs!(Tool("prlimit"));
    for_each(["x", "ipam", "prevResult", "runtimeConfig"], |key| {
        let net = tiny_network();
        let config = net.config.to_string();
        let text = format!(
            r#"{},"{key}":{}"#,
            &config[..config.len() - 1],
            "[".repeat(4 * MIB - 999)
        );
        assert_eq!(run_capped(net.add("a").stdin(text)).failure().code, 6);
    });
}

#[test]
fn the_longest_lists_that_fit_are_served() {
    needs!(Tool("prlimit"));
    let objects = |key: &str, count| -> Value {
        small_subnets(count)
            .map(|cidr| json!({key: cidr}))
            .collect()
    };
    let net = tiny_network();
    let calls = [
        ("numbers", net.add("a").with("x", vec![0; 2_000_000])),
        (
            "routes",
            net.add("b").with_ipam("routes", objects("dst", 140_000)),
        ),
        (
            "ranges",
            net.add("c")
                .with_ipam("ranges", [objects("subnet", 130_000)]),
        ),
        (
            "exclude",
            net.add("d")
                .with_ipam("exclude", small_subnets(200_000).collect::<Value>()),
        ),
        (
            "ips",
            net.add("e").with(
                "args",
                json!({"cni": {"ips": vec!["203.0.113.6"; 280_000]}}),
            ),
        ),
    ];
    for (name, call) in calls {
        let reply = run_capped(call);
        assert!(
            reply.succeeded(),
            "{name}: {} {}",
            reply.status,
            reply.stderr
        );
    }
}

#[test]
fn an_overlap_among_the_most_range_sets_that_fit_is_found() {
    needs!(Tool("prlimit"));
    let mut sets: Vec<_> = small_subnets(120_000)
        .map(|cidr| json!([{"subnet": cidr}]))
        .collect();
    sets.push(sets[119_999].clone());
    let net = Network::new(json!({"ranges": sets}));
    run_capped(net.add("a")).fails_with("range set 119999 overlaps with 120000");
}

#[test]
fn the_longest_list_of_valid_attachments_is_served() {
    needs!(Tool("prlimit"));
    let net = Network::new(json!({"subnet": subnets::V4_LARGE}));
    let ids: Vec<_> = (0..90_000).map(|n| format!("c{n}")).collect();
    for n in 0..2_000 {
        net.plant(
            &format!("198.19.{}.{}", 1 + n / 250, n % 250),
            format!("c{}\r\neth0", 88_001 + n),
        );
    }
    run_capped(net.gc(&ids.iter().map(String::as_str).collect::<Vec<_>>())).ok();
    assert_eq!(net.leases().len(), 1_999);
}

#[test]
fn a_huge_lease_file_is_not_read_into_memory() {
    needs!(Tool("prlimit"));
    let net = tiny_network();
    net.plant("203.0.113.2", "a\r\neth0");
    let file = std::fs::File::options()
        .write(true)
        .open(net.lease_dir().join("203.0.113.2"));
    file.unwrap().set_len(1024 * MIB as u64).unwrap();
    assert_eq!(run_capped(net.add("b")).address(), "203.0.113.3");
}
