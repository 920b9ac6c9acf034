"""The one room for unsafe code: pointers, intrinsics, lanes and manual allocation."""
