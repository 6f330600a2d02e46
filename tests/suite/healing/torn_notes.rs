//! Damaged notes cost evidence and history, never a call or a lease.

use std::fs;
use std::path::Path;

use super::{FIVE, Scene, assert_empty, files_under};
use crate::support::{Network, needs};

const DAMAGES: [fn(&Path); 7] = [
    |file| fs::remove_file(file).unwrap(),
    |file| fs::write(file, "").unwrap(),
    |file| edit(file, |bytes| bytes.truncate(bytes.len() / 2)),
    |file| edit(file, |bytes| bytes.fill(0)),
    // Still JSON, but of another boot and another namespace.
    |file| {
        edit(file, |bytes| {
            bytes
                .iter_mut()
                .skip(17)
                .filter(|b| (b'2'..=b'8').contains(b))
                .for_each(|b| *b += 1)
        })
    },
    |file| {
        fs::remove_file(file)
            .and_then(|()| fs::create_dir(file))
            .unwrap()
    },
    |file| {
        fs::remove_file(file).unwrap();
        nix::unistd::mkfifo(file, nix::sys::stat::Mode::S_IRWXU).unwrap();
    },
];

fn edit(file: &Path, change: fn(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

#[test]
fn no_damage_to_a_note_or_a_cursor_fails_a_call_or_loses_a_lease() {
    needs!(Node);
    let mut scene = Scene::new().set("rangeEnd", FIVE[2]);
    let pods = ["a", "b"].map(|name| scene.node.pod(name));
    for (kind, damage) in DAMAGES.into_iter().enumerate() {
        for index in 0.. {
            scene.net = Network::from_config(scene.net.config.clone()).inside(&scene.node);
            let adds = pods
                .each_ref()
                .map(|pod| scene.net.add(&pod.name).netns(pod.path()));
            adds.iter().for_each(|add| _ = add.clone().run().ok());
            let mut files = files_under(&scene.net.notes_dir());
            files.push(scene.net.lease_dir().join("last_reserved_ip.0"));
            let Some(file) = files.get(index) else { break };
            println!("damage {kind} to {file:?}");
            damage(file);

            assert_eq!(scene.drain("new"), [FIVE[2]]);
            assert_eq!(adds[0].clone().run().address(), FIVE[0]);
            scene.net.check("b").run().ok();
            for id in ["a", "b", "new0"] {
                scene.net.del(id).run().ok();
            }
            assert_empty(&scene.net);
        }
    }
}

#[test]
fn notes_that_cannot_be_kept_at_all_fail_no_call() {
    needs!(Node);
    let scene = Scene::new();
    fs::create_dir(scene.net.data_dir()).unwrap();
    fs::write(scene.net.data_dir().join(".podlease"), "in the way").unwrap();
    scene.fill(Scene::run);
    scene.remove_lease(FIVE[0]);
    scene.assert_stays_full(|call| call);
    scene.net.del("p1").run().ok();
    assert_eq!(scene.net.leased(), FIVE[2..]);
}

#[test]
fn notes_restored_from_a_backup_do_not_condemn_a_lease_that_was_renewed() {
    needs!(Node);
    let scene = Scene::new();
    let pods = scene.fill(Scene::start);
    let notes = scene.net.notes_dir().display().to_string();
    scene.node.sh(&format!("cp -a {notes} /run/backup"));
    pods[0].delete();
    scene
        .net
        .add("p0")
        .netns(scene.node.pod("second").path())
        .run()
        .ok();
    scene
        .node
        .sh(&format!("rm -r {notes}; cp -a /run/backup {notes}"));
    scene.assert_stays_full(|call| call);
}

#[test]
fn a_store_that_is_copied_or_touched_keeps_its_evidence() {
    needs!(Node);
    for change in [
        "cp -a data copy; rm -r data; mv copy data",
        "touch -d @0 data/pods/*",
    ] {
        let scene = Scene::new();
        scene.fill(Scene::start)[4].delete();
        scene
            .node
            .sh(&format!("cd {}; {change}", scene.net.scratch().display()));
        assert_eq!(scene.drain("new"), [FIVE[4]], "{change}");
    }
}
