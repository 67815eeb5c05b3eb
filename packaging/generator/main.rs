//! Writes the kustomize bases and the chart's objects: `cargo run --example generate-packaging`.
#![allow(clippy::disallowed_methods, reason = "it is no part of the product, and is not simulated")]

mod files;

use std::path::Path;

use anyhow::Context as _;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    for (path, text) in files::all().await? {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging").join(path);
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
