//! Restoring the leases of several attachments in one plan.

use super::*;

/// They are of two address spaces, as after a change of `network_name`.
#[test]
fn an_address_that_two_claims_remember_is_leased_once() {
    let lost = |host, hosts: [u8; 2]| {
        let record = Case::up_to(9).dead(&[host]).record(host).clone();
        Attachment {
            addresses: hosts.map(ip).into(),
            ..Attachment::from_record(id(host), record)
        }
    };
    let plan = Case::up_to(9).plan(Occasion::Restore(&[lost(2, [2, 4]), lost(3, [3, 4])]));
    let created = writes(&plan).into_iter().filter_map(|write| match write {
        Write::CreateLease(address, owner) => Some((address, owner)),
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(created),
        [(ip(2), id(2)), (ip(4), id(2)), (ip(3), id(3))]
    );
}
