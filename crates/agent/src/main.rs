fn main() -> std::process::ExitCode {
    podlease_agent::main()
}
