//! The flag that says where the runtime's plugins are.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::inventory::PluginDirs;

#[derive(clap::Args)]
pub struct BinDirArgs {
    /// Look for plugins only here; may be repeated [default: CNI_PATH, else the usual directories]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    bin_dir: Vec<PathBuf>,
}

impl BinDirArgs {
    pub fn plugin_dirs(&self) -> Result<PluginDirs> {
        for dir in &self.bin_dir {
            fs::metadata(dir).with_context(|| format!("cannot read {}", dir.display()))?;
        }
        Ok(PluginDirs::new(&self.bin_dir))
    }
}
