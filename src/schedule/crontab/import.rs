//! Turns a crontab's jobs into tool and trigger files, without ever leaving one live in both places.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chrono::TimeDelta;
use serde::Serialize;

use super::location::SYSTEM_FOLDER;
use super::mail::MailAlert;
use super::table::{self, CrontabJob, Omission, ParsedCrontab, RETIRED};
use super::{CronDialect, Edit, Location, status, user_name};
use crate::domain::{Kind, Name, Word};
use crate::error::{Error, Result};
use crate::schedule::{Rules, boot};
use crate::sql::Durability;
use crate::store::{Owner, Slot, SlotState};
use crate::workspace::{Session, Workspace, edit};
use crate::{limits, process, text};

/// How far into each minute cron reads its tables and starts their jobs.
const CRON_WAKES: TimeDelta = TimeDelta::seconds(1);

pub enum CrontabSource {
    Crontab(Location),
    /// Text from a pipe, whose lines cannot be commented out.
    Text(String),
}

pub struct CronImportOptions {
    /// Lines have a user column, whatever they look like.
    pub is_system: bool,
    pub dialect: Option<CronDialect>,
    pub take_over: bool,
    pub dry_run: bool,
}

#[derive(Debug, Serialize)]
pub struct ImportedJob {
    pub line: usize,
    pub name: Name,
    pub cron: String,
    pub command: String,
    pub tool_file: String,
    pub trigger_file: String,
    /// False when an earlier import made its files, which are left as they are.
    pub is_new: bool,
    pub enabled: bool,
    /// Variables that look like secrets, and are now in a file that is likely to be committed.
    pub secret_variables: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct CronImportReport {
    pub imported: Vec<ImportedJob>,
    pub skipped: Vec<Omission>,
    pub alerts: Vec<MailAlert>,
    pub backups: Vec<PathBuf>,
    /// The entry that calls `tick` was added to the user's crontab.
    pub installed: bool,
}

pub fn import(
    session: &Session,
    source: &CrontabSource,
    options: &CronImportOptions,
) -> Result<CronImportReport> {
    let workspace = &session.workspace;
    let (crontab, text) = read(source, &session.workspace)?;
    let has_users = options.is_system || has_user_column(source, &text, &session.workspace);
    let user = has_users
        .then(|| user_name(nix::unistd::geteuid().as_raw()))
        .transpose()?;
    let ParsedCrontab { jobs, omissions } =
        ParsedCrontab::read(&text, user.as_deref(), options.dialect);
    session.sync()?;
    let mut report = CronImportReport {
        imported: name_all(session, &jobs)?,
        skipped: omissions,
        ..CronImportReport::default()
    };
    let is_free = |name: &Name| {
        let is_imported = report.imported.iter().any(|job| job.name == *name);
        !is_imported
            && has_no_file(&workspace.root, name)
            && Kind::ALL
                .iter()
                .all(|kind| matches!(session.store.home_of(*kind, name), Ok(None)))
    };
    report.alerts = MailAlert::all(
        jobs.iter().zip(report.imported.iter().map(|job| &job.name)),
        is_free,
    );

    let mut edits = Vec::new();
    if options.take_over && !jobs.is_empty() {
        let refusal = || {
            Error::usage("--take-over cannot comment out lines that come from a pipe")
                .hint("name the file, or leave it out for your crontab")
        };
        (edits, report.installed) =
            take_over(session, crontab.ok_or_else(refusal)?, &jobs, has_users)?;
        report
            .imported
            .iter_mut()
            .for_each(|job| job.enabled = true);
    }
    if options.dry_run {
        return Ok(report);
    }

    // The files are written disabled, then the old lines go, and only then are the triggers enabled.
    let cron_zone = workspace
        .surroundings
        .zone()
        .ok()
        .filter(|zone| *zone != workspace.zone);
    if let Some(zone) = cron_zone
        && crate::clock::parse_zone(zone.name()).is_err()
    {
        let message = format!("TZ is `{zone}`, which a trigger's `timezone` cannot be");
        return Err(
            Error::usage(message).hint("import with TZ unset, or set to a name such as Asia/Tokyo")
        );
    }
    for (job, imported) in jobs
        .iter()
        .zip(&report.imported)
        .filter(|(_, imported)| imported.is_new)
    {
        text::write_atomically(
            &workspace.root.join(&imported.tool_file),
            &job.tool_file(&imported.name),
        )?;
        text::write_atomically(
            &workspace.root.join(&imported.trigger_file),
            &job.trigger_file(&imported.name, cron_zone),
        )?;
    }
    report
        .alerts
        .iter()
        .filter(|alert| alert.is_new)
        .try_for_each(|alert| alert.write(&workspace.root))?;
    for edit in &edits {
        report.backups.extend(edit.apply(workspace)?);
    }
    if edits.iter().any(|edit| is_read_by_cron(&edit.location)) {
        leave_this_minute_to_cron(session, &report.imported)?;
    }
    for imported in report.imported.iter().filter(|_| options.take_over) {
        let trigger = edit::Located::open(
            &workspace.root,
            Kind::Trigger,
            &imported.name,
            &imported.trigger_file,
        )?;
        trigger.replace(&edit::with_enabled(&trigger.reading.document.text, true)?)?;
    }
    Ok(report)
}

fn is_read_by_cron(location: &Location) -> bool {
    match location {
        Location::User => true,
        Location::File(path) => path.canonicalize().is_ok_and(|path| is_system_path(&path)),
    }
}

fn is_system_path(path: &Path) -> bool {
    path == Path::new("/etc/crontab") || path.starts_with(SYSTEM_FOLDER)
}

/// A trigger's slots start with the minute in which it is enabled, but cron has run that minute's jobs already,
/// and those of this boot.
fn leave_this_minute_to_cron(session: &Session, jobs: &[ImportedJob]) -> Result<()> {
    let now = session.workspace.now();
    session.sync_kinds(&[Kind::Trigger])?;
    let ledger = Session::open(Workspace::clone(&session.workspace))?.store;
    for job in jobs {
        let rules = session
            .store
            .trigger(&job.name)?
            .and_then(|entry| Rules::of(session, &entry.definition));
        if rules
            .as_ref()
            .is_some_and(|rules| rules.schedule.is_at_boot)
        {
            ledger.write(Durability::Normal, |tx| {
                tx.note_boot(&job.name, &boot::id()?)
            })?;
        }
        let slot = rules
            .and_then(|rules| rules.first_slot(now))
            .filter(|slot| *slot + CRON_WAKES <= now);
        let Some(scheduled_for) = slot else { continue };
        let skipped = Slot {
            trigger_name: job.name.clone(),
            scheduled_for,
            through: scheduled_for,
            count: 1,
            state: SlotState::Skipped,
            is_catch_up: false,
            run_id: None,
            reason: Some("cron still had the job".into()),
            owner: Owner::NOBODY,
        };
        ledger.write(Durability::Normal, |tx| tx.add_slot(&skipped))?;
    }
    Ok(())
}

fn read(source: &CrontabSource, workspace: &Workspace) -> Result<(Option<Edit>, String)> {
    let location = match source {
        CrontabSource::Text(text) => return Ok((None, text.clone())),
        CrontabSource::Crontab(location) => location,
    };
    if let Location::File(path) = location {
        let refuse = |why: &str| Error::invalid_input(format!("cannot import {location}: {why}"));
        match path.metadata() {
            Err(cause) => return Err(refuse(&cause.to_string())),
            Ok(file) if file.len() > limits::FILE_BYTES as u64 => {
                return Err(refuse("it is too large to be a crontab"));
            }
            Ok(_) => {}
        }
    }
    let crontab = Edit::of(location.clone(), workspace)?;
    // Cron reads bytes, so a comment in an old encoding is no reason to refuse the rest.
    let text =
        text::decode(&crontab.old).unwrap_or_else(|_| String::from_utf8_lossy(&crontab.old).into());
    Ok((Some(crontab), text))
}

fn has_user_column(source: &CrontabSource, text: &str, workspace: &Workspace) -> bool {
    let could_be_user = |word: &&str| {
        word.chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let is_only_a_user = |word: &&str| {
        nix::unistd::User::from_name(word).is_ok_and(|user| user.is_some())
            && process::find_program(word, &workspace.surroundings).is_none()
    };
    match source {
        CrontabSource::Crontab(Location::User) => false,
        CrontabSource::Crontab(Location::File(path)) if is_system_path(path) => true,
        _ => {
            let words = table::first_words(text);
            words.iter().all(could_be_user) && words.iter().any(is_only_a_user)
        }
    }
}

fn file(kind: Kind, name: &Name) -> String {
    format!("{}/{name}.yaml", kind.folder())
}

fn has_no_file(root: &Path, name: &Name) -> bool {
    Kind::ALL
        .iter()
        .all(|kind| root.join(file(*kind, name)).symlink_metadata().is_err())
}

/// Gives each job a free name, or the one that an earlier import gave it.
fn name_all(session: &Session, jobs: &[CrontabJob]) -> Result<Vec<ImportedJob>> {
    let (store, root) = (&session.store, &session.workspace.root);
    let mut earlier: Vec<_> = store
        .triggers()?
        .into_iter()
        .filter_map(|entry| {
            Some((
                text::read(&root.join(&entry.file), limits::FILE_BYTES).ok()?,
                entry,
            ))
        })
        .collect();
    let mut taken: BTreeSet<Name> = [store.homes(Kind::Tool)?, store.homes(Kind::Trigger)?]
        .concat()
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    let mut imported = Vec::new();
    for job in jobs {
        let origin = job.origin();
        let known = earlier
            .iter()
            .position(|(text, _)| text.starts_with(&origin))
            .map(|index| earlier.remove(index).1);
        let name = match &known {
            Some(entry) => entry.definition.name.clone(),
            None => {
                let stem = job
                    .natural_name()
                    .map_or("cron-job".into(), |name| text::shorten(name.as_str(), 60));
                let mut names = (1..).filter_map(|n| {
                    Name::from_words(&if n == 1 {
                        stem.clone()
                    } else {
                        format!("{stem}-{n}")
                    })
                });
                names
                    .find(|name| has_no_file(root, name) && taken.insert(name.clone()))
                    .ok_or_else(|| Error::failed("no name is free"))?
            }
        };
        let looks_secret = |name: &&String| {
            ["PASS", "SECRET", "TOKEN", "_KEY"]
                .iter()
                .any(|sign| name.to_uppercase().contains(sign))
        };
        imported.push(ImportedJob {
            line: job.line,
            cron: job.cron.clone(),
            command: job.script.clone(),
            tool_file: store
                .tool(&name)?
                .map_or_else(|| file(Kind::Tool, &name), |entry| entry.file),
            is_new: known.is_none(),
            enabled: known.as_ref().is_some_and(|entry| entry.definition.enabled),
            trigger_file: known.map_or_else(|| file(Kind::Trigger, &name), |entry| entry.file),
            secret_variables: job.variables.keys().filter(looks_secret).cloned().collect(),
            warnings: job.warnings.clone(),
            name,
        });
    }
    Ok(imported)
}

/// The edits that retire the jobs, and whether one of them also installs the entry that will now run them.
fn take_over(
    session: &Session,
    source: Edit,
    jobs: &[CrontabJob],
    has_users: bool,
) -> Result<(Vec<Edit>, bool)> {
    let mut edits = vec![retire(source, jobs)];
    // A file may be a saved copy, whose jobs are live in the user's own crontab.
    if edits[0].location != Location::User
        && !has_users
        && process::find_program("crontab", &session.workspace.surroundings).is_some()
    {
        edits.extend(
            Some(retire(Edit::of(Location::User, &session.workspace)?, jobs))
                .filter(Edit::changes_anything),
        );
    }
    let Some(own) = edits.pop_if(|edit| edit.location == Location::User) else {
        return Ok((edits, false));
    };
    let status = status(&session.workspace)?;
    let has_daemon = status.ticks_arriving
        && status.last_tick_source == Some(super::heartbeat::SchedulerKind::Daemon);
    let needs_entry = !status.installed && !has_daemon;
    edits.insert(
        0,
        if needs_entry {
            own.with_entry(&session.workspace)?
        } else {
            own
        },
    );
    Ok((edits, needs_entry))
}

fn retire(crontab: Edit, jobs: &[CrontabJob]) -> Edit {
    let is_job = |line: &[u8]| {
        jobs.iter()
            .any(|job| job.text == String::from_utf8_lossy(line).trim())
    };
    // A file with a byte-order mark is no use to cron as it is, so it may as well become plain UTF-8.
    let has_mark = [&b"\xef\xbb\xbf"[..], b"\xff\xfe", b"\xfe\xff"]
        .iter()
        .any(|mark| crontab.old.starts_with(mark));
    let plain = has_mark
        .then(|| text::decode(&crontab.old).ok())
        .flatten()
        .map_or_else(|| crontab.old.clone(), String::into_bytes);
    let lines = plain.split_inclusive(|byte| *byte == b'\n');
    let new = lines
        .flat_map(|line| {
            [
                if is_job(line) {
                    RETIRED.as_bytes()
                } else {
                    &[]
                },
                line,
            ]
        })
        .flatten()
        .copied()
        .collect();
    Edit { new, ..crontab }
}
