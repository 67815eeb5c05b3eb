//! Finds kubelet settings inside the files of other tools, which we do not judge.

use super::kind::{kind_of, shown};
use crate::kubelet::document::tree::Node;
use crate::kubelet::fields;
use crate::kubelet::problem::{Problem, ProblemCode};

/// The start of its `apiVersion`, and whose file it is.
const BY_API: [(&str, &str); 9] = [
    ("kind.x-k8s.io/", "kind's"),
    ("eksctl.io/", "eksctl's"),
    ("karpenter.k8s.aws/", "Karpenter's"),
    ("karpenter.sh/", "Karpenter's"),
    ("k0s.k0sproject.io/", "k0s's"),
    ("kops.k8s.io/", "kOps's"),
    ("bootstrap.cluster.x-k8s.io/", "Cluster API's"),
    ("controlplane.cluster.x-k8s.io/", "Cluster API's"),
    ("policy.open-cluster-management.io/", "ACM's"),
];
/// In a text, these show a kubelet's config, its flags, or a patch of a KubeletConfig.
const MARKS: [&str; 6] = [
    "KubeletConfiguration",
    "kind: KubeletConfig",
    "/spec/kubeletConfig",
    "kubelet-extra-args",
    "KUBELET_EXTRA_ARGS",
    "[settings.kubernetes",
];

/// Kubelet settings inside another tool's object.
pub(super) struct Settings<'a> {
    /// As `yq` takes it.
    path: String,
    node: &'a Node,
    form: SettingsForm,
}

#[derive(Clone, Copy, PartialEq)]
enum SettingsForm {
    /// Some fields of a KubeletConfiguration.
    Fields,
    /// An object that `check` takes.
    Object,
    /// Flags, a script, or a patch.
    Other,
}

/// A name that no other program gives a setting, unlike `port` or `logging`.
pub(super) fn is_only_the_kubelets(key: &str) -> bool {
    key.contains(char::is_uppercase) && key != "featureGates" && key != "clusterDomain" && fields::find(key).is_some()
}

/// Whether a text that cannot be parsed may have something of ours in it.
pub(super) fn mentions_ours(text: &str) -> bool {
    mentions(text, &["kubeletconfig", "machineconfig", "rolloutpolicy"])
}

/// As [`mentions_ours`], but for the many MachineConfigs that are about something else.
pub(super) fn may_bear_on_the_kubelet(text: &str) -> bool {
    mentions(text, &["kubeletconfig", "machineconfigpool", "rolloutpolicy", "performanceprofile"])
        || mentions_ours(text) && text.to_lowercase().contains("kubelet")
}

fn mentions(text: &str, kinds: &[&str]) -> bool {
    let is_our_kind = |kind: &str| {
        let kind = kind.trim_start_matches([' ', '\u{a0}', ':', '"', '\'']).to_lowercase();
        kinds.iter().any(|ours| kind.starts_with(ours))
    };
    let is_our_field = |line: &str| line.split_once(':').is_some_and(|(key, _)| is_only_the_kubelets(key.trim()));
    text.lines().any(|line| line.split_once("kind").is_some_and(|it| is_our_kind(it.1)) || is_our_field(line))
        || MARKS.iter().any(|mark| text.contains(mark))
}

/// The first place in `object`. A CRD only describes such settings.
pub(super) fn find_settings(object: &Node) -> Option<Settings<'_>> {
    match kind_of(object) {
        Some("CustomResourceDefinition") => None,
        // OpenShift's Node Tuning Operator makes a KubeletConfig of it.
        Some("PerformanceProfile") => {
            Some(Settings { path: ".spec".to_owned(), node: object.get("spec")?, form: SettingsForm::Other })
        }
        None if object.keys().any(is_only_the_kubelets) => {
            Some(Settings { path: ".".to_owned(), node: object, form: SettingsForm::Fields })
        }
        _ => search(object, "")
            .map(|found| Settings { path: format!(".{}", found.path.trim_start_matches('.')), ..found }),
    }
}

