//! The `tools` binary. All the work is in the library.

fn main() -> std::process::ExitCode {
    toolgraph::main()
}
