//! Tests of the content store.

use std::io::Read;

use super::*;

fn scratch() -> (tempfile::TempDir, ContentStore) {
    let folder = tempfile::tempdir().unwrap();
    let store = ContentStore::new(folder.path().into(), false);
    (folder, store)
}

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Stores `bytes` as a file. Returns the hash, and how many bytes were added to the store.
fn put(store: &ContentStore, bytes: &[u8]) -> (Hash, u64) {
    let (file, writer) = (tempfile::tempfile().unwrap(), store.writer().unwrap());
    file.write_all_at(bytes, 0).unwrap();
    let hash = writer.put_file(&file, bytes.len() as u64).unwrap();
    writer.commit().unwrap();
    (hash, writer.written())
}

fn reopened(store: &ContentStore) -> ContentStore {
    ContentStore::new(store.folder.clone(), false)
}

#[test]
fn a_stream_comes_back_and_only_the_same_bytes_have_its_hash() {
    let (_folder, store) = scratch();
    let put = |bytes: &[u8]| {
        let writer = store.writer().unwrap();
        let (hash, length) = writer.put_stream(&mut &*bytes).unwrap();
        writer.commit().unwrap();
        assert!(length == bytes.len() as u64 && reopened(&store).read(hash).unwrap() == bytes);
        (hash, writer.written())
    };
    for length in [1, 256 << 10, (256 << 10) + 1, 512 << 10, 7 << 20] {
        let mut bytes = noise(length as u64, length);
        let (hash, _) = put(&bytes);
        assert_eq!(put(&bytes), (hash, 0));
        bytes[length / 2] ^= 1;
        let (changed, written) = put(&bytes);
        assert!(changed != hash && written < 600 << 10, "{length}: {written}");
    }
}

#[test]
fn files_of_every_shape_come_back() {
    let (_folder, store) = scratch();
    let holey = [noise(1, 300_000), vec![0; 400_000], noise(2, 10), vec![0; 200_000]].concat();
    for bytes in
        [Vec::new(), b"text".to_vec(), noise(3, 256 << 10), noise(4, 9 << 20), holey, vec![0; 1 << 20]]
    {
        let (hash, _) = put(&store, &bytes);
        assert_eq!(hash, Hash::of_bytes(&bytes));
        assert!(reopened(&store).read(hash).unwrap() == bytes);

        let (mut target, mut copied) = (tempfile::tempfile().unwrap(), Vec::new());
        target.write_all_at(&[7; 2 << 20], 0).unwrap();
        store.copy_to(hash, &target).unwrap();
        target.read_to_end(&mut copied).unwrap();
        assert!(copied == bytes);
    }
}

#[test]
fn a_small_change_to_a_large_file_costs_little() {
    let (_folder, store) = scratch();
    let mut bytes = noise(1, 6 << 20);
    assert!(put(&store, &bytes).1 > 6 << 20);
    assert_eq!(put(&store, &bytes).1, 0);
    bytes.splice(3_000_000..3_000_000, *b"one more row");
    assert!(put(&store, &bytes).1 < 600 << 10);
}

#[test]
fn no_damaged_byte_is_returned_and_storing_the_file_again_mends_it() {
    let bytes = b"a line that must not change\n".repeat(3);
    for name in ["0.pack", "recent"] {
        let (_folder, store) = scratch();
        let (hash, _) = put(&store, &bytes);
        let path = store.folder.join(name);
        let sound = fs::read(&path).unwrap();
        for at in 0..sound.len() {
            let mut changed = sound.clone();
            changed[at] ^= 0x10;
            fs::write(&path, changed).unwrap();
            assert!(reopened(&store).read(hash).is_err(), "{name} at {at}");
        }
        put(&reopened(&store), &bytes);
        assert_eq!(reopened(&store).read(hash).unwrap(), bytes);
    }
}

#[test]
fn a_lost_index_is_built_again_from_the_packs() {
    let (_folder, store) = scratch();
    let (hash, _) = put(&store, &noise(1, 1 << 20));
    fs::remove_file(store.folder.join("recent")).unwrap();
    assert!(reopened(&store).read(hash).is_err());
    store.rebuild_index().unwrap();
    assert!(reopened(&store).read(hash).unwrap() == noise(1, 1 << 20));
}

#[test]
fn a_sweep_leaves_no_trace_of_what_is_unmarked_and_old_handles_still_read() {
    let (_folder, store) = scratch();
    let writer = store.writer().unwrap();
    let many: Vec<Hash> = (0..5000).map(|seed| writer.put_bytes(&noise(seed, 40)).unwrap()).collect();
    writer.commit().unwrap();
    drop(writer);
    let (secret, reader) = (noise(4000, 40), reopened(&store));
    assert_eq!(reader.read(many[4000]).unwrap(), secret);

    let mut marks = Marks::default();
    assert!(many[..10].iter().all(|hash| marks.mark(&store, *hash) > Some(40)));
    Sweep::begin(&store).unwrap().finish(&marks).unwrap();

    assert_eq!(reader.read(many[3]).unwrap(), noise(3, 40));
    assert!(reader.read(many[4000]).is_err());
    for file in fs::read_dir(&store.folder).unwrap() {
        assert!(!fs::read(file.unwrap().path()).unwrap().windows(40).any(|bytes| bytes == secret));
    }
}

#[test]
fn a_writer_keeps_to_its_limit() {
    let (_folder, store) = scratch();
    let writer = store.writer_within(1000).unwrap();
    assert_eq!(writer.put_bytes(&noise(1, 2000)).unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert!(writer.put_bytes(&noise(1, 500)).is_ok());
}
