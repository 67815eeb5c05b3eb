//! `manifests`: what a cluster needs, for `kubectl apply -f -`.

mod settings;

use std::path::PathBuf;

use agent_api::crd::{definition, kubelet_report};
use agent_api::names::is_dns_label;
use agent_api::probe;
use agent_client::fleet::api;
use agent_client::kubeconfig::NoCluster;
use agent_config::machine_config::kubelet_config::schema;
use anyhow::{Context as _, anyhow};
use kube::api::GetParams;
use kube::core::Request;
use serde::de::IgnoredAny;

use super::credentials::Credentials;
use super::output::{self, Exit};

const DEFAULT_IMAGE: &str = concat!("localhost/kubelet-agent:", env!("CARGO_PKG_VERSION"));
const DEFAULT_NAMESPACE: &str = "kubelet-agent";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Also print the CRDs of OpenShift's API. It is refused if the current cluster is OpenShift, which has its own, or cannot be asked
    #[arg(long)]
    crds: bool,
    /// With --crds, do not look at the current cluster, since the output is for another
    #[arg(long, requires = "crds")]
    offline: bool,
    /// With --crds, do not have the controller create the pool "worker" (every node but the control plane)
    #[arg(long, requires = "crds")]
    no_default_pool: bool,
    /// The image of the workloads
    #[arg(long, default_value = DEFAULT_IMAGE, value_parser = image)]
    image: String,
    /// The namespace of the workloads. Any but the default must exist, and allow privileged pods
    #[arg(short, long, default_value = DEFAULT_NAMESPACE, value_parser = namespace)]
    namespace: String,
    /// Leave out the Namespace kubelet-agent, where you keep it yourself
    #[arg(long)]
    no_namespace: bool,
    /// Leave out the controller and its RBAC
    #[arg(long)]
    no_controller: bool,
    /// Leave out the agents' DaemonSet, where they are installed as a package
    #[arg(long)]
    no_daemonset: bool,
    /// Do not let nodes read /configz. Agents then report changed fields as unverified
    #[arg(long)]
    no_configz: bool,
    /// Let every node read every kubelet's /configz, with any staticPodURLHeader. Without it, only our controller opens
    /// /configz, for the kubelets that have no secret
    #[arg(long, conflicts_with = "no_configz")]
    open_configz: bool,
    /// The agents' settings, as TOML. They go into the DaemonSet, and a host's own files override them
    #[arg(long, value_name = "FILE", conflicts_with_all = ["no_daemonset", "uninstall"])]
    settings: Option<PathBuf>,
    /// Have the controller report on a ClusterOperator (OpenShift)
    #[arg(long, conflicts_with = "no_controller")]
    cluster_operator: bool,
    /// Have the controller run no probe pods, and leave out their namespace and RBAC
    #[arg(long, conflicts_with = "no_controller")]
    no_probe: bool,
    /// The Prometheus that answers the checks of RolloutPolicies
    #[arg(long, value_name = "URL", conflicts_with = "no_controller")]
    prometheus_url: Option<http::Uri>,
    /// Print only a DaemonSet that replaces the agents' and runs `uninstall` on every node
    #[arg(long, conflicts_with_all = ["crds", "no_daemonset"])]
    uninstall: bool,
    /// Print the objects for `kubectl delete -f -`. It leaves out the Namespaces, and the CRDs that hold objects of yours
    #[arg(long, conflicts_with_all = ["crds", "uninstall"])]
    to_delete: bool,
    #[command(flatten)]
    credentials: Credentials,
}

impl Args {
    fn prints_namespace(&self) -> bool {
        let workloads = !(self.no_controller && self.no_daemonset);
        // Any other is the user's, and `kubectl apply` would relabel it.
        workloads && self.namespace == DEFAULT_NAMESPACE && !self.no_namespace && !self.to_delete
    }
}

