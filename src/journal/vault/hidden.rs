//! What a vault's own settings take out of it: Obsidian's excluded files, and Logseq's `:hidden`.

use std::hash::{Hash, Hasher};

use fancy_regex::Regex;

#[derive(Debug)]
pub enum Hidden {
    /// The start of a path from the vault's root, in lower case.
    Prefix(String),
    Pattern(Regex),
}

impl Hidden {
    pub fn prefix(written: &str) -> Option<Self> {
        let prefix = written.trim().trim_start_matches('/').to_lowercase();
        if prefix.is_empty() {
            None
        } else {
            Some(Self::Prefix(prefix))
        }
    }

    /// Reads one of Obsidian's filters. Between slashes it is a regular expression, and a broken
    /// one is ignored, as Obsidian does.
    pub fn obsidian(written: &str) -> Option<Self> {
        match written
            .trim()
            .strip_prefix('/')
            .and_then(|rest| rest.strip_suffix('/'))
        {
            Some("") => None,
            Some(pattern) => Regex::new(&format!("(?i){pattern}"))
                .ok()
                .map(Self::Pattern),
            None => Self::prefix(written),
        }
    }

    pub fn covers(&self, path: &str) -> bool {
        match self {
            Self::Prefix(prefix) => path.to_lowercase().starts_with(prefix),
            Self::Pattern(pattern) => pattern.is_match(path).unwrap_or(true),
        }
    }
}

impl Hash for Hidden {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Prefix(prefix) => prefix.hash(state),
            Self::Pattern(pattern) => pattern.as_str().hash(state),
        }
    }
}
