//! What is known of an integer's value, and how each operation changes that.

use crate::ir::{BinaryOp, Number, VariableId};

/// Of lanes, they hold in every lane.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Facts {
    pub least: i128,
    pub greatest: i128,
    pub limit: Option<Limit>,
}

/// The value is at most `LEN(span) + excess`. An index needs an excess under 0.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Limit {
    pub span: VariableId,
    pub excess: i128,
}

impl Limit {
    fn plus(self, amount: i128) -> Self {
        Self {
            excess: self.excess + amount,
            ..self
        }
    }
}

/// Of two limits that both hold, the more useful.
fn tighter(newer: Option<Limit>, older: Option<Limit>) -> Option<Limit> {
    match (newer, older) {
        (Some(a), Some(b)) if b.excess < a.excess && (a.span == b.span || a.excess >= 0) => older,
        _ => newer.or(older),
    }
}

impl Facts {
    pub fn between(least: i128, greatest: i128) -> Self {
        Self {
            least,
            greatest,
            limit: None,
        }
    }

    pub fn exactly(value: i128) -> Self {
        Self::between(value, value)
    }

    /// Nothing but the type.
    pub fn any(number: Number) -> Self {
        Self::between(number.least(), number.greatest())
    }

    pub fn value(self) -> Option<i128> {
        (self.least == self.greatest).then_some(self.least)
    }

    pub fn fits(self, number: Number) -> bool {
        number.least() <= self.least && self.greatest <= number.greatest()
    }

    pub fn may_be(self, value: i128) -> bool {
        (self.least..=self.greatest).contains(&value)
    }

    /// For a value that is one of the two.
    pub fn either(self, other: Self) -> Self {
        let limit = self.limit.or(other.limit).and_then(|Limit { span, .. }| {
            let excess = self.excess_over(span).max(other.excess_over(span));
            (excess <= 0).then_some(Limit { span, excess })
        });
        Self {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            limit,
        }
    }

    /// The most by which it can be over the length of `span`, which may be 0.
    pub fn excess_over(self, span: VariableId) -> i128 {
        match self.limit {
            Some(limit) if limit.span == span => limit.excess.min(self.greatest),
            _ => self.greatest,
        }
    }

    /// For a value of which both hold. If none can, that code never runs, and nothing is learnt.
    pub fn both(self, newer: Self) -> Self {
        let met = Self {
            least: self.least.max(newer.least),
            greatest: self.greatest.min(newer.greatest),
            limit: tighter(newer.limit, self.limit),
        };
        if met.least <= met.greatest { met } else { self }
    }

    pub fn plus(self, amount: i128) -> Self {
        Self {
            least: self.least + amount,
            greatest: self.greatest + amount,
            limit: self.limit.map(|limit| limit.plus(amount)),
        }
    }

    /// Whether `self op right` always holds, or never does.
    pub fn compare(self, op: BinaryOp, right: Self) -> Option<bool> {
        match op {
            BinaryOp::Less if self.greatest < right.least => Some(true),
            BinaryOp::Less if self.least >= right.greatest => Some(false),
            BinaryOp::LessOrEqual => self.compare(BinaryOp::Less, right.plus(1)),
            BinaryOp::Greater => right.compare(BinaryOp::Less, self),
            BinaryOp::GreaterOrEqual => right.compare(BinaryOp::LessOrEqual, self),
            BinaryOp::Equal if self.greatest < right.least || right.greatest < self.least => {
                Some(false)
            }
            BinaryOp::Equal => self.value().zip(right.value()).map(|(a, b)| a == b),
            BinaryOp::NotEqual => self.compare(BinaryOp::Equal, right).map(|holds| !holds),
            _ => None,
        }
    }

    /// What `self op right` tells about `self`, where it holds.
    pub fn given(self, op: BinaryOp, right: Self) -> Self {
        self.both(match op {
            BinaryOp::Less => Self {
                least: self.least,
                ..right.plus(-1)
            },
            BinaryOp::LessOrEqual => Self {
                least: self.least,
                ..right
            },
            BinaryOp::Greater => Self::between(right.least + 1, self.greatest),
            BinaryOp::GreaterOrEqual => Self::between(right.least, self.greatest),
            BinaryOp::Equal => right,
            BinaryOp::NotEqual if right.value() == Some(self.least) => {
                Self::between(self.least + 1, self.greatest)
            }
            BinaryOp::NotEqual if right.value() == Some(self.greatest) => {
                Self::between(self.least, self.greatest - 1)
            }
            _ => self,
        })
    }

