//! Personal data stays where it may.
