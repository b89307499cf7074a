//! `tools mcp login` and `logout`.

use std::io::IsTerminal;
use std::path::Path;
use std::process::Stdio;

use reqwest::Url;
use serde_json::json;

use crate::cli::ui::{out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::{RunId, Span};
use crate::error::Result;
use crate::mask::Mask;
use crate::mcp_client::{Login, SignIn};
use crate::process;
use crate::workspace::Session;

#[derive(clap::Args)]
pub struct McpLoginArgs {
    /// A server in tools.yaml that has a `url`
    server: String,
    /// Ask for this scope, in place of those that the server names. May be repeated
    #[arg(long)]
    scope: Vec<String>,
    /// The id of a client that you registered with the service
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The variable, in the environment or .env, that holds that client's secret
    #[arg(long, value_name = "NAME", requires = "client_id")]
    client_secret_env: Option<String>,
    /// The port on 127.0.0.1 that the browser returns to; 0 takes any that is free
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Print the address, and open no browser
    #[arg(long)]
    no_browser: bool,
    /// How long to wait for you
    #[arg(long, default_value = "5m")]
    timeout: Span,
}

#[derive(clap::Args)]
pub struct McpLogoutArgs {
    /// The server's name
    server: String,
}

impl McpLoginArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let workspace = context.workspace()?;
        let endpoint = workspace.mcp_endpoint(&self.server, None, RunId::generate())?;
        let client_secret = workspace
            .secrets(self.client_secret_env.as_slice(), "the sign-in")?
            .into_values()
            .next();
        let sign_in = SignIn {
            client_id: self.client_id,
            client_secret,
            scopes: self.scope,
            port: self.port,
        };
        let show = |address: &Url| {
            out::stderr_line(format_args!("Sign in at this address:\n{address}"));
            if !self.no_browser {
                open_browser(address, context);
            }
        };
        workspace.make_state_dir()?;
        let mask = Mask::of(&Session::peek(workspace.clone())?)?;
        let stop = context.stop()?.with_timeout(Some(self.timeout));
        sign_in
            .complete(&endpoint, show, &stop)
            .map_err(|error| mask.error(error))?;
        context.present(&json!({"server": self.server, "signed_in": true}), |_| {
            out::line(format_args!("signed in to {}", safe(&self.server)));
            let name = shlex::try_quote(&self.server).unwrap_or_default();
            out::hint(&format!("`tools mcp import {name}` imports its tools"));
        })
    }
}

impl McpLogoutArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let was_signed_in =
            Login::new(&context.workspace()?.state_dir, &self.server).forget(context.stop()?)?;
        context.present(&json!({"server": self.server, "signed_in": false}), |_| {
            let what = if was_signed_in {
                "signed out of"
            } else {
                "there was no sign-in to"
            };
            out::line(format_args!("{what} {}", safe(&self.server)));
        })
    }
}

/// The address has been printed, so a browser that does not start costs nothing.
fn open_browser(address: &Url, context: &CliContext) {
    let usual = if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let program = match context.surroundings.path("BROWSER") {
        Some(chosen) => chosen,
        None if std::io::stderr().is_terminal() => Path::new(usual),
        None => return,
    };
    let mut browser = process::helper(program);
    browser
        .arg(address.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    std::thread::spawn(move || browser.status());
}
