//! AWS credentials, which the `s3` source and `--aws-sigv4` share, and the signing of requests to a node.

mod context;
mod credentials;
mod lookup;
mod sigv4;

pub use credentials::CredentialProvider;
pub use lookup::{AwsSettings, CredentialsError};
pub use sigv4::RequestSigner;
