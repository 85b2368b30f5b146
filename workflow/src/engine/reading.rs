//! Prepares an engine for a file, and reads what the plan wants of it. Both may show more about the
//! file than its schema did.

use std::sync::Arc;

use septum_core::{Result, ScalarType};
use septum_sdk::{Need, Parameters, Table, TextKind};

use super::error::PrepareError;
use super::inner::EngineInner;
use super::prepared::Prepared;
use super::side_table::SideTable;
use crate::files::{Source, TypedTable};
use crate::{Schema, Wanted};

impl Prepared {
    /// The engine prepared for `source`, and the source as it is then read: with a row for each item
    /// of its lists, if the workflow needs those or the numbers of their rows.
    pub(super) fn for_source(
        engine: &Arc<EngineInner>,
        source: &Source,
        parameters: &Parameters,
        side_tables: &[SideTable],
    ) -> Result<(Self, Source), PrepareError> {
        let prepare = |source: Source| {
            Self::new(engine, source.schema(), parameters, side_tables)
                .map(|prepared| (prepared, source))
        };
        let Some(items) = source.with_item_rows() else {
            return prepare(source.clone());
        };

        let by_item = prepare(items);
        match &by_item {
            Ok((prepared, items)) if items.has_needed_lists(prepared.wanted()) => by_item,
            _ => prepare(source.clone()).or(by_item),
        }
    }

    /// The columns that it wants, and the engine prepared for what reading them has shown.
    pub(crate) fn read(&self, source: &Source) -> Result<(Self, Table)> {
        let TypedTable { table, schema } =
            match source.read_with_types(self.wanted(), self.device()) {
                Ok(read) => read,
                Err(error) => {
                    let schema = self.with_long_integers(source).ok_or(error)?;
                    let prepared = self.with_schema(&schema)?;
                    let table = source.read(prepared.wanted(), self.device())?;
                    return Ok((prepared, table));
                }
            };

        // Integers convert exactly, and a stage may reject numbers that could have been rounded.
        // So it is told which columns are integers, unless it would then want others.
        if schema != *source.schema()
            && let Ok(refined) = self.with_schema(&schema)
            && refined.wanted() == self.wanted()
        {
            return Ok((refined, table));
        }
        Ok((self.clone(), table))
    }

    /// The schema in which text that is wanted as `f64`, and has integers which that would round, is
    /// integers. It is `None` if there is no such column.
    fn with_long_integers(&self, source: &Source) -> Option<Schema> {
        let read = |wanted: &Wanted, need| {
            let wanted = Wanted {
                need: Some(need),
                ..wanted.clone()
            };
            let table = source.read(&[wanted], self.device()).ok()?;
            table.columns().next()?.1.ty()
        };

        let as_doubles = Need::Numbers(ScalarType::F64);
        let mut schema = source.schema().clone();
        for wanted in self.wanted() {
            if wanted.need == Some(as_doubles)
                && schema.text_kind(wanted.position) == Some(TextKind::Numbers)
                && read(wanted, as_doubles).is_none()
                && let Some(ty) = read(wanted, Need::Key)
            {
                schema = schema.with_only_type(wanted.position, ty);
            }
        }
        (schema != *source.schema()).then_some(schema)
    }
}
