//! The most that a source may be. `docs/kernel-language.md` states these.

/// With all its includes.
pub(crate) const SOURCE_BYTES: usize = 16 << 20;
pub(crate) const INCLUDED_FILES: usize = 4096;
pub(crate) const INCLUDE_DEPTH: usize = 64;

/// All that are read from files, or made by macros.
pub(crate) const TOKENS: usize = 4_000_000;
/// Of a name or a string that `##` or `#` makes.
pub(crate) const TOKEN_BYTES: usize = 4096;

/// Of brackets, statements, types, macro arguments, and calls of helpers.
pub(crate) const NESTING: usize = 128;
/// Of one chain such as `a + b + c`.
pub(crate) const CHAIN_OPERATORS: usize = 2048;
/// Of the generated code, in which helpers are inlined. clang takes 256.
pub(crate) const BLOCK_DEPTH: usize = 224;
/// Of the IR, with helpers inlined.
pub(crate) const STATEMENTS: usize = 500_000;

/// Of one array or struct.
pub(crate) const OBJECT_BYTES: u64 = 16 << 20;
/// Of all the tables at file scope.
pub(crate) const TABLE_BYTES: u64 = 16 << 20;
/// Of a `STRUCT`.
pub(crate) const STRUCT_BYTES: usize = 64 << 10;
/// That the pointers of one kernel may point into.
pub(crate) const REGIONS: usize = 4096;
/// That may fail, in one kernel. A fault has 16 bits for its number, and one number is for none.
pub(crate) const SITES: usize = 65_000;
/// Of the checker's recursion: all that is nested in a helper, and in those that first call it.
pub(crate) const CHECKER_DEPTH: usize = 4096;
