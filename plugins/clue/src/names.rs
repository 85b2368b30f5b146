//! Names that suggest a coordinate, a weight or a batch.
//!
//! These never choose a column. They only tell the engine which unused ones make a guess
//! ambiguous.

/// How many prefixes a stem may have, and how many suffixes.
const MAX_AFFIXES: usize = 2;

/// Words that mark a column as something other than the measurement itself: `true_x`, `energy_err`.
const QUALIFIERS: &[&str] = &[
    "true", "truth", "mc", "gen", "sim", "err", "error", "sigma", "std", "unc", "vertex", "vtx",
    "momentum", "velocity", "beam", "total",
];

/// The ways to spell one kind of column. Prefixes and suffixes may be joined to a stem by anything
/// or nothing.
struct NamePattern {
    prefixes: &'static [&'static str],
    stems: &'static [&'static str],
    suffixes: &'static [&'static str],
    /// Whether a stem counts among any other words too.
    is_distinctive: bool,
    /// Those that digits may follow, as in `x2`.
    numbered_stems: &'static [&'static str],
}

const POSITION_PREFIXES: &[&str] = &[
    "pos", "position", "coord", "hit", "rechit", "cell", "pixel", "global", "local", "i",
];
const POSITION_SUFFIXES: &[&str] = &[
    "pos", "position", "coord", "hit", "nm", "um", "µm", "mm", "cm", "m", "km", "rad", "deg", "ns",
    "s",
];
const ENERGY_PREFIXES: &[&str] = &["hit", "rechit", "cell", "raw", "reco"];
const ENERGY_SUFFIXES: &[&str] = &[
    "hit", "dep", "raw", "reco", "ev", "kev", "mev", "gev", "tev", "mip",
];

const AXIS: NamePattern = NamePattern {
    prefixes: POSITION_PREFIXES,
    stems: &["x", "y", "z", "y0", "z0"],
    suffixes: POSITION_SUFFIXES,
    is_distinctive: true,
    numbered_stems: &["x"],
};

/// These often stand beside a full set of coordinates, so they count only beside a lone one.
const OTHER_COORDINATE: NamePattern = NamePattern {
    stems: &[
        "eta",
        "phi",
        "theta",
        "time",
        "row",
        "col",
        "column",
        "lat",
        "latitude",
        "lon",
        "longitude",
    ],
    is_distinctive: false,
    numbered_stems: &[],
    ..AXIS
};

const WEIGHT: NamePattern = NamePattern {
    prefixes: ENERGY_PREFIXES,
    stems: &[
        "weight", "weights", "wgt", "wt", "energy", "energies", "edep",
    ],
    suffixes: ENERGY_SUFFIXES,
    is_distinctive: true,
    numbered_stems: &["weight", "energy"],
};

const SHORT_WEIGHT: NamePattern = NamePattern {
    stems: &["e", "w"],
    is_distinctive: false,
    numbered_stems: &[],
    ..WEIGHT
};

/// A weight is often made from these, so they count only where there is none. Raw counts (`adc`)
/// are no weight before they are calibrated.
const SIGNAL: NamePattern = NamePattern {
    stems: &["charge", "amplitude", "signal", "intensity", "et", "pt"],
    ..SHORT_WEIGHT
};

const BATCH: NamePattern = NamePattern {
    prefixes: &["i", "id", "hit", "cell"],
    stems: &[
        "batch", "event", "evt", "evnt", "ev", "entry", "run", "frame", "layer", "plane",
    ],
    suffixes: &[
        "id", "idx", "index", "n", "nb", "no", "nr", "num", "number", "s",
    ],
    is_distinctive: false,
    numbered_stems: &[],
};

/// A kernel cannot give an output the name of an input, so its copy of `event` is `o_event` or the
/// like.
const COPY_MARKS: &[&str] = &["o", "out", "output", "new", "sel", "selected"];

/// The words of a name in lower case, without a unit in brackets: `hitPosY [mm]` has `hit`, `pos`
/// and `y`.
fn words(name: &str) -> Vec<String> {
    let name = name.split(['[', '(']).next().unwrap_or(name);

    // Put a space at each step from lower to upper case.
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter);
        previous = letter;
    }

    let mut words: Vec<String> = spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect();
    // ROOT's members are called `fX` and `fEvent`.
    if name.starts_with('f') && name.chars().nth(1).is_some_and(char::is_uppercase) {
        words.remove(0);
    }
    words
}