pub(super) async fn run(mut args: Args) -> anyhow::Result<Exit> {
    if args.crds && !args.offline && is_openshift(&args.credentials).await.map_err(cannot_tell)? {
        output::complain(
            "the current cluster is OpenShift, and --crds would replace its own CRDs. Use --no-controller instead; or \
             add --offline if this output is for another cluster",
        );
        return Ok(Exit::Refused);
    }
    // The controller may create pods in the probe's namespace, which must therefore admit no privileged one.
    if args.namespace == probe::NAMESPACE && !(args.no_probe || args.no_controller || args.uninstall) {
        args.no_probe = true;
        output::tell(&format!(
            "warning: the controller will run no probe, since that needs the namespace {} to itself. Choose another",
            probe::NAMESPACE
        ));
    }
    output::print(&stream(&args)?)?;
    Ok(Exit::Done)
}

/// False where there is no current cluster. Any user may ask for an API group.
async fn is_openshift(credentials: &Credentials) -> anyhow::Result<bool> {
    let client = match credentials.connect().await {
        Err(error) if error.is::<NoCluster>() => return Ok(false),
        client => client?,
    };
    let request = Request::new("/apis/operator.openshift.io").get("v1", &GetParams::default());
    match api::send::<IgnoredAny>(&client, request).await {
        Ok(_) => Ok(true),
        Err(error) if error.is_absent() => Ok(false),
        Err(error) => Err(error.into()),
    }
}

fn cannot_tell(error: anyhow::Error) -> anyhow::Error {
    anyhow!(
        "cannot tell whether the current cluster is OpenShift, whose own CRDs --crds would replace: {error:#}. Try \
         again; or add --offline if this output is for a cluster that is not OpenShift"
    )
}

fn stream(args: &Args) -> anyhow::Result<String> {
    if args.uninstall {
        return Ok(fill(concat!(include_str!("daemonset.yaml"), include_str!("uninstall-containers.yaml")), args, ""));
    }
    let runs_probes = !args.no_controller && !args.no_probe;
    let templates = [
        (args.prints_namespace(), include_str!("namespace.yaml")),
        (true, include_str!("agent-rbac.yaml")),
        (true, include_str!("reports.yaml")),
        (!args.no_configz, include_str!("configz-rbac.yaml")),
        (args.open_configz, include_str!("open-configz-rbac.yaml")),
        (args.cluster_operator, include_str!("cluster-operator-rbac.yaml")),
        (runs_probes && !args.to_delete, include_str!("probe-namespace.yaml")),
        (runs_probes, include_str!("probe.yaml")),
        (!args.no_controller, include_str!("overrides.yaml")),
        (!args.no_controller, include_str!("controller.yaml")),
        (!args.no_daemonset, concat!(include_str!("daemonset.yaml"), include_str!("agent-containers.yaml"))),
    ];
    let mut documents = Vec::new();
    let mut crds = Vec::new();
    if args.crds {
        crds.extend(definition::all(!args.no_default_pool, schema::of_overlay()));
    }
    crds.push(kubelet_report::definition());
    if args.crds || !args.no_controller && !args.to_delete {
        crds.extend([definition::rollout_policies(), definition::pool_rollouts(), definition::kubelet_overrides()]);
    }
    for crd in &crds {
        documents.push(serde_saphyr::to_string(crd).context("cannot print a CRD")?);
    }
    let settings = settings::container_lines(args.settings.as_deref())?;
    documents
        .extend(templates.iter().filter(|(wanted, _)| *wanted).map(|(_, template)| fill(template, args, &settings)));
    Ok(documents.join("---\n"))
}

fn fill(template: &str, args: &Args, settings: &str) -> String {
    let flags = [(args.cluster_operator, ", --cluster-operator"), (args.no_probe, ", --no-probe")];
    let mut controller_args: String = flags.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag)).collect();
    if let Some(url) = &args.prometheus_url {
        controller_args += &format!(", {}", serde_json::json!(format!("--prometheus-url={url}")));
    }
    let never_deleted: String = definition::NEVER_DELETED.map(|(key, value)| format!("    {key}: {value}\n")).concat();
    template
        .replace("${NEVER_DELETED}\n", &never_deleted)
        .replace("${CONTAINER}\n", include_str!("container.yaml"))
        .replace("${POD_SECURITY}", if args.no_daemonset { "restricted" } else { "privileged" })
        .replace("${NAMESPACE}", &args.namespace)
        .replace("${IMAGE}", &args.image)
        .replace("${CONTROLLER_ARGS}", &controller_args)
        .replace("${SETTINGS}\n", settings)
}

