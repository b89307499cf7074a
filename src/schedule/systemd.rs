//! A systemd user unit that keeps the daemon running.

use super::environment::Invocation;
use crate::domain::Span;
use crate::error::Result;
use crate::workspace::Workspace;

/// The seconds that a service manager should wait for the daemon to stop. Runs need time to end after the daemon's
/// grace period has passed and it has cancelled them.
pub(super) fn stop_timeout(grace: Span) -> u64 {
    grace.duration().as_secs() + 20
}

pub fn unit(workspace: &Workspace, grace: Span) -> Result<String> {
    let Invocation {
        program,
        root,
        variables,
    } = Invocation::of(workspace)?;
    Ok(text(&program, &root, &variables, grace))
}

fn text(program: &str, root: &str, variables: &[(String, String)], grace: Span) -> String {
    let argument = |text: &str| quote(&text.replace('$', "$$"));
    let environment: String = variables
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quote(&format!("{name}={value}"))))
        .collect();
    format!(
        "[Unit]\n\
         Description=tools schedules in {description}\n\
         \n\
         [Service]\n\
         ExecStart={program} -C {root} daemon --grace {grace}\n\
         {environment}\
         Restart=on-failure\n\
         RestartSec=5\n\
         # Only the daemon is told to stop, so that its runs get their grace period.\n\
         KillMode=mixed\n\
         # A job that the kernel kills for its memory must not stop the others.\n\
         OOMPolicy=continue\n\
         TimeoutStopSec={timeout}\n\
         \n\
         [Install]\n\
         WantedBy=default.target\n",
        description = root
            .replace('%', "%%")
            .replace(|c: char| c.is_control() || c == '\\', " "),
        program = quote(program),
        root = argument(root),
        timeout = stop_timeout(grace),
    )
}

fn quote(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
            .replace('%', "%%")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn systemd_expands_nothing_in_a_path() {
        let variables = [("PATH".to_owned(), "/a b:/$c%".to_owned())];
        let unit = text(
            "/bin/tools",
            r#"/100% "$HOME"\"#,
            &variables,
            Span::seconds(30),
        );
        assert!(
            unit.contains(r#"ExecStart="/bin/tools" -C "/100%% \"$$HOME\"\\" daemon --grace 30s"#),
            "{unit}"
        );
        assert!(
            unit.contains("Environment=\"PATH=/a b:/$c%%\"\n")
                && unit.contains("TimeoutStopSec=50\n")
        );
    }
}
