// SPDX-License-Identifier: GPL-2.0

//! The one trait by which a result reaches the user.

use std::fmt::{self, Display};

use serde::Serialize;

/// A result, which is plain data. Its JSON is its fields.
pub trait Show: Serialize {
    /// Writes it as text. Every line ends in a newline.
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;

    fn text(&self) -> impl Display {
        fmt::from_fn(|f| self.write(f))
    }
}
