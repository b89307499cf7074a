//! `tools chat`.

use std::path::PathBuf;

use super::period::PeriodArgs;
use crate::cli::ui::table::{Table, cell, print_fields};
use crate::cli::ui::{out, progress, prose, safe};
use crate::cli::{CliContext, CliExit};
use crate::clock::Timestamp;
use crate::error::{Code, Result};
use crate::journal::{ChatImportProgress, Export, Journal, Setup};
use crate::text;

#[derive(clap::Subcommand)]
pub enum ChatCommand {
    /// Add the new messages of a ChatGPT or Claude export, or of a JSON Lines file
    Import {
        /// The export's zip or folder, conversations.json, or JSON Lines of {session_id, role, content, created_at}; `-` for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// List chats, the most recently active first
    List(PeriodArgs),
    /// Print a chat, also what is private in it
    Show {
        /// The chat's id, or the start of it
        id: String,
    },
    /// Erase a chat, and all that was made from it
    Forget(super::forget::ForgetArgs),
}

impl ChatCommand {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        match self {
            Self::Import { files } => import(context, &files),
            Self::Forget(args) => args.execute(context, Journal::chat_to_forget),
            Self::Show { id } => show(context, &id),
            Self::List(period) => list(context, &period),
        }
    }
}

fn import(context: &CliContext, paths: &[PathBuf]) -> Result<CliExit> {
    let session = context.session()?;
    let export = Export::open(paths)?;
    let bar = progress::bar("{msg:8} {bar:30} {bytes}/{total_bytes}", export.bytes());
    let report = move |progress| {
        let (doing, position) = match progress {
            ChatImportProgress::Checking(position) => ("checking", position),
            ChatImportProgress::Storing(position) => ("storing", position),
        };
        if position != bar.position() {
            bar.set_message(doing);
            bar.set_position(position);
        }
    };
    let imported = context.journal()?.import_chats(
        &export,
        &Setup::of(&session.workspace)?,
        context.stop()?,
        report,
    );
    let imported = imported.map_err(|error| match error.code {
        Code::Cancelled => error.hint("import the file again to add the rest"),
        _ => error,
    })?;
    context.present(&imported, |imported| {
        let messages = text::count(imported.messages_added, "message");
        let chats = text::count(imported.chats_added, "new chat");
        out::line(format_args!(
            "Imported {messages} ({chats}); {} already there.",
            imported.messages_known
        ));
        for fault in &imported.faulty_chats {
            out::warning(&format!("left out {fault}"));
        }
        if imported.messages_forgotten > 0 {
            out::line(format_args!(
                "Left out {} of forgotten chats.",
                text::count(imported.messages_forgotten, "message")
            ));
        }
    })
}

fn show(context: &CliContext, id: &str) -> Result<CliExit> {
    let workspace = &context.session()?.workspace;
    let journal = context.journal_to_read()?;
    journal.screen(&Setup::of(workspace)?.privacy)?;
    context.present(&journal.chat(id)?, |chat| {
        let field = |text: &Option<String>| safe(text.as_deref().unwrap_or_default());
        print_fields(&[
            ("chat", safe(&chat.session_id)),
            ("title", field(&chat.title)),
            ("summary", field(&chat.summary)),
            (
                "private",
                if chat.is_private {
                    "yes".into()
                } else {
                    String::new()
                },
            ),
        ]);
        for message in &chat.messages {
            let when = match message.created_at.parse::<Timestamp>() {
                Ok(time) => time
                    .with_timezone(&workspace.zone)
                    .format("%Y-%m-%d %H:%M")
                    .to_string(),
                Err(_) => message.date.to_string(),
            };
            out::line(format_args!("\n{}, {when}:", safe(&message.role)));
            prose::print(&message.content);
        }
    })
}

fn list(context: &CliContext, period: &PeriodArgs) -> Result<CliExit> {
    let chats = context
        .journal_to_read()?
        .chats(&period.resolve(context)?)?;
    context.present(&chats, |chats| {
        let mut table = Table::new(&["CHAT", "DATE", "MESSAGES", "TITLE"]);
        for chat in chats {
            let title = chat
                .title
                .as_deref()
                .or(chat.summary.as_deref())
                .unwrap_or_default();
            let date = chat.date.map(|date| date.to_string()).unwrap_or_default();
            table.row([
                cell(&chat.session_id),
                cell(date),
                cell(chat.message_count),
                cell(prose::opening(title)),
            ]);
        }
        table.print_or("no chats match; `tools chat import` reads an export");
        period.hint_if_cut(chats.len());
    })
}
