//! The file of one compiled unit: a line with the format and a checksum of the rest, a line of JSON, then the code.

use serde::{Deserialize, Serialize};

use crate::digest;
use crate::key::Key;

const FORMAT: &str = "septum-code 1 ";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub unit: String,
    pub key: Key,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    pub header: Header,
    pub code: Vec<u8>,
}

impl Entry {
    pub fn encode(&self) -> Vec<u8> {
        let header = serde_json::to_vec(&self.header).unwrap_or_default();
        let body = [&header, b"\n".as_slice(), &self.code].concat();
        [FORMAT.as_bytes(), digest([&body]).as_bytes(), b"\n", &body].concat()
    }

    /// Gives the reason if the bytes are not a whole entry.
    pub fn decode(bytes: &[u8]) -> Result<Self, &'static str> {
        let rest = bytes
            .strip_prefix(FORMAT.as_bytes())
            .ok_or("it is not in this version's format")?;
        let (checksum, body) = split_line(rest).ok_or("it is cut short")?;
        if checksum != digest([body]).as_bytes() {
            return Err("its checksum is wrong");
        }
        let (header, code) = split_line(body).ok_or("it has no header")?;
        Ok(Self {
            header: serde_json::from_slice(header).map_err(|_| "its header cannot be read")?,
            code: code.to_vec(),
        })
    }
}

fn split_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    bytes
        .iter()
        .position(|&byte| byte == b'\n')
        .map(|end| (&bytes[..end], &bytes[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::Request;

    #[test]
    fn an_entry_is_read_back_whole_or_not_at_all() {
        let text = |text: &str| text.to_owned();
        let request = Request {
            target: text("cpu"),
            abi: 1,
            text: text("t"),
            flags: vec![text("-O3\n")],
            source: text("s"),
            constants: vec![],
        };
        let key = Key {
            request,
            arch: text("avx2"),
            compiler: text("gcc"),
        };
        let entry = Entry {
            header: Header {
                unit: text("a/b.c"),
                key,
            },
            code: b"\n\0code\n".to_vec(),
        };
        let bytes = entry.encode();
        assert_eq!(Entry::decode(&bytes), Ok(entry));
        for at in 0..bytes.len() {
            assert!(Entry::decode(&bytes[..at]).is_err(), "cut at {at}");
            let mut changed = bytes.clone();
            changed[at] ^= 0x20;
            assert!(Entry::decode(&changed).is_err(), "changed at {at}");
        }
    }
}
