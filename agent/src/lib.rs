//! The commands of the `kubelet-agent` binary, and their printing. They form a library only so that tests can reach
//! them: the supported interface is the command line.
#![doc(hidden)]
#![warn(unreachable_pub)]

mod cli;

pub use cli::output::{Exit, Printed, table};
pub use cli::{Cli, command, main, run_in_process};
