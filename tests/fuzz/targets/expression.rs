//! Any text in `maxPods` or a reservation is resolved or refused, and a refusal cannot act on a terminal.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    for fault in parsers::faults_of_expression(text) {
        assert!(!fault.contains(char::is_control), "{fault:?}");
    }
});
