//! A client of the lab's API server, as cluster admin. It lives on a thread in the control plane's network namespace,
//! because a kubectl process for each poll would starve the cluster.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use nix::sched::{CloneFlags, setns};
use serde_json::Value;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::wait::DEADLINE;

pub struct Api {
    pub client: Client,
    pub runtime: Handle,
    _stop_on_drop: oneshot::Sender<()>,
}

impl Api {
    pub fn connect(lab: &Path) -> Self {
        let pid = std::fs::read_to_string(lab.join("control/pid")).unwrap();
        let network = File::open(format!("/proc/{}/ns/net", pid.trim())).unwrap();
        let kubeconfig = Kubeconfig::read_from(lab.join("admin.kubeconfig")).unwrap();
        let (ready, connected) = mpsc::channel();
        thread::spawn(move || {
            setns(network, CloneFlags::CLONE_NEWNET).unwrap();
            Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let mut config =
                    Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
                config.proxy_url = None;
                let client = Client::try_from(config).unwrap();
                let (stop, stopped) = oneshot::channel();
                ready.send(Self { client, runtime: Handle::current(), _stop_on_drop: stop }).unwrap();
                stopped.await.unwrap_err();
            });
        });
        connected.recv().expect("cannot connect to the lab")
    }

    pub fn request(&self, method: &str, path: &str, content_type: &str, body: Option<&Value>) -> Result<Value, String> {
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let request = request.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default()).unwrap();
        let client = self.client.clone();
        let (reply, answer) = mpsc::channel();
        self.runtime.spawn(async move { reply.send(client.request::<Value>(request).await).is_ok() });
        let answer = answer.recv_timeout(DEADLINE).map_err(|error| format!("{method} {path}: {error}"))?;
        answer.map_err(|error| format!("{method} {path}: {error}"))
    }
}
