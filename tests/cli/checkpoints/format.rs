//! Version 1 of the stored format, written here byte by byte. If this test fails, the build cannot
//! open checkpoints that users have.

use serde_json::json;

use super::*;

/// A number in postcard's format: seven bits to a byte, with the lowest first.
fn number(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

fn text(text: &str) -> Vec<u8> {
    [number(text.len() as u64), text.into()].concat()
}

fn file(contents: &[u8]) -> Vec<u8> {
    let hash = blake3::hash(contents).as_bytes().to_vec();
    let size = number(contents.len() as u64);
    // The inode and the size, the time of modification, and the time of change, which is optional.
    let stamp = [number(7), size.clone(), vec![2, 4], vec![1, 6, 8]].concat();
    [vec![1], hash, size, stamp].concat()
}

fn list(w: &World, large: &[u8]) -> Vec<u8> {
    let top = w.work.to_str().unwrap();
    let header = json!({
        "version": 1, "time": "2026-01-01T00:00:00Z", "occasion": "launch", "only": [],
        "coverage": {
            "dirs": [top], "private_views": [], "single_files": [], "hidden": [],
            "rebuildable": [], "keep": [], "skip": [], "limit_mib": 10,
        },
    });
    let owner = number(w.user.owner().into());
    let mut list = format!("{header}\n").into_bytes();
    let mut hasher = blake3::Hasher::new();
    for (shared, rest, mode, node) in [
        (0, top, 0o750, vec![0]),
        (top.len(), "/large", 0o600, file(large)),
        (top.len() + 2, "ink", 0o777, [vec![2], text("to")].concat()),
        (top.len(), "/out", 0o755, vec![4, 2, 7, 1, 8, 9]),
        (top.len(), "/pipe", 0o640, vec![3]),
        (top.len(), "/small", 0o755, file(b"small")),
    ] {
        let path = [number(shared as u64), text(rest)].concat();
        let record = [path, number(mode), owner.clone(), owner.clone(), node].concat();
        list.extend((record.len() as u32).to_le_bytes());
        list.extend(&record);
        hasher.update(&record);
    }
    list.extend([0; 4]);
    list.extend(hasher.finalize().as_bytes());
    list
}

#[test]
fn a_checkpoint_of_version_1_is_restored_whole() {
    let w = World::plain();
    run(&w, "true");
    let large = noise(1, 1 << 20);
    let hash = blake3::hash(b"small");
    let pack = [
        b"small",
        &hash.as_bytes()[..],
        &[5, 0, 0, 0],
        &1_u64.to_le_bytes(),
    ]
    .concat();
    w.file(folder(&w).join("1.list"), list(&w, &large));
    w.file(folder(&w).join("any.pack"), pack);
    w.file(
        folder(&w).join(format!("{}.file", blake3::hash(&large))),
        &large,
    );

    undo(&w, args![]).ok().prints("left out: out (hidden");
    let expected = Tree::from([
        (w.work.clone(), (libc::S_IFDIR | 0o750, vec![])),
        (w.work.join("large"), (libc::S_IFREG | 0o600, large)),
        (w.work.join("link"), (libc::S_IFLNK | 0o777, "to".into())),
        (w.work.join("pipe"), (libc::S_IFIFO | 0o640, vec![])),
        (
            w.work.join("small"),
            (libc::S_IFREG | 0o755, "small".into()),
        ),
    ]);
    assert_same(&tree(&w, "work"), &expected);
}
