//! File reorganizations: `scan` describes a folder, and `apply` carries out a plan.
