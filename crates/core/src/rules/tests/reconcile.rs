//! What is made of lease files and notes.

use super::*;

fn repairs(case: &Case) -> Vec<Change> {
    crate::rules::reconcile(case.contents.clone(), &case.observation.caller).1
}

/// Each host with its kind of entry and its container; the history; and how many writes it takes.
fn outline(case: &Case) -> (String, Vec<String>, usize) {
    let entry = |(address, entry): (&IpAddr, &Entry)| {
        let kind = format!("{entry:?}");
        let owner = entry.owner().map_or("-", |it| &it.container);
        format!(
            "{}:{}:{owner}",
            hosts([address])[0],
            kind.split('(').next().unwrap()
        )
    };
    let entries = entries_in(case.contents.clone(), &case.observation.caller);
    assert_eq!(entries, case.ledger().entries);
    let entries = Vec::from_iter(entries.iter().map(entry)).join(" ");
    let repairs = repairs(case);
    (
        entries,
        story(&repairs),
        repairs.iter().map(|it| it.writes.len()).sum(),
    )
}

fn plant(case: Case, host: u8, file: File) -> Case {
    case.with(|it| _ = it.contents.files.insert(ip(host), file))
}

fn spoil(case: Case, name: Name, note: Note) -> Case {
    case.with(|it| _ = it.contents.notes.insert(name, note))
}

#[test]
fn the_files_are_the_truth_and_the_notes_are_mended() {
    let ours = || Case::up_to(9).live(&[2]);
    let is = |entries: &str, story: &[&str], writes| {
        (
            entries.to_owned(),
            Vec::from_iter(story.iter().map(|it| it.to_string())),
            writes,
        )
    };
    let (takeover, lost) = (
        "Takeover [2] found a lease file with no note",
        "Release [2] released by another program, and leased again since",
    );
    let unleased = || Case::up_to(9).running(7, &[2]).settled();
    let rival = |since| {
        let mut case = ours().removed(2);
        let record = Record {
            holder: Holder::Attachment(id(3)),
            since: Time::from_millis(since),
            ..case.record(2).clone()
        };
        case.note(record)
    };
    assert_rows(
        outline,
        [
            ("in step", ours(), is("2:Lease:2", &[], 0)),
            (
                "host-local's",
                Case::up_to(9).by_host_local(2),
                is("2:Lease:2", &[takeover], 2),
            ),
            (
                "written again",
                plant(ours(), 2, File::Lease(id(2), file(2))),
                is("2:Lease:2", &[takeover], 2),
            ),
            (
                "one more",
                plant(ours(), 3, File::Lease(id(2), file(1))),
                is(
                    "2:Lease:2 3:Lease:2",
                    &["Takeover [3] found a lease file with no note"],
                    3,
                ),
            ),
            (
                "another's now",
                plant(ours(), 2, File::Lease(id(3), file(2))),
                is("2:Lease:3", &[lost, takeover], 3),
            ),
            ("removed", ours().removed(2), is("2:Hold:2", &[], 2)),
            (
                "its link removed",
                ours().with(|it| _ = it.contents.notes.remove(&Name::Address(ip(2)))),
                is("2:Lease:2", &[], 2),
            ),
            (
                "emptied",
                plant(ours(), 2, File::Blank(file(2))),
                is("2:Lease:2", &[], 0),
            ),
            (
                "emptied, with no sandbox",
                plant(ours(), 2, File::Blank(file(2))).with(|it| it.record(2).sandbox = None),
                is("2:Lease:-", &[], 2),
            ),
            (
                "emptied by a power cut",
                plant(ours(), 2, File::Blank(file(2))).with(|it| it.record(2).boot = boot("then")),
                is("2:Lease:-", &[], 2),
            ),
            (
                "a directory now",
                plant(ours(), 2, File::Odd),
                is("2:Obstacle:-", &[], 2),
            ),
            ("named by a newer note", rival(2), is("2:Hold:3", &[], 3)),
            ("named by an older note", rival(0), is("2:Hold:2", &[], 3)),
            (
                "a request for a survey",
                spoil(Case::up_to(9), Name::Address(ip(2)), Note::Other),
                is("", &[], 1),
            ),
            (
                "a torn note",
                spoil(ours(), Name::of(&id(2)), Note::Other),
                is("2:Lease:2", &[takeover], 2),
            ),
            ("up with no lease", unleased(), is("2:Hold:-", &[], 0)),
            (
                "and blank now",
                plant(unleased(), 2, File::Blank(file(2))),
                is("2:Lease:-", &[], 1),
            ),
        ],
    );
}

#[test]
fn what_cannot_be_read_is_left_as_it_is_and_stays_taken() {
    let ours = || Case::up_to(9).dead(&[2, 3]);
    let unreadable = |case, name| spoil(case, name, Note::Unreadable(broken()));
    for (case, entries) in [
        (
            plant(ours(), 2, File::Unreadable(broken())),
            "2:Obstacle:- 3:Lease:2",
        ),
        (
            plant(
                plant(ours(), 2, File::Unreadable(broken())),
                3,
                File::Unreadable(broken()),
            ),
            "2:Obstacle:- 3:Obstacle:-",
        ),
        (
            unreadable(ours().removed(2), Name::of(&id(2))),
            "2:Obstacle:- 3:Lease:2",
        ),
        (
            unreadable(ours().removed(2).removed(3), Name::of(&id(2))),
            "2:Obstacle:- 3:Obstacle:-",
        ),
        (
            unreadable(Case::up_to(9), Name::Address(ip(3))),
            "3:Obstacle:-",
        ),
    ] {
        assert_eq!(outline(&case), (entries.to_owned(), vec![], 0));
        assert_eq!(case.verdict(3), Verdict::Unreadable(broken()));
        assert_eq!(
            case.plan(Occasion::Gc(Some(&List::from_iter([])))).changes,
            []
        );
    }
    let asked = spoil(
        unreadable(Case::up_to(9), Name::of(&id(2))),
        Name::Address(ip(3)),
        Note::Empty,
    );
    assert_eq!(
        outline(&asked),
        (String::new(), vec![], 1),
        "an empty note is no link to it"
    );
    let held = plant(
        Case::up_to(9).live(&[2, 3]).removed(3),
        2,
        File::Unreadable(broken()),
    );
    assert_eq!(held.plan(Occasion::Look).changes, []);
}

#[test]
fn a_note_for_other_files_shows_life_but_not_death() {
    let rewritten = |change: fn(&mut Case)| {
        let case = plant(Case::up_to(9).dead(&[2]), 2, File::Lease(id(2), file(2)));
        let ledger = case
            .with(|it| it.record(2).is_marked_dead = true)
            .with(change)
            .ledger();
        ledger.entries[&ip(2)].attachment().unwrap().clone()
    };
    let now = rewritten(|_| ());
    assert_eq!(
        (now.origin, now.is_marked_dead),
        (Some(Origin::TakenOver), false)
    );
    assert!(!now.sandbox.unwrap().can_show_death());
    let then = rewritten(|it| it.record(2).boot = boot("then"));
    assert_eq!((then.sandbox, then.boot), (None, boot("now")));
    assert_eq!(
        rewritten(|it| it.observation.caller.is_runtime = false).boot,
        None
    );
}

#[test]
fn a_sighting_lasts_only_while_a_file_is_missing() {
    let case = Case::up_to(9).live(&[2, 3]).removed(3).settled();
    assert!(case.ledger().entries[&ip(2)].seen().is_some());
    let restored = plant(case, 3, File::Lease(id(2), file(1)));
    assert!(restored.ledger().entries[&ip(2)].seen().is_none());
}
