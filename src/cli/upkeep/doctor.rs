//! `tools doctor`.

use console::style;
use serde_json::json;

use crate::cli::ui::{out, safe};
use crate::cli::{CliContext, CliExit};
use crate::doctor::{self, Finding, Level};
use crate::error::Result;

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

impl DoctorArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let findings = doctor::examine(context.root()?, &context.surroundings)?;
        let tolerated = if self.strict {
            Level::Ok
        } else {
            Level::Warning
        };
        let is_well = findings.iter().all(|finding| finding.status <= tolerated);
        context.present(&json!({"ok": is_well, "checks": findings}), |_| {
            findings.iter().for_each(print)
        })?;
        Ok(CliExit::success_if(is_well))
    }
}

fn print(finding: &Finding) {
    let status = match finding.status {
        Level::Ok => style(finding.status).green(),
        Level::Warning => style(finding.status).yellow(),
        Level::Error => style(finding.status).red(),
    };
    out::line(format_args!(
        "{status:8} {:12} {}",
        finding.check,
        safe(&finding.message)
    ));
    if let Some(fix) = &finding.fix {
        out::line(format_args!(
            "{:21} {} {}",
            "",
            style("fix:").cyan(),
            safe(fix)
        ));
    }
}
