// SPDX-License-Identifier: GPL-2.0

//! What the parts share: the governors, the sample traces, and the shape of `rmenuctl`'s results.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::host;

/// The governors that the targets compare, with rmenu last.
pub const GOVERNORS: [&str; 3] = ["menu", "teo", "rmenu"];

/// What `rmenuctl --json` prints.
#[derive(Deserialize)]
pub struct Report<T> {
    pub results: Vec<T>,
}

/// The traces in a directory of the checkout, in order.
pub fn traces_in(directory: &str) -> Result<Vec<PathBuf>> {
    let mut paths = host::shell()?.read_dir(directory)?;
    paths.retain(|path| path.extension().is_some_and(|last| last == "gz"));
    Ok(paths)
}

/// A figure for each of [`GOVERNORS`]. One that is absent is an error, lest a target pass by default.
pub fn each_governor(figure: impl Fn(&str) -> Option<f64>) -> Result<[f64; 3]> {
    let [menu, teo, rmenu] = GOVERNORS.map(|governor| {
        figure(governor)
            .filter(|figure| figure.is_finite())
            .with_context(|| format!("there is no result for {governor}"))
    });
    Ok([menu?, teo?, rmenu?])
}

/// `None` if there are no values.
pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Not a number if there are no values.
pub fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    mean(values.map(f64::ln)).map_or(f64::NAN, f64::exp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absent_governor_is_an_error() {
        for absent in [None, Some(f64::NAN)] {
            let figure = |governor: &str| if governor == "teo" { absent } else { Some(1.0) };
            let error = each_governor(figure).unwrap_err();
            assert_eq!(error.to_string(), "there is no result for teo");
        }
    }
}
