use super::ui::table::{Table, cell};
use super::ui::{format, out};
use super::{Context, Exit, history};
use crate::domain::Name;
use crate::error::Result;
use crate::when;

#[derive(clap::Args)]
pub struct Args {
    /// Only this tool
    #[arg(value_name = "TOOL")]
    name: Option<Name>,
    /// Only runs from this day, age or time on: 2026-03-25, yesterday, 7d
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    since: Option<String>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let zone = session.workspace.zone;
        self.name
            .iter()
            .try_for_each(|name| history::check_is_known(session, name))?;
        let since = self
            .since
            .map(|text| when::parse("--since", &text, zone, context.surroundings.clock))
            .transpose()?;
        let allowances = session.store.allowances(
            &session.workspace.settings.budget,
            context.surroundings.clock.today(zone),
        )?;
        context.present(&session.store.stats(self.name.as_ref(), since)?, |stats| {
            let mut table = Table::new(&[
                "TOOL",
                "RUNS",
                "COMPLETED",
                "FAILED",
                "MEAN",
                "LONGEST",
                "TOKENS IN",
                "TOKENS OUT",
                "COST",
                "LAST RUN",
            ])
            .sparing(&["TOKENS OUT", "TOKENS IN", "LONGEST", "COMPLETED", "COST"]);
            let took = |seconds: Option<f64>| cell(seconds.map_or("-".into(), format::duration));
            for tool in stats {
                table.row([
                    cell(&tool.tool_name),
                    cell(tool.runs),
                    cell(tool.completed),
                    cell(tool.failed),
                    took(tool.mean_seconds),
                    took(tool.max_seconds),
                    cell(tool.usage.input_tokens),
                    cell(tool.usage.output_tokens),
                    cell(match tool.cost {
                        None if tool.known_cost > 0.0 => {
                            format!("{} + unknown", format::cost(Some(tool.known_cost)))
                        }
                        Some(0.0) => "-".into(),
                        cost => format::cost(cost),
                    }),
                    cell(format::minute(tool.last_run_at, zone)),
                ]);
            }
            table.print_or("no runs match");
            allowances
                .iter()
                .for_each(|allowance| out::aside(format_args!("budget: {allowance}")));
        })
    }
}
