//! Operations, as `log` and `show` print them.
