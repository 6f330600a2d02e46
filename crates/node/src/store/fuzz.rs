//! The store's parsers, for the fuzz targets.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use super::released::Released;
use super::{NetworkState, history, leases, notes, refusals, roster, sticky};
use crate::cni::AttachmentId;
use crate::facts::{PodKey, Record, RefusedAdd, Remember, Time};
use crate::pool::PoolSpec;

pub fn check_lease_of(owner: &AttachmentId) {
    let content = owner.lease_content();
    assert_eq!(
        leases::parse_owner(content.as_bytes()).as_ref(),
        Some(owner)
    );
}

/// As a lease's content, as a cursor's and as a file's name.
pub fn lease_file(bytes: &[u8]) {
    if let Some(owner) = leases::parse_owner(bytes) {
        let note = notes::encode(&owner).unwrap();
        assert_eq!(notes::decode(&note), Some(owner));
    }
    let text = String::from_utf8_lossy(bytes);
    let cursor = crate::config::parse_address(&text);
    if let Some(address) = leases::address_named(&text) {
        assert_eq!(cursor, Some(address.to_canonical()));
    }
}

/// As each kind of note. A fuzzer would never guess a checksum, so the JSON is tried without.
pub fn notes(bytes: &[u8]) -> Option<PoolSpec> {
    let _ = (
        notes::decode::<Record>(bytes),
        notes::decode::<BTreeMap<String, u64>>(bytes),
        serde_json::from_slice::<NetworkState>(bytes),
    );
    if let Ok(record) = serde_json::from_slice::<Record>(bytes) {
        let _ = (record.name(), SystemTime::from(record.since));
        assert_eq!(
            notes::decode(&notes::encode(&record).unwrap()),
            Some(record)
        );
    }
    assert!(roster::parse(bytes).len() <= bytes.len());
    for event in history::parse(bytes) {
        let _ = SystemTime::from(event.time);
    }
    let mut remembered = sticky::decode(bytes);
    let addresses = Vec::from_iter(remembered.addresses().take(2));
    remembered.note(&Remember::Leased(Some(PodKey(0)), addresses.clone()));
    assert!(remembered.of(PodKey(0)).eq(addresses));
    let mut released = Released::from_bytes(
        bytes.to_vec(),
        Time::from_millis(1 << 40),
        Duration::from_secs(120),
    );
    released.forget(|address| address.is_ipv4());
    assert!(released.resting().iter().all(IpAddr::is_ipv6));
    serde_json::from_slice(bytes).ok()
}

/// As the whole file, and as the JSON of one slot.
pub fn refusals(bytes: &[u8]) {
    assert!(refusals::parse(bytes).len() <= refusals::SLOTS);
    assert!(refusals::place(bytes, 1).0 < refusals::SLOTS);
    if let Ok(refused) = serde_json::from_slice::<RefusedAdd>(bytes) {
        let _ = SystemTime::from(refused.last);
        if let Some(slot) = refusals::encode(refused.clone()) {
            let read: RefusedAdd = notes::decode(&slot).unwrap();
            assert!(read.pod == refused.pod && refused.message.starts_with(&read.message));
        }
    }
}
