//! SHA-256 digests, which tell whether a file is still as it was written.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

const BLOCK_BYTES: usize = 64 << 10;

/// The SHA-256 of some bytes, in hexadecimal.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The SHA-256 of a regular file of any size, in hexadecimal.
pub(crate) fn digest_of_file(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is no regular file"));
    }
    digest_of_stream(File::open(path)?)
}

/// The same for all that can be read.
pub(crate) fn digest_of_stream(mut file: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        match file.read(&mut block)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            len => hasher.update(&block[..len]),
        }
    }
}
