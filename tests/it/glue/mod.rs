//! AWS Glue Schema Registry.

mod faults;
mod framing;
mod running;
mod serializer;
mod stand_in;
