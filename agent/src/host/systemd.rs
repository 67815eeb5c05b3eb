//! systemd, over the system bus. The connection is made again whenever it is lost.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures::StreamExt as _;
use tokio::sync::{Mutex, watch};
use zbus::message::Type;
use zbus::{Connection, MatchRule, Message, MessageStream};
use zbus::{DynamicType, OwnedObjectPath, OwnedVariant};

const SERVICE: &str = "org.freedesktop.systemd1";
const MANAGER_PATH: &str = "/org/freedesktop/systemd1";
const MANAGER: &str = "org.freedesktop.systemd1.Manager";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a restart of D-Bus, or a re-execution of systemd, is waited out.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(200);

/// One consistent reading of a service.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub load_state: String,
    pub active_state: String,
    pub sub_state: String,
    pub result: String,
    /// Hex; empty if it never ran.
    pub invocation: String,
    pub job: Option<u32>,
    pub main_pid: u32,
    /// Automatic restarts.
    pub restarts: u32,
    /// How the main process ended: a `CLD_*` code, and the status or signal.
    pub exit: (i32, i32),
    pub started: Moment,
    pub became_active: Moment,
    pub control_group: String,
    pub command: Vec<String>,
    pub environment: Vec<String>,
    pub environment_files: Vec<String>,
    pub working_directory: String,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub since_epoch: Duration,
    pub since_boot: Duration,
}

#[derive(Clone, Copy, Debug)]
pub enum Job {
    Restart,
    Stop,
}

