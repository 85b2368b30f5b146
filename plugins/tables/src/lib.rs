//! Steps on tables: `derive`, `filter`, `sort`, `group`, `histogram` and `lookup`.
//!
//! An expression is one of the kernel language. Its step puts it into one of the `sources`, which is
//! then compiled like any kernel. So it has the same bits on every backend, and so do the sums.

#![forbid(unsafe_code)]

mod binding;
mod derive;
mod error;
mod expression;
mod filter;
mod group;
mod histogram;
mod lookup;
mod order;
mod own_rows;
mod sort;
mod sums;
mod untyped;

use septum_sdk::{StageInfo, register};

septum_sdk::include_kernels!(mod kernels);

register!(
    StageInfo::new::<derive::Derive>(
        "tables.derive",
        "Adds the column `name`, with the expression `value`",
        &["name", "value"],
    )
    .with_expressions(&["value"])
);
register!(
    StageInfo::new::<filter::Filter>(
        "tables.filter",
        "Keeps the rows for which the expression `where` holds",
        &["where", "into"],
    )
    .with_expressions(&["where"])
);
register!(StageInfo::new::<sort::SortRows>(
    "tables.sort",
    "Sorts the rows by the columns `by`; a minus sign reverses one",
    &["by", "into"],
));
register!(StageInfo::new::<group::Group>(
    "tables.group",
    "Counts the rows that agree in the columns `by`, and adds up the columns `sum`",
    &["by", "sum", "into"],
));
register!(
    StageInfo::new::<histogram::Histogram>(
        "tables.histogram",
        "Fills `bins` equal bins in `range` with the values `of`, and perhaps their `weight`",
        &["of", "bins", "range", "weight", "into"],
    )
    .with_expressions(&["of", "weight"])
);
register!(StageInfo::new::<lookup::Lookup>(
    "tables.lookup",
    "Adds `columns` of the table `from`, joined by the integer columns `key`, and valid `at` a run",
    &["from", "key", "from_key", "at", "valid", "columns", "type"],
));
