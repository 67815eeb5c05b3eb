//! The schema of an overlay, which is what `spec.kubeletConfig` holds.

use serde_json::Value;

use crate::kubelet::fields::schema::{number_or_text, openapi};

pub(crate) fn of_overlay() -> Value {
    let mut schema = openapi();
    schema["description"] = "Fields of a KubeletConfiguration. Those that are not named keep their values, and null \
                             removes one. Unknown fields are passed on to the kubelet."
        .into();
    let max_pods = &mut schema["properties"]["maxPods"];
    let description = max_pods["description"].take();
    *max_pods = number_or_text();
    max_pods["description"] = description;
    schema
}