/// `key` is the one that `node` is the value of. The path is built on the way back, since few searches find anything.
fn search<'a>(node: &'a Node, key: &str) -> Option<Settings<'a>> {
    let found = |form| Some(Settings { path: String::new(), node, form });
    let is_named = key.len() >= "kubelet".len() && key.to_lowercase().contains("kubelet");
    let is_for_flags = is_named && key.to_lowercase().contains("arg");
    match (kind_of(node), node.as_str()) {
        (Some("KubeletConfiguration"), _) => return found(SettingsForm::Object),
        (Some("KubeletConfig"), _) if node.get("spec").is_some() => return found(SettingsForm::Object),
        // The target of a patch.
        (Some("KubeletConfig"), _) if key == "target" => return found(SettingsForm::Other),
        (_, Some(text)) if is_for_flags && text.contains("--") || key == "kubeletconfig.experimental" => {
            return found(SettingsForm::Other);
        }
        (_, Some(text)) if key == "path" && text.starts_with("/etc/kubernetes/kubelet.conf") => {
            return found(SettingsForm::Other);
        }
        (_, Some(text)) => {
            let is_nodeadms = text.contains("node.eks.aws") && text.contains("kubelet:");
            let is_a_name = !text.contains([' ', '\n', '/']);
            return (is_nodeadms || !is_a_name && MARKS.iter().any(|mark| text.contains(mark)))
                .then(|| found(SettingsForm::Other))?;
        }
        _ if is_for_flags && (node.keys().next().is_some() || !node.items().is_empty()) => {
            return found(SettingsForm::Other);
        }
        _ if (is_named || key == "values") && node.keys().any(is_only_the_kubelets) => {
            return found(SettingsForm::Fields);
        }
        _ => {}
    }
    let below = |step: String, found: Settings<'a>| Settings { path: step + &found.path, ..found };
    let in_map = node.keys().find_map(|name| {
        // As in `kubelet: {extraConfig: …}`.
        let is_the_kubelets = is_named && ["config", "extraConfig", "extraArgs", "flags"].contains(&name);
        let as_named = is_the_kubelets.then(|| format!("kubelet{}", name.replace("flags", "args")));
        let found = search(node.get(name)?, as_named.as_deref().unwrap_or(name))?;
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        Some(below(if is_plain { format!(".{name}") } else { format!(".{:?}", shown(name)) }, found))
    });
    let in_list =
        || node.items().iter().enumerate().find_map(|(at, item)| Some(below(format!("[{at}]"), search(item, "")?)));
    in_map.or_else(in_list)
}

impl Settings<'_> {
    fn how_to_check(&self) -> String {
        let path = self.path.replace('\'', "");
        match self.form {
            SettingsForm::Fields => {
                format!("Give only those, as an overlay: yq '{path}' FILE | kubelet-agent check --merge -")
            }
            SettingsForm::Object => format!("Give only that: yq '{path}' FILE | kubelet-agent check -"),
            SettingsForm::Other => {
                "Give the config that they come to as a file, and any flags as --kubelet-flags".to_owned()
            }
        }
    }

    /// For a file among others.
    pub(super) fn not_checked(&self) -> Problem {
        let message = format!("the kubelet settings in `{}` are not checked. {}", self.path, self.how_to_check());
        Problem::warning(ProblemCode::NotChecked, message).at(Some(self.node.line))
    }
}

/// Such as `Karpenter's`, for the file of a tool that we know.
pub(super) fn whose(object: &Node) -> Option<&'static str> {
    let api = object.get("apiVersion").and_then(Node::as_str).unwrap_or_default();
    let is_talos = object.get("machine").is_some_and(Node::is_map) && object.get("kind").is_none();
    BY_API.iter().find(|(start, _)| api.starts_with(start)).map(|it| it.1).or(is_talos.then_some("Talos's"))
}

/// For a file that was given as a config, and is another tool's.
pub(super) fn detect_object(object: &Node) -> Option<Problem> {
    let message = match (whose(object), find_settings(object).filter(|found| found.path != ".")) {
        (None, None) => return None,
        (Some(whose), None) => format!("this file is {whose}, and has no kubelet settings that we can find"),
        (whose, Some(found)) => format!(
            "this file is {}, and has the kubelet's settings in `{}`. {}",
            whose.unwrap_or("another tool's"),
            found.path,
            found.how_to_check()
        ),
    };
    Some(Problem::error(ProblemCode::WrongKind, message))
}

pub(super) fn detect_text(text: &str) -> Option<Problem> {
    let first = text.trim_start().lines().next()?.to_lowercase();
    let message = "this is MIME user data. The kubelet's settings are in its part of the type \
                   application/node.eks.aws, under spec.kubelet.config. Give that part as a file, or only the settings \
                   to `kubelet-agent check --merge -`";
    (first.starts_with("mime-version:") || first.starts_with("content-type: multipart/"))
        .then(|| Problem::error(ProblemCode::WrongKind, message))
}
