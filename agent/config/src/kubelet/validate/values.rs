//! The rule of each field on its own.

use std::net::IpAddr;

use agent_api::names::{is_label_key, is_label_value};
use serde_json::Value;

use super::sizes;
use super::spelling::suggest;
use super::validator::Validator;
use crate::field;
use crate::kubelet::duration::{self, SECOND};
use crate::kubelet::fields::{EVICTION_SIGNALS, FIELDS, FieldPath, RESERVED_RESOURCES, Rule};
use crate::kubelet::quantity::{self, Threshold};
use crate::kubelet::{cpu_list, value};

const TAINT_EFFECTS: &[&str] = &["NoSchedule", "PreferNoSchedule", "NoExecute"];

pub(super) fn check(validator: &mut Validator) {
    let effective = validator.effective;
    for field in FIELDS {
        match effective.get(field.name()) {
            Some(Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    one(validator, &field.name().item(index), &field.rule, item);
                }
            }
            Some(Value::Object(map)) => {
                for (key, entry) in map {
                    let path = field.name().entry(key);
                    if matches!(field.rule, Rule::SysctlValues)
                        && !is_namespaced_sysctl(key)
                        && !is_namespaced_from_1_37(key)
                    {
                        validator.error(&path, "is not a namespaced sysctl, so no pod could start; remove it");
                    }
                    match keys(&field.rule).filter(|known| !known.contains(&key.as_str())) {
                        Some(known) => validator.unknown_word(&path, format!("is not known; {}", suggest(key, known))),
                        None => one(validator, &path, &field.rule, entry),
                    }
                }
            }
            Some(value) => one(validator, &field.name().into(), &field.rule, value),
            None => {}
        }
    }
}

fn keys(rule: &Rule) -> Option<&'static [&'static str]> {
    match rule {
        Rule::Thresholds | Rule::GracePeriods | Rule::Reclaims => Some(EVICTION_SIGNALS),
        Rule::Reservations => Some(RESERVED_RESOURCES),
        Rule::QosShares => Some(&["memory"]),
        _ => None,
    }
}

/// A scalar, an item of a list, or an entry of a map.
fn one(validator: &mut Validator, path: &FieldPath, rule: &Rule, value: &Value) {
    let text = value.as_str().unwrap_or_default();
    let shown = || value::show(path, Some(value));
    match rule {
        Rule::OneOf(names) if !names.contains(&text) => {
            validator.unknown_word(path, format!("{} is not known; {}", shown(), suggest(text, names)));
        }
        Rule::Sysctls if is_namespaced_from_1_37(text) && validator.scope.version.is_some_and(|it| it.minor >= 37) => {}
        _ => {
            if let Some(demand) = unmet(path, rule, value) {
                validator.error(path, format!("must be {demand}, but is {}", shown()));
            } else if let Some(fault) = sizes::fault(path, text) {
                validator.error(path, fault);
            }
        }
    }
}

