fn main() -> std::process::ExitCode {
    toolgraph::main()
}
