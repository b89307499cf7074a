//! The main token, which may do everything, and the text of those that have a scope.

use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::error::{Context, Error, Result};
use crate::workspace::random::random_text;
use crate::workspace::{TOKEN_FILE, TOKEN_VARIABLE, Workspace};
use crate::{limits, text};

/// How every scoped token begins, so that a person or a scanner of leaks can recognise one.
pub const SCOPED_PREFIX: &str = "tools_";

pub struct Token {
    pub text: String,
    /// Where the token is kept. `None` for one that the user chose.
    pub file: Option<PathBuf>,
}

impl Token {
    /// The user's own token, or else one that is made once and kept, so that webhooks and clients outlast a restart.
    pub fn of(workspace: &Workspace) -> Result<Self> {
        if let Some(text) = workspace.variable(TOKEN_VARIABLE)? {
            return Self::checked(&text, None).map_err(|error| error.within(TOKEN_VARIABLE));
        }
        let file = workspace.random_file(TOKEN_FILE)?;
        text::read(&file, limits::FILE_BYTES)
            .and_then(|text| Self::checked(&text, Some(file.clone())))
            .map_err(|error| error.within(file.display()))
    }

    fn checked(text: &str, file: Option<PathBuf>) -> Result<Self> {
        let text = text.trim().to_owned();
        let shortest = limits::SHORTEST_TOKEN;
        if text.len() >= shortest && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(Self { text, file });
        }
        Err(Error::usage(format!(
            "a token is at least {shortest} ASCII characters, with no spaces"
        ))
        .hint("remove it, and one is made for you"))
    }

    /// Compares digests, so that the time taken says nothing about the token.
    pub fn matches(&self, offered: &str) -> bool {
        Sha256::digest(offered) == Sha256::digest(&self.text)
    }
}

pub fn new_scoped_secret() -> Result<String> {
    Ok(SCOPED_PREFIX.to_owned() + &random_text().context(|| "cannot make a token".into())?)
}
