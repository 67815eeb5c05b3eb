//! Configs that start and heartbeat, and do harm. A rollback cannot revive a pod, so they are caught beforehand.

use serde_json::Value;

use crate::kubelet::duration::SECOND;
use crate::kubelet::effective::{Effective, default_eviction_hard, differs};
use crate::kubelet::fields;
use crate::kubelet::problem::Problem;
use crate::kubelet::quantity::Threshold;

/// The control plane's default `--node-monitor-grace-period`: 40 s until Kubernetes 1.31, then 50 s.
const GRACE_SECONDS: [i64; 2] = [40, 50];

/// The harm that `to` would do. With `from`, only what the change brings.
pub(crate) fn check(to: &Effective, from: Option<&Effective>) -> Vec<Problem> {
    let mut problems = all(to);
    if let Some(from) = from {
        let old = all(from);
        problems.retain(|problem| !old.contains(problem));
    }
    problems
}

fn all(config: &Effective) -> Vec<Problem> {
    let mut problems: Vec<_> = heartbeat(config).into_iter().chain(starved(config)).chain(thresholds(config)).collect();
    if config.is_on("serverTLSBootstrap") {
        let message = "kubectl logs and exec fail until the node's certificate request is approved, and Kubernetes \
                       itself approves none; make sure that something does";
        problems.push(Problem::warning("serverTLSBootstrap", message));
    }
    if config.is_on("authentication.anonymous.enabled") && config.text("authorization.mode") == "AlwaysAllow" {
        let message = "with anonymous requests, this lets anyone who reaches the node run commands in its pods";
        problems.push(Problem::warning("authorization.mode", message));
    }
    problems
}

/// The control plane takes either a renewed Lease or a status report as a sign of life.
fn heartbeat(config: &Effective) -> Option<Problem> {
    const FIELD: &str = "nodeLeaseDurationSeconds";
    let report = config.nanos("nodeStatusUpdateFrequency").max(config.nanos("nodeStatusReportFrequency")) / SECOND;
    let silence = (config.number(FIELD) / 4).min(report);
    let message = format!(
        "the node would be silent for {silence}s at a time, and the control plane marks it Unknown and evicts its pods \
         after 40 to 50s by default; keep it at 120 or less"
    );
    let [shorter, longer] = GRACE_SECONDS;
    (silence >= shorter)
        .then(|| if silence >= longer { Problem::error(FIELD, message) } else { Problem::warning(FIELD, message) })
}

fn starved(config: &Effective) -> impl Iterator<Item = Problem> {
    // The field, its value, the least that works at all, the least that is wise, and what goes wrong.
    let limits = [
        (
            "maxOpenFiles",
            config.number("maxOpenFiles"),
            256,
            4096,
            "the kubelet runs out of files and starts no pods",
            "4096",
        ),
        (
            "runtimeRequestTimeout",
            config.nanos("runtimeRequestTimeout"),
            SECOND,
            10 * SECOND,
            "new pods time out and stay Pending",
            "10s",
        ),
        ("podPidsLimit", config.number("podPidsLimit"), 8, 64, "new pods cannot start their processes", "64"),
    ];
    limits.into_iter().filter(|(_, value, _, wise, ..)| (1..*wise).contains(value)).map(
        |(field, value, least, _, harm, advice)| {
            let message = |how| format!("with {}, {how}{harm}; use at least {advice}", config.show(field));
            if value < least {
                Problem::error(field, message(""))
            } else {
                Problem::warning(field, message("under load "))
            }
        },
    )
}

fn thresholds(config: &Effective) -> impl Iterator<Item = Problem> {
    let entries = ["evictionHard", "evictionSoft"]
        .into_iter()
        .flat_map(|field| config.entries(field).map(move |entry| (field, entry)));
    entries.filter_map(|(field, (signal, threshold))| {
        let Threshold::Percent(percent) = Threshold::parse(threshold.as_str()?)? else { return None };
        let path = fields::join(field, signal);
        let message = format!(
            "evicts pods as soon as less than {percent}% is free; the threshold is what must stay free, not what may be used"
        );
        (percent >= 50.0).then(|| if percent >= 90.0 { Problem::error(path, message) } else { Problem::warning(path, message) })
    })
}

/// For a complete file: the hard thresholds that it turns off by not naming them.
pub(crate) fn lost_thresholds(to: &Effective, from: Option<&Effective>) -> Option<Problem> {
    const FIELD: &str = "evictionHard";
    let mut lost = default_eviction_hard();
    if let Some(from) = from {
        let signals = from.entries(FIELD).chain(to.entries(FIELD));
        signals.map(|(signal, _)| fields::join(FIELD, signal)).find(|name| differs(from, to, name))?;
        lost.extend(from.entries(FIELD).map(|(signal, threshold)| (signal.clone(), threshold.clone())));
    }
    lost.retain(|signal, _| to.get(&fields::join(FIELD, signal)).is_none());
    let shown = crate::kubelet::value::show(FIELD, Some(&Value::Object(lost.clone())));
    let message = format!(
        "turns off every signal that it does not name: {}. To keep them, list them too, or set \
         `mergeDefaultEvictionSettings: true` (Kubernetes 1.33 and later)",
        shown.trim_matches(['{', '}'])
    );
    (!lost.is_empty()).then(|| Problem::warning(FIELD, message))
}
