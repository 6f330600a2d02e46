//! The two things that Rust's own start-up, which `podlease` skips, does for the standard streams.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, IntoRawFd};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};

pub fn prepare() {
    // A write to a closed pipe must fail, not end the process in the middle of a change.
    let _ = SigSet::from(Signal::SIGPIPE).thread_block();

    // A closed stream's number would go to the next file opened, and our output into that file.
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let mut streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()]
        .map(|fd| PollFd::new(fd, PollFlags::empty()));
    let _ = poll(&mut streams, PollTimeout::ZERO);
    for _ in streams
        .iter()
        .filter(|stream| stream.revents() == Some(PollFlags::POLLNVAL))
    {
        let _ = File::options()
            .read(true)
            .write(true)
            .open("/dev/null")
            .map(File::into_raw_fd);
    }
}
