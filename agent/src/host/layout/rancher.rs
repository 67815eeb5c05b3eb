//! k3s and RKE2 start the kubelet themselves. These are the arguments that they give it.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::host::files;
use crate::kubelet::document;
use crate::kubelet::inputs::flag_values;

/// What `product` was told, by its configuration files and then its command line.
pub struct Options {
    product: &'static str,
    files: Vec<Map<String, Value>>,
    command: Vec<String>,
}

impl Options {
    pub fn read(product: &'static str, command: Vec<String>) -> Self {
        let main = PathBuf::from(format!("/etc/rancher/{product}/config.yaml"));
        let more = files::list(&main.with_extension("yaml.d")).unwrap_or_default();
        // The product does not start with a file that cannot be read, so that is not ours to report.
        let read = |path: PathBuf| Some(document::parse(files::read(&path).ok()??.bytes()).ok()?.value);
        Self { product, files: std::iter::once(main).chain(more).filter_map(read).collect(), command }
    }

    fn values(&self, name: &str) -> Vec<String> {
        let from_flags: Vec<String> = flag_values(&self.command, name).map(str::to_owned).collect();
        if !from_flags.is_empty() {
            return from_flags;
        }
        let texts = |value: &Value| match value {
            Value::Array(items) => items.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            value => Vec::from_iter(value.as_str().map(str::to_owned)),
        };
        self.files.iter().fold(Vec::new(), |earlier, file| {
            let mut values = file.get(name).map_or(earlier, texts);
            values.extend(file.get(&format!("{name}+")).into_iter().flat_map(texts));
            values
        })
    }

    pub fn agent_folder(&self) -> PathBuf {
        let data = self.values("data-dir").pop().unwrap_or_else(|| format!("/var/lib/rancher/{}", self.product));
        Path::new(&data).join("agent")
    }

    pub fn kubelet_args(&self) -> Vec<String> {
        let agent = self.agent_folder();
        let mut args = vec![
            format!("--config-dir={}/etc/kubelet.conf.d", agent.display()),
            format!("--kubeconfig={}/kubelet.kubeconfig", agent.display()),
        ];
        // The product copies what these two name into its own drop-in folder.
        let copied = |arg: &str| arg.starts_with("config=") || arg.starts_with("config-dir=");
        let extra = self.values("kubelet-arg");
        let extra = extra.iter().map(|arg| arg.trim_start_matches('-')).filter(|arg| !copied(arg));
        args.extend(extra.map(|arg| format!("--{arg}")));
        args
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extra_arguments_come_from_files_unless_the_command_line_has_some() {
        let file = |text: &str| document::parse(text.as_bytes()).unwrap().value;
        let files = vec![file("data-dir: /d\nkubelet-arg: [max-pods=29, config=/x]"), file("kubelet-arg+: --v=4")];
        let mut options = Options { product: "k3s", files, command: vec![] };
        let ours = ["--config-dir=/d/agent/etc/kubelet.conf.d", "--kubeconfig=/d/agent/kubelet.kubeconfig"];
        assert_eq!(options.kubelet_args(), [ours[0], ours[1], "--max-pods=29", "--v=4"]);
        options.command = vec!["--kubelet-arg".into(), "max-pods=7".into()];
        assert_eq!(options.kubelet_args(), [ours[0], ours[1], "--max-pods=7"]);
    }
}
