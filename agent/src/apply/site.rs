//! This host, as found: its settings, its kubelet and its way to the API.

use crate::cluster::link::Link;
use crate::contract::reason::{Code, Reason};
use crate::host::identity::Identity;
use crate::host::layout::{self, Layout};
use crate::host::service::{self, Status};
use crate::host::systemd::Systemd;
use crate::settings::Settings;
use crate::state::model::State;

#[derive(Clone)]
pub struct Site {
    pub settings: Settings,
    pub systemd: Systemd,
    pub layout: Layout,
    /// `None` for a kubelet that is in no cluster.
    pub link: Option<Link>,
}

impl Site {
    /// `link` is one that the caller has already.
    pub fn new(settings: Settings, systemd: Systemd, layout: Layout, link: Option<Link>) -> Self {
        let in_cluster = settings.kubeconfig.is_some() || layout.kubeconfig.is_some();
        let link =
            in_cluster.then(|| link.unwrap_or_else(|| Link::new(Identity::find(&settings, Some(&layout)).credentials)));
        Self { settings, systemd, layout, link }
    }

    pub async fn discover(settings: Settings, state: &State) -> Result<Self, Reason> {
        let systemd = Systemd::default();
        let layout = layout::discover(&systemd, &settings, state.remembered_args()).await?;
        Ok(Self::new(settings, systemd, layout, None))
    }

    pub async fn status(&self) -> Result<Status, Reason> {
        let status = service::status(&self.systemd, &self.layout).await;
        status.map_err(|error| Reason::new(Code::HostError, format!("{error:#}. Check D-Bus; the agent tries again")))
    }
}
