//! Which tools a client is offered.

use globset::{Glob, GlobMatcher};

use crate::domain::{Kind, Name, Risk, suggest};
use crate::error::{Error, Result};
use crate::workspace::Session;

#[derive(Debug, Default)]
pub struct Offer {
    /// Every tool, when empty.
    only: Vec<GlobMatcher>,
    max_risk: Option<Risk>,
}

impl Offer {
    /// Each of `only` is a name, a namespace or a glob, and must match a tool.
    pub fn new(session: &Session, only: &[String], max_risk: Option<Risk>) -> Result<Self> {
        let tools = session.store.homes(Kind::Tool)?;
        let compile = |pattern: &String| {
            let glob = Glob::new(&pattern.trim().replace('_', "-"))
                .map_err(|cause| Error::usage(format!("--only: {cause}")))?
                .compile_matcher();
            if tools.iter().any(|(name, _)| matches(&glob, name)) {
                return Ok(glob);
            }
            let hint = suggest::did_you_mean(pattern, tools.iter().map(|(name, _)| name.as_str()));
            Err(Error::usage(format!("--only: no tool matches `{pattern}`"))
                .hint(hint.unwrap_or_else(|| "`tools list` shows what there is".into())))
        };
        Ok(Self { only: only.iter().map(compile).collect::<Result<_>>()?, max_risk })
    }

    pub fn takes_name(&self, name: &Name) -> bool {
        self.only.is_empty() || self.only.iter().any(|glob| matches(glob, name))
    }

    /// `highest` is over everything that the tool can reach.
    pub fn takes_risk(&self, highest: Risk) -> bool {
        self.max_risk.is_none_or(|most| highest <= most)
    }
}

fn matches(glob: &GlobMatcher, name: &Name) -> bool {
    glob.is_match(name.as_str()) || name.namespace().is_some_and(|namespace| glob.is_match(namespace))
}
