//! A server's settings with its secrets filled in, and where it may run.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use super::Login;
use crate::domain::{McpServer, RunId, Variables};
use crate::error::{Error, Result};
use crate::http_client;
use crate::process::{Launch, Stdin, Terminal};
use crate::sandbox::SandboxPlan;
use crate::surroundings::Surroundings;

pub struct Endpoint<'a> {
    pub(super) name: &'a str,
    pub(super) sandbox: Option<&'a SandboxPlan>,
    pub(super) transport: McpTransport<'a>,
}

pub(super) enum McpTransport<'a> {
    Program(Launch<'a>),
    /// `login` is `None` when the settings give the server an `Authorization` header.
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
        sandbox: Option<&'a SandboxPlan>,
        tag: RunId,
    ) -> Result<Self> {
        let transport = || match &server.url {
            Some(url) => {
                if let Some(plan) = sandbox {
                    plan.check_network()?;
                }
                let headers = headers_of(server, variables)?;
                let login =
                    (!headers.contains_key(&AUTHORIZATION)).then(|| Login::new(state_dir, name));
                Ok(McpTransport::Web {
                    url: url.render_url(variables)?,
                    headers,
                    login,
                })
            }
            None => {
                let declared = server.env.evaluate(variables);
                let mut argv = Vec::new();
                for template in &server.command {
                    argv.push(with_home(template.render(variables)?, surroundings));
                }
                let mut environment = Vec::new();
                for (name, value) in given {
                    environment.push((name, Some(value)));
                }
                for (name, value) in declared {
                    environment.push((name, Some(value?.unwrap_or_default())));
                }
                Ok(McpTransport::Program(Launch {
                    argv,
                    cwd: cwd.to_owned(),
                    surroundings: surroundings.clone(),
                    inherit_environment: sandbox.is_none(),
                    environment,
                    stdin: Stdin::Null,
                    terminal: Terminal::Detached,
                    sandbox,
                    tag,
                }))
            }
        };
        let transport =
            transport().map_err(|error: Error| error.within(format!("the MCP server {name}")))?;
        Ok(Self {
            name,
            sandbox,
            transport,
        })
    }
}

fn headers_of(
    server: &McpServer,
    variables: &Variables,
) -> Result<HashMap<HeaderName, HeaderValue>> {
    let mut headers = HashMap::new();
    for (name, template) in &server.headers {
        let (name, value) = http_client::header(name, &template.render(variables)?)?;
        headers.insert(name, value);
    }
    // An optional secret that is not set leaves an `Authorization` with no credentials in it.
    headers.retain(|name, value| {
        name != AUTHORIZATION || !matches!(value.as_bytes(), b"" | b"Bearer")
    });
    Ok(headers)
}

/// Expands a leading `~`, since the program is started without a shell.
fn with_home(argument: String, surroundings: &Surroundings) -> String {
    match (argument.strip_prefix('~'), surroundings.home()) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
            format!("{}{rest}", home.display())
        }
        _ => argument,
    }
}