#[derive(Clone, Default)]
pub struct Systemd {
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Systemd {
    pub async fn unit(&self, name: &str) -> anyhow::Result<Unit> {
        // With no interface named, systemd answers with those of the unit and of the service at once.
        let reply = self.call(&unit_path(name), PROPERTIES, "GetAll", &("",)).await;
        let properties = reply.and_then(|reply| Ok(reply.body().deserialize()?));
        Ok(Properties(properties.with_context(|| format!("cannot ask systemd about {name}"))?).into())
    }

    /// Queues a job, and returns its number.
    pub async fn enqueue(&self, job: Job, unit: &str) -> anyhow::Result<u32> {
        let (method, verb) = match job {
            Job::Restart => ("RestartUnit", "restart"),
            Job::Stop => ("StopUnit", "stop"),
        };
        let reply = self.call(MANAGER_PATH, MANAGER, method, &(unit, "replace")).await;
        let path: OwnedObjectPath =
            reply.and_then(|reply| Ok(reply.body().deserialize()?)).with_context(|| format!("cannot {verb} {unit}"))?;
        path.as_str().rsplit('/').next().and_then(|id| id.parse().ok()).context("systemd's job has no number")
    }

    /// Runs a job to its end, which the unit's own timeouts bound, and returns the unit as it is then.
    pub async fn complete(&self, job: Job, name: &str) -> anyhow::Result<Unit> {
        let id = self.enqueue(job, name).await?;
        loop {
            let unit = self.unit(name).await?;
            if unit.job != Some(id) {
                return Ok(unit);
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Makes units start at boot, also where an old link names another copy of them.
    pub async fn enable(&self, units: &[&str]) -> anyhow::Result<()> {
        let (until_reboot, replace_links) = (false, true);
        let reply = self.call(MANAGER_PATH, MANAGER, "EnableUnitFiles", &(units, until_reboot, replace_links)).await;
        reply.map(drop).with_context(|| format!("cannot enable {}", units.join(" and ")))
    }

    pub async fn disable(&self, unit: &str) -> anyhow::Result<()> {
        let until_reboot = false;
        let reply = self.call(MANAGER_PATH, MANAGER, "DisableUnitFiles", &(vec![unit], until_reboot)).await;
        reply.map(drop).with_context(|| format!("cannot disable {unit}"))
    }

    pub async fn reload(&self) -> anyhow::Result<()> {
        self.call(MANAGER_PATH, MANAGER, "Reload", &()).await.map(drop).context("cannot make systemd reread its units")
    }

    /// Clears the start limit, which quick changes would otherwise reach.
    pub async fn reset_failed(&self, unit: &str) -> anyhow::Result<()> {
        let reply = self.call(&unit_path(unit), "org.freedesktop.systemd1.Unit", "ResetFailed", &()).await;
        reply.map(drop).with_context(|| format!("cannot reset {unit}"))
    }

    pub async fn call<B>(&self, path: &str, interface: &str, method: &str, body: &B) -> anyhow::Result<Message>
    where
        B: serde::Serialize + DynamicType,
    {
        let give_up = tokio::time::Instant::now() + PATIENCE;
        loop {
            let call =
                async { self.connect().await?.call_method(Some(SERVICE), path, Some(interface), method, body).await };
            let error = match tokio::time::timeout(CALL_TIMEOUT, call).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(zbus::Error::MethodError(name, message, _))) if !is_passing(name.as_str()) => {
                    anyhow::bail!("{}", message.unwrap_or_else(|| name.to_string()))
                }
                Ok(Err(error)) => error.to_string(),
                Err(_) => "no answer".to_owned(),
            };
            *self.connection.lock().await = None;
            if tokio::time::Instant::now() >= give_up || !sd_notify::booted().unwrap_or(false) {
                anyhow::bail!("the system bus does not reach systemd ({error})");
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn connect(&self) -> zbus::Result<Connection> {
        let mut slot = self.connection.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| !connection.is_closed()) {
            return Ok(connection.clone());
        }
        Ok(slot.insert(Connection::system().await?).clone())
    }

    /// Follows `units` and reloads of unit files, until the result is dropped.
    pub fn changes(&self, units: Vec<String>) -> Changes {
        let (sender, receiver) = watch::channel(());
        let systemd = self.clone();
        tokio::spawn(async move {
            let follow = async {
                loop {
                    if let Err(error) = systemd.forward_signals(&units, &sender).await {
                        log::debug!("not following systemd: {error:#}");
                        tokio::time::sleep(PATIENCE).await;
                    }
                    tokio::time::sleep(RETRY).await;
                }
            };
            tokio::select! { () = sender.closed() => {}, () = follow => {} }
        });
        Changes(receiver)
    }

    async fn forward_signals(&self, units: &[String], sender: &watch::Sender<()>) -> anyhow::Result<()> {
        let connection = self.connect().await?;
        let signal = || MatchRule::builder().msg_type(Type::Signal);
        let mut rules = vec![signal().interface(MANAGER).member("Reloading").build()?];
        for unit in units {
            rules.push(signal().interface(PROPERTIES).path(unit_path(unit)).build()?);
        }
        let mut streams = Vec::new();
        for rule in rules {
            streams.push(MessageStream::for_match_rule(rule, &connection, None).await?);
        }
        match connection.call_method(Some(SERVICE), MANAGER_PATH, Some(MANAGER), "Subscribe", &()).await {
            Err(zbus::Error::MethodError(name, ..)) if name.ends_with(".AlreadySubscribed") => {}
            reply => drop(reply?),
        }
        let mut signals = futures::stream::select_all(streams);
        loop {
            // The first round covers whatever happened while we were not listening.
            sender.send_replace(());
            if !matches!(signals.next().await, Some(Ok(_))) {
                return Ok(());
            }
        }
    }
}

pub struct Changes(watch::Receiver<()>);

impl Changes {
    pub async fn next(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Some changes have no signal: a child process that ends, or anything while the bus restarts.
    pub async fn next_or(&mut self, patience: Duration) {
        tokio::time::timeout(patience, self.next()).await.unwrap_or_default();
    }
}

/// Errors from the bus itself while systemd is away from it.
fn is_passing(error: &str) -> bool {
    let kind = error.strip_prefix("org.freedesktop.DBus.Error.").unwrap_or_default();
    matches!(kind, "NoReply" | "ServiceUnknown" | "NameHasNoOwner" | "Disconnected" | "TimedOut")
        || kind.starts_with("Spawn.")
}

fn unit_path(name: &str) -> String {
    let escape = |(index, byte): (usize, u8)| match byte {
        _ if byte.is_ascii_alphabetic() || (index > 0 && byte.is_ascii_digit()) => char::from(byte).to_string(),
        _ => format!("_{byte:02x}"),
    };
    format!("{MANAGER_PATH}/unit/{}", name.bytes().enumerate().map(escape).collect::<String>())
}

struct Properties(HashMap<String, OwnedVariant>);

impl Properties {
    /// A property that this unit or this systemd lacks reads as empty.
    fn take<T: TryFrom<OwnedVariant>>(&mut self, name: &str) -> Option<T> {
        self.0.remove(name)?.try_into().ok()
    }

    fn get<T: TryFrom<OwnedVariant> + Default>(&mut self, name: &str) -> T {
        self.take(name).unwrap_or_default()
    }

    fn moment(&mut self, name: &str) -> Moment {
        Moment {
            since_epoch: Duration::from_micros(self.get(name)),
            since_boot: Duration::from_micros(self.get(&format!("{name}Monotonic"))),
        }
    }
}

impl From<Properties> for Unit {
    fn from(mut all: Properties) -> Self {
        type Exec = (String, Vec<String>, bool, u64, u64, u64, u64, u32, i32, i32);
        Self {
            load_state: all.get("LoadState"),
            active_state: all.get("ActiveState"),
            sub_state: all.get("SubState"),
            result: all.get("Result"),
            invocation: all.get::<Vec<u8>>("InvocationID").iter().map(|byte| format!("{byte:02x}")).collect(),
            job: all.take::<(u32, OwnedObjectPath)>("Job").map(|(id, _)| id).filter(|id| *id != 0),
            main_pid: all.get("MainPID"),
            restarts: all.get("NRestarts"),
            exit: (all.get("ExecMainCode"), all.get("ExecMainStatus")),
            started: all.moment("ExecMainStartTimestamp"),
            became_active: all.moment("ActiveEnterTimestamp"),
            control_group: all.get("ControlGroup"),
            command: all.get::<Vec<Exec>>("ExecStart").pop().map(|exec| exec.1).unwrap_or_default(),
            environment: all.get("Environment"),
            environment_files: all
                .get::<Vec<(String, bool)>>("EnvironmentFiles")
                .into_iter()
                .map(|file| file.0)
                .collect(),
            working_directory: all.get("WorkingDirectory"),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn unit_names_are_escaped_as_systemd_does() {
        assert_eq!(super::unit_path("k3s-agent.service"), "/org/freedesktop/systemd1/unit/k3s_2dagent_2eservice");
    }
}
