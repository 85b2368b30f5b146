//! Why a loop may be slower in lanes. With any such doubt it times both of its forms.

/// The later ones cost more, so the last that applies is the one to tell the author of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    Branches,
    OtherSizes,
    SlowOperation,
    LargeArray,
    ScatteredReads,
    ScatteredWrites,
    UnevenLoop,
}

impl Doubt {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Branches => "it has branches or checks that differ between items",
            Self::OtherSizes => "it has numbers of other than 32 bits",
            Self::SlowOperation => "it divides or shifts integers, or calls `fma`",
            Self::LargeArray => "it has a large array in each lane",
            Self::ScatteredReads => "its items read from scattered places",
            Self::ScatteredWrites => "its items write to scattered places",
            Self::UnevenLoop => "its items may need different numbers of rounds",
        }
    }
}
