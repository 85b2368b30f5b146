//! The Arrow reader allocates whatever a file's length fields ask for, and a refused allocation ends the process.
//! So those fields are checked first.

const CONTINUATION: &[u8] = &[0xff; 4];

/// The largest size that a part of the file unpacks to, or `None` if a part reaches past the file's end.
pub(super) fn largest_part(bytes: &[u8]) -> Option<u64> {
    let mut largest = 0;
    if !bytes.starts_with(b"ARROW1") {
        let mut rest = bytes;
        while !rest.is_empty() {
            rest = message(rest, &mut largest)?;
        }
        return Some(largest);
    }
    let (rest, footer_len) = bytes.strip_suffix(b"ARROW1")?.split_last_chunk()?;
    let footer = arrow_ipc::root_as_footer(
        &rest[rest
            .len()
            .checked_sub(u32::from_le_bytes(*footer_len) as usize)?..],
    )
    .ok()?;
    for block in footer
        .recordBatches()
        .into_iter()
        .chain(footer.dictionaries())
        .flatten()
    {
        let len = size(block.bodyLength())?.checked_add(size(block.metaDataLength().into())?)?;
        message(
            bytes.get(size(block.offset())?..)?.get(..len)?,
            &mut largest,
        )?;
    }
    Some(largest)
}

fn size(field: i64) -> Option<usize> {
    field.try_into().ok()
}

/// Checks the message at the start of `bytes`, and gives what follows it.
fn message<'a>(bytes: &'a [u8], largest: &mut u64) -> Option<&'a [u8]> {
    let (len, rest) = bytes
        .strip_prefix(CONTINUATION)
        .unwrap_or(bytes)
        .split_first_chunk()?;
    let (header, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
    if header.is_empty() {
        return Some(&[]);
    }
    let header = arrow_ipc::root_as_message(header).ok()?;
    let (body, rest) = rest.split_at_checked(size(header.bodyLength())?)?;
    let batch = header
        .header_as_record_batch()
        .or_else(|| header.header_as_dictionary_batch()?.data());
    let packed = batch
        .filter(|batch| batch.compression().is_some())
        .and_then(|batch| batch.buffers());
    for buffer in packed
        .into_iter()
        .flatten()
        .filter(|buffer| buffer.length() > 0)
    {
        let unpacked = i64::from_le_bytes(*body.get(size(buffer.offset())?..)?.first_chunk()?);
        *largest = unpacked.unsigned_abs().max(*largest);
    }
    Some(rest)
}
