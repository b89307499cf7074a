//! `tools note privacy`.

use crate::cli::ui::out;
use crate::cli::ui::table::{Table, cell};
use crate::cli::{CliContext, CliExit};
use crate::error::Result;
use crate::journal::{AuditScope, Journal, Setup};

pub fn execute(context: &CliContext) -> Result<CliExit> {
    let journal = context.mirrored_journal()?;
    let session = context.session()?;
    journal.refresh(session)?;
    print_warnings(context, journal)?;
    context.present(
        &journal.audit(&Setup::of(&session.workspace)?)?,
        |reports| {
            let mut table = Table::new(&["RULE", "KEEPS BACK"]);
            for report in reports {
                if report.keeps_back.is_empty() {
                    table.row([cell(&report.rule), cell("no note and no chat")]);
                }
                for source in &report.keeps_back {
                    table.row([cell(&report.rule), cell(source.replacen(':', " ", 1))]);
                }
            }
            table.print_or("nothing is private");
        },
    )
}

/// Warns of privacy rules that may not work as meant. The journal must have just been mirrored.
pub fn print_warnings(context: &CliContext, journal: &Journal) -> Result<()> {
    let setup = Setup::of(&context.session()?.workspace)?;
    for warning in journal.privacy_warnings(&setup, AuditScope::KnownPrivate)? {
        out::warning(&warning.message);
        out::hint(&warning.hint.unwrap_or_default());
    }
    Ok(())
}
