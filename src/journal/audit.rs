//! Reports what each privacy rule keeps back, and which entries of `notes_exclude` match nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use super::forgotten::Forgotten;
use super::privacy::PrivacyRule;
use super::{Journal, JournalSource, Setup, folder, screen, screen_chats, strings, vault};
use crate::domain::markdown;
use crate::error::{Error, Result};
use crate::{limits, text};

#[derive(Serialize)]
pub struct RuleReport {
    pub rule: String,
    /// The notes and chats that the rule applies to, each as `note:ID` or `chat:ID`.
    pub keeps_back: BTreeSet<String>,
}

/// Which notes and chats to test the entries of `notes_exclude` against.
#[derive(Clone, Copy, PartialEq)]
pub enum AuditScope {
    /// Only those that the journal has just found to be private, which is quick.
    KnownPrivate,
    /// Every file, note and chat. The journal need not be up to date.
    Everything,
}

impl Journal {
    /// Reports on every entry of `notes_exclude`, and on each other rule that keeps something back.
    pub fn audit(&self, setup: &Setup) -> Result<Vec<RuleReport>> {
        let mut kept: BTreeMap<PrivacyRule, BTreeSet<String>> = BTreeMap::new();
        for rule in setup.privacy.entries() {
            kept.insert(rule, BTreeSet::new());
        }
        self.each_with_rules(setup, AuditScope::Everything, &mut |source, rules| {
            for rule in rules {
                kept.entry(rule).or_default().insert(source.to_string());
            }
            true
        })?;
        let report = |(rule, keeps_back): (PrivacyRule, _)| RuleReport {
            rule: rule.name().to_owned(),
            keeps_back,
        };
        Ok(kept.into_iter().map(report).collect())
    }

    /// A warning for each rule that seems not to do what its writer meant.
    pub fn privacy_warnings(&self, setup: &Setup, scope: AuditScope) -> Result<Vec<Error>> {
        let mut idle = setup.privacy.entries();
        if let Some(notes_dir) = &setup.notes_dir {
            // A glob may be meant for an empty folder, or for files that are no notes.
            let mut entries = walkdir::WalkDir::new(notes_dir)
                .min_depth(1)
                .follow_links(true)
                .into_iter()
                .filter_entry(|entry| entry.file_name() != ".git")
                .flatten();
            while idle.iter().any(|rule| matches!(rule, PrivacyRule::Path(_)))
                && let Some(entry) = entries.next()
            {
                let name = entry.path().strip_prefix(notes_dir).unwrap_or(entry.path());
                let rules = setup.privacy.rules_for_name(name);
                idle.retain(|rule| !rules.contains(rule));
            }
        }

        let has_tags =
            |idle: &[PrivacyRule]| idle.iter().any(|rule| matches!(rule, PrivacyRule::Tag(_)));
        if has_tags(&idle) {
            self.each_with_rules(setup, scope, &mut |_, rules| {
                idle.retain(|rule| !rules.contains(rule));
                has_tags(&idle)
            })?;
        }

        let mut warnings: Vec<Error> = idle.iter().map(idle_entry).collect();
        if setup
            .vault
            .as_ref()
            .is_some_and(|vault| vault.hides_daily_notes())
        {
            let hint = "take their folder out of Obsidian's excluded files, or Logseq's :hidden";
            let warning =
                Error::broken("the vault's own settings hide its daily notes, so none is read");
            warnings.push(warning.hint(hint));
        }
        Ok(warnings)
    }

    /// Calls `visit` with each note and chat and the rules that apply to it, until `visit` returns
    /// false.
    fn each_with_rules(
        &self,
        setup: &Setup,
        scope: AuditScope,
        visit: &mut dyn FnMut(JournalSource, Vec<PrivacyRule>) -> bool,
    ) -> Result<()> {
        let connection = &self.database;
        let prefix = if scope == AuditScope::Everything {
            "private_and_other"
        } else {
            "private"
        };

        if let Some(notes_dir) = &setup.notes_dir {
            let names = match scope {
                AuditScope::Everything => folder::list(notes_dir)?
                    .files
                    .into_iter()
                    .map(|file| file.name)
                    .collect(),
                AuditScope::KnownPrivate => strings(
                    connection,
                    "SELECT path FROM mirror_files WHERE is_private",
                    [],
                )?,
            };
            let forgotten = Forgotten::load(connection)?;
            let template = vault::stored_template(connection)?;
            for name in names {
                let rules =
                    rules_for_file(setup, &name, &notes_dir.join(&name), &template, &forgotten)?;
                if !visit(JournalSource::file(&name), rules) {
                    return Ok(());
                }
            }
        }

        let notes = format!("SELECT entry_id FROM {prefix}_notes WHERE entry_id NOT GLOB 'file:*'");
        for id in strings(connection, &notes, [])? {
            let (mut rules, whole) =
                screen::verdict(connection, &setup.privacy, &format!("{prefix}_notes"), &id)?
                    .unwrap_or_default();
            if rules.is_empty() && !markdown::comments(&whole).is_empty() {
                rules.push(PrivacyRule::Comment);
            }
            if !visit(JournalSource::Note(id), rules) {
                return Ok(());
            }
        }

        let chats = format!("SELECT session_id FROM {prefix}_chats");
        for id in strings(connection, &chats, [])? {
            let mut rules = screen_chats::rules_for(connection, &setup.privacy, &id)?;
            let commented = "SELECT 1 FROM private_messages WHERE session_id = ?";
            if rules.is_empty() && connection.prepare_cached(commented)?.exists([&id])? {
                rules.push(PrivacyRule::Comment);
            }
            if !visit(JournalSource::Chat(id), rules) {
                break;
            }
        }
        Ok(())
    }
}

fn rules_for_file(
    setup: &Setup,
    name: &str,
    path: &Path,
    template: &str,
    forgotten: &Forgotten,
) -> Result<Vec<PrivacyRule>> {
    let mut rules = setup.rules_for_path(Path::new(name), path);
    if rules.contains(&PrivacyRule::HiddenByVault) {
        return Ok(rules);
    }
    let whole = text::read_prose(path, limits::NOTE_BYTES).unwrap_or_default();
    rules.extend(setup.privacy.rules_for_text(&whole));
    if rules.is_empty() {
        let (shared, comments) = markdown::split_comments(&whole);
        if setup.is_copy_of_private(name, path, &shared, template, forgotten)? {
            rules.push(PrivacyRule::Copy);
        } else if !comments.is_empty() {
            rules.push(PrivacyRule::Comment);
        }
    }
    Ok(rules)
}

fn idle_entry(rule: &PrivacyRule) -> Error {
    let entry = rule.name();
    let hint = match rule {
        PrivacyRule::Path(_) if entry.contains(',') => {
            "write several entries as a list, such as [Therapy, Health]".into()
        }
        PrivacyRule::Path(_) if entry.chars().all(char::is_alphanumeric) => {
            format!("no file or folder in notes_dir has that name; for a tag, write \"#{entry}\"")
        }
        _ => "check its spelling; `tools note privacy` shows what each rule keeps back".into(),
    };
    Error::broken(format!(
        "`{entry}` in notes_exclude matches nothing, so it keeps nothing back"
    ))
    .hint(hint)
}
