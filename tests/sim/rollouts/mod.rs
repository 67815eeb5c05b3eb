//! Scripted rollouts that are about order and timing: the real controller, commands and daemons, on virtual time.
//! tests/e2e/pools has those that need the real API server's schemas, RBAC or audit log.

mod evidence;
mod forecasts;
mod membership;
mod memory;
mod overrides;
mod restarts;
mod reverts;
mod testbed;
