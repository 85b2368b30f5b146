//! One launch on trial: run as a GPU would, as the CPU device does and perhaps on another device, and then compared.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use rand::seq::{IndexedRandom, SliceRandom};
use rand_pcg::Pcg64;
use septum_core::backend::Launch;
use septum_core::lang::abi::{
    self, CpuEntry, PARAMS_WORD, RECORD_WORDS, RECORDS, SHAPE_WORD, STATUS_WORD,
};
use septum_core::lang::{Descriptor, Exactness, Param};
use septum_core::{Error, ErrorKind, Scalar, ScalarType};

use crate::against::Other;
use crate::sandbox::{End, Sandbox, in_child};
use crate::watch::{self, Region};
use crate::{Finding, FindingKind};

const RECORD_BYTES: usize = RECORD_WORDS * size_of::<u32>();

pub(crate) struct Accused {
    pub name: String,
    pub descriptor: Descriptor,
    /// The watched code, and the plain.
    pub entries: [CpuEntry; 2],
    pub other: Option<Other>,
}

pub(crate) struct Trial {
    pub accused: Arc<Accused>,
    pub launch: Launch,
    pub random: Pcg64,
    pub poison: Option<u8>,
    pub timeout: Option<Duration>,
}

pub(crate) enum Verdict {
    Guilty(Finding),
    Mistrial(Error),
}

impl From<std::io::Error> for Verdict {
    fn from(cause: std::io::Error) -> Self {
        Self::Mistrial(Error::new(ErrorKind::Io, cause.to_string()))
    }
}

/// A parameter of the launch. For a span, `bytes` is the device's own memory.
pub(crate) struct Given<'a> {
    pub param: &'a Param,
    pub word: usize,
    pub bytes: &'a [u8],
}

