//! The store's parsers, for the fuzz targets.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use podlease_core::claims::Claimant;

use super::released::Released;
use super::{EarlierRefusal, NetworkState, history, leases, notes, refusals, roster, sticky};
use crate::cni::AttachmentId;
use crate::facts::{Attachment, Holder, PodKey, Record, RefusedAdd, Remember, Time};
use crate::pool::{PoolSpec, is_claimed};
use crate::rules::Reclaim;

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
    if let Ok(full) = serde_json::from_slice::<EarlierRefusal>(bytes) {
        let read: EarlierRefusal = notes::decode(&notes::encode(&full).unwrap()).unwrap();
        assert_eq!(read.error.to_string(), full.error.to_string());
        assert_eq!(read.namespaces, full.namespaces);
    }
    if let Ok(record) = serde_json::from_slice::<Record>(bytes) {
        let _ = (record.name(), SystemTime::from(record.since));
        check_claims_of(&record);
        assert_eq!(
            notes::decode(&notes::encode(&record).unwrap()),
            Some(record)
        );
    }
    for line in roster::parse(bytes) {
        assert!(line.span.contains(line.span.first()) && line.span.contains(line.span.last()));
        let _ = notes::records_beside(&line.lease_dir);
    }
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

/// A lease that lacks its claims has them made again from its record.
fn check_claims_of(record: &Record) {
    let Holder::Attachment(id) = &record.holder else {
        return;
    };
    let lease = Attachment::from_record(id.clone(), record.clone());
    if let Some(claimant) = Claimant::of_lease(&lease, "side", "/side", Reclaim::default()) {
        let claimed = |&address: &IpAddr| is_claimed(address, &lease.divisions);
        for address in record.addresses().filter(claimed) {
            crate::fuzz::check_claim_of(&claimant, address, None);
        }
    }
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
