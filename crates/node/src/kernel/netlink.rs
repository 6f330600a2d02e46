//! As much of rtnetlink as a few requests take. The crates for it decode every attribute of every
//! message, which would add a fifth to the binary and fail on one that a newer kernel has changed.

use std::net::IpAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;
use std::{io, iter, thread};

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, setsockopt, socket,
};
use nix::{libc, setsockopt_impl, sockopt_impl};

const HEADER: usize = 16;
/// The kernel sends no larger datagram.
const MAX_DATAGRAM: usize = 32 << 10;
/// How often a dump is made while the kernel says that it changed meanwhile.
const MAX_DUMPS: u32 = 8;
/// Links change in bursts, so each further dump waits this much longer than the last.
const PAUSE: Duration = Duration::from_millis(2);
const ATTRIBUTE_KIND: u16 = 0x3fff;

sockopt_impl!(
    StrictCheck,
    SetOnly,
    libc::SOL_NETLINK,
    libc::NETLINK_GET_STRICT_CHK,
    bool
);

/// Why a request has no answer.
#[derive(Debug)]
pub enum Failure {
    /// The kernel's own reply, which may mean that there is no such thing.
    Rejected(Errno),
    /// The request or its answer was lost, which says nothing of what was asked for.
    Lost(Errno),
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Lost(errno)
    }
}

impl From<Failure> for io::Error {
    fn from((Failure::Rejected(errno) | Failure::Lost(errno)): Failure) -> Self {
        errno.into()
    }
}

/// What dumps have shown. It was all there, but only a whole listing shows that nothing else was.
pub struct Listing<T> {
    pub found: T,
    pub is_whole: bool,
}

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
    pub fn get(&self, kind: u16, request: &[u8]) -> Result<Vec<u8>, Failure> {
        let mut answer = None;
        self.exchange(kind, 0, request, 1024, &mut |message| {
            answer = Some(message.to_vec())
        })?;
        Ok(answer.ok_or(Errno::EBADMSG)?)
    }

    /// Gives what `parse` makes of each answer, of some perhaps twice. An answer that it cannot
    /// read leaves the listing partial, and so do changes during every dump.
    pub fn dump<T, Found: Default + Extend<T>>(
        &self,
        kind: u16,
        request: &[u8],
        parse: impl Fn(&[u8]) -> Result<Option<T>, Malformed>,
    ) -> Result<Listing<Found>, Failure> {
        let (mut found, mut is_whole) = (Found::default(), false);
        for earlier in 0..MAX_DUMPS {
            thread::sleep(PAUSE * earlier.saturating_sub(1));
            is_whole = true;
            let mut add = |message: &[u8]| match parse(message) {
                Ok(parsed) => found.extend(parsed),
                Err(Malformed) => is_whole = false,
            };
            if self.exchange(kind, libc::NLM_F_DUMP, request, MAX_DATAGRAM, &mut add)? {
                break;
            }
            is_whole = false;
        }
        Ok(Listing { found, is_whole })
    }

    /// The messages of one dump during which nothing changed. `request` is as long as their fixed
    /// part, and each is checked.
    pub fn dump_whole(&self, kind: u16, request: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        for earlier in 0..MAX_DUMPS {
            thread::sleep(PAUSE * earlier.saturating_sub(1));
            let mut messages = Vec::new();
            let mut add = |message: &[u8]| messages.push(message.to_vec());
            if self.exchange(kind, libc::NLM_F_DUMP, request, MAX_DATAGRAM, &mut add)? {
                for message in &messages {
                    check(message, request.len())?;
                }
                return Ok(messages);
            }
        }
        Err(io::Error::other("the kernel listed only some of them"))
    }

    /// Tells whether the answer was consistent.
    fn exchange(
        &self,
        kind: u16,
        flags: i32,
        request: &[u8],
        room: usize,
        each: &mut dyn FnMut(&[u8]),
    ) -> Result<bool, Failure> {
        let is_dump = flags == libc::NLM_F_DUMP;
        let length = ((HEADER + request.len()) as u32).to_ne_bytes();
        let flags = ((libc::NLM_F_REQUEST | flags) as u16).to_ne_bytes();
        let message = [&length[..], &kind.to_ne_bytes(), &flags, &[0; 8], request].concat();
        send(self.0.as_raw_fd(), &message, MsgFlags::empty())?;

        let (mut buffer, mut is_consistent) = (vec![0; room], true);
        loop {
            // With this flag it gives the datagram's length, even if that did not fit.
            let received = recv(self.0.as_raw_fd(), &mut buffer, MsgFlags::MSG_TRUNC)?;
            let datagram = buffer.get(..received).ok_or(Errno::EMSGSIZE)?;
            if unpack(datagram, is_dump, &mut is_consistent, each)? {
                return Ok(is_consistent);
            }
        }
    }
}

