//! The options that say which cluster and which of its nodes.

use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Credentials {
    /// The credentials. Without it: KUBECONFIG, ~/.kube/config, or the pod's
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

/// Which nodes a command answers for.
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