fn image(text: &str) -> Result<String, &'static str> {
    let valid = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    valid.then(|| text.to_owned()).ok_or("an image looks like registry.example/kubelet-agent:1.0")
}

pub(super) fn namespace(text: &str) -> Result<String, &'static str> {
    if !is_dns_label(text) {
        return Err("a namespace is up to 63 lower-case letters, digits and inner hyphens");
    }
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::Value;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: Args,
    }

    fn parse(flags: &str) -> Result<Args, clap::Error> {
        Command::try_parse_from(["manifests"].into_iter().chain(flags.split_whitespace())).map(|command| command.args)
    }

    fn objects(flags: &str) -> Vec<Value> {
        let text = stream(&parse(flags).unwrap()).unwrap();
        assert!(!text.contains("${"), "a placeholder is left in {text}");
        text.split("\n---\n").map(|document| serde_saphyr::from_str(document).unwrap()).collect()
    }

    fn count(flags: &str, kind: &str) -> usize {
        objects(flags).iter().filter(|object| object["kind"] == kind).count()
    }

    #[test]
    fn openshifts_crds_are_printed_only_on_request_and_nothing_in_the_stream_needs_them() {
        let groups = objects("").into_iter().filter(|it| it["kind"] == "CustomResourceDefinition");
        assert!(groups.map(|crd| crd["spec"]["group"].clone()).all(|group| group == "kubelet-agent.io"));
        assert!(objects("").contains(&kubelet_report::definition()));
        assert_eq!(objects("--crds")[..3], definition::all(true, schema::of_overlay()));
        assert!(objects("--crds").iter().all(|object| object["apiVersion"] != agent_api::crd::API_VERSION));
    }

    #[test]
    fn agents_alone_may_only_read_machine_configs_and_budgets_and_write_reports() {
        let objects = objects("--no-controller --no-daemonset --no-configz");
        let is_bound = |role: &&Value| objects.iter().any(|it| it["roleRef"]["name"] == role["metadata"]["name"]);
        let roles = objects.iter().filter(|it| it["kind"] == "ClusterRole").filter(is_bound);
        assert_eq!(
            roles.map(|role| role["rules"].to_string()).collect::<Vec<_>>(),
            [
                r#"[{"apiGroups":["machineconfiguration.openshift.io"],"resources":["machineconfigs"],"verbs":["get","list","watch"]},{"apiGroups":["policy"],"resources":["poddisruptionbudgets"],"verbs":["list"]}]"#,
                r#"[{"apiGroups":["kubelet-agent.io"],"resources":["kubeletreports"],"verbs":["create","update","delete"]}]"#
            ]
        );
    }

    #[test]
    fn the_image_and_namespace_reach_the_deployment() {
        let objects = objects("--image example.com/a@sha256:00 --namespace 123 --cluster-operator");
        let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(deployment["metadata"]["namespace"], "123");
        assert_eq!(container["image"], "example.com/a@sha256:00");
        assert_eq!(container["args"][2], "--cluster-operator");
    }

    #[test]
    fn only_our_own_namespace_is_printed() {
        for (flags, printed) in [("", 1), ("--no-namespace", 0), ("-n kube-system", 0), ("-n monitoring", 0)] {
            assert_eq!(count(&format!("--no-probe {flags}"), "Namespace"), printed, "{flags}");
        }
    }

    #[test]
    fn nothing_that_holds_a_users_objects_is_to_be_deleted_or_pruned() {
        let holds_users_objects = |it: &Value| {
            it["kind"] == "Namespace" || it["kind"] == "CustomResourceDefinition" && *it != kubelet_report::definition()
        };
        let (kept, deleted): (Vec<_>, Vec<_>) = objects("--crds").into_iter().partition(holds_users_objects);
        assert_eq!((objects("--to-delete"), kept.len()), (deleted, 8));
        for (key, value) in definition::NEVER_DELETED {
            assert!(kept.iter().all(|it| it["metadata"]["annotations"][key] == value), "{key}");
        }
    }

    #[test]
    fn values_that_would_break_the_yaml_are_refused() {
        assert!(parse("--image a\"b").is_err() && parse("--namespace Ab").is_err());
    }
}
