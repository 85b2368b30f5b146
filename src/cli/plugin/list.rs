//! `septum plugin list`

use septum_core::Result;
use septum_workflow::{Plugin, Registry, Workflow};
use serde_json::{Value, json};

use crate::cli::{Global, print};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// List the plugins of this workflow too
    #[arg(long, value_name = "FILE")]
    workflow: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The names of one kind of thing that a plugin offers.
struct Offer<'a> {
    noun: &'static str,
    names: Vec<&'a str>,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let mut registry = Registry::configured(&global.options()?)?;
    if let Some(workflow) = &args.workflow {
        registry = Workflow::find(workflow, &registry)?.registry().clone();
    }

    let unloaded = registry.unloaded_plugins();
    if args.json {
        let loaded = registry.plugins().map(|plugin| to_json(plugin, &registry));
        let mut plugins = loaded.collect::<Result<Vec<Value>>>()?;
        for plugin in unloaded {
            plugins.push(json!({
                "name": plugin.name,
                "path": plugin.path.display().to_string(),
                "loaded": false,
                "hidden_by": plugin.hidden_by.map(|path| path.display().to_string()),
            }));
        }
        return print::json(&plugins);
    }

    let loaded = registry.plugins().map(|plugin| to_row(plugin, &registry));
    let mut rows: Vec<Vec<String>> = loaded.collect();
    for plugin in unloaded {
        let state = match plugin.hidden_by {
            Some(path) => format!("not loaded: hidden by {}", path.display()),
            None => "not loaded: name it in `plugins`".to_owned(),
        };
        let from = plugin.path.display().to_string();
        rows.push(vec![plugin.name, String::new(), from, state]);
    }
    print::data(print::table(&["plugin", "version", "from", "offers"], rows))
}

fn offers<'a>(plugin: &'a Plugin, registry: &'a Registry) -> [Offer<'a>; 5] {
    let kernels = registry.kernels().iter();
    let kernels = kernels.filter(|(_, module, _)| *module.origin() == plugin.origin);
    let stages = registry
        .stages()
        .filter(|stage| stage.origin == plugin.origin);
    let workflows = registry
        .workflows()
        .filter(|workflow| workflow.origin == plugin.origin);

    let offer = |noun, names| Offer { noun, names };
    [
        offer("kernel", kernels.map(|(name, _, _)| name).collect()),
        offer("stage", stages.map(|stage| stage.item.name()).collect()),
        offer(
            "workflow",
            workflows.map(|workflow| workflow.item.name()).collect(),
        ),
        offer("backend", plugin.backends.clone()),
        offer("format", plugin.formats.clone()),
    ]
}

fn to_json(plugin: &Plugin, registry: &Registry) -> Result<Value> {
    let mut json = plugin.to_json()?;
    json["loaded"] = json!(true);
    for Offer { noun, names } in offers(plugin, registry) {
        json[format!("{noun}s")] = json!(names);
    }
    Ok(json)
}

fn to_row(plugin: &Plugin, registry: &Registry) -> Vec<String> {
    let mut summary = Vec::new();
    for Offer { noun, names } in offers(plugin, registry) {
        match names[..] {
            [] => {}
            [only] => summary.push(format!("the {noun} {only}")),
            _ => summary.push(print::counted(names.len(), noun)),
        }
    }
    let from = match plugin.path() {
        Some(path) => path.display().to_string(),
        None => "this program".to_owned(),
    };
    let version = plugin.version.clone().unwrap_or_default();
    vec![plugin.name.clone(), version, from, summary.join(", ")]
}
