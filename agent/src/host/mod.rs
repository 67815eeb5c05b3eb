//! All contact with the machine.

pub mod input_file;
