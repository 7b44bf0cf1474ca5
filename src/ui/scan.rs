//! A scanned folder, summed up for people.
