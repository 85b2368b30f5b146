//! Binds the names in an expression to columns and parameters, and gives each mention its type.
//!
//! Text has no type of its own. The expression alone decides what it is read as, so that a row's value
//! never depends on how other rows are spelt.

use septum_sdk::lang::{Expression, Mention, Variable};
use septum_sdk::{Result, ScalarType, Setup, TextKind};

use crate::error::StepError;
use crate::untyped::own_type;

/// Up to this size, a double holds every integer.
const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

/// An expression in which each variable has one type.
pub(crate) struct Bound {
    pub expression: Expression,
    pub bindings: Vec<Binding>,
    /// That of its value.
    pub ty: ScalarType,
}

/// A variable, and what it stands for.
pub(crate) struct Binding {
    pub variable: Variable,
    pub target: Target,
}

#[derive(Clone)]
pub(crate) enum Target {
    Column(String),
    /// The name that the stage asks for it by.
    Parameter(String),
}

/// One mention of a name.
struct Use {
    name: String,
    /// A constant or a type of the language has none.
    target: Option<Target>,
    ty: ScalarType,
    /// Whether it is text, which may be read as another type elsewhere in the expression.
    is_text: bool,
    /// Whether it is `f64`, unless only an integer can stand in its place.
    is_open: bool,
}

impl Bound {
    /// The expression `text` of `parameter`. A text that is just a column's name may have any
    /// characters.
    pub fn new(setup: &Setup<'_>, parameter: &'static str, text: &str) -> Result<Self> {
        let parse = |text| Expression::parse(parameter, text).map_err(StepError::from);
        let is_plain_name = text.chars().all(|c| c.is_alphanumeric() || c == '_');
        let is_odd_column = !is_plain_name && setup.has_column(text);

        let expression = parse(if is_odd_column { "column" } else { text })?;
        let mut uses = Vec::new();
        for mention in expression.mentions() {
            let target = if is_odd_column {
                Some(Target::Column(text.to_owned()))
            } else {
                find_target(setup, parameter, mention.name)?
            };
            uses.push(Use::new(setup, mention, target)?);
        }

        let bound = choose_types(&expression, &mut uses)?;
        for own in uses.iter().filter(|own| own.ty.is_float()) {
            if let Some(Target::Column(column)) = &own.target
                && setup.text_kind(column) == Some(TextKind::LongIntegers)
            {
                let column = column.clone();
                return Err(StepError::LongIntegers { column }.into());
            }
        }
        Ok(bound)
    }

    /// Text that is read as integers gets another name, so that it can be a float beside them.
    fn with_uses(expression: &Expression, uses: &[Use]) -> Result<Self, StepError> {
        let variable_name = |own: &Use| {
            if !own.is_text || own.ty.is_float() {
                return own.name.clone();
            }
            let mut name = format!("{}_as_{}", own.name, own.ty);
            // A column of that name must stay a variable of its own.
            while uses.iter().any(|other| other.name == name) {
                name.push('_');
            }
            name
        };
        let names: Vec<String> = uses.iter().map(variable_name).collect();
        let expression = expression.with_names(names.iter().map(String::as_str));

        let mut bindings: Vec<Binding> = Vec::new();
        for (own, name) in uses.iter().zip(names) {
            let is_new = bindings.iter().all(|known| known.variable.name != name);
            if let Some(target) = own.target.clone().filter(|_| is_new) {
                let variable = Variable { name, ty: own.ty };
                bindings.push(Binding { variable, target });
            }
        }
        Ok(Self {
            ty: expression.type_with(&variables(&bindings))?,
            expression,
            bindings,
        })
    }
}

