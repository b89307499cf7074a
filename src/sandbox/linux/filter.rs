//! The seccomp filter. It is assembled here because it needs several verdicts, user notification and a
//! ceiling on call numbers in one program, which the filter-building crates do not offer without libseccomp.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_long,
    sock_filter,
};

use super::{attributes, checked};
use crate::sandbox::Support;

/// `AUDIT_ARCH_*`. A 32-bit program numbers its calls differently, and would walk past every rule.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") {
    0xC000_003E
} else {
    0xC000_00B7
};
/// The number of `mseal`. Later calls, which include new ways to set attributes, and x32's aliases fail as unimplemented.
const LAST_REVIEWED_CALL: u32 = 462;
const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;

/// Ways to reach other processes, or things shared with them, that have no path for Landlock to check.
const FORBIDDEN: &[c_long] = &[
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_syslog,
    libc::SYS_setns,
    libc::SYS_unshare,
];
const EXTENDED_ATTRIBUTES: &[c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];
const FS_IOC_FSSETXATTR: u32 = 0x401C_5820;
const FS_IOC_ENABLE_VERITY: u32 = 0x4080_6685;
/// Requests that type into the user's terminal, or change a file through a descriptor that was opened only for reading.
const FORBIDDEN_IOCTLS: &[u32] = &[
    libc::TIOCSTI as u32,
    libc::TIOCLINUX as u32,
    libc::FS_IOC_SETFLAGS as u32,
    FS_IOC_FSSETXATTR,
    FS_IOC_ENABLE_VERITY,
];

pub struct SeccompFilter {
    /// Passes attribute changes to the broker.
    brokered: Vec<sock_filter>,
    /// Refuses attribute changes. It is used when a container manager already holds the one listener that a process may have.
    unbrokered: Vec<sock_filter>,
}

impl SeccompFilter {
    pub fn new(network: bool, support: Support) -> Self {
        Self {
            brokered: assemble(network, support, libc::SECCOMP_RET_USER_NOTIF),
            unbrokered: assemble(network, support, fail_with(libc::EPERM)),
        }
    }

    /// Installs the filter without allocating. Returns the descriptor on which attribute changes wait for the broker.
    pub fn install(&self) -> io::Result<Option<OwnedFd>> {
        let load = |code: &[sock_filter], flags: libc::c_ulong| {
            let program = libc::sock_fprog {
                len: code.len() as u16,
                filter: code.as_ptr().cast_mut(),
            };
            // SAFETY: the kernel copies the program, which outlives the call.
            checked(unsafe {
                libc::syscall(
                    libc::SYS_seccomp,
                    libc::SECCOMP_SET_MODE_FILTER,
                    flags,
                    &program,
                )
            })
        };
        match load(&self.brokered, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER) {
            // SAFETY: the descriptor is new and ours.
            Ok(listener) => Ok(Some(unsafe { OwnedFd::from_raw_fd(listener as i32) })),
            Err(_) => {
                load(&self.unbrokered, 0)?;
                Ok(None)
            }
        }
    }
}

fn assemble(network: bool, support: Support, on_attribute_change: u32) -> Vec<sock_filter> {
    // Offsets in `seccomp_data`.
    const NUMBER: u32 = 0;
    const ARCH: u32 = 4;
    let mut program = BpfProgram(vec![
        load(ARCH),
        jump(BPF_JEQ, ARCHITECTURE, 1, 0),
        return_with(libc::SECCOMP_RET_KILL_PROCESS),
        load(NUMBER),
        jump(BPF_JGT, LAST_REVIEWED_CALL, 0, 1),
        return_with(fail_with(libc::ENOSYS)),
    ]);

    program.always(FORBIDDEN, fail_with(libc::EPERM));
    // io_uring opens sockets without a system call. Programs fall back when it looks absent.
    program.always(&[libc::SYS_io_uring_setup], fail_with(libc::ENOSYS));
    program.always(EXTENDED_ATTRIBUTES, fail_with(libc::EOPNOTSUPP));
    for (call, _) in attributes::CALLS {
        program.always(&[*call], on_attribute_change);
    }
    program.by_argument(
        libc::SYS_ioctl,
        (1, !0),
        FORBIDDEN_IOCTLS,
        fail_with(libc::EPERM),
        ALLOW,
    );
    // Lowering another process's limits would kill it.
    program.by_argument(
        libc::SYS_prlimit64,
        (0, !0),
        &[0],
        ALLOW,
        fail_with(libc::EPERM),
    );

    // Unix sockets are never allowed: Docker's or D-Bus's is a way out. Name lookup asks netlink for the local addresses.
    let families = [
        libc::AF_INET as u32,
        libc::AF_INET6 as u32,
        libc::AF_NETLINK as u32,
    ];
    program.by_argument(
        libc::SYS_socket,
        (0, !0),
        if network { &families } else { &[] },
        ALLOW,
        fail_with(libc::EACCES),
    );
    // One end of a datagram pair can be aimed at any socket.
    let connected = [libc::SOCK_STREAM as u32, libc::SOCK_SEQPACKET as u32];
    program.by_argument(
        libc::SYS_socketpair,
        (1, 0xF),
        &connected,
        ALLOW,
        fail_with(libc::EACCES),
    );

    if support.landlock_version < 3 {
        // Before Linux 6.2, Landlock lets a file be emptied without being opened for writing.
        // The mask is not built from `O_ACCMODE`, which includes `O_PATH` under musl.
        let mask = (libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) as u32;
        let emptying = [libc::O_TRUNC as u32, mask];
        program.always(&[libc::SYS_truncate], fail_with(libc::EACCES));
        program.always(&[libc::SYS_openat2], fail_with(libc::ENOSYS));
        program.by_argument(
            libc::SYS_openat,
            (2, mask),
            &emptying,
            fail_with(libc::EACCES),
            ALLOW,
        );
        #[cfg(target_arch = "x86_64")]
        program.by_argument(
            libc::SYS_open,
            (1, mask),
            &emptying,
            fail_with(libc::EACCES),
            ALLOW,
        );
    }
    program.0.push(return_with(ALLOW));
    program.0
}

/// A filter under construction. Between rules, the accumulator holds the call's number.
struct BpfProgram(Vec<sock_filter>);

impl BpfProgram {
    /// Gives these calls one verdict, whatever their arguments.
    fn always(&mut self, calls: &[c_long], verdict: u32) {
        self.0.extend(
            calls
                .iter()
                .flat_map(|call| [jump(BPF_JEQ, *call as u32, 0, 1), return_with(verdict)]),
        );
    }

    /// Gives a call one verdict if its masked argument is among `values`, and another if not. Only the argument's low half
    /// is compared, which is all that the kernel reads of an `int`.
    fn by_argument(
        &mut self,
        call: c_long,
        (index, mask): (u32, u32),
        values: &[u32],
        if_equal: u32,
        otherwise: u32,
    ) {
        let mut body = vec![load(16 + 8 * index), statement(BPF_ALU | BPF_AND, mask)];
        body.extend(
            values
                .iter()
                .flat_map(|value| [jump(BPF_JEQ, *value, 0, 1), return_with(if_equal)]),
        );
        body.push(return_with(otherwise));
        self.0.push(jump(BPF_JEQ, call as u32, 0, body.len() as u8));
        self.0.extend(body);
    }
}

fn fail_with(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn return_with(verdict: u32) -> sock_filter {
    statement(BPF_RET, verdict)
}

fn jump(test: u32, value: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter {
        jt: skip_if_true,
        jf: skip_if_false,
        ..statement(BPF_JMP | test, value)
    }
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}
