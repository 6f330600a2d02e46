//! Whatever Go's JSON decoder lets through to host-local must mean the same here.

use super::twins::{all_accepted, all_refused, document};
use super::{for_each, tiny_network};
use crate::support::{needs, saved_forms};

const SUBNET: &str = r#""subnet":"10.1.0.0/24""#;

fn beside_a_subnet(members: &str) -> String {
    document(&format!("{SUBNET},{members}"), "")
}

#[test]
fn keys_match_in_any_case_and_spelling() {
    needs!(Node, HostLocal);
    let whole =
        r#"{"CNIVERSION":"0.4.0","Name":"pods","IPAM":{"DATADIR":"<DIR>","Subnet":"10.1.0.0/24"}}"#;
    let in_ipam = [
        r#""SUBNET":"10.1.0.0/24","rangestart":"10.1.0.7","RangeEnd":"10.1.0.8","GateWay":"10.1.0.9""#,
        r#""RANGES":[[{"sUbNeT":"10.1.0.0/24"}]],"Routes":[{"DST":"10.2.0.0/16","Gw":"10.1.0.3"}]"#,
        // Go folds the long s into s.
        r#""ſubnet":"10.1.0.0/24","rangeſtart":"10.1.0.7","routeſ":[{"dſt":"10.2.0.0/16"}]"#,
        r#""\u0073ubnet":"10.1.0.0\/24","range\u017Ftart":"\u00310.1.0.7""#,
        // These only look like keys.
        r#""subnet":"10.1.0.0/24","range_start":"10.1.0.7","rangeStart ":"10.1.0.8","gаteway":"10.1.0.9""#,
    ];
    let at_the_top = [
        r#""RUNTIMECONFIG":{"IPS":["10.1.0.7"],"ipranges":[[{"Subnet":"fd01::/64"}]]}"#,
        r#""argſ":{"CNI":{"ipſ":["10.1.0.7"]}}"#,
        // Neither the dotless i nor the dotted I folds into i.
        r#""runtımeConfig":{"ips":["10.1.0.7"]},"İpam":{"gateway":"10.1.0.9"}"#,
    ];
    all_accepted([whole.to_owned()]);
    all_accepted(in_ipam.map(|ipam| document(ipam, "")));
    all_accepted(at_the_top.map(|members| document(SUBNET, members)));
}

/// No key of host-local's has a k, so the other character that Go folds is tried on one of ours.
#[test]
fn the_kelvin_sign_is_a_k() {
    let net = tiny_network();
    let refusal = |key| net.add("a").with_ipam(key, "soon").run().failure().code;
    assert_eq!(refusal("loc\u{212a}Timeout"), refusal("lockTimeout"));
}

