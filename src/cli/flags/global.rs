//! The flags that every command takes.

use std::path::PathBuf;

use super::merge::mergeable_flags;

mergeable_flags! {
    #[derive(Default)]
    pub struct Globals {
        /// Use the workspace in this folder
        #[arg(short = 'C', global = true, value_name = "DIR", display_order = 900, value_hint = clap::ValueHint::DirPath)]
        pub directory: Option<PathBuf>,
        /// Print one JSON document
        #[arg(long, global = true, display_order = 901)]
        pub json: bool,
        // `--json` follows a tool's name, so it may turn out to be a parameter of the tool.
        #[arg(skip)]
        pub json_is_guessed: bool,
    }
}
