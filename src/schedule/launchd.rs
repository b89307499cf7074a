//! A launchd agent that keeps the daemon running on macOS.

use sha2::{Digest, Sha256};

use super::environment::Invocation;
use super::systemd::stop_timeout;
use crate::domain::Span;
use crate::error::{Error, Result};
use crate::text::escape_xml;
use crate::workspace::Workspace;

pub struct Agent {
    /// The agent's name, which is unique to the workspace. launchd expects the file to be named after it.
    pub label: String,
    pub plist: String,
}

pub fn agent(workspace: &Workspace, grace: Span) -> Result<Agent> {
    let Invocation {
        program,
        root,
        variables,
    } = Invocation::of(workspace)?;
    let label = format!("tools.daemon.{}", hex::encode(&Sha256::digest(&root)[..4]));
    let home = workspace
        .surroundings
        .home()
        .ok_or_else(|| Error::usage("there is no home folder for the agent's log"))?;
    // launchd does not make the folder of a log, and this one is always there.
    let log_path = home.join(format!("Library/Logs/{label}.log"));
    let log = escape_xml(&log_path.to_string_lossy());

    let mut arguments = String::new();
    for word in [
        &program,
        "-C",
        &root,
        "daemon",
        "--grace",
        &grace.to_string(),
    ] {
        arguments += &format!("    <string>{}</string>\n", escape_xml(word));
    }
    let mut environment = String::new();
    for (name, value) in &variables {
        let value = escape_xml(value);
        environment += &format!("    <key>{name}</key><string>{value}</string>\n");
    }
    // Without a `ProcessType`, launchd throttles the agent and all that it starts.
    let plist = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{label}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>ProcessType</key><string>Interactive</string>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>{timeout}</integer>
  <key>StandardOutPath</key><string>{log}</string>
  <key>StandardErrorPath</key><string>{log}</string>
</dict>
</plist>
"#,
        timeout = stop_timeout(grace),
    );
    Ok(Agent { label, plist })
}
