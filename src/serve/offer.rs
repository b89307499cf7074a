//! Which tools a remote caller may run.

use globset::{Glob, GlobMatcher};
use serde_json::{Value, json};

use crate::domain::{Kind, Name, Risk, suggest};
use crate::error::{Error, Result};
use crate::workspace::{Catalog, Session};

#[derive(Debug, Clone, Default)]
pub struct OfferedTools {
    /// A name must match a glob of each of these lists.
    only: Vec<Vec<GlobMatcher>>,
    max_risk: Option<Risk>,
}

impl OfferedTools {
    /// Each of `only` is a name, a namespace or a glob. Without any, every name is offered.
    pub fn new(only: &[String], max_risk: Option<Risk>) -> Result<Self> {
        let globs = only
            .iter()
            .map(|pattern| compile(pattern))
            .collect::<Result<Vec<_>>>()?;
        Ok(Self {
            only: if globs.is_empty() {
                Vec::new()
            } else {
                vec![globs]
            },
            max_risk,
        })
    }

    /// Like `new`, for what a person has just typed: each of `only` must match a tool, a check-in or a name in history.
    pub fn checked(session: &Session, only: &[String], max_risk: Option<Risk>) -> Result<Self> {
        let store = &session.store;
        let mut names = store.tools_with_runs()?;
        names.extend(
            store
                .definition_files(Kind::Tool)?
                .into_iter()
                .map(|(name, _)| name),
        );
        if !only.is_empty() {
            for entry in store.triggers()? {
                if entry.definition.is_check_in() {
                    names.push(entry.definition.name);
                }
            }
        }
        for pattern in only {
            let glob = compile(pattern)?;
            if !names.iter().any(|name| matches(&glob, name)) {
                let hint = suggest::did_you_mean(pattern, names.iter().map(Name::as_str));
                return Err(Error::usage(format!("--only: no tool matches `{pattern}`"))
                    .hint(hint.unwrap_or_else(|| "`tools list` shows what there is".into())));
            }
        }
        Self::new(only, max_risk)
    }

    pub fn nothing() -> Self {
        Self {
            only: vec![Vec::new()],
            max_risk: None,
        }
    }

    /// The tools that both `self` and `other` offer.
    pub fn within(mut self, other: &Self) -> Self {
        self.only.extend(other.only.iter().cloned());
        Self {
            max_risk: self.max_risk.into_iter().chain(other.max_risk).min(),
            ..self
        }
    }

    /// The `only` from which `new` makes this again. That does not hold for the result of `within`.
    pub fn patterns(&self) -> Vec<String> {
        let globs = self.only.iter().flatten();
        globs.map(|matcher| matcher.glob().to_string()).collect()
    }

    /// The `--only` and `--max-risk` that it was made of, or null for none.
    pub fn flags(&self) -> Value {
        if self.allows_everything() {
            return Value::Null;
        }
        json!({"only": self.patterns(), "max_risk": self.max_risk})
    }

    pub fn allows_name(&self, name: &Name) -> bool {
        self.only
            .iter()
            .all(|globs| globs.iter().any(|glob| matches(glob, name)))
    }

    pub fn allows_every_name(&self) -> bool {
        self.only.is_empty()
    }

    pub fn allows_everything(&self) -> bool {
        self.allows_every_name() && self.max_risk.is_none()
    }

    /// `highest` is the highest risk of all that the tool can reach.
    pub fn allows_risk(&self, highest: Risk) -> bool {
        self.max_risk.is_none_or(|most| highest <= most)
    }

    pub fn allows(&self, catalog: &Catalog) -> bool {
        self.allows_name(&catalog.root.name) && self.allows_risk(catalog.highest_risk())
    }
}

fn compile(pattern: &str) -> Result<GlobMatcher> {
    let glob = Glob::new(&pattern.trim().replace('_', "-"))
        .map_err(|cause| Error::usage(format!("--only: {cause}")))?;
    Ok(glob.compile_matcher())
}

fn matches(glob: &GlobMatcher, name: &Name) -> bool {
    glob.is_match(name.as_str())
        || name
            .namespace()
            .is_some_and(|namespace| glob.is_match(namespace))
}
