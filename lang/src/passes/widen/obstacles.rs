//! What keeps a loop scalar.

use rustc_hash::FxHashSet;

use crate::ir::{
    AtomicOp, Module, Statement, StatementKind, VariableId, any_statement, for_each_statement,
};
use crate::passes::{Frame, declared_in, read_in};

/// The large variables of a group may take this much of the stack.
const MAX_GROUP_BYTES: u64 = 64 << 10;
/// Up to this size a variable is small. Inlined helpers make many, but they are short-lived and share
/// registers and slots, so they have a limit of their own.
const SMALL_VARIABLE_BYTES: u64 = 64;
const MAX_SMALL_GROUP_BYTES: u64 = 512 << 10;

pub(super) enum Obstacle {
    FewItems,
    OwnLanes,
    Prints,
    CarriedVariable,
    OrderOfAtomics,
    StoredPointer,
    OutlivedVariable,
    WiderView,
    AddressOfIndex,
    TooMuchCode,
    TooMuchMemory,
}

impl Obstacle {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::FewItems => "its items do not fill a register",
            Self::OwnLanes => "it has lanes of its own",
            Self::Prints => "it prints",
            Self::CarriedVariable => "it changes a variable that is declared outside it",
            Self::OrderOfAtomics => "lanes would change the order of atomics whose results it uses",
            Self::StoredPointer => "it keeps a pointer in a struct, in an array or across phases",
            Self::OutlivedVariable => "a pointer outlives the variable that it points to",
            Self::WiderView => "it reads a variable as wider numbers",
            Self::AddressOfIndex => "it reads its index through a pointer",
            Self::TooMuchCode => "it is too long to be compiled twice",
            Self::TooMuchMemory => "its variables are too large to have one in each lane",
        }
    }
}

pub(super) fn find(
    module: &Module,
    body: &[Statement],
    frame: &Frame,
    lanes: u32,
) -> Result<(), Obstacle> {
    let is_print = |s: &Statement| matches!(s.kind, StatementKind::Print { .. });
    if any_statement(body, &is_print) {
        return Err(Obstacle::Prints);
    }
    if any_statement(body, &has_lanes) {
        return Err(Obstacle::OwnLanes);
    }
    if shows_order_of_atomics(body) {
        return Err(Obstacle::OrderOfAtomics);
    }

    let mut own = declared_in(body);
    own.retain(|id| !frame.hoisted.contains(id));
    let sizes = own
        .iter()
        .map(|&id| module.variable(id).ty.size_bytes(lanes));
    let (small, large): (Vec<u64>, Vec<u64>) =
        sizes.partition(|&size| size <= SMALL_VARIABLE_BYTES);
    let group_bytes = |sizes: Vec<u64>| sizes.iter().sum::<u64>() * u64::from(lanes);
    if group_bytes(large) > MAX_GROUP_BYTES || group_bytes(small) > MAX_SMALL_GROUP_BYTES {
        return Err(Obstacle::TooMuchMemory);
    }

    let mut found = Ok(());
    for_each_statement(body, &mut |statement| {
        statement.written_variables(&mut |id| {
            let is_private = module.variable(id).storage.is_private();
            if is_private && !own.contains(&id) && !frame.per_thread.contains(&id) {
                found = Err(Obstacle::CarriedVariable);
            }
        });
        statement.variables(&mut |id| {
            let ty = &module.variable(id).ty;
            let is_in_aggregate = own.contains(&id) && ty.pointee().is_none();
            if ty.has_pointers() && (is_in_aggregate || frame.per_thread.contains(&id)) {
                found = Err(Obstacle::StoredPointer);
            }
        });
    });
    found
}

fn has_lanes(statement: &Statement) -> bool {
    let mut found = false;
    statement.walk_exprs(&mut |expr| found |= expr.ty.has_lanes());
    statement.walk_places(&mut |place| found |= place.ancestors().any(|part| part.ty.has_lanes()));
    found
}

/// The lanes of a group do an atomic in turn, which is the scalar order if each item does one at
/// most. Any other order would be valid too, but a thread's results would then depend on the form,
/// and a lane could wait for ever for its neighbour.
fn shows_order_of_atomics(body: &[Statement]) -> bool {
    let read = read_in(body);
    let shows_order = |statement: &Statement| match &statement.kind {
        StatementKind::Atomic { op, result, .. } => {
            read.contains(result) || *op == AtomicOp::CompareExchange
        }
        _ => false,
    };
    let repeats_one = |statement: &Statement| match &statement.kind {
        StatementKind::Loop { body, .. } => any_statement(body, &shows_order),
        _ => false,
    };

    let mut shown: FxHashSet<VariableId> = FxHashSet::default();
    let mut targets = Vec::new();
    for_each_statement(body, &mut |statement| {
        if let StatementKind::Atomic { op, target, .. } = &statement.kind {
            targets.extend(target.root());
            // A load before an atomic only spares that, as in setting a flag.
            let is_shown = shows_order(statement) && *op != AtomicOp::Load;
            shown.extend(target.root().filter(|_| is_shown));
        }
    });
    let has_several = |array| targets.iter().filter(|&target| target == array).count() > 1;
    any_statement(body, &repeats_one) || shown.iter().any(has_several)
}
