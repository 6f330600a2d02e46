//! Aligned tables for people.

use std::fmt;

use tabled::builder::Builder;
use tabled::settings::{Color, Padding, Style};
use unicode_width::UnicodeWidthStr;

use crate::screen::wrap;
use crate::{Printable, Screen, Tone};

const GAP: usize = 2;
/// A sentence in a narrower column is hard to read.
const MIN_PROSE: usize = 36;
const MIN_COLUMN: usize = 4;

/// A table of `N` columns. Cells are made printable, so outside text can go straight in.
///
/// It displays as for a pipe. [`Table::on`] fits it to a screen.
pub struct Table<const N: usize> {
    rows: Vec<[String; N]>,
    /// By row and column.
    tones: Vec<(usize, usize, Tone)>,
    is_hidden: [bool; N],
    ends_in_prose: bool,
}

impl<const N: usize> Table<N> {
    pub fn new(header: [&str; N]) -> Self {
        Self {
            rows: vec![header.map(str::to_owned)],
            tones: Vec::new(),
            is_hidden: [false; N],
            ends_in_prose: false,
        }
    }

    /// The last column holds sentences. They are wrapped, and go under their rows if room is short.
    pub fn ending_in_prose(mut self) -> Self {
        self.ends_in_prose = true;
        self
    }

    pub fn row(&mut self, cells: [&dyn fmt::Display; N]) {
        self.rows
            .push(cells.map(|cell| Printable(cell).to_string()));
    }

    /// Colours one cell of the latest row.
    pub fn tone(&mut self, header: &str, tone: Tone) {
        let row = self.rows.len() - 1;
        self.tones
            .extend(self.column(header).map(|it| (row, it, tone)));
    }

    /// Leaves these columns out.
    pub fn hide(&mut self, headers: &[&str]) {
        for header in headers {
            if let Some(column) = self.column(header) {
                self.is_hidden[column] = true;
            }
        }
    }

    /// Leaves out those of these columns that say the same in every row.
    pub fn hide_if_uniform(&mut self, headers: &[&str]) {
        for header in headers {
            let is_uniform =
                |&at: &usize| self.rows[1..].windows(2).all(|it| it[0][at] == it[1][at]);
            if let Some(column) = self.column(header).filter(is_uniform) {
                self.is_hidden[column] = true;
            }
        }
    }

    fn column(&self, header: &str) -> Option<usize> {
        self.rows[0].iter().position(|it| it == header)
    }

    /// Whether every cell can have its whole width.
    pub fn fits(&self, screen: Screen) -> bool {
        self.fit(screen.width.unwrap_or(usize::MAX)) == self.fit(usize::MAX)
    }

    /// The table's lines, none of which is wider than `screen`.
    pub fn on(&self, screen: Screen) -> String {
        let (widths, beneath) = self.fit(screen.width.unwrap_or(usize::MAX));
        let (mut builder, mut heights) = (Builder::new(), Vec::new());
        for row in &self.rows {
            let cells = widths
                .iter()
                .map(|&(column, width)| wrap(&row[column], width));
            let cells = Vec::from_iter(cells);
            heights.push(cells.iter().map(Vec::len).max().unwrap_or(0));
            builder.push_record(cells.iter().map(|lines| lines.join("\n")));
        }
        let mut grid = builder.build();
        grid.with(Style::empty()).with(Padding::new(0, GAP, 0, 0));
        for &(row, column, tone) in self.tones.iter().filter(|_| screen.has_colour) {
            if let Some(shown) = widths.iter().position(|&(it, _)| it == column) {
                let style = tone.style();
                grid.modify(
                    (row, shown),
                    Color::new(format!("{style}"), format!("{style:#}")),
                );
            }
        }

        let (grid, mut text) = (grid.to_string(), String::new());
        let mut lines = grid.lines().map(str::trim_end);
        for (index, (row, height)) in self.rows.iter().zip(heights).enumerate() {
            let own = lines.by_ref().take(height);
            let sentence = beneath
                .map(|it| &row[it])
                .filter(|it| index > 0 && !it.is_empty());
            // A row that has only a sentence goes on from the one above.
            let own = own.filter(|line| !line.is_empty() || sentence.is_none());
            text.extend(own.flat_map(|line| [line, "\n"]));
            text.extend(sentence.map(|it| screen.hanging("  ", it)));
        }
        text
    }

    /// The columns that stand side by side, each with its width, and any that goes beneath them.
    fn fit(&self, limit: usize) -> (Vec<(usize, usize)>, Option<usize>) {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].width()).max();
        let shown = (0..N).filter(|&column| !self.is_hidden[column]);
        let mut widths = Vec::from_iter(shown.map(|it| (it, widest(it).unwrap_or(0))));
        let excess = |widths: &[(usize, usize)]| {
            let total: usize = widths.iter().map(|(_, width)| width + GAP).sum();
            total.saturating_sub(GAP).saturating_sub(limit)
        };
        let mut beneath = None;
        if let (over @ 1.., [_, .., (column, width)]) = (excess(&widths), &mut widths[..])
            && self.ends_in_prose
            && *column == N - 1
        {
            match width.saturating_sub(over) {
                room @ MIN_PROSE.. => *width = room,
                _ => beneath = widths.pop().map(|(column, _)| column),
            }
        }
        for _ in 0..excess(&widths) {
            match widths.iter_mut().max_by_key(|(_, width)| *width) {
                Some((_, width)) if *width > MIN_COLUMN => *width -= 1,
                _ => break,
            }
        }
        (widths, beneath)
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.on(Screen::default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(width: Option<usize>, has_colour: bool) -> String {
        let mut table = Table::new(["POD", "STATE", "REASON"]).ending_in_prose();
        table.row([
            &"shop/日本",
            &"stale",
            &"its network namespace /run/netns/cni-07aa is gone",
        ]);
        table.tone("STATE", Tone::Bad);
        let mut screen = Screen::default();
        (screen.width, screen.has_colour) = (width, has_colour);
        table.on(screen)
    }

    #[test]
    fn a_sentence_is_wrapped_beside_its_row_and_then_beneath_it() {
        let lines = |width| Vec::from_iter(shown(width, false).lines().map(str::to_owned));
        assert_eq!(
            lines(None),
            [
                "POD        STATE  REASON",
                "shop/日本  stale  its network namespace /run/netns/cni-07aa is gone"
            ]
        );
        assert_eq!(
            lines(Some(60))[1..],
            [
                "shop/日本  stale  its network namespace /run/netns/cni-07aa",
                "                  is gone"
            ]
        );
        assert_eq!(
            lines(Some(40)),
            [
                "POD        STATE",
                "shop/日本  stale",
                "  its network namespace",
                "  /run/netns/cni-07aa is gone"
            ]
        );
    }

    #[test]
    fn colour_takes_no_room() {
        for width in 14..80 {
            let plain = shown(Some(width), false);
            assert!(plain.lines().all(|it| it.width() <= width), "{plain}");
            assert_eq!(
                shown(Some(width), true),
                plain.replace("stale", "\x1b[31mstale\x1b[0m")
            );
        }
    }
}
