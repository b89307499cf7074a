//! `tools backup`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use crate::cli::ui::out;
use crate::cli::{CliContext, CliExit};
use crate::error::{Context as _, Error, Result};
use crate::journal::Journal;
use crate::{limits, sql};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The folder to write, which must hold no earlier backup. Default: a dated one in the state folder
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
}

impl BackupArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session()?;
        let state_dir = &session.workspace.state_dir;
        let dated = || {
            state_dir
                .join("backups")
                .join(context.now().format("%Y%m%d-%H%M%S%.3f").to_string())
        };
        let folder = self.folder.unwrap_or_else(dated);
        let failing = || format!("cannot write a backup in {}", folder.display());

        // The copies are made in a temporary folder, and moved into place only when all are complete.
        let staging = std::fs::create_dir_all(&folder)
            .and_then(|()| tempfile::tempdir_in(&folder))
            .context(failing)?;
        let mut copies = vec![session.store.back_up_into(staging.path())?];
        let mut journal_fault = None;
        if Journal::exists(state_dir) {
            match context
                .journal()
                .and_then(|journal| journal.back_up_into(staging.path()))
            {
                Ok(copy) => copies.push(copy),
                Err(fault) => journal_fault = Some(fault),
            }
        }
        let databases = copies.len();
        copies.extend(
            session
                .store
                .back_up_logs_into(staging.path())
                .context(failing)?,
        );

        let files: Vec<_> = copies
            .iter()
            .map(|copy| folder.join(copy.file_name().unwrap_or_default()))
            .collect();
        if let Some(taken) = files.iter().find(|file| file.symlink_metadata().is_ok()) {
            return Err(Error::usage(format!("{} exists already", taken.display()))
                .hint("name a new folder"));
        }
        for (copy, file) in copies.iter().zip(&files) {
            std::fs::set_permissions(
                copy,
                PermissionsExt::from_mode(if copy.is_dir() { 0o700 } else { 0o600 }),
            )
            .and_then(|()| std::fs::rename(copy, file))
            .context(failing)?;
        }

        if let Some(fault) = journal_fault {
            let kept = format!(
                "{} has the runs and their logs, but not the journal",
                folder.display()
            );
            return Err(fault.within(kept));
        }
        if databases > 1 {
            // `forget` names the backups that it knows of. A journal on a read-only disk cannot learn of this one.
            let _ = sql::waiting_at_most(limits::BUSY_JOURNAL_WAIT, || {
                context.journal()?.note_backup(&folder)
            });
        }
        context.present(
            &json!({"folder": folder, "files": files[..databases], "logs": files.get(databases)}),
            |_| {
                out::line(folder.display());
                out::hint(&format!(
                    "to restore, move {} aside and put a copy of this folder in its place",
                    state_dir.display()
                ));
            },
        )
    }
}
