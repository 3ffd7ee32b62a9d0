//! AWS Glue Schema Registry.
