//! `templates` and `add`: the definitions that the binary carries.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::cli::ui::out;
use crate::cli::ui::table::{Table, cell};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Name, Word, suggest};
use crate::error::{Error, Result};
use crate::text;
use crate::workspace::builtin::{self, Builtin};
use crate::workspace::view::{TemplateView, ToolView};
use crate::workspace::{Session, scaffold};

#[derive(clap::Args)]
pub struct TemplatesArgs {
    /// Print this template's file instead
    #[arg(value_name = "TEMPLATE")]
    name: Option<Name>,
}

#[derive(clap::Args)]
pub struct AddPackArgs {
    /// The packs to copy into tools.d. `tools templates` lists them
    #[arg(value_name = "PACK", required = true)]
    packs: Vec<String>,
}

impl TemplatesArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        if let Some(name) = &self.name {
            let template = Builtin::named(crate::domain::Kind::ALL, name)?;
            return context.present(&template.definition(), |_| {
                _ = out::bytes(template.copy().as_bytes())
            });
        }

        let session = if context.root().is_ok() {
            let session = Session::peek(context.workspace()?)?;
            session.sync()?;
            Some(session)
        } else {
            None
        };
        context.present(&TemplateView::all(session.as_ref())?, |views| {
            let mut table = Table::new(&["NAME", "KIND", "PACK", "STATE", "DESCRIPTION"]);
            for view in views {
                let state = state_in_words(view);
                let pack = view.pack.unwrap_or("-");
                let description = text::first_sentence(&view.description);
                table.row([
                    cell(&view.name),
                    cell(view.kind),
                    cell(pack),
                    cell(state),
                    cell(description),
                ]);
            }
            table.print();
        })
    }
}

fn state_in_words(view: &TemplateView) -> &'static str {
    if !view.installed {
        "not added"
    } else if view.user_modified && view.update_available {
        "changed, update available"
    } else if view.user_modified {
        "changed"
    } else if view.update_available {
        "update available"
    } else {
        "up to date"
    }
}

pub fn packs() -> BTreeSet<&'static str> {
    builtin::all().filter_map(Builtin::pack).collect()
}

impl AddPackArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        if let Some(unknown) = self
            .packs
            .iter()
            .find(|pack| !packs().contains(pack.as_str()))
        {
            let all = format!("the packs are {}", Vec::from_iter(packs()).join(", "));
            return Err(
                Error::not_found(format!("there is no pack named {unknown}"))
                    .hint(suggest::did_you_mean(unknown, packs()).unwrap_or(all)),
            );
        }

        let members = || {
            builtin::all()
                .filter(|builtin| self.packs.iter().any(|pack| builtin.pack() == Some(pack)))
        };
        let added = scaffold::add_builtins(&context.root()?, members())?;
        let kept: Vec<&str> = members()
            .filter(|builtin| !added.contains(&builtin.file()))
            .map(Builtin::name)
            .collect();

        let mut views = ToolView::all(context.synced()?)?;
        views.retain(|view| members().any(|builtin| builtin.name() == view.tool().name.as_str()));
        let workspace = &context.session()?.workspace;
        let needs: BTreeMap<String, String> = views
            .iter()
            .flat_map(|view| workspace.unmet_needs(view.tool()))
            .map(|need| (need.name, need.error.hint.unwrap_or(need.error.message)))
            .collect();
        let missing = Vec::from_iter(needs.keys());
        context.present(
            &json!({"added": added, "kept": kept, "missing": missing}),
            |_| {
                for file in &added {
                    out::line(format_args!("added {file}"));
                }
                if !kept.is_empty() {
                    out::line(format_args!("left as they are: {}", kept.join(", ")));
                }
                for (name, advice) in &needs {
                    out::hint(&format!("some of these need {name}: {advice}"));
                }
            },
        )
    }
}
