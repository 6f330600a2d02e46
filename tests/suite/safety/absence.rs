//! A sandbox is absent only when its name is gone and nothing else keeps it.

use std::fs::{self, File};

use super::tracing::failing;
use super::{
    Caller, FIVE, FULL, Keeper, ONLY, Scene, directly, from_container, read_in, unprivileged,
    until, without_names,
};
use crate::support::{Call, Pod, Program, needs};

fn without_namespace_ids(call: Call) -> Call {
    failing(call, &["ioctl:error=ENOTTY"])
}

fn without_birth_times(call: Call) -> Call {
    failing(call, &["statx:error=ENOSYS"])
}

fn on_linux_5_10(call: Call) -> Call {
    let lacks = [
        "ioctl:error=ENOTTY",
        "getsockopt:error=ENOPROTOOPT",
        "statx:error=ENOSYS",
    ];
    failing(call, &lacks)
}

const KERNELS: [(&str, Caller); 4] = [
    ("this kernel", directly),
    ("no namespace ids", without_namespace_ids),
    ("no birth times", without_birth_times),
    ("Linux 5.10", on_linux_5_10),
];

/// Leases the one address to a namespace that is bound at `/run/pods/dir/a`, on a new tmpfs.
fn bound_on_a_tmpfs(kernel: Caller) -> Scene {
    let scene = Scene::with_one_address();
    scene.node.sh("
        mkdir /run/pods; mount -t tmpfs tmpfs /run/pods; mkdir /run/pods/dir
        touch /run/pods/dir/a; unshare --net=/run/pods/dir/a true");
    let add = scene.net.add("a").netns("/run/pods/dir/a");
    kernel(add).run().ok();
    scene
}

#[test]
fn a_caller_that_restarts_in_a_new_container_heals_what_it_leased() {
    needs!(Node, Tool("strace"));
    for (name, kernel) in KERNELS {
        println!("{name}");
        let caller = |call| from_container(kernel(call));
        let scene = Scene::with_one_address();
        let (pod, add) = scene.add("a");
        caller(add).run().ok();
        scene.assert_stays_full(caller);
        scene.leak(&pod);
        assert_eq!(caller(scene.net.add("b")).run().address(), ONLY);
    }
}

#[test]
fn the_nodes_commands_judge_what_a_container_leased() {
    needs!(Node);
    let scene = Scene::with_one_address();
    let (pod, add) = scene.add("a");
    from_container(add).run().ok();
    assert_eq!(scene.listed(ONLY)["state"], "live");
    scene.leak(&pod);
    assert_eq!(scene.listed(ONLY)["state"], "stale");
}

#[test]
fn a_hold_ends_from_another_container_than_the_one_that_made_it() {
    needs!(Node);
    let scene = Scene::new();
    let pods = scene.fill(Scene::start_wired);
    scene.remove_store();
    scene.assert_stays_full(from_container);
    scene.leak(&pods[3]);
    scene.assert_heals(from_container, FIVE[3]);
    scene.assert_stays_full(from_container);
}

#[test]
fn a_chroot_with_another_netns_directory_cannot_tell() {
    needs!(Node, Tool("chroot"));
    let scene = Scene::new();
    let pods = scene.fill(Scene::start);
    scene.node.sh("
        mkdir /run/jail; mount --rbind / /run/jail; mount --make-rprivate /run/jail
        umount --lazy /run/jail/run; mount -t tmpfs tmpfs /run/jail/run
        mkdir /run/jail/run/netns");
    let jailed = |call: Call| call.under(["chroot", "/run/jail"]);
    scene.assert_stays_full(jailed);
    scene.leak(&pods[1]);
    scene.assert_stays_full(jailed);
    scene.assert_heals(directly, FIVE[1]);
}

#[test]
fn a_wired_namespace_that_only_a_descriptor_keeps_is_not_absent() {
    needs!(Node);
    let scene = Scene::with_one_address();
    let (pod, _) = scene.start_wired("a");
    let descriptor = scene.node.enter(|| File::open(pod.path()).unwrap());
    pod.delete();
    scene.assert_stays_full(directly);
    drop(descriptor);
    scene.await_unwired("a");
    scene.assert_heals(directly, ONLY);
}

#[test]
fn a_process_keeps_a_nameless_namespace_that_shows_no_address() {
    needs!(Node, Tool("strace"));
    for kernel in [directly, without_namespace_ids] {
        let scene = Scene::with_one_address();
        let (pod, add) = scene.add("a");
        kernel(add).run().ok();
        let keeper = Keeper::inside(&scene.node, &pod);
        pod.delete();
        scene.assert_stays_full(kernel);
        drop(keeper);
        scene.assert_heals(kernel, ONLY);
    }
}

#[test]
fn a_namespace_that_is_bound_under_another_name_is_not_absent() {
    needs!(Node);
    for cover in ["true", "mount -t tmpfs tmpfs /run/moved"] {
        let scene = Scene::with_one_address();
        let (pod, _) = scene.start("a");
        scene.node.sh(&format!(
            "mkdir /run/moved; touch /run/moved/b; mount --bind /run/netns/a /run/moved/b
            mount --make-private /run/moved/b; {cover}"
        ));
        pod.delete();
        scene.assert_stays_full(directly);
        scene
            .node
            .sh("umount /run/moved || true; umount /run/moved/b");
        scene.assert_heals(directly, ONLY);
    }
}

#[test]
fn a_name_that_now_belongs_to_another_namespace_is_gone() {
    needs!(Node, Tool("strace"));
    for kernel in [directly, without_namespace_ids] {
        let scene = Scene::with_one_address();
        let (pod, add) = scene.add("a");
        kernel(add).run().ok();
        pod.delete();
        scene.node.pod("a");
        scene.assert_heals(kernel, ONLY);
    }
}

#[test]
fn a_leak_heals_although_the_next_pod_has_its_inode_number() {
    needs!(Node, Tool("strace"));
    // Inode numbers are the whole machine's, so another test may take this one first.
    until("an inode number is reused", || {
        let scene = Scene::with_one_address();
        let inode = |path: String| scene.node.sh(&format!("stat -c %i {path}"));
        let (dead, add) = scene.add("dead");
        on_linux_5_10(add).run().ok();
        scene.wire("dead", &dead.path(), ONLY);
        let wanted = inode(dead.path());
        scene.leak(&dead);
        let mut pods = (0..8).map(|n| scene.add(&format!("p{n}")));
        let Some((heir, add)) = pods.find(|(pod, _)| inode(pod.path()) == wanted) else {
            return false;
        };
        let _running = Keeper::inside(&scene.node, &heir);
        assert_eq!(on_linux_5_10(add).run().address(), ONLY);
        scene.assert_stays_full(on_linux_5_10);
        true
    });
}

#[test]
fn a_directory_that_was_removed_from_the_same_parent_takes_its_names_along() {
    needs!(Node, Tool("strace"));
    for (name, kernel) in KERNELS {
        println!("{name}");
        let scene = bound_on_a_tmpfs(kernel);
        scene.assert_stays_full(kernel);
        scene.node.sh("umount /run/pods/dir/a; rm -r /run/pods/dir");
        let add = from_container(kernel(scene.net.add("b")));
        assert_eq!(add.run().address(), ONLY);
    }
}

#[test]
fn a_new_tmpfs_with_the_old_ones_numbers_is_another_directory() {
    needs!(Node, Tool("strace"));
    for (name, kernel) in KERNELS {
        println!("{name}");
        let scene = bound_on_a_tmpfs(kernel);
        // Nothing on the node shows that this keeps it.
        let _kept = scene.node.enter(|| File::open("/run/pods/dir/a").unwrap());
        scene.node.sh("
            umount --lazy /run/pods/dir/a; umount /run/pods
            mount -t tmpfs tmpfs /run/pods; mkdir /run/pods/dir");
        scene.assert_stays_full(kernel);
    }
}

#[test]
fn a_bare_mount_point_proves_death_only_in_the_mount_namespace_that_saw_it_bound() {
    needs!(Node);
    let scene = bound_on_a_tmpfs(directly);
    let script = "umount /run/pods/dir/a; exec \"$@\"";
    scene.assert_stays_full(|call| call.under(["unshare", "--mount", "sh", "-ec", script, "sh"]));
    scene.node.sh("umount /run/pods/dir/a");
    scene.assert_stays_full(from_container);
    scene.assert_heals(directly, ONLY);
}

/// Ends its main thread when the file `/run/leave` appears.
const LEADER_LEAVES: &str = r#"
    #include <pthread.h>
    #include <stdio.h>
    #include <unistd.h>

    static void *linger(void *nothing) {
        sleep(3600);
        return nothing;
    }

    int main(void) {
        pthread_t other;
        FILE *file = fopen("/run/leader", "w");
        if (!file || pthread_create(&other, NULL, linger, NULL)) return 1;
        fprintf(file, "%d\n", getpid());
        fclose(file);
        while (access("/run/leave", F_OK) != 0) usleep(1000);
        pthread_exit(NULL);
    }"#;

#[test]
fn a_process_lives_until_its_last_thread_ends() {
    needs!(Node, Tool("cc"));
    for wired in [true, false] {
        let scene = Scene::with_one_address();
        let node = &scene.node;
        let source = scene.net.scratch_file("pod.c", LEADER_LEAVES);
        node.sh(&format!("cc -pthread -o /run/pod {source}"));
        let pod = Program::new("unshare").args(["--net", "/run/pod"]);
        let pod = pod.on(node).spawn();
        until("it starts", || read_in(node, "/run/leader").ends_with('\n'));
        let process = format!("/proc/{}", read_in(node, "/run/leader").trim());
        let netns = format!("{process}/ns/net");
        scene.net.add("a").netns(&netns).run().ok();
        if wired {
            scene.wire("a", &netns, ONLY);
        }
        node.sh("touch /run/leave");
        until("the main thread ends", || {
            read_in(node, &format!("{process}/stat")).contains(") Z ")
        });
        scene.assert_stays_full(directly);
        drop(pod);
        scene.await_unwired("a");
        scene.assert_heals(directly, ONLY);
    }
}

#[test]
fn another_process_table_cannot_show_that_no_process_is_left() {
    needs!(Node);
    let isolated = |call: Call| call.under(["unshare", "--pid", "--fork", "--mount-proc"]);
    for by_process in [false, true] {
        let scene = Scene::with_one_address();
        let (pod, add) = scene.add("a");
        let keeper = Keeper::inside(&scene.node, &pod);
        let netns = if by_process {
            keeper.netns()
        } else {
            pod.path()
        };
        add.netns(netns).run().ok();
        pod.delete();
        scene.assert_stays_full(isolated);
        drop(keeper);
        scene.assert_heals(directly, ONLY);
    }
}

#[test]
fn a_process_that_may_not_be_looked_into_may_be_the_pod() {
    needs!(Node, Tool("setpriv"));
    let scene = Scene::with_one_address();
    let (pod, _) = scene.start("a");
    let another_users = "nsenter --net=/run/netns/a setpriv --reuid=4321";
    let keeper = Keeper::start(&scene.node, another_users);
    pod.delete();
    scene.assert_stays_full(unprivileged);
    drop(keeper);
    scene.assert_heals(directly, ONLY);
}

#[test]
fn a_process_that_may_not_be_looked_into_stops_no_healing_from_a_namespace_that_is_seen() {
    needs!(Node, Tool("setpriv"));
    let without_ptrace: Caller = |call| call.under(["setpriv", "--bounding-set=-sys_ptrace"]);
    let scene = Scene::with_one_address();
    let (pod, _) = scene.start("a");
    let in_the_pod = Keeper::inside(&scene.node, &pod);
    let _on_the_node = Keeper::start(&scene.node, "setpriv --reuid=4321");
    pod.delete();
    scene.assert_stays_full(without_ptrace);
    drop(in_the_pod);
    scene.assert_heals(without_ptrace, ONLY);
}

#[test]
fn a_denial_does_not_end_a_hold() {
    needs!(Node, Tool("setpriv"));
    let scene = Scene::with_one_address();
    let keeper = Keeper::start(&scene.node, "unshare --net setpriv --reuid=4321");
    scene.wire("a", &keeper.netns(), ONLY);
    scene.assert_stays_full(directly);
    scene.assert_stays_full(unprivileged);
    drop(keeper);
    scene.await_unwired("a");
    scene.assert_heals(directly, ONLY);
}

#[test]
fn a_denial_does_not_make_a_removed_lease_doubtful() {
    needs!(Node, Tool("setpriv"));
    let scene = Scene::with_one_address();
    let keeper = Keeper::start(&scene.node, "unshare --net setpriv --reuid=4321");
    scene.net.add("a").netns(keeper.netns()).run().ok();
    scene.remove_lease(ONLY);
    scene.assert_stays_full(unprivileged);
    drop(keeper);
    scene.assert_heals(directly, ONLY);
}

#[test]
fn a_veth_shows_a_pod_whose_lease_was_removed_and_whose_name_is_out_of_sight() {
    needs!(Node);
    let scene = Scene::with_one_address();
    let (pod, _) = scene.start_wired("a");
    scene.remove_lease(ONLY);
    scene.assert_stays_full(without_names);
    scene.leak(&pod);
    scene.assert_heals(directly, ONLY);
}

#[test]
fn a_stale_lease_is_taken_before_a_doubtful_hold() {
    needs!(Node);
    for begin in [Scene::start, Scene::start_wired] {
        let scene = Scene::new();
        for n in 0..4 {
            begin(&scene, &format!("p{n}"));
        }
        FIVE[..4].iter().for_each(|it| scene.remove_lease(it));
        scene.net.plant(FIVE[4], "");
        // The round-robin would come to the holds first.
        scene.net.plant("last_reserved_ip.0", FIVE[4]);
        scene.assert_heals(without_names, FIVE[4]);
        scene.assert_stays_full(directly);
    }
}

#[test]
fn an_add_takes_one_doubtful_hold_and_leaves_the_others() {
    needs!(Node);
    let scene = Scene::new();
    scene.fill(Scene::start);
    FIVE.iter().for_each(|it| scene.remove_lease(it));
    without_names(scene.net.add("first")).run().ok();
    scene.net.add("second").run().fails_with(FULL);
}

#[test]
fn a_backup_that_is_restored_in_place_does_not_vouch_for_the_store() {
    needs!(Node, Tool("tar"));
    let scene = Scene::new();
    let data = scene.net.data_dir();
    let in_store = |script| scene.node.sh(&format!("cd {}; {script}", data.display()));
    scene.start_wired("before");
    in_store("tar --format=pax -cf /run/backup .");
    let (after, address) = scene.start_wired("after");
    // The directories keep their inodes, and tar puts their times back.
    in_store("find . ! -type d -delete; tar -xf /run/backup");
    assert!(!fs::exists(scene.net.lease_dir().join(&address)).unwrap());

    assert_eq!(scene.drain("new"), FIVE[2..]);
    scene.leak(&after);
    scene.assert_heals(directly, &address);
}

#[test]
fn a_repeated_add_cannot_move_an_address_out_of_a_present_sandbox() {
    needs!(Node);
    let scene = Scene::new();
    let (first, address) = scene.start("a");
    let repeated = scene.net.add("a").netns(scene.node.pod("second").path());
    repeated.clone().run().fails_with("duplicate allocation");
    scene.leak(&first);
    assert_eq!(repeated.run().address(), address);
}

#[test]
fn a_directory_that_cannot_be_identified_does_not_make_a_hold_doubtful() {
    needs!(Node, Tool("strace"));
    let scene = Scene::with_one_address();
    let (pod, _) = scene.start("a");
    let descriptor = scene.node.enter(|| File::open(pod.path()).unwrap());
    scene.remove_lease(ONLY);
    pod.delete();
    let faults = ["statx:error=ENOSYS", "name_to_handle_at:error=EPERM"];
    scene.assert_stays_full(|call| failing(call, &faults));
    drop(descriptor);
    scene.assert_heals(directly, ONLY);
}

#[test]
fn a_leak_heals_although_a_pod_has_the_inode_number_of_the_callers_old_namespace() {
    needs!(Node);
    // Inode numbers are the whole machine's, so another test may take this one first.
    until("an inode number is reused", || {
        let scene = Scene::with_one_address();
        let inode = |pod: &Pod| scene.node.sh(&format!("stat -c %i {}", pod.path()));
        let from = |home: &Pod, call: Call| call.under(["nsenter", &format!("-n{}", home.path())]);
        let (dead, add) = scene.add("dead");
        let [new, old] = ["new", "old"].map(|name| scene.node.pod(name));
        from(&old, add).run().ok();
        // The link shows when the namespace has gone.
        scene.wire("old", &old.path(), "198.51.100.1");
        let wanted = inode(&old);
        scene.leak(&old);
        let mut pods = (0..16).map(|n| scene.add(&format!("p{n}")));
        let Some((_, add)) = pods.find(|(pod, _)| inode(pod) == wanted) else {
            return false;
        };
        scene.leak(&dead);
        assert_eq!(from(&new, add).run().address(), ONLY);
        true
    });
}

#[test]
fn removing_a_dead_pods_lease_frees_it_for_a_caller_with_a_new_process_table() {
    needs!(Node);
    let isolated = |call: Call, pids| call.under(["unshare", pids, "--fork", "--mount-proc"]);
    let scene = Scene::with_one_address();
    let (pod, add) = scene.add("a");
    // Bound, so that no later PID namespace inherits its inode number.
    scene.node.sh("touch /run/pids");
    isolated(add, "--pid=/run/pids").run().ok();
    scene.leak(&pod);
    let heir = isolated(scene.net.add("heir"), "--pid");
    heir.clone().run().fails_with(FULL);
    scene.remove_lease(ONLY);
    assert_eq!(heir.run().address(), ONLY);
}
