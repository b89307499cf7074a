//! Turns a crontab's jobs into tool and trigger files, without ever leaving one live in both places.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chrono::TimeDelta;
use serde::Serialize;

use super::change::user_name;
use super::location::SYSTEM_FOLDER;
use super::mail::MailAlert;
use super::table::{self, CrontabJob, Omission, ParsedCrontab, RETIRED};
use super::{CronDialect, Edit, Location, status};
use crate::clock::{self, Zone};
use crate::domain::{Kind, Name, Word};
use crate::error::{Error, Result};
use crate::schedule::heartbeat::SchedulerKind;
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
    /// The lines have a user column, whatever they look like.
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
    let (crontab, text) = read(source, workspace)?;
    let has_users = options.is_system || has_user_column(source, &text, workspace);
    let mut user = None;
    if has_users {
        user = Some(user_name(nix::unistd::geteuid().as_raw())?);
    }
    let ParsedCrontab { jobs, omissions } =
        ParsedCrontab::read(&text, user.as_deref(), options.dialect);

    session.sync()?;
    let imported = name_all(session, &jobs)?;
    let mut report = CronImportReport {
        alerts: mail_alerts(session, &jobs, &imported),
        imported,
        skipped: omissions,
        ..CronImportReport::default()
    };

    let mut edits = Vec::new();
    if options.take_over && !jobs.is_empty() {
        let Some(crontab) = crontab else {
            return Err(
                Error::usage("--take-over cannot comment out lines that come from a pipe")
                    .hint("name the file, or leave it out for your crontab"),
            );
        };
        (edits, report.installed) = take_over(session, crontab, &jobs, has_users)?;
        for job in &mut report.imported {
            job.enabled = true;
        }
    }
    if options.dry_run {
        return Ok(report);
    }

    // The files are written disabled, then the old lines go, and only then are the triggers enabled.
    write_new_files(workspace, &jobs, &report)?;
    for edit in &edits {
        report.backups.extend(edit.apply(workspace)?);
    }
    if edits.iter().any(|edit| is_read_by_cron(&edit.location)) {
        leave_this_minute_to_cron(session, &report.imported)?;
    }
    if options.take_over {
        for imported in &report.imported {
            enable_trigger(workspace, imported)?;
        }
    }
    Ok(report)
}

fn mail_alerts(session: &Session, jobs: &[CrontabJob], imported: &[ImportedJob]) -> Vec<MailAlert> {
    let is_free = |name: &Name| {
        imported.iter().all(|job| job.name != *name)
            && has_no_file(&session.workspace.root, name)
            && Kind::ALL
                .iter()
                .all(|kind| matches!(session.store.definition_file(*kind, name), Ok(None)))
    };
    let names = imported.iter().map(|job| &job.name);
    MailAlert::all(jobs.iter().zip(names), is_free)
}

fn write_new_files(
    workspace: &Workspace,
    jobs: &[CrontabJob],
    report: &CronImportReport,
) -> Result<()> {
    let root = &workspace.root;
    let cron_zone = zone_of_cron(workspace)?;
    for (job, imported) in jobs.iter().zip(&report.imported) {
        if imported.is_new {
            let tool = job.tool_file(&imported.name);
            text::write_atomically(&root.join(&imported.tool_file), &tool)?;
            let trigger = job.trigger_file(&imported.name, cron_zone);
            text::write_atomically(&root.join(&imported.trigger_file), &trigger)?;
        }
    }
    for alert in &report.alerts {
        if alert.is_new {
            alert.write(root)?;
        }
    }
    Ok(())
}

/// The machine's zone, by which cron ran the jobs, if the workspace has another.
fn zone_of_cron(workspace: &Workspace) -> Result<Option<Zone>> {
    let zone = match workspace.surroundings.zone() {
        Ok(zone) if zone != workspace.zone => zone,
        _ => return Ok(None),
    };
    if clock::parse_zone(zone.name()).is_err() {
        let message = format!("TZ is `{zone}`, which a trigger's `timezone` cannot be");
        return Err(
            Error::usage(message).hint("import with TZ unset, or set to a name such as Asia/Tokyo")
        );
    }
    Ok(Some(zone))
}

