//! `tools token`.

use serde_json::json;

use crate::cli::ui::table::{Table, cell};
use crate::cli::ui::{format, out};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Name, Risk, ScopedToken, TokenScope};
use crate::error::{Error, Result};
use crate::serve::{self, OfferedTools};

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it. It cannot be shown again
    Create(TokenCreateArgs),
    /// List the tokens, and what each may do
    List,
    /// End a token at once, also on a server that is running
    Revoke {
        /// The token's name
        name: Name,
    },
}

#[derive(clap::Args)]
pub struct TokenCreateArgs {
    /// What the record will call it, such as phone or ci
    name: Name,
    /// What it may do: read, run or approve. May be repeated
    #[arg(long, value_delimiter = ',', required_unless_present_any = ["only", "max_risk"])]
    scope: Vec<TokenScope>,
    /// It may read, run or approve only these tools: names, namespaces or globs such as 'read-*'. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// It may run or approve only tools that can reach nothing riskier than this
    #[arg(long, value_name = "RISK", value_parser = Risk::from_name_or_number)]
    max_risk: Option<Risk>,
}

impl TokenCommand {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        match self {
            Self::Create(args) => args.execute(context),
            Self::List => list(context),
            Self::Revoke { name } => {
                if !context.session()?.store.remove_token(&name)? {
                    let error = Error::not_found(format!("there is no token named {name}"));
                    return Err(error.hint("`tools token list` shows them"));
                }
                context.present(&json!({"name": name, "revoked": true}), |_| {
                    out::line(format_args!("revoked {name}"))
                })
            }
        }
    }
}

impl TokenCreateArgs {
    fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.synced()?;
        let Self {
            name,
            scope,
            only,
            max_risk,
        } = self;
        let mut scopes = if scope.is_empty() {
            vec![TokenScope::Run]
        } else {
            scope
        };
        scopes.sort();
        scopes.dedup();
        if scopes == [TokenScope::Read] && max_risk.is_some() {
            return Err(Error::usage(
                "--max-risk limits what a token may run or approve, not what it reads",
            )
            .hint("add --scope run, or leave it out"));
        }
        OfferedTools::checked(session, &only, max_risk)?;
        let token = ScopedToken {
            name,
            id: format!("{:016x}", fastrand::u64(..)),
            scopes,
            only,
            max_risk,
            created_at: context.now(),
        };
        let secret = serve::new_scoped_secret()?;
        if !session.store.add_token(&token, &secret)? {
            return Err(
                Error::usage(format!("there is a token named {} already", token.name)).hint(
                    format!("`tools token revoke {}` frees the name", token.name),
                ),
            );
        }
        let mut shown = json!(token);
        shown["token"] = json!(secret);
        context.present(&shown, |_| {
            out::line(&secret);
            out::hint(
                "keep it now, as it is not stored; send it to `tools serve` as `Authorization: Bearer TOKEN`",
            );
        })
    }
}

fn list(context: &CliContext) -> Result<CliExit> {
    let session = context.session()?;
    context.present(&session.store.tokens()?, |tokens| {
        let mut table = Table::new(&["NAME", "MAY", "ONLY", "MAX RISK", "CREATED"]);
        for token in tokens {
            table.row([
                cell(&token.name),
                cell(
                    token
                        .scopes
                        .iter()
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                        .join(", "),
                ),
                cell(token.only.join(", ")),
                cell(
                    token
                        .max_risk
                        .map(|risk| risk.to_string())
                        .unwrap_or_default(),
                ),
                cell(format::time(token.created_at, session.workspace.zone)),
            ]);
        }
        table.print_or("there are no tokens; `tools token create` makes one");
    })
}
