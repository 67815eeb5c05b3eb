//! The options that say which nodes a command answers for.

use crate::cli::credentials::Credentials;

#[derive(clap::Args)]
pub(crate) struct Scope {
    #[command(flatten)]
    pub credentials: Credentials,
    /// Only the nodes of this pool
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,
    /// Only the nodes with these labels, as in kubectl
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<String>,
}
