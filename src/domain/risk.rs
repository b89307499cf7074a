//! How much harm a tool can do, and who must approve it.

use super::{Word, words};
use crate::error::Result;

words! {
    /// The most harm that a tool can do, in rising order. Files may give it by number, from 0.
    pub enum Risk {
        Pure = "pure",
        ReadLocal = "read-local",
        ReadRemote = "read-remote",
        WriteLocal = "write-local",
        WriteRemote = "write-remote",
        DestructiveLocal = "destructive-local",
        DestructiveRemote = "destructive-remote",
        Privileged = "privileged",
        Financial = "financial",
    }
}

words! {
    /// Who must agree before a tool runs, from the laxest to the strictest.
    pub enum Approval {
        Automatic = "automatic",
        Confirm = "confirm",
        Admin = "admin",
        Never = "never",
    }
}

impl Risk {
    pub fn from_name_or_number(text: &str) -> Result<Self> {
        if let Ok(number) = text.trim().parse::<usize>()
            && let Some(risk) = Self::ALL.get(number)
        {
            return Ok(*risk);
        }
        Self::parse(text)
    }

    pub fn only_reads(self) -> bool {
        self <= Self::ReadRemote
    }

    pub fn default_approval(self) -> Approval {
        match self {
            Self::Privileged | Self::Financial => Approval::Admin,
            Self::DestructiveLocal | Self::DestructiveRemote => Approval::Confirm,
            _ => Approval::Automatic,
        }
    }
}
