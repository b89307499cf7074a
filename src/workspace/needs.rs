//! What a tool needs from this machine and this workspace before it can run.

use super::{SETTINGS_FILE, Workspace};
use crate::domain::Tool;
use crate::error::Error;
use crate::process;

/// A program, a setting or a secret that is not there.
pub struct Need {
    /// `pandoc`, `vars.folder` or `API_KEY`.
    pub name: String,
    /// The error to show, with a hint on how to meet the need.
    pub error: Error,
}

impl Workspace {
    pub fn unmet_needs(&self, tool: &Tool) -> Vec<Need> {
        let mut needs = Vec::new();
        for program in &tool.requires {
            if self.policy.assumes_programs || self.has_program_for(tool, program) {
                continue;
            }
            let error = Error::failed(format!("{} needs the program `{program}`", tool.name));
            needs.push(Need {
                name: program.clone(),
                error: error.hint("install it, or add its folder to PATH"),
            });
        }
        needs.extend(self.unset_vars(tool));
        for name in &tool.secrets {
            if let Err(error) = self.check_secret(tool, name) {
                needs.push(Need {
                    name: name.clone(),
                    error,
                });
            }
        }
        needs
    }

    fn has_program_for(&self, tool: &Tool, name: &str) -> bool {
        let on_its_path = || {
            let path = self
                .env_view_for(tool, false)
                .get("PATH")
                .unwrap_or_default();
            process::find_program_on(name, path.as_ref(), &self.folder_of(tool))
        };
        self.has_program(name) || on_its_path().is_some()
    }

    pub fn has_program(&self, name: &str) -> bool {
        let on_own_path = |path: String| process::find_program_on(name, path.as_ref(), &self.root);
        process::find_program(name, &self.surroundings)
            .or_else(|| self.env_view(false).get("PATH").and_then(on_own_path))
            .is_some()
    }

    pub fn unset_vars(&self, tool: &Tool) -> impl Iterator<Item = Need> {
        let is_set = |name: &str| {
            let vars = self.plain_vars(tool.inclusion.as_ref());
            vars.get(name)
                .is_some_and(|value| !value.is_null() && value != "")
                || self.settings.computed.contains_key(name)
        };
        tool.requires_vars
            .iter()
            .filter(move |(name, _)| !is_set(name))
            .map(|(name, about)| Need {
                name: format!("vars.{name}"),
                error: Error::failed(format!("{} needs the setting vars.{name}", tool.name)).hint(
                    format!("in {SETTINGS_FILE}, under `vars:`, set `{name}` to {about}"),
                ),
            })
    }
}
