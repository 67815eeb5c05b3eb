//! `get`: the fleet's nodes, grouped by the value that they run with and by what set it.

use agent_api::text::{shorten, some_of};
use agent_config::kubelet::field_name;
use agent_config::kubelet::value::{quote, show};
use agent_fleet::spread::{self, Drift, FieldSpread};
use anstyle::Style;

use super::laptop::{self, EvidenceAge, FleetReader, NodeSelection, some_names};
use super::output::{self, Exit, Output};

/// A field such as providerID has as many values as there are nodes.
const MOST_ROWS: usize = 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Fields such as maxPods or evictionHard.memory.available, or sections. Without any, those on which the nodes disagree
    #[arg(value_name = "FIELD")]
    fields: Vec<String>,
    #[command(flatten)]
    scope: NodeSelection,
    #[command(flatten)]
    age: EvidenceAge,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    if let Some(complaint) =
        args.fields.iter().find_map(|asked| field_name::flaw(asked).or_else(|| field_name::flaw_of_entry(asked)))
    {
        output::complain(&complaint);
        return Ok(Exit::Usage);
    }
    let members = FleetReader::fleet(&args.scope).await?;
    if args.fields.is_empty() {
        let drift = spread::find_drift(&members);
        args.output.show(&drift, || describe_drift(&drift, members.len() - drift.unknown.len()))?;
    } else {
        let spread = spread::across(&args.fields, &members);
        args.output.show(&spread, || tables(&spread.fields) + &laptop::unknown_text(&spread.unknown))?;
    }
    args.age.tell(&members);
    Ok(Exit::Done)
}

fn describe_drift(drift: &Drift, known: usize) -> String {
    let mut paragraphs = vec![tables(&drift.fields)];
    if !drift.from_flags.is_empty() {
        let row = |it: &FieldSpread| {
            let nodes: Vec<_> = it.values.iter().flat_map(|group| &group.nodes).collect();
            let flags: Vec<_> = it.values.iter().map(|group| shorten(&group.source, 60)).collect();
            vec![
                format!("  {}", quote(&it.field)),
                laptop::thousands(nodes.len()),
                some_of(&flags, 1),
                some_names(&nodes),
            ]
        };
        let heading = ["  FIELD", "NODES", "FLAG", "NAMES"].map(String::from).to_vec();
        let rows: Vec<_> = [heading].into_iter().chain(drift.from_flags.iter().map(row)).collect();
        paragraphs.push(format!(
            "Flags set these. They could be in the file, and until then no KubeletConfig changes them:\n{}",
            output::table(&rows)
        ));
    }
    let own = match drift.of_one_machine.as_slice() {
        [] => String::new(),
        fields => format!(", besides each machine's own {}", fields.join(", ")),
    };
    let nodes = laptop::count_nodes(known);
    paragraphs.push(match drift.fields.len() {
        _ if known == 0 => "No node's values are known\n".to_owned(),
        0 => format!("No field differs among {nodes}{own}\n"),
        1 => format!("1 field differs among {nodes}{own}\n"),
        count => format!("{count} fields differ among {nodes}{own}\n"),
    });
    paragraphs.retain(|text| !text.is_empty());
    paragraphs.join("\n") + &laptop::unknown_text(&drift.unknown)
}

fn tables(fields: &[FieldSpread]) -> String {
    let bold = Style::new().bold();
    let of_field = |it: &FieldSpread| {
        let row = |group: &spread::ValueGroup| {
            let value = shorten(&show(&it.field, group.value.as_ref()), 60);
            let count = laptop::thousands(group.nodes.len());
            vec![format!("  {value}"), count, group.source.clone(), some_names(&group.nodes)]
        };
        let heading = ["  VALUE", "NODES", "SET BY", "NAMES"].map(String::from).to_vec();
        let rows: Vec<_> = [heading].into_iter().chain(it.values.iter().take(MOST_ROWS).map(row)).collect();
        let more = match it.values.len().saturating_sub(MOST_ROWS) {
            0 => String::new(),
            more => format!("  and {} more values, which -o json lists\n", laptop::thousands(more)),
        };
        format!("{bold}{}{bold:#}\n{}{more}", quote(&it.field), output::table(&rows))
    };
    let known: Vec<_> = fields.iter().filter(|it| !it.values.is_empty()).map(of_field).collect();
    known.join("\n")
}