impl Use {
    fn new(setup: &Setup<'_>, mention: Mention<'_>, target: Option<Target>) -> Result<Self> {
        let own_type = match &target {
            Some(Target::Column(column)) if setup.text_kind(column).is_none() => {
                Some(own_type(setup, column))
            }
            Some(_) => None,
            None => Some(ScalarType::F64),
        };
        let long_type = match &target {
            Some(Target::Parameter(name)) => long_integer_type(&setup.required::<String>(name)?),
            _ => None,
        };
        let cast_type = match mention.cast {
            Some("i64" | "int64_t" | "long") => Some(ScalarType::I64),
            Some("u64" | "uint64_t") => Some(ScalarType::U64),
            _ => None,
        };

        let fixed_type = own_type.or(cast_type).or(long_type);
        Ok(Self {
            name: mention.name.to_owned(),
            target,
            ty: fixed_type.unwrap_or(ScalarType::F64),
            is_text: own_type.is_none(),
            is_open: fixed_type.is_none(),
        })
    }
}

/// The type for `value`, if it is an integer that `f64` may round.
fn long_integer_type(value: &str) -> Option<ScalarType> {
    match value.parse::<i64>() {
        Ok(integer) => (integer.unsigned_abs() > MAX_EXACT_INTEGER).then_some(ScalarType::I64),
        Err(_) => value.parse::<u64>().is_ok().then_some(ScalarType::U64),
    }
}

/// What `name` stands for, unless it is the language's.
fn find_target(setup: &Setup<'_>, parameter: &'static str, name: &str) -> Result<Option<Target>> {
    let as_parameter = format!("${}", name.trim_start_matches('$'));
    let has_value = setup.optional::<String>(&as_parameter)?.is_some();
    let is_exact_column = setup.column_names().iter().any(|column| column == name);

    // An exact spelling wins, and among those a column does.
    if is_exact_column || (!has_value && setup.has_column(name)) {
        Ok(Some(Target::Column(name.to_owned())))
    } else if has_value {
        Ok(Some(Target::Parameter(as_parameter)))
    } else if name.starts_with('$') {
        let name = name.to_owned();
        Err(StepError::UnknownParameter { parameter, name }.into())
    } else if is_of_the_language(name) {
        Ok(None)
    } else {
        let message = format!("`{parameter}` names `{name}`, which is no column or parameter");
        Err(setup.missing_column(&message))
    }
}

/// Whether `name` is a constant or a type.
fn is_of_the_language(name: &str) -> bool {
    let is_valid = |text: &str| {
        Expression::parse(name, text)
            .and_then(|own| own.type_with(&[]))
            .is_ok()
    };
    is_valid(name) || is_valid(&format!("({name})0"))
}

pub(crate) fn variables(bindings: &[Binding]) -> Vec<Variable> {
    bindings
        .iter()
        .map(|binding| binding.variable.clone())
        .collect()
}

/// Makes integers of as few open uses as the expression allows, as `layer % 2` does of `layer`.
fn choose_types(expression: &Expression, uses: &mut [Use]) -> Result<Bound, StepError> {
    let error_with_doubles = match Bound::with_uses(expression, uses) {
        Ok(bound) => return Ok(bound),
        Err(error) => error,
    };

    let open: Vec<usize> = (0..uses.len()).filter(|&i| uses[i].is_open).collect();
    for &index in &open {
        uses[index].ty = ScalarType::I64;
    }
    let mut bound = Bound::with_uses(expression, uses).map_err(|_| error_with_doubles)?;
    for &index in &open {
        uses[index].ty = ScalarType::F64;
        match Bound::with_uses(expression, uses) {
            Ok(own) => bound = own,
            Err(_) => uses[index].ty = ScalarType::I64,
        }
    }
    Ok(bound)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_is_read_as_integers_does_not_take_another_columns_place() {
        let expression = Expression::parse("value", "n % 2 + n_as_i64").unwrap();
        let text_column = |mention: Mention<'_>| Use {
            name: mention.name.to_owned(),
            target: Some(Target::Column(mention.name.to_owned())),
            ty: ScalarType::F64,
            is_text: true,
            is_open: true,
        };
        let mut uses: Vec<Use> = expression.mentions().map(text_column).collect();

        let bound = choose_types(&expression, &mut uses).unwrap();
        let types: Vec<ScalarType> = bound.bindings.iter().map(|own| own.variable.ty).collect();
        assert_eq!(types, [ScalarType::I64, ScalarType::F64]);
    }
}
