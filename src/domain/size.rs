//! An amount of disk, as settings and flags give it.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::{Error, Result};

/// An amount of disk as people write it: `500KB`, `1.5 GB`, `64MiB`. A bare number is bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size(bytesize::ByteSize);

impl Size {
    pub const fn new(bytes: u64) -> Self {
        Self(bytesize::ByteSize(bytes))
    }

    pub fn bytes(self) -> u64 {
        self.0.0.min(i64::MAX.cast_unsigned())
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |_| {
            Error::usage(format!("`{text}` is not a size"))
                .hint("write it like 500KB, 64MiB or 2GB")
        };
        text.trim().parse().map(Self).map_err(refuse)
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
