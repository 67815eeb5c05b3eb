//! The two forms in which the API server answers: JSON, and for built-in kinds protobuf, which costs it far less.

use bytes::Bytes;
use jiff::Timestamp;
use prost::Message;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::ApiError;

pub(crate) const JSON: &str = "application/json";
pub(crate) const PROTOBUF_OR_JSON: &str = "application/vnd.kubernetes.protobuf, application/json";
/// What an answer in protobuf starts with.
const MAGIC: &[u8] = b"k8s\0";

/// Kubernetes' `runtime.Unknown`.
#[derive(Message)]
struct Envelope {
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

/// Reads either form.
pub(crate) fn decode<T: Message + Default + DeserializeOwned>(body: &Bytes) -> Result<T, ApiError> {
    if body.starts_with(MAGIC) {
        Ok(T::decode(Envelope::decode(body.slice(MAGIC.len()..))?.raw)?)
    } else {
        Ok(serde_json::from_slice(body)?)
    }
}

/// An object of which we only need to know that it is there.
#[derive(Clone, Copy, Deserialize, Message)]
pub(crate) struct Unread {}

#[derive(Clone, PartialEq, Deserialize, Message)]
#[serde(transparent)]
pub(crate) struct Quantity {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Clone, Copy, Deserialize, Message)]
#[serde(from = "Timestamp")]
pub struct Time {
    /// Since 1970.
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self { seconds: time.as_second() }
    }
}
