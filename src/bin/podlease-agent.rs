fn main() -> std::process::ExitCode {
    podlease::agent_main()
}
