//! The main token, which may do everything, and the text of those that have a scope.

use std::io::Write;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{Context, Error, Result};
use crate::workspace::{TOKEN_FILE, TOKEN_VARIABLE, Workspace};
use crate::{limits, text};

const RANDOM_BYTES: usize = 24;
/// Lets a person, or a scanner of leaks, tell what it is.
pub const SCOPED_PREFIX: &str = "tools_";

pub struct Token {
    pub text: String,
    /// Absent for one that the user chose.
    pub file: Option<PathBuf>,
}

impl Token {
    /// The user's own, else one that is made once and kept, so that webhooks and clients outlast a restart.
    pub fn of(workspace: &Workspace) -> Result<Self> {
        if let Some(text) = workspace.variable(TOKEN_VARIABLE)? {
            return Self::checked(&text, None).map_err(|error| error.within(TOKEN_VARIABLE));
        }
        let file = workspace.state_dir.join(TOKEN_FILE);
        if !file.exists() {
            make(&workspace.state_dir, &file)
                .context(|| format!("cannot write {}", file.display()))?;
        }
        let read = text::read(&file, limits::FILE_BYTES);
        read.and_then(|text| Self::checked(&text, Some(file.clone())))
            .map_err(|it| it.within(file.display()))
    }

    fn checked(text: &str, file: Option<PathBuf>) -> Result<Self> {
        let (text, shortest) = (text.trim().to_owned(), limits::SHORTEST_TOKEN);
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

/// Private and whole from the moment it exists. When two servers race, both use the winner's.
fn make(folder: &Path, file: &Path) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", random_text()?)?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(failure) if !file.exists() => Err(failure.error),
        _ => Ok(()),
    }
}

pub fn new_scoped_secret() -> Result<String> {
    Ok(SCOPED_PREFIX.to_owned() + &random_text().context(|| "cannot make a token".into())?)
}

fn random_text() -> std::io::Result<String> {
    let mut random = [0; RANDOM_BYTES];
    getrandom::fill(&mut random).map_err(|cause| std::io::Error::other(cause.to_string()))?;
    Ok(random.map(|byte| format!("{byte:02x}")).concat())
}
