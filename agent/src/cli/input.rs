//! The FILE argument of a command.

use std::io::{self, ErrorKind};
use std::path::Path;

use agent_api::text::inert;
use agent_client::input_file;
use agent_config::kubelet::problem::{Problem, ProblemCode};

/// The bytes of a file, or of standard input for `-`.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    let (name, bytes) = if path == Path::new("-") {
        ("standard input".to_owned(), input_file::read_from(io::stdin().lock()))
    } else {
        (inert(&path.to_string_lossy()), input_file::read(path))
    };
    bytes.map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::FileTooLarge => "give one config, not a dump of many",
            ErrorKind::IsADirectory => "name a file in it",
            ErrorKind::PermissionDenied => "run as a user who may read it",
            _ => "check the path",
        };
        Problem::error(ProblemCode::UnreadableFile, format!("cannot read {name}: {error}; {advice}"))
    })
}
