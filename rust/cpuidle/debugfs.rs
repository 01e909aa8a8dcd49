// SPDX-License-Identifier: GPL-2.0

//! debugfs files that pin their module while they are open.
//!
//! [`kernel::debugfs`] sets no owner, so closing one of its files after `rmmod` calls into freed
//! memory. With an owner, `rmmod` is refused instead.

use core::{
    fmt,
    ptr, //
};
use kernel::{
    bindings,
    error::from_result,
    prelude::*,
    str::CString,
    uaccess::UserSlice,
    ModuleMetadata, //
};

/// The longest write that a file accepts.
const MAX_WRITE: usize = 64;

/// The contents of a file.
pub(crate) trait File: Send + Sync + 'static {
    /// The module whose code this is.
    type Owner: ModuleMetadata;

    /// The permission bits. Any others are ignored.
    fn mode(&self) -> u16;

    /// Writes the whole text. It is called again, with more room, if that did not fit.
    fn show(&self, out: &mut dyn fmt::Write) -> fmt::Result;

    /// Takes the bytes of one `write()`.
    fn store(&self, _text: &[u8]) -> Result {
        Err(EINVAL)
    }
}

/// A file that is yet to be published.
pub(crate) struct Entry<F> {
    /// A subdirectory of its own to put it in.
    pub(crate) directory: Option<CString>,
    pub(crate) name: CString,
    pub(crate) file: F,
}

/// A directory at the top of debugfs, removed on drop.
///
/// # Invariants
///
/// `dentry` is what `debugfs_create_dir()` returned, perhaps an error. The private data of every
/// file below it points into `entries`, which does not change.
pub(crate) struct Dir<F: File> {
    dentry: *mut bindings::dentry,
    entries: KVVec<Entry<F>>,
}

// SAFETY: `debugfs_remove()` works from any thread, and `F` is `Send`.
unsafe impl<F: File> Send for Dir<F> {}

// SAFETY: There are no methods on `&Dir`.
unsafe impl<F: File> Sync for Dir<F> {}

impl<F: File> Dir<F> {
    const OPERATIONS: &'static bindings::file_operations = &bindings::file_operations {
        owner: <F::Owner as ModuleMetadata>::THIS_MODULE.as_ptr(),
        open: Some(open::<F>),
        read: Some(bindings::seq_read),
        write: Some(write::<F>),
        llseek: Some(bindings::seq_lseek),
        release: Some(bindings::single_release),
        ..pin_init::zeroed()
    };

    /// Creates the directory and its files, as far as debugfs lets it.
    ///
    /// Make this the last step of a module's `init`. It cannot fail, and nothing after it should:
    /// the kernel frees a module whose `init` fails even while it is pinned.
    pub(crate) fn publish(name: &CStr, entries: KVVec<Entry<F>>) -> Self {
        // SAFETY: The name is a C string, and a null parent is the root.
        let dentry = unsafe { bindings::debugfs_create_dir(name.as_char_ptr(), ptr::null_mut()) };
        // INVARIANT: The files made below point into `entries`, whose buffer never moves.
        let dir = Self { dentry, entries };

        for entry in dir.entries.iter() {
            let parent = entry.directory.as_ref().map_or(dentry, |name| {
                // SAFETY: The name is a C string, and debugfs accepts an error as the parent.
                unsafe { bindings::debugfs_create_dir(name.as_char_ptr(), dentry) }
            });
            // debugfs has a `BUG_ON()` for a file type in the mode.
            let mode = entry.file.mode() & 0o777;
            // SAFETY: As above. The operations are static and expect an `F` as the private data,
            // and `drop` removes the file before that `F` goes.
            unsafe {
                bindings::debugfs_create_file_full(
                    entry.name.as_char_ptr(),
                    mode,
                    parent,
                    ptr::from_ref(&entry.file).cast_mut().cast(),
                    ptr::null(),
                    Self::OPERATIONS,
                )
            };
        }
        dir
    }
}

impl<F: File> Drop for Dir<F> {
    fn drop(&mut self) {
        // SAFETY: `dentry` is ours or an error, which is ignored. The call waits for reads and
        // writes in progress and fails later ones, so `entries` can be freed after it.
        unsafe { bindings::debugfs_remove(self.dentry) };
    }
}

/// # Safety
///
/// Only debugfs may call this, on a file of a [`Dir<F>`].
unsafe extern "C" fn open<F: File>(
    inode: *mut bindings::inode,
    file: *mut bindings::file,
) -> c_int {
    // SAFETY: Both pointers are valid, and the private data is the `F` that `show` expects.
    unsafe { bindings::single_open(file, Some(show::<F>), (*inode).i_private) }
}

/// # Safety
///
/// Only `seq_read()` and `seq_lseek()` may call this, on a file that [`open`] opened.
unsafe extern "C" fn show<F: File>(seq: *mut bindings::seq_file, _: *mut c_void) -> c_int {
    /// # Invariants
    ///
    /// The pointer is the argument of the running `show`, whose caller holds its lock.
    struct Output(*mut bindings::seq_file);

    impl fmt::Write for Output {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            // SAFETY: The `seq_file` is ours by the invariant, and `text` has that many bytes.
            match unsafe { bindings::seq_write(self.0, text.as_ptr().cast(), text.len()) } {
                0 => Ok(()),
                _ => Err(fmt::Error),
            }
        }
    }

    // SAFETY: `open` stored a pointer to an `F`, and removal waits for this call.
    let file = unsafe { &*(*seq).private.cast::<F>() };
    // An error means that the buffer is full. `seq_read()` sees that too, and doubles it.
    // INVARIANT: `seq` is this call's argument.
    let _ = file.show(&mut Output(seq));
    0
}

/// # Safety
///
/// Only debugfs may call this, on a file of a [`Dir<F>`].
unsafe extern "C" fn write<F: File>(
    file: *mut bindings::file,
    user: *const c_char,
    count: usize,
    _position: *mut bindings::loff_t,
) -> isize {
    // SAFETY: An open file holds its inode, whose private data is an `F`, and removal waits for
    // this call.
    let file = unsafe { &*(*(*file).f_inode).i_private.cast::<F>() };
    from_result(|| {
        let mut buffer = [0; MAX_WRITE];
        let text = buffer.get_mut(..count).ok_or(EINVAL)?;
        let user = UserSlice::new(UserPtr::from_ptr(user.cast_mut().cast()), count);
        user.reader().read_slice(text)?;
        file.store(text)?;
        Ok(count as isize)
    })
}