/// Shows `each` the messages of one datagram. Tells whether the answer ends with it.
pub(super) fn unpack(
    mut rest: &[u8],
    is_dump: bool,
    is_consistent: &mut bool,
    each: &mut dyn FnMut(&[u8]),
) -> Result<bool, Failure> {
    if rest.is_empty() {
        return Err(Errno::EBADMSG.into());
    }
    while !rest.is_empty() {
        let length = number(rest, 0).ok_or(Errno::EBADMSG)? as usize;
        let body = rest.get(HEADER..length).ok_or(Errno::EBADMSG)?;
        let [kind, flags] = [4, 6].map(|at| i32::from(short(rest, at).unwrap_or(0)));
        *is_consistent &= flags & libc::NLM_F_DUMP_INTR == 0;
        match kind {
            libc::NLMSG_ERROR | libc::NLMSG_DONE => {
                return match number(body, 0).ok_or(Errno::EBADMSG)? {
                    0.. => Ok(true),
                    error => Err(Failure::Rejected(Errno::from_raw(error.saturating_neg()))),
                };
            }
            libc::NLMSG_OVERRUN => return Err(Errno::ENOBUFS.into()),
            _ => each(body),
        }
        if !is_dump {
            return Ok(true);
        }
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    Ok(false)
}

/// A message that lacks what its kind must have.
pub struct Malformed;

impl From<Malformed> for io::Error {
    fn from(_: Malformed) -> Self {
        Errno::EBADMSG.into()
    }
}

/// Fails if one of the message's attributes runs past its end, and so hides those that follow.
pub fn check(message: &[u8], fixed: usize) -> Result<(), Malformed> {
    let sizes = attributes(message, fixed).map(|(_, value)| 4 + value.len().next_multiple_of(4));
    let is_covered = fixed + sizes.sum::<usize>() == message.len().next_multiple_of(4);
    is_covered.then_some(()).ok_or(Malformed)
}

/// `value` must be a multiple of four bytes long.
pub fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = (4 + value.len() as u16).to_ne_bytes();
    [&length[..], &kind.to_ne_bytes(), value].concat()
}

/// The attribute `wanted` of a message whose fixed part has `fixed` bytes.
pub fn find(message: &[u8], fixed: usize, wanted: u16) -> Option<&[u8]> {
    attributes(message, fixed).find_map(|(kind, value)| (kind == wanted).then_some(value))
}

fn attributes(message: &[u8], fixed: usize) -> impl Iterator<Item = (u16, &[u8])> {
    let mut rest = message.get(fixed..).unwrap_or_default();
    iter::from_fn(move || {
        let (length, kind) = (usize::from(short(rest, 0)?), short(rest, 2)?);
        let value = rest.get(4..length)?;
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some((kind & ATTRIBUTE_KIND, value))
    })
}

pub fn number(bytes: &[u8], at: usize) -> Option<i32> {
    Some(i32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// An attribute's value as an address of the family that its length shows.
pub fn address(value: &[u8]) -> Result<IpAddr, Malformed> {
    let ipv4 = <[u8; 4]>::try_from(value).map(IpAddr::from);
    let either = ipv4.or_else(|_| <[u8; 16]>::try_from(value).map(IpAddr::from));
    either.or(Err(Malformed))
}

pub fn short(bytes: &[u8], at: usize) -> Option<u16> {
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
