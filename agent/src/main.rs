fn main() -> std::process::ExitCode {
    kubelet_agent::cli::main()
}
