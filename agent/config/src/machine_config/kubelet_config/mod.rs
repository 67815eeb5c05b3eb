//! From the spec of OpenShift's KubeletConfig to the overlay that it asks for.

pub mod schema;
mod tls;

use agent_api::text;
use serde_json::{Map, Value};

use crate::field;
use crate::kubelet::fields::{FieldName, RawPath};
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::validate::closest;
use crate::kubelet::validate::shape::HEADER;
use crate::openshift::auto_sizing;

pub const AUTO_SIZING: &str = "spec.autoSizingReserved";

const SPEC_FIELDS: [&str; 5] =
    ["autoSizingReserved", "kubeletConfig", "logLevel", "machineConfigPoolSelector", "tlsSecurityProfile"];

/// The durations that Go writes as `0s` when nobody set them.
const UNASKED_DURATIONS: [FieldName; 18] = [
    field!("authentication.webhook.cacheTTL"),
    field!("authorization.webhook.cacheAuthorizedTTL"),
    field!("authorization.webhook.cacheUnauthorizedTTL"),
    field!("cpuManagerReconcilePeriod"),
    field!("evictionPressureTransitionPeriod"),
    field!("fileCheckFrequency"),
    field!("httpCheckFrequency"),
    field!("imageMaximumGCAge"),
    field!("imageMinimumGCAge"),
    field!("logging.flushFrequency"),
    field!("nodeStatusReportFrequency"),
    field!("nodeStatusUpdateFrequency"),
    field!("runtimeRequestTimeout"),
    field!("shutdownGracePeriod"),
    field!("shutdownGracePeriodCriticalPods"),
    field!("streamingConnectionIdleTimeout"),
    field!("syncFrequency"),
    field!("volumeStatsAggPeriod"),
];

/// A merge patch with `apiVersion` and `kind`. Values in `kubeletConfig` override `logLevel` and `tlsSecurityProfile`.
pub fn overlay(spec: &Value) -> Result<Map<String, Value>, Problem> {
    let (overlay, refused) = overlay_despite_refusals(spec)?;
    refused.into_iter().next().map_or(Ok(overlay), Err)
}

/// Without the keys of `spec` that are refused, so that the rest can still be planned.
pub(crate) fn overlay_despite_refusals(spec: &Value) -> Result<(Map<String, Value>, Vec<Problem>), Problem> {
    let mut refused = check_spec(spec)?;
    let mut overlay = match &spec["kubeletConfig"] {
        Value::Null => Map::new(),
        Value::Object(fields) => fields.clone(),
        _ => {
            return Err(Problem::error(
                ProblemCode::InvalidObject,
                "it must be a map of kubelet fields, such as maxPods: 250",
            )
            .on(RawPath("spec.kubeletConfig")));
        }
    };
    let from_go = logging_is_from_go(&spec["kubeletConfig"]["logging"]);
    drop_unasked(&mut overlay, "", from_go);

    if spec["autoSizingReserved"] == true && !sets_reservations(spec) {
        overlay.insert("systemReserved".to_owned(), auto_sizing::reservations());
    }
    for (key, expected) in HEADER {
        if overlay.insert(key.into(), expected.into()).is_some_and(|given| given != expected && given != "") {
            refused.push(
                Problem::error(ProblemCode::InvalidObject, format!("it must be {expected}, or left out"))
                    .on(RawPath(format!("spec.kubeletConfig.{key}"))),
            );
        }
    }
    if let Some(level) = log_level(&spec["logLevel"]).map_err(|problem| refused.push(problem)).unwrap_or_default() {
        let logging = overlay.entry("logging").or_insert_with(|| Map::new().into());
        let conflict = || {
            Problem::error(ProblemCode::InvalidObject, "kubeletConfig.logging is not a map; remove one of the two")
                .on(RawPath("spec.logLevel"))
        };
        logging.as_object_mut().ok_or_else(conflict)?.entry("verbosity").or_insert(level.into());
    }
    for (key, value) in
        tls::fields(&spec["tlsSecurityProfile"]).map_err(|problem| refused.push(problem)).unwrap_or_default()
    {
        overlay.entry(key).or_insert(value);
    }
    Ok((overlay, refused))
}

