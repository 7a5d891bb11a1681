//! The download errors that callers identify by downcasting.

use super::s3::ACCESS_HINT;

/// Contains the key and the source's address, or a local path.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0} does not exist")]
pub struct ObjectNotFound(pub(super) String);

/// Contains the key. S3 also returns this for a missing object if the caller may not list the bucket.
#[derive(Debug, thiserror::Error)]
#[error("cannot download {0}: the server responded with 403 AccessDenied. Check that the object exists; {ACCESS_HINT}")]
pub struct AccessDenied(pub(super) String);

/// Contains the key. The object's version differs from the one that the download started with.
#[derive(Debug, thiserror::Error)]
#[error("{0} changed on the source during its download, and bytes of two versions are never combined")]
pub struct ObjectChanged(pub(super) String);
