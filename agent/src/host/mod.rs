//! All contact with the machine.

pub mod facts;
pub mod input_file;
