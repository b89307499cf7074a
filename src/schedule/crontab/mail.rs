//! A crontab's `MAILTO` as an alert that needs only to be enabled.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::definition::{literal, scalar};
use super::table::CrontabJob;
use crate::domain::{Kind, Name};
use crate::error::Result;
use crate::text;

#[derive(Debug, Serialize)]
pub struct MailAlert {
    /// The name of both the alert's tool and its trigger.
    pub name: Name,
    pub to: String,
    /// The imported jobs whose failures the alert reports.
    pub triggers: Vec<Name>,
    /// False when there is a definition of that name already, which is left as it is.
    pub is_new: bool,
    #[serde(skip)]
    from: Option<String>,
}

impl MailAlert {
    /// One alert for each value of `MAILTO` that a job had.
    pub fn all<'a>(
        jobs: impl Iterator<Item = (&'a CrontabJob, &'a Name)>,
        is_free: impl Fn(&Name) -> bool,
    ) -> Vec<Self> {
        let mut alerts: BTreeMap<Name, Self> = BTreeMap::new();
        for (job, trigger) in jobs {
            let Some(to) = job.mail_to.clone() else {
                continue;
            };
            let Some(name) =
                Name::from_words(&text::shorten(&format!("mail {}", to.to_lowercase()), 60))
            else {
                continue;
            };
            let new = Self {
                is_new: is_free(&name),
                name: name.clone(),
                to,
                triggers: Vec::new(),
                from: job.mail_from.clone(),
            };
            alerts
                .entry(name)
                .or_insert(new)
                .triggers
                .push(trigger.clone());
        }
        alerts.into_values().collect()
    }

    pub fn write(&self, root: &Path) -> Result<()> {
        let Self { name, to, .. } = self;
        let about = scalar(&format!(
            "Mails {to} about a job that failed, as MAILTO did."
        ));
        let from = match &self.from {
            Some(from) => format!("  SENDER: {}\n", literal(from)),
            None => String::new(),
        };
        let tool = format!(
            r#"name: {name}
description: {about}
tags: [cron]
risk: write-remote
scope_keys: [run_id, tool_name, status, report]
timeout: 2m
env:
  RECIPIENT: {}
{from}script: |
  PATH=$PATH:/usr/sbin:/usr/lib
  {{
    [ -z "$SENDER" ] || echo "From: $SENDER"
    printf '%s\n' "To: $RECIPIENT" "Subject: $ARG_TOOL_NAME: $ARG_STATUS" "Auto-Submitted: auto-generated" \
      "MIME-Version: 1.0" "Content-Type: text/plain; charset=utf-8" "" "$ARG_REPORT" "" "tools runs logs $ARG_RUN_ID"
  }} | sendmail -i -t
"#,
            literal(to)
        );
        let jobs: Vec<String> = self
            .triggers
            .iter()
            .map(|trigger| scalar(trigger.as_str()))
            .collect();
        let trigger = format!(
            r#"name: {name}
description: {about}
enabled: false
event: run.failed
event_filter: {{trigger_name: [{}]}}
invokes: {name}
scope: {{report: "{{{{ event.error }}}}\n\n{{{{ event.log_tail }}}}"}}
throttle: 1h
retry_for: 12h
"#,
            jobs.join(", ")
        );
        let path = |kind: Kind| root.join(kind.folder()).join(format!("{name}.yaml"));
        text::write_atomically(&path(Kind::Tool), &tool)?;
        text::write_atomically(&path(Kind::Trigger), &trigger)
    }
}
