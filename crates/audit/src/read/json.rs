//! A dump in JSON.

use std::io::Read;

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeSeed;
use serde_json::error::Category;

use super::objects::Objects;
use crate::cluster::Cluster;

pub fn read(source: impl Read) -> Result<Cluster> {
    let mut json = serde_json::Deserializer::from_reader(source);
    let mut cluster = Cluster::default();
    if at_end(&mut json)? {
        bail!("it is empty; did kubectl fail?");
    }
    while !at_end(&mut json)? {
        let document = Objects::of(&mut cluster);
        document.deserialize(&mut json).map_err(explain)?;
    }
    Ok(cluster)
}

fn at_end<R: Read>(json: &mut serde_json::Deserializer<serde_json::de::IoRead<R>>) -> Result<bool> {
    match json.end() {
        Err(error) if error.is_io() => Err(explain(error)),
        end => Ok(end.is_ok()),
    }
}

fn explain(error: serde_json::Error) -> anyhow::Error {
    match error.classify() {
        Category::Eof => anyhow!(
            "it is cut short: the JSON stops at line {} column {}",
            error.line(),
            error.column()
        ),
        Category::Syntax => anyhow!("it is not valid JSON: {error}"),
        Category::Io => std::io::Error::from(error).into(),
        Category::Data => error.into(),
    }
}
