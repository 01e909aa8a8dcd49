// SPDX-License-Identifier: GPL-2.0

//! Module parameters that may be given twice. The last value counts, as in a C module.
//!
//! Those of [`kernel::prelude::module`] refuse a second value, and so fail the load whenever
//! `modprobe`'s command line overrides a line of `modprobe.d`.

use core::{
    ptr,
    sync::atomic::{
        AtomicU32,
        Ordering::Relaxed, //
    },
};
use kernel::{
    bindings,
    error::from_result,
    module_param::{
        KernelParam,
        ModuleParam, //
    },
    prelude::*, //
};

/// Declares a `u32` parameter, and is its value. The kernel sets it before the module's `init`.
///
/// Declare a name in one place only: the kernel would set just one of two.
macro_rules! parameter {
    ($name:ident, $default:expr, $description:literal) => {{
        use core::sync::atomic::{AtomicU32, Ordering};
        use $crate::parameter::{bytes, entry};

        const TYPE: &str = concat!("parmtype=", stringify!($name), ":u32\0");
        const ABOUT: &str = concat!("parm=", stringify!($name), ":", $description, "\0");
        static VALUE: AtomicU32 = AtomicU32::new($default);

        #[link_section = "__param"]
        #[used(compiler)]
        static ENTRY: kernel::module_param::KernelParam =
            entry(kernel::c_str!(stringify!($name)), &VALUE);

        #[link_section = ".modinfo"]
        #[used(compiler)]
        static TYPE_INFO: [u8; TYPE.len()] = bytes(TYPE);

        #[link_section = ".modinfo"]
        #[used(compiler)]
        static ABOUT_INFO: [u8; ABOUT.len()] = bytes(ABOUT);

        VALUE.load(Ordering::Relaxed)
    }};
}
pub(crate) use parameter;

/// The start of `text`, for a static that holds the bytes themselves.
pub(crate) const fn bytes<const N: usize>(text: &str) -> [u8; N] {
    *text
        .as_bytes()
        .first_chunk()
        .expect("the text is too short")
}

/// What the module loader needs in order to set `value`. It has no file in sysfs.
pub(crate) const fn entry(name: &'static CStr, value: &'static AtomicU32) -> KernelParam {
    static OPS: bindings::kernel_param_ops = bindings::kernel_param_ops {
        set: Some(set),
        ..pin_init::zeroed()
    };
    KernelParam::new(bindings::kernel_param {
        name: kernel::str::as_char_ptr_in_const_context(name),
        mod_: &raw mut bindings::__this_module,
        ops: &OPS,
        // No initcall level: it is parsed with the rest of the module's arguments.
        level: -1,
        __bindgen_anon_1: bindings::kernel_param__bindgen_ty_1 {
            arg: ptr::from_ref(value).cast_mut().cast(),
        },
        perm: 0,
        flags: 0,
    })
}

/// # Safety
///
/// Only the module loader may call this, for an [`entry`].
unsafe extern "C" fn set(text: *const c_char, entry: *const bindings::kernel_param) -> c_int {
    // SAFETY: The operations lack `KERNEL_PARAM_OPS_FL_NOARG`, so the loader has refused a name
    // without a value, and `text` is a C string that outlasts this call.
    let text = unsafe { CStr::from_char_ptr(text) };
    // SAFETY: `entry` is a static, and its `arg` was made from a `&'static AtomicU32`.
    let value = unsafe { &*(*entry).__bindgen_anon_1.arg.cast::<AtomicU32>() };
    from_result(|| {
        value.store(u32::try_from_param_arg(text.as_ref())?, Relaxed);
        Ok(0)
    })
}
