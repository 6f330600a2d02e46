fn main() -> std::process::ExitCode {
    podlease::main()
}
