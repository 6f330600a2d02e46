fn main() -> std::process::ExitCode {
    podlease::sync_main()
}
