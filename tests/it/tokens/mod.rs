//! Several tokens, each with a role.
