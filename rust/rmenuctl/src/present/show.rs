// SPDX-License-Identifier: GPL-2.0

//! The one trait by which a result reaches the user.

use std::fmt::{self, Display};

use maud::{html, Markup};
use serde::Serialize;

use super::prometheus::Exposition;

/// A result, which is plain data. Its JSON is its fields.
pub trait Show: Serialize {
    /// The heading of its page.
    const TITLE: &'static str = "rmenuctl";

    /// Writes it as text, without its warnings. Every line ends in a newline.
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;

    /// Its field `warnings`, if it has one. They go to standard error when it is printed, and to
    /// the top of its page.
    fn warnings(&self) -> &[String] {
        &[]
    }

    /// What its page has below the heading and the warnings.
    fn html(&self) -> Markup {
        html! { pre { (self.text()) } }
    }

    /// Adds its figures for Prometheus, if it has any that are worth scraping.
    fn samples(&self, _to: &mut Exposition) {}

    fn text(&self) -> impl Display {
        fmt::from_fn(|f| self.write(f))
    }

    /// A whole page that needs nothing else.
    fn page(&self) -> String {
        let body = html! {
            @for warning in self.warnings() { p.warning { (warning) } }
            (self.html())
        };
        super::chart::page(Self::TITLE, &body)
    }

    /// A whole file in Prometheus's text format.
    fn prometheus(&self) -> String {
        let mut exposition = Exposition::default();
        self.samples(&mut exposition);
        exposition.text()
    }
}
