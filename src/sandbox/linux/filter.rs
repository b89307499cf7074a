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
/// `mseal`. Later calls, among them new ways to set attributes, and x32's aliases look unimplemented.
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
/// Typing into the user's terminal, and changing a file through a descriptor opened only for reading.
const FORBIDDEN_IOCTLS: &[u32] = &[
    libc::TIOCSTI as u32,
    libc::TIOCLINUX as u32,
    libc::FS_IOC_SETFLAGS as u32,
    FS_IOC_FSSETXATTR,
    FS_IOC_ENABLE_VERITY,
];

pub struct Filter {
    brokered: Vec<sock_filter>,
    /// For when a container manager already holds the one listener that a process may have.
    unbrokered: Vec<sock_filter>,
}

impl Filter {
    pub fn new(network: bool, support: Support) -> Self {
        Self {
            brokered: assemble(network, support, libc::SECCOMP_RET_USER_NOTIF),
            unbrokered: assemble(network, support, fail(libc::EPERM)),
        }
    }

    /// Returns the descriptor on which attribute changes wait for the broker. It does not allocate.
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
            Err(_) => load(&self.unbrokered, 0).map(|_| None),
        }
    }
}

fn assemble(network: bool, support: Support, on_attribute_change: u32) -> Vec<sock_filter> {
    const NUMBER: u32 = 0;
    const ARCH: u32 = 4;
    let mut program = Program(vec![
        load(ARCH),
        jump(BPF_JEQ, ARCHITECTURE, 1, 0),
        give(libc::SECCOMP_RET_KILL_PROCESS),
        load(NUMBER),
        jump(BPF_JGT, LAST_REVIEWED_CALL, 0, 1),
        give(fail(libc::ENOSYS)),
    ]);
    program.always(FORBIDDEN, fail(libc::EPERM));
    // io_uring opens sockets without a system call. Programs fall back when it looks absent.
    program.always(&[libc::SYS_io_uring_setup], fail(libc::ENOSYS));
    program.always(EXTENDED_ATTRIBUTES, fail(libc::EOPNOTSUPP));
    program.always(
        &attributes::CALLS
            .iter()
            .map(|(call, _)| *call)
            .collect::<Vec<_>>(),
        on_attribute_change,
    );
    program.by_argument(
        libc::SYS_ioctl,
        (1, !0),
        FORBIDDEN_IOCTLS,
        fail(libc::EPERM),
        ALLOW,
    );
    // Lowering another process's limits would kill it.
    program.by_argument(libc::SYS_prlimit64, (0, !0), &[0], ALLOW, fail(libc::EPERM));

    // Never Unix sockets: Docker's or D-Bus's is a way out. Name lookup asks netlink for the local addresses.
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
        fail(libc::EACCES),
    );
    // One end of a datagram pair can be aimed at any socket.
    let connected = [libc::SOCK_STREAM as u32, libc::SOCK_SEQPACKET as u32];
    program.by_argument(
        libc::SYS_socketpair,
        (1, 0xF),
        &connected,
        ALLOW,
        fail(libc::EACCES),
    );

    if support.landlock_version < 3 {
        // Before Linux 6.2, Landlock lets a file be emptied without being opened for writing.
        // Not `O_ACCMODE`, which has `O_PATH` too under musl.
        let mask = (libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) as u32;
        let emptying = [libc::O_TRUNC as u32, mask];
        program.always(&[libc::SYS_truncate], fail(libc::EACCES));
        program.always(&[libc::SYS_openat2], fail(libc::ENOSYS));
        program.by_argument(
            libc::SYS_openat,
            (2, mask),
            &emptying,
            fail(libc::EACCES),
            ALLOW,
        );
        #[cfg(target_arch = "x86_64")]
        program.by_argument(
            libc::SYS_open,
            (1, mask),
            &emptying,
            fail(libc::EACCES),
            ALLOW,
        );
    }
    program.0.push(give(ALLOW));
    program.0
}

/// Between rules, the accumulator holds the call's number.
struct Program(Vec<sock_filter>);

impl Program {
    fn always(&mut self, calls: &[c_long], verdict: u32) {
        self.0.extend(
            calls
                .iter()
                .flat_map(|call| [jump(BPF_JEQ, *call as u32, 0, 1), give(verdict)]),
        );
    }

    /// Compares the masked low half of an argument, which is all that the kernel reads of an `int`.
    fn by_argument(
        &mut self,
        call: c_long,
        (index, mask): (u32, u32),
        values: &[u32],
        hit: u32,
        miss: u32,
    ) {
        let mut body = vec![load(16 + 8 * index), statement(BPF_ALU | BPF_AND, mask)];
        body.extend(
            values
                .iter()
                .flat_map(|value| [jump(BPF_JEQ, *value, 0, 1), give(hit)]),
        );
        body.push(give(miss));
        self.0.push(jump(BPF_JEQ, call as u32, 0, body.len() as u8));
        self.0.extend(body);
    }
}

fn fail(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn give(verdict: u32) -> sock_filter {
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
