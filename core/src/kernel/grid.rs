//! The size of a launch.

/// The most threads in a launch. A loop's index and stride then add up inside 32 bits.
const MAX_THREADS: u32 = 1 << 30;

/// How much work a launch has.
///
/// A kernel's loops visit every index whatever the grid, so the grid only says how much can run
/// side by side. An empty grid launches nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    count: usize,
    in_blocks: bool,
}

impl Grid {
    /// For `FOR_EACH` and `FOR_EACH_LANES` over `count` items.
    pub fn items(count: usize) -> Self {
        Self {
            count,
            in_blocks: false,
        }
    }

    /// For `FOR_EACH_2D`.
    pub fn items_2d(nx: usize, ny: usize) -> Self {
        Self::items(nx.saturating_mul(ny))
    }

    /// For `FOR_EACH_3D`.
    pub fn items_3d(nx: usize, ny: usize, nz: usize) -> Self {
        Self::items_2d(nx.saturating_mul(ny), nz)
    }

    /// For `FOR_EACH_BLOCK` over `count` blocks.
    pub fn blocks(count: usize) -> Self {
        Self {
            count,
            in_blocks: true,
        }
    }

    /// The number of items or blocks.
    pub fn count(self) -> usize {
        self.count
    }

    /// Whether [`Grid::count`] is of blocks.
    pub fn is_in_blocks(self) -> bool {
        self.in_blocks
    }

    /// How many blocks of `block_size` threads to launch. The count must fit in 32 bits.
    #[inline]
    pub(super) fn block_count(self, block_size: u32) -> u32 {
        let count = self.count as u32;
        let wanted = if self.in_blocks {
            count
        } else {
            count.div_ceil(block_size)
        };
        wanted.min(MAX_THREADS / block_size.next_power_of_two())
    }
}
