//! Reads a config that a user names, never more of it than the limit.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "a user's file may be a pipe, and is not simulated"
)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use agent_config::kubelet::document::limits::MAX_INPUT_BYTES;

/// Past the limit, the error is of kind `FileTooLarge`.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_from(File::open(path)?)
}

pub fn read_from(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_INPUT_BYTES {
        let message = format!("it is larger than the limit of {} MiB", MAX_INPUT_BYTES >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_source_is_cut_off_and_one_at_the_limit_is_not() {
        assert_eq!(read_from(io::repeat(b' ')).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
        assert_eq!(read_from(io::repeat(b' ').take(MAX_INPUT_BYTES as u64)).unwrap().len(), MAX_INPUT_BYTES);
    }
}
