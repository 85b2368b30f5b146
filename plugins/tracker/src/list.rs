//! Lists of unknown length: count for each item, scan, and fill in. Nothing is ever dropped to make one fit.

use septum_primitives::Scan;
use septum_sdk::{Context, Number, Result, Span, bail};

/// The counts of a list, and then its offsets.
pub(crate) struct List<'a> {
    pub offsets: Span<'a, u32>,
    pub total: Span<'a, u64>,
}

impl<'a> List<'a> {
    /// `make` runs twice: first with a length of 0, when its kernel counts, and then with the list's length.
    /// `width` is how many values of one span each entry takes.
    pub fn make<T>(
        cx: Context<'a>,
        scan: &Scan<u32>,
        (name, items, width): (&str, usize, usize),
        make: impl Fn(&Self, usize) -> Result<T>,
    ) -> Result<(Span<'a, u32>, T)> {
        const REMEDY: &str = "raise `pt_min`, or split the hits into frames";
        let zeros = cx.filled("offsets", 2 + items + 1, 0_u32)?;
        let list = Self {
            total: zeros.slice(0..2)?.cast()?,
            offsets: zeros.slice(2..zeros.len())?,
        };
        let empty = make(&list, 0)?;
        scan.exclusive(cx, &list.offsets)?;
        let (len, most) = (list.total.read()?[0], i32::MAX as usize / width - 1);
        if len > most as u64 {
            bail!(
                OutOfMemory,
                "there are more than {most} {name}, which is the limit; {REMEDY}"
            );
        }
        let filled = if len == 0 {
            Ok(empty)
        } else {
            make(&list, len as usize)
        };
        Ok((
            list.offsets,
            filled.map_err(|error| {
                error.context(format_args!("there are {len} {name} ({REMEDY})"))
            })?,
        ))
    }
}

/// Two columns from one allocation, since each allocation takes the device's lock.
pub(crate) fn pair<'a, T: Number>(
    cx: Context<'a>,
    name: &str,
    len: usize,
) -> Result<[Span<'a, T>; 2]> {
    let both = cx.scratch(name, 2 * len)?;
    Ok([both.slice(0..len)?, both.slice(len..2 * len)?])
}