    /// The facts of the true result, before it wraps. `None` if nothing is known.
    pub fn arithmetic(self, op: BinaryOp, right: Self, number: Number) -> Option<Self> {
        let are_natural = self.least >= 0 && right.least >= 0;
        let is_count = right.least >= 0 && right.greatest < number.bits().into();
        Some(match op {
            BinaryOp::Add => Self {
                least: self.least + right.least,
                greatest: self.greatest + right.greatest,
                limit: tighter(
                    self.plus(right.greatest).limit,
                    right.plus(self.greatest).limit,
                ),
            },
            BinaryOp::Subtract => Self {
                least: self.least - right.greatest,
                ..self.plus(-right.least)
            },
            BinaryOp::Multiply => self.corners(right, i128::checked_mul)?,
            BinaryOp::Divide if right.least > 0 => Self {
                limit: self.limit.filter(|_| are_natural),
                ..self.corners(right, i128::checked_div)?
            },
            // These hold for a divisor of 0 too, which gives 0.
            BinaryOp::Divide if are_natural => Self { least: 0, ..self },
            BinaryOp::Remainder if are_natural => Self {
                least: 0,
                greatest: self.greatest.min((right.greatest - 1).max(0)),
                limit: self.limit,
            },
            BinaryOp::Remainder if right.least > 0 => {
                Self::between(1 - right.greatest, right.greatest - 1)
            }
            BinaryOp::And if are_natural && number != Number::Bool => {
                Self { least: 0, ..self }.both(Self { least: 0, ..right })
            }
            BinaryOp::And if number == Number::Bool => self.corners(right, i128::checked_mul)?,
            BinaryOp::And if self.least >= 0 => Self { least: 0, ..self },
            BinaryOp::And if right.least >= 0 => Self { least: 0, ..right },
            BinaryOp::Or | BinaryOp::Xor if are_natural => {
                let all_ones =
                    (self.greatest.max(right.greatest) as u128 + 1).next_power_of_two() - 1;
                let least = if op == BinaryOp::Or {
                    self.least.max(right.least)
                } else {
                    0
                };
                Self::between(least, all_ones as i128)
            }
            BinaryOp::ShiftLeft if is_count => self.corners(right, |a, b| a.checked_mul(1 << b))?,
            BinaryOp::ShiftRight if is_count => Self {
                limit: self.limit.filter(|_| are_natural),
                ..self.corners(right, |a, b| Some(a >> b))?
            },
            BinaryOp::ShiftRight if self.least >= 0 => Self { least: 0, ..self },
            BinaryOp::Min => Self {
                least: self.least.min(right.least),
                greatest: self.greatest.min(right.greatest),
                limit: tighter(right.limit, self.limit),
            },
            BinaryOp::Max => Self {
                least: self.least.max(right.least),
                ..self.either(right)
            },
            _ => return None,
        })
    }

    /// For an operation that is monotonic in each operand.
    fn corners(self, right: Self, op: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let corners = [
            op(self.least, right.least)?,
            op(self.least, right.greatest)?,
            op(self.greatest, right.least)?,
            op(self.greatest, right.greatest)?,
        ];
        Some(Self::between(
            *corners.iter().min()?,
            *corners.iter().max()?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{binary, to_integer};

    const OPS: [BinaryOp; 12] = [
        BinaryOp::Add,
        BinaryOp::Subtract,
        BinaryOp::Multiply,
        BinaryOp::Divide,
        BinaryOp::Remainder,
        BinaryOp::And,
        BinaryOp::Or,
        BinaryOp::Xor,
        BinaryOp::ShiftLeft,
        BinaryOp::ShiftRight,
        BinaryOp::Min,
        BinaryOp::Max,
    ];
    const SPAN: VariableId = VariableId(0);
    const LEN: i128 = 3;

    /// Each interval in a small range, with the tightest limit that is true of it and with none.
    fn small_facts() -> Vec<Facts> {
        let mut all = Vec::new();
        for least in -3..=9 {
            for greatest in least..=9 {
                let plain = Facts::between(least, greatest);
                let limit = Some(Limit {
                    span: SPAN,
                    excess: greatest - LEN,
                });
                all.extend([plain, Facts { limit, ..plain }]);
            }
        }
        all
    }

    fn holds(facts: Facts, value: i128) -> bool {
        facts.may_be(value) && facts.limit.is_none_or(|limit| value <= LEN + limit.excess)
    }

    #[test]
    fn the_facts_of_a_result_hold_for_every_pair_of_operands() {
        let number = Number::I8;
        for (left, right) in small_facts()
            .into_iter()
            .flat_map(|a| small_facts().into_iter().map(move |b| (a, b)))
        {
            for op in OPS {
                let Some(facts) = left
                    .arithmetic(op, right, number)
                    .filter(|f| f.fits(number))
                else {
                    continue;
                };
                for a in left.least..=left.greatest {
                    for b in right.least..=right.greatest {
                        let result =
                            to_integer(number, binary(op, number, number.wrap(a), number.wrap(b)));
                        assert!(holds(facts, result), "{a} {op:?} {b}: {facts:?}");
                    }
                }
            }
        }
    }
}
