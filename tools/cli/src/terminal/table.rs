//! Tables without rules, one line a row, so that `grep` and `awk` can read them.

use super::paint;

pub struct Table<const COLUMNS: usize>(comfy_table::Table);

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(header: [&str; COLUMNS]) -> Self {
        let mut table = Self::without_header();
        table.row(header.map(paint::faint));
        table
    }

    pub fn without_header() -> Self {
        let mut table = comfy_table::Table::new();
        table.load_preset(comfy_table::presets::NOTHING);
        Self(table)
    }

    pub fn row(&mut self, cells: [String; COLUMNS]) {
        self.0.add_row(cells);
    }

    /// For tables whose every character matters.
    pub fn whole(mut self) -> String {
        self.0
            .column_iter_mut()
            .for_each(|column| _ = column.set_padding((0, 2)));
        self.0.trim_fmt()
    }

    /// Cuts each line at the terminal's edge, so the last column should be the one that can spare its end.
    pub fn fitted(self) -> String {
        let width = console::Term::stdout()
            .size_checked()
            .map_or(usize::MAX, |(_, width)| width.into());
        self.whole()
            .lines()
            .map(|line| console::truncate_str(line, width, "…"))
            .collect::<Vec<_>>()
            .join("\n")
    }
}
