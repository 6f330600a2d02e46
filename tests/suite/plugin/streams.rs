//! Standard streams that are closed, full, or pipes that nobody reads.

use std::process::Command;

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use super::{for_each, tiny_network};
use crate::support::{Call, Network, Reply};

const ADDRESS: &str = "203.0.113.2";

/// Runs the call with a shell's `redirection`, in which 4 is a pipe whose reader has gone.
fn redirected(net: &Network, call: Call, redirection: &str) -> Reply {
    let pipe = net.scratch().join("pipe");
    let _ = mkfifo(&pipe, Mode::S_IRWXU);
    let script = format!(r#"exec 3<>"$0" 4>"$0" 3<&-; exec "$@" {redirection} 4>&-"#);
    call.under(["sh", "-c", &script, pipe.to_str().unwrap()])
        .run()
}

#[test]
fn a_stream_that_cannot_be_written_kills_no_call_and_spoils_no_file() {
    // Where the write fails, the caller never learns the address: that must not look like success.
    let cases = [
        ("2>&-", 0),
        ("2>&4", 0),
        ("2>/dev/full", 0),
        (">&-", 0),
        (">&- 2>&-", 0),
        (">&4", 1),
        (">&4 2>&4", 1),
        (">&4 2>&-", 1),
        (">/dev/full", 1),
    ];
    for_each(cases, |&(redirection, status)| {
        let mut net = tiny_network();
        net.config["ipam"]["rangeEnd"] = ADDRESS.into();
        let status_of = |call| redirected(&net, call, redirection).status.code();

        // Reclaiming it writes to stderr while the store's files are open.
        net.plant(ADDRESS, "");
        assert_eq!(status_of(net.add("a")), Some(status));
        assert_eq!(net.leases()[ADDRESS], "a\r\neth0");
        assert_eq!(status_of(net.add("b")), Some(1));
        assert_no_output_in_store(&net);

        assert_eq!(status_of(net.del("a")), Some(0));
        assert!(net.leases().is_empty());
    });
}

#[track_caller]
fn assert_no_output_in_store(net: &Network) {
    let mut grep = Command::new("grep");
    let grep = grep
        .args(["-rlE", "podlease:|cniVersion"])
        .arg(net.data_dir());
    let found = grep.output().unwrap();
    assert_eq!(found.status.code(), Some(1), "{found:?}");
}

#[test]
fn a_closed_stdin_is_an_empty_config() {
    let net = tiny_network();
    assert_eq!(redirected(&net, net.add("a"), "<&-").failure().code, 6);
}

#[test]
fn the_closed_pipe_kills_a_program_that_does_not_guard_against_it() {
    let net = tiny_network();
    let unguarded = net.add("a").binary("/bin/cat");
    assert_eq!(redirected(&net, unguarded, ">&4").status.code(), None);
}