impl NamePattern {
    fn matches(&self, name: &str) -> bool {
        let words = words(name);
        if words.iter().any(|word| QUALIFIERS.contains(&word.as_str())) {
            return false;
        }
        let has_stem = words.iter().any(|word| self.stems.contains(&word.as_str()));
        (self.is_distinctive && has_stem) || self.matches_joined(&words.concat())
    }

    /// Whether `text` is a stem with up to [`MAX_AFFIXES`] prefixes and as many suffixes.
    fn matches_joined(&self, text: &str) -> bool {
        // Every way to strip affixes gives a candidate for the stem.
        let mut candidates = vec![text];
        for _ in 0..MAX_AFFIXES {
            for candidate in candidates.clone() {
                for prefix in self.prefixes {
                    candidates.extend(candidate.strip_prefix(prefix));
                }
            }
            for candidate in candidates.clone() {
                for suffix in self.suffixes {
                    candidates.extend(candidate.strip_suffix(suffix));
                }
            }
        }

        candidates.iter().any(|candidate| {
            let unnumbered = candidate.trim_end_matches(|letter: char| letter.is_ascii_digit());
            self.stems.contains(candidate) || self.numbered_stems.contains(&unnumbered)
        })
    }
}

/// Whether a column may be one more coordinate, beside the `found` that have the usual names.
pub(crate) fn is_like_coordinate(name: &str, found: usize) -> bool {
    AXIS.matches(name) || (found == 1 && OTHER_COORDINATE.matches(name))
}

/// Whether a column may be the weight, beside the `found` that have the usual name.
pub(crate) fn is_like_weight(name: &str, found: usize) -> bool {
    // An energy is `E`, while a lone `e` is as often just the next letter.
    if name == "e" {
        return false;
    }
    WEIGHT.matches(name) || SHORT_WEIGHT.matches(name) || (found == 0 && SIGNAL.matches(name))
}

/// Whether a column may tell batches apart, beside the `found` that have the usual names.
pub(crate) fn is_like_batch(name: &str, found: usize) -> bool {
    let mut unmarked = words(name);
    unmarked.retain(|word| !COPY_MARKS.contains(&word.as_str()));
    BATCH.matches(name) || (found == 0 && BATCH.matches(&unmarked.join("_")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(name: &str) -> [bool; 3] {
        [
            is_like_coordinate(name, 2),
            is_like_weight(name, 0),
            is_like_batch(name, 0),
        ]
    }

    #[test]
    fn usual_spellings_are_of_one_kind_each() {
        let coordinates =
            "y_mm,Y [mm],z(cm),ypos,posZ,hit_z,zmm,x2,y0,x_1,fZ,iy,position.z,z_smeared";
        let weights = "weight [GeV],Weights,energy,E,e_GeV,E (MeV),Edep,hitEnergy,w,wgt,Charge";
        let batches =
            "evt,event_id,EventID,eventNumber,evtno,ievt,ev,fEvent,run,frame,layer_id,Batch #";
        for (kind, names) in [coordinates, weights, batches].into_iter().enumerate() {
            for name in names.split(',') {
                assert_eq!(kinds(name), [0, 1, 2].map(|at| at == kind), "{name}");
            }
        }
    }

    #[test]
    fn ordinary_columns_are_of_no_kind() {
        let names = "adc,id,idx,index,hit_id,label,channel,time,eta,px,vz,true_x,x_err,true_energy,\
                     rho,delta,cluster_id,is_seed,event_time,n_events,type,size,note,,[,e,f,\
                     Unnamed: 0";
        for name in names.split(',') {
            assert_eq!(kinds(name), [false; 3], "{name}");
        }
    }

    #[test]
    fn some_names_count_only_where_little_was_found() {
        assert!(is_like_coordinate("phi", 1) && !is_like_coordinate("phi", 2));
        assert!(is_like_weight("charge", 0) && !is_like_weight("charge", 1));
        assert!(is_like_batch("o_event", 0) && !is_like_batch("o_event", 1));
    }
}
