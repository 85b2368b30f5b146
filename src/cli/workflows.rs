//! `septum workflows`

use std::path::PathBuf;

use septum_core::Result;
use septum_workflow::Workflow;
use serde_json::json;

use super::{Global, print};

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
    let registry = septum_sdk::Registry::configured(&global.options()?)?;
    let workflows: Vec<Workflow> = match &args.name {
        Some(name) if !args.json => return print::data(Workflow::find(name, &registry)?.text()),
        Some(name) => vec![Workflow::find(name, &registry)?],
        None => registry
            .workflows()
            .map(|builtin| Workflow::find(builtin.name(), &registry))
            .collect::<Result<_>>()?,
    };
    if args.json {
        let listed = |workflow: &Workflow| json!({ "name": workflow.name(), "description": workflow.description(), "parameters": workflow.parameters() });
        return print::json(&workflows.iter().map(listed).collect::<Vec<_>>());
    }
    let describe = |workflow: &Workflow| {
        let rows = workflow.parameters().into_iter().map(|parameter| {
            let default = if parameter.required {
                "required".to_owned()
            } else {
                parameter.default.unwrap_or_default()
            };
            vec![format!("  {}", parameter.name), default, parameter.help]
        });
        format!(
            "{}: {}\n{}",
            workflow.name(),
            workflow.description(),
            print::table(&["  parameter", "default", ""], rows)
        )
    };
    print::data(
        workflows
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join("\n\n"),
    )
}
