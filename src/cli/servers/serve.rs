//! `tools serve`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::http::uri::Authority;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::mcp;
use crate::cli::schedules::daemon::{log_line, shutdown_on_signals};
use crate::cli::ui::table::print_fields;
use crate::cli::ui::{handlers, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::Stream;
use crate::error::{Context as _, Error, Result};
use crate::process;
use crate::queue::{Notice, WorkerRole};
use crate::schedule::daemon;
use crate::serve::{self, Access, HttpServer, Token, WorkspaceHost};
use crate::workspace::TOKEN_VARIABLE;

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The port to listen on; 0 takes any that is free
    #[arg(short, long, default_value_t = 7450)]
    port: u16,
    /// The address to listen on. Traffic is not encrypted, so put a TLS proxy before any but loopback
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = parse_address)]
    host: IpAddr,
    /// Also answer under this name, such as a reverse proxy's. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<Authority>,
    /// Let whoever has the token write definitions, and so run anything
    #[arg(long, conflicts_with_all = ["only", "max_risk"])]
    allow_edit: bool,
    /// Also run the scheduler, as `tools daemon` does
    #[arg(long)]
    daemon: bool,
    #[command(flatten)]
    mcp: mcp::serve::McpServeArgs,
}

fn parse_address(text: &str) -> Result<IpAddr> {
    if text == "localhost" {
        return Ok(Ipv4Addr::LOCALHOST.into());
    }
    text.parse()
        .map_err(|_| Error::usage("it is not an IP address, such as 127.0.0.1 or 0.0.0.0"))
}

impl ServeArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        if let Some(code) = process::run_as_init()? {
            return Ok(CliExit(code));
        }
        let session = serve::open_session(context.workspace()?)?;
        let clock = context.surroundings.clock;
        session.sync()?;
        let mcp_options = self.mcp.options(&session)?;
        let token = Token::of(&session.workspace)?;
        let listener = serve::listen(SocketAddr::new(self.host, self.port))?;
        let zone = session.workspace.zone;
        let as_json = context.json();
        let log = move |notice: Notice| {
            if let Some(line) = log_line(&notice, clock.now(), zone, as_json) {
                out::stderr_line(line);
            }
        };
        let shutdown = shutdown_on_signals(context, daemon::DEFAULT_GRACE)?;
        let host = WorkspaceHost::start(
            session,
            shutdown,
            if self.daemon {
                Box::new(handlers::lossy_log(Stream::Stderr, log))
            } else {
                Box::new(handlers::lossy_log(Stream::Stderr, handlers::log_failures))
            },
        )?;
        announce(
            context,
            listener.local_addr().context(|| "cannot listen".into())?,
            &token,
        )?;

        let host_names = self
            .allow_host
            .iter()
            .map(|name| name.host().to_owned())
            .collect();
        let server = HttpServer {
            host: Arc::clone(&host),
            access: Access {
                token,
                host_names,
                offer: mcp_options.offer.clone(),
                allows_edits: self.allow_edit,
            },
            mcp_options,
        };
        host.work_beside(
            if self.daemon {
                WorkerRole::Scheduler
            } else {
                WorkerRole::Server
            },
            || server.serve(listener),
        )?;
        // Flushing here keeps an unread end of the log from changing the exit code.
        out::flush();
        Ok(CliExit::SUCCESS)
    }
}

/// Prints the server's addresses. A token that the user chose is their secret, so only a generated one is printed.
fn announce(context: &CliContext, mut address: SocketAddr, token: &Token) -> Result<CliExit> {
    if !address.ip().is_loopback() {
        out::warning("other machines can reach this server, and the token travels unencrypted");
    }
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let url = format!("http://{address}");
    let shown = token.file.is_some().then_some(&token.text);
    let fragment =
        shown.map(|text| format!("#token={}", utf8_percent_encode(text, NON_ALPHANUMERIC)));
    let page = format!("{url}/{}", fragment.unwrap_or_default());
    let api = format!("{url}/api");
    let mcp = format!("{url}/mcp");
    context.present(
        &json!({"url": url, "page": page, "api": api, "mcp": mcp, "token": shown}),
        |_| {
            let place = token
                .file
                .as_ref()
                .map_or(format!("${TOKEN_VARIABLE}"), |file| {
                    file.display().to_string()
                });
            print_fields(&[
                ("Page", page),
                ("API", api),
                ("MCP", mcp),
                ("Token", safe(&format!("in {place}"))),
            ]);
        },
    )
}
