//! Keeps trees in the content store, for checkpoints and for what an unfinished tool call has saved. Such a tree is
//! called *frozen*.
//!
//! Each folder is one object that names the objects of its subfolders. So two frozen trees share all folders in which
//! nothing differs, and a checkpoint after a small change costs a few kilobytes.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::entries::Entry;
use super::entries::{Entries, Totals, append};
use super::tree::{Listing, Tree};
use crate::disk::Stat;
use crate::disk::hash::Hash;
use crate::store::content::{ContentStore, Marks, Writer};
use crate::store::{Content, Unsaved};
use crate::text::bytes_json::Bytes;

#[derive(Serialize, Deserialize)]
struct Top {
    path: Bytes,
    above: Vec<Stat>,
    root: Option<Entry>,
    folder: Option<Link>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Link {
    Folder(Hash),
    LeftOut(Unsaved),
    Outline(Hash),
}

/// The start of a folder's object. Its packed entries follow.
type FolderHead = (Totals, Vec<(Bytes, Link)>);

/// Stores the trees, and returns the hash from which [`thaw`] loads them.
pub fn freeze(trees: &[Tree], writer: &Writer) -> io::Result<Hash> {
    let mut tops = Vec::new();
    for tree in trees {
        let mut folders: Vec<_> =
            tree.folders.iter().map(|(inside, listing)| (Path::new(&inside.0), listing)).collect();
        folders.sort_by_key(|(inside, _)| std::cmp::Reverse(inside.as_os_str().len()));
        let (mut links_in, mut folder) = (FxHashMap::<&Path, Vec<(Bytes, Link)>>::default(), None);
        for (inside, listing) in folders {
            let link = match listing {
                Listing::LeftOut(why) => Link::LeftOut(*why),
                Listing::Outline(times) => Link::Outline(writer.put_bytes(&append(times, Vec::new()))?),
                Listing::Entries(entries) => {
                    let mut links = links_in.remove(inside).unwrap_or_default();
                    links.sort_by(|one, other| one.0.cmp(&other.0));
                    let head = append(&(&entries.totals, links), Vec::new());
                    Link::Folder(writer.put_bytes(&[&head, entries.bytes()].concat())?)
                }
            };
            match inside.parent().zip(inside.file_name()) {
                Some((parent, name)) => links_in.entry(parent).or_default().push((Bytes(name.into()), link)),
                None => folder = Some(link),
            }
        }
        tops.push(Top {
            path: Bytes(tree.top().into()),
            above: tree.above.clone(),
            root: tree.root.clone(),
            folder,
        });
    }
    writer.put_bytes(&append(&tops, Vec::new()))
}

pub fn thaw(hash: Hash, content: &ContentStore) -> io::Result<Vec<Tree>> {
    let mut trees = Vec::new();
    for Top { path, above, root, folder } in decode::<Vec<Top>>(&content.read(hash)?)?.0 {
        let mut tree = Tree { above, root, ..Tree::empty(Path::new(&path.0)) };
        let mut pending = Vec::from_iter(folder.map(|link| (PathBuf::new(), link)));
        while let Some((inside, link)) = pending.pop() {
            let listing = match link {
                Link::LeftOut(why) => Listing::LeftOut(why),
                Link::Outline(hash) => Listing::Outline(decode(&content.read(hash)?)?.0),
                Link::Folder(hash) => {
                    let (entries, links) = read_folder(hash, content)?;
                    pending.extend(links.into_iter().map(|(name, link)| (inside.join(name.0), link)));
                    Listing::Entries(Arc::new(entries))
                }
            };
            tree.folders.insert(Bytes(inside.into()), listing);
        }
        trees.push(tree);
    }
    Ok(trees)
}

/// Calls `visit` with every hash that the frozen trees need, and skips folders that are marked already. `visit` must
/// mark each hash that it is given. Returns false if part of the trees cannot be read.
pub fn each_hash(
    hash: Hash,
    content: &ContentStore,
    marks: &mut Marks,
    visit: &mut dyn FnMut(Hash, &mut Marks),
) -> bool {
    let blob_of = |entry: Entry| if let Content::Blob(hash) = entry.content { Some(hash) } else { None };
    visit(hash, marks);
    let Ok(tops) = content.read(hash).and_then(|bytes| Ok(decode::<Vec<Top>>(&bytes)?.0)) else {
        return false;
    };
    let (mut pending, mut is_whole) = (Vec::new(), true);
    for top in tops {
        top.root.and_then(blob_of).into_iter().for_each(|hash| visit(hash, marks));
        pending.extend(top.folder);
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
