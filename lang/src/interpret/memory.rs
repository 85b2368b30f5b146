//! The bytes of every variable, and the pointers into them.

use std::collections::HashMap;

use super::{Argument, Fault};
use crate::FaultKind;
use crate::ir::{Module, Storage, Type, VariableId};

/// The size of a value on a target with one lane.
pub(super) fn size_bytes(ty: &Type) -> usize {
    ty.size_bytes(1) as usize
}

/// A byte that exists. In a private variable it is that of the thread that uses the address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub variable: VariableId,
    pub offset_bytes: usize,
}

impl Address {
    pub fn of(variable: VariableId) -> Self {
        Self {
            variable,
            offset_bytes: 0,
        }
    }
}

/// Where a place is. Taking an address never faults, so this keeps the fault for the access.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Location {
    At(Address),
    Null,
    /// Behind an index that is out of range. Of several, it has the outermost array's.
    Outside {
        variable: VariableId,
        index: i64,
        length: u32,
    },
}

impl Location {
    pub fn advance(mut self, bytes: usize) -> Self {
        if let Self::At(address) = &mut self {
            address.offset_bytes += bytes;
        }
        self
    }
}

/// The bytes that a pointer can reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Array {
    pub start: Location,
    pub size_bytes: usize,
}

impl Array {
    /// Where an element is, if the array is seen as whole elements of type `ty`.
    pub fn element(self, ty: &Type, index: i64) -> Location {
        let Location::At(Address { variable, .. }) = self.start else {
            return self.start;
        };
        let element_bytes = size_bytes(ty);
        let length = self.size_bytes.checked_div(element_bytes).unwrap_or(0);
        match usize::try_from(index) {
            Ok(position) if position < length => self.start.advance(position * element_bytes),
            _ => Location::Outside {
                variable,
                index,
                length: length as u32,
            },
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pointer {
    pub array: Array,
    /// In elements of whatever type the expression points to.
    pub offset: i64,
}

impl Pointer {
    const NULL: Self = Self {
        array: Array {
            start: Location::Null,
            size_bytes: 0,
        },
        offset: 0,
    };
}

/// Where the bytes of a variable are kept.
enum Home<'a> {
    /// At this position in each thread's private bytes.
    Private {
        start: usize,
    },
    Shared(Vec<u8>),
    Span(&'a mut [u8]),
    Constant(&'a [u8]),
}

/// Some bytes of memory that is not private, as they were before a store or after it.
pub(super) struct Contents {
    address: Address,
    bytes: Vec<u8>,
}

pub(super) struct Memory<'a> {
    module: &'a Module,
    /// By variable. There is no recursion, so a variable needs only one.
    homes: Vec<Home<'a>>,
    /// By thread.
    private: Vec<Vec<u8>>,
    /// A pointer does not fit its 8 bytes, so its bits are a position in this list. Null is first.
    pointers: Vec<Pointer>,
    pointer_bits: HashMap<Pointer, u64>,
    /// The stores to take back, while they are being recorded.
    journal: Option<Vec<Contents>>,
}

impl<'a> Memory<'a> {
    /// All zeros, with empty spans.
    pub fn new(module: &'a Module, thread_count: u32) -> Self {
        let mut private_bytes = 0;
        let mut homes = Vec::new();
        for variable in &module.variables {
            homes.push(match &variable.storage {
                Storage::Private | Storage::PerThread => {
                    let start = private_bytes;
                    private_bytes += size_bytes(&variable.ty);
                    Home::Private { start }
                }
                Storage::Shared => Home::Shared(vec![0; size_bytes(&variable.ty)]),
                Storage::Span { .. } => Home::Span(&mut []),
                Storage::Constant(bytes) => Home::Constant(bytes),
            });
        }
        Self {
            module,
            homes,
            private: (0..thread_count).map(|_| vec![0; private_bytes]).collect(),
            pointers: vec![Pointer::NULL],
            pointer_bits: HashMap::from([(Pointer::NULL, 0)]),
            journal: None,
        }
    }

    /// Gives a parameter of the kernel its argument.
    pub fn bind(&mut self, param: VariableId, argument: &'a mut Argument) {
        let ty = &self.module.variable(param).ty;
        match (argument, ty) {
            (Argument::Span(bytes), Type::Slice(_)) => self.homes[param.0] = Home::Span(bytes),
            (Argument::Number(value), &Type::Number(number)) if number == value.ty().into() => {
                let bytes = &value.bits().to_le_bytes()[..size_bytes(ty)];
                for thread in 0..self.private.len() as u32 {
                    self.write(thread, Address::of(param), bytes);
                }
            }
            _ => panic!("the argument for `{}` is no `{ty}`", self.name(param)),
        }
    }

    /// The size of a variable, also if it is a span.
    pub fn variable_bytes(&self, variable: VariableId) -> usize {
        match &self.homes[variable.0] {
            Home::Span(bytes) => bytes.len(),
            _ => size_bytes(&self.module.variable(variable).ty),
        }
    }

    pub fn pointer(&self, bits: u64) -> Pointer {
        self.pointers[bits as usize]
    }

    /// The bits that stand for a pointer.
    pub fn intern(&mut self, pointer: Pointer) -> u64 {
        *self.pointer_bits.entry(pointer).or_insert_with(|| {
            self.pointers.push(pointer);
            self.pointers.len() as u64 - 1
        })
    }

    pub fn check_read(&self, location: Location) -> Result<Address, Fault> {
        match location {
            Location::At(address) => Ok(address),
            Location::Null => Err(Fault {
                kind: FaultKind::NullPointer,
                index: 0,
                length: 0,
            }),
            Location::Outside {
                variable,
                index,
                length,
            } => Err(Fault {
                kind: FaultKind::Index {
                    array: self.name(variable),
                },
                index,
                length,
            }),
        }
    }

    pub fn check_write(&self, location: Location) -> Result<Address, Fault> {
        if let Location::At(Address { variable, .. }) | Location::Outside { variable, .. } =
            location
            && !self.module.variable(variable).storage.is_writable()
        {
            let array = self.name(variable);
            return Err(Fault {
                kind: FaultKind::ReadOnly { array },
                index: 0,
                length: 0,
            });
        }
        self.check_read(location)
    }

    fn name(&self, variable: VariableId) -> String {
        let name = self.module.variable(variable).name.as_deref();
        name.unwrap_or_default().to_owned()
    }

    pub fn read(&self, thread: u32, address: Address, len: usize) -> &[u8] {
        let bytes: &[u8] = match &self.homes[address.variable.0] {
            Home::Private { start } => &self.private[thread as usize][*start..],
            Home::Shared(bytes) => bytes,
            Home::Span(bytes) => bytes,
            Home::Constant(bytes) => bytes,
        };
        &bytes[address.offset_bytes..][..len]
    }

    /// The bits of a number or a pointer.
    pub fn read_bits(&self, thread: u32, address: Address, ty: &Type) -> u64 {
        let len = size_bytes(ty);
        let mut bytes = [0; 8];
        bytes[..len].copy_from_slice(self.read(thread, address, len));
        u64::from_le_bytes(bytes)
    }

    /// A plain store, which [`Memory::undo_stores`] can take back.
    pub fn write(&mut self, thread: u32, address: Address, bytes: &[u8]) {
        let is_private = matches!(self.homes[address.variable.0], Home::Private { .. });
        if !is_private && let Some(mut journal) = self.journal.take() {
            let bytes = self.read(thread, address, bytes.len()).to_vec();
            journal.push(Contents { address, bytes });
            self.journal = Some(journal);
        }
        self.write_for_good(thread, address, bytes);
    }

    pub fn write_for_good(&mut self, thread: u32, address: Address, bytes: &[u8]) {
        let home: &mut [u8] = match &mut self.homes[address.variable.0] {
            Home::Private { start } => &mut self.private[thread as usize][*start..],
            Home::Shared(bytes) => bytes,
            Home::Span(bytes) => bytes,
            Home::Constant(_) => unreachable!("`check_write` refuses a constant"),
        };
        home[address.offset_bytes..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn zero(&mut self, thread: u32, variable: VariableId) {
        let zeros = vec![0; self.variable_bytes(variable)];
        self.write(thread, Address::of(variable), &zeros);
    }

    pub fn record_stores(&mut self) {
        self.journal = Some(Vec::new());
    }

    /// Takes back the plain stores since [`Memory::record_stores`], but for the private ones.
    /// It gives what they had stored.
    pub fn undo_stores(&mut self) -> Vec<Contents> {
        let journal = self.journal.take().unwrap_or_default();
        let stored = |before: &Contents| Contents {
            address: before.address,
            bytes: self.read(0, before.address, before.bytes.len()).to_vec(),
        };
        let stores = journal.iter().map(stored).collect();
        self.redo_stores(journal.into_iter().rev());
        stores
    }

    pub fn redo_stores(&mut self, stores: impl IntoIterator<Item = Contents>) {
        for Contents { address, bytes } in stores {
            self.write_for_good(0, address, &bytes);
        }
    }
}