#[test]
fn a_repeated_key_overrides_scalars_and_merges_objects_and_lists() {
    needs!(Node, HostLocal);
    let in_ipam = [
        r#""subnet":"10.1.0.0/24","subnet":"10.2.0.0/24""#,
        r#""subnet":"10.1.0.0/24","SUBNET":"10.2.0.0/24""#,
        r#""SUBNET":"10.1.0.0/24","subnet":"10.2.0.0/24","Subnet":"10.3.0.0/24""#,
        r#""subnet":"10.1.0.1/24","subnet":"10.2.0.0/24""#,
        r#""subnet":"10.1.0.0/24","gateway":"10.1.0.9","gateway":null"#,
        r#""subnet":"10.1.0.0/24","gateway":"10.1.0.9","gateway":"""#,
        r#""subnet":"10.1.0.0/24","dataDir":null"#,
        r#""ranges":[[{"subnet":"10.1.0.0/24","rangeStart":"10.1.0.7"}]],"ranges":[[{"gateway":"10.1.0.9"}]]"#,
        r#""ranges":[[{"subnet":"10.1.0.0/24"}],[{"subnet":"fd01::/64"}]],"ranges":[[{"subnet":"10.2.0.0/24"}]]"#,
        r#""ranges":[[{"subnet":"10.1.0.0/24"}]],"ranges":[[{}],[{"subnet":"fd01::/64"}]]"#,
        r#""ranges":[[{"subnet":"10.1.0.0/24"}]],"ranges":[[null]]"#,
        r#""ranges":[[{"subnet":"10.1.0.0/24","gateway":"10.1.0.9"}]],"ranges":[],"ranges":[[{"subnet":"10.1.0.0/24"}]]"#,
        r#""ranges":[[{"subnet":"10.1.0.0/24","gateway":"10.1.0.9"}]],"ranges":null,"ranges":[[{"subnet":"10.1.0.0/24"}]]"#,
        r#""subnet":"10.1.0.0/24","ranges":[[{"subnet":"fd01::/64"}]],"ranges":null"#,
        // A route decodes itself, so it is replaced whole.
        r#""subnet":"10.1.0.0/24","routes":[{"dst":"10.2.0.0/16","gw":"10.1.0.3"}],"routes":[{"dst":"10.3.0.0/16"}]"#,
        r#""subnet":"10.1.0.0/24","routes":[{"dst":"10.2.0.0/16","dst":"10.3.0.0/16"}]"#,
        r#""subnet":"10.1.0.0/24","routes":[{"dst":"10.2.0.0/16"}],"routes":[]"#,
    ];
    let at_the_top = [
        r#""ipam":{"rangeStart":"10.1.0.7"}"#,
        r#""ipam":{}"#,
        r#""ipam":{"gateway":"10.1.0.9"},"ipam":null,"ipam":{"dataDir":"<DIR>","subnet":"10.2.0.0/24"}"#,
        r#""cniVersion":"0.3.1""#,
        r#""cniVersion":null,"name":null"#,
        r#""cniVersion":"""#,
        r#""name":"../other","name":"pods""#,
        r#""runtimeConfig":{"ips":["10.1.0.7"]},"runtimeConfig":{"ipRanges":[[{"subnet":"fd01::/64"}]]}"#,
        r#""runtimeConfig":{"ips":["10.1.0.7"]},"runtimeConfig":null"#,
        r#""runtimeConfig":{"ips":["10.1.0.7","10.1.0.8"],"ips":["10.1.0.9"]}"#,
        r#""args":{"cni":{"ips":["10.1.0.7"]}},"args":{"cni":{}}"#,
        r#""args":{"cni":{"ips":["10.1.0.7"]}},"args":{"cni":null}"#,
        r#""args":{"cni":{"ips":["10.1.0.7"]}},"args":null"#,
    ];
    all_accepted(in_ipam.map(|ipam| document(ipam, "")));
    all_accepted(at_the_top.map(|members| document(SUBNET, members)));
}

