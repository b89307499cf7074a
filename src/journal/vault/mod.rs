//! Reads the settings of Obsidian, its Periodic Notes plugin and Logseq about daily notes.

mod date_field;
mod date_format;
mod hidden;
mod template;

use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use serde_json::Value;

use date_format::DateFormat;
use hidden::Hidden;
pub use template::{is_untouched, stored_template};

use super::folder::NoteFile;
use super::{daily_note, file_date};
use crate::domain::markdown;
use crate::error::Result;
use crate::{limits, sandbox, text};

const LOGSEQ_SETTINGS: &str = "logseq/config.edn";
/// How many of the newest daily notes show the vault's language: a year has every name.
const EXAMPLES: usize = 400;

/// A vault's settings. Those that cannot be read count as none, as they do for the apps, unless
/// they say what is hidden.
#[derive(Debug, Hash)]
pub struct Vault {
    /// `notes_dir`, or the folder above it that has the app's settings.
    pub root: PathBuf,
    pub is_logseq: bool,
    /// Whether Logseq opens the vault, even if Obsidian writes its daily notes.
    pub links_are_tags: bool,
    /// The file that lists what is hidden, if it cannot be read.
    pub faulty_settings: Option<PathBuf>,
    folder: PathBuf,
    format: DateFormat,
    /// The daily template's file, and the folders of all templates.
    templates: Vec<PathBuf>,
    /// Obsidian's text, or the name of Logseq's block.
    template: String,
    hidden: Vec<Hidden>,
}

impl Vault {
    /// Reads the settings of the vault that `notes_dir` is, or lies in.
    pub fn around(notes_dir: &Path) -> Self {
        let is_root = |folder: &&Path| {
            folder.join(".obsidian").is_dir() || folder.join(LOGSEQ_SETTINGS).is_file()
        };
        let root = notes_dir.ancestors().find(is_root).unwrap_or(notes_dir);
        let obsidian = Self::obsidian(root);
        let Some(settings) = read(&root.join(LOGSEQ_SETTINGS)) else {
            return obsidian;
        };
        // Where both apps share a folder, what either hides is hidden.
        let logseq = Self::logseq(root, &settings);
        let (mut chosen, other) = if root.join(".obsidian/daily-notes.json").exists() {
            (obsidian, logseq)
        } else {
            (logseq, obsidian)
        };
        chosen.hidden.extend(other.hidden);
        chosen.links_are_tags = true;
        chosen.faulty_settings = chosen.faulty_settings.or(other.faulty_settings);
        chosen
    }

    fn obsidian(root: &Path) -> Self {
        let settings = |name: &str| -> Value {
            let text = read(&root.join(".obsidian").join(name));
            text.and_then(|text| serde_json::from_str(&text).ok())
                .unwrap_or_default()
        };
        let core = settings("daily-notes.json");
        // A plugin that is switched off keeps its settings.
        let periodic = match settings("community-plugins.json").as_array() {
            Some(enabled) if !enabled.contains(&"periodic-notes".into()) => Value::Null,
            _ => settings("plugins/periodic-notes/data.json"),
        };
        let plugins = [&periodic["calendarSets"][0]["day"], &periodic["daily"]];
        let daily = plugins
            .into_iter()
            .find(|daily| daily["enabled"] == true)
            .unwrap_or(&core);

        let text = |value: &Value| {
            let text = value.as_str()?.trim().trim_matches('/');
            if text.is_empty() {
                None
            } else {
                Some(text.to_owned())
            }
        };
        let template = text(&daily["template"]).or_else(|| text(&daily["templatePath"]));
        let template =
            template.map(|name| root.join(format!("{}.md", name.trim_end_matches(".md"))));
        let folder = root.join(text(&daily["folder"]).unwrap_or_default());
        let folders = [
            text(&settings("templates.json")["folder"]),
            text(&settings("plugins/templater-obsidian/data.json")["templates_folder"]),
        ];
        let folders = folders.into_iter().flatten().map(|name| root.join(name));

        let app = settings("app.json");
        let app_file = root.join(".obsidian/app.json");
        let is_faulty =
            app.is_null() && read(&app_file).is_some_and(|text| text.contains("userIgnoreFilters"));
        let filters = app["userIgnoreFilters"].as_array().into_iter().flatten();
        Self {
            hidden: filters
                .filter_map(|filter| Hidden::obsidian(filter.as_str()?))
                .collect(),
            root: root.into(),
            is_logseq: false,
            links_are_tags: false,
            faulty_settings: is_faulty.then_some(app_file),
            format: DateFormat::moment(&text(&daily["format"]).unwrap_or("YYYY-MM-DD".into())),
            template: template.as_deref().and_then(read).unwrap_or_default(),
            templates: folders
                .filter(|templates| !sandbox::is_inside(&folder, templates))
                .chain(template)
                .collect(),
            folder,
        }
    }

    fn logseq(root: &Path, settings: &str) -> Self {
        let settings: String = settings
            .lines()
            .flat_map(|line| [line.split(';').next().unwrap_or(line), " "])
            .collect();
        let text = |key: &str| {
            let mut values = settings.split(key).skip(1);
            values.find_map(|rest| Some(rest.trim_start().strip_prefix('"')?.split_once('"')?.0))
        };
        let mut lists = settings.split(":hidden").skip(1);
        let hidden =
            lists.find_map(|rest| Some(rest.trim_start().strip_prefix('[')?.split_once(']')?.0));
        Self {
            hidden: hidden
                .unwrap_or_default()
                .split('"')
                .skip(1)
                .step_by(2)
                .filter_map(Hidden::prefix)
                .collect(),
            root: root.into(),
            is_logseq: true,
            links_are_tags: true,
            faulty_settings: None,
            folder: root.join(text(":journals-directory").unwrap_or("journals")),
            format: DateFormat::java(text(":journal/file-name-format").unwrap_or("yyyy_MM_dd")),
            templates: Vec::new(),
            template: text(":journals").unwrap_or_default().to_owned(),
        }
    }

