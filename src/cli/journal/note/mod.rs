//! `tools note`.

mod index;
mod privacy;

use std::io::IsTerminal;
use std::path::PathBuf;

use super::period::{self, PeriodArgs};
use crate::cli::ui::table::{Table, cell, print_fields};
use crate::cli::ui::{format, out, prose, safe};
use crate::cli::{CliContext, CliExit};
use crate::clock::Zone;
use crate::domain::Object;
use crate::error::{Error, Result};
use crate::events;
use crate::journal::{EntryType, FoundNotes, Journal, NewNote, NoteWithHistory, Setup};
use crate::{limits, text};

#[derive(clap::Subcommand)]
pub enum NoteCommand {
    /// Store a note, and print its id
    Add(NoteAddArgs),
    /// List notes, newest first
    List {
        #[command(flatten)]
        period: PeriodArgs,
        /// Only notes with this tag, or one below it
        #[arg(long)]
        tag: Option<String>,
    },
    /// Show a note with its raw transcription and earlier revisions
    Show {
        /// The note's id, or the start of it
        id: String,
    },
    /// Copy notes in from Markdown files, folders of them, or JSON
    Import(NoteImportArgs),
    /// Bring back a note's earlier text; the present one is kept as a revision
    Restore {
        /// The note's id, or the start of it
        id: String,
        /// Which text, as `note show` numbers them; 1 is a voice note's raw transcription
        #[arg(long, default_value_t = 1)]
        revision: u32,
    },
    /// Erase a note, and all that was made from it
    Forget(super::forget::ForgetArgs),
    /// List the files of notes_dir that give no daily note, and why
    LeftOut,
    /// Show what each rule of privacy keeps back
    Privacy,
    /// Bring the search index up to date now, and embed what is new
    Index,
}

#[derive(clap::Args)]
pub struct NoteAddArgs {
    /// The note, or `-` to read it from standard input
    #[arg(allow_hyphen_values = true, value_parser = text_or_mistyped_flag)]
    text: String,
    /// The day it belongs to [default: today]
    #[arg(long, value_name = "DAY", allow_hyphen_values = true)]
    date: Option<String>,
    /// A tag, besides the #tags in the text; may be repeated
    #[arg(
        long = "tag",
        alias = "tags",
        value_name = "TAG",
        value_delimiter = ','
    )]
    tags: Vec<String>,
    /// The text is a transcript: store a voice note, and have it cleaned up
    #[arg(long)]
    transcript: bool,
}

#[derive(clap::Args)]
pub struct NoteImportArgs {
    /// Markdown files, folders of daily notes, or .json and .jsonl files; `-` reads JSON from standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The day of a file or record that does not state one
    #[arg(long, value_name = "DAY", allow_hyphen_values = true)]
    date: Option<String>,
}

/// A note may start with a dash, as a task does, but a single word after two dashes is a mistyped flag.
fn text_or_mistyped_flag(text: &str) -> Result<String> {
    let is_flag = text
        .strip_prefix("--")
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    if is_flag && !text.contains(char::is_whitespace) {
        return Err(Error::usage(
            "there is no such flag; to store it as a note, pass it on standard input",
        ));
    }
    Ok(text.to_owned())
}

impl NoteCommand {
    pub fn only_reads(&self) -> bool {
        matches!(
            self,
            Self::List { .. } | Self::Show { .. } | Self::LeftOut | Self::Privacy
        )
    }

    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session()?;
        let zone = session.workspace.zone;
        match self {
            Self::Add(args) => args.execute(context, zone),
            Self::List { period, tag } => list(context, &period, tag.as_deref()),
            Self::Show { id } => {
                // A disk that is not mounted must not hide the notes that are not on it.
                let journal = if id.starts_with("file") {
                    context.mirrored_journal()
                } else {
                    context.journal_to_read()
                };
                context.present(&journal?.note(&id)?, |note| show(note, zone))
            }
            Self::Import(args) => args.execute(context, zone),
            Self::Forget(args) => args.execute(context, Journal::note_to_forget),
            Self::LeftOut => left_out(context),
            Self::Privacy => privacy::execute(context),
            Self::Index => index::execute(context),
            Self::Restore { id, revision } => {
                let restored = context.journal()?.restore_note(
                    &id,
                    revision,
                    &Setup::of(&session.workspace)?.privacy,
                )?;
                context.present(&restored, |restored| prose::print(&restored.note.content))
            }
        }
    }
}

