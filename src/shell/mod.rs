//! Command text to a syntax tree and words. The only user of the parser crate.
