//! `semroute doctor`: tries a config against the live systems, and writes nothing.
