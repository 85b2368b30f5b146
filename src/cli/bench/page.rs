//! A benchmark's results as one HTML page, which needs no other file and runs no script.

use septum_core::options::ByteSize;
use septum_core::timers::{Kind, Row};

use super::cell::Cell;
use super::chart;
use super::render::{self, HEADER, MB_PER_BYTE, escape, with_decimals};
use super::results::Results;
use crate::cli::print::counted;
use crate::cli::timing::MS_PER_SECOND;

pub(super) const TITLE: &str = "<title>septum bench</title>";
const STYLE: &str = include_str!("page.css");

const EXPLANATION: &str = "Cells took turns in rounds. A whisker is the 99% interval of a cell's median \
    round. Cells are compared round by round, so two may really differ although their whiskers overlap. \
    Dark bars share the first place.";

pub(super) fn html(results: &Results) -> String {
    let mut page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n{TITLE}\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<style>\n{STYLE}</style>\n\
         <h1>septum bench</h1>\n"
    );
    for line in origin(results) {
        page += &paragraph(&line);
    }
    page += &paragraph(EXPLANATION);

    for cells in results.cases() {
        page += &format!("<h2>{}</h2>\n", escape(&cells[0].case));
        if let Some(outcome) = render::outcome(cells) {
            page += &paragraph(&outcome.replace('`', ""));
        }
        page += &chart::of_cases([cells], results.rank);
        // The first column is the case, which the heading has.
        page += &table(
            &render::for_reading(&HEADER)[1..],
            render::rows(cells).map(|row| render::for_reading(&row)[1..].to_vec()),
        );
        for (index, cell) in cells
            .iter()
            .filter(|cell| !cell.steps.is_empty())
            .enumerate()
        {
            page += &details(cell, index == 0);
        }
    }
    page + "</html>\n"
}

fn origin(results: &Results) -> Vec<String> {
    let machine = &results.machine;
    let mut lines = vec![format!(
        "{} on {}: {}, {} threads, {}; {}; septum {}",
        results.date,
        machine.host,
        machine.processor,
        machine.threads,
        ByteSize(machine.memory_bytes),
        machine.system,
        results.septum
    )];
    for plugin in &results.plugins {
        let words = ["name", "version", "path"].map(|key| plugin[key].as_str());
        let words: Vec<&str> = words.into_iter().flatten().collect();
        lines.push(format!("plugin {}", words.join(" ")));
    }
    lines
}

/// Where a cell's time goes.
fn details(cell: &Cell, is_open: bool) -> String {
    let open = if is_open { " open" } else { "" };
    let mut about = vec![format!("{} ({})", cell.device, cell.device_details)];
    about.extend(cell.compiler.clone());
    about.push(format!("{} in flight", cell.in_flight));
    about.extend((cell.copy_gb_per_s).map(|speed| format!("a large copy has {speed:.1} GB/s")));

    let mut copies = Vec::new();
    for step in &cell.steps {
        for own in &step.copies {
            copies.push(vec![
                step.name.clone(),
                own.direction.clone(),
                own.count.to_string(),
                format!("{:.3}", own.bytes as f64 * MB_PER_BYTE),
                format!("{:.3}", own.time_ms),
            ]);
        }
    }
    let timers = cell.timers.rows().iter();
    let timers = timers.filter(|row| matches!(row.kind, Kind::Kernel | Kind::Stream));

    [
        format!(
            "<details{open}>\n<summary>{}</summary>\n",
            escape(&cell.label)
        ),
        paragraph(&about.join("; ")),
        chart::of_steps(cell),
        paragraph(&format!(
            "The tables are of one pass over {} with the timers on.",
            counted(cell.inputs, "input")
        )),
        table(&["step", "direction", "count", "MB", "ms"], copies),
        table(
            &[
                "stream or kernel",
                "calls",
                "ms",
                "MB",
                "GB/s",
                "of a copy's speed",
            ],
            timers.map(|row| timer_row(row, cell.copy_gb_per_s)),
        ),
        "</details>\n".to_owned(),
    ]
    .concat()
}

fn timer_row(row: &Row, copy_gb_per_s: Option<f64>) -> Vec<String> {
    let size_mb = (row.size_bytes > 0).then_some(row.size_bytes as f64 * MB_PER_BYTE);
    let share = row.gb_per_s().zip(copy_gb_per_s);
    let share = share.map(|(own, copy)| format!("{:.0}%", 100.0 * own / copy));
    vec![
        row.name.to_string(),
        row.calls.to_string(),
        format!("{:.3}", row.time.as_secs_f64() * MS_PER_SECOND),
        with_decimals(size_mb, 3),
        with_decimals(row.gb_per_s(), 1),
        share.unwrap_or_default(),
    ]
}

fn paragraph(text: &str) -> String {
    format!("<p>{}</p>\n", escape(text))
}

/// A table with no rows is left out.
fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let body: String = rows.into_iter().map(|row| table_row("td", &row)).collect();
    if body.is_empty() {
        return body;
    }
    format!("<table>\n{}{body}</table>\n", table_row("th", header))
}

fn table_row(tag: &str, values: &[impl AsRef<str>]) -> String {
    let cell = |value: &_| format!("<{tag}>{}</{tag}>", escape(AsRef::<str>::as_ref(value)));
    format!("<tr>{}</tr>\n", values.iter().map(cell).collect::<String>())
}
