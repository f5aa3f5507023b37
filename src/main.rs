fn main() -> std::process::ExitCode {
    loopdeck::cli::main()
}