impl NoteAddArgs {
    fn execute(self, context: &CliContext, zone: Zone) -> Result<CliExit> {
        let date = period::day(
            "--date",
            self.date.as_deref(),
            context.surroundings.clock.today(zone),
        )?;
        let content = if self.text == "-" {
            if std::io::stdin().is_terminal() {
                out::hint("type the note, then press Ctrl-D on an empty line");
            }
            text::read_from(std::io::stdin(), limits::NOTE_BYTES)
                .map_err(|error| error.within("standard input"))?
        } else {
            self.text
        };
        if content.trim().is_empty() {
            return Err(Error::invalid_input("the note is empty"));
        }
        let created_at = context.now();
        let note = NewNote {
            date: date.unwrap_or(created_at.with_timezone(&zone).date_naive()),
            content: content.trim_end_matches('\n').to_owned(),
            entry_type: if self.transcript {
                EntryType::Voice
            } else {
                EntryType::Text
            },
            tags: self.tags,
            metadata: Object::new(),
            created_at,
        };
        let session = context.session()?;
        let journal = context.journal()?;
        let setup = Setup::of(&session.workspace)?;
        // A transcript is cleaned up, and only the journal can keep both of its texts.
        let depth = events::inherited_causes(&context.surroundings).depth;
        let (stored, warning) = if session.workspace.settings.notes_append && !self.transcript {
            journal.append_note(&note, &setup, depth)?
        } else {
            (journal.add_note(&note, &setup.privacy, depth)?, None)
        };
        if let Some(warning) = warning {
            out::warning(&warning);
        }
        context.present(&stored, |stored| out::line(safe(&stored.entry_id)))
    }
}

impl NoteImportArgs {
    fn execute(self, context: &CliContext, zone: Zone) -> Result<CliExit> {
        let date = period::day(
            "--date",
            self.date.as_deref(),
            context.surroundings.clock.today(zone),
        )?;
        let mut found = FoundNotes::new(&context.session()?.workspace, date)?;
        for path in &self.paths {
            if path.as_os_str() == "-" {
                found
                    .read_json(std::io::stdin())
                    .map_err(|error| error.within("standard input"))?;
            } else {
                found.read_path(path)?;
            }
        }
        let import = context.journal()?.import_notes(found)?;
        context.present(&import, |import| {
            let added = text::count(import.notes_added, "note");
            let known = import.notes_known;
            let revised = match import.notes_revised {
                0 => String::new(),
                count => format!(" and revised {count}"),
            };
            out::line(format_args!(
                "Imported {added}{revised}; {known} already there."
            ));
            for fault in &import.faulty_files {
                out::warning(&format!("left out {fault}"));
            }
            if let [first, ..] = &import.undated_files[..] {
                let files = text::count(import.undated_files.len(), "file");
                out::warning(&format!(
                    "left out {files} with no date in the name or front matter, such as {first}"
                ));
            }
        })
    }
}

fn list(context: &CliContext, period: &PeriodArgs, tag: Option<&str>) -> Result<CliExit> {
    let days = period.resolve(context)?;
    let journal = context.mirrored_journal()?;
    journal.refresh(context.session()?)?;
    if let Some(faults) = journal.faulty_files()? {
        out::warning(&format!("{faults}; see `tools note left-out`"));
    }
    let notes = journal.notes(&days, tag)?;
    context.present(&notes, |notes| {
        let mut table = Table::new(&["NOTE", "DATE", "TYPE", "TEXT"]);
        for note in notes {
            table.row([
                cell(&note.entry_id),
                cell(note.date.unwrap_or_default()),
                cell(&note.entry_type),
                cell(prose::opening(&note.content)),
            ]);
        }
        table.print_or("no notes match");
        period.hint_if_cut(notes.len());
    })
}

fn left_out(context: &CliContext) -> Result<CliExit> {
    let session = context.session()?;
    let files = context
        .mirrored_journal()?
        .left_out(&Setup::of(&session.workspace)?)?;
    context.present(&files, |files| {
        let mut table = Table::new(&["FILE", "WHY"]);
        for file in files {
            table.row([cell(&file.path), cell(&file.reason)]);
        }
        table.print_or("no file was left out");
    })
}

fn show(
    NoteWithHistory {
        note,
        raw_transcription,
        revisions,
    }: &NoteWithHistory,
    zone: Zone,
) {
    let metadata = note
        .metadata
        .as_object()
        .filter(|metadata| !metadata.is_empty());
    print_fields(&[
        ("note", safe(&note.entry_id)),
        (
            "date",
            note.date.map(|date| date.to_string()).unwrap_or_default(),
        ),
        ("type", note.entry_type.clone()),
        (
            "tags",
            safe(&note.tag_names().collect::<Vec<_>>().join(", ")),
        ),
        (
            "metadata",
            metadata.map(format::as_yaml).unwrap_or_default(),
        ),
    ]);
    out::line("");
    prose::print(&note.content);
    for revision in revisions.iter().rev() {
        let is_raw = revision.revision == 1 && raw_transcription.is_some();
        prose::print_revision(
            revision,
            if is_raw {
                " (the raw transcription)"
            } else {
                ""
            },
            zone,
        );
    }
}
