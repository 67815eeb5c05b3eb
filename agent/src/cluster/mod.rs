//! All contact with the API server.

pub mod client;
