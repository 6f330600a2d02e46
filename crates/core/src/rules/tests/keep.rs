//! What an operator's list of sandbox ids is taken to say.

use super::*;

const LONG: &str = "0123456789abcdef";

fn listed(ids: &[&str]) -> ListedIds {
    ListedIds(ids.iter().copied().map(str::to_owned).collect())
}

fn owners(containers: &[&str]) -> Vec<AttachmentId> {
    let owner = |container: &&str| AttachmentId::new(container, "eth0").unwrap();
    containers.iter().map(owner).collect()
}

#[test]
fn a_list_is_doubted_if_it_is_empty_or_has_only_words_where_leases_have_ids() {
    let rows: [(&[&str], &[&str], _); 6] = [
        (&[], &[LONG], Some(ListDoubt::Empty)),
        (&["web-0"], &[LONG], Some(ListDoubt::OfAnotherKind)),
        (&["web-0", "ff"], &[LONG], None),
        (&["ff"], &[LONG], None),
        (&["web-0"], &[LONG, "dummy"], None),
        (&["web-0"], &[], None),
    ];
    for (ids, containers, expected) in rows {
        let doubt = listed(ids).doubt(&Vec::from_iter(&owners(containers)));
        assert_eq!(doubt, expected, "{ids:?} for {containers:?}");
    }
}

#[test]
fn a_short_id_keeps_all_that_start_with_it_unless_it_is_a_tiny_whole_one() {
    let owners = owners(&[&LONG[..12], LONG, "C20", "c1", "c10"]);
    let rows: [(&str, &[&str]); 6] = [
        (LONG, &[LONG]),
        (&LONG[..12], &[&LONG[..12], LONG]),
        ("c", &["C20", "c1", "c10"]),
        ("c1", &["c1"]),
        ("c20", &["C20"]),
        ("c100", &[]),
    ];
    for (id, expected) in rows {
        let list = listed(&[id]).among(&Vec::from_iter(&owners));
        assert_eq!(Vec::from_iter(list.containers()), expected, "{id}");
    }
}
