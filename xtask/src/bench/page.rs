//! Writing the results into `docs/performance.md`, between markers that leave its prose alone.

use std::fs;

use anyhow::{Context, Result};

use super::results::{Backup, Results};
use super::{chart, table, verdict};
use crate::process::root;

const END: &str = "<!-- end -->";

pub fn rewrite_sweep(results: &Results) -> Result<()> {
    let targets = table::targets(&verdict::judge(results, results.sweeps.keys().copied()));
    rewrite("targets", &format!("{}\n{targets}", table::conditions(results)))?;
    rewrite("sweeps", &table::sweeps(results))?;
    Ok(fs::write(root().join("docs/performance.svg"), chart::draw(results))?)
}

pub fn rewrite_backup(backup: &Backup) -> Result<()> {
    rewrite("backup", &backup.markdown)
}

fn rewrite(part: &str, text: &str) -> Result<()> {
    let path = root().join("docs/performance.md");
    let page = fs::read_to_string(&path).context("cannot read docs/performance.md")?;
    Ok(fs::write(path, fill(&page, part, text)?)?)
}

pub(super) fn fill(page: &str, part: &str, text: &str) -> Result<String> {
    let begin = format!("<!-- cargo xtask bench --docs: {part} -->");
    let around =
        page.split_once(&begin).and_then(|(head, rest)| Some((head, rest.split_once(END)?.1)));
    let (head, tail) = around.with_context(|| format!("the page lacks {begin} or its {END}"))?;
    Ok(format!("{head}{begin}\n\n{}\n\n{END}{tail}", text.trim()))
}
