//! A filesystem that can be told to stop answering, as one does whose server has hung.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::libc::{ENOENT, ENOSYS, S_IFDIR, S_IFREG};
use nix::mount::{MsFlags, mount};
use nix::poll::{PollFd, PollFlags, poll};

use super::Node;

/// No signal ends a process that waits for an answer, so only the server can end a failed test.
const GIVES_UP_AFTER: Duration = Duration::from_secs(60);

// From <linux/fuse.h>.
const LOOKUP: u32 = 1;
const FORGET: u32 = 2;
const GETATTR: u32 = 3;
const INIT: u32 = 26;
const INTERRUPT: u32 = 36;
const BATCH_FORGET: u32 = 42;
const REQUEST_HEADER: usize = 40;
const ROOT: u64 = 1;
const FILE: u64 = 2;

/// Holds one empty file, `netns`. Needs `needs!(Node, Fuse)`. Dropping it frees all who wait.
pub struct Fuse {
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    hung_since: OnceLock<Instant>,
    has_victim: AtomicBool,
    dropped: AtomicBool,
}

impl Fuse {
    pub fn mount(node: &Node, at: &str) -> Self {
        let device = File::options().read(true).write(true).open("/dev/fuse");
        let device = device.unwrap();
        let fd = device.as_raw_fd();
        let options = format!("fd={fd},rootmode={S_IFDIR:o},user_id=0,group_id=0");
        node.enter(|| {
            fs::create_dir_all(at).unwrap();
            let flags = MsFlags::empty();
            mount(Some("test"), at, Some("fuse"), flags, Some(&*options)).unwrap();
        });
        let shared = Arc::new(Shared::default());
        let theirs = shared.clone();
        let server = thread::spawn(move || serve(device, &theirs));
        // Returns after the handshake, which must not count as a victim.
        node.enter(|| fs::metadata(at).unwrap());
        Self { shared, server }
    }

    pub fn hang(&self) {
        self.shared.hung_since.get_or_init(Instant::now);
    }

    /// Whether a request has gone unanswered.
    pub fn has_victim(&self) -> bool {
        self.shared.has_victim.load(SeqCst)
    }

    /// Shows that whatever has finished by now did not wait for the mount.
    #[track_caller]
    pub fn assert_still_hangs(&self) {
        assert!(self.has_victim(), "nothing looked at the mount");
        assert!(!self.server.is_finished(), "something waited for the mount");
    }
}

impl Drop for Fuse {
    fn drop(&mut self) {
        self.shared.dropped.store(true, SeqCst);
    }
}

fn serve(mut device: File, shared: &Shared) {
    let overdue = |since: &Instant| since.elapsed() > GIVES_UP_AFTER;
    let mut buffer = vec![0; 1 << 17];
    while !shared.dropped.load(SeqCst) && !shared.hung_since.get().is_some_and(overdue) {
        if poll(&mut [PollFd::new(device.as_fd(), PollFlags::POLLIN)], 20u8) != Ok(1) {
            continue;
        }
        let Ok(length) = device.read(&mut buffer) else {
            return;
        };
        let (header, argument) = buffer[..length].split_at(REQUEST_HEADER);
        let opcode = u32::from_ne_bytes(header[4..8].try_into().unwrap());
        let inode = u64::from_ne_bytes(header[16..24].try_into().unwrap());
        if [FORGET, BATCH_FORGET, INTERRUPT].contains(&opcode) {
            continue;
        }
        if shared.hung_since.get().is_some() {
            shared.has_victim.store(true, SeqCst);
            continue;
        }
        let (error, body) = match answer(opcode, inode, argument) {
            Ok(body) => (0, body),
            Err(errno) => (-errno, Vec::new()),
        };
        let length = (16 + body.len() as u32).to_ne_bytes();
        let reply = [&length, &error.to_ne_bytes(), &header[8..16], &body].concat();
        // The caller may have been killed meanwhile.
        let _ = device.write_all(&reply);
    }
}

/// Every time to live is zero, so the kernel asks again at each use of a path.
fn answer(opcode: u32, inode: u64, argument: &[u8]) -> Result<Vec<u8>, i32> {
    match opcode {
        INIT => Ok([&7u32.to_ne_bytes()[..], &26u32.to_ne_bytes(), &[0; 56]].concat()),
        LOOKUP if argument == b"netns\0" => {
            Ok([&FILE.to_ne_bytes()[..], &[0; 32], &attributes(FILE)].concat())
        }
        LOOKUP => Err(ENOENT),
        GETATTR => Ok([&[0; 16][..], &attributes(inode)].concat()),
        _ => Err(ENOSYS),
    }
}

fn attributes(inode: u64) -> [u8; 88] {
    let kind = if inode == ROOT { S_IFDIR } else { S_IFREG };
    let links = 1u32;
    let mut bytes = [0; 88];
    bytes[..8].copy_from_slice(&inode.to_ne_bytes());
    bytes[60..64].copy_from_slice(&(kind | 0o755).to_ne_bytes());
    bytes[64..68].copy_from_slice(&links.to_ne_bytes());
    bytes
}
