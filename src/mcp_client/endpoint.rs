//! A server's settings with its secrets filled in, and where it may run.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use super::Login;
use crate::domain::{McpServer, RunId, Template, Variables};
use crate::error::{Error, Result};
use crate::http_client;
use crate::process::{Launch, Stdin, Terminal};
use crate::sandbox::Plan;
use crate::surroundings::Surroundings;

pub struct Endpoint<'a> {
    pub(super) name: &'a str,
    pub(super) sandbox: Option<&'a Plan>,
    pub(super) route: Route<'a>,
}

pub(super) enum Route<'a> {
    Program(Launch<'a>),
    /// A server that the settings give an `Authorization` header has no `login`.
    Web {
        url: Url,
        headers: HashMap<HeaderName, HeaderValue>,
        login: Option<Login>,
    },
}

impl<'a> Endpoint<'a> {
    /// `tag` marks the server's processes: it must be a run that stays open for as long as they live.
    pub fn new(
        name: &'a str,
        server: &McpServer,
        (given, variables): (BTreeMap<String, String>, &Variables),
        (cwd, state_dir, surroundings): (&Path, &Path, &Surroundings),
        sandbox: Option<&'a Plan>,
        tag: RunId,
    ) -> Result<Self> {
        let render = |template: &Template| template.render(variables);
        let argument =
            |template: &Template| render(template).map(|text| with_home(text, surroundings));
        let route = || match &server.url {
            Some(url) => {
                sandbox.map_or(Ok(()), Plan::check_network)?;
                let headers = server
                    .headers
                    .iter()
                    .map(|(name, value)| http_client::header(name, &render(value)?));
                let mut headers: HashMap<HeaderName, HeaderValue> =
                    headers.collect::<Result<_>>()?;
                // That is what an optional secret leaves.
                headers.retain(|name, value| {
                    name != AUTHORIZATION || !matches!(value.as_bytes(), b"" | b"Bearer")
                });
                let login =
                    (!headers.contains_key(&AUTHORIZATION)).then(|| Login::new(state_dir, name));
                Ok(Route::Web {
                    url: url.render_url(variables)?,
                    headers,
                    login,
                })
            }
            None => {
                let given = given
                    .iter()
                    .map(|(name, value)| Ok((name.clone(), Some(value.clone()))));
                let declared = server.env.evaluate(variables).into_iter();
                let declared =
                    declared.map(|(name, value)| Ok((name, Some(value?.unwrap_or_default()))));
                Ok(Route::Program(Launch {
                    argv: server.command.iter().map(argument).collect::<Result<_>>()?,
                    cwd: cwd.to_owned(),
                    surroundings: surroundings.clone(),
                    inherit_environment: sandbox.is_none(),
                    environment: given.chain(declared).collect::<Result<_>>()?,
                    stdin: Stdin::Null,
                    terminal: Terminal::Detached,
                    sandbox,
                    tag,
                }))
            }
        };
        let route =
            route().map_err(|error: Error| error.within(format!("the MCP server {name}")))?;
        Ok(Self {
            name,
            sandbox,
            route,
        })
    }
}

/// No shell stands between us and the program to do this.
fn with_home(argument: String, surroundings: &Surroundings) -> String {
    match (argument.strip_prefix('~'), surroundings.home()) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
            format!("{}{rest}", home.display())
        }
        _ => argument,
    }
}
