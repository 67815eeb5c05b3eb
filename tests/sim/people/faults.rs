//! What befalls a host or the cluster.

use std::rc::Rc;
use std::time::Duration;

use agent_api::annotations::CURRENT_CONFIG;
use kubelet_agent::Exit;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::People;
use super::action::{ClusterEvent, HostEvent};
use crate::api::NODES;
use crate::cluster::{add_node, remove_node};
use crate::events::Event;
use crate::host::{CONFIG_FILE, DISK_BYTES, DROP_INS, Host, KUBELET_BINARY, Machine};
use crate::kubelet::StartCause;
use crate::process;
use crate::world::{millis, secs, world};

/// Every fault that has a duration ends by itself.
fn after(delay: Duration, end: impl FnOnce() + 'static) {
    tokio::task::spawn_local(async move {
        sleep(delay).await;
        end();
        world().step();
    });
}

pub async fn on_host(host: &Rc<Host>, event: &HostEvent) {
    let world = world();
    if host.is_booting() {
        return;
    }
    world.note(&host.name, "is that host");
    let (same, foreign_drop_in) = (host.clone(), format!("{DROP_INS}/zz-foreign.conf"));
    match event {
        HostEvent::Reboot => host.reboot(),
        HostEvent::Remove => remove_node(host),
        HostEvent::KillAgent(time) => {
            host.kill_agent();
            after(*time, move || same.start_agent());
        }
        HostEvent::RestartKubelet => drop(host.restart_kubelet(StartCause::Person)),
        HostEvent::StopKubelet => drop(host.stop_kubelet()),
        HostEvent::FillDisk(time) => {
            host.files.used_bytes.set(DISK_BYTES * 85 / 100);
            after(*time, move || same.files.used_bytes.set(0));
        }
        HostEvent::FreezeRuntime(time) => {
            host.runtime_outage.set(Some((Instant::now(), Instant::now() + *time)));
            world.step_in(*time);
        }
        HostEvent::FreezeRuntimeAtNextStart(time) => host.stall_runtime_at_next_start.set(Some(*time)),
        HostEvent::Rename => {
            host.hostname.replace(format!("renamed-{}", host.name));
            host.files.write("/etc/hostname", &host.hostname.borrow());
        }
        HostEvent::ReplaceKubeletBinary => host.files.write(KUBELET_BINARY, "v1.35.0"),
        HostEvent::EditFile(values) => {
            let mut config: Value = serde_saphyr::from_str(&host.files.read(CONFIG_FILE).unwrap()).unwrap();
            json_patch::merge(&mut config, values);
            host.files.write(CONFIG_FILE, &config.to_string());
        }
        HostEvent::RewriteFile(values) => {
            host.files.write(CONFIG_FILE, &host.machine.own_config(values));
            host.restart_kubelet(StartCause::Person);
        }
        HostEvent::AddDropIn(values) => {
            let mut drop_in = json!({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"});
            json_patch::merge(&mut drop_in, values);
            host.files.write(foreign_drop_in, &drop_in.to_string());
            host.restart_kubelet(StartCause::Person);
        }
        HostEvent::DeleteDropIn => host.files.remove(foreign_drop_in),
        HostEvent::Run(arguments) => {
            let from = world.api.get(NODES, &host.name).map(|node| node.annotation(CURRENT_CONFIG).to_owned());
            if *arguments == "resume" {
                world.emit(Event::ResumedByHand { node: host.name.clone() });
            }
            host.runs_a_command.set(true);
            let (exit, _) = process::run(host, arguments).await;
            host.runs_a_command.set(false);
            world.note(&host.name, format!("{arguments}: {exit:?}"));
            if let (&"rollback", Exit::Done, Some(from)) = (arguments, exit, from) {
                world.emit(Event::RolledBackByHand { node: host.name.clone(), from });
            }
        }
    }
}

impl People {
    pub(super) async fn in_cluster(&self, event: &ClusterEvent) {
        let api = &world().api;
        match event {
            ClusterEvent::Join(machine) => drop(add_node(machine.clone())),
            ClusterEvent::JoinControlPlane => {
                let name = add_node(Machine::default()).name.clone();
                tokio::task::spawn_local(label_as_control_plane(name));
            }
            ClusterEvent::ApiOutage(time) => {
                api.set_up(false);
                after(*time, || world().api.set_up(true));
            }
            ClusterEvent::LagWatches(lag) => api.watch_lag.set(*lag),
            ClusterEvent::RestartController => self.restart_controller(),
            ClusterEvent::BackUpEtcd => drop(self.backup.replace(Some(api.store.borrow().back_up()))),
            ClusterEvent::RestoreEtcd => {
                let Some(backup) = self.backup.take() else { return };
                api.set_up(false);
                sleep(secs(30)).await;
                api.store.borrow_mut().restore(&backup);
                for kubelet in world().hosts().iter().filter_map(|host| host.serving_kubelet()) {
                    kubelet.has_reported.set(false);
                }
                api.set_up(true);
            }
        }
    }
}

async fn label_as_control_plane(name: String) {
    let world = world();
    let node = loop {
        match world.api.get(NODES, &name) {
            Some(node) => break node,
            None if world.host(&name).is_none() => return,
            None => sleep(millis(200)).await,
        }
    };
    sleep(secs(3)).await;
    world.api.patch(NODES, &node, &json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}));
}
