use super::{SETTINGS_FILE, Workspace};
use crate::domain::{RunId, Variables, suggest};
use crate::error::{Error, Result};
use crate::mcp_client::Endpoint;
use crate::sandbox::Plan;

impl Workspace {
    /// How to reach one of `mcp_servers`, from inside `sandbox` if there is one.
    pub fn mcp_endpoint<'a>(
        &self,
        name: &'a str,
        sandbox: Option<&'a Plan>,
        tag: RunId,
    ) -> Result<Endpoint<'a>> {
        let servers = &self.settings.mcp_servers;
        let server = servers.get(name).ok_or_else(|| {
            let hint = suggest::did_you_mean(name, servers.keys().map(String::as_str));
            Error::not_found(format!("there is no MCP server named {name}"))
                .hint(hint.unwrap_or_else(|| format!("add it under `mcp_servers` in {SETTINGS_FILE}")))
        })?;
        let secrets = self.secrets(&server.secrets, &format!("the MCP server {name}"))?;
        let cwd = match &server.cwd {
            Some(folder) => self.path(folder),
            None => sandbox.map_or(&self.root, |plan| &plan.own_folder).clone(),
        };
        let mut variables = Variables::default().with("secrets", &secrets).with("vars", &self.settings.vars);
        variables.set_env(self.env_view(sandbox.is_some()));
        Endpoint::new(name, server, (secrets, &variables), &cwd, sandbox, tag)
    }
}
