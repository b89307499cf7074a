//! Turns an entry of `mcp_servers` into an endpoint that the MCP client can connect to.

use std::collections::BTreeMap;

use super::{SETTINGS_FILE, Workspace, dotenv};
use crate::domain::{McpServer, RunId, Variables, input, suggest};
use crate::error::{Error, Result};
use crate::mcp_client::Endpoint;
use crate::sandbox::SandboxPlan;

impl Workspace {
    /// How to reach one of `mcp_servers`, from inside `sandbox` if there is one.
    pub fn mcp_endpoint<'a>(
        &self,
        name: &'a str,
        sandbox: Option<&'a SandboxPlan>,
        tag: RunId,
    ) -> Result<Endpoint<'a>> {
        let servers = &self.settings.mcp_servers;
        let server = servers.get(name).ok_or_else(|| {
            let hint = suggest::did_you_mean(name, servers.keys().map(String::as_str));
            Error::not_found(format!("there is no MCP server named {name}")).hint(
                hint.unwrap_or_else(|| format!("add it under `mcp_servers` in {SETTINGS_FILE}")),
            )
        })?;
        let user = format!("the MCP server {name}");
        let mut secrets = self.secrets(&server.secrets, &user)?;
        let mut given = self
            .env_file_of(server)
            .map_err(|error| error.within(&user))?;
        for name in &server.optional_secrets {
            let value = self.variable(name)?;
            if let Some(value) = &value {
                given.insert(name.clone(), value.clone());
            }
            secrets.insert(name.clone(), value.unwrap_or_default());
        }
        for name in &server.secrets {
            given.insert(name.clone(), secrets[name].clone());
        }
        let cwd = match &server.cwd {
            Some(folder) => self.path(folder),
            None => sandbox.map_or(&self.root, |plan| &plan.own_folder).clone(),
        };
        let mut variables = Variables::default().with("secrets", &secrets);
        self.provide_vars(&mut variables, None);
        variables.set_env(self.env_view(sandbox.is_some()));
        Endpoint::new(
            name,
            server,
            (given, &variables),
            (&cwd, &self.state_dir, &self.surroundings),
            sandbox,
            tag,
        )
    }

    /// The names and values in the servers' `env_file`s, for masking. Booleans and small numbers such as ports are
    /// left out.
    pub fn env_file_secrets(&self) -> Vec<(String, String)> {
        let is_plain =
            |value: &str| input::boolean(value).is_some() || value.parse::<u16>().is_ok();
        // A file that cannot be read gives no value to its server, so it has none to hide.
        let files = self
            .settings
            .mcp_servers
            .values()
            .flat_map(|server| self.env_file_of(server));
        files
            .flatten()
            .filter(|(_, value)| !is_plain(value))
            .collect()
    }

    fn env_file_of(&self, server: &McpServer) -> Result<BTreeMap<String, String>> {
        match server.env_file.as_deref().map(|file| self.path(file)) {
            Some(file) if file.exists() && !file.is_dir() => Ok(dotenv::read(&file)?.values),
            Some(file) => Err(Error::failed(format!(
                "its env_file, {}, is not there",
                file.display()
            ))),
            None => Ok(BTreeMap::new()),
        }
    }
}
