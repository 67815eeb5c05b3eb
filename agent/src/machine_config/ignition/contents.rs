//! The bytes that an Ignition file entry stands for.

use std::io::Read as _;

use flate2::bufread::MultiGzDecoder;
use serde_json::Value;

use crate::kubelet::document::MAX_FILE_BYTES;
use crate::machine_config::data_url;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has no content; give contents.source as a data: URL")]
    NoSource,
    #[error(transparent)]
    Url(#[from] data_url::Error),
    #[error("the compression is unknown; use gzip, or none")]
    UnknownCompression,
    #[error("the content is gzip, but the entry does not say so; add `compression: gzip`")]
    UndeclaredGzip,
    #[error("the content is not gzip; compress it, or remove `compression`")]
    NotGzip,
    #[error("the gzip data is damaged or cut off; compress it again")]
    DamagedGzip,
    #[error("the kubelet's files are larger than the limit of {} MiB when decompressed; check what made them", MAX_FILE_BYTES >> 20)]
    TooLarge,
}

impl Error {
    /// The key of the entry that is at fault.
    pub fn key(&self) -> &'static str {
        match self {
            Self::UnknownCompression | Self::UndeclaredGzip | Self::NotGzip => "contents.compression",
            Self::NoSource | Self::Url(_) | Self::DamagedGzip | Self::TooLarge => "contents.source",
        }
    }
}

/// What is decoded comes out of `room`, also on failure, so that many entries cannot cost more than one.
pub fn read(contents: &Value, room: &mut usize) -> Result<Vec<u8>, Error> {
    let source = contents["source"].as_str().filter(|source| !source.is_empty()).ok_or(Error::NoSource)?;
    let stored = data_url::decode(source)?;
    let compression = &contents["compression"];
    let mut bytes = Vec::new();
    let mut whole = true;
    match (compression.is_null() || compression == "", stored.starts_with(&GZIP_MAGIC)) {
        (true, false) => bytes = stored,
        (true, true) => return Err(Error::UndeclaredGzip),
        (false, _) if compression != "gzip" => return Err(Error::UnknownCompression),
        (false, false) => return Err(Error::NotGzip),
        (false, true) => {
            whole = MultiGzDecoder::new(&stored[..]).take(*room as u64 + 1).read_to_end(&mut bytes).is_ok()
        }
    }
    let left = room.checked_sub(bytes.len());
    *room = left.unwrap_or(0);
    match left {
        None => Err(Error::TooLarge),
        Some(_) if !whole => Err(Error::DamagedGzip),
        Some(_) => Ok(bytes),
    }
}
