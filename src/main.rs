fn main() -> std::process::ExitCode {
    loopdeck::main()
}
