//! Kernels of `FOR_EACH_BLOCK`, with phases, shared memory and votes.
//!
//! A phase uses each shared array in one way, so it has no race. Only one place can fault: threads
//! go on after a fault, so with two the lowest item need not be the first.

use super::numbers::Number;
use super::scope::{Array, Bounds, Variable, fold};
use super::{Generator, Shape};
use crate::random::inputs::ITEMS;

/// Less than a warp, a whole one, and more than one.
const BLOCK_SIZES: &[u32] = &[5, 16, 32, 45, 64];
/// The length of `sums`, the shared array that atomics go to.
const SUMS_LEN: u32 = 4;

/// What the phases of a kernel share.
struct Block {
    size: u32,
    /// Shared arrays with an element for each thread.
    tiles: Vec<Array>,
    /// The type of the `PER_THREAD` variable `kept`.
    kept_type: Number,
    /// The type of `sums`.
    sum_type: Number,
}

impl Generator {
    pub(super) fn block_kernel(&mut self) -> Shape {
        self.file_scope();
        // A helper may be called in several phases.
        self.without_risks(Self::define_helpers);

        let block_size = self.pick(BLOCK_SIZES);
        self.open_kernel(&format!("BLOCK({block_size}), "));
        let block = self.declare_block_state(block_size);
        self.write(
            "FOR_EACH_BLOCK(b, count / BLOCK_SIZE) {
                 u64 hash = b;
                 u32 votes = 0u;",
        );
        self.scope.variables.extend([
            Variable::counter("b", Number::U32, ITEMS / block_size),
            Variable::read_only("votes", Number::U32),
        ]);
        for _ in 0..2 {
            self.declare_across_phases();
        }

        self.phase(&block);
        for _ in 0..1 + self.below(2) {
            self.between_phases(&block);
        }
        self.last_phase(&block);
        self.write("}\n}");

        let launched = self.pick(&[1, 2, ITEMS / block_size]) as usize;
        Shape::Blocks {
            block_size,
            launched,
        }
    }

    fn declare_block_state(&mut self, size: u32) -> Block {
        let mut tiles = Vec::new();
        for ty in [Number::U32, self.shared_type()] {
            let name = self.local_name("tile");
            self.write(format!("SHARED({}, {name}, {size});", ty.name()));
            tiles.push(Array::read_only(name, ty, Bounds::new(size)));
        }
        let kept_type = self.number_type();
        let sum_type = self.pick(&[Number::U32, Number::I32, Number::U64]);
        self.write(format!(
            "SHARED({}, sums, {SUMS_LEN});
             PER_THREAD({}, kept);
             PER_THREAD(bool, flag);",
            sum_type.name(),
            kept_type.name()
        ));
        Block {
            size,
            tiles,
            kept_type,
            sum_type,
        }
    }

    fn shared_type(&mut self) -> Number {
        match self.number_type() {
            Number::Bool => Number::F32,
            ty => ty,
        }
    }

    /// An ordinary variable or array, of which each thread keeps its own.
    fn declare_across_phases(&mut self) {
        let ty = self.element_type();
        let name = self.local_name("v");
        if self.one_in(3) {
            self.write(format!("{} {name}[3] = {{b, 1}};", ty.name()));
            self.add_array(Array::writable(name, ty, Bounds::new(3)));
        } else {
            let initialiser = self.pick(&["", " = b + 1u", " = offset", " = words[b]"]);
            self.write(format!("{} {name}{initialiser};", ty.name()));
            self.add_variable(Variable::writable(name, ty));
        }
    }

    /// One or two phases, under control flow on which all threads agree.
    fn between_phases(&mut self, block: &Block) {
        match self.below(8) {
            0 => {
                let rounds = self.pick(&["2u", "b % 3u", "lookup[b % LEN(lookup)] % 3u"]);
                self.write(format!("for (u32 turn = 0u; turn < {rounds}; turn++) {{"));
                self.phase(block);
                self.phase(block);
                self.write("}");
            }
            1 => {
                self.write("for (u32 turn = 0u; turn < 3u; turn++) {");
                self.phase(block);
                let jump = self.pick(&["break", "continue"]);
                self.write(format!("if (!BLOCK_ANY(flag)) {jump};\nvotes++;\n}}"));
            }
            2 => {
                let condition = self.pick(&["BLOCK_ANY(flag)", "b & 1u", "words[b] & 1u"]);
                self.write(format!("if ({condition}) {{"));
                self.phase(block);
                self.write("}");
            }
            3 => {
                self.write("votes = votes * 2u + BLOCK_ANY(flag);");
                self.phase(block);
            }
            4 | 5 => {
                self.collective(block);
                self.phase(block);
            }
            _ => self.phase(block),
        }
    }

