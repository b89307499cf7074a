//! Tells whether our standard input was read, by comparing how much of it was unread before and after. Measuring
//! consumes nothing.

use std::io::stdin;
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::fs::FileType;

/// A pipe with this much in it may be full, and then its writer refills whatever is read.
const FULL_PIPE_BYTES: u64 = 16 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum InputLevel {
    /// A terminal, or `/dev/null`.
    NoData,
    File {
        unread: u64,
    },
    Pipe {
        unread: u64,
        is_closed: bool,
    },
}

impl InputLevel {
    pub fn now() -> Self {
        let input = stdin();
        let Ok(stat) = rustix::fs::fstat(&input) else {
            return Self::NoData;
        };
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => {
                let position = rustix::fs::tell(&input).unwrap_or(0);
                Self::File {
                    unread: stat.st_size.cast_unsigned().saturating_sub(position),
                }
            }
            FileType::Fifo => {
                let mut files = [PollFd::new(input.as_fd(), PollFlags::POLLIN)];
                let _ = poll(&mut files, PollTimeout::ZERO);
                let events = files[0].revents().unwrap_or(PollFlags::empty());
                Self::Pipe {
                    unread: rustix::io::ioctl_fionread(&input).unwrap_or(0),
                    is_closed: events.contains(PollFlags::POLLHUP),
                }
            }
            _ => Self::NoData,
        }
    }

    pub fn has_unread(self) -> bool {
        matches!(
            self,
            Self::File { unread: 1.. } | Self::Pipe { unread: 1.., .. }
        )
    }

    /// Whether the input has been read since this level was measured. When that cannot be told, the answer is yes.
    pub fn was_read_since(self) -> bool {
        let is_full = matches!(
            self,
            Self::Pipe {
                unread: FULL_PIPE_BYTES..,
                is_closed: false
            }
        );
        is_full || Self::now() != self
    }
}
