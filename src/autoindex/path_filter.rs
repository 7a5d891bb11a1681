//! Matches relative paths against the patterns of `--exclude` and `--include`, which have `.gitignore` syntax.

use std::path::Path;

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Clone)]
pub struct PathFilter {
    excludes: Gitignore,
    includes: Gitignore,
}

impl PathFilter {
    pub fn new(excludes: &[String], includes: &[String]) -> Result<Self> {
        Ok(Self { excludes: compile_globs("--exclude", excludes)?, includes: compile_globs("--include", includes)? })
    }

    pub(super) fn is_excluded(&self, relative_path: &Path, is_directory: bool) -> bool {
        self.excludes.matched(relative_path, is_directory).is_ignore()
    }

    pub(super) fn is_included(&self, relative_path: &Path, is_directory: bool) -> bool {
        self.includes.matched(relative_path, is_directory).is_ignore()
    }

    pub(super) fn has_includes(&self) -> bool {
        !self.includes.is_empty()
    }
}

fn compile_globs(option_name: &str, globs: &[String]) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    builder.allow_unclosed_class(false);
    for glob in globs {
        let line = glob.strip_prefix("./").map_or(glob.clone(), |anchored| format!("/{anchored}"));
        builder.add_line(None, &line).with_context(|| format!("{option_name} {glob:?} is not a valid pattern"))?;
    }
    Ok(builder.build()?)
}
