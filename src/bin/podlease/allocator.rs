//! The plugin's allocator under musl, whose own maps and unmaps memory a dozen times in a call.
//! dlmalloc's ready-made one locks a pthread mutex, which slows a refusal by a twentieth.

#![expect(unsafe_code, reason = "no allocator can be written without it")]
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "the comment on the impl is for all four"
)]

use std::alloc::{GlobalAlloc, Layout};

use dlmalloc::Dlmalloc;
use spinning_top::Spinlock;

/// Only `--interval` has a second thread, which sleeps, so a wait is rare. Nothing forks beside it.
struct Allocator(Spinlock<Dlmalloc>);

#[global_allocator]
static ALLOCATOR: Allocator = Allocator(Spinlock::new(Dlmalloc::new()));

// SAFETY: each method of `Dlmalloc` has the contract of its counterpart here.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { self.0.lock().malloc(layout.size(), layout.align()) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { self.0.lock().calloc(layout.size(), layout.align()) }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        unsafe { self.0.lock().realloc(block, old.size(), old.align(), size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { self.0.lock().free(block, layout.size(), layout.align()) }
    }
}
