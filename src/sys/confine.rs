//! Namespaces and resource limits, set between fork and exec.
