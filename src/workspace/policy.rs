//! What the runner takes for granted, where it would otherwise ask the machine or wait.

/// The default takes nothing for granted.
#[derive(Debug, Clone, Copy, Default)]
pub struct Policy {
    /// Every program in `requires` counts as installed.
    pub assumes_programs: bool,
    /// A run that no trigger started counts as having a terminal.
    pub assumes_terminal: bool,
    /// The gate does not ask whether the kernel can confine a tool. A command still asks as it starts.
    pub assumes_sandbox: bool,
    /// The user may approve `admin` tools, whoever owns the workspace.
    pub assumes_admin: bool,
    /// A secret comes from the settings' `env` alone, and a missing one gets a placeholder.
    pub fakes_secrets: bool,
    /// An internal tool may be the root of a run that no trigger started.
    pub runs_internal_tools: bool,
    /// A retry starts at once.
    pub skips_retry_delays: bool,
    /// Calls go one at a time, so one that would have run beside a failed call is still made.
    pub keeps_parallel_calls: bool,
    /// The graph has the definitions already, and no file is looked at.
    pub keeps_definitions: bool,
    /// No command is asked for a secret, as in a dry run.
    pub starts_no_programs: bool,
}

impl Policy {
    /// For `tools test`, whose verdict must be the same on every machine.
    pub const TEST: Self = Self {
        assumes_programs: true,
        assumes_terminal: true,
        assumes_sandbox: true,
        assumes_admin: true,
        fakes_secrets: true,
        runs_internal_tools: true,
        skips_retry_delays: true,
        keeps_parallel_calls: true,
        keeps_definitions: false,
        starts_no_programs: true,
    };
}
