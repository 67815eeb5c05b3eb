//! The promises under faults. docs/internals/reliability.md says what each test shows.

mod api;
mod blame;
mod disks;
mod inject;
mod kills;
mod last_good;
mod power_cut;
mod proxy;
mod soak;
mod subject;
mod systemd;
mod usage;
mod writers;
