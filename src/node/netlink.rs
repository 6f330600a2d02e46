//! As much of rtnetlink as four requests take. The crates for it decode every attribute of every
//! message, which would add a fifth to the binary and fail on one that a newer kernel has changed.

use std::io;
use std::iter;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, setsockopt, socket,
};
use nix::{libc, setsockopt_impl, sockopt_impl};

const HEADER: usize = 16;
/// The kernel sends no larger datagram.
const MAX_DATAGRAM: usize = 32 << 10;
/// How often a dump is made while the kernel says that it changed meanwhile.
const MAX_DUMPS: usize = 4;
const ATTRIBUTE_KIND: u16 = 0x3fff;

sockopt_impl!(
    StrictCheck,
    SetOnly,
    libc::SOL_NETLINK,
    libc::NETLINK_GET_STRICT_CHK,
    bool
);

/// It speaks of the network namespace in which it was opened.
pub struct Socket(OwnedFd);

impl Socket {
    pub fn open() -> io::Result<Self> {
        let (family, protocol) = (AddressFamily::Netlink, SockProtocol::NetlinkRoute);
        Ok(Self(socket(
            family,
            SockType::Raw,
            SockFlag::SOCK_CLOEXEC,
            protocol,
        )?))
    }

    /// One whose dumps heed their attributes. Needs Linux 4.20.
    pub fn open_strict() -> io::Result<Self> {
        let socket = Self::open()?;
        setsockopt(&socket.0, StrictCheck, &true)?;
        Ok(socket)
    }

    /// The one answer to `request`.
    pub fn get(&self, kind: u16, request: &[u8]) -> io::Result<Vec<u8>> {
        let mut answer = Vec::new();
        self.exchange(kind, 0, request, 1024, &mut |message| {
            answer = message.to_vec()
        })?;
        Ok(answer)
    }

    /// Hands each answer to `each`, some perhaps twice.
    pub fn dump(&self, kind: u16, request: &[u8], mut each: impl FnMut(&[u8])) -> io::Result<()> {
        for _ in 0..MAX_DUMPS {
            if self.exchange(kind, libc::NLM_F_DUMP, request, MAX_DATAGRAM, &mut each)? {
                break;
            }
        }
        Ok(())
    }

    /// Tells whether the answer was consistent.
    fn exchange(
        &self,
        kind: u16,
        flags: i32,
        request: &[u8],
        room: usize,
        each: &mut dyn FnMut(&[u8]),
    ) -> io::Result<bool> {
        let length = ((HEADER + request.len()) as u32).to_ne_bytes();
        let flags = ((libc::NLM_F_REQUEST | flags) as u16).to_ne_bytes();
        let message = [&length[..], &kind.to_ne_bytes(), &flags, &[0; 8], request].concat();
        send(self.0.as_raw_fd(), &message, MsgFlags::empty())?;

        let (mut buffer, mut is_consistent) = (vec![0; room], true);
        loop {
            let received = recv(self.0.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
            let mut rest = &buffer[..received];
            while !rest.is_empty() {
                let length = number(rest, 0).ok_or(Errno::EBADMSG)? as usize;
                let body = rest.get(HEADER..length).ok_or(Errno::EBADMSG)?;
                let [kind, flags] = [4, 6].map(|at| i32::from(short(rest, at).unwrap_or(0)));
                is_consistent &= flags & libc::NLM_F_DUMP_INTR == 0;
                if matches!(kind, libc::NLMSG_ERROR | libc::NLMSG_DONE) {
                    return match number(body, 0).unwrap_or(0) {
                        0.. => Ok(is_consistent),
                        error => Err(io::Error::from_raw_os_error(error.saturating_neg())),
                    };
                }
                each(body);
                if flags & libc::NLM_F_MULTI == 0 {
                    return Ok(true);
                }
                rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
            }
        }
    }
}

/// `value` must be a multiple of four bytes long.
pub fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = (4 + value.len() as u16).to_ne_bytes();
    [&length[..], &kind.to_ne_bytes(), value].concat()
}

/// The attribute `wanted` of a message whose fixed part has `fixed` bytes.
pub fn find(message: &[u8], fixed: usize, wanted: u16) -> Option<&[u8]> {
    let mut rest = message.get(fixed..)?;
    let mut attributes = iter::from_fn(|| {
        let (length, kind) = (usize::from(short(rest, 0)?), short(rest, 2)?);
        let value = rest.get(4..length)?;
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some((kind & ATTRIBUTE_KIND, value))
    });
    attributes.find_map(|(kind, value)| (kind == wanted).then_some(value))
}

pub fn number(bytes: &[u8], at: usize) -> Option<i32> {
    Some(i32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn short(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attribute_is_found_past_padding_and_never_past_the_end() {
        let padded = [&5u16.to_ne_bytes()[..], &3u16.to_ne_bytes(), b"x\0\0\0"].concat();
        let message = [&[0; 8][..], &padded, &attribute(0x8002, &[1, 2, 3, 4])].concat();
        assert_eq!(find(&message, 8, 3), Some(&b"x"[..]));
        assert_eq!(find(&message, 8, 2), Some(&[1, 2, 3, 4][..]));
        for length in 0..message.len() {
            assert_eq!(find(&message[..length], 8, 2), None);
        }
        assert_eq!(find(&[0; 16], 8, 0), None);
    }
}
