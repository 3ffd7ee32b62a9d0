//! Included files with bounds.
