//! The container engine: podman or docker, which take the same arguments but for one.

use nix::unistd::{getegid, geteuid};

use super::{Engine, LocalSide, RemoteJob, script, words};
use crate::domain::{ContainerEngine, Word};
use crate::error::Result;
use crate::stop::Stop;
use crate::workspace::Workspace;

pub struct Container<'a> {
    pub job: &'a RemoteJob,
    pub image: &'a str,
}

/// Returns the engine that the settings name, or else podman, unless only docker is installed.
pub fn container_engine(workspace: &Workspace) -> ContainerEngine {
    match workspace.settings.container_engine {
        Some(chosen) => chosen,
        None if !workspace.has_program("podman") && workspace.has_program("docker") => {
            ContainerEngine::Docker
        }
        None => ContainerEngine::Podman,
    }
}

impl Engine for Container<'_> {
    fn start(&self, local: &LocalSide, arguments: &[String]) -> Vec<String> {
        let engine = self.job.container_engine;
        // The value of `--mount` is parsed as CSV, so a path is quoted as CSV wants.
        let root = local.workspace.root.to_string_lossy().replace('"', "\"\"");
        let mount = format!(r#"type=bind,"src={root}","dst={root}""#);
        let user = format!("{}:{}", geteuid(), getegid());
        let mut argv = words([
            engine.as_str(),
            "run",
            "--rm",
            "--interactive",
            "--name",
            &self.job.name(),
        ]);
        // The engine's own log would keep the output on its disk, with nothing masked.
        argv.extend(words([
            "--log-driver",
            "none",
            "--mount",
            &mount,
            "--user",
            &user,
        ]));
        if engine == ContainerEngine::Podman && !geteuid().is_root() {
            // Without root, podman would give the user's id another meaning inside.
            argv.push("--userns=keep-id".into());
        }
        argv.extend_from_slice(&self.job.runs_on.options);
        argv.extend(words(["--entrypoint", "sh", self.image]));
        argv.extend_from_slice(arguments);
        argv
    }

    fn end(&self, local: &LocalSide, stop: &Stop) -> Result<()> {
        let engine = self.job.container_engine.as_str();
        let name = &self.job.name();
        // Each of these fails if the container has gone meanwhile, so only the listing counts. The engine's own `stop`
        // would signal only the shell, which is the first process and so ignores TERM.
        let shell = [
            words([engine, "exec", "--interactive", name, "sh"]),
            script::arguments(None),
        ];
        let _ = local.run_script(shell.concat(), script::to_end(self.job), stop);
        let _ = local.call(words([engine, "kill", name]), stop);
        let _ = local.call(words([engine, "rm", "--force", name]), stop);

        let filter = &format!("name={name}");
        local.await_empty_listing(
            &words([engine, "ps", "--all", "--quiet", "--filter", filter]),
            stop,
        )
    }
}
