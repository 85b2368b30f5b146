//! Changed copies of a table of hits.

use septum::Result;
use septum::sdk::Table;

/// These rows of `hits`, with `edit` applied to each value and its column's name.
pub fn edited(hits: &Table, rows: &[usize], edit: impl Fn(&str, f64) -> f64) -> Result<Table> {
    let mut table = Table::new();
    for (name, column) in hits.columns() {
        let values = column.to_vec::<f64>()?;
        let edited: Vec<f64> = rows.iter().map(|&row| edit(name, values[row])).collect();
        table.push(name, edited)?;
    }
    Ok(table)
}

/// The rows of `hits` for which `keep` holds.
pub fn filtered(hits: &Table, keep: impl Fn(usize) -> bool) -> Result<Table> {
    let rows: Vec<usize> = (0..hits.rows()).filter(|&row| keep(row)).collect();
    edited(hits, &rows, |_, value| value)
}

/// `hits`, with `edit` applied to each value of one column.
pub fn mapped(hits: &Table, name: &str, edit: impl Fn(f64) -> f64) -> Result<Table> {
    let values = hits.values::<f64>(name)?.into_iter().map(edit).collect();
    with_column(hits, name, Some(values))
}

/// A copy of `hits` in which the column `name` is replaced, added, or with `None` left out.
pub fn with_column(hits: &Table, name: &str, values: Option<Vec<f64>>) -> Result<Table> {
    let mut table = Table::new();
    for (other, column) in hits.columns().filter(|(other, _)| *other != name) {
        table.push(other, column.clone())?;
    }
    match values {
        Some(values) => table.with(name, values),
        None => Ok(table),
    }
}