fn enable_trigger(workspace: &Workspace, imported: &ImportedJob) -> Result<()> {
    let trigger = edit::LocatedDefinition::open(
        &workspace.root,
        Kind::Trigger,
        &imported.name,
        &imported.trigger_file,
    )?;
    trigger.replace(&edit::with_enabled(trigger.text_to_edit()?, true)?)?;
    Ok(())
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
        let Some(entry) = session.store.trigger(&job.name)? else {
            continue;
        };
        let Some(rules) = Rules::of(session, &entry.definition) else {
            continue;
        };
        if rules.schedule.is_at_boot {
            ledger.write(Durability::Normal, |tx| {
                tx.note_boot(&job.name, &boot::id()?)
            })?;
        }
        let scheduled_for = match rules.first_slot(now) {
            Some(slot) if slot + CRON_WAKES <= now => slot,
            _ => continue,
        };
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

/// The source as text, with an `Edit` of it unless it came from a pipe.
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

/// Guesses whether each line names a user before its command, as in a system crontab.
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
    let store = &session.store;
    let root = &session.workspace.root;
    // Each existing trigger with the text of its file, whose first line says which job it came from.
    let mut earlier = Vec::new();
    for entry in store.triggers()? {
        if let Ok(text) = text::read(&root.join(&entry.file), limits::FILE_BYTES) {
            earlier.push((text, entry));
        }
    }
    let mut taken: BTreeSet<Name> = [
        store.definition_files(Kind::Tool)?,
        store.definition_files(Kind::Trigger)?,
    ]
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
            None => take_free_name(job, root, &mut taken)?,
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

/// The job's natural name, with a number after it if that name is in use. The result is added to `taken`.
fn take_free_name(job: &CrontabJob, root: &Path, taken: &mut BTreeSet<Name>) -> Result<Name> {
    let stem = match job.natural_name() {
        Some(name) => text::shorten(name.as_str(), 60),
        None => "cron-job".to_owned(),
    };
    for number in 1..u32::MAX {
        let words = if number == 1 {
            stem.clone()
        } else {
            format!("{stem}-{number}")
        };
        if let Some(name) = Name::from_words(&words)
            && has_no_file(root, &name)
            && taken.insert(name.clone())
        {
            return Ok(name);
        }
    }
    Err(Error::failed("no name is free"))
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
        let own = retire(Edit::of(Location::User, &session.workspace)?, jobs);
        if own.changes_anything() {
            edits.push(own);
        }
    }
    let Some(mut own) = edits.pop_if(|edit| edit.location == Location::User) else {
        return Ok((edits, false));
    };
    let status = status(&session.workspace)?;
    let has_daemon =
        status.ticks_arriving && status.last_tick_source == Some(SchedulerKind::Daemon);
    let needs_entry = !status.installed && !has_daemon;
    if needs_entry {
        own = own.with_entry(&session.workspace)?;
    }
    edits.insert(0, own);
    Ok((edits, needs_entry))
}

/// Comments out the lines of these jobs.
fn retire(crontab: Edit, jobs: &[CrontabJob]) -> Edit {
    let is_job = |line: &[u8]| {
        jobs.iter()
            .any(|job| job.text == String::from_utf8_lossy(line).trim())
    };
    // A file with a byte-order mark is no use to cron as it is, so it may as well become plain UTF-8.
    let has_mark = [&b"\xef\xbb\xbf"[..], b"\xff\xfe", b"\xfe\xff"]
        .iter()
        .any(|mark| crontab.old.starts_with(mark));
    let plain = if has_mark && let Ok(text) = text::decode(&crontab.old) {
        text.into_bytes()
    } else {
        crontab.old.clone()
    };

    let mut new = Vec::new();
    for line in plain.split_inclusive(|byte| *byte == b'\n') {
        if is_job(line) {
            new.extend(RETIRED.as_bytes());
        }
        new.extend(line);
    }
    Edit { new, ..crontab }
}
