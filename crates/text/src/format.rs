//! The flags that choose the form of a command's output.

use crate::Screen;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Form {
    Wide,
    Json,
}

// A doc comment here would stand in for that of a command which has none.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct Format {
    /// Print every column on unbroken lines (wide), or JSON
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Form>,
    /// The same as -o json
    #[arg(long)]
    json: bool,
}

impl Format {
    pub fn is_json(self) -> bool {
        self.json || self.output == Some(Form::Json)
    }

    /// Standard output, as these flags would have it used.
    pub fn screen(self) -> Screen {
        match self.output {
            Some(Form::Wide) => Screen::stdout().widened(),
            _ => Screen::stdout(),
        }
    }
}
