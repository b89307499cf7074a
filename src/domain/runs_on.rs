//! `runs_on`: where a command runs, when that is not simply here.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{Template, Variables, words};
use crate::error::{Error, Result};

words! {
    pub enum ContainerEngine {
        Podman = "podman",
        Docker = "docker",
    }
}

/// Where a command runs. `T` is `Template` in a definition, and `String` once a run has rendered it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunsOn<T = Template> {
    #[serde(flatten)]
    pub site: RunSite<T>,
    /// Flags for the program that reaches the site, such as `ssh`.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<T>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunSite<T> {
    Ssh(T),
    Container(T),
    Slurm(T),
    /// An empty prefix is `runs_on: local`, with which a step does without its workflow's.
    Wrap(Vec<T>),
}

impl<T> RunsOn<T> {
    pub fn is_local(&self) -> bool {
        matches!(&self.site, RunSite::Wrap(prefix) if prefix.is_empty())
    }

    /// What names the site, and then the options.
    pub fn parts(&self) -> impl Iterator<Item = &T> {
        let names = match &self.site {
            RunSite::Ssh(name) | RunSite::Container(name) | RunSite::Slurm(name) => {
                std::slice::from_ref(name)
            }
            RunSite::Wrap(prefix) => prefix,
        };
        names.iter().chain(&self.options)
    }
}

impl RunsOn {
    pub fn render(&self, variables: &Variables) -> Result<RunsOn<String>> {
        let name = |template: &Template| {
            let name = template.render(variables)?;
            check_site_name(&name)?;
            Ok::<_, Error>(name)
        };
        let arguments = |templates: &[Template]| -> Result<Vec<String>> {
            templates
                .iter()
                .map(|template| render_argument(template, variables))
                .collect()
        };
        Ok(RunsOn {
            site: match &self.site {
                RunSite::Ssh(destination) => RunSite::Ssh(name(destination)?),
                RunSite::Container(image) => RunSite::Container(name(image)?),
                RunSite::Slurm(partition) => RunSite::Slurm(name(partition)?),
                RunSite::Wrap(prefix) => RunSite::Wrap(arguments(prefix)?),
            },
            options: arguments(&self.options)?,
        })
    }
}

/// Renders one argument. It may start with a dash only if the author wrote that dash, so that no value becomes a flag.
fn render_argument(template: &Template, variables: &Variables) -> Result<String> {
    let argument = template.render(variables)?;
    if argument.starts_with('-') && !template.source().starts_with('-') {
        return Err(Error::failed(format!(
            "the value `{argument}` would be taken for a flag"
        )));
    }
    Ok(argument)
}

/// An ssh destination can reach a shell through `ProxyCommand`, so a name may hold only the punctuation that real names
/// need.
pub fn check_site_name(name: &str) -> Result<()> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-@:/,+%[]".contains(letter);
    let fault = if name.is_empty() {
        "it is empty".to_owned()
    } else if name.starts_with('-') || name.contains("@-") {
        "it would be taken for a flag".to_owned()
    } else if let Some(letter) = name.chars().find(|letter| !is_plain(*letter)) {
        format!("it has {letter:?} in it")
    } else {
        return Ok(());
    };
    Err(Error::failed(format!(
        "{name:?} is no destination, image or partition: {fault}"
    )))
}

/// The text of a run's `ran_on`.
impl Display for RunSite<String> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ssh(destination) => write!(f, "ssh {destination}"),
            Self::Container(image) => write!(f, "container {image}"),
            Self::Slurm(partition) => write!(f, "slurm {partition}"),
            Self::Wrap(prefix) => write!(f, "wrap {}", prefix.join(" ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::check_site_name;

    #[test]
    fn a_name_is_never_a_flag_or_shell_text() {
        for name in [
            "db1",
            "backup@db1",
            "ssh://me@[::1]:22",
            "python:3.13",
            "a/b@sha256:0f",
            "gpu,cpu",
        ] {
            assert!(check_site_name(name).is_ok(), "{name}");
        }
        for name in [
            "",
            "-oProxyCommand=x",
            "me@-oX",
            "a b",
            "a;b",
            "$(x)",
            "a\nb",
        ] {
            assert!(check_site_name(name).is_err(), "{name}");
        }
    }
}