fn check_spec(spec: &Value) -> Result<Vec<Problem>, Problem> {
    const MOST_NAMED: usize = 20;
    let fields = spec.as_object().ok_or_else(|| {
        Problem::error(ProblemCode::InvalidObject, "it is missing; add spec.kubeletConfig").on(RawPath("spec"))
    })?;
    // A host needs no selector, so there nothing else would notice.
    if has_kubelet_config(&spec["machineConfigPoolSelector"]) {
        let message = "it has kubeletConfig inside; indent that as far as machineConfigPoolSelector, and no further";
        return Err(Problem::error(ProblemCode::InvalidObject, message).on(RawPath("spec.machineConfigPoolSelector")));
    }
    let strange = |key: &String| {
        let key = text::inert(&text::shorten(key, 100));
        let advice = match closest(&key, SPEC_FIELDS) {
            Some(known) => format!("did you mean {known}?"),
            None => "the kubelet's fields go under spec.kubeletConfig".to_owned(),
        };
        Problem::error(ProblemCode::InvalidObject, format!("a KubeletConfig has no such field; {advice}"))
            .on(RawPath(format!("spec.{key}")))
    };
    let sizing = match spec["autoSizingReserved"] {
        Value::Bool(true) if sets_reservations(spec) => {
            Some("it works out systemReserved, which kubeletConfig sets too; remove one of them")
        }
        Value::Null | Value::Bool(_) => None,
        _ => Some("it must be true or false"),
    };
    let keys = fields.keys().filter(|key| !SPEC_FIELDS.contains(&key.as_str())).take(MOST_NAMED).map(strange);
    Ok(keys
        .chain(sizing.map(|message| Problem::error(ProblemCode::InvalidObject, message).on(RawPath(AUTO_SIZING))))
        .collect())
}

fn has_kubelet_config(value: &Value) -> bool {
    match value {
        Value::Object(fields) => value["kubeletConfig"].is_object() || fields.values().any(has_kubelet_config),
        Value::Array(items) => items.iter().any(has_kubelet_config),
        _ => false,
    }
}

fn sets_reservations(spec: &Value) -> bool {
    let given = &spec["kubeletConfig"]["systemReserved"];
    !given.is_null() && given.as_object().is_none_or(|entries| !entries.is_empty())
}

fn log_level(level: &Value) -> Result<Option<u64>, Problem> {
    match level.as_u64() {
        Some(level @ 0..=10) => Ok(Some(level)),
        None if level.is_null() => Ok(None),
        _ => Err(Problem::error(ProblemCode::InvalidObject, "it must be a whole number from 0 to 10")
            .on(RawPath("spec.logLevel"))),
    }
}

/// Go cannot leave `verbosity` out, so its 0 means nothing. A person's does, and comes without these other zeros.
fn logging_is_from_go(logging: &Value) -> bool {
    logging["flushFrequency"] == 0
        || logging["flushFrequency"] == "0s"
        || logging["options"]["json"]["infoBufferSize"] == "0"
}

/// Operators build KubeletConfigs from Go structs, whose serialiser spells out zeros that nobody asked for.
fn drop_unasked(fields: &mut Map<String, Value>, parent: &str, logging_is_from_go: bool) {
    fields.retain(|key, value| {
        let field = format!("{parent}{key}");
        match (field.as_str(), value) {
            // Go writes it only when it is set, and its presence alone turns tracing on.
            ("tracing", _) => true,
            // Go writes no map here. The API server empties one that was stored by mistake, which must stay refused.
            ("maxPods", _) | ("logging.flushFrequency", Value::Object(_)) => true,
            (_, Value::Object(inner)) => {
                drop_unasked(inner, &format!("{}.", text::shorten(&field, 100)), logging_is_from_go);
                !inner.is_empty()
            }
            ("containerRuntimeEndpoint", value) => value != "",
            ("logging.verbosity" | "logging.flushFrequency", Value::Number(number)) => {
                !(logging_is_from_go && number.as_u64() == Some(0))
            }
            ("logging.options.json.infoBufferSize" | "logging.options.text.infoBufferSize", value) => value != "0",
            (field, value) => !(value == "0s" && UNASKED_DURATIONS.iter().any(|duration| field == *duration)),
        }
    });
}

#[cfg(test)]
mod tests;
