//! What a file cannot say about itself.

/// How files are read.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The names of the columns, in place of those in the file. A text file then needs no header.
    pub columns: Option<Vec<String>>,
    /// The decimal mark of a text file, where its numbers leave that open.
    pub decimal: Option<Decimal>,
    /// Lines to pass over at the top of a text file.
    pub skip_lines: Option<usize>,
    /// Which table to read of a file that has several, such as a tree of a ROOT file.
    pub tree: Option<String>,
    /// The most bytes that a file may unpack to: 4 GiB unless changed.
    pub max_size_bytes: u64,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            columns: None,
            decimal: None,
            skip_lines: None,
            tree: None,
            max_size_bytes: 4 << 30,
        }
    }
}

/// What stands between the whole part of a number and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    /// `1.5`
    Point,
    /// `1,5`
    Comma,
}
