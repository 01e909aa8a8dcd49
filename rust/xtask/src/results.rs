// SPDX-License-Identifier: GPL-2.0

//! Reading what a guest measured.

use std::fs;
use std::path::Path;

use anyhow::{ensure, Context, Result};
use serde::de::DeserializeOwned;

/// The governors that the targets compare, with rmenu last.
pub const GOVERNORS: [&str; 3] = ["menu", "teo", "rmenu"];

/// Every JSON value in a file, of which there is at least one.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let parse = || {
        let text = fs::read_to_string(path)?;
        let values = serde_json::Deserializer::from_str(&text).into_iter();
        let values: Vec<T> = values.collect::<Result<_, _>>()?;
        ensure!(!values.is_empty(), "it holds no results");
        Ok(values)
    };
    parse().with_context(|| format!("cannot read {}", path.display()))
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
