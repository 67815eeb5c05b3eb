//! `pause` and `resume`.

use agent_api::report::rfc3339;
use agent_api::text::{inert, some_of};
use agent_config::plan::Disruption;
use agent_node::apply::commands::Resumption;
use agent_node::apply::{LocalNode, Overrides, commands};
use agent_node::state::pause;
use serde_json::json;

use super::root::require_root;
use super::terminal::Terminal;
use crate::cli::output::{Exit, Output};
use crate::cli::plan_view;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    output: Output,
}

pub(super) async fn pause(args: Args) -> anyhow::Result<Exit> {
    require_root("pause")?;
    commands::pause(&mut LocalNode::new(Overrides::default()), &Terminal::default()).await?;
    let text = || "Paused: the daemon changes nothing on this node until `kubelet-agent resume`.\n".to_owned();
    args.output.show(&json!({"paused": pause::since().map(rfc3339)}), text)?;
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub(crate) struct ResumeArgs {
    /// Resume even if the desired config then evicts or ends pods, or if the API cannot say whether it does
    #[arg(long)]
    disrupt_pods: bool,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn resume(args: ResumeArgs) -> anyhow::Result<Exit> {
    require_root("resume")?;
    let (plan, objection) = match commands::plan_resumption(&mut LocalNode::new(Overrides::default())).await? {
        Resumption::Nothing => (None, None),
        Resumption::Unknown(why) => {
            (None, Some(format!("it is unknown what the desired config would do to pods: {why}")))
        }
        Resumption::Planned(plan) => {
            let disrupts = plan.disruption != Disruption::Refused && !plan.pods_at_risk.is_empty();
            let objection = format!("the desired config would disrupt {}", some_of(&plan.pods_at_risk, 4));
            (Some(plan), disrupts.then_some(objection))
        }
    };
    let shown_plan = plan.as_deref().map(|plan| plan_view::render(plan) + "\n").unwrap_or_default();
    if let (Some(objection), false) = (objection, args.disrupt_pods) {
        let reason = format!("{}. To go ahead, pass --disrupt-pods", inert(&objection));
        let answer = json!({"paused": pause::since().map(rfc3339), "forgiven": [], "plan": plan, "reason": reason});
        args.output.show(&answer, || format!("{shown_plan}Not resumed: {reason}.\n"))?;
        return Ok(Exit::Refused);
    }
    let forgotten = commands::resume(&mut LocalNode::new(Overrides::default()), &Terminal::default()).await?;
    args.output.show(&json!({"paused": null, "forgiven": forgotten, "plan": plan}), || {
        let again: String =
            forgotten.iter().map(|hash| format!("{} had failed, and may be tried again.\n", hash.short())).collect();
        format!("{shown_plan}Resumed: the daemon follows the desired config.\n{again}")
    })?;
    Ok(Exit::Done)
}
