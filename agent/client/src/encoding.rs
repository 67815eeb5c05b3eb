//! The two forms in which the API server answers: JSON, and for built-in kinds protobuf, which costs it far less.

use std::io::{BufReader, Read};

use bytes::Bytes;
use flate2::bufread::GzDecoder;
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

/// Reads JSON that the server may have compressed, a piece at a time.
pub(crate) fn decode_compressed<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    let gzip = GzDecoder::new(body);
    let json: Box<dyn Read> = if gzip.header().is_some() { Box::new(gzip) } else { Box::new(body) };
    Ok(serde_json::from_reader(BufReader::new(json))?)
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

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::bufread::GzEncoder;

    use super::*;

    #[test]
    fn a_list_reads_the_same_when_compressed_and_not_at_all_when_cut_off() {
        let (plain, mut compressed) = (b"[1, 2, 3]".as_slice(), Vec::new());
        GzEncoder::new(plain, Compression::fast()).read_to_end(&mut compressed).unwrap();
        for body in [plain, &compressed] {
            assert_eq!(decode_compressed(body), Ok(vec![1, 2, 3]));
            for length in 0..body.len() {
                assert!(decode_compressed::<Vec<u8>>(&body[..length]).is_err(), "{length} bytes of {body:?}");
            }
        }
    }
}
