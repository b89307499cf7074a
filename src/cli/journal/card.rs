//! `tools card`.

use super::period::PeriodArgs;
use crate::cli::ui::table::{Table, cell};
use crate::cli::ui::{out, prose, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Name, date};
use crate::error::{Error, Result};
use crate::journal::{Audience, CardFilter, Journal, ListRange};

#[derive(clap::Subcommand)]
pub enum CardCommand {
    /// List cards, newest first
    List(CardListArgs),
    /// Print a card, and mark it read
    Show(CardShowArgs),
    /// Erase a card with its earlier versions, and the runs that hold its text
    Forget(super::forget::ForgetArgs),
    /// Write the cards that are not in cards_dir yet, and print their files
    Export,
}

#[derive(clap::Args)]
pub struct CardListArgs {
    #[command(flatten)]
    period: PeriodArgs,
    /// Only the cards of this tool
    #[arg(long)]
    tool: Option<Name>,
    /// Only cards of this type
    #[arg(long = "type", alias = "card-type", value_name = "TYPE")]
    card_type: Option<String>,
    /// Only cards that have not been shown since they were written
    #[arg(long)]
    unread: bool,
}

#[derive(clap::Args)]
pub struct CardShowArgs {
    /// The card's id, the start of it, or a day [default: the newest card]
    #[arg(value_name = "ID|DAY", allow_hyphen_values = true)]
    which: Option<String>,
    /// Print its earlier versions too
    #[arg(long)]
    revisions: bool,
}

impl CardCommand {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        match self {
            Self::List(args) => args.execute(context),
            Self::Show(args) => args.execute(context),
            Self::Forget(args) => args.execute(context, Journal::card_to_forget),
            Self::Export => export(context),
        }
    }
}

fn export(context: &CliContext) -> Result<CliExit> {
    let session = context.session()?;
    let folder = session.workspace.cards_dir().ok_or_else(|| {
        Error::usage("there is no folder for cards")
            .hint("set `cards_dir` in tools.yaml, such as ~/vault/Reflections")
    })?;
    let files = context
        .journal_to_read()?
        .export_cards(&folder, session.workspace.notes_dir().as_deref())?;
    let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    context.present(&files, |files| {
        for file in files {
            out::line(safe(file));
        }
    })
}

impl CardListArgs {
    fn execute(self, context: &CliContext) -> Result<CliExit> {
        let period = self.period.resolve(context)?;
        let tool = match &self.tool {
            Some(typed) => Some(context.nearest_tool(typed)?),
            None => None,
        };
        let filter = CardFilter {
            period,
            tool,
            card_type: self.card_type,
            only_unread: self.unread,
            ..CardFilter::default()
        };
        context.present(
            &context.journal_to_read()?.cards(&filter, Audience::Owner)?,
            |cards| {
                let mut table = Table::new(&["CARD", "STATE", "TEXT"]);
                for card in cards {
                    let state = if card.read_at.is_some() {
                        "read"
                    } else {
                        "unread"
                    };
                    table.row([
                        cell(&card.card_id),
                        cell(state),
                        cell(prose::opening(&card.content)),
                    ]);
                }
                table.print_or("no cards match");
                self.period.hint_if_cut(cards.len());
            },
        )
    }
}

impl CardShowArgs {
    fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session()?;
        let journal = context.journal_to_read()?;
        let zone = session.workspace.zone;
        let card_id = match self.which {
            None => only_card(
                journal,
                ListRange {
                    limit: Some(1),
                    ..ListRange::default()
                },
            )?,
            Some(which) => match date::parse(&which, context.surroundings.clock.today(zone)) {
                Ok(day) => only_card(
                    journal,
                    ListRange {
                        from: Some(day),
                        to: Some(day),
                        limit: None,
                    },
                )?,
                Err(_) => which,
            },
        };
        context.present(&journal.read_card(&card_id, Audience::Owner)?, |shown| {
            prose::print(&shown.card.content);
            if self.revisions {
                for revision in shown.revisions.iter().rev() {
                    prose::print_revision(revision, "", zone);
                }
            }
        })
    }
}

fn only_card(journal: &Journal, period: ListRange) -> Result<String> {
    let when = period
        .from
        .map_or_else(|| "yet".into(), |day| format!("for {day}"));
    let cards = journal.cards(
        &CardFilter {
            period,
            ..CardFilter::default()
        },
        Audience::Owner,
    )?;
    match &cards
        .iter()
        .map(|card| card.card_id.as_str())
        .collect::<Vec<_>>()[..]
    {
        [] => Err(Error::not_found(format!("there is no card {when}"))),
        [only] => Ok((*only).to_owned()),
        several => Err(
            Error::usage(format!("there are {} cards {when}", several.len()))
                .hint(format!("name one: {}", several.join(", "))),
        ),
    }
}
