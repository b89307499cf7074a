//! What each kind of value completes to. An argument's kind is the name that its help shows.

use std::path::PathBuf;

use chrono::Days;
use clap_complete::engine::CompletionCandidate;

use crate::cli::definitions::templates;
use crate::domain::{Kind, Mode, Risk, Status, Word};
use crate::error::Result;
use crate::events;
use crate::store::HistoryFilter;
use crate::surroundings::Surroundings;
use crate::workspace::editor_schema::SchemaSubject;
use crate::workspace::{self, LocatePurpose, Session, Workspace, builtin};

const RECENT_RUNS: usize = 30;
const RECENT_DAYS: u64 = 7;

type Candidates = Result<Vec<CompletionCandidate>>;

#[derive(Clone)]
pub struct CompletionSource {
    pub surroundings: Surroundings,
    pub directory: Option<PathBuf>,
    /// What has been typed of the value.
    pub prefix: String,
}

pub fn named(value_name: &str) -> Option<fn(&CompletionSource) -> Candidates> {
    Some(match value_name {
        "TOOL" => |source| source.definitions(&[Kind::Tool]),
        "TRIGGER" => |source| source.definitions(&[Kind::Trigger]),
        "NAME" => |source| source.definitions(Kind::ALL),
        "ID" => |source| source.runs(),
        "NAME|RUN_ID" | "RUN" | "OTHER" => |source| {
            Ok(source
                .definitions(&[Kind::Tool])?
                .into_iter()
                .chain(source.runs()?)
                .collect())
        },
        "DATE" | "DAY" | "ID|DAY" | "WHEN" => CompletionSource::dates,
        "EVENT" => |_| {
            Ok(events::BUILT_IN
                .iter()
                .map(|event| described(event.name, event.when.into()))
                .collect())
        },
        "PACK" => |_| plain(templates::packs()),
        "TEMPLATE" => |_| plain(builtin::all().map(builtin::Builtin::name)),
        "MODE" => |_| plain(Mode::spellings()),
        "RISK" => |_| plain(Risk::spellings()),
        "STATUS" => |_| plain(Status::spellings()),
        "SUBJECT" => |_| plain(SchemaSubject::spellings()),
        _ => return None,
    })
}

fn plain(values: impl IntoIterator<Item = impl Into<std::ffi::OsString>>) -> Candidates {
    Ok(values.into_iter().map(CompletionCandidate::new).collect())
}

fn described(value: impl ToString, description: String) -> CompletionCandidate {
    CompletionCandidate::new(value.to_string()).help(Some(description.into()))
}

impl CompletionSource {
    fn workspace(&self) -> Result<Workspace> {
        let root = workspace::locate(
            self.directory.as_deref(),
            LocatePurpose::Use,
            &self.surroundings,
        )?;
        Workspace::load(root, &self.surroundings)
    }

    pub fn session(&self) -> Result<Session> {
        Session::peek(self.workspace()?)
    }

    pub fn definitions(&self, kinds: &[Kind]) -> Candidates {
        let session = self.session()?;
        session.sync_kinds(kinds)?;
        // Commands that take any kind of definition change a file and run nothing, so internal tools are offered too.
        let with_internal = kinds == Kind::ALL;
        let mut found = kinds
            .iter()
            .map(|kind| {
                session
                    .store
                    .descriptions(*kind, &self.prefix, with_internal)
            })
            .collect::<Result<Vec<_>>>()?;
        for namespace in session.workspace.namespaces_here(self.directory.as_deref()) {
            let prefix = format!("{namespace}.{}", self.prefix);
            let mut own = session
                .store
                .descriptions(Kind::Tool, &prefix, with_internal)?;
            for (name, _) in &mut own {
                name.drain(..prefix.len() - self.prefix.len());
            }
            if kinds == [Kind::Tool] {
                found.push(own);
            }
        }
        Ok(found
            .into_iter()
            .flatten()
            .map(|(name, description)| described(name, description))
            .collect())
    }

    fn runs(&self) -> Candidates {
        let filter = HistoryFilter {
            limit: Some(RECENT_RUNS),
            ..HistoryFilter::default()
        };
        let runs = self.session()?.store.history(&filter)?;
        Ok(runs
            .iter()
            .map(|run| {
                described(
                    run.run_id.short(),
                    format!("{} {}", run.tool_name, run.status()),
                )
            })
            .collect())
    }

    fn dates(&self) -> Candidates {
        let today = self.workspace()?.today();
        let days = (0..RECENT_DAYS).filter_map(|back| today.checked_sub_days(Days::new(back)));
        let words = ["today", "yesterday", "tomorrow"]
            .into_iter()
            .map(CompletionCandidate::new);
        Ok(words
            .chain(days.map(|day| described(day, day.format("%A").to_string())))
            .collect())
    }
}
