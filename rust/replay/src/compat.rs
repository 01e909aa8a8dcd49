// SPDX-License-Identifier: GPL-2.0

//! The interface of version 0.1, as conversions to and from today's. Nothing of ours uses it.

pub mod governors;
pub mod idle_loop;
pub mod machine;
pub mod replay;
pub mod table;
pub mod tally;
pub mod trace;
pub mod witness;

/// Gives a released struct `upgrade` and `downgrade`, which copy the fields that it shares with its
/// successor. The rest come from `$base`.
macro_rules! convert {
    ($old:ty, $new:ty = $base:expr; $($field:ident),*) => {
        #[allow(dead_code, clippy::clone_on_copy, clippy::field_reassign_with_default)]
        impl $old {
            pub(super) fn upgrade(&self) -> $new {
                let mut new = $base;
                $(new.$field = self.$field.clone();)*
                new
            }

            pub(super) fn downgrade(new: &$new) -> Self {
                Self { $($field: new.$field.clone()),* }
            }
        }
    };
}
use convert;
