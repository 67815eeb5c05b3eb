//! `controller`: renders pools and rolls them out.

use std::net::{AddrParseError, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use agent_client::fleet::checks::connect_to_prometheus;
use agent_controller::{self as controller, Options, ProbeImage};
use agent_node::host::signals;
use anyhow::Context as _;
use http::Uri;
use tokio::net::TcpListener;

use crate::cli::credentials::Credentials;
use crate::cli::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    credentials: Credentials,
    /// Also report on a ClusterOperator named kubelet-agent (OpenShift)
    #[arg(long)]
    cluster_operator: bool,
    /// Serve /metrics, /healthz and /readyz on IP:PORT, or with :PORT on every address
    #[arg(long, value_name = "ADDRESS", value_parser = addresses)]
    listen: Option<Addresses>,
    /// The namespace of the Lease. Every controller of a cluster must use the same
    #[arg(long, default_value = "kube-system", value_name = "NAMESPACE", value_parser = crate::cli::manifests::namespace)]
    lease_namespace: String,
    /// How long a standby waits for a silent leader
    #[arg(long, default_value_t = 15, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(3..=3600))]
    lease_duration: u64,
    /// The image of the probe pods. Without it, that of the controller's own pod
    #[arg(long, value_name = "IMAGE")]
    probe_image: Option<String>,
    /// Run no probe pods
    #[arg(long, conflicts_with = "probe_image")]
    no_probe: bool,
    /// The Prometheus that answers the checks of RolloutPolicies, such as http://prometheus.monitoring:9090
    #[arg(long, value_name = "URL")]
    prometheus_url: Option<Uri>,
    /// The certificates that an https --prometheus-url is trusted by
    #[arg(long, value_name = "FILE", requires = "prometheus_url")]
    prometheus_ca_file: Option<PathBuf>,
    /// A bearer token for --prometheus-url
    #[arg(long, value_name = "FILE", requires = "prometheus_url")]
    prometheus_token_file: Option<PathBuf>,
}

/// The first that can be bound is used.
#[derive(Clone)]
struct Addresses(Vec<SocketAddr>);

fn addresses(text: &str) -> Result<Addresses, AddrParseError> {
    Ok(Addresses(match text.strip_prefix(':').and_then(|port| port.parse::<u16>().ok()) {
        // The IPv6 socket takes IPv4 as well, where there is IPv6 at all.
        Some(port) => vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()],
        None => vec![text.parse()?],
    }))
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    let client = args.credentials.connect().await?;
    let listener = match &args.listen {
        Some(Addresses(addresses)) => Some(TcpListener::bind(&addresses[..]).await.context("cannot use --listen")?),
        None => None,
    };
    let probe_image = match args.probe_image {
        _ if args.no_probe => ProbeImage::Off,
        Some(image) => ProbeImage::Named(image),
        None if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
            let host = nix::unistd::gethostname().context("cannot read the pod's name")?;
            ProbeImage::OfOwnPod(host.to_string_lossy().into_owned())
        }
        None => {
            log::info!("running no probe pods, since the controller is in no pod; --probe-image turns them on");
            ProbeImage::Off
        }
    };
    let (ca_file, token_file) = (args.prometheus_ca_file.as_deref(), args.prometheus_token_file.as_deref());
    let prometheus = match args.prometheus_url {
        Some(url) => Some(connect_to_prometheus(url, ca_file, token_file).await?),
        None => None,
    };
    let options = Options {
        probe_image,
        prometheus,
        lease_namespace: args.lease_namespace,
        lease_duration: Duration::from_secs(args.lease_duration),
        cluster_operator: args.cluster_operator,
        listener,
    };
    controller::run(client, options, signals::stop()?).await?;
    Ok(Exit::Done)
}
