fn main() -> std::process::ExitCode {
    kubectl_podlease::main()
}
