//! `check`: validation and the plan, with no node and no privileges.

use std::path::{Path, PathBuf};

use super::output::{self, Exit, Output};
use super::{input, plan_view};
use crate::contract::digest::Digest;
use crate::kubelet::problem::Problem;
use crate::kubelet::version::Version;
use crate::machine_config::desired::Desired;
use crate::machine_config::file;
use crate::plan::{self, Disruption, Plan};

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
    /// Let a protected change of this field pass; may be repeated
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    allow: Vec<String>,
    #[command(flatten)]
    output: Output,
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
    let (desired, origin) = match file::read_with_origin(&bytes, args.merge) {
        Ok(read) => read,
        Err(problem) => return Plan::unreadable(Digest::of([bytes.as_slice()]), problem),
    };
    let old = match args.against.as_deref().map(|path| file::read(&input::read(path)?, false)).transpose() {
        Ok(old) => old,
        Err(problem) => {
            return Plan::unreadable(desired.hash(), Problem::error("", format!("the old config: {problem}")));
        }
    };
    let mut plan = plan::plan_offline(&desired, old.as_ref(), &args.allow, args.kubelet_version);
    origin.locate(&mut plan.problems);
    plan.problems.extend(beyond_the_kubelet(&desired, old.as_ref()));
    if let Some(version) = args.kubelet_version.filter(|it| !(Version::OLDEST..=Version::NEWEST).contains(it)) {
        let message = format!(
            "the checks cover Kubernetes {} to {}, and may be wrong for {version}",
            Version::OLDEST,
            Version::NEWEST
        );
        plan.problems.push(Problem::warning("", message));
    }
    plan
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
