//! The broker, which changes file attributes for sandboxed processes.
//!
//! Landlock does not govern `chmod`, `chown` or `utimes`, and seccomp cannot read a path. Refusing them all
//! would break git, tar and touch, so the kernel passes them to a thread of ours, which does the permitted ones.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::attributes::AttributeChange;
use super::checked;
use crate::sandbox::SandboxPlan;

/// Starts the broker's thread, and returns the socket through which the child hands over its listener. The thread ends
/// with the last sandboxed process. A process that outlives `tools` finds these calls unimplemented.
pub fn start(plan: SandboxPlan) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    std::thread::Builder::new()
        .spawn(move || receive(ours).map(|listener| serve(&listener, &plan)))?;
    Ok(theirs)
}

fn serve(listener: &OwnedFd, plan: &SandboxPlan) {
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

/// Receives one call, carries it out if it is permitted, and sends the result.
fn answer(listener: RawFd, plan: &SandboxPlan) -> io::Result<()> {
    // SAFETY: each ioctl gets the plain C struct that it is defined to take.
    unsafe {
        let mut request: libc::seccomp_notif = zeroed();
        checked(libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request).into())?;
        let change = AttributeChange::read(&request);
        // Check that the caller still waits. Had it died, its pid could by now be another process's.
        checked(libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &request.id).into())?;
        let error = match change.and_then(|change| change.apply(plan)) {
            Ok(()) => 0,
            Err(cause) => -cause.raw_os_error().unwrap_or(libc::EPERM),
        };
        let mut response = libc::seccomp_notif_resp {
            id: request.id,
            val: 0,
            error,
            flags: 0,
        };
        checked(libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response).into())?;
    }
    Ok(())
}

/// The room for a control message that carries one descriptor.
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

/// Sends the listener to the broker. This runs between fork and exec, so it must not allocate, which nix's `sendmsg` does.
pub fn hand_over(socket: &UnixStream, listener: &OwnedFd) -> io::Result<()> {
    let descriptors = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    // A stream carries a control message only along with data.
    let data = [IoSlice::new(&[0])];
    retry_on_intr(|| sendmsg(socket, &data, &mut control, SendFlags::empty()))?;
    Ok(())
}

fn receive(socket: UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    retry_on_intr(|| recvmsg(&socket, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC)).ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }
}
