//! From bytes to text: UTF-8, or UTF-16 with a byte order mark, which is what the kubelet reads too.

use std::borrow::Cow;

use crate::kubelet::problem::Problem;

/// The text, without its byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err(unreadable("is UTF-32")),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes).map(Cow::Owned),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes).map(Cow::Owned),
        [0x1f, 0x8b, ..] => Err(Problem::error("", "the file is compressed with gzip; decompress it first")),
        [_, 0, _, 0, ..] | [0, _, 0, _, ..] if bytes[0] != bytes[1] => {
            Err(unreadable("looks like UTF-16 without a byte order mark"))
        }
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).map(Cow::Borrowed).map_err(|error| {
            unreadable("has bytes that are not UTF-8 text").at(Some(line_at(rest, error.valid_up_to())))
        }),
    }
}

pub(super) fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Problem> {
    let damaged = || unreadable("is UTF-16 that is damaged or cut off");
    let (pairs, []) = bytes.as_chunks() else { return Err(damaged()) };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().map_err(|_| damaged())
}

fn unreadable(fault: &str) -> Problem {
    Problem::error("", format!("the file {fault}; save it as UTF-8"))
}
