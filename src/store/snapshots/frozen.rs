//! Stores a snapshot's trees in the content store, for checkpoints and for the files saved before a tool call. A tree
//! that is stored this way is called *frozen*.
//!
//! As with git's tree objects, each folder is one object that has the hashes of its subfolders. So two frozen trees
//! share all folders in which nothing differs, and a checkpoint after a small change costs a few kilobytes.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::entries::{Entries, Entry, Totals, append};
use super::tree::{Listing, Tree};
use crate::disk::Stat;
use crate::disk::hash::Hash;
use crate::store::content::{ContentStore, Marks, Writer};
use crate::store::{Content, Unsaved};
use crate::text::bytes_json::Bytes;

/// The stored form of a [`Tree`]. `folder` is the listing of the scan root, if the root is a folder.
#[derive(Serialize, Deserialize)]
struct FrozenTree {
    path: Bytes,
    above: Vec<Stat>,
    root: Option<Entry>,
    folder: Option<Link>,
}

/// The stored form of a [`Listing`], which refers to the listing's object by its hash.
#[derive(Clone, Serialize, Deserialize)]
enum Link {
    Folder(Hash),
    LeftOut(Unsaved),
    Outline(Hash),
}

/// The start of a folder's object: its totals, and a link for each subfolder by name. The packed entries follow.
type FolderHead = (Totals, Vec<(Bytes, Link)>);

/// Stores the trees, and returns the hash from which [`thaw`] loads them.
pub fn freeze(trees: &[Tree], writer: &Writer) -> io::Result<Hash> {
    let mut frozen_trees = Vec::new();
    for tree in trees {
        let mut folders: Vec<_> =
            tree.folders.iter().map(|(relative, listing)| (Path::new(&relative.0), listing)).collect();
        // Longer paths go first, because a folder's object needs the hashes of its subfolders.
        folders.sort_by_key(|(relative, _)| std::cmp::Reverse(relative.as_os_str().len()));
        let (mut links_in, mut folder) = (FxHashMap::<&Path, Vec<(Bytes, Link)>>::default(), None);
        for (relative, listing) in folders {
            let link = match listing {
                Listing::LeftOut(why) => Link::LeftOut(*why),
                Listing::Outline(times) => Link::Outline(writer.put_bytes(&append(times, Vec::new()))?),
                Listing::Entries(entries) => {
                    let mut links = links_in.remove(relative).unwrap_or_default();
                    links.sort_by(|one, other| one.0.cmp(&other.0));
                    let head = append(&(&entries.totals, links), Vec::new());
                    Link::Folder(writer.put_bytes(&[&head, entries.bytes()].concat())?)
                }
            };
            match relative.parent().zip(relative.file_name()) {
                Some((parent, name)) => links_in.entry(parent).or_default().push((Bytes(name.into()), link)),
                None => folder = Some(link),
            }
        }
        frozen_trees.push(FrozenTree {
            path: Bytes(tree.root_path().into()),
            above: tree.above.clone(),
            root: tree.root.clone(),
            folder,
        });
    }
    writer.put_bytes(&append(&frozen_trees, Vec::new()))
}

/// Loads the trees that [`freeze`] stored under `hash`.
pub fn thaw(hash: Hash, content: &ContentStore) -> io::Result<Vec<Tree>> {
    let mut trees = Vec::new();
    for FrozenTree { path, above, root, folder } in decode::<Vec<FrozenTree>>(&content.read(hash)?)?.0 {
        let mut tree = Tree { above, root, ..Tree::empty(Path::new(&path.0)) };
        let mut pending = Vec::from_iter(folder.map(|link| (PathBuf::new(), link)));
        while let Some((relative, link)) = pending.pop() {
            let listing = match link {
                Link::LeftOut(why) => Listing::LeftOut(why),
                Link::Outline(hash) => Listing::Outline(decode(&content.read(hash)?)?.0),
                Link::Folder(hash) => {
                    let (entries, links) = read_folder(hash, content)?;
                    pending.extend(links.into_iter().map(|(name, link)| (relative.join(name.0), link)));
                    Listing::Entries(Arc::new(entries))
                }
            };
            tree.folders.insert(Bytes(relative.into()), listing);
        }
        trees.push(tree);
    }
    Ok(trees)
}

/// Calls `visit` with the hash of every folder and file in the frozen trees. A folder that is already in `marks` is
/// skipped with its contents, so `visit` must add each hash to `marks` for shared folders to be read only once. Returns
/// false if part of the trees cannot be read.
pub fn each_hash(
    hash: Hash,
    content: &ContentStore,
    marks: &mut Marks,
    visit: &mut dyn FnMut(Hash, &mut Marks),
) -> bool {
    let blob_of = |entry: Entry| if let Content::Blob(hash) = entry.content { Some(hash) } else { None };
    visit(hash, marks);
    let Ok(frozen_trees) = content.read(hash).and_then(|bytes| Ok(decode::<Vec<FrozenTree>>(&bytes)?.0))
    else {
        return false;
    };
    let (mut pending, mut is_whole) = (Vec::new(), true);
    for tree in frozen_trees {
        tree.root.and_then(blob_of).into_iter().for_each(|hash| visit(hash, marks));
        pending.extend(tree.folder);
    }
    while let Some(link) = pending.pop() {
        match link {
            Link::Outline(hash) => visit(hash, marks),
            Link::Folder(hash) if !marks.contains(hash) => {
                visit(hash, marks);
                let Ok((entries, links)) = read_folder(hash, content) else {
                    is_whole = false;
                    continue;
                };
                entries.records().filter_map(|record| record.hash()).for_each(|hash| visit(hash, marks));
                pending.extend(links.into_iter().map(|(_, link)| link));
            }
            Link::Folder(_) | Link::LeftOut(_) => {}
        }
    }
    is_whole
}

fn read_folder(hash: Hash, content: &ContentStore) -> io::Result<(Entries, Vec<(Bytes, Link)>)> {
    let bytes = content.read(hash)?;
    let ((totals, links), packed): (FolderHead, _) = decode(&bytes)?;
    Ok((Entries::of_packed(packed.into(), totals), links))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<(T, &[u8])> {
    postcard::take_from_bytes(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}
