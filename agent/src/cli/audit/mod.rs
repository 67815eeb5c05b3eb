//! `audit`: the values that the fleet runs with, against a benchmark or the operator's own baseline.

mod evidence;
mod kubelet_config;
mod text;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agent_client::clock;
use agent_fleet::audit::control::Profile;
use agent_fleet::audit::fix;
use agent_fleet::audit::verdicts::{Audit, Grade};
use agent_fleet::audit::{baseline, benchmarks};
use agent_fleet::member::Member;

use super::laptop::{EvidenceAge, FleetReader, NodeSelection};
use super::output::{self, Exit};
use super::{input, objects};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 every control passes on every node; 1 one fails, or a node is unknown; \
                        2 usage, or a fault in the baseline.")]
pub(super) struct Args {
    /// cis, stig, or a file: your own controls, a KubeletConfig or a KubeletConfiguration
    #[arg(long, default_value = "cis", value_name = "PROFILE")]
    profile: PathBuf,
    #[command(flatten)]
    scope: NodeSelection,
    #[command(flatten)]
    age: EvidenceAge,
    /// How to print the result. kubeletconfig prints objects that fix what an overlay can
    #[arg(short = 'o', long = "output", value_enum, default_value = "text", value_name = "FORMAT")]
    format: AuditFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "lower")]
enum AuditFormat {
    Text,
    Json,
    Csv,
    KubeletConfig,
}

pub(super) async fn run(Args { profile, scope, age, format }: Args) -> anyhow::Result<Exit> {
    let profile = match read_profile(&profile) {
        Ok(profile) => profile,
        Err(complaint) => {
            output::complain(&complaint);
            return Ok(Exit::Usage);
        }
    };
    let cluster = FleetReader::connect(&scope.credentials).await?;
    let members = cluster.members(&scope).await?;
    let overrides = cluster.overrides(&members).await?;
    drop(cluster);
    let audit = Audit::run(&profile, &members);
    output::print(&match format {
        AuditFormat::Text => text::render(&audit, &overrides),
        AuditFormat::Json => evidence::json(&audit, &overrides, clock::now())?,
        AuditFormat::Csv => evidence::csv(&audit, clock::now())?,
        AuditFormat::KubeletConfig => remediation(&audit, scope).await?,
    })?;
    if matches!(format, AuditFormat::Csv | AuditFormat::KubeletConfig) {
        for it in &overrides {
            output::tell(&it.describe());
        }
    }
    age.tell(&members);
    Ok(if audit.grade() <= Grade::Pass { Exit::Done } else { Exit::Failed })
}

fn read_profile(given: &Path) -> Result<Profile, String> {
    if let Some(profile) = given.to_str().and_then(benchmarks::named) {
        return Ok(profile);
    }
    let bytes = input::read(given).map_err(|problem| format!("--profile takes cis, stig or a file: {problem}"))?;
    let file = objects::name(given);
    baseline::read(&file, &bytes).map_err(|problem| objects::InFile { file: Some(file), problem }.to_string())
}

async fn remediation(audit: &Audit<'_>, scope: NodeSelection) -> anyhow::Result<String> {
    let sources = FleetReader::connect(&scope.credentials).await?.sources().await?;
    let asked_for: BTreeSet<_> = audit.members.iter().map(Member::name).collect();
    let print = |pools: &Audit| {
        kubelet_config::render(&fix::remediate(pools, &sources, |node| asked_for.contains(node)), &audit.unknown())
    };
    if scope.selector.is_none() {
        return Ok(print(audit));
    }
    let whole_pools = FleetReader::fleet(&NodeSelection { selector: None, ..scope }).await?;
    Ok(print(&Audit::run(audit.profile, &whole_pools)))
}
