// SPDX-License-Identifier: GPL-2.0

//! The parts of the manual and the README that go into the series.

use anyhow::{ensure, Context, Result};

/// What follows this heading in a page of the manual is about the project, and not the kernel.
const PROJECT_HEADING: &str = "\nOutside the kernel\n";

/// The paragraphs under a heading that is underlined with dashes.
pub fn section(text: &str, title: &str) -> Result<String> {
    let heading = format!("\n{title}\n{}\n\n", "-".repeat(title.len()));
    let (_, rest) = (text.split_once(&heading)).with_context(|| format!("no section {title}"))?;
    let paragraphs = rest
        .split("\n\n")
        .take_while(|text| !text.contains("\n---"));
    Ok(Vec::from_iter(paragraphs).join("\n\n"))
}

/// A page of the manual as a chapter of another page: each heading is one level lower.
pub fn chapter(page: &str) -> Result<String> {
    let page = page.split(PROJECT_HEADING).next().unwrap_or(page);
    for foreign in [":doc:", "rmenuctl", "rust/"] {
        ensure!(
            !page.contains(foreign),
            "{foreign} means nothing in the kernel's tree: move it under {:?}",
            PROJECT_HEADING.trim()
        );
    }
    let is_rule = |line: &str| !line.is_empty() && line.chars().all(|c| c == '=');
    let mut chapter = String::from("\n");
    let lines = page.lines().skip_while(|line| !is_rule(line)).skip(1);
    for (index, line) in lines.enumerate() {
        match index > 1 && is_rule(line) {
            true => chapter += &"-".repeat(line.len()),
            false => chapter += line,
        }
        chapter.push('\n');
    }
    Ok(chapter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_ends_at_the_next_heading() {
        let text = "x\n\nOne\n---\n\na\n\nb\n\nTwo\n---\n\nc\n";
        assert_eq!(section(text, "One").unwrap(), "a\n\nb");
        assert!(section(text, "Three").is_err());
    }

    #[test]
    fn a_chapter_keeps_its_tables_and_loses_what_is_about_the_project() {
        let page =
            ".. x\n\n===\nTop\n===\n\nSub\n===\n\n= =\n\nOutside the kernel\n===\n\nrmenuctl\n";
        assert_eq!(chapter(page).unwrap(), "\nTop\n===\n\nSub\n---\n\n= =\n");
        let error = chapter(&page.replace("Sub", ":doc:")).unwrap_err();
        assert!(error.to_string().starts_with(":doc: means nothing"));
    }
}
