//! `check`: validation and the plan, with no node and no privileges.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::output::{self, Exit, Output};
use super::{input, plan_view};
use crate::contract::digest::Digest;
use crate::contract::text::inert;
use crate::kubelet::fields::FIELDS;
use crate::kubelet::flags;
use crate::kubelet::inputs::OUR_DROP_IN;
use crate::kubelet::problem::Problem;
use crate::kubelet::validate::closest;
use crate::kubelet::version::Version;
use crate::machine_config::desired::Desired;
use crate::machine_config::kubelet_config::AUTO_SIZING;
use crate::machine_config::{file, openshift};
use crate::plan::{self, Assumed, Disruption, Plan};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A MachineConfig, KubeletConfig or KubeletConfiguration, as YAML or JSON; `-` is standard input
    file: PathBuf,
    /// Also show what changes from this config, and the disruption
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
    /// FILE is a partial KubeletConfiguration, to go on top of the node's own
    #[arg(long)]
    merge: bool,
    /// Judge fields and feature gates for this kubelet, such as 1.34
    #[arg(long, value_name = "VERSION")]
    kubelet_version: Option<Version>,
    /// The kubelet's command line, such as "--max-pods=29 --v=2"
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    kubelet_flags: Option<String>,
    /// A drop-in that the node has already; may be repeated
    #[arg(long, value_name = "FILE")]
    drop_in: Vec<PathBuf>,
    /// Whose controller merges FILE into OLD [default: OpenShift's, if OLD is its config]
    #[arg(long, value_name = "WHOSE", requires = "against")]
    controller: Option<Controller>,
    /// Let a protected change of this field pass; may be repeated
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    allow: Vec<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Controller {
    KubeletAgent,
    Openshift,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    if args.file == Path::new("-") && args.against.as_ref() == Some(&args.file) {
        output::complain("only one of FILE and OLD can be standard input; name a file for the other");
        return Ok(Exit::Usage);
    }
    let plan = decide(&args);
    let render = if args.against.is_some() { plan_view::render } else { plan_view::render_problems };
    args.output.show(&plan, || render(&plan))?;
    Ok(if plan.disruption == Disruption::Refused { Exit::Refused } else { Exit::Done })
}

fn decide(args: &Args) -> Plan {
    let bytes = match input::read(&args.file) {
        Ok(bytes) => bytes,
        Err(problem) => return Plan::unreadable(Digest::of([]), problem),
    };
    let mut reading = match file::read_named(&args.file, &bytes, args.merge) {
        Ok(reading) => reading,
        Err(problem) => return Plan::unreadable(Digest::of([bytes.as_slice()]), problem),
    };
    let (old, assumed) = match surroundings(args) {
        Ok(read) => read,
        Err(problem) => return Plan::unreadable(reading.desired.hash(), problem),
    };
    let by_openshift = |old: &&Desired| {
        args.controller.map_or_else(|| openshift::is_its_config(old), |it| it == Controller::Openshift)
    };
    let mut plan = match old.as_ref().filter(by_openshift) {
        Some(old) => {
            let sizes_itself = reading.spec.as_ref().is_some_and(|spec| spec["autoSizingReserved"] == true);
            reading.problems.retain(|problem| !(sizes_itself && problem.field == AUTO_SIZING));
            plan::plan_as_openshift(&reading.desired, reading.spec.as_ref(), old, &assumed)
        }
        None => {
            let mut plan = plan::plan_offline(&reading.desired, old.as_ref(), &assumed);
            plan.problems.extend(beyond_the_kubelet(&reading.desired, old.as_ref()));
            if args.controller.is_none() {
                plan.problems.extend(not_for_openshift(reading.spec.as_ref()));
            }
            plan
        }
    };
    reading.locate(&mut plan.problems);
    reading.problems.into_iter().for_each(|problem| plan.add(problem));
    plan.problems.extend(plan.missing_facts.clone().map(|what| Problem::warning("", what)));
    plan
}

/// The old config, and the rest that is known of the node.
fn surroundings(args: &Args) -> Result<(Option<Desired>, Assumed), Problem> {
    let old = args.against.as_deref().map(read_old).transpose();
    let old = old.map_err(|problem| Problem::error("", format!("the old config: {problem}")))?;
    let mut assumed = Assumed { allowed: args.allow.clone(), version: args.kubelet_version, ..Assumed::default() };
    assumed.flags = args.kubelet_flags.as_deref().map(read_flags).transpose()?.unwrap_or_default();
    for path in &args.drop_in {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if !name.ends_with(".conf") || name == OUR_DROP_IN || assumed.drop_ins.contains_key(&name) {
            let rule = format!("a drop-in needs a name of its own that ends in .conf, and {OUR_DROP_IN} is FILE's");
            return Err(Problem::error("", format!("--drop-in {}: {rule}", inert(&path.to_string_lossy()))));
        }
        assumed.drop_ins.insert(name, input::read(path)?.into());
    }
    Ok((old, assumed))
}

/// `--merge` is about FILE, so it is no remedy here.
fn read_old(path: &Path) -> Result<Desired, Problem> {
    let bytes = input::read(path)?;
    file::read(&bytes, false).map_err(|problem| match file::read(&bytes, true) {
        Ok(_) => Problem::error("", "it holds only some fields; give the node's whole file, or a KubeletConfig"),
        Err(_) => problem,
    })
}

/// Also as they stand in an environment file: `KUBELET_EXTRA_ARGS="--max-pods=29"`.
fn read_flags(line: &str) -> Result<Vec<String>, Problem> {
    let line = line.replace(['"', '\''], "");
    let line = line.split_once('=').filter(|(name, _)| !name.contains('-')).map_or(line.as_str(), |(_, flags)| flags);
    let words: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
    let refusal =
        |what: String| Err(Problem::error("", format!("the kubelet would not take {what}; correct --kubelet-flags")));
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

fn not_for_openshift(spec: Option<&Value>) -> Vec<Problem> {
    let fields = spec.and_then(|spec| spec["kubeletConfig"].as_object()).map(openshift::forbidden).unwrap_or_default();
    let message = "our controller takes it, but OpenShift's refuses a KubeletConfig that sets it";
    fields.into_iter().map(|field| Problem::warning(field, message)).collect()
}

/// A warning about the parts of a MachineConfig that are never applied.
fn beyond_the_kubelet(desired: &Desired, old: Option<&Desired>) -> Option<Problem> {
    if let Some(old) = old.filter(|old| old.name.is_some() && desired.name.is_some()) {
        let changed = desired.ignored_changes(&old.ignored_sections());
        let message = format!(
            "content that is not the kubelet's changes too ({}); a node refuses that unless `accept_ignored_changes` is set",
            changed.join(", ")
        );
        return (!changed.is_empty()).then(|| Problem::warning("", message));
    }
    let nothing = desired.complete.is_none() && desired.overlays.is_empty();
    nothing.then(|| Problem::warning("", "it holds no kubelet configuration, so there is nothing to apply"))
}
