//! A server's settings with its secrets filled in, and where it may run.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use crate::domain::{McpServer, RunId, Template, Variables};
use crate::error::{Error, Result};
use crate::http_client;
use crate::process::{Launch, Stdin, Terminal};
use crate::sandbox::Plan;

pub struct Endpoint<'a> {
    pub(super) name: &'a str,
    pub(super) sandbox: Option<&'a Plan>,
    pub(super) route: Route<'a>,
}

pub(super) enum Route<'a> {
    Program(Launch<'a>),
    Web { url: Url, headers: HashMap<HeaderName, HeaderValue> },
}

impl<'a> Endpoint<'a> {
    /// `tag` marks the server's processes: it must be a run that stays open for as long as they live.
    pub fn new(
        name: &'a str,
        server: &McpServer,
        (secrets, variables): (BTreeMap<String, String>, &Variables),
        cwd: &Path,
        sandbox: Option<&'a Plan>,
        tag: RunId,
    ) -> Result<Self> {
        let render = |template: &Template| template.render(variables);
        let route = || match &server.url {
            Some(url) => {
                sandbox.map_or(Ok(()), Plan::check_network)?;
                let headers =
                    server.headers.iter().map(|(name, value)| http_client::header(name, &render(value)?));
                Ok(Route::Web { url: url.render_url(variables)?, headers: headers.collect::<Result<_>>()? })
            }
            None => {
                let given = secrets.iter().map(|(name, value)| Ok((name.clone(), Some(value.clone()))));
                let declared =
                    server.env.iter().map(|(name, value)| Ok((name.clone(), Some(render(value)?))));
                Ok(Route::Program(Launch {
                    argv: server.command.iter().map(render).collect::<Result<_>>()?,
                    cwd: cwd.to_owned(),
                    inherit_environment: sandbox.is_none(),
                    environment: given.chain(declared).collect::<Result<_>>()?,
                    stdin: Stdin::Null,
                    terminal: Terminal::Detached,
                    sandbox,
                    tag,
                }))
            }
        };
        let route = route().map_err(|error: Error| error.within(format!("the MCP server {name}")))?;
        Ok(Self { name, sandbox, route })
    }
}