impl Trial {
    /// Leaves the watched run's results in the device's memory, so that whatever order is free gets shuffled.
    ///
    /// # Safety
    ///
    /// The duties of `Stream::submit` hold now.
    pub unsafe fn hold(mut self) -> Result<(), Verdict> {
        let (accused, mut words) = (self.accused.clone(), self.launch.addressed_words().to_vec());
        let (mut given, mut word) = (Vec::new(), PARAMS_WORD);
        for param in &accused.descriptor.params {
            // SAFETY: a span, and the count that it names, are alive and nothing else writes them.
            let bytes = unsafe {
                if param.kind.is_span() {
                    span(&mut words, word, param)
                } else {
                    &[]
                }
            };
            given.push(Given { param, word, bytes });
            word += 1 + usize::from(param.kind.is_span());
        }
        // SAFETY: the status table has this size, and other launches write it with atomics.
        let table = unsafe {
            std::slice::from_raw_parts(
                words[STATUS_WORD] as *const AtomicU32,
                RECORDS * RECORD_BYTES / 4,
            )
        };
        let status: Vec<u8> = table
            .iter()
            .flat_map(|word| word.load(Relaxed).to_ne_bytes())
            .collect();
        let shape = self.vary_shape();
        let watched = self.run(&given, &words, &status, Some(shape))?;
        let plain = self.run(&given, &words, &status, None)?;
        let results = |sandbox: &Sandbox| -> Vec<Vec<u8>> {
            let size = |given: &Given<'_>| {
                if given.param.kind.writes() {
                    given.bytes.len()
                } else {
                    0
                }
            };
            // SAFETY: each slot was given that many bytes, and the child has ended.
            (0..)
                .zip(&given)
                .map(|(slot, given)| unsafe { sandbox.get(slot, size(given)) }.to_vec())
                .collect()
        };
        let (shuffled, usual) = (results(&watched), results(&plain));
        let ticket = abi::own_ticket(&words) as usize;
        // SAFETY: as above.
        let record = &unsafe { watched.get(given.len(), status.len()) }
            [ticket % RECORDS * RECORD_BYTES..][..RECORD_BYTES];
        let is_skipped = abi::is_skipped(&words, |record| {
            table[record * RECORD_BYTES / 4].load(Relaxed)
        });
        if !is_skipped && (ticket == 0 || record[..4] != (ticket as u32).to_ne_bytes()) {
            let how = format!("with one lane and shuffled blocks of {} threads", shape[1]);
            self.compare(
                &given,
                FindingKind::OrderDependence,
                &usual,
                (&shuffled, &how),
            )?;
            if let Some(other) = &accused.other {
                let theirs = other
                    .run(&self.launch, &given, &words)
                    .map_err(Verdict::Mistrial)?;
                self.compare(
                    &given,
                    FindingKind::Divergence,
                    &usual,
                    (&theirs, &format!("on {}", other.name())),
                )?;
            }
        }
        let written: Vec<(usize, Vec<u8>)> = given
            .iter()
            .map(|given| words[given.word] as usize)
            .zip(shuffled)
            .collect();
        let own_record = (ticket != 0).then(|| {
            (
                words[STATUS_WORD] as usize + ticket % RECORDS * RECORD_BYTES,
                record.to_vec(),
            )
        });
        for (address, bytes) in written
            .into_iter()
            .chain(own_record)
            .filter(|(_, bytes)| !bytes.is_empty())
        {
            // SAFETY: the launch declares that it writes these bytes, and `given` is not used again.
            unsafe {
                std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len())
            };
        }
        Ok(())
    }

    /// The number of blocks and their size. A size that the kernel fixes stays.
    fn vary_shape(&mut self) -> [u32; 2] {
        let Launch {
            blocks,
            block_size,
            is_coarse,
            ..
        } = self.launch;
        let others = [32, 64, 96, 128, 512].choose(&mut self.random).copied();
        let size = self
            .accused
            .descriptor
            .block_size
            .or(others)
            .unwrap_or(block_size);
        [
            if is_coarse {
                blocks
            } else {
                (blocks * block_size).div_ceil(size)
            },
            size,
        ]
    }

    /// Runs the watched code in this `shape`, or else the plain code.
    fn run(
        &mut self,
        given: &[Given<'_>],
        words: &[u64],
        status: &[u8],
        shape: Option<[u32; 2]>,
    ) -> Result<Sandbox, Verdict> {
        let (
            mut sandbox,
            mut words,
            Self {
                accused,
                launch,
                random,
                poison,
                timeout,
            },
        ) = (Sandbox::new(given.len() + 1)?, words.to_vec(), self);
        let mut regions = Vec::new();
        for (slot, Given { param, word, bytes }) in given.iter().enumerate() {
            let (start, element_bytes) = (sandbox.put(slot, bytes)?, param.element.size_bytes());
            words[*word] = if param.kind.is_span() {
                start as u64
            } else {
                words[*word]
            };
            let (name, is_writable, is_struct) = (
                param.name.clone(),
                param.kind.writes(),
                param.element.scalar().is_none(),
            );
            regions.push(Region {
                name,
                start,
                len: bytes.len() / element_bytes,
                element_bytes,
                is_writable,
                is_struct,
            });
        }
        words[STATUS_WORD] = sandbox.put(
            given.len(),
            &[status, &(watch::hook as *const () as usize).to_ne_bytes()].concat(),
        )? as u64;
        let work = |report| {
            // SAFETY: the words are a launch's, with copies for its spans. Whatever the kernel ruins is the child's.
            unsafe {
                let Some([blocks, size]) = shape else {
                    return accused.entries[1](words.as_ptr(), 0, launch.blocks);
                };
                words[SHAPE_WORD] = u64::from(blocks) | u64::from(size) << 32;
                let mut order: Vec<u32> = (0..blocks).collect();
                order.shuffle(random);
                watch::start(
                    &accused.name,
                    regions,
                    sandbox.base,
                    *poison,
                    random.clone(),
                    report,
                );
                for block in order {
                    watch::next_block();
                    accused.entries[0](words.as_ptr(), block, block + 1);
                }
            }
        };
        // SAFETY: C kernels and the hook take no lock but the allocator's. A Rust kernel that takes one which another
        // thread held at the fork runs into the time limit.
        let finding = match unsafe { in_child(*timeout, work) }? {
            End::Returned(said) if said.is_empty() => return Ok(sandbox),
            End::Returned(said) => serde_json::from_slice(&said).map_err(std::io::Error::from)?,
            End::Signal(libc::SIGFPE) => Finding::new(
                FindingKind::Crash,
                &accused.name,
                "it divides an integer by zero",
            ),
            End::Signal(signal) => Finding::new(
                FindingKind::Crash,
                &accused.name,
                format!("it crashes with signal {signal}"),
            ),
            End::TooLate => Finding::new(
                FindingKind::Endless,
                &accused.name,
                format!(
                    "it is still running after {:?}",
                    timeout.unwrap_or_default()
                ),
            ),
        };
        Err(Verdict::Guilty(finding))
    }

    fn compare(
        &self,
        given: &[Given<'_>],
        kind: FindingKind,
        usual: &[Vec<u8>],
        (others, how): (&[Vec<u8>], &str),
    ) -> Result<(), Verdict> {
        let is_inexact = self.accused.descriptor.exactness == Exactness::Inexact;
        for ((Given { param, .. }, usual), other) in given.iter().zip(usual).zip(others) {
            let (ty, size) = (param.element.scalar(), param.element.size_bytes());
            if param.is_unordered
                || usual == other
                || (is_inexact && ty.is_none_or(ScalarType::is_float))
            {
                continue;
            }
            let pairs = usual
                .chunks(size)
                .zip(other.chunks(size))
                .enumerate()
                .filter(|(_, (usual, other))| usual != other);
            // All NaNs count as one, and they print alike.
            if let Some((index, usual, other)) = pairs
                .map(|(index, (usual, other))| (index, show(ty, usual), show(ty, other)))
                .find(|pair| pair.1 != pair.2)
            {
                let message = format!("it is {usual} on the CPU device, and {other} {how}");
                return Err(Verdict::Guilty(
                    Finding::new(kind, &self.accused.name, message).at(&param.name, index as i64),
                ));
            }
        }
        Ok(())
    }
}

/// The bytes of the span at `word`. A length that is counted on the device becomes a plain one.
///
/// # Safety
///
/// The span and its count are alive, and nothing writes them while the result is used.
unsafe fn span<'a>(words: &mut [u64], word: usize, param: &Param) -> &'a [u8] {
    // SAFETY: the caller's duties.
    unsafe {
        let len = abi::span_len(words[word + 1], |count| *(words[count] as *const u32));
        words[word + 1] = len.into();
        if len == 0 {
            &[]
        } else {
            std::slice::from_raw_parts(
                words[word] as *const u8,
                len as usize * param.element.size_bytes(),
            )
        }
    }
}

fn show(ty: Option<ScalarType>, bytes: &[u8]) -> String {
    let bits = bytes
        .iter()
        .rev()
        .fold(0, |bits: u64, &byte| bits << 8 | u64::from(byte));
    match ty {
        Some(ScalarType::F32) => format!("{:?}", f32::from_bits(bits as u32)),
        Some(ScalarType::F64) => format!("{:?}", f64::from_bits(bits)),
        Some(ty) => Scalar::from_bits(ty, bits).to_string(),
        None => format!("{bytes:02x?}"),
    }
}
