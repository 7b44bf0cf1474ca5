//! The table of programs, split into files by subject.
//!
//! A program needs a row only if it takes options with values, starts other programs, or has a known effect on
//! files. [`Program`] explains a row, and the top of `programs/options.rs` explains the option strings in it.

mod development;
mod file_tools;
mod operations;
mod wrappers;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::program::{Program, program};

const UNKNOWN: Program = program("", "");

fn all() -> impl Iterator<Item = &'static Program> {
    [file_tools::ROWS, wrappers::ROWS, development::ROWS, operations::ROWS].into_iter().flatten()
}

/// Returns the row for the program called `name`. An unknown program gets an empty row.
pub fn find(name: &str) -> &'static Program {
    static BY_NAME: LazyLock<FxHashMap<&str, &Program>> =
        LazyLock::new(|| all().flat_map(|row| row.names.split(' ').map(move |name| (name, row))).collect());
    BY_NAME.get(name).copied().unwrap_or(&UNKNOWN)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::matching::one_of;

    #[test]
    fn each_name_has_one_row() {
        for name in all().flat_map(|program| program.names.split(' ')) {
            assert_eq!(all().filter(|program| one_of(name, program.names)).count(), 1, "{name:?}");
        }
    }
}