#[test]
fn null_is_absent() {
    needs!(Node, HostLocal);
    all_accepted([
        beside_a_subnet(r#""gateway":null,"rangeStart":null,"rangeEnd":null"#),
        beside_a_subnet(r#""type":null,"ranges":null,"routes":null,"resolvConf":null"#),
        beside_a_subnet(r#""routes":[{"dst":"0.0.0.0/0","gw":null}]"#),
        document(
            SUBNET,
            r#""runtimeConfig":null,"args":null,"prevResult":null"#,
        ),
        document(
            SUBNET,
            r#""runtimeConfig":{"ips":null,"ipRanges":null},"args":{"cni":{"ips":null}}"#,
        ),
    ]);
}

#[test]
fn unknown_keys_may_hold_anything() {
    needs!(Node, HostLocal);
    let nested =
        |open: &str, close: &str| format!("{}0{}", open.repeat(9_000), close.repeat(9_000));
    let values = [
        "1e999999".into(),
        "-0.0E-0".into(),
        "9".repeat(5_000),
        r#""<FF><FF>""#.into(),
        r#""\ud800""#.into(),
        r#""\udc00\ud800x\u0000""#.into(),
        r#"{"<FF>":1,"\ud800":2,"":3,"":4}"#.into(),
        r#"{"subnet":7,"ipam":[],"name":{}}"#.into(),
        r#""}\"]\\""#.into(),
        nested("[", "]"),
        nested(r#"{"a":"#, "}"),
    ];
    all_accepted(values.iter().flat_map(|value: &String| {
        [
            document(SUBNET, &format!(r#""x":{value}"#)),
            beside_a_subnet(&format!(r#""x":{value}"#)),
            document(&format!(r#""ranges":[[{{"x":{value},{SUBNET}}}]]"#), ""),
        ]
    }));
    all_accepted([
        beside_a_subnet(r#""<FF>":1,"\ud800":2,"\udfff\u0041":3,"":4"#),
        beside_a_subnet(r#""type":"<FF>\ud800""#),
        beside_a_subnet(r#""name":"other","IPArgs":7,"-":7"#),
        // Keys of the calling plugin, or of other verbs, whatever their type.
        document(
            SUBNET,
            r#""type":7,"dns":7,"capabilities":7,"prevResult":7"#,
        ),
        document(SUBNET, r#""prevResult":{"ips":[{"address":"nonsense"}]}"#),
        document(
            SUBNET,
            r#""cni.dev/valid-attachments":7,"cni.dev/attachments":[7]"#,
        ),
        document(SUBNET, r#""dns":{"nameservers":["10.96.0.10"]}"#),
        document(
            SUBNET,
            r#""args":{"other":7,"cni":{"labels":[]}},"runtimeConfig":{"mac":7}"#,
        ),
        format!(
            " \t\r\n{}\n\n",
            document(SUBNET, "").replace(',', "\r\n\t, ")
        ),
    ]);
}

#[test]
fn wrong_types_and_broken_json_are_refused() {
    needs!(Node, HostLocal);
    let in_ipam = [
        r#""subnet":7"#,
        r#""subnet":["10.1.0.0/24"]"#,
        r#""gateway":7"#,
        r#""gateway":[10,1,0,1]"#,
        r#""rangeStart":true"#,
        r#""ranges":{}"#,
        r#""ranges":[{"subnet":"10.2.0.0/24"}]"#,
        r#""ranges":[["10.2.0.0/24"]]"#,
        r#""ranges":[[["10.2.0.0/24"]]]"#,
        r#""routes":{"dst":"0.0.0.0/0"}"#,
        r#""routes":["0.0.0.0/0"]"#,
        r#""routes":[["0.0.0.0/0"]]"#,
        r#""resolvConf":7"#,
        r#""dataDir":7"#,
        r#""gateway":7,"gateway":"10.1.0.1""#,
        r#""x":01"#,
        r#""x":NaN"#,
        r#""x":"\x41""#,
        r#""x":"\ud80""#,
        "\"x\":\"a\tb\"",
        r#""x":[1,]"#,
        r#""x":1/*note*/"#,
        r#""x":<FF>"#,
    ];
    let at_the_top = [
        r#""cniVersion":1.0"#,
        r#""name":7"#,
        r#""ipam":[]"#,
        r#""ipam":"host-local""#,
        r#""runtimeConfig":[]"#,
        r#""runtimeConfig":{"ips":"10.1.0.7"}"#,
        r#""runtimeConfig":{"ipRanges":[{"subnet":"10.2.0.0/24"}]}"#,
        r#""args":7"#,
        r#""args":{"cni":{"ips":[7]}}"#,
    ];
    all_refused(in_ipam.map(|members| (beside_a_subnet(members), "")));
    all_refused(at_the_top.map(|members| (document(SUBNET, members), "")));
    all_refused([
        (document(SUBNET, "").repeat(2), ""),
        (
            document(SUBNET, r#""ipam":null"#),
            "IPAM config missing 'ipam' key",
        ),
        (
            r#"{"cniVersion":"1.0.0","name":"pods"}"#.into(),
            "IPAM config missing 'ipam' key",
        ),
    ]);
}

#[test]
fn a_config_works_however_it_was_saved() {
    let forms = |net: &crate::support::Network| saved_forms(&format!("{:#}\n", net.config));
    for_each(0..forms(&tiny_network()).len(), |&form| {
        let net = tiny_network();
        let config = forms(&net).remove(form);
        assert_eq!(
            net.add("a").stdin(config.clone()).run().address(),
            "203.0.113.2"
        );
        net.del("a").stdin(config).run().ok();
        assert!(net.leases().is_empty());
    });
}