    /// The day of a file that is named in the vault's format.
    pub fn day_of(&self, path: &Path) -> Option<NaiveDate> {
        self.format.read(&path.with_extension("").to_string_lossy())
    }

    /// Where the app keeps that day's note, or would. `files` are all that the vault has.
    pub fn file_for(&self, day: NaiveDate, files: &[NoteFile]) -> Result<PathBuf> {
        let mut named = Vec::new();
        let mut others = Vec::new();
        for file in files.iter().filter(|file| !self.is_template(&file.path)) {
            let stem = file.path.with_extension("").to_string_lossy().into_owned();
            let is_in_folder = sandbox::is_inside(&file.path, &self.folder);
            if let Some(own_day) = self.format.read(&stem) {
                if self.format.is_whole_name(&stem) {
                    named.push((own_day, is_in_folder, stem, &file.path));
                }
            } else if let Some(own_day) = file_date::of_path(&file.name)
                && daily_note::title(&format!("file:{}", file.name), &Value::Null).is_none()
            {
                others.push((own_day, is_in_folder, stem, &file.path));
            }
        }
        for found in [&mut named, &mut others] {
            found.sort_by(|a, b| b.cmp(a));
        }

        if let Some((.., path)) = named
            .iter()
            .chain(&others)
            .find(|(own_day, ..)| *own_day == day)
        {
            return Ok((*path).clone());
        }

        let examples = if named.is_empty() { others } else { named };
        let examples: Vec<_> = examples
            .into_iter()
            .take(EXAMPLES)
            .map(|(day, _, stem, _)| (day, stem))
            .collect();
        let name = self.format.write(day, &examples)?;
        Ok(self
            .folder
            .join(format!("{}.md", name.trim_start_matches('/'))))
    }

    pub fn hides(&self, path: &Path) -> bool {
        let Some(path) = sandbox::strip_folder(path, &self.root) else {
            return false;
        };
        self.hidden
            .iter()
            .any(|hidden| hidden.covers(&path.to_string_lossy()))
    }

    pub fn hides_daily_notes(&self) -> bool {
        self.hides(&self.folder.join("2000-01-01.md"))
    }

    /// The other names that Logseq's page for a tag gives it.
    pub fn aliases_of(&self, tag: &str) -> Vec<String> {
        let name = tag.replace('/', "___");
        let (first, rest) = name.split_at(name.ceil_char_boundary(1));
        let page = [name.clone(), first.to_uppercase() + rest]
            .iter()
            .find_map(|name| read(&self.root.join(format!("pages/{name}.md"))))
            .unwrap_or_default();
        page.lines()
            .filter_map(|line| Some(line.split_once("alias::")?.1))
            .flat_map(|list| list.split(','))
            .map(str::trim)
            .filter(|alias| !alias.is_empty())
            .map(str::to_owned)
            .collect()
    }

    pub fn is_template(&self, path: &Path) -> bool {
        self.templates
            .iter()
            .any(|template| sandbox::is_inside(path, template))
    }

    /// The text that a new daily note starts with. Logseq keeps it on any page.
    pub fn template(
        &self,
        files: &[NoteFile],
        is_private: impl Fn(&NoteFile, &str) -> bool,
    ) -> String {
        let template = if self.is_logseq && !self.template.is_empty() {
            let mut pages = files
                .iter()
                .filter(|file| !file.path.starts_with(&self.folder));
            pages
                .find_map(|file| {
                    let page = read(&file.path)?;
                    let block = template::logseq_block(&page, &self.template)?;
                    (!is_private(file, &page)).then_some(block)
                })
                .unwrap_or_default()
        } else {
            self.template.clone()
        };
        markdown::split_comments(&template).0
    }
}

fn read(path: &Path) -> Option<String> {
    text::read(path, limits::FILE_BYTES).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_app_says_how_its_daily_notes_are_named() {
        let day = NaiveDate::from_ymd_opt(2024, 5, 3).unwrap();
        for (settings, text, file) in [
            (
                ".obsidian/daily-notes.json",
                r#"{"folder": "Days", "format": "DD.MM.YYYY"}"#,
                "Days/03.05.2024.md",
            ),
            (
                ".obsidian/plugins/periodic-notes/data.json",
                r#"{"daily": {"enabled": true, "folder": "Log/", "format": "YYYY/MM-DD-YY"}}"#,
                "Log/2024/05-03-24.md",
            ),
            (
                "logseq/config.edn",
                "{;; :journals-directory \"no\"\n :journal/file-name-format \"dd_MM_yyyy\"}",
                "journals/03_05_2024.md",
            ),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let settings = folder.path().join(settings);
            std::fs::create_dir_all(settings.parent().unwrap()).unwrap();
            std::fs::write(settings, text).unwrap();

            let vault = Vault::around(folder.path());
            let path = folder.path().join(file);
            assert_eq!(vault.file_for(day, &[]).unwrap(), path);
            assert_eq!(vault.day_of(&path), Some(day), "{file}");
        }
    }
}
