//! Erasure from the holding topics.
