use std::backtrace::Backtrace;
use std::process::ExitCode;

fn main() -> ExitCode {
    // Nobody has set RUST_BACKTRACE on the node where it happens.
    std::panic::set_hook(Box::new(|panic| eprintln!("kubelet-agent {panic}\n{}", Backtrace::force_capture())));
    kubelet_agent::main()
}
