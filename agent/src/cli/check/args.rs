//! What `check` is asked, and what its options say of the node.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agent_api::text::inert;
use agent_config::kubelet::fields::FIELDS;
use agent_config::kubelet::flags;
use agent_config::kubelet::inputs::OUR_DROP_IN;
use agent_config::kubelet::problem::{Problem, ProblemCode};
use agent_config::kubelet::sizing::Size;
use agent_config::kubelet::validate::closest;
use agent_config::kubelet::version::Version;
use agent_config::machine_config::desired::Desired;
use agent_config::machine_config::file::{self, manifest};
use agent_config::openshift;
use agent_config::openshift::policy::{self, GatedFile};
use agent_config::plan::Assumed;
use serde_json::Value;

use crate::cli::input;
use crate::cli::objects::Excluded;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A MachineConfig, KubeletConfig or KubeletConfiguration, as YAML or JSON; `-` is standard input. Several files,
    /// or a directory, are judged as pools would render them
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) excluded: Excluded,
    /// Judge even a single config as its pools would render it
    #[arg(long)]
    pub pools: bool,
    /// Also show what changes from this config, and the disruption
    #[arg(long, value_name = "OLD")]
    pub against: Option<PathBuf>,
    /// FILE is a partial KubeletConfiguration, to go on top of the node's own
    #[arg(long)]
    pub merge: bool,
    /// Judge fields and feature gates for this kubelet, such as 1.34
    #[arg(long, value_name = "VERSION")]
    pub kubelet_version: Option<Version>,
    /// The kubelet's command line, such as "--max-pods=29 --v=2"
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub kubelet_flags: Option<String>,
    /// A drop-in that the node has already; may be repeated
    #[arg(long, value_name = "FILE")]
    pub drop_in: Vec<PathBuf>,
    /// Resolve percentages and expressions for a node of these CPUs and this memory, such as 8x32Gi; may be repeated
    #[arg(long, value_name = "SIZE")]
    pub size: Vec<Size>,
    /// Whose controller merges FILE into OLD [default: OpenShift's, if OLD is its config]
    #[arg(long, value_name = "WHOSE", requires_if("openshift", "against"))]
    pub(super) controller: Option<Controller>,
    /// OpenShift's NodeDisruptionPolicy, from `oc get machineconfiguration cluster -o yaml` [default: kubelet.conf alone]
    #[arg(long, value_name = "FILE", requires = "against")]
    pub node_disruption_policy: Option<PathBuf>,
    /// Let a protected change of this field pass; may be repeated
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// Exit 3 for a warning too
    #[arg(long)]
    pub strict: bool,
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value = "text", value_name = "FORMAT")]
    pub(super) format: CheckFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Controller {
    KubeletAgent,
    Openshift,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum CheckFormat {
    Text,
    Json,
    Github,
}

impl Args {
    pub(super) fn old(&self) -> Result<Option<Desired>, Problem> {
        self.against.as_deref().map(read_old).transpose().map_err(in_the_old_config)
    }

    pub(super) fn is_merged_by_openshift(&self, old: &Desired) -> bool {
        self.controller.map_or_else(|| openshift::is_its_config(old), |it| it == Controller::Openshift)
    }

    pub(super) fn unknown_version(&self) -> Option<Problem> {
        Some(Problem::warning(ProblemCode::UnknownVersion, self.kubelet_version?.missing_facts()?))
    }

    pub(super) fn assumed(&self) -> Result<Assumed, Problem> {
        let mut assumed = Assumed { allowed: self.allow.clone(), version: self.kubelet_version, ..Assumed::default() };
        assumed.flags = self.kubelet_flags.as_deref().map(read_flags).transpose()?.unwrap_or_default();
        assumed.gated = self.node_disruption_policy.as_deref().map(read_policy).transpose()?;
        for path in &self.drop_in {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if !name.ends_with(".conf") || name == OUR_DROP_IN || assumed.drop_ins.contains_key(&name) {
                let rule = format!("a drop-in needs a name of its own that ends in .conf, and {OUR_DROP_IN} is FILE's");
                return Err(Problem::error(
                    ProblemCode::InvalidArgument,
                    format!("--drop-in {}: {rule}", inert(&path.to_string_lossy())),
                ));
            }
            assumed.drop_ins.insert(name, input::read(path)?.into());
        }
        Ok(assumed)
    }
}

pub(super) fn in_the_old_config(problem: impl std::fmt::Display) -> Problem {
    Problem::error(ProblemCode::InvalidArgument, format!("the old config: {problem}"))
}

/// `--merge` is about FILE, so it is no remedy here.
fn read_old(path: &Path) -> Result<Desired, Problem> {
    let bytes = input::read(path)?;
    file::read(&bytes, false).map_err(|problem| match file::read(&bytes, true) {
        Ok(_) => Problem::error(
            ProblemCode::InvalidArgument,
            "it holds only some fields; give the node's whole file, or a KubeletConfig",
        ),
        Err(_) => problem,
    })
}

/// A file from Git has only the `spec`.
fn read_policy(path: &Path) -> Result<BTreeSet<GatedFile>, Problem> {
    let in_it = |what: &dyn std::fmt::Display| {
        Problem::error(ProblemCode::InvalidArgument, format!("--node-disruption-policy: {what}"))
    };
    let bytes = input::read(path).map_err(|problem| in_it(&problem))?;
    let object = manifest::find_one(&bytes, "MachineConfiguration").map_err(|problem| in_it(&problem))?;
    let object = object.ok_or_else(|| {
        in_it(&"it has no MachineConfiguration; save one with `oc get machineconfiguration cluster -o yaml`")
    })?;
    Ok(policy::find_gated(match &object["status"] {
        Value::Null => policy::entries_asked(&object["spec"]),
        status => policy::entries_in_effect(status),
    }))
}

/// Also as they stand in an environment file: `KUBELET_EXTRA_ARGS="--max-pods=29"`.
fn read_flags(line: &str) -> Result<Vec<String>, Problem> {
    let line = line.replace(['"', '\''], "");
    let line = line.split_once('=').filter(|(name, _)| !name.contains('-')).map_or(line.as_str(), |(_, flags)| flags);
    let words: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
    let refusal = |what: String| {
        Err(Problem::error(
            ProblemCode::InvalidArgument,
            format!("the kubelet would not take {what}; correct --kubelet-flags"),
        ))
    };
    if let Some(flag) = flags::parse(&words).iter().find(|flag| flag.value().is_none()) {
        return refusal(flag.shown());
    }
    let known = || FIELDS.iter().map(|field| field.flag).filter(|flag| flag.len() > 4);
    for name in
        words.iter().filter_map(|word| word.strip_prefix("--")?.split('=').next()).map(|it| it.replace('_', "-"))
    {
        if let Some(meant) =
            closest(&name, known()).filter(|meant| *meant != name && meant.len().abs_diff(name.len()) <= 1)
        {
            return refusal(format!("--{} (did you mean --{meant}?)", inert(&name)));
        }
    }
    Ok(words)
}
