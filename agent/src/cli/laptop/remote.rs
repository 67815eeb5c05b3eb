//! `--node`.

use std::path::PathBuf;

use agent_api::annotations::{REASON, STATE};
use agent_api::node::OwnNode;
use agent_fleet::member::Member;
use agent_fleet::report::NodeReport;

use super::load::FleetReader;
use crate::cli::credentials::Credentials;

/// For the commands that otherwise answer for the host that they run on.
#[derive(clap::Args)]
pub(crate) struct Remote {
    /// Answer for this node from its KubeletReport, without root and from anywhere
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
    /// With --node, the credentials. Without it: KUBECONFIG, ~/.kube/config, or the pod's
    #[arg(long, value_name = "FILE", requires = "node")]
    kubeconfig: Option<PathBuf>,
    /// With --node, a context of the kubeconfig, instead of its current one
    #[arg(long, value_name = "NAME", requires = "node")]
    context: Option<String>,
}

impl Remote {
    /// `None` without `--node`.
    pub(crate) async fn read(&self) -> anyhow::Result<Option<(OwnNode, NodeReport)>> {
        self.find().await?.map(|(_, member)| believe(member)).transpose()
    }

    /// The same, with the connection, and before the report is judged.
    pub(crate) async fn find(&self) -> anyhow::Result<Option<(FleetReader, Member)>> {
        let Some(name) = &self.node else { return Ok(None) };
        let credentials = Credentials { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() };
        let cluster = FleetReader::connect(&credentials).await?;
        let member = cluster.named(&[name]).await?.pop();
        Ok(member.map(|member| (cluster, member)))
    }
}

pub(crate) fn believe(Member { node, report, .. }: Member) -> anyhow::Result<(OwnNode, NodeReport)> {
    match report {
        Ok(report) => Ok((node, report)),
        Err(unknown_reason) => {
            let [state, reason] = [STATE, REASON].map(|key| node.annotation(key).unwrap_or_default());
            let says = if state.is_empty() { String::new() } else { format!(". Its Node says: {state}. {reason}") };
            anyhow::bail!("{} is unknown: {unknown_reason}{}", node.place.name, says.trim_end())
        }
    }
}
