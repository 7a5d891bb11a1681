//! Random names for indices and server instances.

/// Returns a name with 48 random bits, so that concurrent tests and test runs can share a node.
pub fn generate_unique_name() -> String {
    format!("vesiro-test-{:012x}", fastrand::u64(..1 << 48))
}