/// What the value must be, if it is not.
fn unmet(path: &str, rule: &Rule, value: &Value) -> Option<String> {
    let text = value.as_str().unwrap_or_default();
    let (met, demand) = match rule {
        Rule::Any | Rule::OneOf(_) | Rule::SysctlValues => return None,
        Rule::Range(range) => {
            let demand = || match *range.end() {
                i64::MAX => format!("at least {}", range.start()),
                end => format!("between {} and {end}", range.start()),
            };
            return (!range.contains(&value.as_i64()?)).then(demand);
        }
        Rule::Lasts(least, most) => {
            let range = duration::nanos(least)?..=duration::nanos(most).unwrap_or(i64::MAX);
            let demand =
                || if most.is_empty() { format!("at least {least}") } else { format!("between {least} and {most}") };
            return (!range.contains(&value::nanos(value)?)).then(demand);
        }
        Rule::ZeroOrSeconds => (value::nanos(value).is_some_and(|it| it == 0 || it >= SECOND), "0s, or at least 1s"),
        Rule::Fraction => (value.as_f64().is_some_and(|it| it > 0.0 && it <= 1.0), "above 0 and at most 1"),
        Rule::Ip => {
            // Kubernetes still takes leading zeroes.
            let sloppy = text.split('.').count() == 4 && text.split('.').all(|part| part.parse::<u8>().is_ok());
            let named = path == field!("healthzBindAddress") && text == "localhost";
            (text.parse::<IpAddr>().is_ok() || (sloppy && !text.contains('+')) || named, "an IP address")
        }
        Rule::Size => (quantity::units(text).is_some(), "a quantity such as 50Mi"),
        Rule::CpuList => (cpu_list::parse(text).is_some(), "a list of CPUs such as 0-3,8, without spaces"),
        Rule::CleanPath => (is_clean_path(text), "an absolute ASCII path without `.`, `..`, `//` or a final `/`"),
        Rule::Endpoint => {
            (text.starts_with("unix:") || text.starts_with('/'), "a socket such as unix:///run/crio/crio.sock")
        }
        Rule::TracingEndpoint => {
            let scheme = text.split_once("://").map_or("dns", |(scheme, _)| scheme);
            (["dns", "unix", "unix-abstract"].contains(&scheme), "host:port, or a dns, unix or unix-abstract address")
        }
        Rule::Thresholds => (
            Threshold::parse(text).is_some_and(|threshold| threshold != Threshold::Amount(0)),
            "a percentage or a positive quantity, such as 10% or 500Mi (0% turns it off)",
        ),
        Rule::Reclaims => (
            Threshold::parse(text).is_some_and(|threshold| threshold != Threshold::Percent(0.0)) && text != "0%",
            "a percentage above 0 or a quantity, such as 5% or 500Mi",
        ),
        Rule::GracePeriods => (duration::nanos(text).is_some_and(|it| it >= 0), "a duration such as 1m30s"),
        Rule::Reservations => {
            (quantity::nanos(text).is_some_and(|it| it >= 0), "a quantity that is not negative, such as 500m or 1Gi")
        }
        Rule::QosShares => {
            let percent = text.strip_suffix('%').and_then(|number| number.parse::<u8>().ok());
            (percent.is_some_and(|it| it <= 100), "a whole percentage such as 50%")
        }
        Rule::Sysctls => (
            is_namespaced_sysctl(text),
            "a namespaced sysctl: kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* or net.*",
        ),
        Rule::Taints => (
            is_taint(value),
            "a taint with a label's key and value, no timeAdded, and the effect NoSchedule, PreferNoSchedule or \
             NoExecute",
        ),
        Rule::NumaMemory => (is_numa_memory(value), "a numaNode with limits above 0 for memory or hugepages-<size>"),
        Rule::Vmodule => {
            let pattern = member(value, "filePattern");
            let level = value.get("verbosity").and_then(Value::as_i64).unwrap_or_default();
            (
                !pattern.is_empty() && !pattern.contains(['=', ',']) && level >= 0,
                "a filePattern without `=` or `,`, and a verbosity",
            )
        }
        Rule::IdsPerPod => {
            let fits = |ids: i64| ids > 0 && ids % 65536 == 0 && ids <= i64::from(u32::MAX);
            (value.as_i64().is_some_and(fits), "a multiple of 65536, below 4294967296")
        }
        Rule::ImagePatterns => {
            let name = text.strip_suffix("/*").unwrap_or(text);
            let tagged = name.rsplit_once('/').is_some_and(|(_, image)| image.contains([':', '@']));
            (
                !name.is_empty() && !name.contains(['*', ' ']) && !tagged,
                "an image without tag or digest, or a prefix ending in /*",
            )
        }
    };
    (!met).then(|| demand.to_owned())
}

fn member<'a>(record: &'a Value, name: &str) -> &'a str {
    record.get(name).and_then(Value::as_str).unwrap_or_default()
}

fn is_clean_path(path: &str) -> bool {
    let clean = |rest: &str| rest.is_empty() || rest.split('/').all(|part| !["", ".", ".."].contains(&part));
    path.is_ascii() && path.strip_prefix('/').is_some_and(clean)
}

fn is_namespaced_sysctl(pattern: &str) -> bool {
    const IPC: &[&str] = &[
        "kernel.sem",
        "kernel.shm",
        "kernel.shmall",
        "kernel.shmmax",
        "kernel.shmmni",
        "kernel.shm_rmid_forced",
        "kernel.msg",
        "kernel.msgmax",
        "kernel.msgmnb",
        "kernel.msgmni",
    ];
    let name = pattern.strip_suffix('*').unwrap_or(pattern).replace('/', ".");
    let is_part = |part: &str| {
        let inner = part.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"_-".contains(&b));
        inner && !part.is_empty() && part.trim_matches(['_', '-']) == part
    };
    // A `*` represents the rest of a part, or for a whole one.
    let well_formed = if pattern.ends_with('*') { format!("{name}x") } else { name.clone() }.split('.').all(is_part);
    well_formed && (IPC.contains(&name.as_str()) || name.starts_with("net.") || name.starts_with("fs.mqueue."))
}

fn is_namespaced_from_1_37(pattern: &str) -> bool {
    pattern == "kernel.domainname" || pattern.starts_with("user.")
}

fn is_taint(taint: &Value) -> bool {
    let effect = member(taint, "effect");
    is_label_key(member(taint, "key"))
        && is_label_value(member(taint, "value"))
        && (effect.is_empty() || TAINT_EFFECTS.contains(&effect))
        && taint.get("timeAdded").is_none_or(Value::is_null)
}

fn is_numa_memory(reservation: &Value) -> bool {
    let mut limits = reservation.get("limits").and_then(Value::as_object).into_iter().flatten();
    limits.all(|(resource, amount)| {
        (resource == "memory" || resource.starts_with("hugepages-"))
            && quantity::nanos(&value::quantity_text(amount)).is_some_and(|amount| amount > 0)
    })
}
