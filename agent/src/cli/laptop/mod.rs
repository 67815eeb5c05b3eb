//! What the commands share that answer for the fleet from its reports. They only read.

mod load;
mod pods;
mod progress;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(super) use self::load::{Cluster, require_pool};
use super::output::NOTICE;
use crate::cluster::own_node::OwnNode;
use crate::contract::text::{inert, some_of};
use crate::inventory::member::{Member, Unknown};
use crate::inventory::report::NodeReport;

/// So many nodes are named in a line of text. JSON names all.
pub(super) const MOST_NAMED: usize = 5;

#[derive(clap::Args)]
pub(super) struct Credentials {
    /// The credentials. Without it: KUBECONFIG, ~/.kube/config, or the pod's
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

/// Which nodes a command answers for.
#[derive(clap::Args)]
pub(super) struct Scope {
    #[command(flatten)]
    pub credentials: Credentials,
    /// Only the nodes of this pool
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,
    /// Only the nodes with these labels, as in kubectl
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<String>,
}

/// For the commands that otherwise answer for the host that they run on.
#[derive(clap::Args)]
pub(super) struct Remote {
    /// Answer for this node from its KubeletReport, without root and from anywhere
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
    /// With --node, the credentials. Without it: KUBECONFIG, ~/.kube/config, or the pod's
    #[arg(long, value_name = "FILE", requires = "node")]
    kubeconfig: Option<PathBuf>,
}

impl Remote {
    /// `None` without `--node`.
    pub(super) async fn read(&self) -> anyhow::Result<Option<(OwnNode, NodeReport)>> {
        let Some(name) = &self.node else { return Ok(None) };
        let credentials = Credentials { kubeconfig: self.kubeconfig.clone() };
        let believed = |Member { node, report, .. }| match report {
            Ok(report) => Ok((node, report)),
            Err(doubt) => Err(anyhow::anyhow!("{name} is unknown: {doubt}")),
        };
        Cluster::named(&credentials, &[name]).await?.pop().map(believed).transpose()
    }
}

/// Such as `2,000 nodes`.
pub(super) fn count_nodes(count: usize) -> String {
    format!("{} {}", thousands(count), if count == 1 { "node" } else { "nodes" })
}

pub(super) fn thousands(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", thousands(count / 1000), count % 1000),
    }
}

/// The nodes that an answer leaves out, by their reason. Empty without any.
pub(super) fn unknown_text(unknown: &[Unknown]) -> String {
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    unknown.iter().for_each(|it| by_reason.entry(&it.reason).or_default().push(&it.node));
    let group = |(reason, nodes): (&str, Vec<&str>)| {
        let names = inert(&some_of(&nodes, MOST_NAMED));
        format!("\n{NOTICE}unknown{NOTICE:#}, {}: {names}\n  {}\n", count_nodes(nodes.len()), inert(reason))
    };
    by_reason.into_iter().map(group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_counts_have_commas() {
        assert_eq!([0, 1, 999, 2000, 1_000_042].map(thousands), ["0", "1", "999", "2,000", "1,000,042"]);
    }
}
