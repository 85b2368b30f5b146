//! `septum workflows`

use std::path::PathBuf;

use septum_core::Result;
use septum_workflow::{Registry, Workflow};
use serde_json::json;

use super::global::Global;
use super::print;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print this workflow's file, to start one of your own from
    name: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the JSON Schema of workflow files, for an editor
    #[arg(long, conflicts_with_all = ["json", "name"])]
    schema: bool,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    if args.schema {
        return print::data(Workflow::json_schema());
    }

    let registry = Registry::configured(&global.options()?)?;
    let workflows: Vec<Workflow> = match &args.name {
        Some(name) if !args.json => return print::data(Workflow::find(name, &registry)?.text()),
        Some(name) => vec![Workflow::find(name, &registry)?],
        None => usable_workflows(&registry),
    };

    if args.json {
        let listed: Vec<_> = workflows.iter().map(to_json).collect();
        print::json(&listed)
    } else {
        let descriptions: Vec<_> = workflows.iter().map(describe).collect();
        print::data(descriptions.join("\n\n"))
    }
}

/// One plugin's faulty workflow is only a warning, so that it does not hide the others.
fn usable_workflows(registry: &Registry) -> Vec<Workflow> {
    let mut workflows = Vec::new();
    for builtin in registry.workflows() {
        match Workflow::find(builtin.item.name(), registry) {
            Ok(workflow) => workflows.push(workflow),
            Err(error) => tracing::warn!("{error}"),
        }
    }
    workflows
}

fn to_json(workflow: &Workflow) -> serde_json::Value {
    json!({
        "name": workflow.name(),
        "description": workflow.description(),
        "parameters": workflow.parameters(),
    })
}

/// The workflow's name and description, above a table of its parameters.
fn describe(workflow: &Workflow) -> String {
    let mut rows = Vec::new();
    for parameter in workflow.parameters() {
        let name = format!("  {}", parameter.name);
        let default = if parameter.required {
            "required".to_owned()
        } else {
            parameter.default.unwrap_or_default()
        };
        rows.push(vec![name, default, parameter.help]);
    }

    let table = print::table(&["  parameter", "default", ""], rows);
    format!("{}: {}\n{table}", workflow.name(), workflow.description())
}
