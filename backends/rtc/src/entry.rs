//! The file of one compiled unit.
//!
//! ```text
//! septum-code 1 CHECKSUM       the digest of all that follows this line
//! {"unit": …, "key": …, …}     the header, as one line of JSON
//! CODE                         the compiler's output, up to the end of the file
//! ```

use septum_core::lang::CodeInfo;
use serde::{Deserialize, Serialize};

use crate::key::{Key, digest};

/// How a file starts. The number is the version of the format.
const MAGIC: &[u8] = b"septum-code 1 ";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Header {
    /// The unit's name.
    pub unit: String,
    pub key: Key,
    /// One for each kernel of the unit. An entry of the first release has none.
    #[serde(default)]
    pub kernels: Vec<CodeInfo>,
    /// What the front end warned of, which each process that loads the code repeats.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    pub header: Header,
    pub code: Vec<u8>,
}

impl Entry {
    pub fn encode(&self) -> Vec<u8> {
        // Strings and integers always serialize.
        let mut body = serde_json::to_vec(&self.header).unwrap_or_default();
        body.push(b'\n');
        body.extend_from_slice(&self.code);

        let checksum = digest([&body]);
        [MAGIC, checksum.as_bytes(), b"\n", &body].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let rest = bytes.strip_prefix(MAGIC).ok_or(DecodeError::Format)?;
        let (checksum, body) = split_line(rest).ok_or(DecodeError::Truncated)?;
        if checksum != digest([body]).as_bytes() {
            return Err(DecodeError::Checksum);
        }

        let (header, code) = split_line(body).ok_or(DecodeError::NoHeader)?;
        Ok(Self {
            header: serde_json::from_slice(header).map_err(DecodeError::InvalidHeader)?,
            code: code.to_vec(),
        })
    }
}

/// The bytes before the first newline, and those after it.
fn split_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|&byte| byte == b'\n')?;
    Some((&bytes[..end], &bytes[end + 1..]))
}

/// Why a file's bytes are not an entry.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("it is not in this version's format")]
    Format,
    #[error("it is cut short")]
    Truncated,
    #[error("its checksum is wrong")]
    Checksum,
    #[error("it has no header")]
    NoHeader,
    #[error("its header cannot be read")]
    InvalidHeader(#[source] serde_json::Error),
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::Request;

    #[test]
    fn an_entry_is_read_back_whole_or_not_at_all() {
        let request = Request {
            target: "cpu".into(),
            abi: 1,
            translation_digest: "t".into(),
            flags: vec!["-O3\n".into()],
            source_digest: "s".into(),
            constants: vec![],
            launch_bounds: vec![],
        };
        let key = Key {
            request,
            arch: "avx2".into(),
            compiler: "gcc".into(),
        };
        let entry = Entry {
            header: Header {
                unit: "a/b.c".into(),
                key,
                kernels: vec![CodeInfo::default()],
                warnings: vec!["two\nlines".into()],
            },
            code: b"\n\0code\n".to_vec(),
        };

        let bytes = entry.encode();
        assert_eq!(Entry::decode(&bytes).unwrap(), entry);

        for at in 0..bytes.len() {
            assert!(Entry::decode(&bytes[..at]).is_err(), "cut at {at}");

            let mut changed = bytes.clone();
            changed[at] ^= 0x20;
            assert!(Entry::decode(&changed).is_err(), "changed at {at}");
        }
    }
}