    fn collective(&mut self, block: &Block) {
        let group = self.pick(&["WARP", "BLOCK"]);
        let call = match self.pick(&["SUM", "MIN", "MAX", "SCAN", "SHUFFLE"]) {
            "SHUFFLE" => format!("{group}_SHUFFLE(OWN(kept), THREAD ^ {}u)", self.below(64)),
            operation => format!("{group}_{operation}(OWN(kept))"),
        };
        self.write(format!("OWN(kept) = ({}){call};", block.kept_type.name()));
    }

    fn open_phase(&mut self) {
        self.write(
            "PHASE(t) {
                 const u32 i = b * BLOCK_SIZE + t;",
        );
    }

    fn phase(&mut self, block: &Block) {
        // The same as a CUDA programmer writes it. The loop keeps it one statement, which each
        // thread runs whole.
        let is_bare = self.one_in(3);
        if is_bare {
            self.write(
                "do {
                     const u32 t = THREAD, i = b * BLOCK_SIZE + t;",
            );
        } else {
            self.open_phase();
        }
        self.in_scope(|generator| generator.phase_body(block));
        self.write(if is_bare {
            "} while (0);\nBARRIER();"
        } else {
            "}"
        });
    }

    fn phase_body(&mut self, block: &Block) {
        self.add_item_names();
        self.scope.variables.extend([
            Variable::counter("t", Number::U32, block.size),
            Variable::writable("OWN(kept)", block.kept_type),
        ]);

        // Either each thread writes its own element of a tile, or all may read all of it.
        let mut own_elements = Vec::new();
        for tile in &block.tiles {
            if self.one_in(2) {
                own_elements.push(Variable::writable(format!("{}[t]", tile.text), tile.ty));
            } else {
                let element = self.element(tile, 1).argument();
                self.write(fold(&element, tile.ty));
                self.scope.arrays.push(tile.clone());
            }
        }
        // A pointer to one could be overrun into the next thread's.
        let unaddressable = own_elements.iter().cloned().map(|element| Variable {
            is_addressable: false,
            ..element
        });
        self.scope.variables.extend(unaddressable);

        let sums = Array::read_only("sums", block.sum_type, Bounds::new(SUMS_LEN));
        if self.one_in(2) {
            self.shared_atomic(&sums);
        } else {
            self.scope.arrays.push(sums);
        }

        let count = 1 + self.below(2);
        self.statements(count);
        for element in own_elements {
            let value = self.expression(1).argument();
            self.write(format!("{} = {value};", element.text));
        }
        if self.one_in(2) {
            // It is set in so few threads that blocks differ in their votes.
            let x = self.varying(0);
            self.write(format!("OWN(flag) = {x} % {}u == 0u;", 2 * block.size));
        }
    }

    /// The only access to `sums` in its phase, so it commutes with all others.
    fn shared_atomic(&mut self, sums: &Array) {
        let op = self.pick(&["ADD", "ADD", "MIN", "MAX", "OR", "AND"]);
        let index = self.index(&sums.bounds, 1);
        let value = self.varying(1);
        let ty = sums.ty.name();
        self.write(format!("ATOMIC_{op}(&sums[{index}], ({ty}){value});"));
    }

    fn last_phase(&mut self, block: &Block) {
        self.open_phase();
        for tile in &block.tiles {
            let neighbour = format!("{}[(t + 1u) % BLOCK_SIZE]", tile.text);
            self.write(fold(&neighbour, tile.ty));
        }
        self.write(fold(&format!("sums[t % {SUMS_LEN}u]"), block.sum_type));
        self.write(fold("OWN(kept)", block.kept_type));
        self.write(fold("votes", Number::U32));
        self.write_folds();
        self.write("out[i] ^= hash;\n}");
    }
}
