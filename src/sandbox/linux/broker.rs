//! Landlock does not govern `chmod`, `chown` or `utimes`, and seccomp cannot read a path. Refusing them all
//! would break git, tar and touch, so the kernel passes them to a thread of ours, which does the permitted ones.

use std::io;
use std::mem::zeroed;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::attributes::Change;
use super::checked;
use crate::sandbox::Plan;

/// Returns the socket through which the child hands over its listener. The thread ends with the last
/// sandboxed process; a process that outlives `tools` finds these calls unimplemented.
pub fn start(plan: Plan) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    std::thread::Builder::new()
        .spawn(move || receive(ours).map(|listener| serve(&listener, &plan)))?;
    Ok(theirs)
}

fn serve(listener: &OwnedFd, plan: &Plan) {
    loop {
        let mut fds = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
        match poll(&mut fds, PollTimeout::NONE) {
            Err(Errno::EINTR) => {}
            Ok(_)
                if fds[0]
                    .revents()
                    .is_some_and(|events| events.contains(PollFlags::POLLIN)) =>
            {
                // This fails only when the caller was interrupted or killed meanwhile.
                let _ = answer(listener.as_raw_fd(), plan);
            }
            _ => return,
        }
    }
}

fn answer(listener: RawFd, plan: &Plan) -> io::Result<()> {
    // SAFETY: each ioctl gets the plain C struct that it is defined to take.
    unsafe {
        let mut request: libc::seccomp_notif = zeroed();
        checked(libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request).into())?;
        let change = Change::read(&request);
        // Had the caller died, its pid could by now be a stranger's.
        checked(libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &request.id).into())?;
        let outcome = change.and_then(|change| change.apply(plan));
        let error =
            outcome.map_or_else(|cause| -cause.raw_os_error().unwrap_or(libc::EPERM), |()| 0);
        let mut response = libc::seccomp_notif_resp {
            id: request.id,
            val: 0,
            error,
            flags: 0,
        };
        checked(libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response).into())
            .map(drop)
    }
}

/// A control message that carries one descriptor.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    fd: RawFd,
}

/// Sends or receives one byte and one descriptor, without allocating.
fn exchange(fd: RawFd, transfer: impl Fn(*mut libc::msghdr) -> isize) -> io::Result<RawFd> {
    let mut byte = 0u8;
    let mut data = libc::iovec {
        iov_base: (&raw mut byte).cast(),
        iov_len: 1,
    };
    // SAFETY: all zeroes is a valid value of these C structs, and CMSG_LEN only does arithmetic.
    let (mut rights, mut message, length): (Rights, libc::msghdr, _) = unsafe {
        (
            zeroed(),
            zeroed(),
            libc::CMSG_LEN(size_of::<RawFd>() as u32),
        )
    };
    (rights.header.cmsg_level, rights.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
    (rights.header.cmsg_len, rights.fd) = (length as _, fd);
    (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
    (message.msg_control, message.msg_controllen) =
        ((&raw mut rights).cast(), size_of::<Rights>() as _);
    loop {
        match checked(transfer(&raw mut message) as libc::c_long) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            result => return result.map(|_| rights.fd),
        }
    }
}

pub fn hand_over(socket: &UnixStream, listener: &OwnedFd) -> io::Result<()> {
    // SAFETY: `exchange` passes a complete message whose buffers outlive the call.
    exchange(listener.as_raw_fd(), |message| unsafe {
        libc::sendmsg(socket.as_raw_fd(), message, 0)
    })
    .map(drop)
}

fn receive(socket: UnixStream) -> Option<OwnedFd> {
    // SAFETY: as in `hand_over`. A descriptor that arrives is new and ours; if none does, -1 stays.
    unsafe {
        let fd = exchange(-1, |message| {
            libc::recvmsg(socket.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC)
        })
        .ok()?;
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd))
    }
}
