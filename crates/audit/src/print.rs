//! The report as people read it.

use std::io::{self, Write};

use podlease_text::{Screen, Table, count};

use crate::Report;
use crate::report::Tally;

/// The most rows that the table gives to one check and severity.
const MAX_ROWS: usize = 50;

/// As for a pipe.
pub fn print(report: &Report, out: &mut impl Write) -> io::Result<()> {
    print_on(Screen::default(), report, out)
}

pub fn print_on(screen: Screen, report: &Report, out: &mut impl Write) -> io::Result<()> {
    print_findings(screen, report, out)?;
    for gap in &report.not_checked {
        write!(
            out,
            "{}",
            screen.prose(format_args!("Could not check {gap}"))
        )?;
    }
    write!(out, "{}", screen.prose(summary(report)))
}

fn print_findings(screen: Screen, report: &Report, out: &mut impl Write) -> io::Result<()> {
    if report.findings.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(["SEVERITY", "CHECK", "FINDING"]).ending_in_prose();
    for (&(severity, check), Tally { total, kept }) in &report.findings {
        for (message, _) in kept.iter().take(MAX_ROWS) {
            table.row([&severity, &check, message]);
            table.tone("SEVERITY", severity.tone());
        }
        if *total > MAX_ROWS {
            let rest = format!("and {} more like these; see --json", total - MAX_ROWS);
            table.row([&severity, &check, &rest]);
        }
    }
    writeln!(out, "{}", table.on(screen))
}

fn summary(report: &Report) -> String {
    let read = &report.read;
    let kinds = [
        (read.nodes, "Node"),
        (read.pods, "Pod"),
        (read.endpoint_slices, "EndpointSlice"),
        (read.endpoints, "Endpoints object"),
        (read.services, "Service"),
        (
            read.network_attachment_definitions,
            "NetworkAttachmentDefinition",
        ),
        (read.address_claims, "AddressClaim"),
        (read.ip_pools, "IPPool"),
        (read.reservations, "reservation"),
        (read.other, "unrelated object"),
    ];
    let kinds = kinds.into_iter().filter(|&(n, _)| n > 0);
    let kinds: Vec<String> = kinds.map(|(n, kind)| count(n, kind)).collect();
    if kinds.is_empty() {
        return "The input lists no objects, so nothing was checked.".to_owned();
    }
    if report.has_checked_nothing() {
        let kinds = kinds.join(", ");
        return format!("Read {kinds}, so nothing was checked.");
    }
    let (problems, notes) = (
        count(report.problems, "problem"),
        count(report.notes, "note"),
    );
    format!("Read {}: {problems}, {notes}.", kinds.join(", "))
}
