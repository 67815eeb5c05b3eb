//! The plan for a node whose config OpenShift's own controller renders.

use serde_json::{Value, json};

use super::disruption::Disruption;
use super::outcome::Plan;
use super::planner::{Assumed, plan_offline};
use crate::contract::text::some_of;
use crate::kubelet::document;
use crate::kubelet::problem::Problem;
use crate::kubelet::validate::shape::with_header;
use crate::machine_config::desired::Desired;
use crate::machine_config::openshift::{self, Merge};

/// Those of its unit's flags that beat a field.
const FLAGS: [&str; 3] = [
    "--container-runtime-endpoint=/var/run/crio/crio.sock",
    "--volume-plugin-dir=/etc/kubernetes/kubelet-plugins/volume/exec",
    "--v=2",
];
const SIZING_DROP_IN: &str = "20-auto-sizing.conf";

/// `spec` is the KubeletConfig's, if that is what `desired` came from. Any other overlay stands for its `kubeletConfig`.
pub(crate) fn plan_as_openshift(desired: &Desired, spec: Option<&Value>, old: &Desired, assumed: &Assumed) -> Plan {
    let read = |content: &crate::kubelet::content::Content| Some(document::parse(content.bytes()).ok()?.value);
    let base = old.complete.as_ref().and_then(read).unwrap_or_default();
    let mut assumed = assumed.clone();
    assumed.flags.splice(..0, FLAGS.map(str::to_owned));
    let sizes_at_boot = !base.contains_key("systemReserved") && !assumed.drop_ins.contains_key(SIZING_DROP_IN);
    if sizes_at_boot {
        let reserved = [("systemReserved".to_owned(), json!(openshift::fixed_reservations()))].into_iter().collect();
        assumed.drop_ins.insert(SIZING_DROP_IN.to_owned(), document::to_yaml(&with_header(reserved)));
    }

    let mut rendered = desired.clone();
    let mut merge = Merge::default();
    if let Some(overlay) = rendered.overlays.values_mut().next().filter(|_| desired.name.is_none())
        && let Ok(asked) = document::parse(overlay.bytes())
    {
        merge = openshift::merge(&base, asked.value, spec.unwrap_or(&Value::Null));
        merge.problems.extend(asked.duplicates);
        *overlay = document::to_yaml(&merge.patch);
    }
    if desired.name.is_some() && old.name.is_some() {
        merge.reboots_for.extend(desired.ignored_changes(&old.ignored_sections()));
    }

    let mut plan = plan_offline(&rendered, Some(old), &assumed);
    plan.hash = desired.hash();
    if sizes_at_boot && plan.changes.iter().any(|change| change.field.starts_with("systemReserved")) {
        plan.notes.push(
            "OpenShift sets systemReserved at boot; its fixed defaults stand in for the node's present values".into(),
        );
    }
    match plan.disruption {
        Disruption::Refused | Disruption::Reboot => {}
        _ if !merge.reboots_for.is_empty() => {
            plan.disruption = Disruption::Reboot;
            plan.cause =
                Some(format!("{}, which OpenShift keeps outside kubelet.conf", some_of(&merge.reboots_for, 4)));
            plan.notes.retain(|note| note.starts_with("OpenShift"));
        }
        Disruption::Restart | Disruption::Drain => {
            plan.notes.push("without the node disruption policy for our gate, OpenShift reboots for this too".into());
        }
        Disruption::None => {}
    }
    merge.problems.into_iter().for_each(|problem: Problem| plan.add(problem));
    plan
}
