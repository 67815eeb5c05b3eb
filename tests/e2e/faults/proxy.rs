//! Stands between one agent and the lab's API server, to give the answers that a healthy server cannot be made to give.

use std::fs::File;
use std::io::{self, Read as _, Write as _};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use nix::sched::{CloneFlags, setns};

use crate::support::*;

/// Both are in the network namespace of the lab's control plane.
const LISTEN: &str = "10.77.0.1:8002";
const UPSTREAM: &str = "127.0.0.1:8001";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Pass,
    /// 429 to everything. Open watches break.
    Overloaded,
    /// 410 to every watch: inside those that are open, and as the status of new ones.
    Expired,
    /// 403 for MachineConfigs, as when the RBAC is gone, which other nodes of the lab still need.
    Forbidden,
}

#[derive(Default)]
struct Shared {
    mode: Mode,
    /// The agent's ends of the connections that carry a watch.
    watches: Vec<TcpStream>,
    refused: Vec<(Instant, String)>,
}

pub struct Proxy {
    shared: Arc<Mutex<Shared>>,
    _kubectl: Background,
}

impl Proxy {
    /// Returns the proxy, and the setting that sends the node's agent through it with the node's own rights.
    pub fn start(node: &Node) -> (Self, &'static str) {
        let lab = node.lab;
        let mut kubectl = lab.command("kubectl");
        kubectl.args(["proxy", "--port=8001", "--accept-hosts=.*", "--kubeconfig"]);
        let kubectl = Background::start(kubectl.arg(lab.dir().join(format!("{}.kubeconfig", node.name))));
        wait_for("kubectl proxy", || kubectl.log().contains("Starting to serve"));

        let pid = std::fs::read_to_string(lab.dir().join("control/pid")).unwrap();
        let network = File::open(format!("/proc/{}/ns/net", pid.trim())).unwrap();
        let shared = Arc::<Mutex<Shared>>::default();
        let for_threads = shared.clone();
        thread::spawn(move || {
            setns(network, CloneFlags::CLONE_NEWNET).unwrap();
            for agent in TcpListener::bind(LISTEN).unwrap().incoming().map_while(Result::ok) {
                let shared = for_threads.clone();
                thread::spawn(move || serve(&agent, &shared).and(agent.shutdown(Shutdown::Both)));
            }
        });
        // A client is not built without some CA, even for plain HTTP.
        let cluster =
            json!({"server": format!("http://{LISTEN}"), "certificate-authority": "/etc/kubernetes/kubelet-ca.crt"});
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": cluster}],
            "users": [{"name": "proxy", "user": {}}],
        });
        node.write("/etc/proxy.kubeconfig", kubeconfig.to_string());
        (Self { shared, _kubectl: kubectl }, "kubeconfig = \"/etc/proxy.kubeconfig\"\n")
    }

    pub fn set(&self, mode: Mode) {
        let mut shared = self.shared.lock().unwrap();
        shared.mode = mode;
        if matches!(mode, Mode::Pass | Mode::Forbidden) {
            return;
        }
        shared.refused.clear();
        let event = format!("{}\n", json!({"type": "ERROR", "object": status(410, "Expired")}));
        let farewell = if mode == Mode::Expired { format!("{:x}\r\n{event}\r\n", event.len()) } else { String::new() };
        let end = |mut watch: &TcpStream| watch.write_all(farewell.as_bytes()).and(watch.shutdown(Shutdown::Both));
        let ended = shared.watches.drain(..).filter(|watch| end(watch).is_ok()).count();
        assert!(ended > 0, "the agent had no watch open");
    }

    pub fn open_watches(&self) -> usize {
        self.shared.lock().unwrap().watches.iter().filter(|watch| watch.peer_addr().is_ok()).count()
    }

    /// When each request that starts with `prefix` was refused in the present mode.
    pub fn refused(&self, prefix: &str) -> Vec<Instant> {
        let shared = self.shared.lock().unwrap();
        shared.refused.iter().filter(|(_, request)| request.starts_with(prefix)).map(|(time, _)| *time).collect()
    }
}

fn status(code: u16, reason: &str) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": reason})
}

fn serve(mut agent: &TcpStream, shared: &Mutex<Shared>) -> io::Result<()> {
    let mut server = TcpStream::connect(UPSTREAM)?;
    let (mut from, mut to) = (server.try_clone()?, agent.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
    let mut buffer = vec![0; 1 << 16];
    loop {
        let count = agent.read(&mut buffer)?;
        if count == 0 {
            return server.shutdown(Shutdown::Both);
        }
        let request = String::from_utf8_lossy(&buffer[..count]).lines().next().unwrap_or_default().to_owned();
        let is_watch = request.contains("watch=true");
        let mut shared = shared.lock().unwrap();
        let (code, reason) = match shared.mode {
            Mode::Overloaded => (429, "TooManyRequests"),
            Mode::Expired if is_watch => (410, "Expired"),
            Mode::Forbidden if request.contains("/machineconfigs") => (403, "Forbidden"),
            _ => {
                shared.watches.extend(is_watch.then(|| agent.try_clone()).transpose()?);
                server.write_all(&buffer[..count])?;
                continue;
            }
        };
        shared.refused.push((Instant::now(), request));
        let body = status(code, reason).to_string();
        let head = "content-type: application/json\r\nretry-after: 1\r\nconnection: close";
        return write!(agent, "HTTP/1.1 {code} {reason}\r\n{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    }
}
