//! Aligned tables for people.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::Printable;

/// A table of `N` columns. Cells are made printable, so outside text can go straight in.
pub struct Table<const N: usize> {
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub fn new(header: [&str; N]) -> Self {
        let rows = vec![header.map(str::to_owned)];
        Self { rows }
    }

    pub fn row(&mut self, cells: [&dyn fmt::Display; N]) {
        self.rows
            .push(cells.map(|cell| Printable(cell).to_string()));
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].width()).max();
        let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
        for row in &self.rows {
            let mut line = String::new();
            for (cell, width) in row.iter().zip(widths) {
                line.push_str(cell);
                line.push_str(&" ".repeat(width - cell.width() + 2));
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
