use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::period::PeriodArgs;
use super::ui::table::{Table, cell};
use super::ui::{out, prose};
use super::{Context, Exit};
use crate::error::{Code, Error, Result};
use crate::journal::Progress;
use crate::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add the new messages of a ChatGPT or Claude export, or of a JSON Lines file
    Import {
        /// conversations.json, its folder, or JSON Lines of {session_id, role, content, created_at}; `-` for standard input
        file: PathBuf,
    },
    /// List chats, the most recently active first
    List(PeriodArgs),
}

impl Command {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Import { file } if file.is_dir() => import(context, &file.join("conversations.json")),
            Self::Import { file } => import(context, &file),
            Self::List(period) => list(context, &period),
        }
    }
}

fn import(context: &Context, path: &Path) -> Result<Exit> {
    let session = context.session()?;
    let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
    let file = open_to_read_twice(path)
        .map_err(|cause| Error::invalid_input(format!("cannot read {name}: {cause}")))?;
    let style = ProgressStyle::with_template("{msg:8} {bar:30} {bytes}/{total_bytes}");
    let bar = ProgressBar::new(file.metadata().map_or(0, |about| about.len()))
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    let report = move |progress| {
        let (doing, position) = match progress {
            Progress::Checking(position) => ("checking", position),
            Progress::Storing(position) => ("storing", position),
        };
        if position != bar.position() {
            bar.set_message(doing);
            bar.set_position(position);
        }
    };
    let imported = session.journal()?.import_chats(&file, session.workspace.zone, context.stop()?, report);
    let imported = imported.map_err(|error| match error.code {
        Code::InvalidInput => error.within(name),
        Code::Cancelled => error.hint("import the file again to add the rest"),
        _ => error,
    })?;
    context.present(&imported, |imported| {
        let (messages, chats) =
            (text::count(imported.messages_added, "message"), text::count(imported.chats_added, "new chat"));
        out::line(format_args!("Imported {messages} ({chats}); {} already there.", imported.messages_known));
    })
}

/// A pipe can be read only once, so it is copied to a file that has no name.
fn open_to_read_twice(path: &Path) -> io::Result<File> {
    let copy = |pipe: &mut dyn Read| {
        let mut copy = tempfile::tempfile()?;
        io::copy(pipe, &mut copy).map(|_| copy)
    };
    if path == "-" {
        return copy(&mut io::stdin());
    }
    let mut file = File::open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { copy(&mut file) }
}

fn list(context: &Context, period: &PeriodArgs) -> Result<Exit> {
    let session = context.session()?;
    let chats = session.journal()?.chats(&period.resolve(session.workspace.zone, context.json())?)?;
    context.present(&chats, |chats| {
        let mut table = Table::new(&["CHAT", "DATE", "MESSAGES", "TITLE"]);
        for chat in chats {
            let title = chat.title.as_deref().or(chat.summary.as_deref()).unwrap_or_default();
            let date = chat.date.map(|date| date.to_string()).unwrap_or_default();
            table.row([
                cell(&chat.session_id),
                cell(date),
                cell(chat.message_count),
                cell(prose::opening(title)),
            ]);
        }
        table.print_or("no chats match; `tools chat import` reads an export");
        period.mention_the_rest(chats.len());
    })
}
