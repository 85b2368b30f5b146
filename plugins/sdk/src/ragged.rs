//! Ragged data on the host, laid out as `VIEW` in the kernel language takes it.

use std::ops::Range;

use septum_core::{ErrorDetail, ErrorKind, Result};

/// The values of all groups end to end, with one more offset than there are groups.
///
/// A group that does not exist, or that a mask leaves out, is empty.
///
/// ```
/// # use septum_sdk::Ragged;
/// let vertex_of_track = [1, -1, 0, 1];
/// let tracks = Ragged::group_by(2, vertex_of_track.into_iter().zip(0..));
/// assert_eq!(tracks.view(1), [0, 3]);
/// assert_eq!(tracks.view_range(0..9), [2, 0, 3]);
/// assert!(tracks.view(2).is_empty() && tracks.view_masked(1, &[true, false]).is_empty());
/// assert!(Ragged::new(vec![7], vec![0, 2]).is_err());
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ragged<T> {
    values: Vec<T>,
    offsets: Vec<u32>,
}

impl<T> Ragged<T> {
    /// Offsets must not fall, or pass the end of the values.
    pub fn new(values: Vec<T>, offsets: Vec<u32>) -> Result<Self> {
        let end = offsets.last().map_or(0, |&end| end as usize);
        if !offsets.is_sorted() || end > values.len() {
            return Err(BadOffsets {
                values: values.len(),
            }
            .into());
        }
        Ok(Self { values, offsets })
    }

    /// Sorts values into `groups` by their keys, and keeps their order. One whose key is no
    /// group's, such as -1, is left out.
    pub fn group_by(
        groups: usize,
        keyed: impl IntoIterator<Item = (impl TryInto<usize>, T)>,
    ) -> Self {
        let mut members: Vec<(usize, T)> = Vec::new();
        for (key, value) in keyed {
            if let Ok(group) = key.try_into()
                && group < groups
            {
                members.push((group, value));
            }
        }
        members.sort_by_key(|(group, _)| *group);

        let start_of = |group| members.partition_point(|(other, _)| *other < group) as u32;
        Self {
            offsets: (0..=groups).map(start_of).collect(),
            values: members.into_iter().map(|(_, value)| value).collect(),
        }
    }

    /// The values of all groups.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Where each group starts, and where the last one ends.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// The values of one group.
    pub fn view(&self, group: usize) -> &[T] {
        self.view_range(group..group.saturating_add(1))
    }

    /// The values of those of the groups that exist, as one.
    pub fn view_range(&self, groups: Range<usize>) -> &[T] {
        let end = groups.end.min(self.offsets.len().saturating_sub(1));
        if groups.start < end {
            &self.values[self.offsets[groups.start] as usize..self.offsets[end] as usize]
        } else {
            &[]
        }
    }

    /// The values of one group, if `mask` has a `true` for it.
    pub fn view_masked(&self, group: usize, mask: &[bool]) -> &[T] {
        if mask.get(group) == Some(&true) {
            self.view(group)
        } else {
            &[]
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("offsets must not fall, or pass the end of the {values} values")]
struct BadOffsets {
    values: usize,
}

impl ErrorDetail for BadOffsets {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
