//! Managed Kafka services.
