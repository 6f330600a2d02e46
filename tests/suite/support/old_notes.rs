//! Notes in the form that 0.1.0 left on a running node. A frozen fixture cannot name a namespace
//! that a test has just made.

use std::fs;
use std::hash::Hasher;

use serde_json::{Value, json};
use siphasher::sip::SipHasher13;

use super::{Network, Node};

/// Rewrites each of the network's records in place, so that its hard links stay.
pub fn edit_records(net: &Network, mut edit: impl FnMut(&mut Value)) {
    for entry in fs::read_dir(net.notes_dir().join("v1/records")).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let Some((_checksum, json)) = text.lines().next().and_then(|line| line.split_once(' '))
        else {
            continue;
        };
        let mut record = serde_json::from_str(json).unwrap();
        edit(&mut record);
        let json = record.to_string();
        let mut checksum = SipHasher13::new();
        checksum.write(json.as_bytes());
        fs::write(path, format!("{:016x} {json}\n", checksum.finish())).unwrap();
    }
}

/// Leaves only the fields that the records of tests/fixtures/store-v1 can have.
pub fn strip_to_0_1_0(record: &mut Value) {
    if let Some(place) = record.pointer("/holder/neighbour/place") {
        record["holder"] = json!({"stranger": place});
    }
    for (pointer, keys) in [
        ("", "holder claims since boot pod sandbox origin heldBy"),
        ("/sandbox", "path identity vantage"),
        ("/sandbox/identity", "inode id"),
        ("/heldBy", "boot vantage place"),
    ] {
        if let Some(Value::Object(fields)) = record.pointer_mut(pointer) {
            fields.retain(|key, _| keys.split(' ').any(|kept| kept == key));
        }
    }
}

/// The node's mount namespace, as 0.1.0 noted it for `directory` on a kernel that gives it no id.
pub fn vantage_by_inode(node: &Node, directory: &str) -> Value {
    let printed = node.sh(&format!(
        "stat -L -c %i /proc/self/ns/mnt
        sed -n 's/^mnt_id://p' /proc/self/fdinfo/3 3<{directory}
        stat -c '%d %i %.9W' {directory} | tr . ' '"
    ));
    let numbers = printed.split_whitespace().map(|word| word.parse().unwrap());
    let [inode, mount, device, directory, seconds, nanos]: [u64; 6] =
        Vec::from_iter(numbers).try_into().unwrap();
    let born =
        (seconds > 0).then(|| json!({"secs_since_epoch": seconds, "nanos_since_epoch": nanos}));
    json!({"inode": {
        "inode": inode, "mount": mount, "device": device, "directory": directory, "born": born,
    }})
}
