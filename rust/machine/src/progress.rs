// SPDX-License-Identifier: GPL-2.0

//! How a long measurement tells its caller how far it has come.

use std::io::Read;

pub trait Progress {
    /// There will be so many steps in all.
    fn expect(&self, steps: usize);

    /// What the next steps are about.
    fn begin(&self, what: String);

    /// So many more steps are done.
    fn advance(&self, steps: usize);

    /// What the user's command printed during a step.
    fn relay(&self, output: &mut dyn Read);
}
