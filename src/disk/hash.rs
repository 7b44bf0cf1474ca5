//! The hash that names a file's content: the first 128 bits of BLAKE3.
//!
//! BLAKE3 is fed each 64 KB block that is not all zeros, followed by the block's offset, and finally the file's length.
//! So a sparse file has the same hash as a dense file with the same bytes, and its holes need not be read.

use std::fs::File;
use std::{fmt, io};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::content::{BLOCK, each_block};

/// The identity of a file's content. Two files have the same hash if they have the same bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(pub [u8; 16]);

/// Computes a [`Hash`] from the blocks of one file, which it must be given in order.
#[derive(Default)]
pub struct Hasher(blake3::Hasher);

impl Hasher {
    /// Adds a block, and returns whether it holds data. A block of zeros adds nothing to the hash.
    pub fn add_block(&mut self, offset: u64, block: &[u8]) -> bool {
        let has_data = block.chunks(64).any(|part| part.iter().fold(0, |bits, byte| bits | byte) != 0);
        if has_data {
            self.0.update(block).update(&offset.to_le_bytes());
        }
        has_data
    }

    pub fn finish(mut self, length: u64) -> Hash {
        let mut hash = [0; 16];
        self.0.update(&length.to_le_bytes()).finalize_xof().fill(&mut hash);
        Hash(hash)
    }
}

impl Hash {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        let mut hasher = Hasher::default();
        for (offset, block) in (0..).step_by(BLOCK as usize).zip(bytes.chunks(BLOCK as usize)) {
            hasher.add_block(offset, block);
        }
        hasher.finish(bytes.len() as u64)
    }

    /// Returns a hash for content that is stored in chunks, from the chunks' hashes in order. It never equals the hash
    /// of a file's bytes.
    pub fn of_parts(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut hasher = Hasher(blake3::Hasher::new_derive_key("guard: the hashes of parts"));
        parts.into_iter().for_each(|part| _ = hasher.0.update(&part.0));
        hasher.finish(0)
    }

    /// Hashes the first `length` bytes of `file`.
    pub fn of_file(file: &File, length: u64) -> io::Result<Self> {
        let mut hasher = Hasher::default();
        each_block(file, length, |offset, block| {
            hasher.add_block(offset, block);
            Ok(())
        })?;
        Ok(hasher.finish(length))
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        let number = u128::from_str_radix(text, 16).ok().filter(|_| text.len() == 32)?;
        Some(Self(number.to_be_bytes()))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Deserialize::deserialize(deserializer).map(Self);
        }
        let text = String::deserialize(deserializer)?;
        Self::from_hex(&text).ok_or_else(|| serde::de::Error::custom("not a hash"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::files::FileExt;

    #[test]
    fn holes_and_zeros_are_the_same_content() {
        let [sparse, dense] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let length = 5 * BLOCK + 3;
        dense.write_all_at(&vec![0; length as usize], 0).unwrap();
        for file in [&sparse, &dense] {
            file.write_all_at(b"end", 5 * BLOCK).unwrap();
        }
        let hash = Hash::of_file(&sparse, length).unwrap();
        assert_eq!(Hash::of_file(&dense, length).unwrap(), hash);
        assert_eq!(Hash::of_bytes(&[&vec![0; 5 * BLOCK as usize][..], b"end"].concat()), hash);
        assert_eq!(Hash::from_hex(&hash.to_string()), Some(hash));

        dense.write_all_at(b"x", BLOCK).unwrap();
        assert_ne!(Hash::of_file(&dense, length).unwrap(), hash);
    }
}
