//! `tools cron import`.

use std::path::PathBuf;

use crate::cli::ui::table::{Table, cell};
use crate::cli::ui::{out, safe};
use crate::cli::{CliContext, CliExit};
use crate::error::Result;
use crate::schedule::crontab::import::{self, CronImportOptions, CronImportReport, CrontabSource};
use crate::schedule::crontab::{self, CronDialect, Location};
use crate::workspace::{DOTENV_FILE, Session};
use crate::{limits, text};

#[derive(clap::Args)]
pub struct CronImportArgs {
    /// A crontab file, or `-` for standard input. Without it, your own crontab
    file: Option<PathBuf>,
    /// Comment out the imported lines and enable their triggers
    #[arg(long)]
    take_over: bool,
    /// The lines name a user, as in /etc/crontab. This is usually noticed without being told
    #[arg(long, requires = "file")]
    system: bool,
    /// The cron that ran it: debian, cronie or busybox. Without it, lines that they read differently get a warning
    #[arg(long, value_name = "CRON")]
    dialect: Option<CronDialect>,
    /// Show what would be imported, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl CronImportArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let source = match self.file {
            None => CrontabSource::Crontab(Location::User),
            Some(path) if path.as_os_str() == "-" => CrontabSource::Text(
                text::read_from(std::io::stdin(), limits::FILE_BYTES)
                    .map_err(|error| error.within("standard input"))?,
            ),
            Some(path) => CrontabSource::Crontab(Location::File(path)),
        };
        let options = CronImportOptions {
            is_system: self.system,
            dialect: self.dialect,
            take_over: self.take_over,
            dry_run: self.dry_run,
        };
        let workspace = context.workspace()?;
        let report = import::import(&Session::in_memory(workspace.clone())?, &source, &options)?;
        if !options.dry_run {
            context.synced()?;
        }
        for job in report
            .imported
            .iter()
            .filter(|job| job.is_new && !job.secret_variables.is_empty())
        {
            let file = &job.tool_file;
            let names = job.secret_variables.join(", ");
            out::warning(&format!(
                "{file} holds the value of {names}: move it to {DOTENV_FILE} and `secrets` before you commit it"
            ));
        }
        for job in report.imported.iter().filter(|job| job.is_new) {
            for warning in &job.warnings {
                out::warning(&format!("line {}: {warning}", job.line));
            }
        }
        let is_served = || {
            crontab::status(&workspace)
                .is_ok_and(|status| status.installed || status.ticks_arriving)
        };
        context.present(&report, |report| {
            print(report, &options);
            if report.imported.iter().any(|job| !job.enabled) {
                out::hint("cron still runs these jobs, so their triggers are disabled: add --take-over to switch over");
            } else if !report.imported.is_empty() && !report.installed && !is_served() {
                out::warning("nothing is running these triggers yet: use `tools cron install` or `tools daemon`");
            }
        })
    }
}

fn print(report: &CronImportReport, options: &CronImportOptions) {
    let mut table = Table::new(&["LINE", "NAME", "SCHEDULE", "TRIGGER", "COMMAND"]);
    for job in &report.imported {
        let state = if job.enabled { "enabled" } else { "disabled" };
        table.row([
            cell(job.line),
            cell(&job.name),
            cell(&job.cron),
            cell(state),
            cell(text::shorten(&job.command, 60)),
        ]);
    }
    table.print_or("there is no job to import");
    for omission in &report.skipped {
        out::line(safe(&format!(
            "Not imported, line {}: {}\n  {}",
            omission.line, omission.text, omission.reason
        )));
    }
    let new = report.imported.iter().filter(|job| job.is_new).count();
    let [import, retire, install] = if options.dry_run {
        ["Would import", "Would comment out", "Would install"]
    } else {
        ["Imported", "Commented out", "Installed"]
    };
    match report.imported.len() - new {
        0 if new == 0 => return,
        0 => out::line(format_args!(
            "{import} {} into tools.d/ and triggers.d/.",
            text::count(new, "job")
        )),
        known => out::line(format_args!(
            "{import} {}; {known} there already.",
            text::count(new, "new job")
        )),
    }
    for alert in &report.alerts {
        let name = &alert.name;
        let jobs = text::count(alert.triggers.len(), "job");
        out::line(safe(&if alert.is_new {
            format!(
                "{import} MAILTO as an alert for {jobs}: `tools enable {name} --trigger` mails their failures to {}.",
                alert.to
            )
        } else {
            format!(
                "The alert {name} is there already: its `event_filter` says which jobs it tells of."
            )
        }));
    }
    if options.take_over {
        out::line(format_args!("{retire} the old lines."));
    }
    if report.installed {
        out::line(format_args!(
            "{install} the entry that calls `tools tick` in your crontab."
        ));
    }
    for backup in &report.backups {
        out::line(format_args!("The old text is in {}.", backup.display()));
    }
}
