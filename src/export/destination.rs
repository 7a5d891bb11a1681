//! Opens the file or stream that `--output` names, and rejects it if it is one of the inputs.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::archive_source::ArchiveSource;
use crate::atomic_file::{AtomicFile, resolve_target};
use crate::cancellable::run_cancellable;
use crate::cancellation::CancellationToken;
use crate::collection::FileList;
use crate::source::KEY_PREFIX;

pub enum Destination {
    /// A regular file, which only a complete export replaces.
    File(AtomicFile),
    /// An open descriptor, a device or a FIFO, which receives documents as they are encoded.
    Stream(File),
}

impl Destination {
    /// A `path` of `None` selects stdout.
    pub fn open(path: Option<&Path>, cancellation: &CancellationToken) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::Stream(io::stdout().as_fd().try_clone_to_owned()?.into())) };
        let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file());
        if !is_special && let Some(target_path) = resolve_target(path)? {
            return Ok(Self::File(AtomicFile::create(target_path)?));
        }
        let path = path.to_owned();
        // Opening a FIFO blocks until it has a reader.
        run_cancellable(cancellation, move || Ok(Self::Stream(File::options().append(true).open(path)?)))
    }

    pub fn file(&self) -> &File {
        match self {
            Self::File(atomic_file) => &atomic_file.file,
            Self::Stream(file) => file,
        }
    }

    /// Fails if the destination is one of `files` (also through a link), their listing, or an object in `--data-dir`.
    pub fn ensure_not_input(&self, archive_source: &ArchiveSource, files: &FileList) -> Result<()> {
        let output_metadata = match self {
            Self::File(AtomicFile { target_path, .. }) => {
                let caches = [&archive_source.source.cache, &archive_source.context.source.cache].into_iter().flatten();
                let mut bucket_paths = caches.filter_map(|cache| cache.root().join(KEY_PREFIX).canonicalize().ok());
                if let Some(bucket_path) = bucket_paths.find(|path| target_path.starts_with(path)) {
                    bail!(
                        "the output is inside the input directory {}; choose another --output",
                        bucket_path.display()
                    );
                }
                target_path.metadata()
            }
            Self::Stream(file) => file.metadata(),
        };
        let Some(output_metadata) = output_metadata.ok().filter(Metadata::is_file) else { return Ok(()) };
        let ensure_differs = |input_path: &Path| {
            let is_same = input_path
                .metadata()
                .is_ok_and(|input| (input.dev(), input.ino()) == (output_metadata.dev(), output_metadata.ino()));
            ensure!(!is_same, "the output is the input file {}; choose another --output", input_path.display());
            Ok(())
        };
        archive_source.document_spec.selection.files.iter_listing_paths().try_for_each(ensure_differs)?;
        let Some(cache) = &archive_source.source.cache else { return Ok(()) };
        (0..files.len()).try_for_each(|file_index| ensure_differs(&cache.get_path(&files.get_key(file_index))?))
    }
}
