//! Decides what a change means for one node. No I/O.
