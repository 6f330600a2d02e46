//! Installers that race, repeat, fail or are killed.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::signal::Signal;

use super::{Host, ORIGINAL};
use crate::support::{Program, needs, tool};

/// Runs `program`, and has strace interfere with the nth use of a system call.
fn meddled(program: Program, call: &str, fault: &str, nth: usize) -> Program {
    let inject = format!("inject={call}:{fault}:when={nth}");
    program.under(["strace", "-o", "/dev/null", "-e", &inject])
}

#[track_caller]
fn assert_whole_and_reversible(host: &Host) {
    assert!(host.holds_podlease("bin/host-local") || host.read("bin/host-local") == ORIGINAL);
    host.uninstall().arg("--purge").run().ok();
    assert_eq!(host.read("bin/host-local"), ORIGINAL);
    assert_eq!(host.names("bin"), ["host-local"]);
}

#[test]
fn a_kill_at_any_step_leaves_a_whole_host_local_and_the_next_run_finishes() {
    needs!(Tool("strace"));
    for call in ["write", "fsync", "linkat", "/^rename"] {
        for finish_installing in [false, true] {
            let killed_at = |&nth: &usize| {
                let host = Host::with_host_local();
                let ran = meddled(host.swap(), call, "signal=KILL", nth).run();
                if finish_installing {
                    host.swap().run().ok();
                    assert!(host.holds_podlease("bin/host-local"));
                }
                assert_whole_and_reversible(&host);
                ran.status.signal() == Some(9)
            };
            assert!((1..).take_while(killed_at).count() > 0, "no {call}");
        }
    }
}

#[test]
fn a_full_disk_is_reported_and_costs_nothing() {
    needs!(Tool("strace"));
    for nth in [1, 2] {
        let host = Host::with_host_local();
        let ran = meddled(host.swap(), "write", "error=ENOSPC", nth).run();
        assert!(ran.exits(2).stderr.contains("No space left"));
        assert_eq!(host.read("bin/host-local"), ORIGINAL);
        assert_whole_and_reversible(&host);
    }
}

#[test]
fn the_original_is_copied_where_it_cannot_be_linked() {
    needs!(Tool("strace"));
    let host = Host::with_host_local();
    meddled(host.swap(), "linkat", "error=EPERM", 1).run().ok();
    assert_whole_and_reversible(&host);
    let ran = Program::new(host.path("bin/host-local")).run().ok();
    assert_eq!(ran.stdout, "the original\n");
}

#[test]
fn callers_always_find_a_program_while_installers_race() {
    let host = Host::bare();
    // Not a script, which its interpreter would open by name a second time.
    let original = fs::read(tool("true")).unwrap();
    host.write_program("bin/host-local", &original);
    host.swap().run().ok();
    thread::scope(|scope| {
        let churn = || {
            for _ in 0..5 {
                host.uninstall().run().ok();
                host.swap().run().ok();
            }
        };
        let installers = [(); 4].map(|()| scope.spawn(churn));
        while !installers.iter().all(|it| it.is_finished()) {
            let call = Program::new(host.path("bin/host-local")).arg("--version");
            call.run().ok();
        }
    });
    host.uninstall().arg("--purge").run().ok();
    assert!(fs::read(host.path("bin/host-local")).unwrap() == original);
    assert_eq!(host.names("bin"), ["host-local"]);
}

#[test]
fn at_an_interval_it_takes_the_name_back_and_ends_on_sigterm() {
    let host = Host::with_host_local();
    let daemon = host.swap().args(["--interval", "20ms"]).spawn();
    let await_swap = || {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !host.holds_podlease("bin/host-local") {
            assert!(Instant::now() < deadline);
            thread::sleep(Duration::from_millis(10));
        }
    };
    await_swap();
    fs::rename(host.write("newer", "newer"), host.path("bin/host-local")).unwrap();
    await_swap();

    daemon.signal(Signal::SIGTERM);
    daemon.wait().ok();
    host.uninstall().run().ok();
    assert_eq!(host.read("bin/host-local"), "newer");
}
